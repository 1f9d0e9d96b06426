"""Scores with their ids, source names and classes."""
