"""Rows that are all but copies: several of one patient, or one row scored by two folds' models.

Where the sources err, a row's nearest neighbour then shares its label far more often than the trend
of the further neighbours foretells. A real pattern in the scores has no such step.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from fusewise.runtime._arrays import Bools, Floats, Ints

_MOST_ROWS = 50_000  # with more, no fit has the room to learn single rows by heart
_MOST_ASKED = 500
_DIMENSIONS = 6
_NEAR, _FAR = 16, 64  # ranks of neighbours; a row is taken to have fewer near copies than the first
_ERRORS = 6.0  # standard errors; many, since a pair of neighbours counts from both ends


def find_near_copies(scores: Floats, y: Ints, truth: np.ndarray) -> Ints | None:
    """Each row's first near copy, which may be itself; None without a sign of any.

    `y` holds the strata of the `truth`, which are the classes if it is of classes.
    """
    if not 3 * _FAR <= len(y) <= _MOST_ROWS:
        return None
    scores, are_rivals = _filled(scores.clip(-1e38, 1e38)), truth.ndim == 1
    asked = np.flatnonzero(_errs(scores, y, truth) & (np.bincount(y)[y] > _FAR))[:_MOST_ASKED]
    if len(asked) < _NEAR:
        return None
    tree = KDTree(_points(scores, are_rivals), balanced_tree=False)
    distance, other = _neighbours(tree, asked, _FAR)
    is_apart = distance[:, 0] > 0  # equal scores are a matter for `find_copies`
    if is_apart.sum() < _NEAR:
        return None
    asked, distance, other = asked[is_apart], distance[is_apart], other[is_apart]
    differs = y[other] != y[asked, None]
    (first, near, far), (at_first, at_near, at_far) = map(_by_rank, (differs, distance))
    trend = near - max(far - near, 0) * (at_near - at_first) / max(at_far - at_near, 1e-300)
    if trend <= 0 or trend - first < _ERRORS * np.sqrt(trend * (1 - trend) / len(asked)) + 1e-9:
        return None
    # The reach of a copy ends where neighbours differ more like strangers than like the nearest.
    distance, differs = distance[:, :_NEAR].ravel(), differs[:, :_NEAR].ravel()
    order = np.argsort(distance)
    last = np.cumsum((first + trend) / 2 - differs[order])[:-1].argmax()
    return _linked(tree, y, distance[order[last + 1]])


def _filled(scores: Floats) -> Floats:
    absent = np.isnan(scores)
    if not absent.any():
        return scores
    return np.where(absent, np.nansum(scores, 0) / np.maximum((~absent).sum(axis=0), 1), scores)


def _errs(scores: Floats, strata: Ints, truth: np.ndarray) -> Bools:
    """The rows that the sources together put in another stratum."""
    if truth.ndim == 1:
        return scores.sum(axis=1).argmax(axis=1) != truth
    if truth.shape[1] > 1:
        return np.asarray(((scores.mean(axis=1) > 0.5) != truth).any(axis=1))
    spread = scores.std(axis=0)
    pooled = (scores / np.where(spread > 0, spread, 1)).sum(axis=(1, 2))
    return np.sort(strata)[np.argsort(np.argsort(pooled))] != strata


def _points(scores: Floats, are_rivals: bool) -> Floats:
    """Log odds, mixed down to few dimensions, where neighbours are quickly found."""
    logs = np.log(scores.clip(1e-6)) if scores.min() >= 0 else np.arcsinh(scores)
    if scores.shape[2] == 1:
        logs = scores
    elif are_rivals and scores.shape[2] == 2:
        logs = logs[:, :, 1:] - logs[:, :, :1]
    flat = logs.reshape(len(logs), -1)
    spread = flat.std(axis=0)
    flat = (flat / np.where(spread > 0, spread, 1))[:, np.argsort(spread)]
    if flat.shape[1] <= _DIMENSIONS:
        return flat
    return flat @ np.random.default_rng(0).normal(size=(flat.shape[1], _DIMENSIONS))


def _neighbours(tree: KDTree, rows: Ints, count: int) -> tuple[Floats, Ints]:
    """The distances and numbers of the nearest other rows."""
    distance, other = tree.query(tree.data[rows], count + 1)
    order = np.argsort(other == rows[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(distance, order, 1), np.take_along_axis(other, order, 1)


def _by_rank(values: np.ndarray) -> tuple[float, float, float]:
    """The mean for the nearest neighbour, for the near ones and for the far ones."""
    return values[:, 0].mean(), values[:, _NEAR : 2 * _NEAR].mean(), values[:, 3 * _NEAR :].mean()


def _linked(tree: KDTree, y: Ints, reach: float) -> Ints:
    rows = np.arange(len(y))
    distance, other = _neighbours(tree, rows, _NEAR)
    row, rank = np.nonzero((distance < reach) & (y[other] == y[:, None]))
    links = coo_array((np.ones(len(row)), (row, other[row, rank])), (len(y), len(y)))
    _, first, unit, size = np.unique(
        connected_components(links, directed=False)[1],
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    # Many easy rows lie close together without being copies of one case.
    return np.where(size[unit] > _FAR, rows, first[unit])
