"""Seeded sources, and ways to break them."""

import numpy as np
from scipy.special import softmax

from tests.samples import make_scores


def _shrunk(own, _):
    if own.shape[1] > 2:
        return softmax(own, axis=1)
    return np.column_stack([1 - own[:, 1] / 5, own[:, 1] / 5])


FAULTS = {
    "unrelated": lambda own, random: random.permutation(own),
    "swapped": lambda own, _: np.roll(own, 1, axis=1),
    "stuck": lambda own, _: own[0],
    "hard": lambda own, _: np.eye(own.shape[1])[own.argmax(axis=1)],
    "shrunk": _shrunk,
    "absent": lambda own, _: np.nan,
}


def split(n_sources=4, n_classes=2):
    """1,200 rows and their labels for training, and as many for testing."""
    scores, y = make_scores(2400, n_sources, n_classes)
    scores = softmax(np.log(scores) + 1.2 * np.eye(n_classes)[y][:, None], axis=2)
    return scores[:1200], y[:1200], scores[1200:], y[1200:]


def broken(scores, sources, fault):
    scores, random = scores.copy(), np.random.default_rng(1)
    for source in np.atleast_1d(sources):
        scores[:, source] = FAULTS[fault](scores[:, source], random)
    return scores


def scenes(n_scenes, length, seed=0):
    """Rows in time order: each scene is one draw of four sources, which then barely move."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_scenes)
    odds = np.repeat(
        1.5 * (2 * y[:, None] - 1) + 1.5 * random.normal(size=(n_scenes, 4)), length, 0
    )
    odds += 0.05 * random.normal(size=odds.shape)
    return softmax(np.stack([0 * odds, odds], axis=2), axis=2), np.repeat(y, length)
