"""A weighted sum of amounts, and its intervals."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import numpy as np

from fusewise.core._table import register
from fusewise.runtime._arrays import Floats, Shaped
from fusewise.runtime._errors import InputError
from fusewise.targets._fusion import TargetModel
from fusewise.targets._target import Target

PerSource = Annotated[Floats, Shaped("used")]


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

    def columns(self, inputs: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        found = {"": self.predict(inputs)[:, 0]}
        if write == "intervals":
            found["low"], found["high"] = self.interval(inputs, 0.9).T
        return found


def _summed(columns: Floats, weights: Floats) -> Floats:
    return sum(map(np.multiply, columns.T, weights), np.zeros(len(columns)))
