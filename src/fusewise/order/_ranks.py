"""Ranks in place of values: the order between rows depends on nothing else."""

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel

_DIGIT_BITS, _DIGITS = 11, 6
_DIGIT_MASK = 2**_DIGIT_BITS - 1
_SIGN = -(2**63)


@kernel
def _radix_sort(keys: Ints, rows: Ints, counts: Ints) -> None:
    """Sort `keys[0]` as unsigned numbers, and `rows[0]` with them; `[1]` is room to work in."""
    for place in range(keys.shape[1]):
        for digit in range(_DIGITS):
            counts[digit, keys[0, place] >> digit * _DIGIT_BITS & _DIGIT_MASK] += 1
    for digit in range(_DIGITS):  # an even number, so the result lands where the input was
        starts, total = counts[digit], 0
        for value in range(len(starts)):
            starts[value], total = total, total + starts[value]
        source, target = digit & 1, ~digit & 1
        for place in range(keys.shape[1]):
            key = keys[source, place]
            value = key >> digit * _DIGIT_BITS & _DIGIT_MASK
            to = np.uint32(starts[value])
            keys[target, to], rows[target, to], starts[value] = key, rows[source, place], to + 1


@kernel
def _number(values: Floats, order: Ints, ranks: Ints, distinct: Floats) -> int:
    for place in range(len(order)):
        distinct[place] = values[order[place]]
    rank = 0
    for place in range(len(order)):
        rank += distinct[place] != distinct[rank]
        distinct[rank] = distinct[place]
        ranks[order[place]] = rank
    return rank + 1


def dense_ranks(values: Floats) -> tuple[Ints, Floats]:
    """Each value's place among the distinct values, and those in rising order."""
    values = np.add(values, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    keys, rows = np.empty((2, len(values)), np.int64), np.empty((2, len(values)), np.int32)
    bits = values.view(np.int64)
    # With the sign flipped, and a negative number's other bits too, floats rise with their bits.
    keys[0], rows[0] = bits ^ (bits >> 63 | _SIGN), np.arange(len(values), dtype=np.int32)
    _radix_sort(keys, rows, np.zeros((_DIGITS, _DIGIT_MASK + 1), np.int32))
    ranks, distinct = np.empty(len(values), np.int32), np.empty(len(values))
    return ranks, distinct[: _number(values, rows[0], ranks, distinct)]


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
        if numbers.max(initial=0) == len(ranks) - 1 and np.bincount(numbers).max() == 1:
            break
        numbers = np.unique(numbers << 32 | column, return_inverse=True)[1]
    return numbers
