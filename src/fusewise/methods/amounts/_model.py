"""A weighted sum of amounts, and its intervals."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import numpy as np

from fusewise.core._abilities import Additive, Bracketing, Deciding, Traceable
from fusewise.core._table import register
from fusewise.runtime._arrays import Floats, Shaped
from fusewise.runtime._errors import InputError
from fusewise.runtime._tensor import Tensor, maximum, where
from fusewise.tasks._amounts import Amounts

PerSource = Annotated[Floats, Shaped("inputs")]


@dataclass(frozen=True)
class Growth:
    """How errors grow with the size of the answer."""

    floor: Annotated[float, Shaped("", 1e-300)]
    power: Annotated[float, Shaped("", 0, 1)]

    def at(self, answers: Floats) -> Floats:
        return (1 + np.abs(answers) / self.floor) ** self.power


@register("amounts")
@dataclass(frozen=True, eq=False)
class AmountModel(Additive, Bracketing, Deciding, Traceable):
    """A weighted sum. An absent source counts as what the others, by their `trust`, foretell."""

    weights: PerSource
    offset: Annotated[float, Shaped()]
    centres: PerSource
    spreads: Annotated[Floats, Shaped("inputs", 1e-300)]
    trust: Annotated[Floats, Shaped("inputs", 0)]
    follows: Annotated[Floats, Shaped("inputs", 0)]  # a source's slope on the others' level
    gaps: Annotated[Floats, Shaped("inputs", 0)]  # the error that its absence adds, in usual errors
    blind: Annotated[float, Shaped("", 1)]  # the error without any source, likewise
    errors: Annotated[Floats, Shaped("errors", 0)]  # sorted
    growth: Growth | None = None
    lowest: Annotated[float, Shaped()] | None = None  # that the truth can be
    highest: Annotated[float, Shaped()] | None = None

    _serves = Amounts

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

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        apart, heard = self._traced_apart(scores, present)
        level = ((apart @ (self.trust / self.spreads)) / heard).named("level")
        filled = where(present > 0, scores[:, 0], self.centres + level * self.follows)
        return (self.offset + filled @ self.weights)[None]

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        apart, heard = self._traced_apart(scores, present)
        lent = (1 - present) @ (self.weights * self.follows)
        slopes = self.weights + lent * (present * self.trust / heard) / self.spreads
        return (apart * slopes)[:, None]

    def _traced_apart(self, scores: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """How far each source lies from its centre, and the trust of those that are present."""
        apart = where(present > 0, scores[:, 0] - self.centres, 0)
        return apart, maximum(present @ self.trust, 1e-300)

    def decided(self, values: Floats) -> Floats:
        return values

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        """What stands in for an absent source counts for those that foretold it."""
        absent = np.isnan(scores[:, :, 0])
        apart = np.where(absent, 0, scores[:, :, 0] - self.centres)
        heard = np.maximum(_summed(1.0 * ~absent, self.trust), 1e-300)[:, None]
        lent = _summed(1.0 * absent, self.weights * self.follows)[:, None]
        slopes = self.weights + lent * (~absent * self.trust / heard) / self.spreads
        base = np.full((len(scores), 1), self.offset + self.centres @ self.weights)
        return (apart * slopes)[:, :, None], base

    def middles(self, scores: Floats) -> Floats:
        """What intervals are built around: each answer, or the bound that it passes."""
        return self._bounded(self.predict(scores)[:, 0])

    def widening(self, scores: Floats, middles: Floats) -> Floats:
        """How many times the usual error each row may expect, for its size and what it lacks."""
        absent = np.isnan(scores[:, :, 0])
        added = np.minimum(np.hypot(1, _summed(1.0 * absent, self.gaps)), self.blind)
        added = np.where(absent.all(axis=1), self.blind, added)
        return added if self.growth is None else added * self.growth.at(middles)

    def interval(self, scores: Floats, coverage: Any) -> Floats:
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise InputError(f"coverage is {coverage!r}. Give a share such as 0.9.")
        rank = int(np.ceil((len(self.errors) + 1) * float(coverage) - 1e-9))
        if not len(self.errors):
            raise InputError(
                "A rule of your own, or a mean without labels, has no errors to make intervals "
                "from. First call conformalize on held-out rows."
            )
        if rank > len(self.errors):
            raise InputError(
                f"{len(self.errors):,} calibration errors cannot promise a coverage of "
                f"{coverage}. Ask for less, or conformalize on more rows."
            )
        middles = self.middles(scores)
        half = self.errors[max(rank, 1) - 1] * self.widening(scores, middles)
        return self._bounded(middles[:, None] + np.outer(half, [-1, 1]))

    def _bounded(self, amounts: Floats) -> Floats:
        lowest = -np.inf if self.lowest is None else self.lowest
        return amounts.clip(lowest, np.inf if self.highest is None else self.highest)


def _summed(columns: Floats, weights: Floats) -> Floats:
    return sum(map(np.multiply, columns.T, weights), np.zeros(len(columns)))
