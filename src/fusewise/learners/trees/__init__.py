"""The decision trees of the papers, and what they share."""
