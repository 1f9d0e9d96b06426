"""From bytes to a table, and back."""
