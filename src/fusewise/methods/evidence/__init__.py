"""Dempster-Shafer evidence combination."""
