"""Honest comparisons, returned as plain data."""
