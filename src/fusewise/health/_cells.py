"""Scores as cells, the coarse form in which they are counted.

A source's *lead* is its score for the positive class of two, and else its highest score. Its
*level* is the lead's place among quantiles of training. Its cell is that level, within the class
that it favours if there are more than two. The fused result is counted as one more column.
"""

from typing import NamedTuple

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints

# Deciles, with finer tails, where a rare class lies.
_SHARES_OF_TWO = np.array([1, 4, 10, 20, 30, 40, 50, 60, 70, 80, 90, 96, 99]) / 100
_SHARES_OF_MORE = np.array([0.15, 0.5])
_DECILES = [0, 3, 4, 5, 6, 7, 8, 9, 10, 11]  # the first level of each
LARGEST = 1e50  # scores on their own scale are held to this, so that no square overflows
_MOST_GROUPS = 12  # further classes share cells; sources that agree on a class agree on its group


class Cells(NamedTuple):
    """Each field is rows × columns. Where a source is absent, `lead` is NaN and `cell` is 0."""

    cell: Ints
    lead: Floats
    present: Bools

    def take(self, index: slice | tuple[slice, slice] | Ints) -> "Cells":
        return Cells(self.cell[index], self.lead[index], self.present[index])


def count_groups(n_classes: int) -> int:
    return 1 if n_classes == 2 else min(n_classes, _MOST_GROUPS)


def count_levels(n_classes: int) -> int:
    return 1 + len(_SHARES_OF_TWO if n_classes == 2 else _SHARES_OF_MORE)


def count_cells(n_classes: int) -> int:
    return count_groups(n_classes) * count_levels(n_classes)


def leads(scores: Floats, positive: int) -> Floats:
    lead = scores[..., positive] if scores.shape[-1] == 2 else scores.max(axis=-1)
    return lead.clip(-LARGEST, LARGEST)


def fit_edges(scores: Floats, positive: int) -> Floats:
    """Columns × the highest lead of each level but the last."""
    shares = _SHARES_OF_TWO if scores.shape[2] == 2 else _SHARES_OF_MORE
    ordered = np.sort(leads(scores, positive).T, axis=1)
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
    return np.nan_to_num(np.take_along_axis(ordered, (last[:, None] * shares).astype(int), 1))


def levels_of(lead: Floats, edges: Floats) -> Ints:
    """Rows × columns, of the first columns if there are fewer than `edges` has."""
    pairs = zip(edges, lead.T, strict=False)
    return np.stack([np.searchsorted(tops, column) for tops, column in pairs], axis=1)


def to_cells(scores: Floats, edges: Floats, positive: int) -> Cells:
    lead = leads(scores, positive)
    cell, present = levels_of(lead, edges), ~np.isnan(lead)
    if scores.shape[2] > 2:
        cell += scores.argmax(axis=2) % _MOST_GROUPS * (edges.shape[1] + 1)
    return Cells(cell * present, lead, present)


def tally(cells: Cells, n_cells: int, values: Floats | Bools | None = None) -> Floats:
    """Columns × cells: the number of rows in each, or the sum of `values` over them."""
    n_columns = cells.cell.shape[1]
    weights = cells.present if values is None else np.where(cells.present, values, 0)
    places = cells.cell + n_cells * np.arange(n_columns)
    sums = np.bincount(places.ravel(), weights.ravel(), n_columns * n_cells)
    return sums.reshape(n_columns, n_cells).astype(float)


def in_bins(counts: Floats, n_classes: int) -> Floats:
    """Counts by cell as counts by the bins of a stability index: deciles for two classes."""
    return np.add.reduceat(counts, _DECILES, axis=-1) if n_classes == 2 else counts


def in_bars(counts: Floats, n_classes: int) -> Floats:
    """The same for a plot, in which more than two classes have one bar each."""
    by_group = counts.reshape(count_groups(n_classes), -1).sum(axis=1)
    return in_bins(counts, 2) if n_classes == 2 else by_group


def bar_names(edges: Floats, classes: tuple[str, ...]) -> tuple[str, ...]:
    if len(classes) == 2:
        tops = edges[np.array(_DECILES[1:]) - 1]
        return (*(f"1 − {1 - x:.0e}" if 0.999 < x < 1 else f"{x:.3g}" for x in tops), "highest")
    return tuple(", ".join(classes[k::_MOST_GROUPS]) for k in range(count_groups(len(classes))))


def spread(counts: Floats, centres: Floats) -> float:
    """The standard deviation of leads, from their cells."""
    shares = counts / max(counts.sum(), 1)
    return float(np.sqrt(shares @ (centres - shares @ centres) ** 2))


def commonest(lead: Floats) -> tuple[float, int]:
    """The commonest value, and its number of rows; no two absences are alike."""
    values, copies = np.unique(lead, return_counts=True, equal_nan=False)
    return float(values[copies.argmax()]), int(copies.max())


def is_hard(lead: Floats) -> Bools:
    return (lead == 0) | (lead == 1)
