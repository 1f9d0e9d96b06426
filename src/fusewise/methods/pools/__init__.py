"""Means, medians and the other classical pools."""
