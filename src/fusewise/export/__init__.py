"""A fitted fusion as SQL or ONNX."""
