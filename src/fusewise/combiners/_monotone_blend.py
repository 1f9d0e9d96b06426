"""The smooth part of monotone fusion: calibrate each source, then blend the log odds.

Arrays are sources × scored classes × rows. Of two classes only the positive one is scored, and
`y` is then 1 for it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from fusewise.combiners._state import State
from fusewise.order._rising import rising_exp, rising_log, rising_shares, rising_sum
from fusewise.runtime._arrays import Floats, Ints

# A source's curve mixes log(p + e) and -log(1 - p + e) for a sharp and a soft e, so each tail
# learns how far to trust a score of nearly 0 or 1.
_SOFTENINGS = (1e-4, 3e-2)
_N_BENDS = 2 * len(_SOFTENINGS)
_CURVE_PENALTY, _WEIGHT_PENALTY, _TOTAL_PENALTY, _OFFSET_PENALTY = 3.0, 15.0, 5.0, 0.1
_LARGEST = 1e6


@dataclass(frozen=True)
class Blend:
    curves: Floats  # sources × bends, none negative
    shifts: Floats  # sources × scored classes
    weights: Floats  # sources, none negative
    offsets: Floats  # scored classes

    def log_odds(self, scores: Floats) -> Floats:
        """Each source's calibrated log odds. An absent one gets the mean of those present."""
        odds = np.empty(scores.shape)
        for source, curve in enumerate(self.curves):
            odds[source] = rising_sum(_bends(scores[source], rising_log), curve)
        return _filled(odds + self.shifts[:, :, None], self.weights)

    def proba(self, log_odds: Floats) -> Floats:
        """Probabilities of the scored classes."""
        support = rising_exp(rising_sum(log_odds, self.weights) + self.offsets[:, None])
        return rising_shares(support) if len(support) > 1 else 1 / (1 + 1 / support)

    def widened(self, log_odds: Floats, widen: float) -> Floats:
        """Pull each source towards the blend, so that more rows become comparable."""
        mean = rising_sum(log_odds, _shares(self.weights))
        return mean[None] if widen == 1 else (1 - widen) * log_odds + widen * mean

    def export(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State, n_sources: int, n_scored: int) -> Self:
        return cls(
            state.floats("curves", (n_sources, _N_BENDS), 0, _LARGEST),
            state.floats("shifts", (n_sources, n_scored), -_LARGEST, _LARGEST),
            state.floats("weights", (n_sources,), 0, _LARGEST),
            state.floats("offsets", (n_scored,), -_LARGEST, _LARGEST),
        )


def fit_blend(scores: Floats, y: Ints, weight: Floats) -> Blend:
    """Curves shrink towards the scores as given, and weights towards the plain mean."""
    n_sources, n_scored, _ = scores.shape
    as_given = np.tile([1, n_scored == 1], len(_SOFTENINGS)) / len(_SOFTENINGS)
    curves, shifts = np.empty((n_sources, _N_BENDS)), np.empty((n_sources, n_scored))
    odds = np.empty(scores.shape)
    for source in range(n_sources):
        bends, rows = _bends(scores[source], np.log), ~np.isnan(scores[source, 0])
        curves[source], shifts[source] = _fit_logistic(
            bends[:, :, rows], y[rows], weight[rows], as_given, _CURVE_PENALTY * np.eye(_N_BENDS)
        )
        odds[source] = rising_sum(bends, curves[source]) + shifts[source, :, None]
    weights = equal = np.full(n_sources, 1 / n_sources)
    penalty = _WEIGHT_PENALTY * np.eye(n_sources) + _TOTAL_PENALTY
    for _ in range(3 if np.isnan(odds).any() else 1):  # what fills a gap depends on the weights
        weights, offsets = _fit_logistic(_filled(odds, weights), y, weight, equal, penalty)
    return Blend(curves, shifts, weights, offsets)


def _bends(scores: Floats, log: Callable[[Floats], Floats]) -> Floats:
    bends = []
    for softening in _SOFTENINGS:
        middle = 0.5 + softening
        bends += [log((scores + softening) / middle), -log((1 - scores + softening) / middle)]
    return np.array(bends)


def _shares(weights: Floats) -> Floats:
    """A source without weight keeps a trace, for the rows where it is all there is."""
    return (weights + 1e-3) / (weights + 1e-3).sum()


def _filled(odds: Floats, weights: Floats) -> Floats:
    absent = np.isnan(odds)
    if not absent.any():
        return odds
    shares = _shares(weights)
    present = np.maximum(rising_sum(1.0 - absent, shares), 1e-300)
    return np.where(absent, rising_sum(np.nan_to_num(odds), shares) / present, odds)


def _fit_logistic(
    features: Floats, y: Ints, weight: Floats, centre: Floats, penalty: Floats
) -> tuple[Floats, Floats]:
    """Non-negative slopes that all classes share, and an offset for each, by Newton's method."""
    n_slopes, n_scored, n_rows = features.shape
    features = np.ascontiguousarray(features)
    flat = features.reshape(n_slopes, -1)
    truth = y == (np.arange(n_scored)[:, None] if n_scored > 1 else np.ones((1, 1)))
    ridge = _OFFSET_PENALTY * np.eye(n_slopes + n_scored)
    ridge[:n_slopes, :n_slopes] = penalty
    centre = np.append(centre, np.zeros(n_scored))
    floor = np.append(np.zeros(n_slopes), np.full(n_scored, -100.0))

    def evaluate(at: Floats) -> tuple[float, Floats]:
        odds = (at[:n_slopes] @ flat).reshape(n_scored, n_rows) + at[n_slopes:, None]
        top = np.maximum(odds.max(axis=0), 0 if n_scored == 1 else -np.inf)
        support = np.exp(odds - top)
        total = support.sum(axis=0) + (np.exp(-top) if n_scored == 1 else 0)
        loss = weight @ (np.log(total) + top - (odds * truth).sum(axis=0))
        return loss + (at - centre) @ ridge @ (at - centre) / 2, support / total

    at = centre / 2
    loss, proba = evaluate(at)
    for _ in range(50):
        mass, excess = proba * weight, (proba - truth) * weight
        gradient = np.append(flat @ excess.ravel(), excess.sum(axis=1)) + ridge @ (at - centre)
        weighted = features * mass
        cross = weighted.sum(axis=2)
        squares = weighted.reshape(n_slopes, -1) @ flat.T
        means = np.vstack([np.einsum("jcn,cn->jn", features, proba), proba])
        second = np.block([[squares, cross], [cross.T, np.diag(mass.sum(axis=1))]])
        root = cholesky(second - (means * weight) @ means.T + ridge)
        target = root @ (at - floor) - solve_triangular(root, gradient, trans="T")
        step = nnls(root, target, maxiter=50 * len(at))[0] + floor - at
        if -gradient @ step < 1e-7:
            break
        for _ in range(30):
            trial, proba = evaluate(at + step)
            if trial <= loss:
                break
            step /= 2
        at, loss = at + step, trial
    # Rounding makes a zero exact, and hides the order in which the sources were summed.
    return np.maximum(at[:n_slopes].round(8), 0), at[n_slopes:].round(8)
