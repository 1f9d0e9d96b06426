"""`Scorecard`: log odds as a sum of points that no better score can lower, not even by one ulp."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from fusewise.core._abilities import Additive, Ranged, Traceable
from fusewise.core._table import register
from fusewise.order._rising import rising_exp
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._tensor import (
    Tensor,
    concatenate,
    interpolate,
    sigmoid,
    stack,
    two_classes,
    where,
)
from fusewise.runtime._threads import row_runs

_LARGEST = 1e6
_CELLS_AT_ONCE = 60_000


@dataclass(frozen=True, eq=False)
class SourceCurve:
    """A source's points and place, which run straight between its knots and flat beyond them.

    Pairs see the source as ramps. Ramp i rises from 0 to 1 as the place goes from i to i + 1, and
    has its mean where the source is absent. The last one is `absence` there, and else 0.

    An absence without `absent_points` says nothing. It then moves the base by `silent_shift`,
    because an average score is not as risky as an unknown one.
    """

    rises: bool
    knots: Annotated[Floats, Shaped("knots", -1e200, 1e200)]  # negated unless it rises
    points: Annotated[Floats, Shaped("knots", -_LARGEST, _LARGEST)]
    places: Annotated[Floats, Shaped("knots", 0, _LARGEST)]
    absent_points: Annotated[float, Shaped("", -_LARGEST, _LARGEST)]
    silent_shift: Annotated[float, Shaped("", -_LARGEST, _LARGEST)] = 0.0
    absence: Annotated[float, Shaped("", 0, 1)] = 1.0

    def __post_init__(self) -> None:
        falls = (np.diff(self.points) < 0) | (np.diff(self.places) < 0)
        if len(self.knots) == 0 or (falls | (np.diff(self.knots) <= 0)).any():
            raise ValueError("a curve does not rise")


class PointsCurve(NamedTuple):
    """A source's points at some of its scores, and when absent, with all others average."""

    scores: Floats
    points: Floats
    absent: float


