"""The ways to fuse: what they share, their table, and a folder for each family."""
