"""Errors, progress, compilation and job running."""
