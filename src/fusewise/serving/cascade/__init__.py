"""Asking only the sources that a row needs."""
