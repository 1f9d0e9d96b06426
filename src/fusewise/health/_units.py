"""Scores that are no probabilities, and have left the scale of training. No witness is needed."""

from collections.abc import Iterator

import numpy as np

from fusewise.health._cells import commonest
from fusewise.health._faults import Cause, Finding
from fusewise.health._summary import Summary
from fusewise.runtime._arrays import Floats

_FEWEST_ROWS = 10
_CODED = 0.01  # the share of rows from which a value far outside the range may be a code
_APART = 0.3  # the largest gap between two distribution functions, from which a cause is sought
_LEAST_FACTOR = 2.0  # amounts may well grow or fall by less
_BUNCHED = 0.05  # amounts that lie within this share of training's are on another scale


def out_of_range(summary: Summary, lead: Floats) -> dict[int, Finding]:
    """Raw sources that left their range: in most rows, or for a code such as -999."""
    beyond, rows = summary.beyond(lead), np.count_nonzero(~np.isnan(lead), axis=0)
    found = {}
    for k in np.flatnonzero(beyond.sum(axis=0) >= np.maximum(_CODED * rows, _FEWEST_ROWS)).tolist():
        n_beyond, copies = beyond[:, k].sum(), commonest(lead[beyond[:, k], k])[1]
        if n_beyond / 2 < copies < rows[k]:
            found[k] = Finding("coded")
        elif copies < rows[k] and n_beyond > rows[k] / 2:
            found[k] = Finding("beyond")
    return found


def in_other_units(summary: Summary, amounts: Floats) -> dict[int, Finding]:
    """Sources of rows × sources of amounts that were logged, or are in other units."""
    found = {}
    for k in np.flatnonzero(summary.judged).tolist():
        present = amounts[~np.isnan(amounts[:, k]), k]
        if len(present) >= _FEWEST_ROWS and np.ptp(present) > 0:
            below = summary.counts[k].cumsum()[:-1] / summary.counts[k].sum()
            if cause := _other_scale(np.sort(present), summary.edges[k], below):
                found[k] = Finding(cause)
    return found


def _other_scale(ordered: Floats, edges: Floats, below: Floats) -> Cause | None:
    """`below` is the share of training that lay at or under each edge."""

    def gap(amounts: Floats) -> float:
        return float(np.abs(np.searchsorted(amounts, edges, "right") / len(amounts) - below).max())

    as_given = gap(ordered)
    if as_given < _APART + 1 / np.sqrt(len(ordered)):
        return None
    with np.errstate(all="ignore"):
        undone = [(gap(amounts), cause) for cause, amounts in _undone(ordered, edges, below)]
    least, cause = min(undone)
    if least < as_given / 3:
        return cause
    low, high = np.interp(np.quantile(ordered, [0.1, 0.9]), edges, below, 0, 1)
    margin = _BUNCHED * np.ptp(edges)  # a refitted tree's largest leaf may lie just outside
    outside = np.mean((ordered < edges[0] - margin) | (ordered > edges[-1] + margin))
    if outside > 0.5:
        return "beyond"
    return "shrunk" if high - low < _BUNCHED else None


def _undone(ordered: Floats, edges: Floats, below: Floats) -> Iterator[tuple[Cause, Floats]]:
    """The amounts as they would have been before each of the usual slips."""
    for amounts in (np.exp(ordered), np.expm1(ordered), 10.0**ordered):
        yield "logged", amounts
    if ordered[0] >= 0:
        yield "unlogged", np.log(ordered)
        yield "unlogged", np.log1p(ordered)
    factor = np.ptp(np.interp([0.1, 0.9], below, edges)) / np.ptp(np.quantile(ordered, [0.1, 0.9]))
    if np.isfinite(factor) and not 1 / _LEAST_FACTOR < factor < _LEAST_FACTOR:
        yield "units", factor * ordered
