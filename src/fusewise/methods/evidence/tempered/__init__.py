"""Evidence whose shared part is counted once."""
