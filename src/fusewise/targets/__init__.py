"""Targets other than one class a row: several labels, grades and amounts."""
