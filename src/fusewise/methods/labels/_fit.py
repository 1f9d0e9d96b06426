"""A logistic fusion for each label, whose weights scatter around ones that all labels share.

How far they scatter is learned too, by expectation and maximisation on Newton's quadratic model.
A rare label says little, and so stays near the shared weights.
"""

from dataclasses import replace

import numpy as np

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
    weights = _hierarchical(features, np.ascontiguousarray(y.T), heard)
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


def _hierarchical(features: Floats, y: Floats, weight: Floats) -> Floats:
    """Labels × weights, from labels × features × rows."""
    n_labels, width, _ = features.shape
    kind = np.minimum(np.arange(width), 3)
    centre = np.zeros(width)
    centre[1:3] = 1, 0.5
    loose, scatter = _SHARED[kind] ** -2.0, _SCATTER**2
    at, mean = np.tile(centre * 0.5, (n_labels, 1)), centre

    def losses(at: Floats) -> tuple[Floats, Floats]:
        logits = (at[:, None] @ features)[:, 0]
        proba = logistic(logits)
        return -np.log(np.where(y > 0, proba, 1 - proba) + 1e-300) @ weight, proba

    loss, proba = losses(at)
    for _ in range(_STEPS):
        curvature = (features * (weight * proba * (1 - proba))[:, None]) @ features.swapaxes(1, 2)
        pull = (features @ (weight * (y - proba))[:, :, None] + curvature @ at[:, :, None])[:, :, 0]
        for _ in range(_INNER_STEPS):
            tight = 1 / scatter[kind]
            spread = np.linalg.inv(curvature + np.diag(tight))
            alone, follows = (spread @ pull[:, :, None])[:, :, 0], spread * tight
            doubt = np.linalg.inv(
                np.diag(loose + n_labels * tight) - tight[:, None] * follows.sum(0)
            )
            mean = doubt @ (loose * centre + tight * alone.sum(axis=0))
            goal, lag = alone + follows @ mean, follows - np.eye(width)
            squares = (goal - mean) ** 2 + np.einsum("lff->lf", spread) + (lag @ doubt * lag).sum(2)
            summed = np.bincount(kind, squares.sum(axis=0)) / np.bincount(kind)
            scatter = (summed + _IMAGINED * _SCATTER**2) / (n_labels + _IMAGINED)
        before, step = loss + (at - mean) ** 2 @ tight / 2, goal - at
        for _ in range(20):  # halve the step of each label that it would make worse
            loss, proba = losses(at + step)
            worse = loss + (at + step - mean) ** 2 @ tight / 2 > before + 1e-6
            if not worse.any():
                break
            step[worse] /= 2
        at = at + step
        if np.abs(step).max() < 5e-3:
            break
    return at
