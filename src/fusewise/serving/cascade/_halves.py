"""Parting a cascade's rows: one half fits the stages, and the other certifies them."""

import numpy as np

from fusewise.core._sample import row_hashes
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._folds import stratified_folds

_MANY_VALUES = 10  # a source with fewer votes or grades, so that separate rows often meet


def halves(
    scores: Floats, context: Floats, decided: Ints, truth: Ints, groups: Ints | None
) -> tuple[Ints, Ints]:
    """The rows to learn from and those to test on, without copies, whatever the order given."""
    _, hashes = row_hashes(scores, decided)
    if context.size:
        hashes = hashes * np.uint64(3) + row_hashes(context[:, :, None], decided)[1]
    order = np.lexsort([truth, hashes] if groups is None else [truth, groups, hashes])
    rows = order[_originals(scores[order], hashes[order])]
    units = None if groups is None else groups[rows]
    if len(rows) < 2 or (units is not None and np.ptp(units) == 0):
        return rows, rows[:0]
    learning, testing = stratified_folds(decided[rows], 2, groups=units)[0]
    return rows[learning], rows[testing]


def _originals(scores: Floats, hashes: np.ndarray) -> Ints:
    """Of rows sorted by their hashes, those to keep so that copies count once.

    Equal rows are copies if a source with many values gives them one that no other row has. Votes
    and saturated scores meet by nature, so those are thinned only as much as the rest repeat.
    """
    _, first, size = np.unique(hashes, return_index=True, return_counts=True)
    if len(first) == len(hashes):
        return first
    is_one_case = np.zeros(len(first), bool)
    for column in scores[first].max(axis=2).astype(np.float32).T:
        values, place, count = np.unique(column, return_inverse=True, return_counts=True)
        if len(values) >= _MANY_VALUES:
            is_one_case |= (count[place] == 1) & ~np.isnan(column)
    if is_one_case.any():
        repeats = size[is_one_case].mean()
    else:
        repeats = np.gcd.reduce(size) if len(size) >= _MANY_VALUES else 1
    kept = np.where(is_one_case, 1, np.maximum(np.rint(size / repeats), 1)).astype(np.intp)
    # Evenly spaced within each run of equal rows, which are sorted by group and label.
    turn = np.arange(kept.sum()) - np.repeat(np.cumsum(kept) - kept, kept)
    return np.repeat(first, kept) + turn * np.repeat(size, kept) // np.repeat(kept, kept)
