"""The monotone labelling whose errors weigh least, as a minimum cut."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from fusewise.order._forest import CUT_OFF, Forest, carried_flow, drain, with_pairs
from fusewise.order._index import Index, list_crossing
from fusewise.order._layout import by_height, kd_sort
from fusewise.order._sweep import sweep_cut
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._compile import kernel
from fusewise.runtime._progress import progress
from fusewise.runtime._threads import Item, Result, interruptible, on_threads

# No flow exceeds one row's weight, so only single weights need to fit in 64 bits.
_WEIGHT_BITS = 62
_FIRST_QUOTA = 4  # pairs that a row lists at first, for each partner that its weight needs
_LARGEST_TO_SHARE = 200_000


class MinimumCut(NamedTuple):
    """The rows labelled positive, and a flow over (positive, negative) pairs of equal cost."""

    upper: Bools
    pairs: Ints
    flow: Ints


def weight_exponent(largest: Floats) -> Ints:
    """The power of two that turns weights up to `largest` into the finest integers."""
    return _WEIGHT_BITS - np.frexp(largest)[1]


def whole_weights(weights: Floats, exponent: Ints) -> Ints:
    """Weights times 2**exponent, rounded away from 0."""
    return np.copysign(np.ceil(np.ldexp(np.abs(weights), exponent)), weights).astype(np.int64)


def shared_out(
    most_rows: int, cells: int, function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """On threads, unless an item has so many rows that several at once would fill the memory."""
    return on_threads(cells * (most_rows <= _LARGEST_TO_SHARE), function, items)


def minimum_cut(ranks: Ints, weights: Ints) -> MinimumCut:
    """Find the upper set of the greatest signed weight; among several, the one inside all."""
    if ranks.shape[1] <= 2:
        return MinimumCut(*sweep_cut(ranks, weights))
    network = Network(ranks, weights, np.array([0, len(ranks)]))
    # One thread for all the rounds, whose data then stay in one processor's cache.
    (upper,) = shared_out(len(ranks), ranks.size, Network.cut, [network])
    return MinimumCut(upper, *network.flow(weights))


class Network:
    """Rows of negative weight, which send flow to the rows of positive weight that they dominate.

    Block i is the rows from `bounds[i]` to `bounds[i + 1]`, and flow stays within a block.
    """

    def __init__(self, ranks: Ints, weights: Ints, bounds: Ints) -> None:
        # From here on, rows go by their place: in each block the positive rows, then the others.
        self.rows, self.points, self.bounds = _arranged(ranks, weights > 0, bounds)
        weights = weights[self.rows]
        self.quota = self._first_quota(np.abs(weights))
        self.forest = Forest.of(np.negative(weights, out=weights))

    def cut(self) -> Bools:
        """The smallest of the heaviest upper sets.

        Few defect pairs bind. So each round lists some of those that cross the cut, and finds the
        best cut under all listed so far. Once none crosses, it is the best under every pair.
        """
        positive, cells = self.forest.amount < 0, self.points.size
        upper, unsure, quota = positive, np.ones(len(positive), bool), self.quota
        index = Index.of(self.points, quota.copy(), self.bounds)
        order = np.empty(len(positive), np.int32)
        by_height(self.points, self.bounds, order)  # the lowest meet the fewest, so choose first
        graph: tuple[Ints, Ints] = np.zeros(len(positive) + 1, np.int64), np.empty(0, np.int32)
        with progress("Matching defect pairs") as advance:
            while len(pairs := self._crossing(index, order, upper == positive, unsure)):
                graph = with_pairs(*graph, pairs)
                del pairs
                changed = _by_side(quota - index.quota, self.bounds).any(axis=1)
                interruptible(cells, drain, self.forest, *graph, self.bounds, changed)
                # Only a row that changed sides, or had more pairs than it could list, needs a look.
                before, upper, spent = upper, self.forest.label != CUT_OFF, index.quota == 0
                unsure = spent | (upper != before)
                index.quota[:] = np.left_shift(quota.clip(max=len(quota)), spent, out=quota)
                advance()
        by_row = np.empty(len(upper), bool)
        by_row[self.rows] = upper
        return by_row

    def flow(self, weights: Ints) -> tuple[Ints, Ints]:
        """After `cut`, a maximum flow: its pairs' positive and negative rows, and amounts."""
        flow = carried_flow(self.forest, np.abs(weights[self.rows]))
        child = np.flatnonzero(flow)
        ends = np.column_stack([child, self.forest.parent[child]])
        return self.rows[np.sort(ends, axis=1)].astype(np.int64), flow[child]

    def _crossing(self, index: Index, order: Ints, crossing: Bools, unsure: Bools) -> Ints:
        pairs = np.empty((int(_by_side(index.quota, self.bounds).min(axis=1).sum()), 2), np.int32)
        arguments = (index, self.bounds, order, crossing, unsure, pairs)
        return pairs[: interruptible(self.points.size, list_crossing, *arguments)]

    def _first_quota(self, weights: Ints) -> Ints:
        sizes = np.diff(self.bounds)
        means = _by_side(weights, self.bounds) / np.maximum(sizes, 1).reshape(-1, 2)
        partners = np.repeat(1 / np.maximum(means[:, ::-1], 1).ravel(), sizes)
        partners *= weights
        return _FIRST_QUOTA * partners.clip(1, len(weights), out=partners).astype(np.int32)


@kernel
def _by_side(values: Ints, bounds: Ints) -> Floats:
    """For each block, the sums over its positive rows and over the others."""
    sums = np.empty((len(bounds) // 2, 2))
    for side in range(len(bounds) - 1):
        total = 0.0
        for value in values[bounds[side] : bounds[side + 1]]:
            total += value
        sums[side >> 1, side & 1] = total
    return sums


def _arranged(ranks: Ints, positive: Bools, bounds: Ints) -> tuple[Ints, Ints, Ints]:
    """The rows with each block's two sides in k-d order, their points, and the sides' bounds."""
    runs = np.repeat(2 * np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds)) + ~positive
    bounds = np.append(0, np.cumsum(np.bincount(runs, minlength=2 * len(bounds) - 2)))
    points = ranks * (1 - 2 * positive.view(np.int8))[:, None]
    rows = np.argsort(runs, kind="stable")
    kd_sort(points, rows, bounds)
    return rows.astype(np.int32), points.take(rows, axis=0), bounds
