"""`Plan`: all that a cascade's fit leaves, and the walk of rows through it. It needs only NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from fusewise.core._fields import Restorer
from fusewise.core._fusion import Fusion
from fusewise.core._table import find_kind
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.serving.cascade._promise import Curve
from fusewise.serving.cascade._stages import Stages
from fusewise.tasks._table import require_feature

NO_PROBABILITIES = "A cascade gives decisions, and no probabilities."

Share = Annotated[float, Shaped("", 0, 1)]
Tolerance = Annotated[float, Shaped("", 1e-9, 1 - 1e-9)]
Hear = Callable[[int, Ints], Floats]  # a source's checked scores for some rows


@dataclass(frozen=True, eq=False)
class Rival:
    """Always asking the same sources. Its lead in accuracy over the cascade has a 95% interval."""

    sources: Annotated[Ints, Shaped("members", 0, "sources")]
    accuracy: Share
    lead_low: float
    lead_high: float


@dataclass(frozen=True, eq=False)
class Accuracy:
    """On the labelled rows of the curve. The `subset` costs no more than the cascade."""

    rows: int
    by_price: Annotated[Floats, Shaped("prices", 0, 1)]
    by_source: Annotated[Floats, Shaped("sources", 0, 1)]
    single: Rival
    subset: Rival
    seen_in_fit: bool  # whether the fusion learned from these labels


@dataclass(frozen=True, eq=False)
class Plan:
    stages: Stages
    curve: Curve
    chosen: Annotated[int, Shaped("", 0)]  # the place of the price on the curve
    tolerance: Tolerance
    class_tolerance: Tolerance | None
    usual: Annotated[Floats, Shaped("sources classes")]  # each source's mean scores
    hears_votes: bool = False
    abstain: tuple[str, ...] = ()
    accuracy: Accuracy | None = None

    def __post_init__(self) -> None:
        n_prices, n_stages = self.curve.stopped.shape
        fits_curve = self.accuracy is None or len(self.accuracy.by_price) == n_prices
        if not (fits_curve and self.chosen < n_prices and n_stages == len(self.stages.depths)):
            raise ValueError("the cascade's curve does not fit its stages")

    @property
    def price(self) -> float:
        return float(self.curve.prices[self.chosen])

    @property
    def mean_cost(self) -> float:
        return float(self.curve.mean_cost(self.stages.spent)[self.chosen])

    @property
    def cost_share(self) -> float:
        """The mean cost as a share of asking every source."""
        return self.stages.share_of(self.mean_cost)

    @property
    def reach(self) -> Floats:
        """The share of rows that are put to each source of the order."""
        stopped = self.curve.stopped[self.chosen]
        before = (np.cumsum(stopped) - stopped) / max(stopped.sum(), 1)
        return np.repeat(1 - before, np.diff(self.stages.depths, prepend=0))


def restored_plan(stored: Any, fusion: Fusion, *, for_pickle: bool = False) -> Plan:
    """From what `plain` made of it."""
    require_feature(fusion.task, "cascade", "A cascade")
    lengths = {"sources": len(fusion.layout.sources), "classes": len(fusion.layout.classes)}
    return Restorer(find_kind, trusts=for_pickle).dataclass(Plan, stored, lengths, "cascade")


def checked_scores(fusion: Fusion, arranged: Predictions) -> Floats:
    """As the fusion takes them, except that any source may be absent."""
    return replace(fusion, takes=replace(fusion.takes, absent=True)).scores(arranged)


def fused(fusion: Fusion, scores: Floats, context: Floats, usual: Floats) -> Ints:
    """The fusion's decisions. If it needs every source, an absent one gives its `usual` scores."""
    if not fusion.takes.absent:
        scores = np.where(np.isnan(scores), usual, scores)
    return fusion.decided(fusion.values(scores, context))


class Walk(NamedTuple):
    """-1 stands for none in the first three."""

    decided: Ints
    waits_for: Ints  # the source to ask next
    fused: Ints  # the fusion's decision, where every source was asked
    asked: Bools  # rows × sources
    absent: Bools  # of those, the ones that gave no answer


def walk(
    plan: Plan,
    fusion: Fusion,
    hear: Hear,
    context: Floats,
    *,
    audited: Bools | None = None,
    unheard: Bools | None = None,
) -> Walk:
    """Hear each source once, for the rows that are still open and for the `audited` ones.

    A row waits at the first source that it needs and is `unheard`, which is rows × sources.
    """
    n_rows, stages = len(context), plan.stages
    scores = np.full((n_rows, *plan.usual.shape), np.nan)
    asked = np.zeros(scores.shape[:2], bool)
    decided, waits_for, by_fusion = np.full((3, n_rows), -1)
    is_open = np.ones(n_rows, bool)
    audited = ~is_open if audited is None else audited
    stage_after = {depth: stage for stage, depth in enumerate(stages.depths[:-1].tolist())}
    for depth, source in enumerate(stages.order.tolist(), 1):
        if unheard is not None:
            waits_for[is_open & unheard[:, source]] = source
            is_open &= ~unheard[:, source]
        rows = np.flatnonzero(is_open | audited)
        if len(rows) == 0:
            break
        scores[rows, source], asked[rows, source] = hear(source, rows), True
        if depth in stage_after:
            rows = np.flatnonzero(is_open)
            guess, price = stages.offer(stage_after[depth], scores[rows])
            stops = price < plan.price
            decided[rows[stops]], is_open[rows[stops]] = guess[stops], False
    rows = np.flatnonzero(is_open | audited)
    by_fusion[rows] = fused(fusion, scores[rows], context[rows], plan.usual)
    decided[is_open] = by_fusion[is_open]
    return Walk(decided, waits_for, by_fusion, asked, asked & np.isnan(scores[:, :, 0]))
