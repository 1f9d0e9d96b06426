"""Recognising the rows that members were trained on, from checksums of a few."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
from scipy import sparse

from fusewise.ensemble._members import count_rows, take_rows
from fusewise.runtime._arrays import Ints

_MOST_KEPT = 2000
_FEWEST_MET, _SHARE_MET = 5, 0.2


def checksums_of_some(X: Any) -> Ints:
    return _checksums(take_rows(X, _evenly_spread(count_rows(X))))


def holds_training_rows(X: Any, kept: Ints, n_trained: int) -> bool:
    """Whether a good share of X is among the rows that `kept` came from.

    New rows equal old ones by chance where the features have few values. How often is told by
    the equal pairs among those that were kept.
    """
    given = _checksums(X)
    if len(given) == n_trained and np.array_equal(given[_evenly_spread(n_trained)], kept):
        return True
    copies = np.unique(kept, return_counts=True)[1]
    by_chance = float(copies @ (copies - 1) + 6) / len(kept) ** 2  # at most, for one pair
    least_rate = max(4 * by_chance, _SHARE_MET / n_trained)
    return bool(np.isin(given, kept).sum() > max(least_rate * len(given) * len(kept), _FEWEST_MET))


def _evenly_spread(n_rows: int) -> Ints:
    return np.arange(0, n_rows, 1 + n_rows // _MOST_KEPT)


def _checksums(X: Any) -> Ints:
    if sparse.issparse(X):
        lists = X.tolil()
        X = list(zip(lists.rows, lists.data, strict=True))
    rows = X if isinstance(X, Sequence) else np.asarray(X)
    return np.array([crc32(_as_bytes(row)) for row in rows], np.int64)


def _as_bytes(row: Any) -> bytes:
    if not isinstance(row, np.ndarray | np.generic):
        return repr(row).encode()
    return row.tobytes() if row.dtype.kind in "biuf" else repr(row.tolist()).encode()
