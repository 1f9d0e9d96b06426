"""A monotone scorecard: a curve for each source, and a few pairs."""
