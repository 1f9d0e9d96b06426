"""The scales that sources score on, and the one place where each becomes probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import numpy as np

from fusewise.order._rising import rising_exp
from fusewise.runtime._arrays import Bools, Floats, Shaped
from fusewise.runtime._numerics import logistic

Scale = Literal["probabilities", "logits", "ranks"]  # what a user can declare
SourceScale = Literal[Scale, "own"]  # "own" is any other, such as points from 300 to 850
SCALES: tuple[Scale, ...] = get_args(Scale)

ROUNDING = 1e-6
_RANKS_MISSING = 0.02  # the share of rows that may have been dropped after ranking
_SUREST = 30.0  # in log odds; beyond about 36 a probability rounds to 1


def is_within(values: Floats) -> bool:
    """Whether every value could be a probability."""
    low = np.fmin.reduce(values, axis=None, initial=0.0)
    return bool(low >= -ROUNDING and np.fmax.reduce(values, None, initial=1.0) <= 1 + ROUNDING)


def outside(values: Floats) -> Bools:
    """The values that cannot be probabilities."""
    return (values < -ROUNDING) | (values > 1 + ROUNDING)


def from_logits(values: Floats) -> Floats:
    """Rows × columns of one source: the sigmoid of a lone column, and else the softmax."""
    logits = np.clip(values, -1e300, 1e300)
    if values.shape[1] == 1:
        return logistic(logits)
    odds = np.exp(logits - np.fmax.reduce(logits, axis=1, keepdims=True))
    return odds / np.maximum(np.nansum(odds, axis=1, keepdims=True), 1)


def from_ranks(values: Floats) -> Floats | None:
    """Ranks among these very rows as shares of them, highest last; None if they are no such ranks.

    They may count from 0 or 1, and treat ties in any of the usual ways.
    """
    ranks = values.copy()
    for column in ranks.T:
        present = ~np.isnan(column)
        distinct, level, counts = np.unique(
            column[present], return_inverse=True, return_counts=True
        )
        last, slack = np.cumsum(counts), _RANKS_MISSING * len(level)
        if ((distinct >= last - counts) & (distinct <= last + slack)).all():
            continue
        if distinct[0] not in (0, 1) or (np.diff(distinct) != 1).any():
            return None
        column[present] = (last - (counts - 1) / 2)[level]  # ties left no gaps in the count
    n_rows = np.count_nonzero(~np.isnan(ranks).all(axis=1))
    shares = ranks / (np.fmax.reduce(ranks, None, initial=n_rows) + 1)
    if values.shape[1] == 1:
        return shares
    return shares / np.maximum(np.nansum(shares, axis=1, keepdims=True), 1e-300)


def standardised(values: Floats) -> Floats:
    """Probabilities in the order of rows × classes on any scale, where no map can be fitted."""
    logits = values / np.nanmax(np.abs(values))
    logits -= np.nanmean(logits, axis=0)
    return from_logits(logits / (np.nanstd(logits) or 1))


def lone_score(scores: Floats, positive: int) -> Floats:
    """One number from two classes' scores on the last axis. Of [1 - x, x] it is x."""
    return scores[..., positive] / 2 + (1 - scores[..., 1 - positive]) / 2


@dataclass(frozen=True, eq=False)
class ScaleMap:
    """Takes a two-class source from its own scale to probabilities, never against its direction.

    The log odds run straight from knot to knot, and beyond the ends at their mean slope.
    Without knots it only turns a source round, of any number of classes: a score x becomes 1 - x.
    """

    source: Annotated[int, Shaped("", 0, "sources")]
    rises: bool
    knots: Annotated[Floats, Shaped("knots")]  # of the score, negated unless it rises
    log_odds: Annotated[Floats, Shaped("knots", -1e6, 1e6)]
    surest: Annotated[float, Shaped("", 0, 200)] = _SUREST

    def __post_init__(self) -> None:
        steps, rises = np.diff(self.knots), np.diff(self.log_odds)
        if len(self.knots) == 1 or (steps <= 0).any() or (rises < 0).any():
            raise ValueError("a scale's knots do not rise")

    def proba(self, values: Floats) -> Floats:
        x, knots, heights = values if self.rises else -values, self.knots, self.log_odds
        inside = np.clip(x, knots[0], knots[-1])
        left = np.minimum(np.searchsorted(knots, inside, "right"), len(knots) - 1) - 1
        along = (inside - knots[left]) / np.diff(knots)[left]
        # Held below the next knot, so that rounding cannot make it fall there.
        odds = np.minimum(heights[left] + along * np.diff(heights)[left], heights[left + 1])
        with np.errstate(over="ignore"):
            beyond = np.clip((x - inside) / (knots[-1] - knots[0]), -1e100, 1e100)
        odds = np.clip(odds + beyond * (heights[-1] - heights[0]), -self.surest, self.surest)
        return np.where(np.isnan(x), np.nan, 1 / (1 + 1 / rising_exp(np.nan_to_num(odds))))


def mapped(scores: Floats, maps: Sequence[ScaleMap], positive: int) -> Floats:
    """Rows × sources × classes, with each map applied to its source."""
    scores = scores.copy() if maps else scores
    for each in maps:
        if len(each.knots) == 0:
            scores[:, each.source] = 1 - scores[:, each.source]
            continue
        proba = each.proba(lone_score(scores[:, each.source], positive))
        scores[:, each.source, positive], scores[:, each.source, 1 - positive] = proba, 1 - proba
    return scores
