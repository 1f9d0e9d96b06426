"""Softmax regression with Gaussian priors, by Newton's method.

The design is classes × rows × features. Each class reads its weights from one vector through
`places`, so that a weight can be shared by all classes or belong to one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._threads import row_runs

_CONVERGED = 0.01  # in summed log loss
_ROWS_IN_CACHE = 2048


def softmax_by_row(logits: Floats) -> Floats:
    """Probabilities from logits, both as classes × rows."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / sum(odds)  # in a fixed order, however many rows there are


@dataclass(frozen=True)
class Regression:
    """One training problem."""

    design: Floats
    places: Ints  # classes × features
    y: Ints
    weight: Floats

    def proba(self, weights: Floats) -> Floats:
        return softmax_by_row((self.design @ weights[self.places][:, :, None])[:, :, 0])

    def solve(self, start: Floats, precision: Floats, steps: int = 60) -> tuple[Floats, Floats]:
        """The most probable weights, and the curvature of the penalised loss near them."""
        weights, (loss, proba) = start, self.loss(start, precision)
        for _ in range(steps):
            gradient, hessian = self.derivatives(proba)
            gradient += precision * weights
            hessian[np.diag_indices_from(hessian)] += precision
            step = solve(hessian, gradient, assume_a="pos", check_finite=False)
            if gradient @ step < 2 * _CONVERGED:
                return weights - step, hessian
            for halvings in range(40):
                moved = weights - step / 2**halvings
                lower, proba = self.loss(moved, precision)
                if lower < loss:
                    break
            weights, loss = moved, lower
        return weights, hessian

    def loss(self, weights: Floats, precision: Floats) -> tuple[float, Floats]:
        """The summed log loss with its penalty, and the probabilities."""
        proba = self.proba(weights)
        right = np.maximum(proba[self.y, np.arange(len(self.y))], 1e-300)
        return float(precision @ weights**2 / 2 - self.weight @ np.log(right)), proba

    def derivatives(self, proba: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the summed log loss."""
        size, root = self.places.max() + 1, np.sqrt(self.weight)
        gradient, hessian = np.zeros(size), np.zeros((size, size))
        expected = np.zeros((size, len(self.y)))
        for code, (features, places) in enumerate(zip(self.design, self.places, strict=True)):
            gradient[places] += (self.weight * (proba[code] - (self.y == code))) @ features
            scaled = features.T * (root * np.sqrt(proba[code]))
            hessian[np.ix_(places, places)] += scaled @ scaled.T
            expected[places] += scaled * np.sqrt(proba[code])
        return gradient, hessian - expected @ expected.T


class TwoClassRegression(Regression):
    """The same problem in a third of the time, since only the difference of two logits counts."""

    @cached_property
    def _contrast(self) -> Floats:
        """Weights × rows."""
        contrast = np.zeros((self.places.max() + 1, len(self.y)))
        for first, second, places in zip(*self.design.swapaxes(1, 2), self.places.T, strict=True):
            contrast[places[0]] -= first
            contrast[places[1]] += second
        return contrast

    def proba(self, weights: Floats) -> Floats:
        log_odds = weights @ self._contrast
        return expit([-log_odds, log_odds])

    def derivatives(self, proba: Floats) -> tuple[Floats, Floats]:
        root = np.sqrt(self.weight * proba[0] * proba[1])
        hessian = np.zeros((len(self._contrast),) * 2)
        for rows in row_runs(len(root), _ROWS_IN_CACHE):
            scaled = self._contrast[:, rows] * root[rows]
            hessian += scaled @ scaled.T
        return self._contrast @ (self.weight * (proba[1] - self.y)), hessian
