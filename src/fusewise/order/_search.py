"""Maximum flow over the defect pairs, which are found by a dominance index and never listed.

Rows come as integer points: ranks for a negative row, negated ranks for a positive one. Two rows
of opposite sides then *meet* (form a defect pair) when their points add up to 0 or more in every
column, and one search serves both directions.

The index is a 16-way heap whose lanes hold the column-wise maxima of the live rows below them.
It shares this file with the flow because cached kernels may call only their neighbours.
"""

from typing import Any

import numpy as np

from fusewise.order._lanes import LANES, clear, is_set, lift, lowest_bit, meeting
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._compile import kernel

UNSEEN, CLOSED = -1, -2  # the levels of rows that a search has not reached, and must not reach
_MAX_DEPTH = 10
_FIRST: Any = np.int64(0)  # a literal 0 would have Numba compile the callee a second time


@kernel
def _first_leaf(n_rows: int) -> int:
    first, capacity = 0, LANES
    while capacity < n_rows:
        first, capacity = first * LANES + 1, capacity * LANES
    return first


@kernel
def _n_nodes(n_rows: int) -> int:
    return _first_leaf(n_rows) + max(1, (n_rows + LANES - 1) // LANES)


@kernel
def _allocate(n_nodes: int, width: int) -> Ints:
    """Nodes that start on a cache line, which halves the lines that a comparison reads."""
    cells = np.empty((n_nodes * width + 1) * LANES, np.int32)
    skip = (-np.int64(cells.ctypes.data) & 63) // 4
    return cells[skip : skip + n_nodes * width * LANES].reshape(n_nodes, width, LANES)


@kernel
def _plant(tree: Ints, root: int, points: Ints, rows: Ints, start: int, stop: int) -> None:
    """Index `rows[start:stop]` in the nodes from `root` on."""
    first = _first_leaf(stop - start)
    last = _n_nodes(stop - start) - 1
    clear(tree, root + last, -1)
    for place in range(stop - start):
        row, leaf = rows[start + place], root + first + (place >> 4)
        for column in range(points.shape[1]):
            tree[leaf, column, place & 15] = points[row, column]
    while first:
        clear(tree, root + ((last - 1) >> 4), -1)
        for node in range(first - 1, last):
            lift(tree, root + node + 1, root + (node >> 4), node & 15)
        first, last = (first - 1) >> 4, (last - 1) >> 4


@kernel
def _remove(tree: Ints, root: int, leaf: int, mask: int) -> None:
    clear(tree, root + leaf, mask)
    while leaf and lift(tree, root + leaf, root + ((leaf - 1) >> 4), (leaf - 1) & 15):
        leaf = (leaf - 1) >> 4


@kernel
def _find(tree: Ints, root: int, first_leaf: int, points: Ints, row: int, masks: Ints) -> int:
    """The first place in the index that meets `row`, or -1."""
    node = depth = 0
    mask = meeting(tree, root, points, row)
    while mask or depth:
        if not mask:
            node, depth = (node - 1) >> 4, depth - 1
            mask = masks[depth]
        elif node >= first_leaf:
            return (node - first_leaf) * LANES + lowest_bit(mask)
        else:
            masks[depth] = mask & (mask - 1)
            node, depth = node * LANES + 1 + lowest_bit(mask), depth + 1
            mask = meeting(tree, root + node, points, row)
    return -1


@kernel
def _take_all(tree: Ints, first_leaf: int, points: Ints, row: int, masks: Ints, taken: Ints) -> int:
    """Move every place that meets `row` from the index to `taken`, and count them."""
    node = depth = count = changed = 0
    mask = meeting(tree, 0, points, row)
    while mask or depth:
        if not mask:
            parent = (node - 1) >> 4
            if changed >> depth & 1:
                changed ^= 1 << depth
                changed |= lift(tree, node, parent, (node - 1) & 15) << (depth - 1)
            node, depth = parent, depth - 1
            mask = masks[depth]
        elif node >= first_leaf:
            clear(tree, node, mask)
            changed |= 1 << depth
            while mask:
                taken[count] = (node - first_leaf) * LANES + lowest_bit(mask)
                count += 1
                mask &= mask - 1
        else:
            masks[depth] = mask & (mask - 1)
            node, depth = node * LANES + 1 + lowest_bit(mask), depth + 1
            mask = meeting(tree, node, points, row)
    return count


@kernel
def link(ends: Ints, first_end: Ints, next_end: Ints) -> None:
    """Chain each row's places in `ends`, where pair i has its two rows at 2i and 2i + 1."""
    for end in range(len(ends)):
        next_end[end] = first_end[ends[end]]
        first_end[ends[end]] = end


@kernel
def label(
    points: Ints,
    spare: Ints,
    seekers: Ints,
    seeker_bounds: Ints,
    targets: Ints,
    target_bounds: Ints,
    pairs: tuple[Ints, Ints, Ints, Ints],
    level: Ints,
    stop: Ints,
) -> int:
    """Search each block breadth first from its seekers with spare weight; count the levels.

    A target gets the level of the seeker that meets it, and its partners get the next one.
    Blocks share no level.
    """
    ends, _, first_end, next_end = pairs
    tree = _allocate(_n_nodes(len(targets)), points.shape[1])
    queue, taken = np.empty(len(seekers), np.int64), np.empty(len(targets), np.int64)
    masks = np.empty(_MAX_DEPTH, np.int64)
    n_levels = 0
    for block in range(len(seeker_bounds) - 1):
        head = tail = 0
        for place in range(seeker_bounds[block], seeker_bounds[block + 1]):
            if spare[seekers[place]]:
                queue[tail] = seekers[place]
                level[seekers[place]] = n_levels
                tail += 1
        if not tail:
            continue
        start, end_of_block = target_bounds[block], target_bounds[block + 1]
        _plant(tree, _FIRST, points, targets, start, end_of_block)
        first_leaf = _first_leaf(end_of_block - start)
        while head < tail and not is_set(stop):
            seeker = queue[head]
            head += 1
            depth = level[seeker]
            n_levels = depth + 1
            for found in range(_take_all(tree, first_leaf, points, seeker, masks, taken)):
                target = targets[start + taken[found]]
                level[target] = depth
                end = first_end[target]
                while end >= 0:
                    partner = ends[end ^ 1]
                    if level[partner] == UNSEEN:
                        level[partner] = depth + 1
                        queue[tail] = partner
                        tail += 1
                    end = next_end[end]
    return n_levels


@kernel
def _plant_levels(
    points: Ints, seekers: Ints, level: Ints, n_levels: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """One index for each level's seekers: nodes, roots, seekers by level, and their bounds."""
    bounds, roots = np.empty(n_levels + 2, np.int64), np.empty(n_levels + 1, np.int64)
    for depth in range(n_levels + 2):
        bounds[depth] = 0
    for seeker in seekers:
        bounds[level[seeker] + 2] += 1
    roots[0] = 0
    for depth in range(n_levels):
        roots[depth + 1] = roots[depth] + _n_nodes(bounds[depth + 2])
        bounds[depth + 2] += bounds[depth + 1]
    grouped = np.empty(len(seekers), np.int64)
    for seeker in seekers:
        grouped[bounds[level[seeker] + 1]] = seeker
        bounds[level[seeker] + 1] += 1
    forest = _allocate(roots[n_levels], points.shape[1])
    for depth in range(n_levels):
        _plant(forest, roots[depth], points, grouped, bounds[depth], bounds[depth + 1])
    return forest, roots, grouped, bounds


@kernel
def push(
    points: Ints,
    spare: Ints,
    seekers: Ints,
    starts: Ints,
    pairs: tuple[Ints, Ints, Ints, Ints],
    level: Ints,
    n_levels: int,
    stop: Ints,
) -> int:
    """Move the spare weight of the targets in `starts` down the levels, as far as it will go.

    A target pairs with a seeker of its level. If the seeker has nothing to spare, a partner one
    level down is displaced and moves on in its turn. New pairs go after the linked ones while
    there is room; the result is the number of pairs.
    """
    ends, flow, first_end, next_end = pairs
    n_pairs = len(next_end) // 2
    forest, roots, grouped, bounds = _plant_levels(points, seekers, level, n_levels)
    is_bottom = np.empty(n_levels + 1, np.int64)
    for depth in range(n_levels + 1):
        is_empty = depth == n_levels or bounds[depth] == bounds[depth + 1]
        is_bottom[depth] = is_empty or spare[grouped[bounds[depth]]] > 0
    queue, masks = np.empty(len(spare) + 1, np.int64), np.empty(_MAX_DEPTH, np.int64)
    head, tail = 0, len(starts)
    for place in range(tail):
        queue[place] = starts[place]
    while head != tail and not is_set(stop):
        target, head = queue[head], (head + 1) % len(queue)
        highest = level[target] + 1  # one step back often finds a way round; more gain nothing
        while spare[target] and n_pairs < len(flow):
            depth = level[target]
            first_leaf = _first_leaf(bounds[depth + 1] - bounds[depth])
            place = _find(forest, roots[depth], first_leaf, points, target, masks)
            if place < 0:
                if depth == highest or is_bottom[depth + 1]:
                    level[target] = CLOSED
                    break
                level[target] += 1
                continue
            seeker = grouped[bounds[depth] + place]
            amount = min(spare[target], spare[seeker])
            spare[seeker] -= amount
            end = -1 if is_bottom[depth] else first_end[seeker]
            while end >= 0 and amount < spare[target]:
                partner, pair = ends[end ^ 1], end >> 1
                if 0 <= level[partner] < depth:
                    if not spare[partner]:
                        queue[tail], tail = partner, (tail + 1) % len(queue)
                    displaced = min(flow[pair], spare[target] - amount)
                    flow[pair] -= displaced
                    spare[partner] += displaced
                    amount += displaced
                    if flow[pair]:
                        break
                end = next_end[end]
            first_end[seeker] = end
            if end < 0 and not spare[seeker]:
                _remove(forest, roots[depth], first_leaf + (place >> 4), 1 << (place & 15))
            if amount:
                spare[target] -= amount
                ends[2 * n_pairs], ends[2 * n_pairs + 1], flow[n_pairs] = target, seeker, amount
                n_pairs += 1
    return n_pairs


@kernel
def sift(points: Ints, order: Ints, bounds: Ints, minimal: Bools, stop: Ints) -> None:
    """Unmark the rows that dominate another of their block; `order` lists each from low to high."""
    rows, taken = np.empty(len(points), np.int64), np.empty(len(points), np.int64)
    for row in range(len(points)):
        rows[row] = row
    tree = _allocate(_n_nodes(len(points)), points.shape[1])
    mirrored, masks = np.empty((1, points.shape[1]), np.int32), np.empty(_MAX_DEPTH, np.int64)
    for block in range(len(bounds) - 1):
        start, end = bounds[block], bounds[block + 1]
        _plant(tree, _FIRST, points, rows, start, end)
        first_leaf = _first_leaf(end - start)
        for place in range(start, end):
            row = order[place]
            if minimal[row] and not is_set(stop):
                for column in range(points.shape[1]):
                    mirrored[0, column] = -points[row, column]
                for found in range(_take_all(tree, first_leaf, mirrored, _FIRST, masks, taken)):
                    minimal[start + taken[found]] = False
                minimal[row] = True
