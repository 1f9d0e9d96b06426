"""From tables to predictions: the roles of columns, joins, and pairing by name."""
