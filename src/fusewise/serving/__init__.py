"""What wraps a fitted fusion in use."""
