"""The monotone classifier with the fewest training errors (Guz 2011), from arrays."""

from typing import NamedTuple

import numpy as np

from fusewise.order._boundary import Boundary
from fusewise.order._cut import minimum_cut, shared_out, weight_exponent, whole_weights
from fusewise.order._extremes import minimal_rows
from fusewise.order._ranks import dense_ranks, row_numbers
from fusewise.runtime._arrays import Bools, Floats, Ints


class Certificate(NamedTuple):
    """Defect pairs that prove a fit optimal.

    Row `positive[i]` lies above the class boundary `step[i]` and row `negative[i]` below it, yet
    the first is at most the second in every column. At each step, no row's flows add up to more
    than its weight. So every monotone classifier's errors cost at least `flow.sum()`.
    """

    positive: Ints
    negative: Ints
    flow: Floats
    step: Ints


class BoundaryRows(NamedTuple):
    """The training rows that are minimal in the upper set, and maximal in the lower set."""

    upper: Ints
    lower: Ints


class ExactFit(NamedTuple):
    upper: Bools
    boundary: Boundary
    rows: BoundaryRows
    pairs: Ints
    flow: Floats


class RankedPoints:
    """Points made ready for any number of cuts.

    With `rescale`, a column's unit of distance is the standard deviation of its distinct values.
    """

    def __init__(self, points: Floats, rescale: bool) -> None:
        self.points = points
        self.ranks, self.rates = np.empty(points.shape, np.int32), np.ones(points.shape[1])

        def rank(column: int) -> None:
            self.ranks[:, column], distinct = dense_ranks(points[:, column])
            if rescale and len(distinct) > 1:
                size = max(-distinct[0], distinct[-1])
                self.rates[column] = 1 / max((distinct / size).std() * size, np.finfo(float).tiny)

        shared_out(len(points), points.size, rank, range(points.shape[1]))

    def cut(self, positive: Bools, weights: Floats) -> ExactFit:
        """Fit the labels, whose weights are positive. Of equally good fits, take the lowest."""
        exponent = weight_exponent(weights.max())
        capacities = whole_weights(weights, exponent)
        capacities *= 2 * positive.view(np.int8) - 1
        upper, pairs, flow = minimum_cut(self.ranks, capacities)
        # An overruled row is matched to one that is further out, so it never shapes a boundary.
        sides = (1, upper & positive), (-1, ~(upper | positive))
        rows = BoundaryRows(*shared_out(len(upper), self.ranks.size, self._extremes, sides))
        boundary = Boundary(self.points[rows.upper], self.points[rows.lower], self.rates)
        return ExactFit(upper, boundary, rows, pairs, np.ldexp(flow, -exponent))

    def _extremes(self, side: tuple[int, Bools]) -> Ints:
        """The rows of a side that are minimal under ranks of its sign, in dictionary order."""
        rows = minimal_rows(side[0] * self.ranks, np.flatnonzero(side[1]))
        return rows[np.argsort(row_numbers(self.ranks[rows]))]


def certificate(fits: list[ExactFit], rows: Ints) -> Certificate:
    """Join the flows of nested cuts; `rows` holds the user's number for each fitted row."""
    positive, negative = rows.take(np.concatenate([fit.pairs for fit in fits])).T
    step = np.repeat(np.arange(len(fits)), [len(fit.flow) for fit in fits])
    return Certificate(positive, negative, np.concatenate([fit.flow for fit in fits]), step)
