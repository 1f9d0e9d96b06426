"""One estimator per family of fusion methods."""
