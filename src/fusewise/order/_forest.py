"""Maximum flow over listed defect pairs, by Hochbaum's pseudoflow method.

Every negative row sends its whole weight and every positive row takes its own, but for the roots
of a forest, which hold what their trees have too much or too little. A tree with too much hangs
itself on another and pushes it all to that one's root, breaking where a pair cannot give back
enough. Weight thus travels in bulk, and pairs can be added without starting again.

Labels lead the way. A row's label is at most one more than that of its parent, or of a positive
row that it is paired with; it is no less than its parent's; and it is 0 where weight is lacking.
"""

from typing import Any, NamedTuple

import numpy as np

from fusewise.order._lanes import borrowed, is_set
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._compile import kernel

CUT_OFF = 2**30  # the label of a row from which no flow can reach a lack
_CHILD, _NEXT, _PREVIOUS, _PAIR = range(4)  # _PAIR: where the search of the row's pairs goes on
_FIRST, _LAST, _COUNT = range(3)  # of a label: its queue of roots with too much, and its rows
_PILE = 2**62
_RISES = 3  # for each row, before the labels are made exact again
_at: Any = np.uint32  # an unsigned index spares the check for a negative one
_wide: Any = np.int64  # one type of argument, so that each kernel is compiled once


class Forest(NamedTuple):
    """`amount` is the flow between a row and its parent, above 0, or what a root has too much.

    Only a root can gather more than a row's weight. It keeps the rest as whole `piles`.
    """

    parent: Ints
    links: Ints
    amount: Ints
    piles: Ints
    label: Ints
    levels: Ints
    behind: Ints  # the next root in the queue of a label

    @classmethod
    def of(cls, excess: Ints) -> "Forest":
        """Each row a tree of its own."""
        n_rows = len(excess)
        return cls(
            parent=np.full(n_rows, -1, np.int32),
            links=np.full((n_rows, 4), -1, np.int32),
            amount=excess,
            piles=np.zeros(n_rows, np.int32),
            label=(excess >= 0) * np.int32(CUT_OFF),
            levels=np.empty((n_rows + 3, 3), np.int32),
            behind=np.empty(n_rows, np.int32),
        )


@kernel
def with_pairs(starts: Ints, partners: Ints, pairs: Ints) -> tuple[Ints, Ints]:
    """Add pairs to a graph, in which a row has `partners[starts[row]:starts[row + 1]]`."""
    places = np.zeros(len(starts), np.int64)
    merged, place = np.empty(len(partners) + pairs.size, np.int32), 0
    for pair in range(len(pairs)):
        places[_at(pairs[pair, 0])] += 1
        places[_at(pairs[pair, 1])] += 1
    for row in range(len(starts) - 1):
        place += places[row]
        places[row] = place
        for old in range(starts[row], starts[row + 1]):
            merged[place] = partners[old]
            place += 1
    places[-1] = place
    for pair in range(len(pairs) - 1, -1, -1):
        for end in range(2):
            row = _at(pairs[pair, end])
            places[row] -= 1
            merged[places[row]] = pairs[pair, 1 - end]
    return places, merged


@kernel
def _detach(parent: Ints, links: Ints, row: int) -> None:
    before, after = links[_at(row), _PREVIOUS], links[_at(row), _NEXT]
    if before >= 0:
        links[_at(before), _NEXT] = after
    else:
        links[_at(parent[_at(row)]), _CHILD] = after
    if after >= 0:
        links[_at(after), _PREVIOUS] = before
    parent[_at(row)] = -1


@kernel
def _attach(parent: Ints, links: Ints, row: int, to: int) -> None:
    sibling = links[_at(to), _CHILD]
    parent[_at(row)], links[_at(to), _CHILD] = to, row
    links[_at(row), _NEXT], links[_at(row), _PREVIOUS] = sibling, -1
    if sibling >= 0:
        links[_at(sibling), _PREVIOUS] = row


@kernel
def _enqueue(levels: Ints, behind: Ints, level: int, root: int) -> None:
    if levels[level, _FIRST] < 0:
        levels[level, _FIRST] = root
    else:
        behind[_at(levels[level, _LAST])] = root
    levels[level, _LAST], behind[_at(root)] = root, -1


@kernel
def _exact_labels(forest: Forest, starts: Ints, partners: Ints, block: Ints, found: Ints) -> int:
    """Give the highest labels that the rules allow; list by label the rows not cut off."""
    parent, links, amount, _, label, _, _ = forest
    negatives, head, tail = block[1], 0, 0
    for row in range(block[0], block[2]):
        is_lacking = amount[_at(row)] < 0
        label[_at(row)], links[_at(row), _PAIR] = 0 if is_lacking else CUT_OFF, 0
        found[_at(tail)] = row
        tail += is_lacking
    while head < tail:
        row = found[_at(head)]
        head += 1
        level = label[_at(row)] + 1
        if row < negatives:
            for place in range(starts[_at(row)], starts[_at(row + 1)]):
                other = partners[np.uint64(place)]
                while other >= 0 and label[_at(other)] == CUT_OFF:
                    label[_at(other)], found[_at(tail)] = level, other
                    tail += 1
                    other = parent[_at(other)]
        else:
            other = links[_at(row), _CHILD]
            while other >= 0:
                if label[_at(other)] == CUT_OFF:
                    label[_at(other)], found[_at(tail)] = level, other
                    tail += 1
                other = links[_at(other), _NEXT]
    return tail


