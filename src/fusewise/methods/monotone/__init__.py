"""Fusion that no better score can lower."""
