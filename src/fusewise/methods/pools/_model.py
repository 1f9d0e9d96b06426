"""Fixed and weighted pools of scores. Absent sources are passed over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.core._abilities import Traceable
from fusewise.core._explanation import Reason
from fusewise.core._table import register
from fusewise.methods._shares import TIE, shares, tally
from fusewise.runtime._arrays import Floats, Ints, Labels, Shaped
from fusewise.runtime._tensor import NotExportableError, Tensor, log, maximum, softmax, where
from fusewise.runtime._threads import cached_runs


def _median(scores: Floats) -> Floats:
    ordered = np.sort(scores, axis=1)  # NaN sorts last
    count = (~np.isnan(scores)).sum(axis=1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=1)
    return np.take_along_axis(ordered, middle, axis=1).sum(axis=1)


def _product(scores: Floats) -> Floats:
    # Where every class has a veto against it, the floor lets the fewest vetoes win.
    logs = np.nansum(np.log(np.maximum(scores, 1e-300)), axis=1)
    support = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.where(np.isnan(scores).all(axis=1) | (support < 1e-250), 0.0, support)


def _summed(scores: Floats, weights: Floats) -> Floats:
    """Over the sources present, one after another, with `weights` as rows × sources."""
    terms = np.multiply(scores.transpose(1, 2, 0), weights.T[:, None], order="C")
    terms[np.isnan(terms)] = 0
    return terms.sum(axis=0).T


# From rows × sources × classes to each class's support.
FIXED_POOLS: dict[str, Callable[[Floats], Floats]] = {
    "max": lambda scores: np.fmax.reduce(scores, axis=1),
    "min": lambda scores: np.fmin.reduce(scores, axis=1),
    "median": _median,
    "product": _product,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Pool(Traceable):
    """Each class's share of the support; a row without any source gets the `prior`."""

    prior: Annotated[Floats, Shaped("classes", 0, 1)]
    weights: Annotated[Floats, Shaped("sources", 0, 1)]
    tie: Annotated[float, Shaped("", 0, 1)] = TIE

    def support(self, scores: Floats) -> Floats:
        return _summed(scores, self.row_weights(scores))

    def row_weights(self, scores: Floats) -> Floats:
        present = ~np.isnan(scores[:, :, 0])
        weights = self.weights * present
        weights = np.where(weights.any(axis=1, keepdims=True), weights, present)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)

    def predict(self, scores: Floats) -> Floats:
        support = np.concatenate([self.support(scores[rows]) for rows in cached_runs(scores)])
        if support.any(axis=1).all():
            return shares(support, self.prior, self.tie)
        # A minimum or a median can be 0 for every class; the mean then has the last word.
        mean = tally(np.nan_to_num(scores), np.ones(scores.shape[1]))
        return shares(support, shares(mean, self.prior, self.tie), self.tie)

    def _traced_shares(self, support: Tensor, scores: Tensor, present: Tensor) -> Tensor:
        support = where(support.sum() > 0, support, (scores.T * present).sum())
        support = where(present.sum() > 0, support, self.prior).named("support")
        return support / support.sum()

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        return {"weight": Reason(self.row_weights(scores), "each source's weight", ("source",))}


@register("pools.mean")
@dataclass(frozen=True, eq=False, kw_only=True)
class Mean(Pool):
    """The weighted mean. Where no source with weight is present, the others count alike."""

    def support(self, scores: Floats) -> Floats:
        return super().support(scores) if np.ptp(self.weights) else _summed(scores, np.ones((1, 1)))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        return self._traced_shares((scores.T * present) @ self.weights, scores, present)


@register("pools.fixed")
@dataclass(frozen=True, eq=False, kw_only=True)
class FixedPool(Pool):
    rule: str

    def __post_init__(self) -> None:
        if self.rule not in FIXED_POOLS:
            raise ValueError("the pool's rule is unknown")

    def support(self, scores: Floats) -> Floats:
        return np.nan_to_num(FIXED_POOLS[self.rule](scores))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        last_if_absent = where(present > 0, scores.T, 2)
        match self.rule:
            case "max":
                support = (scores.T * present).max()
            case "min":
                support = last_if_absent.min()
            case "median":
                reached = where(last_if_absent[:, None] <= last_if_absent[:, :, None], 2, 0).sum()
                middles = [reached >= present.sum(), reached > present.sum()]
                low, high = (where(is_past, last_if_absent, 2).min() for is_past in middles)
                support = low + high
            case "product":
                support = softmax((log(maximum(scores.T, 1e-300)) * present).sum())
            case _:
                raise NotExportableError
        return self._traced_shares(support, scores, present)

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        return {}


@register("pools.best")
@dataclass(frozen=True, eq=False, kw_only=True)
class BestSource(Pool):
    """The first source in `order` that is present."""

    order: Annotated[Ints, Shaped("sources", 0, "sources")]

    def row_weights(self, scores: Floats) -> Floats:
        present = ~np.isnan(scores[:, :, 0])
        first = self.order[present[:, self.order].argmax(axis=1)]
        return 1.0 * (present & (first[:, None] == np.arange(scores.shape[1])))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        support = scores[self.order[-1]] * present[self.order[-1]]
        for source in self.order[-2::-1]:
            support = where(present[source] > 0, scores[source], support)
        return self._traced_shares(support, scores, present)


@dataclass(frozen=True, eq=False)
class Ranks:
    """Some distinct training scores, and for each the share of rows below it."""

    scores: Annotated[Floats, Shaped("knots")]
    ranks: Annotated[Floats, Shaped("knots", 0, 1)]

    def __post_init__(self) -> None:
        if len(self.scores) == 0 or (self.scores[1:] <= self.scores[:-1]).any():
            raise ValueError("the ranked scores do not rise")


@register("pools.rank")
@dataclass(frozen=True, eq=False, kw_only=True)
class MeanRank(Mean):
    """`knots` go source by source through the `scored` classes: all, or the positive one of two."""

    scored: Annotated[Ints, Shaped("scored", 0, "classes")]
    knots: tuple[Ranks, ...]

    def __post_init__(self) -> None:
        is_whole = len(set(self.scored)) == len(self.prior) - (len(self.prior) == 2)
        if not is_whole or len(self.knots) != len(self.weights) * len(self.scored):
            raise ValueError("the ranks do not cover the sources and classes")

    def predict(self, scores: Floats) -> Floats:
        ranks = np.empty_like(scores)
        for place, knots in enumerate(self.knots):
            source, code = place // len(self.scored), self.scored[place % len(self.scored)]
            ranks[:, source, code] = np.interp(scores[:, source, code], knots.scores, knots.ranks)
        if scores.shape[2] == 2:
            ranks[:, :, 1 - self.scored[0]] = 1 - ranks[:, :, self.scored[0]]
        return super().predict(np.where(np.isnan(scores), np.nan, ranks))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        raise NotExportableError
