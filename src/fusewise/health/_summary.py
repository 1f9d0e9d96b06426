"""`Summary`: what the sources, and the fused result, looked like in training. It holds no rows."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from fusewise.health._cells import (
    Cells,
    count_cells,
    count_levels,
    fit_edges,
    is_hard,
    leads,
    tally,
    to_cells,
)
from fusewise.health._kinds import blurred, first_kinds, fit_counts, optimism
from fusewise.health._novelty import Novelty
from fusewise.health._performance import performance
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped

FEWEST_ROWS = 30  # to summarise, or to judge
_FEWEST_GROUPS = 10
_MARGIN = 0.25  # of a source's range, by which new scores may well exceed it


@dataclass(frozen=True, eq=False)
class Weighted:
    """The fields of a `Summary` that the rows' weights change. `rows` is what they are worth."""

    rows: Annotated[int, Shaped("", 1)]
    counts: Annotated[Floats, Shaped("columns cells", 0, 1e12)]
    centres: Annotated[Floats, Shaped("columns cells")]
    hits: Annotated[Floats, Shaped("columns cells", 0, 1e12)] | None = None
    loss: Annotated[Floats, Shaped("columns", 0)] | None = None
    skill: Annotated[Floats, Shaped("columns")] | None = None


@dataclass(frozen=True, eq=False)
class Summary:
    """The columns are the sources and then the result. `hits`, `loss` and `skill` need labels."""

    rows: Annotated[int, Shaped("", 1)]
    edges: Annotated[Floats, Shaped("columns edges")]
    counts: Annotated[Floats, Shaped("columns cells", 0, 1e12)]
    centres: Annotated[Floats, Shaped("columns cells")]  # the mean lead in each cell
    ties: Annotated[Floats, Shaped("columns cells", 0, 1)]  # the chance that two leads are equal
    hard: Annotated[Floats, Shaped("columns cells", 0, 1)]  # the share that are exactly 0 or 1
    by_kind: Annotated[Floats, Shaped("sources cells row_kinds", 0, 1e12)]
    optimism: Annotated[Floats, Shaped("sources", 0)]
    novelty: Novelty
    reach: Annotated[Floats, Shaped("sources ends")]  # the lowest and the highest lead, as given
    hits: Annotated[Floats, Shaped("columns cells", 0, 1e12)] | None = None
    loss: Annotated[Floats, Shaped("columns", 0)] | None = None
    skill: Annotated[Floats, Shaped("columns")] | None = None
    weighted: Weighted | None = None

    def __post_init__(self) -> None:
        if len(self.edges) != len(self.by_kind) + 1 or not self.by_kind.size:
            raise ValueError("the summary does not cover the sources and the result")
        if (np.diff(self.edges) < 0).any() or self.reach.shape[1] != 2:
            raise ValueError("the summary's edges do not rise")

    def suits(self, n_classes: int) -> bool:
        found = (self.edges.shape[1] + 1, self.counts.shape[1])
        return found == (count_levels(n_classes), count_cells(n_classes))

    @property
    def references(self) -> list["Summary"]:
        """What new rows may be like: those of training as given, or as they were weighted.

        Weights may restore the true mix of rows, or depart from it to stress a rare class.
        """
        return [self, replace(self, **vars(self.weighted))] if self.weighted else [self]

    @property
    def judged(self) -> Bools:
        """The sources that training shows enough of: in enough rows, and not stuck."""
        counts = self.counts[:-1]
        rows = counts.sum(axis=1)
        return (rows >= FEWEST_ROWS) & ((counts * self.ties[:-1]).max(axis=1) < rows)

    def beyond(self, lead: Floats) -> Bools:
        """Rows × sources: leads far outside training's, of sources that gave no probabilities."""
        low, high = self.reach.T
        margin = np.where(((low < 0) | (high > 1)) & self.judged, _MARGIN * (high - low), np.inf)
        return (lead < low - margin) | (lead > high + margin)

    @property
    def absent(self) -> Floats:
        """By column, the share of rows without it."""
        return np.maximum(1 - self.counts.sum(axis=1) / self.rows, 0)


