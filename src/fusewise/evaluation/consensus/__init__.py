"""Judging a consensus of votes."""
