"""What each source looked like in training, and how new rows differ. Needs only NumPy."""
