"""A dominance index, which finds defect pairs and minimal rows without comparing all rows.

Rows come as integer points: ranks for a negative row, negated ranks for a positive one. Two rows
of opposite sides then *meet* (form a defect pair) when their points add up to 0 or more in every
column, and one search serves both directions.

The index is a 16-way heap whose lanes hold the column-wise maxima of the live rows below them.
"""

from typing import Any, NamedTuple

import numpy as np

from fusewise.order._lanes import LANES, borrowed, clear, is_set, lift, lowest_bit, meeting
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._compile import kernel

_MAX_DEPTH = 10
_FIRST: Any = np.int64(0)  # a literal 0 would have Numba compile the callee a second time
_at: Any = np.uint32  # an unsigned index spares the check for a negative one
_wide: Any = np.int64  # one type of argument, so that each kernel is compiled once


class Index(NamedTuple):
    """Room to index some `rows` of a run of `points`. A row leaves it once found `quota` times."""

    points: Ints
    quota: Ints
    tree: Ints
    rows: Ints
    taken: Ints
    masks: Ints

    @classmethod
    def of(cls, points: Ints, quota: Ints, bounds: Ints) -> "Index":
        """Nodes start on a cache line, which halves the lines that a comparison reads."""
        n_rows, width = int(np.diff(bounds).max()), points.shape[1]
        size = (_first_leaf(n_rows) + n_rows // LANES + 1) * width * LANES
        cells = np.empty(size + LANES, np.int32)
        tree = cells[(-cells.ctypes.data & 63) // 4 :][:size].reshape(-1, width, LANES)
        rows, taken = np.empty((2, n_rows), np.int32)
        return cls(points, quota, tree, rows, taken, np.empty(_MAX_DEPTH, np.int64))


@kernel
def _first_leaf(n_rows: int) -> int:
    first, capacity = 0, LANES
    while capacity < n_rows:
        first, capacity = first * LANES + 1, capacity * LANES
    return first


@kernel
def _plant(index: Index, n_rows: int) -> int:
    """Index the first `n_rows` rows, and give the number of the first leaf."""
    points, _, tree, rows, _, _ = index
    first = first_leaf = _first_leaf(n_rows)
    last = first + max(n_rows - 1, 0) // LANES
    clear(tree, last, -1)
    for place in range(n_rows):
        row, leaf = _at(rows[place]), _at(first + (place >> 4))
        for column in range(points.shape[1]):
            tree[leaf, column, place & 15] = points[row, column]
    while first:
        clear(tree, (last - 1) >> 4, -1)
        for node in range(first - 1, last):
            lift(tree, node + 1, node >> 4, node & 15)
        first, last = (first - 1) >> 4, (last - 1) >> 4
    return first_leaf


@kernel
def _take(index: Index, first_leaf: int, points: Ints, row: int, most: int) -> int:
    """Write to `taken` the first `most` indexed rows that meet `points[row]`, and count them."""
    _, quota, tree, rows, taken, masks = index
    node = depth = count = changed = 0
    mask = meeting(tree, 0, points, row)
    while mask or depth:
        if not mask:
            parent = (node - 1) >> 4
            if changed >> depth & 1:
                changed ^= 1 << depth
                changed |= lift(tree, node, parent, (node - 1) & 15) << (depth - 1)
            node, depth = parent, depth - 1
            mask = masks[_at(depth)] if count < most else 0
        elif node >= first_leaf:
            spent = 0
            while mask and count < most:
                lane = lowest_bit(mask)
                other = _at(rows[_at((node - first_leaf) * LANES + lane)])
                taken[_at(count)] = other
                quota[other] -= 1
                spent |= (quota[other] == 0) << lane
                count += 1
                mask &= mask - 1
            if spent:
                clear(tree, node, spent)
                changed |= 1 << depth
            mask = 0
        else:
            masks[_at(depth)] = mask & (mask - 1)
            node, depth = node * LANES + 1 + lowest_bit(mask), depth + 1
            mask = meeting(tree, node, points, row)
    return count


@kernel
def list_crossing(
    index: Index, bounds: Ints, order: Ints, crossing: Bools, unsure: Bools, pairs: Ints, stop: Ints
) -> int:
    """List defect pairs of two `crossing` rows, at least one of them `unsure`; count them.

    A block's positive and its negative rows are successive runs of `bounds`, and seek in `order`.
    Each pair uses up one of both rows' quota; a pair is left out only if either has none left.
    """
    index = borrowed(index)
    points, quota, _, targets, taken, _ = index
    seekers, n_pairs = np.empty(len(targets), np.int32), 0
    for side in range(len(bounds) - 1):
        own, n_seekers, n_targets = side ^ 1, 0, _FIRST
        for place in range(bounds[own], bounds[own + 1]):
            row = seekers[_at(n_seekers)] = _at(order[_at(place)])
            n_seekers += crossing[row] & unsure[row] & (quota[row] > 0)
        if not n_seekers:
            continue
        for place in range(bounds[side], bounds[side + 1]):
            row = targets[_at(n_targets)] = _at(place)
            has_sought = side & 1 & unsure[row]
            n_targets += crossing[row] & (has_sought == 0)
        first_leaf = _plant(index, n_targets)
        for place in range(n_seekers):
            if is_set(stop):
                return 0
            row = _wide(seekers[place])
            count = _take(index, first_leaf, points, row, _wide(quota[row]))
            quota[row] -= count
            for found in range(count):
                pairs[n_pairs, 0], pairs[n_pairs, 1] = row, taken[found]
                n_pairs += 1
    return n_pairs


@kernel
def sift(index: Index, order: Ints, bounds: Ints, minimal: Bools, stop: Ints) -> None:
    """Mark the rows that dominate no other of their block; `order` lists each from low to high.

    Every quota is 1, so a row that is found above another is passed over.
    """
    index = borrowed(index)
    mirrored = np.empty((1, index.points.shape[1]), np.int32)
    for block in range(len(bounds) - 1):
        start, n_rows = bounds[block], bounds[block + 1] - bounds[block]
        for place in range(n_rows):
            index.rows[place] = start + place
        first_leaf = _plant(index, n_rows)
        for row in order[start : start + n_rows]:
            if index.quota[row] and not is_set(stop):
                minimal[row] = True
                for column in range(mirrored.shape[1]):
                    mirrored[0, column] = -index.points[row, column]
                _take(index, first_leaf, mirrored, _FIRST, n_rows)
