"""Defect pairs: a positive and a negative row that no source puts in the right order.

Every monotone fusion errs on one row of such a pair. A source resolves a pair if it alone ranks
the positive row higher, so that the pair would be a defect without it.
"""

from dataclasses import dataclass

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel

_MOST_PAIRS = 25_000_000


@dataclass(frozen=True)
class Defects:
    """Of `pairs` pairs, `remaining` are defects; `resolved` holds a count for each source."""

    pairs: int
    remaining: int
    resolved: Ints


def count_defects(scores: Floats, y: Ints, classes: Ints) -> Defects:
    """Count over `classes`, each against the rest, thinning the rows evenly if pairs are many."""
    pairs, counts = 0, np.zeros(scores.shape[1] + 1, np.int64)
    most = _MOST_PAIRS // len(classes)
    for code in classes:
        members, others = np.flatnonzero(y == code), np.flatnonzero(y != code)
        inside = _thinned(members, max(int(most**0.5), most // len(others)))
        outside = _thinned(others, most // len(inside))
        counts += _count(scores[inside, :, code].copy(), scores[outside, :, code].copy())
        pairs += len(inside) * len(outside)
    return Defects(pairs, int(counts[-1]), counts[:-1])


def _thinned(rows: Ints, most: int) -> Ints:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


@kernel
def _count(positives: Floats, negatives: Floats) -> Ints:
    """The pairs that each source alone orders rightly, then those that none does."""
    n_sources = positives.shape[1]
    counts = np.zeros(n_sources + 1, np.int64)
    for positive in range(len(positives)):
        for negative in range(len(negatives)):
            only = n_sources
            for source in range(n_sources):
                if positives[positive, source] > negatives[negative, source]:  # False for NaN
                    if only < n_sources:
                        break
                    only = source
            else:
                counts[only] += 1
    return counts
