"""Telling copies of a row from rows that are alike by nature, as votes and coarse scores are.

Rows with the same scores form a cell. Separate cases in one cell differ in their labels about as
often as they differ from those in the next cell. Copies never do.
"""

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from fusewise.runtime._arrays import Bools, Floats, Ints

_NOTABLE = 0.05  # of a class's rows; fewer copies move no figure
_COMMON = 0.05  # of all rows, for a cell such as that where every source says 0
_FEWEST_CELLS = 15
_SORTING_SOURCES = 16


def find_copies(scores: Floats, y: Ints, hashes: np.ndarray) -> Ints | None:
    """Each row's first copy, which may be itself; None without copies. `hashes` are of scores."""
    _, first, cell, size = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if len(size) < _FEWEST_CELLS:
        return None
    n_classes, rows = y.max() + 1, np.arange(len(y))  # of other targets, y holds the strata
    _, original, kind = np.unique(cell * n_classes + y, return_index=True, return_inverse=True)
    if not _are_many(original[kind] != rows, y):
        return None
    shares = coo_array((1 / size[cell], (cell, y)), (len(size), n_classes)).tocsr()
    distinct = np.nan_to_num(scores[first]).clip(-1e38, 1e38)
    apart = np.min([_apart(shares, order) for order in _orders(distinct, y[first])], axis=0)
    is_common = (size > len(y) * max(_COMMON, 5 / len(size))) & (apart <= 0.5)
    repeats = (size > 1) & ~is_common
    within = (1 - (shares * shares).sum(axis=1)) * size / np.maximum(size - 1, 1)
    expected = apart[repeats].sum()
    # Fine scores seldom meet by chance, so they need no proof from the labels.
    margin = -1e-6 if _are_fine(distinct, repeats) else 2 * np.sqrt(expected) + 1e-6
    if within[repeats].sum() + margin > expected / 2:
        return None
    copies = np.where(repeats[cell], original[kind], rows)
    return copies if _are_many(copies != rows, y) else None


def _are_many(is_copy: Bools, y: Ints) -> bool:
    return bool((np.bincount(y, is_copy) > np.maximum(_NOTABLE * np.bincount(y), 4)).any())


def _orders(scores: Floats, y: Ints) -> list[Ints]:
    """Two ways to put similar rows side by side: by the best sources, and by all of them."""
    answer, sureness, pooled = scores.argmax(axis=2), scores.max(axis=2), scores.sum(axis=1)
    skill = np.abs((answer == y[:, None]).mean(axis=0) - 1 / scores.shape[2])
    best = np.lexsort([sureness.sum(axis=0), skill])[-_SORTING_SOURCES:]
    return [
        np.lexsort([key[:, source] for source in best for key in (sureness, answer)]),
        np.lexsort([pooled.max(axis=1).round(9), pooled.round(9).argmax(axis=1)]),
    ]


def _apart(shares: csr_array, order: Ints) -> Floats:
    """How often a row's label differs from one in the cells on either side."""
    steps = np.maximum(1 - (shares[order[1:]] * shares[order[:-1]]).sum(axis=1), 0)
    return ((np.r_[steps[0], steps] + np.r_[steps, steps[-1]]) / 2)[np.argsort(order)]


def _are_fine(distinct: Floats, repeats: Bools) -> bool:
    """Whether some source gives most repeated rows a score that it gives no other row."""
    columns = distinct.max(axis=2).astype(np.float32).T
    counts = (np.unique(column, return_inverse=True, return_counts=True) for column in columns)
    return any(2 * (count[at[repeats]] == 1).sum() > repeats.sum() for _, at, count in counts)


def joined(groups: Ints, copies: Ints) -> Ints:
    """Groups that share a copy become one, unless that would chain a large part of the rows."""
    count = max(groups.max(), copies.max()) + 1
    links = coo_array((np.ones(len(groups)), (groups, count + copies)), (2 * count, 2 * count))
    units = connected_components(links, directed=False)[1][groups].astype(np.intp)
    most = max(2 * np.bincount(groups).max(), len(groups) // 5)
    return units if np.bincount(units).max() <= most and np.ptp(units) else groups
