"""Fit the smooth part of monotone fusion. Of two classes, `y` is 1 for the scored one."""

import numpy as np

from fusewise.core._newton import Penalty
from fusewise.core._softmax import shared_slopes
from fusewise.methods.monotone._blend import Blend, bends_of, filled, shares_of
from fusewise.order._rising import rising_sum
from fusewise.runtime._arrays import Floats, Ints

# A source's curve mixes log(p + e) and -log(1 - p + e) for a sharp and a soft e, so each tail
# learns how far to trust a score of nearly 0 or 1.
_SOFTENINGS = np.array([1e-4, 3e-2])
_N_BENDS = 2 * len(_SOFTENINGS)
_CURVE_PENALTY, _WEIGHT_PENALTY, _TOTAL_PENALTY, _OFFSET_PENALTY = 3.0, 15.0, 5.0, 0.1
_TRACE = 1e-3  # of weight that every source keeps, for the rows where it is all there is


def fit_blend(scores: Floats, y: Ints, weight: Floats) -> Blend:
    """Curves shrink towards the scores as given, and weights towards the plain mean."""
    n_sources, n_scored, _ = scores.shape
    as_given = np.tile([1, n_scored == 1], len(_SOFTENINGS)) / len(_SOFTENINGS)
    curves, shifts = np.empty((n_sources, _N_BENDS)), np.empty((n_sources, n_scored))
    odds = np.empty(scores.shape)
    for source in range(n_sources):
        bends, rows = bends_of(scores[source], _SOFTENINGS, np.log), ~np.isnan(scores[source, 0])
        curves[source], shifts[source] = _fit_logistic(
            bends[:, :, rows], y[rows], weight[rows], as_given, _CURVE_PENALTY * np.eye(_N_BENDS)
        )
        odds[source] = rising_sum(bends, curves[source]) + shifts[source, :, None]
    weights = equal = np.full(n_sources, 1 / n_sources)
    penalty = _WEIGHT_PENALTY * np.eye(n_sources) + _TOTAL_PENALTY
    for _ in range(3 if np.isnan(odds).any() else 1):  # what fills a gap depends on the weights
        weights, offsets = _fit_logistic(
            filled(odds, shares_of(weights, _TRACE)), y, weight, equal, penalty
        )
    return Blend(_SOFTENINGS, curves, shifts, weights, offsets, _TRACE)


def _fit_logistic(
    features: Floats, y: Ints, weight: Floats, centre: Floats, penalty: Floats
) -> tuple[Floats, Floats]:
    """Non-negative slopes that all classes share, and an offset for each."""
    n_slopes, n_scored, _ = features.shape
    precision = _OFFSET_PENALTY * np.eye(n_slopes + n_scored)
    precision[:n_slopes, :n_slopes] = penalty
    centre = np.append(centre, np.zeros(n_scored))
    floor = np.append(np.zeros(n_slopes), np.full(n_scored, -np.inf))
    prior = Penalty(precision, centre, floor)
    at = shared_slopes(features, y, weight).solve(centre / 2, prior, tolerance=1e-7)[0]
    # Rounding makes a zero exact, and hides the order in which the sources were summed.
    return np.maximum(at[:n_slopes].round(8), 0), at[n_slopes:].round(8)
