"""Exact isotonic regression under the dominance order, by repeated minimum cuts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from scipy.optimize import isotonic_regression

from fusewise.order._cut import weight_exponent, whole_weights
from fusewise.order._extremes import minimal_rows
from fusewise.order._flow import Network
from fusewise.order._nearest import PointIndex
from fusewise.order._ranks import row_numbers
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._progress import task
from fusewise.runtime._threads import N_THREADS, on_threads

_FEWEST_TO_SHARE = 20_000


def merge_equal(ranks: Ints, y: Floats, weights: Floats) -> tuple[Ints, Floats, Floats]:
    """One of each set of equal rows, in dictionary order, with the set's mean and weight."""
    numbers = row_numbers(ranks)
    # Sums run in an order that the data fix, so that the order of rows cannot change a bit.
    order = np.lexsort((weights, y, numbers))
    starts = np.flatnonzero(np.diff(numbers[order], prepend=-1))
    means, totals = _means(y[order], weights[order], starts)
    return order[starts], means, totals


def isotonic_values(ranks: Ints, y: Floats, weights: Floats, bounds: Ints) -> Floats:
    """The monotone values nearest to `y` in weighted least squares.

    Rows `bounds[i]` to `bounds[i + 1]` are a problem of their own: distinct rows in dictionary
    order, with positive weights. Each round splits every block at its mean, by the upper set in
    which the residuals weigh most; a block that does not split takes its mean.
    """
    values = np.empty(len(y))
    if ranks.shape[1] == 1:
        for part in map(slice, bounds[:-1], bounds[1:]):
            values[part] = isotonic_regression(y[part], weights=weights[part]).x
        return values
    rows, sizes = np.arange(len(y)), np.diff(bounds)
    floor, ceiling = np.full(len(sizes), -np.inf), np.full(len(sizes), np.inf)
    with task("Fitting the isotonic regression", len(y)) as advance:
        while len(rows):
            bounds = np.append(0, np.cumsum(sizes))
            block = np.repeat(np.arange(len(sizes)), sizes)
            # Rounding must not carry a mean past that of a block it was split from.
            means = np.clip(_means(y[rows], weights[rows], bounds[:-1])[0], floor, ceiling)
            values[rows] = means[block]
            residuals = weights[rows] * (y[rows] - means[block])
            exponent = weight_exponent(np.maximum.reduceat(np.abs(residuals), bounds[:-1]))
            capacities = whole_weights(residuals, exponent[block])
            half = 2 * block + _upper_sets(ranks.take(rows, axis=0), capacities, bounds)
            sizes = np.bincount(half, minlength=2 * len(sizes)).reshape(-1, 2)
            split = sizes.min(axis=1) > 0
            going_on = split[block]
            advance(len(rows) - int(going_on.sum()))
            rows = rows[going_on][np.argsort(half[going_on], kind="stable")]
            sizes = sizes[split].ravel()
            floor = np.column_stack([floor, means])[split].ravel()
            ceiling = np.column_stack([means, ceiling])[split].ravel()
    return values


def _upper_sets(ranks: Ints, capacities: Ints, bounds: Ints) -> Bools:
    """Each block's least heaviest upper set. It is unique, so threads may share out the blocks."""

    def cut(blocks: tuple[int, int]) -> Bools:
        own = bounds[blocks[0] : blocks[1] + 1]
        network = Network(ranks[own[0] : own[-1]], capacities[own[0] : own[-1]], own - own[0])
        network.saturate()
        return network.reached()

    n_shares = N_THREADS if len(ranks) >= _FEWEST_TO_SHARE else 1
    even = np.linspace(0, len(ranks), n_shares + 1)
    edges = np.unique(np.abs(bounds - even[:, None]).argmin(axis=1))
    return np.concatenate(on_threads(ranks.size, cut, pairwise(edges)))


def _means(y: Floats, weights: Floats, starts: Ints) -> tuple[Floats, Floats]:
    totals = np.add.reduceat(weights, starts)
    means = np.add.reduceat(weights * y, starts) / totals
    return np.clip(means, np.minimum.reduceat(y, starts), np.maximum.reduceat(y, starts)), totals


def corner_rows(ranks: Ints, values: Floats) -> Ints:
    """The rows that are minimal or maximal among those of their value, which bound all others."""
    rows = np.argsort(values, kind="stable")
    bounds = np.append(np.flatnonzero(np.diff(values[rows], prepend=-np.inf)), len(rows))
    return np.union1d(minimal_rows(ranks, rows, bounds), minimal_rows(-ranks, rows, bounds))


@dataclass(frozen=True, eq=False)
class Envelope:
    """A monotone function at any point, from its `values` at some `points`."""

    points: Annotated[Floats, Shaped("points columns")]
    values: Annotated[Floats, Shaped("points", 0, 1)]

    @cached_property
    def _below(self) -> PointIndex:
        return PointIndex(self.points, -self.values)

    @cached_property
    def _above(self) -> PointIndex:
        return PointIndex(-self.points, self.values)

    def below(self, points: Floats) -> tuple[Floats, Ints]:
        """The largest value that each row dominates, and its point; else the least, and -1."""
        negated, rows = self._below.least_value_below(points)
        return np.maximum(-negated, self.values.min()), rows

    def above(self, points: Floats) -> tuple[Floats, Ints]:
        """The least value that dominates each row, and its point; else the largest, and -1."""
        values, rows = self._above.least_value_below(-points)
        return np.minimum(values, self.values.max()), rows

    def predict(self, points: Floats) -> Floats:
        """The midpoint of the two bounds."""
        return self.below(points)[0] / 2 + self.above(points)[0] / 2
