"""Softmax regression with Gaussian priors, by Newton's method.

The design is classes × rows × features. Each class reads its weights from one vector through
`places`, so that a weight can be shared by all classes or belong to one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve, solve_triangular
from scipy.optimize import nnls
from scipy.special import expit

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._numerics import softmax_by_row
from fusewise.runtime._threads import row_runs

_ROWS_IN_CACHE = 2048


@dataclass(frozen=True)
class Penalty:
    """A Gaussian prior, whose `precision` is a matrix or its diagonal, and least weights."""

    precision: Floats
    centre: Floats | float = 0.0
    floor: Floats | None = None

    def slope(self, weights: Floats) -> Floats:
        step = weights - self.centre
        return self.precision @ step if self.precision.ndim == 2 else self.precision * step

    def newton_step(self, weights: Floats, gradient: Floats, hessian: Floats) -> Floats:
        """What to subtract for the least of the quadratic model above the floor."""
        if self.floor is None:
            return solve(hessian, gradient, assume_a="pos", check_finite=False)
        root = cholesky(hessian)
        target = root @ (weights - self.floor) - solve_triangular(root, gradient, trans="T")
        return weights - self.floor - nnls(root, target, maxiter=50 * len(weights))[0]


@dataclass(frozen=True)
class Regression:
    """One training problem."""

    design: Floats
    places: Ints  # classes × features
    y: Ints
    weight: Floats

    def take(self, rows: Bools) -> "Regression":
        design = self.design.swapaxes(1, 2).compress(rows, axis=2).swapaxes(1, 2)
        return type(self)(design, self.places, self.y[rows], self.weight[rows])

    def proba(self, weights: Floats) -> Floats:
        return softmax_by_row((self.design @ weights[self.places][:, :, None])[:, :, 0])

    def solve(
        self, start: Floats, penalty: Penalty, steps: int = 60, tolerance: float = 0.01
    ) -> tuple[Floats, Floats]:
        """The most probable weights, to `tolerance` in summed log loss, and the curvature there."""
        weights, (loss, proba) = start, self.loss(start, penalty)
        for _ in range(steps):
            gradient, hessian = self.penalised(weights, proba, penalty)
            step = penalty.newton_step(weights, gradient, hessian)
            if gradient @ step < 2 * tolerance:
                return weights - step, hessian
            for halvings in range(40):
                moved = weights - step / 2**halvings
                lower, proba = self.loss(moved, penalty)
                if lower < loss:
                    break
            weights, loss = moved, lower
        return weights, hessian

    def loss(self, weights: Floats, penalty: Penalty) -> tuple[float, Floats]:
        """The summed log loss with its penalty, and the probabilities."""
        proba = self.proba(weights)
        right = np.maximum(proba[self.y, np.arange(len(self.y))], 1e-300)
        cost = penalty.slope(weights) @ (weights - penalty.centre) / 2
        return float(cost - self.weight @ np.log(right)), proba

    def penalised(self, weights: Floats, proba: Floats, penalty: Penalty) -> tuple[Floats, Floats]:
        """The gradient and Hessian of `loss`."""
        gradient, hessian = self.derivatives(proba)
        precision = penalty.precision
        hessian += precision if precision.ndim == 2 else np.diag(precision)
        return gradient + penalty.slope(weights), hessian

    def derivatives(self, proba: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of the summed log loss."""
        size, root = self.places.max() + 1, np.sqrt(self.weight)
        gradient, hessian = np.zeros(size), np.zeros((size, size))
        expected = np.zeros((size, len(self.y)))
        for code, (features, places) in enumerate(zip(self.design, self.places, strict=True)):
            gradient[places] += (self.weight * (proba[code] - (self.y == code))) @ features
            share = np.sqrt(proba[code])
            scaled = features.T * (root * share)
            hessian[places[:, None], places] += scaled @ scaled.T
            scaled *= share
            expected[places] += scaled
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


def regression(design: Floats, places: Ints, y: Ints, weight: Floats) -> Regression:
    return (TwoClassRegression if len(design) == 2 else Regression)(design, places, y, weight)


def shared_slopes(features: Floats, y: Ints, weight: Floats) -> Regression:
    """From slopes × classes × rows: slopes that the classes share, then an offset for each.

    Features of one class are those of class 1 against class 0, which has no offset.
    """
    n_slopes, n_scored, n_rows = features.shape
    design = np.zeros((max(n_scored, 2), n_slopes + 1, n_rows))
    design[-n_scored:, :-1], design[-n_scored:, -1] = features.swapaxes(0, 1), 1
    places = np.tile(np.arange(n_slopes + 1), (len(design), 1))
    places[:, -1] += np.arange(n_scored)
    return regression(design.swapaxes(1, 2), places, y, weight)
