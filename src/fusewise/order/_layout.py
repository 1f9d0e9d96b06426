"""Orders of rows. The k-d order puts rows that lie close under the same nodes of a wide tree."""

import numpy as np

from fusewise.order._lanes import LANES
from fusewise.runtime._arrays import Ints
from fusewise.runtime._compile import kernel

_ROW_BITS = 2**32 - 1
_SAMPLED_ROWS = 16
_HEIGHTS = 256


@kernel
def _widest_column(points: Ints, items: Ints, start: int, stop: int) -> int:
    widest, extent = 0, -1
    step = (stop - start) // _SAMPLED_ROWS
    for column in range(points.shape[1]):
        low = high = points[items[start] & _ROW_BITS, column]
        for sample in range(1, _SAMPLED_ROWS):
            value = points[items[start + sample * step] & _ROW_BITS, column]
            low, high = min(low, value), max(high, value)
        if high - low > extent:
            widest, extent = column, high - low
    return widest


@kernel
def _select(items: Ints, start: int, stop: int, middle: int) -> None:
    """Move the smallest of the distinct items before `middle`."""
    state = 1
    while start < middle < stop:
        state = (state * 48271) % 2147483647
        chosen = start + state % (stop - start)
        pivot = items[chosen]
        items[chosen] = items[stop - 1]
        border = start
        for place in range(start, stop - 1):  # no branch, since it would be unpredictable
            item = items[place]
            items[place] = items[border]
            items[border] = item
            border += item < pivot
        items[stop - 1] = items[border]
        items[border] = pivot
        if border < middle:
            start = border + 1
        else:
            stop = border


@kernel
def kd_sort(points: Ints, items: Ints, bounds: Ints) -> None:
    """Put each run `items[bounds[i]:bounds[i + 1]]` of row numbers in k-d order, low side first."""
    pending = np.empty(128, np.int64)
    for run in range(len(bounds) - 1):
        pending[0], pending[1], depth = bounds[run], bounds[run + 1], 2
        while depth:
            depth -= 2
            start, stop = pending[depth], pending[depth + 1]
            if stop - start <= LANES:
                continue
            column = _widest_column(points, items, start, stop)
            for place in range(start, stop):
                row = items[place] & _ROW_BITS
                items[place] = points[row, column] * (_ROW_BITS + 1) + row
            # Cut between whole subtrees, so that no node straddles the cut.
            subtree = LANES
            while subtree * LANES < stop - start:
                subtree *= LANES
            middle = start + (stop - start + subtree - 1) // subtree // 2 * subtree
            _select(items, start, stop, middle)
            pending[depth + 1], pending[depth + 2], pending[depth + 3] = middle, middle, stop
            depth += 4
    for place in range(len(items)):
        items[place] &= _ROW_BITS


@kernel
def by_height(points: Ints, bounds: Ints, order: Ints) -> None:
    """List each run of rows roughly by their sums. Rows of like sums stay near their neighbours."""
    height, starts = np.empty(len(points), np.int64), np.empty(_HEIGHTS + 1, np.int64)
    for run in range(len(bounds) - 1):
        start, stop = bounds[run], bounds[run + 1]
        low, high, n_heights = 2**62, -(2**62), min(stop - start, _HEIGHTS)
        for row in range(start, stop):
            total = 0
            for column in range(points.shape[1]):
                total += points[row, column]
            height[row], low, high = total, min(low, total), max(high, total)
        for step in range(n_heights + 1):
            starts[step] = 0
        for row in range(start, stop):
            height[row] = (height[row] - low) * n_heights // (high - low + 1)
            starts[height[row] + 1] += 1
        for step in range(n_heights):
            starts[step + 1] += starts[step]
        for row in range(start, stop):
            order[start + starts[height[row]]] = row
            starts[height[row]] += 1
