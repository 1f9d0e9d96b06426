"""Fuse several classifiers' predictions into a better decision."""
