"""Learners that scikit-learn lacks."""
