"""Where a source's curve may bend, and what its scores suggest there before any fit."""

import numpy as np
from scipy.special import expit, logit

from fusewise.runtime._arrays import Bools, Floats

N_QUANTILES = 20
_STEADY_LOG_ODDS = np.arange(-10.0, 11.0)  # more knots, where the quantiles leave gaps
_FURTHEST = 1e150  # no knot lies beyond, so that no difference overflows


def place_knots(
    scores: Floats, y: Bools, weight: Floats, zero: float | None
) -> tuple[Floats, Floats, Floats]:
    """The knots, the log odds that they suggest, and their ranks.

    `zero` is the score that stands for a probability of 0, if the scores are probabilities.
    """
    rows = np.argsort(scores)[: np.count_nonzero(~np.isnan(scores))]
    x, y, weight = scores[rows].clip(-_FURTHEST, _FURTHEST), y[rows], weight[rows]
    if len(x) == 0 or x[0] == x[-1]:
        return x[:1] if len(x) else np.zeros(1), np.zeros(1), np.zeros(1)
    # Halfway to equal classes, so that the range of a rare class gets its knots.
    balanced = weight / weight.sum() + weight / np.bincount(y, weight)[y * 1] / 2
    below = np.append(0, np.cumsum(balanced))

    def quantiles(shares: Floats) -> Floats:
        return x[np.searchsorted(below[1:], shares * below[-1])]

    knots = np.union1d(quantiles(np.arange(N_QUANTILES) / N_QUANTILES), x[-1])
    if zero is None:
        low, high = quantiles(np.array([0.01, 0.99]))
        middle, unit = _discriminant(x.clip(low, high) if low < high else x, y, weight)
        steady = middle + unit * _STEADY_LOG_ODDS
    else:
        steady = zero + expit(_STEADY_LOG_ODDS)

    def suggested(at: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (at - middle) / unit if zero is None else logit((at - zero).clip(0, 1))

    is_far = np.abs(_STEADY_LOG_ODDS[:, None] - suggested(knots)).min(axis=1) > 0.4
    knots = np.union1d(knots, steady[is_far & (steady > x[0]) & (steady < x[-1])])
    # Scores that differ only by rounding must not get a step between them.
    least_gap = np.maximum(1e-12 * np.abs(knots[:-1]), 1e-100 * min(x[-1] - x[0], 1))
    knots = knots[np.append(np.diff(knots) > least_gap, True)]
    knots[0] = x[0]
    ranks = below[np.searchsorted(x, knots)] + below[np.searchsorted(x, knots, "right")]
    return knots, suggested(knots), ranks


def _discriminant(x: Floats, y: Bools, weight: Floats) -> tuple[float, float]:
    """The score of even odds and the rise that adds 1 to the log odds, were the classes normal."""
    mean, rate = np.average(x, weights=weight), np.average(y, weights=weight).clip(1e-3, 1 - 1e-3)
    size = np.abs(x - mean).max()
    z = (x - mean) / size
    spread = np.sqrt(np.average(z**2, weights=weight))
    gap = np.average(z / spread * (y - rate), weights=weight) / (rate * (1 - rate))
    slope = np.clip(gap / max(1 - gap**2 * rate * (1 - rate), 1e-3), 0.3, 4)
    unit = spread * size / slope
    return mean + unit * (slope * gap * (0.5 - rate) - logit(rate)), unit
