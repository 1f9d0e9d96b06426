"""What every method shares: the fitted fusion, its estimator, the audit and the registry."""
