"""Files of votes, of judged answers and of their gold, and what labelling tools export."""
