"""Softmax regression, as a problem for Newton's method.

The design is classes × rows × features. Each class reads its weights from one vector through
`places`, so that a weight can be shared by all classes or belong to one.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fusewise.core._newton import Problem
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._numerics import logistic, softmax
from fusewise.runtime._threads import row_runs, runs_in_cache

_ROWS_IN_CACHE = 2048


@dataclass(frozen=True)
class Regression(Problem):
    """One training problem. Probabilities are classes × rows."""

    design: Floats
    places: Ints  # classes × features
    y: Ints
    weight: Floats

    def take(self, rows: Bools) -> "Regression":
        design = self.design.swapaxes(1, 2).compress(rows, axis=2).swapaxes(1, 2)
        return type(self)(design, self.places, self.y[rows], self.weight[rows])

    def proba(self, weights: Floats) -> Floats:
        return softmax((self.design @ weights[self.places][:, :, None])[:, :, 0], axis=0)

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        proba = self.proba(weights)
        right = np.maximum(proba[self.y, np.arange(len(self.y))], 1e-300)
        return float(-self.weight @ np.log(right)), proba

    def gradient(self, proba: Floats) -> Floats:
        errors = self.weight * (proba - (self.y == np.arange(len(proba))[:, None]))
        by_feature = (errors[:, None] @ self.design).ravel()
        return np.bincount(self.places.ravel(), by_feature).astype(float)

    def hessian(self, proba: Floats) -> Floats:
        size, root = self.places.max() + 1, np.sqrt(self.weight)
        hessian, expected = np.zeros((size, size)), np.zeros((size, len(self.y)))
        for features, places, share in zip(self.design, self.places, np.sqrt(proba), strict=True):
            scaled = features.T * (root * share)
            hessian[places[:, None], places] += scaled @ scaled.T
            scaled *= share
            expected[places] += scaled
        return hessian - expected @ expected.T


class TwoClassRegression(Regression):
    """Only the difference of the two logits counts, so the design is that: weights × rows."""

    def take(self, rows: Bools) -> "Regression":
        design = self.design.compress(rows, axis=1)
        return type(self)(design, self.places, self.y[rows], self.weight[rows])

    def proba(self, weights: Floats) -> Floats:
        log_odds = weights @ self.design
        return logistic(np.array([-log_odds, log_odds]))

    def gradient(self, proba: Floats) -> Floats:
        return self.design @ (self.weight * (proba[1] - self.y))

    def hessian(self, proba: Floats) -> Floats:
        root = np.sqrt(self.weight * proba[0] * proba[1])
        hessian = np.zeros((len(self.design),) * 2)
        for rows in row_runs(len(root), _ROWS_IN_CACHE):
            scaled = self.design[:, rows] * root[rows]
            hessian += scaled @ scaled.T
        return hessian


def regression(
    features_of: Callable[[slice], Floats], places: Ints, y: Ints, weight: Floats
) -> Regression:
    """From a function that gives classes × features × rows, for a few rows at a time."""
    runs = runs_in_cache(len(y), places.size)
    if len(places) != 2:
        design = np.empty((*places.shape, len(y)))
        for rows in runs:
            design[:, :, rows] = features_of(rows)
        return Regression(design.swapaxes(1, 2), places, y, weight)
    difference = np.empty((places.max() + 1, len(y)))
    for rows in runs:
        first, second = features_of(rows)
        part = np.zeros((len(difference), first.shape[1]))
        part[places[0]] = -first
        part[places[1]] += second
        difference[:, rows] = part
    return TwoClassRegression(difference, places, y, weight)


def shared_slopes(features: Floats, y: Ints, weight: Floats) -> Regression:
    """From slopes × classes × rows: slopes that the classes share, then an offset for each.

    Features of one class are those of class 1 against class 0, which has no offset.
    """
    n_slopes, n_scored, _ = features.shape
    places = np.tile(np.arange(n_slopes + 1), (max(n_scored, 2), 1))
    places[:, -1] += np.arange(n_scored)

    def with_offsets(rows: slice) -> Floats:
        design = np.zeros((*places.shape, len(y[rows])))
        design[-n_scored:, :-1], design[-n_scored:, -1] = features[:, :, rows].swapaxes(0, 1), 1
        return design

    return regression(with_offsets, places, y, weight)
