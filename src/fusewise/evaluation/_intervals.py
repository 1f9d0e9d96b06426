"""Intervals for a score, and for the paired difference between two sets of predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from fusewise.evaluation._results import Gain, Interval
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metric import Metric

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Scored:
    """A score that rises for the better, and the influences of rows, then of each clustering."""

    merit: float
    influences: list[Floats]


def scored(
    metric: Metric,
    y: np.ndarray,
    answer: np.ndarray,
    weight: Floats,
    positive: int,
    clusterings: Sequence[Ints],
    groups: Ints | None = None,
    score: float | None = None,
) -> Scored:
    """Give the `score` if it is known already."""
    sign = 1 if metric.greater_is_better else -1
    units = metric.influences(y, answer, weight, positive, clusterings, groups)
    if score is None:
        score = metric.score(y, answer, weight, positive, groups)
    return Scored(sign * score, [sign * each for each in units])


def interval_of(score: Scored, tests: int = 1) -> Interval:
    """With several `tests`, their intervals hold all at once."""
    half = max(_half_width(units, tests) for units in score.influences)
    return Interval(score.merit, score.merit - half, score.merit + half)


def paired_gain(ours: Scored, theirs: Scored, overlap: float) -> Gain:
    """The gain of `ours` with a 95% interval, the widest that any of the clusterings gives.

    The variance over rows would hold for fixed models. Cross-validation also refits them, on
    folds that overlap, so it is multiplied by `overlap`, the factor of Nadeau and Bengio.
    """
    estimate = ours.merit - theirs.merit
    units = [a - b for a, b in zip(ours.influences, theirs.influences, strict=True)]
    half = max(_half_width(unit) for unit in units) * overlap**0.5
    if max(abs(estimate), half) < _ROUNDING:
        return Gain(0.0, 0.0, 0.0)
    return Gain(estimate, estimate - half, estimate + half)


def sign_among(gain: Gain, count: int) -> int:
    """`gain.sign`, allowing for its being one of `count` gains that are all looked at."""
    half = (gain.high - gain.low) / 2 * ndtri(0.025 / count) / ndtri(0.025)
    return Gain(gain.estimate, gain.estimate - float(half), gain.estimate + float(half)).sign


def _half_width(units: Floats, tests: int = 1) -> float:
    count, squares = len(units), units**2
    total = squares.sum()
    if count < 2 or total == 0:
        return 0.0
    # Satterthwaite's degrees of freedom: few, when a handful of units carry the whole variance.
    unevenness = ((squares / total) ** 2).sum() - 1 / count
    freedom = 1 / max(unevenness / 2, 1 / (count - 1))
    return float(stdtrit(freedom, 1 - 0.025 / tests) * np.sqrt(total * count / (count - 1)))
