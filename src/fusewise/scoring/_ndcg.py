"""Normalised discounted cumulative gain, within groups such as the results of one query."""

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError


def ndcg(
    count: int, y: np.ndarray, answer: Floats, weight: Floats, positive: int, groups: Ints
) -> float:
    scores, shares, _ = _by_group(count, y, answer, weight, positive, groups)
    return float(shares @ scores)


def influence_on_ndcg(
    count: int, y: np.ndarray, answer: Floats, weight: Floats, positive: int, groups: Ints
) -> Floats:
    """A group's rows share its influence."""
    scores, shares, group = _by_group(count, y, answer, weight, positive, groups)
    return (shares * (scores - shares @ scores) / np.bincount(group))[group]


def _by_group(
    count: int, y: np.ndarray, answer: Floats, weight: Floats, positive: int, groups: Ints
) -> tuple[Floats, Floats, Ints]:
    """Each group's score and share, and each row's group. With nothing to find, a score is 0."""
    if y.ndim == 2:
        worth, score = y[:, 0], answer[:, 0]
    elif answer.shape[1] == 2:
        worth, score = 1.0 * (y == positive), answer[:, positive]
    else:
        raise InputError("NDCG needs two classes, grades or amounts. Add --task ordinal.")
    group = np.unique(groups, return_inverse=True)[1]
    found, ideal = (_discounted(count, worth, by, group) for by in (score, worth))
    shares = np.bincount(group, weight) / np.bincount(group)
    return found / np.where(ideal > 0, ideal, 1), shares / shares.sum(), group


def _discounted(count: int, worth: Floats, score: Floats, group: Ints) -> Floats:
    """Each group's summed worth of its first rows. Tied rows share their places."""
    order = np.lexsort([-score, group])
    worth, score, group = worth[order], score[order], group[order]
    sizes = np.bincount(group)
    place = np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]
    tie = np.cumsum((place == 0) | (np.diff(score, prepend=score[0]) != 0)) - 1
    shared = np.bincount(tie, worth) / np.bincount(tie)
    return np.bincount(group, shared[tie] * (place < count) / np.log2(place + 2)).astype(float)
