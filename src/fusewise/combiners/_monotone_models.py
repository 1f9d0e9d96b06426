"""The two fitted forms of monotone fusion, from scores to the probabilities of the scored classes.

Of two classes only the positive one is scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from fusewise.combiners._monotone_bags import (
    LEAST_SHARE,
    Bag,
    bag_proba,
    choose_widening,
    fit_bags,
    mixed,
)
from fusewise.combiners._monotone_blend import Blend, fit_blend
from fusewise.combiners._sample import Sample
from fusewise.combiners._state import State
from fusewise.order._boundary import Boundary, squash
from fusewise.order._isotonic import Envelope
from fusewise.order._rising import rising_shares
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import task
from fusewise.scoring._folds import Fold, stratified_folds

_HALVINGS, _SEARCH_FITS = 4, 4
# More rows than these change the fit little, so the cost stops growing.
_BLEND_ROWS, _BAG_ROWS, _SEARCH_ROWS, _SEARCH_SCORES = 100_000, 40_000, 16_000, 7000


def scored_classes(n_classes: int, positive: int) -> list[int]:
    return [positive] if n_classes == 2 else list(range(n_classes))


@dataclass(frozen=True)
class ExactModel:
    """A boundary for each scored class."""

    boundaries: list[Boundary]

    def proba(self, scores: Floats) -> Floats:
        margins = [each.margin(scores[:, code].T) for code, each in enumerate(self.boundaries)]
        support = squash(np.array(margins))
        return rising_shares(np.maximum(support, 1e-300)) if len(support) > 1 else support

    def export(self) -> dict[str, Any]:
        sides = [{"upper": b.upper, "lower": b.lower, "rates": b.rates} for b in self.boundaries]
        return {"boundaries": sides}

    @classmethod
    def restore(cls, state: State, n_sources: int, n_scored: int) -> Self:
        boundaries = [
            Boundary(
                each.floats("upper", (None, n_sources)),
                each.floats("lower", (None, n_sources)),
                each.floats("rates", (n_sources,), 5e-324),
            )
            for each in state.children("boundaries")
        ]
        state.require("boundaries", len(boundaries) == n_scored, "has the wrong length")
        return cls(boundaries)


@dataclass(frozen=True)
class IsotonicModel:
    """A smooth blend, and bagged isotonic fits that have `share` of the say."""

    blend: Blend
    bags: list[Bag]
    widen: float
    share: float

    def proba(self, scores: Floats) -> Floats:
        log_odds = self.blend.log_odds(scores)
        isotonic = bag_proba(self.bags, self.blend.widened(log_odds, self.widen))
        return mixed(self.blend.proba(log_odds), isotonic, self.share)

    def export(self) -> dict[str, Any]:
        fits = [{"points": fit.points, "values": fit.values} for bag in self.bags for fit in bag]
        return {**self.blend.export(), "fits": fits, "widen": self.widen, "share": self.share}

    @classmethod
    def restore(cls, state: State, n_sources: int, n_scored: int) -> Self:
        widen, fits = state.number("widen", 0, 1), []
        for each in state.children("fits"):
            points = each.floats("points", (None, 1 if widen == 1 else n_sources))
            each.require("points", len(points), "is empty")
            fits.append(Envelope(points, each.floats("values", (len(points),), 0, 1)))
        state.require("fits", fits and len(fits) % n_scored == 0, "has the wrong length")
        bags = [fits[start : start + n_scored] for start in range(0, len(fits), n_scored)]
        blend = Blend.restore(state, n_sources, n_scored)
        return cls(blend, bags, widen, state.number("share", 0, 1))


def fit_isotonic(
    sample: Sample, widenings: Sequence[float], cv: Any, random_state: Any
) -> IsotonicModel:
    """Fit the blend, choose the widening and the share out of fold, and fit the bags."""
    random = check_random_state(random_state)
    with task("Fitting monotone fusion", 3) as advance:
        blend = fit_blend(*_arrays(sample.thinned(_BLEND_ROWS)))
        advance()
        widen, share = _search(blend, sample, widenings, cv, random)
        advance()
        scores, y, weight = _arrays(sample.thinned(_BAG_ROWS))
        halves = [
            half
            for _ in range(_HALVINGS)
            for half, _ in stratified_folds(y, 2, random_state=random)
        ]
        bags = fit_bags(blend.widened(blend.log_odds(scores), widen), y, weight, halves)
    return IsotonicModel(blend, bags, widen, share)


def sources_interact(sample: Sample, random_state: Any) -> bool:
    """Whether an isotonic fit on all sources at once earns more than its least share."""
    blend = fit_blend(*_arrays(sample))
    return _search(blend, sample, [0.5], 2, check_random_state(random_state))[1] > LEAST_SHARE


def _search(
    blend: Blend, sample: Sample, widenings: Sequence[float], cv: Any, random: np.random.RandomState
) -> tuple[float, float]:
    """The widening and the share, chosen on a part of the rows."""
    n_scored = len(blend.offsets)
    rows = max(min(3000, _SEARCH_SCORES // n_scored), 50 * n_scored, len(sample) // 8)
    part = sample.thinned(min(rows, _SEARCH_ROWS))
    scores, y, weight = _arrays(part)
    folds = _search_folds(part, cv, random)
    return choose_widening(blend, blend.log_odds(scores), y, weight, folds, widenings)


def _arrays(sample: Sample) -> tuple[Floats, Ints, Floats]:
    scored = scored_classes(sample.n_classes, sample.positive)
    y = sample.y if len(scored) > 1 else (sample.y == sample.positive).astype(np.intp)
    return np.ascontiguousarray(sample.scores[:, :, scored].transpose(1, 2, 0)), y, sample.weight


def _search_folds(sample: Sample, cv: Any, random: np.random.RandomState) -> list[Fold]:
    """Few folds are repeated, so that a held-out row is judged by a mean of fits, as in use."""
    folds = sample.folds(cv, random)
    if not folds:
        raise InputError("cv has no fold with both training and test rows. Give a number of folds.")
    while isinstance(cv, Integral) and len(folds) < _SEARCH_FITS - 1:
        folds += sample.folds(cv, random)
    return folds