@kernel
def _cut_off(forest: Forest, root: int) -> None:
    parent, links, _, _, label, levels, _ = forest
    row, is_new = root, True
    while True:
        while is_new and links[_at(row), _CHILD] >= 0:
            row = links[_at(row), _CHILD]
        levels[_at(label[_at(row)]), _COUNT] -= 1
        label[_at(row)] = CUT_OFF
        if row == root:
            return
        is_new = links[_at(row), _NEXT] >= 0
        row = links[_at(row), _NEXT] if is_new else parent[_at(row)]


@kernel
def _way_down(
    forest: Forest, starts: Ints, partners: Ints, negatives: int, root: int
) -> tuple[int, int, int]:
    """Search the tree's rows of the root's label for a pair to the label below.

    Rows without one rise, children first. Gives the pair, or -1 twice, and how many rose.
    """
    parent, links, _, _, label, _, _ = forest
    row, level, n_risen = root, label[_at(root)], 0
    while True:
        if row >= negatives:
            start, end = starts[_at(row)], starts[_at(row + 1)]
            for place in range(start + links[_at(row), _PAIR], end):
                other = partners[np.uint64(place)]
                if label[_at(other)] == level - 1:
                    links[_at(row), _PAIR] = place - start
                    return row, other, n_risen
            links[_at(row), _PAIR] = end - start
        child = links[_at(row), _CHILD]
        while child < 0 or label[_at(child)] != level:
            if child >= 0:
                child = links[_at(child), _NEXT]
                continue
            label[_at(row)], links[_at(row), _PAIR] = level + 1, 0
            n_risen += 1
            if row == root:
                return -1, -1, n_risen
            row, child = parent[_at(row)], links[_at(row), _NEXT]
        row = child


@kernel
def _hang(forest: Forest, negatives: int, row: int, to: int) -> None:
    """Hang a tree by `row` on `to`, push its excess to the new root, and queue what has some."""
    parent, links, amount, piles, label, levels, behind = forest
    carried = 0
    while True:
        above = _wide(parent[_at(row)])
        if above >= 0:
            _detach(parent, links, row)
        _attach(parent, links, row, to)
        carried, amount[_at(row)] = amount[_at(row)], carried
        if above < 0:
            break
        row, to = above, row
    while True:
        above, held = _wide(parent[_at(row)]), amount[_at(row)]
        if above < 0:
            amount[_at(row)] += carried - _PILE * (held > _PILE - carried)
            piles[_at(row)] += held > _PILE - carried
            if held <= 0 < held + carried:
                _enqueue(levels, behind, _wide(label[_at(row)]), row)
            return
        if row >= negatives:
            amount[_at(row)] += carried
        elif held > carried and not piles[_at(row)]:
            amount[_at(row)] -= carried
        else:
            _detach(parent, links, row)
            carried, amount[_at(row)] = held, carried - held
            if amount[_at(row)] <= 0 < piles[_at(row)]:
                amount[_at(row)] += _PILE
                piles[_at(row)] -= 1
            if amount[_at(row)]:
                _enqueue(levels, behind, _wide(label[_at(row)]), row)
        row = above


@kernel
def drain(
    forest: Forest, starts: Ints, partners: Ints, bounds: Ints, blocks: Bools, stop: Ints
) -> None:
    """In the marked blocks, move excess until all that is left is labelled `CUT_OFF`.

    The other rows are then those that the positive rows' unused weight reaches. A block's
    positive and its negative rows are successive runs of `bounds`.
    """
    forest = borrowed(forest)
    parent, _, amount, _, label, levels, behind = forest
    found = np.empty(len(label) + 1, np.int32)
    for number in range(len(blocks)):
        block = bounds[2 * number : 2 * number + 3]
        while blocks[number] and not is_set(stop):
            n_found = _exact_labels(forest, starts, partners, block, found)
            top = label[found[n_found - 1]] + 1 if n_found else 0
            for level in range(top + 1):
                levels[level, _FIRST], levels[level, _COUNT] = -1, 0
            level = -1
            for place in range(n_found):
                row = _wide(found[place])
                levels[_at(label[_at(row)]), _COUNT] += 1
                if parent[_at(row)] < 0 < amount[_at(row)]:
                    level = _wide(label[_at(row)])
                    _enqueue(levels, behind, level, row)
            if level < 0:
                break
            # The highest root goes first, so that it gathers the others' excess on its way.
            budget = _RISES * n_found
            while 0 <= level <= n_found and budget > 0:
                root = _wide(levels[level, _FIRST])
                if root < 0:
                    level -= 1
                    continue
                levels[level, _FIRST] = behind[_at(root)]
                if level and not levels[level - 1, _COUNT]:
                    _cut_off(forest, root)
                    continue
                if level == top:
                    top += 1
                    levels[top, _FIRST], levels[top, _COUNT] = -1, 0
                row, to, n_risen = _way_down(forest, starts, partners, block[1], root)
                levels[level, _COUNT] -= n_risen
                levels[level + 1, _COUNT] += n_risen
                budget -= n_risen
                if row >= 0:
                    _hang(forest, block[1], row, to)
                else:
                    level += 1
                    _enqueue(levels, behind, level, root)


@kernel
def carried_flow(forest: Forest, room: Ints) -> Ints:
    """The flow between each row and its parent, less what exceeds a root's weight, its `room`."""
    flow = np.zeros(len(room), np.int64)
    for row, above in enumerate(forest.parent):
        if above >= 0:
            flow[row] = min(forest.amount[row], room[above])
            room[above] -= flow[row]
    return flow
