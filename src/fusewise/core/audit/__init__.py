"""What is wrong with the training rows, and how each finding ends: repaired, refused or noted."""
