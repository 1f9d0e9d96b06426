"""Softmax regression with Gaussian priors, by Newton's method.

The design is classes × rows × features. Each class reads its weights from one vector through
`places`, so that a weight can be shared by all classes or belong to one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve

from fusewise.runtime._arrays import Floats, Ints

_CONVERGED = 0.01  # in summed log loss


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
