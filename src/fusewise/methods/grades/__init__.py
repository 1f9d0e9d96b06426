"""Ordered grades: one score, their probabilities, and cut points."""
