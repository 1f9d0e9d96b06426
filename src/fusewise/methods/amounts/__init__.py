"""Amounts: a linear blend, with intervals."""
