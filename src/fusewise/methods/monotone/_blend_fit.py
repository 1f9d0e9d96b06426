"""Fit the smooth part of monotone fusion. Of two classes, `y` is 1 for the scored one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from fusewise.core._newton import Penalty, Problem, in_parts
from fusewise.core._softmax import shared_slopes
from fusewise.methods.monotone._blend import Blend, bends_of, filled, shares_of
from fusewise.order._rising import rising_sum
from fusewise.runtime._arrays import Floats, Ints

# A source's curve mixes log(p + e) and -log(1 - p + e) for a sharp and a soft e, so each tail
# learns how far to trust a score of nearly 0 or 1.
_SOFTENINGS = np.array([1e-4, 3e-2])
_N_BENDS = 2 * len(_SOFTENINGS)
_CURVE_PENALTY, _WEIGHT_PENALTY, _TOTAL_PENALTY, _OFFSET_PENALTY = 3.0, 15.0, 5.0, 0.1
_CELLS_AT_ONCE = 2_000_000
_TRACE = 1e-3  # of weight that every source keeps, for the rows where it is all there is


def fit_blend(scores: Floats, y: Ints, weight: Floats) -> Blend:
    """Curves shrink towards the scores as given, and weights towards the plain mean."""
    n_sources, n_scored, _ = scores.shape
    as_given = np.tile([1, n_scored == 1], len(_SOFTENINGS)) / len(_SOFTENINGS)
    curve_prior = _prior(as_given, _CURVE_PENALTY * np.eye(_N_BENDS), n_scored)
    curves, shifts = np.empty((n_sources, _N_BENDS)), np.empty((n_sources, n_scored))
    odds = np.empty(scores.shape)
    for source in range(n_sources):
        bends, rows = bends_of(scores[source], _SOFTENINGS, np.log), ~np.isnan(scores[source, 0])
        curves[source], shifts[source] = _fit_logistic(
            bends[:, :, rows], y[rows], weight[rows], curve_prior
        )
        odds[source] = rising_sum(bends, curves[source]) + shifts[source, :, None]
    weights = np.full(n_sources, 1 / n_sources)
    for _ in range(3 if np.isnan(odds).any() else 1):  # what fills a gap depends on the weights
        features = filled(odds, shares_of(weights, _TRACE))
        weights, offsets = _fit_logistic(features, y, weight, _weight_prior(n_sources, n_scored))
    return Blend(_SOFTENINGS, curves, shifts, weights, offsets, _TRACE)


def on_all_rows(
    blend: Blend, arrays_of: Callable[[Ints], tuple[Floats, Ints, Floats]], n_rows: int
) -> Blend:
    """The weights after a pass over all rows. From a fit to many of them, one step is enough."""
    n_sources, n_scored = blend.shifts.shape

    def part(rows: Ints) -> Problem:
        scores, y, weight = arrays_of(rows)
        return shared_slopes(blend.log_odds(scores), y, weight)

    problem = in_parts(part, np.arange(n_rows), max(_CELLS_AT_ONCE // blend.shifts.size, 1))
    start = np.append(blend.weights, blend.offsets)
    at, _ = problem.solve(start, _weight_prior(n_sources, n_scored), tolerance=np.inf)
    weights, offsets = _split(at, n_sources)
    return replace(blend, weights=weights, offsets=offsets)


def _weight_prior(n_sources: int, n_scored: int) -> Penalty:
    precision = _WEIGHT_PENALTY * np.eye(n_sources) + _TOTAL_PENALTY
    return _prior(np.full(n_sources, 1 / n_sources), precision, n_scored)


def _prior(centre: Floats, precision: Floats, n_scored: int) -> Penalty:
    """On slopes that are not negative, and then an offset for each scored class."""
    return Penalty(
        block_diag(precision, _OFFSET_PENALTY * np.eye(n_scored)),
        np.append(centre, np.zeros(n_scored)),
        np.append(np.zeros(len(centre)), np.full(n_scored, -np.inf)),
    )


def _fit_logistic(
    features: Floats, y: Ints, weight: Floats, prior: Penalty
) -> tuple[Floats, Floats]:
    start = np.divide(prior.centre, 2)
    at, _ = shared_slopes(features, y, weight).solve(start, prior, tolerance=1e-7)
    return _split(at, len(features))


def _split(at: Floats, n_slopes: int) -> tuple[Floats, Floats]:
    """Rounding makes a zero exact, and hides the order in which the sources were summed."""
    return np.maximum(at[:n_slopes].round(8), 0), at[n_slopes:].round(8)
