"""Ranks in place of values: the order between rows depends on nothing else."""

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel


@kernel
def _number(values: Floats, order: Ints, ranks: Ints, distinct: Floats) -> int:
    for place in range(len(order)):
        distinct[place] = values[order[place]] + 0.0  # -0.0 becomes 0.0
    rank = 0
    for place in range(len(order)):
        rank += distinct[place] != distinct[rank]
        distinct[rank] = distinct[place]
        ranks[order[place]] = rank
    return rank + 1


def dense_ranks(values: Floats) -> tuple[Ints, Floats]:
    """Each value's place among the distinct values, and those in rising order."""
    values = np.array(values, dtype=np.float64, order="C")
    ranks, distinct = np.empty(len(values), np.int32), np.empty(len(values))
    return ranks, distinct[: _number(values, np.argsort(values), ranks, distinct)]


def column_ranks(points: Floats) -> Ints:
    """The dense ranks of every column."""
    ranks = np.empty(points.shape, np.int32)
    for column in range(points.shape[1]):
        ranks[:, column] = dense_ranks(points[:, column])[0]
    return ranks


def row_numbers(ranks: Ints) -> Ints:
    """Each row's place among the distinct rows, in dictionary order."""
    numbers = ranks[:, 0].astype(np.int64)
    for column in ranks.T[1:]:
        if numbers.max() == len(ranks) - 1 and np.bincount(numbers).max() == 1:
            break
        numbers = np.unique(numbers << 32 | column, return_inverse=True)[1]
    return numbers
