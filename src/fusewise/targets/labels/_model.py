"""A logistic model for each label."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fusewise.core._table import register
from fusewise.runtime._arrays import Floats, Shaped
from fusewise.targets._fusion import TargetModel, logistic
from fusewise.targets._target import Target


@register("targets.labels")
@dataclass(frozen=True, eq=False)
class LabelModel(TargetModel):
    """For each label, a logistic model on `label_features`. Without any source, its `rates`."""

    floors: Annotated[Floats, Shaped("used", 1e-300, 0.5)]
    weights: Annotated[Floats, Shaped("features classes")]
    rates: Annotated[Floats, Shaped("classes", 0, 1)]
    thresholds: Annotated[Floats, Shaped("classes", 0, 1)]

    task = "multilabel"

    @property
    def n_sources(self) -> int:
        return len(self.floors)

    def __post_init__(self) -> None:
        if len(self.weights) != len(self.floors) + 3:
            raise ValueError("the weights do not suit the sources")

    def predict(self, scores: Floats) -> Floats:
        logits: Any = sum(map(np.multiply, label_features(scores, self.floors), self.weights))
        return np.where(np.isnan(scores).all(axis=1), self.rates, logistic(logits))

    def decided(self, answer: Floats) -> Floats:
        return (answer > self.thresholds).astype(float)

    def columns(self, inputs: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        answer = self.predict(inputs)
        answer = self.decided(answer).astype(int) if write == "labels" else answer
        return dict(zip(target.classes.tolist(), answer.T, strict=True))


def label_features(scores: Floats, floors: Floats) -> list[Floats]:
    """1, the mean log odds, and how far the mean probability's and each source's lie from those."""
    present = ~np.isnan(scores[:, :, :1]).swapaxes(0, 1)
    count = np.maximum(present.sum(axis=0), 1)
    kept = [
        np.where(here, floor + (1 - 2 * floor) * own.clip(0, 1), 0.5)
        for own, here, floor in zip(scores.swapaxes(0, 1), present, floors, strict=True)
    ]
    logits = [np.log(own / (1 - own)) for own in kept]
    mean = sum(logits) / count
    pooled = np.where(present.any(axis=0), sum(map(np.multiply, kept, present)) / count, 0.5)
    apart = [(own - mean) * here for own, here in zip(logits, present, strict=True)]
    return [np.ones_like(mean), mean, np.log(pooled / (1 - pooled)) - mean, *apart]
