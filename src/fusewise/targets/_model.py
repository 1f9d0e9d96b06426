"""The fitted models of amounts, grades and labels, and their `Fusion`. They need only NumPy."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, ClassVar, NoReturn

import numpy as np

from fusewise.methods._fusion import Fusion
from fusewise.methods._model import Model
from fusewise.methods._table import register
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._errors import InputError, classes_only
from fusewise.targets._target import Target, worth_of

PerSource = Annotated[Floats, Shaped("used")]


class TargetModel(Model):
    """`predict` goes from rows × the used sources × columns to rows × columns."""

    task: ClassVar[str]

    @property
    def n_sources(self) -> int:
        raise NotImplementedError

    def decided(self, answer: Floats, target: Target) -> Floats:
        return answer

    def columns(self, values: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        """The results by the name of their column; "" takes that of the training labels."""
        raise NotImplementedError


@register("targets.amounts")
@dataclass(frozen=True, eq=False)
class AmountModel(TargetModel):
    """A weighted sum. An absent source counts as what the others, by their `trust`, foretell."""

    weights: PerSource
    offset: Annotated[float, Shaped()]
    centres: PerSource
    spreads: Annotated[Floats, Shaped("used", 1e-300)]
    trust: Annotated[Floats, Shaped("used", 0)]
    follows: Annotated[Floats, Shaped("used", 0)]  # a source's slope on the others' level
    gaps: Annotated[Floats, Shaped("used", 0)]  # the error that its absence adds, in usual errors
    blind: Annotated[float, Shaped("", 1)]  # the error without any source, likewise
    errors: Annotated[Floats, Shaped("errors", 0)]  # sorted

    task = "regression"

    @property
    def n_sources(self) -> int:
        return len(self.weights)

    def filled(self, scores: Floats) -> Floats:
        rows = np.flatnonzero(np.isnan(scores).any(axis=1))
        if not len(rows):
            return scores
        part, scores = scores[rows], scores.copy()
        absent = np.isnan(part)
        level = _summed(np.where(absent, 0, (part - self.centres) / self.spreads), self.trust)
        level /= np.maximum(_summed(1.0 * ~absent, self.trust), 1e-300)
        scores[rows] = np.where(absent, self.centres + level[:, None] * self.follows, part)
        return scores

    def predict(self, scores: Floats) -> Floats:
        return (self.offset + _summed(self.filled(scores[:, :, 0]), self.weights))[:, None]

    def widening(self, scores: Floats) -> Floats:
        """How many times the usual error each row may expect, for the sources that it lacks."""
        absent = np.isnan(scores[:, :, 0])
        added = np.minimum(np.hypot(1, _summed(1.0 * absent, self.gaps)), self.blind)
        return np.where(absent.all(axis=1), self.blind, added)

    def interval(self, scores: Floats, coverage: Any) -> Floats:
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise InputError(f"coverage is {coverage!r}. Give a share such as 0.9.")
        rank = int(np.ceil((len(self.errors) + 1) * float(coverage) - 1e-9))
        if rank > len(self.errors):
            raise InputError(
                f"{len(self.errors):,} calibration errors cannot promise a coverage of "
                f"{coverage}. Ask for less, or conformalize on more rows."
            )
        half = self.errors[max(rank, 1) - 1] * self.widening(scores)
        return self.predict(scores) + np.outer(half, [-1, 1])

    def columns(self, values: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        found = {"": self.predict(values)[:, 0]}
        if write == "intervals":
            found["low"], found["high"] = self.interval(values, 0.9).T
        return found


@register("targets.grades")
@dataclass(frozen=True, eq=False)
class GradeModel(TargetModel):
    """One blended score. `cuts` part it into grades, and it gives their cumulative log odds."""

    blend: AmountModel
    seen: Annotated[Ints, Shaped("seen", 0)]  # the grades that had rows
    knots: Annotated[Floats, Shaped("knots")]
    heights: Annotated[Floats, Shaped("knots")]
    steps: Annotated[Floats, Shaped("cuts")]
    cuts: Annotated[Floats, Shaped("cuts")]

    task = "ordinal"

    @property
    def n_sources(self) -> int:
        return self.blend.n_sources

    def __post_init__(self) -> None:
        rising = all((np.diff(own) >= 0).all() for own in (self.knots, self.steps, self.cuts))
        if not rising or len(self.seen) != len(self.cuts) + 1 or not len(self.knots):
            raise ValueError("the cut points do not part the grades in order")

    def predict(self, scores: Floats) -> Floats:
        return self.blend.predict(scores)

    def codes(self, answer: Floats) -> Ints:
        return self.seen[np.searchsorted(self.cuts, answer[:, 0])]

    def decided(self, answer: Floats, target: Target) -> Floats:
        return worth_of(target.grades)[self.codes(answer), None]

    def shares(self, answer: Floats, n_grades: int) -> Floats:
        below = logistic(self.steps - np.interp(answer, self.knots, self.heights))
        proba = np.zeros((len(answer), n_grades))
        proba[:, self.seen] = np.maximum(np.diff(below, prepend=0, append=1), 0)
        return proba

    def columns(self, values: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        answer = self.predict(values)
        if write == "labels":
            return {"": np.array(target.grades)[self.codes(answer)]}
        return dict(zip(target.grades, self.shares(answer, len(target.grades)).T, strict=True))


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

    def decided(self, answer: Floats, target: Target) -> Floats:
        return (answer > self.thresholds).astype(float)

    def columns(self, values: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        answer = self.predict(values)
        answer = self.decided(answer, target).astype(int) if write == "labels" else answer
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


def logistic(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -700)))


def _summed(columns: Floats, weights: Floats) -> Floats:
    return sum(map(np.multiply, columns.T, weights), np.zeros(len(columns)))


@dataclass(frozen=True, eq=False)
class TargetFusion(Fusion):
    """The `Fusion` of a `Target`. Its model sees the sources that are `used`."""

    layout: Target
    model: TargetModel
    used: Annotated[Ints, Shaped("used", 0, "sources")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.layout.sources) if self.used is None else len(self.used)
        values = self.layout.values(np.full((1, count, len(self.prior)), 0.5))
        if self.model.task != self.layout.task or self.model.n_sources != count:
            raise ValueError("the model does not suit the task and the sources")
        self.model.columns(values, self.layout, "probabilities")  # fails for unknown grades

    def values(self, scores: Floats) -> Floats:
        values = self.layout.values(scores)
        return values if self.used is None else values[:, self.used]

    def proba(self, scores: Floats, context: Floats | None = None) -> Floats:
        return self.layout.held(self.model.predict(self.values(scores)))

    def answers(self, scores: Floats, context: Floats | None = None) -> tuple[Floats, Any]:
        answer = self.model.predict(self.values(scores))
        return answer, self.model.decided(answer, self.layout)

    def explanation(self, scores: Floats, ids: Any, context: Floats | None = None) -> NoReturn:
        raise classes_only("explain", self.layout.task)