def rows_needed(n_sources: int) -> int:
    """The size of a random draw that is enough. The more sources, the more each row shows."""
    return min(max(30_000 // n_sources, 1500), 5000)


def with_result(scores: Floats, proba: Floats) -> Floats:
    return np.concatenate([scores, proba[:, None]], axis=1)


def summarise(
    given: Floats,
    scores: Floats,
    proba: Floats,
    y: Ints | None,
    known: Bools,
    positive: int,
    weight: Floats | None = None,
    groups: Ints | None = None,
) -> Summary:
    """Rows must come in random order. `scores` are `given` on the model's scale.

    Rows of one of the `groups`, such as a patient, may be alike.
    """
    columns, n_classes = with_result(scores, proba), scores.shape[2]
    edges = fit_edges(columns, positive)
    cells = to_cells(columns, edges, positive)
    n_cells = count_cells(n_classes)
    counts = tally(cells, n_cells)
    centres = tally(cells, n_cells, cells.lead) / np.maximum(counts, 1)

    sources = cells.take(np.s_[:, :-1])
    first, n_kinds = first_kinds(scores, sources)
    by_kind = fit_counts(sources, first, n_cells, n_kinds)
    overstated = [
        optimism(fit_counts(sources.take(seen), first[seen], n_cells, n_kinds), sources.take(rest))
        for seen, rest in _halves(len(scores), groups)
    ]
    found = None if y is None else performance(columns, cells, y, n_cells, positive)
    hits, loss, skill = found or (None, None, None)
    weighted = None
    if weight is not None and np.ptp(weight) > 0:
        weighted = _weighted(columns, cells, y, weight, positive)
    return Summary(
        len(scores),
        edges,
        counts,
        centres,
        ((_equal_pairs(cells, n_cells) + 1) / (counts * (counts - 1) + 1)).round(4),
        ((tally(cells, n_cells, is_hard(cells.lead)) + 0.1) / (counts + 0.2)).round(4),
        (blurred(by_kind, centres[:-1]) if n_classes == 2 else by_kind).round(1),
        np.max(overstated, axis=0).round(4),
        Novelty.fit(scores, known),
        np.nan_to_num([end.reduce(leads(given, positive)) for end in (np.fmin, np.fmax)]).T,
        hits,
        loss,
        skill,
        weighted,
    )


def _halves(n_rows: int, groups: Ints | None) -> list[tuple[Ints, Ints]]:
    """Rows to fit on, and others to try that on. Few groups tell little, so each half serves."""
    rows = np.arange(n_rows)
    if groups is None or len(np.unique(groups)) < _FEWEST_GROUPS:
        return [(rows[: n_rows // 2], rows[n_rows // 2 :])]
    is_odd = np.unique(groups, return_inverse=True)[1] % 2 == 1
    return [(rows[is_odd], rows[~is_odd]), (rows[~is_odd], rows[is_odd])]


def drawn_by_weight(weight: Floats, count: int) -> Ints:
    """The places of so many rows, drawn evenly in proportion to their weights."""
    return np.searchsorted((weight / weight.sum()).cumsum(), (np.arange(count) + 0.5) / count)


def rows_worth(weight: Floats) -> int:
    """The number of equal rows that would tell as much."""
    shares = weight / weight.sum()
    return max(round(1 / (shares @ shares)), 1)


def _weighted(
    columns: Floats, cells: Cells, y: Ints | None, weight: Floats, positive: int
) -> Weighted:
    drawn, n_cells = drawn_by_weight(weight, len(weight)), count_cells(columns.shape[2])
    cells, worth = cells.take(drawn), rows_worth(weight)
    counts, scale = tally(cells, n_cells), worth / len(drawn)
    centres = tally(cells, n_cells, cells.lead) / np.maximum(counts, 1)
    if y is None:
        return Weighted(worth, scale * counts, centres)
    hits, loss, skill = performance(columns[drawn], cells, y[drawn], n_cells, positive)
    hits = None if hits is None else scale * hits
    return Weighted(worth, scale * counts, centres, hits, loss, skill)


def _equal_pairs(cells: Cells, n_cells: int) -> Floats:
    pairs: list[np.ndarray] = []
    for cell, lead, present in zip(*(field.T for field in cells), strict=True):
        ordered = np.sort(lead[present])
        if (np.diff(ordered) > 0).all():
            pairs.append(np.zeros(n_cells))
            continue
        value = np.searchsorted(ordered, lead[present])
        keys, copies = np.unique(value * n_cells + cell[present], return_counts=True)
        pairs.append(np.bincount(keys % n_cells, copies * (copies - 1.0), n_cells))
    return np.array(pairs)
