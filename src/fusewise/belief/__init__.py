"""Dempster-Shafer belief functions."""
