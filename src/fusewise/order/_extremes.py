"""The minimal rows of a set, which are all that prediction needs of it."""

import numpy as np

from fusewise.order._index import Index, sift
from fusewise.order._layout import kd_sort
from fusewise.runtime._arrays import Ints
from fusewise.runtime._compile import kernel
from fusewise.runtime._threads import interruptible


def minimal_rows(ranks: Ints, rows: Ints, bounds: Ints | None = None) -> Ints:
    """Those of `rows` that dominate no other in their block; one stands for all its equals.

    Block i is `rows[bounds[i]:bounds[i + 1]]`. Negated ranks give the maximal rows.
    """
    if not len(rows):
        return rows
    if bounds is None:
        if ranks.shape[1] <= 2:
            return _staircase(ranks, rows)
        bounds = np.array([0, len(rows)])
    rows = rows.astype(np.int64)
    kd_sort(ranks, rows, bounds)
    points = ranks.take(rows, axis=0)
    height = np.einsum("ij->i", points, dtype=np.int64)
    block = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    order = np.argsort(block * (np.ptp(height) + 1) + height)
    index = Index.of(points, np.ones(len(rows), np.int32), bounds)
    minimal = np.zeros(len(rows), bool)
    interruptible(points.size, sift, index, order, bounds, minimal)
    return rows[minimal]


def _staircase(ranks: Ints, rows: Ints) -> Ints:
    left = ranks[:, 0].min()
    lowest = np.full(ranks[:, 0].max() - left + 1, np.iinfo(np.int64).max)
    steps = np.empty(len(rows), np.int64)
    return steps[: _descend(ranks, rows, int(left), lowest, steps)].copy()


@kernel
def _descend(ranks: Ints, rows: Ints, left: int, lowest: Ints, steps: Ints) -> int:
    for row in rows:
        place = ranks[row, 0] - left
        lowest[place] = min(lowest[place], ranks[row, -1] * 2**32 + row)
    count, floor = 0, 2**31 - 1
    for entry in lowest:
        if entry >> 32 < floor:
            floor, steps[count] = entry >> 32, entry & (2**32 - 1)
            count += 1
    return count
