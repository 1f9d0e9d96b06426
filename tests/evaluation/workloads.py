"""Seeded scores for the tests of comparisons and reports."""

import numpy as np
from scipy.special import expit, softmax


def views(rows=400, sources=3, seed=0, noise=1.0):
    """Sources that each see the true log odds through their own noise."""
    rng = np.random.default_rng(seed)
    log_odds = 2 * rng.standard_normal(rows)
    y = 1 * (rng.random(rows) < expit(log_odds))
    return expit(log_odds[:, None] + noise * rng.standard_normal((rows, sources))), y


def class_views(rows=300, sources=3, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    logits = 2 * rng.standard_normal((rows, classes))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return softmax(logits[:, None] + rng.standard_normal((rows, sources, classes)), axis=2), y
