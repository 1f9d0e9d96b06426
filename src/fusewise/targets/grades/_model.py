"""One score a row, the probabilities of the grades, and cut points between them."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fusewise.core._table import register
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._numerics import softmax_by_row
from fusewise.targets._fusion import TargetModel, logistic
from fusewise.targets._target import Target
from fusewise.targets.amounts._model import AmountModel
from fusewise.targets.grades._target import expected


@dataclass(frozen=True, eq=False)
class GradePool:
    """A softmax over the logs of the blend's probabilities, and of each source's own."""

    slopes: Annotated[Floats, Shaped("slopes", -1e6, 1e6)]
    offsets: Annotated[Floats, Shaped("grades", -1e6, 1e6)]
    softenings: Annotated[Floats, Shaped("slopes", 1e-300, 1)]

    def features(self, shares: Floats, scores: Floats) -> Floats:
        """Slopes × grades × rows. The blend stands in for a source that is absent."""
        own = np.where(np.isnan(scores), shares[:, None], scores)
        both = np.concatenate([shares[:, None], own], axis=1).transpose(1, 2, 0)
        return np.log(both + self.softenings[:, None, None], order="C")

    def logits(self, shares: Floats, scores: Floats) -> Floats:
        parts = map(np.multiply, self.features(shares, scores), self.slopes)
        return sum(parts, self.offsets[:, None])


@register("targets.grades")
@dataclass(frozen=True, eq=False)
class GradeModel(TargetModel):
    """The `blend` gives the grades' cumulative log odds, and `cuts` part it into grades.

    A `pool` corrects those probabilities; the cuts then part the grade that they expect.
    """

    worth: Annotated[Floats, Shaped("grades")]
    blend: AmountModel
    seen: Annotated[Ints, Shaped("seen", 0, "grades")]  # the grades that had rows
    knots: Annotated[Floats, Shaped("knots")]
    heights: Annotated[Floats, Shaped("knots")]
    steps: Annotated[Floats, Shaped("cuts")]
    cuts: Annotated[Floats, Shaped("cuts")]
    pool: GradePool | None = None

    task = "ordinal"

    @property
    def n_sources(self) -> int:
        return self.blend.n_sources

    def __post_init__(self) -> None:
        rising = all((np.diff(own) >= 0).all() for own in (self.knots, self.steps, self.cuts))
        if not rising or len(self.seen) != len(self.cuts) + 1 or not len(self.knots):
            raise ValueError("the cut points do not part the grades in order")

    def predict(self, scores: Floats) -> Floats:
        if self.pool is None:
            return blended(self.blend, scores, self.worth)
        return expected(self.proba(scores), self.worth)[:, None]

    def proba(self, scores: Floats) -> Floats:
        height = np.interp(blended(self.blend, scores, self.worth), self.knots, self.heights)
        between = np.diff(logistic(self.steps - height), prepend=0, append=1)
        shares = np.zeros((len(scores), len(self.worth)))
        shares[:, self.seen] = np.maximum(between, 0)
        if self.pool is not None:
            shares[:, self.seen] = softmax_by_row(self.pool.logits(shares, scores)[self.seen]).T
        return shares

    def codes(self, answer: Floats) -> Ints:
        return self.seen[np.searchsorted(self.cuts, answer[:, 0])]

    def decided(self, answer: Floats) -> Floats:
        return self.worth[self.codes(answer), None]

    def as_scores(self, inputs: Floats) -> Floats:
        return self.proba(inputs) if inputs.shape[2] > 1 else super().as_scores(inputs)

    def columns(self, inputs: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        if write == "labels":
            return {"": np.array(target.grades)[self.codes(self.predict(inputs))]}
        return dict(zip(target.grades, self.proba(inputs).T, strict=True))


def blended(blend: AmountModel, inputs: Floats, worth: Floats) -> Floats:
    return blend.predict(as_amounts(inputs, worth)[:, :, None])


def as_amounts(inputs: Floats, worth: Floats) -> Floats:
    """Rows × sources: each one's score, or the grade that its probabilities expect."""
    return inputs[:, :, 0] if inputs.shape[2] == 1 else expected(inputs, worth)
