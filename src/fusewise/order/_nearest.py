"""An index of stored points, searched for the one that a new row clears, or comes closest to."""

import numpy as np

from fusewise.order._lanes import LANES, cheaper, is_set, lowest_bit, price
from fusewise.order._layout import kd_sort
from fusewise.order._ranks import column_ranks
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel
from fusewise.runtime._threads import interruptible, on_threads, row_runs

_MAX_DEPTH = 10
_THREAD_ROWS = 8192


@kernel
def _cheapest(
    tree: Floats,
    first_leaf: int,
    points: Floats,
    rates: Floats,
    least: Floats,
    places: Ints,
    stop: Ints,
) -> None:
    """Branch and bound: a lane holds the minima below it, so it costs no more than they do."""
    costs = np.empty((_MAX_DEPTH, LANES))
    for row in range(len(points)):
        if is_set(stop):
            return
        best, place = np.inf, -1
        node = depth = 0
        price(tree, node, points, row, rates, costs, depth)
        while depth >= 0:
            mask = cheaper(costs, depth, best)
            if mask:
                lane = lowest_bit(mask)
                if node < first_leaf:
                    costs[depth, lane] = np.inf
                    node, depth = node * LANES + 1 + lane, depth + 1
                    price(tree, node, points, row, rates, costs, depth)
                    continue
                best, place = costs[depth, lane], (node - first_leaf) * LANES + lane
            node, depth = (node - 1) >> 4, depth - 1
        least[row], places[row] = best, place


class PointIndex:
    """Points with a value each. A search gives its result and the point's row, or inf and -1."""

    def __init__(self, points: Floats, values: Floats | float = 0.0) -> None:
        rows = np.arange(len(points))
        if len(points) > LANES:
            kd_sort(column_ranks(points), rows, np.array([0, len(rows)]))
        self.rows = np.append(rows, -1)
        lanes = np.column_stack([points, np.broadcast_to(values, len(points))])[rows]
        tiers = [_nodes(lanes)]
        while len(tiers[0]) > 1:
            tiers.insert(0, _nodes(tiers[0].min(axis=2)))
        starts = [(LANES**depth - 1) // (LANES - 1) for depth in range(len(tiers))]
        self.first_leaf = starts[-1]
        self.tree = np.zeros((starts[-1] + len(tiers[-1]), lanes.shape[1], LANES))
        for start, tier in zip(starts, tiers, strict=True):
            self.tree[start : start + len(tier)] = tier

    def least_value_below(self, points: Floats) -> tuple[Floats, Ints]:
        """The least value among the stored points that each row dominates."""
        return self._search(points, np.append(np.ones(points.shape[1]), np.inf))

    def least_rise(self, points: Floats, rates: Floats) -> tuple[Floats, Ints]:
        """How far each row is from dominating a stored point, in its worst column times its rate.

        The result is 0 only where the row does dominate one, however small the gap.
        """
        return self._search(points, np.append(rates, np.finfo(float).tiny))

    def _search(self, points: Floats, rates: Floats) -> tuple[Floats, Ints]:
        points = np.require(points, np.float64, ["C", "W"])
        least, places = np.empty(len(points)), np.empty(len(points), np.int64)
        cells = points.size * len(self.tree) // LANES**2

        def search(rows: slice) -> None:
            arguments = (self.tree, self.first_leaf, points[rows], rates, least[rows], places[rows])
            interruptible(cells, _cheapest, *arguments)

        on_threads(cells, search, row_runs(len(points), _THREAD_ROWS))
        return least, self.rows[places]


def _nodes(lanes: Floats) -> Floats:
    padded = np.full((max(1, -(-len(lanes) // LANES)) * LANES, lanes.shape[1]), np.inf)
    padded[: len(lanes)] = lanes
    return padded.reshape(-1, LANES, lanes.shape[1]).transpose(0, 2, 1)
