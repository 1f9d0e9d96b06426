"""What metrics and their influences are made of: each row's loss, and the levels of a score."""

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints

# One certain mistake would otherwise make the log loss infinite.
PROBABILITY_FLOOR = 1e-6


def of_true_class(y: Ints, proba: Floats) -> Floats:
    if not proba.flags.c_contiguous:
        return proba[np.arange(len(y)), y]
    return proba.take(np.arange(0, proba.size, proba.shape[1]) + y)  # three times as fast


def row_log_losses(y: Ints, proba: Floats) -> Floats:
    return -np.log(np.clip(of_true_class(y, proba), PROBABILITY_FLOOR, 1.0))


def row_brier_scores(y: Ints, proba: Floats) -> Floats:
    """Squared error over the classes, halved for two classes as is the custom."""
    squares = np.einsum("nc,nc->n", proba, proba) - 2 * of_true_class(y, proba) + 1
    return squares / 2 if proba.shape[1] == 2 else squares


def judged_classes(y: Ints, n_classes: int, positive: int) -> Ints:
    """The classes that are set against the rest: the positive one of two, or all that occur."""
    return np.array([positive]) if n_classes == 2 and positive >= 0 else np.unique(y)


def score_levels(member: Bools, score: Floats, weight: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row's place among the distinct scores, highest first, and the weights at each."""
    level = np.unique(-score, return_inverse=True)[1]
    inside, outside = (
        np.bincount(level, weight * side).astype(float) for side in (member, ~member)
    )
    return level, inside, outside


def level_weights(member: Bools, score: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The weights of `score_levels`. Equal ones need only a sort, which is far faster."""
    if np.ptp(weight) > 0 or not score.min() >= 0:
        return score_levels(member, score, weight)[1:]
    # The bits of numbers that are not negative sort as they do, and leave one free for the side.
    keys = np.abs(score, dtype=float).view(np.uint64)
    keys <<= 1
    keys |= member
    keys.sort()
    keys = keys[::-1]
    members = np.cumsum(keys & 1, dtype=float)
    keys >>= 1
    ends = np.append(np.flatnonzero(keys[1:] != keys[:-1]), len(keys) - 1)
    inside = np.diff(members[ends], prepend=0)
    return weight[0] * inside, weight[0] * (np.diff(ends, prepend=-1) - inside)
