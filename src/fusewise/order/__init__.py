"""The dominance order: index, minimum cut, isotonic regression and boundaries."""
