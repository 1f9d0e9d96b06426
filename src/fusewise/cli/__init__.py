"""The fusewise command."""
