"""A logistic model for each label."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fusewise.core._abilities import Additive, Deciding, Traceable
from fusewise.core._table import register
from fusewise.runtime._arrays import Floats, Shaped
from fusewise.runtime._numerics import logistic
from fusewise.runtime._tensor import Tensor, log, maximum, sigmoid, where
from fusewise.tasks._labels import LabelSets

_RAREST = 1e-12


@register("labels")
@dataclass(frozen=True, eq=False)
class LabelModel(Additive, Deciding, Traceable):
    """For each label, a logistic model on `label_features`. Without any source, its `rates`."""

    floors: Annotated[Floats, Shaped("inputs", 1e-300, 0.5)]
    weights: Annotated[Floats, Shaped("features classes")]
    rates: Annotated[Floats, Shaped("classes", 0, 1)]
    thresholds: Annotated[Floats, Shaped("classes", 0, 1)]
    shares: Annotated[Floats, Shaped("inputs", 0, 1)] | None = None  # in the means; else equal

    _serves = LabelSets

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.floors) + 3:
            raise ValueError("the weights do not suit the sources")

    def predict(self, scores: Floats) -> Floats:
        features = label_features(scores, self.floors, self.shares)
        logits: Any = sum(map(np.multiply, features, self.weights))
        return np.where(_says(scores, self.shares).any(axis=0), logistic(logits), self.rates)

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        says = present if self.shares is None else present * self.shares
        is_heard, says = says.sum() > 0, says / maximum(says.sum(), 1e-300)
        kept = self.floors + (1 - 2 * self.floors) * scores.T
        logits, pooled = log(kept / (1 - kept)), where(is_heard, (kept * says).sum(), 0.5)
        mean = (logits * says).sum()
        offset, slope, pooled_slope = self.weights[:3]
        total = offset + slope * mean + pooled_slope * (log(pooled / (1 - pooled)) - mean)
        total = total + ((logits - mean[:, None]) * present * self.weights[3:].T).sum()
        return where(is_heard, sigmoid(total), self.rates)

    def traced_decision(self, values: Tensor) -> Tensor:
        return where(values > self.thresholds, 1, 0)

    def decided(self, values: Floats) -> Floats:
        return (values > self.thresholds).astype(float)

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        """Against a case in which every source gives each label its rate."""
        _, mean, pooling, *apart = label_features(scores, self.floors, self.shares)
        offset, slope, pooled_slope, *slopes = self.weights
        usual = _log_odds(self.rates.clip(_RAREST, 1 - _RAREST))
        says, present = _says(scores, self.shares), _says(scores, None) > 0
        left_over = slope - sum(map(np.multiply, slopes, present))
        points = [
            (gap + mean - usual) * (here * weight + say * left_over) + say * pooled_slope * pooling
            for gap, here, weight, say in zip(apart, present, slopes, says, strict=True)
        ]
        is_heard = says.sum(axis=0) > 0
        base = np.where(is_heard, offset + slope * usual, usual)
        return np.stack(points, axis=1) * is_heard[:, None], base


def label_features(scores: Floats, floors: Floats, shares: Floats | None = None) -> list[Floats]:
    """1, the mean log odds, and how far the mean probability's and each source's lie from those."""
    present, says = ~np.isnan(scores[:, :, :1]).swapaxes(0, 1), _says(scores, shares)
    kept = [
        np.where(here, floor + (1 - 2 * floor) * proba.clip(0, 1), 0.5)
        for proba, here, floor in zip(scores.swapaxes(0, 1), present, floors, strict=True)
    ]
    logits = [_log_odds(proba) for proba in kept]
    mean: Any = sum(map(np.multiply, logits, says))
    pooled = np.where(says.any(axis=0), sum(map(np.multiply, kept, says)), 0.5)
    apart = [(each - mean) * here for each, here in zip(logits, present, strict=True)]
    return [np.ones_like(mean), mean, _log_odds(pooled) - mean, *apart]


def _says(scores: Floats, shares: Floats | None) -> Floats:
    """Sources × rows × 1: each source's share among those that are present."""
    present = 1.0 * ~np.isnan(scores[:, :, :1]).swapaxes(0, 1)
    if shares is not None:
        present *= shares[:, None, None]
    return present / np.maximum(sum(present), 1e-300)


def _log_odds(proba: Floats) -> Floats:
    return np.log(proba / (1 - proba))
