"""The two published experiments."""
