"""Fusing votes with few true labels or none."""
