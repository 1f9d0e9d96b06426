"""Systems compared by judges and a little gold."""
