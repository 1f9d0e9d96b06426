"""Exact isotonic regression under the dominance order, by repeated minimum cuts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from scipy.optimize import isotonic_regression

from fusewise.order._cut import Network, shared_out, weight_exponent, whole_weights
from fusewise.order._extremes import minimal_rows
from fusewise.order._nearest import PointIndex
from fusewise.order._ranks import row_numbers
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._progress import progress

_BATCH_ROWS = 10_000  # small blocks are cut together, in batches that fit the processor's cache


def merge_equal(ranks: Ints, y: Floats, weights: Floats) -> tuple[Ints, Floats, Floats]:
    """One of each set of equal rows, in dictionary order, with the set's mean and weight."""
    numbers = row_numbers(ranks).astype(np.int32)
    # Sums run in an order that the data fix, so that the order of rows cannot change a bit.
    order = np.lexsort((weights, y, numbers))
    starts = np.flatnonzero(np.diff(numbers[order], prepend=np.int32(-1)))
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
    rows, sizes = np.arange(len(y), dtype=np.int32), np.diff(bounds)
    floor, ceiling = np.full(len(sizes), -np.inf), np.full(len(sizes), np.inf)
    with progress("Fitting the isotonic regression", len(y)) as advance:
        while len(rows):
            bounds = np.append(0, np.cumsum(sizes))
            # Rounding must not carry a mean past that of a block it was split from.
            means = np.clip(_means(y[rows], weights[rows], bounds[:-1])[0], floor, ceiling)
            halves = _split(ranks, y, weights, rows, bounds, means)
            split = halves.min(axis=1) > 0
            going_on = np.repeat(split, sizes)
            values[rows[~going_on]] = np.repeat(means[~split], sizes[~split])
            advance(int(sizes[~split].sum()))
            rows, sizes = rows[going_on], halves[split].ravel()
            floor = np.column_stack([floor, means])[split].ravel()
            ceiling = np.column_stack([means, ceiling])[split].ravel()
    return values


def _split(
    ranks: Ints, y: Floats, weights: Floats, rows: Ints, bounds: Ints, means: Floats
) -> Ints:
    """Move each block's least heaviest upper set to the end of its `rows`; give both parts' sizes.

    That set is unique, so it does not matter how the blocks are shared out to threads.
    """

    def network(batch: Ints, own: Ints, centres: Floats) -> Network:
        residuals = weights[batch] * (y[batch] - np.repeat(centres, np.diff(own)))
        exponent = weight_exponent(np.maximum.reduceat(np.abs(residuals), own[:-1]))
        capacities = whole_weights(residuals, np.repeat(exponent, np.diff(own)))
        del residuals
        return Network(ranks.take(batch, axis=0), capacities, own)

    def split(blocks: tuple[int, int]) -> Ints:
        first, last = blocks
        batch, own = rows[bounds[first] : bounds[last]], bounds[first : last + 1] - bounds[first]
        upper = network(batch, own, means[first:last]).cut()
        half = np.repeat(2 * np.arange(last - first), np.diff(own)) + upper
        batch[:] = batch[np.argsort(half, kind="stable")]
        return np.bincount(half, minlength=2 * (last - first)).reshape(-1, 2)

    firsts = np.flatnonzero(np.diff(bounds[:-1] // _BATCH_ROWS, prepend=-1))
    batches = pairwise([*firsts, len(bounds) - 1])
    cells = len(rows) * ranks.shape[1]
    return np.concatenate(shared_out(np.diff(bounds).max(), cells, split, batches))


def _means(y: Floats, weights: Floats, starts: Ints) -> tuple[Floats, Floats]:
    means, totals = np.add.reduceat(weights * y, starts), np.add.reduceat(weights, starts)
    means /= totals
    np.maximum(means, np.minimum.reduceat(y, starts), out=means)
    return np.minimum(means, np.maximum.reduceat(y, starts), out=means), totals


def corner_rows(ranks: Ints, values: Floats) -> Ints:
    """The rows that are minimal or maximal among those of their value, which bound all others."""
    rows = np.argsort(values, kind="stable")
    bounds = np.append(np.flatnonzero(np.diff(values[rows], prepend=-np.inf)), len(rows))
    is_corner = np.zeros(len(rows), bool)
    for side in (ranks, -ranks):
        is_corner[minimal_rows(side, rows, bounds)] = True
    return np.flatnonzero(is_corner)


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
