"""One score a row, the probabilities of the grades, and cut points between them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.core._abilities import Additive, Graded, Traceable
from fusewise.core._table import register
from fusewise.methods.amounts._model import AmountModel
from fusewise.runtime import _tensor
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._numerics import logistic, softmax
from fusewise.runtime._tensor import Tensor, interpolate, where
from fusewise.tasks._grades import Grades, expected


@dataclass(frozen=True, eq=False)
class GradePool:
    """A softmax over the logs of the blend's probabilities, and of each source's own."""

    slopes: Annotated[Floats, Shaped("slopes", -1e6, 1e6)]
    offsets: Annotated[Floats, Shaped("names", -1e6, 1e6)]
    softenings: Annotated[Floats, Shaped("slopes", 1e-300, 1)]

    def features(self, shares: Floats, scores: Floats) -> Floats:
        """Slopes × grades × rows. The blend stands in for a source that is absent."""
        filled = np.where(np.isnan(scores), shares[:, None], scores)
        both = np.concatenate([shares[:, None], filled], axis=1).transpose(1, 2, 0)
        return np.log(both + self.softenings[:, None, None], order="C")

    def logits(self, shares: Floats, scores: Floats) -> Floats:
        parts = map(np.multiply, self.features(shares, scores), self.slopes)
        return sum(parts, self.offsets[:, None])

    def traced_logits(self, shares: Tensor, scores: Tensor, present: Tensor) -> Tensor:
        both = _tensor.concatenate([shares[None], where(present[:, None] > 0, scores, shares)])
        return self.offsets + _tensor.log(both.T + self.softenings) @ self.slopes


@dataclass(frozen=True, eq=False)
class BlendedGrades(Additive, Graded, Traceable):
    """The sources' scores, or the grades that their probabilities expect, blend to one score."""

    worth: Annotated[Floats, Shaped("names")]
    blend: AmountModel

    _serves = Grades

    def predict(self, scores: Floats) -> Floats:
        return blended(self.blend, scores, self.worth)

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.blend.points(_as_amounts(scores, self.worth))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        return self.blend.trace(self._traced_amounts(scores), present).named("blended")

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        return self.blend.traced_points(self._traced_amounts(scores), present)

    def _traced_amounts(self, scores: Tensor) -> Tensor:
        return scores if scores.shape[1] == 1 else (scores @ self.worth)[:, None]


@register("grades.mean")
@dataclass(frozen=True, eq=False)
class GradeMean(BlendedGrades):
    """A mean that has seen no labels, and so decides for the nearest grade."""

    @property
    def cuts(self) -> Floats:
        return (self.worth[1:] + self.worth[:-1]) / 2

    def proba(self, scores: Floats) -> Floats:
        """The sources' mean probabilities, or else the score shared between its two grades."""
        score = self.predict(scores)[:, 0]
        shared = np.transpose(
            [np.interp(score, self.worth, one) for one in np.eye(len(self.worth))]
        )
        if scores.shape[2] == 1:
            return shared
        support = sum(map(np.multiply, np.nan_to_num(scores).swapaxes(0, 1), self.blend.weights))
        support = np.where(np.any(support, axis=1)[:, None], support, shared)
        return support / np.cumsum(support, axis=1)[:, -1:]

    def decided(self, values: Floats) -> Floats:
        return self.worth[np.searchsorted(self.cuts, values)]

    def traced_proba(self, scores: Tensor, present: Tensor) -> Tensor:
        score, steps = self.trace(scores, present)[0], np.diff(self.worth)
        passed = ((score - self.worth[:-1]) / steps).clip(0, 1)
        shared = np.eye(len(self.worth))[0] + passed @ np.diff(np.eye(len(self.worth)), axis=0)
        if scores.shape[1] == 1:
            return shared
        support = (scores.T * present) @ self.blend.weights
        support = where(support.sum() > 0, support, shared)
        return support / support.sum()

    def traced_decision(self, values: Tensor) -> Tensor:
        return where(values[0] > self.cuts, 1, 0).sum()


@register("grades")
@dataclass(frozen=True, eq=False)
class GradeModel(BlendedGrades):
    """The `blend` gives the grades' cumulative log odds, and `cuts` part it into grades.

    A `pool` corrects those probabilities; the cuts then part the grade that they expect.
    """

    seen: Annotated[Ints, Shaped("seen", 0, "names")]  # the grades that had rows
    knots: Annotated[Floats, Shaped("knots")]
    heights: Annotated[Floats, Shaped("knots")]
    steps: Annotated[Floats, Shaped("cuts")]
    cuts: Annotated[Floats, Shaped("cuts")]
    pool: GradePool | None = None

    def __post_init__(self) -> None:
        rising = all((np.diff(each) >= 0).all() for each in (self.knots, self.steps, self.cuts))
        if not rising or len(self.seen) != len(self.cuts) + 1 or not len(self.knots):
            raise ValueError("the cut points do not part the grades in order")

    def predict(self, scores: Floats) -> Floats:
        if self.pool is None:
            return super().predict(scores)
        return expected(self.proba(scores), self.worth)[:, None]

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        """The sources that are present share the pool's correction by their weights."""
        points, base = super().points(scores)
        if self.pool is None:
            return points, base
        correction = self.predict(scores) - super().predict(scores)
        weights = ~np.isnan(scores[:, :, 0]) * np.abs(self.blend.weights)
        total = np.cumsum(weights, axis=1)[:, -1:]
        points[:, :, 0] += correction * weights / np.maximum(total, 1e-300)
        return points, base + correction * (total == 0)

    def proba(self, scores: Floats) -> Floats:
        height = np.interp(blended(self.blend, scores, self.worth), self.knots, self.heights)
        between = np.diff(logistic(self.steps - height), prepend=0, append=1)
        shares = np.zeros((len(scores), len(self.worth)))
        shares[:, self.seen] = np.maximum(between, 0)
        if self.pool is not None:
            shares[:, self.seen] = softmax(self.pool.logits(shares, scores)[self.seen], axis=0).T
        return shares

    def decided(self, values: Floats) -> Floats:
        return self.worth[self.seen[np.searchsorted(self.cuts, values)]]

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        if self.pool is None:
            return super().trace(scores, present)
        return (self.traced_proba(scores, present) @ self.worth)[None]

    def traced_proba(self, scores: Tensor, present: Tensor) -> Tensor:
        height = interpolate(super().trace(scores, present)[0], self.knots, self.heights)
        places = np.eye(len(self.worth))[self.seen]
        shares = places[-1] - _tensor.sigmoid(self.steps - height) @ np.diff(places, axis=0)
        if self.pool is None:
            return _tensor.maximum(shares, 0)
        logits = self.pool.traced_logits(_tensor.maximum(shares, 0), scores, present)
        return _tensor.softmax(logits[self.seen]) @ places

    def traced_decision(self, values: Tensor) -> Tensor:
        return self.seen[0] + where(values[0] > self.cuts, np.diff(self.seen), 0).sum()


def blended(blend: AmountModel, scores: Floats, worth: Floats) -> Floats:
    return blend.predict(_as_amounts(scores, worth))


def _as_amounts(scores: Floats, worth: Floats) -> Floats:
    return scores if scores.shape[2] == 1 else expected(scores, worth)[:, :, None]
