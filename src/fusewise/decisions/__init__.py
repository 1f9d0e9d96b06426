"""From probabilities to labels, thresholds and sets."""