@register("scorecard")
@dataclass(frozen=True, eq=False)
class Scorecard(Additive, Ranged, Traceable):
    """The log odds are an intercept, each source's curve, and products of two sources' ramps.

    A positive weight is on a·b, "both are high", and a negative one on (1 - a)·(1 - b), "neither
    is". So every term rises with every score.
    """

    positive: Annotated[int, Shaped("", 0, "classes")]
    intercept: Annotated[float, Shaped("", -_LARGEST, _LARGEST)]
    source_curves: tuple[SourceCurve, ...]
    ramp_means: Annotated[Floats, Shaped("sources ramps", 0, 1)]
    product_sources: Annotated[Ints, Shaped("factors products", 0, "sources")]
    product_ramps: Annotated[Ints, Shaped("factors products", 0, "ramps")]
    product_weights: Annotated[Floats, Shaped("products", -_LARGEST, _LARGEST)]
    prior: Annotated[Floats, Shaped("classes", 0, 1)]

    def __post_init__(self) -> None:
        shape = len(self.prior), len(self.product_sources), len(self.source_curves)
        if shape != (2, 2, len(self.ramp_means)) or self.ramp_means.size == 0:
            raise ValueError("the scorecard does not fit the sources and classes")

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # not the caches

    def predict(self, scores: Floats) -> Floats:
        odds = rising_exp(self.log_odds(scores[:, :, self.positive]))
        proba = np.empty((len(scores), 2))
        proba[:, self.positive], proba[:, 1 - self.positive] = 1 / (1 + 1 / odds), 1 / (1 + odds)
        return proba

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        terms, (first, second) = self._traced_parts(scores[:, self.positive], present)
        if len(self.product_weights):
            terms = concatenate([terms, self.product_weights * first * second])
        log_odds = self.intercept + terms.sum() + (1 - present) @ self.silent_shifts
        if not self.heeds_absence:
            log_odds = where(present.sum() > 0, log_odds, self.prior_log_odds)
        return two_classes(sigmoid(log_odds.named("log_odds")), self.positive)

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        points, factors = self._traced_parts(scores[:, self.positive], present)
        if len(self.product_weights):
            means = self._factor_means
            halves = self.product_weights / 2 * (factors - means) * (factors + means)[::-1]
            points = points + halves.ravel() @ np.eye(points.shape[0])[self.product_sources.ravel()]
        return points[:, None] * (np.arange(2) == self.positive)

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        is_positive = np.arange(2) == self.positive
        scores = scores[:, :, self.positive]
        base = self._with_silence(self._average_log_odds, scores)
        return self.source_points(scores)[:, :, None] * is_positive, base[:, None] * is_positive

    def beyond_range(self, scores: Floats) -> Bools:
        turned = scores[:, :, self.positive] * self._lookup.signs
        return (turned < self._lookup.lowest) | (turned > self._lookup.highest)

    def log_odds(self, scores: Floats) -> Floats:
        """From rows × sources."""
        log_odds = np.empty(len(scores))
        for rows in self._runs(scores):
            points, (first, second) = self._parts(scores[rows])
            products = self.product_weights[:, None] * first * second
            log_odds[rows] = self.intercept + _running_sum(np.vstack([points, products]))[-1]
        return self._with_silence(log_odds, scores)

    def source_points(self, scores: Floats) -> Floats:
        """Rows × sources. The two sources of a product share it by their Shapley values."""
        shared, (order, ends) = np.empty(scores.shape), self._by_source
        means = self._factor_means[:, :, None]
        for rows in self._runs(scores):
            points, factors = self._parts(scores[rows])
            halves = self.product_weights[:, None] / 2 * (factors - means) * (factors + means)[::-1]
            totals = _running_sum(np.vstack([points, *halves])[order])[ends]
            totals[1:] -= totals[:-1].copy()
            shared[rows] = totals.T
        return shared

    @cached_property
    def prior_log_odds(self) -> float:
        negative, positive = self.prior[[1 - self.positive, self.positive]].clip(1e-300)
        return float(np.log(positive / negative))

    @cached_property
    def heeds_absence(self) -> bool:
        """If it does not, a row without any source gets the prior."""
        return any(curve.absent_points for curve in self.source_curves)

    @cached_property
    def silent_shifts(self) -> Floats:
        return np.array([0.0 if c.absent_points else c.silent_shift for c in self.source_curves])

    def _with_silence(self, log_odds: Floats | float, scores: Floats) -> Floats:
        absent = np.isnan(scores)
        shifted = log_odds + _running_sum((absent * self.silent_shifts).T)[-1]
        if self.heeds_absence:
            return shifted
        return np.where(absent.all(axis=1), self.prior_log_odds, shifted)

    @cached_property
    def _average_log_odds(self) -> float:
        """An average case is one whose every curve and ramp has its mean."""
        return self.intercept + float(np.sum(self.product_weights * self._factor_means.prod(0)))

    @property
    def pairs(self) -> Ints:
        """Pairs × their two sources."""
        return np.unique(self.product_sources.T, axis=0)

    def curves(self) -> list[PointsCurve]:
        return [self._curve(source) for source in range(len(self.source_curves))]

    def _curve(self, source: int) -> PointsCurve:
        curve = self.source_curves[source]
        knots = curve.knots if curve.rises else 0 - curve.knots[::-1]
        if source not in self.product_sources:
            points = curve.points if curve.rises else curve.points[::-1]
            return PointsCurve(knots.copy(), points.copy(), curve.absent_points)
        is_other = np.arange(len(self.source_curves)) != source
        scores = np.where(is_other, np.nan, np.append(knots, np.nan)[:, None])
        points = self.without(is_other).source_points(scores)[:, source]
        return PointsCurve(knots.copy(), points[:-1], float(points[-1]))

    def without(self, left_out: Bools) -> Self:
        """The same scorecard, except that the absence of these sources is worth no points."""
        curves = tuple(
            replace(curve, absent_points=0.0, absence=float(means[-1])) if is_out else curve
            for curve, means, is_out in zip(
                self.source_curves, self.ramp_means, left_out, strict=True
            )
        )
        return replace(self, source_curves=curves)

    def _runs(self, scores: Floats) -> list[slice]:
        cells = len(self.product_weights) + self.ramp_means.size
        return row_runs(len(scores), max(_CELLS_AT_ONCE // cells, 64))

    def _parts(self, scores: Floats) -> tuple[Floats, Floats]:
        """The curves' points as sources × rows, and the factors as 2 × products × rows."""
        lookup = self._lookup
        turned = np.minimum(np.maximum(scores * lookup.signs, lookup.lowest), lookup.highest).T
        left = np.empty(turned.shape, np.intp)
        for source, curve in enumerate(self.source_curves):
            left[source] = curve.knots.searchsorted(turned[source], "right")
        left += lookup.before
        along = (turned - lookup.knots.take(left)) / lookup.widths.take(left)
        low, high = lookup.heights.take(left, axis=1), lookup.next_heights.take(left, axis=1)
        # Held below the next knot, so that rounding cannot make it fall there.
        points, places = np.minimum(low + along * (high - low), high)
        is_absent = np.isnan(turned)
        sources = self.product_sources
        ramps = np.minimum(np.maximum(places[sources] - lookup.ramp_starts, 0), 1)
        if is_absent.any():
            points = np.where(is_absent, lookup.absent_points, points)
            ramps = np.where(is_absent[sources], lookup.absent_ramps, ramps)
        return points, np.abs(lookup.is_neither - ramps)

    def _traced_parts(self, scores: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """`_parts` on tensors."""
        points, ramps = [], []
        starts = np.append(np.arange(1.0, self.ramp_means.shape[1]), 1e9)
        for curve, means, score, is_there in zip(
            self.source_curves, self.ramp_means, scores, present > 0, strict=True
        ):
            turned = score if curve.rises else 0 - score
            height = interpolate(turned, curve.knots, curve.points)
            points.append(where(is_there, height, curve.absent_points))
            # Counted from 1, so that no ramp is so near 0 that a product underflows.
            place = interpolate(turned, curve.knots, curve.places + 1)
            absent = np.append(means[:-1], curve.absence)
            ramps.append(where(is_there, (place - starts).clip(0, 1), absent))
        chosen = stack(ramps).named("ramp")[self.product_sources, self.product_ramps]
        is_neither = 1.0 * (self.product_weights < 0)
        return stack(points).named("curve"), (1 - is_neither) * chosen + is_neither * (1 - chosen)

    @cached_property
    def _lookup(self) -> "_Lookup":
        return _Lookup(self)

    @cached_property
    def _factor_means(self) -> Floats:
        means = self.ramp_means[self.product_sources, self.product_ramps]
        return np.where(self.product_weights < 0, 1 - means, means)

    @cached_property
    def _by_source(self) -> tuple[Ints, Ints]:
        """The order that groups the curves and the halves of products by source; each last one."""
        owners = np.append(np.arange(len(self.source_curves)), self.product_sources)
        return np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners)) - 1


class _Lookup:
    """All curves end to end, so that one row takes few calls however many sources there are."""

    def __init__(self, card: Scorecard) -> None:
        curves = card.source_curves
        self.signs = np.array([1.0 if curve.rises else -1.0 for curve in curves])
        self.lowest, self.highest = np.array([curve.knots[[0, -1]] for curve in curves]).T
        self.before = np.cumsum([-1] + [len(curve.knots) for curve in curves[:-1]])[:, None]
        self.knots = np.concatenate([curve.knots for curve in curves])
        self.widths = np.concatenate([np.append(np.diff(curve.knots), 1) for curve in curves])
        heights = [np.array([curve.points, curve.places]) for curve in curves]
        self.heights = np.hstack(heights)
        self.next_heights = np.hstack([np.hstack([h[:, 1:], h[:, -1:]]) for h in heights])
        self.absent_points = np.array([[curve.absent_points] for curve in curves])
        absent_ramps = card.ramp_means.copy()
        absent_ramps[:, -1] = [curve.absence for curve in curves]
        self.absent_ramps = absent_ramps[card.product_sources, card.product_ramps, None]
        is_last = card.product_ramps == card.ramp_means.shape[1] - 1
        self.ramp_starts = np.where(is_last, np.inf, card.product_ramps)[:, :, None]
        self.is_neither = (card.product_weights < 0)[:, None] * 1.0


def _running_sum(terms: Floats) -> Floats:
    """Unlike `sum`, it adds in the same order for one row as for many."""
    return np.add.accumulate(terms, axis=0)
