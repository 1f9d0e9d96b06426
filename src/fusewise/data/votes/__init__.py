"""Class labels from sources that may skip items, and the true labels of some items."""
