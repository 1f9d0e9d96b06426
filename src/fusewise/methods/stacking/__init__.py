"""Logistic regression on log odds."""
