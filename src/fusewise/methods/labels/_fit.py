"""A logistic fusion for each label, whose weights scatter around ones that all labels share.

How far they scatter is learned too, by expectation and maximisation on Newton's quadratic model.
A rare label says little, and so stays near the shared weights.
"""

from dataclasses import replace

import numpy as np

from fusewise.core._newton import Problem
from fusewise.methods.labels._model import LabelModel, label_features
from fusewise.runtime._arrays import Floats
from fusewise.runtime._numerics import logistic
from fusewise.scoring._metrics import METRICS
from fusewise.scoring._thresholds import tune_cut

_FLOORS = np.array([1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2])
_MOST_CELLS = 200_000  # to choose a floor on
_STEPS, _INNER_STEPS = 30, 10
# Standard deviations for the offset, the slope, the pooled probability and each source.
_SHARED, _SCATTER = np.array([2, 0.5, 0.5, 0.3]), np.array([0.5, 0.15, 0.2, 0.1])
_IMAGINED = 2  # labels that scatter just so


def mean_labels(shares: Floats, rates: Floats) -> LabelModel:
    """The weighted mean of the sources that are present, and without any the labels' `rates`."""
    weights = np.zeros((len(shares) + 3, len(rates)))
    weights[1:3] = 1
    floors, thresholds = np.full(len(shares), 1e-12), np.full(len(rates), 0.5)
    return LabelModel(floors, weights, rates.clip(0, 1), thresholds, shares)


def fit_labels(scores: Floats, y: Floats, weight: Floats) -> LabelModel:
    floors = _floors(scores, y)
    features = np.stack([each.T for each in label_features(scores, floors)], axis=1)
    heard = weight * ~np.isnan(scores[:, :, 0]).all(axis=1)
    problem = _Labels(features, np.ascontiguousarray(y.T), heard)
    prior = _Scatter(features.shape[1])
    start = np.tile(prior.mean / 2, (len(features), 1))
    weights = problem.solve(start, prior, _STEPS)[0]
    rates = np.clip(weight @ y / weight.sum(), 0, 1)
    return LabelModel(floors, weights.T, rates, np.full(len(rates), 0.5))


def with_thresholds(
    model: LabelModel, scores: Floats, y: Floats, weight: Floats, metric: str
) -> LabelModel:
    """One threshold for micro F1, and one for each label for macro F1."""
    proba = model.predict(scores)

    def tuned(column: Floats, member: Floats, weight: Floats) -> float | None:
        if not column.any() or not (1 - column).any():
            return 0.5
        both = np.column_stack([1 - column, column])
        return tune_cut(both, member.astype(np.intp), weight, METRICS["f1"], 1).threshold

    if metric == "micro_f1":
        found = [tuned(proba.ravel(), y.ravel(), np.repeat(weight, y.shape[1]))] * y.shape[1]
    else:
        found = [
            tuned(column, member, weight) if member.any() else 0.5
            for column, member in zip(proba.T, y.T, strict=True)
        ]
    return replace(model, thresholds=np.array(found))


def _floors(scores: Floats, y: Floats) -> Floats:
    """How far to draw each source in from 0 and 1, so that a sure mistake costs it least."""
    right = np.where(y[:, None] > 0, scores, 1 - scores).swapaxes(0, 1).reshape(scores.shape[1], -1)
    right = np.sort(right.astype(np.float32))[:, :: -(-right.shape[1] // _MOST_CELLS)].clip(0, 1)
    losses = [-np.nansum(np.log(floor + (1 - 2 * floor) * right), axis=1) for floor in _FLOORS]
    return _FLOORS[np.argmin(losses, axis=0)]


class _Labels(Problem):
    """A logistic regression for each label. `features` is labels × weights × rows."""

    def __init__(self, features: Floats, y: Floats, weight: Floats) -> None:
        self._features, self._y, self._weight = features, y, weight

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        proba = logistic((weights[:, None] @ self._features)[:, 0])
        right = np.where(self._y > 0, proba, 1 - proba)
        return -float(np.sum(np.log(right + 1e-300) @ self._weight)), proba

    def gradient(self, proba: Floats) -> Floats:
        return (self._features @ (self._weight * (proba - self._y))[:, :, None])[:, :, 0]

    def hessian(self, proba: Floats) -> Floats:
        scaled = self._features * np.sqrt(self._weight * proba * (1 - proba))[:, None]
        return scaled @ scaled.swapaxes(1, 2)


class _Scatter:
    """A prior on each label's weights, which learns their `mean` and scatter with every step."""

    def __init__(self, width: int) -> None:
        self._kind = np.minimum(np.arange(width), 3)
        self._centre = np.zeros(width)
        self._centre[1:3] = 1, 0.5
        self.mean, self._variances = self._centre, _SCATTER**2
        self._precision = 1 / self._variances[self._kind]

    def cost(self, weights: Floats) -> float:
        return float(np.sum((weights - self.mean) ** 2 @ self._precision) / 2)

    def step(self, weights: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, float]:
        pull = (hessian @ weights[:, :, None])[:, :, 0] - gradient
        for _ in range(_INNER_STEPS):
            goal = self._updated(hessian, pull)
        step, slope = goal - weights, gradient + (weights - self.mean) * self._precision
        return step, -float(np.vdot(slope, step)) / 2

    def _updated(self, hessian: Floats, pull: Floats) -> Floats:
        """One round of expectation and maximisation, and each label's expected weights."""
        kind, (n_labels, width) = self._kind, pull.shape
        self._precision = tight = 1 / self._variances[kind]
        loose = _SHARED[kind] ** -2.0
        spread = np.linalg.inv(hessian + np.diag(tight))
        alone, follows = (spread @ pull[:, :, None])[:, :, 0], spread * tight
        doubt = np.linalg.inv(np.diag(loose + n_labels * tight) - tight[:, None] * follows.sum(0))
        self.mean = doubt @ (loose * self._centre + tight * alone.sum(axis=0))
        goal, lag = alone + follows @ self.mean, follows - np.eye(width)
        squares = (goal - self.mean) ** 2 + np.einsum("lff->lf", spread)
        squares += (lag @ doubt * lag).sum(axis=2)
        summed = np.bincount(kind, squares.sum(axis=0)) / np.bincount(kind)
        self._variances = (summed + _IMAGINED * _SCATTER**2) / (n_labels + _IMAGINED)
        return goal
