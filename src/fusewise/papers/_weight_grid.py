"""Kuznetsov's search for reliabilities: every point of a grid, by the log loss of the fusion."""

from functools import reduce

import numpy as np

from fusewise.papers._members import LabelledScores
from fusewise.runtime._arrays import Floats
from fusewise.runtime._compile import kernel

# Two sources of reliability 1 could contradict each other completely.
GRID = np.minimum(np.linspace(0, 1, 10), 1 - 1e-6)

_FLOOR = 1e-15
_ROWS_PER_LOGARITHM = 16  # a product of this many probabilities above the floor cannot underflow


def best_reliabilities(rows: LabelledScores) -> Floats:
    losses = grid_losses(rows)
    return GRID[list(np.unravel_index(losses.argmin(), losses.shape))]


def grid_losses(rows: LabelledScores) -> Floats:
    """The mean log loss of the pignistic probability, with one axis for each source."""
    n_rows, n_sources, _ = rows.scores.shape
    right = rows.scores[np.arange(n_rows), :, rows.y]
    ignorance = reduce(np.multiply.outer, [1 - GRID] * n_sources).ravel()
    losses = np.zeros(len(ignorance))
    for start in range(0, n_rows, _ROWS_PER_LOGARITHM):
        losses -= np.log(_likelihoods(right[start : start + _ROWS_PER_LOGARITHM], GRID, ignorance))
    return losses.reshape([len(GRID)] * n_sources) / n_rows


@kernel
def _likelihoods(right: Floats, grid: Floats, ignorance: Floats) -> Floats:
    """`right` is each source's probability of the true class, as rows × sources."""
    likelihood = np.ones(len(ignorance))
    true, false = np.empty(len(ignorance)), np.empty(len(ignorance))  # the plausibilities
    for row in right:
        true[0], false[0], size = 1.0, 1.0, 1
        for p in row[::-1]:
            for step in range(len(grid) - 1, -1, -1):  # block 0 is read throughout, so goes last
                block_true, block_false = true[step * size :], false[step * size :]
                for point in range(size):
                    block_true[point] = true[point] * (1 - grid[step] * (1 - p))
                    block_false[point] = false[point] * (1 - grid[step] * p)
            size *= len(grid)
        for point in range(size):
            u = ignorance[point]
            likelihood[point] *= max(
                (true[point] - u / 2) / (true[point] + false[point] - u), _FLOOR
            )
    return likelihood
