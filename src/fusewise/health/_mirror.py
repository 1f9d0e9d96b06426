"""Sources of two classes that are reversed together, so that no sound majority accuses them."""

import numpy as np

from fusewise.health._cells import Cells, to_cells
from fusewise.health._shift import stability
from fusewise.health._summary import Summary
from fusewise.runtime._arrays import Floats, Ints

_BASE_RATES = np.linspace(0, 1, 21)
_CLOSER = 2  # times, by the stability index


def mirrored_together(
    summary: Summary, scores: Floats, cells: Cells, positive: int, sources: list[int]
) -> list[int]:
    """If half of these sources mirror training, those and any that agree with them."""
    if summary.hits is None or scores.shape[2] != 2:
        return []
    swapped = to_cells(scores[:, :, ::-1], summary.edges, positive).cell
    mirrored = []
    for k in sources:
        rows, then = cells.present[:, k], summary.counts[k]
        as_given, turned = (
            np.bincount(cell[rows, k], minlength=len(then)) for cell in (cells.cell, swapped)
        )
        if _fits_only_turned(then, summary.hits[k], as_given, turned):
            mirrored.append(k)
    if not mirrored or 2 * len(mirrored) < len(sources):
        return []
    leads = cells.lead[:, sources]
    centred = np.nan_to_num(leads - np.nanmean(leads, axis=0))
    agreement = centred[:, np.isin(sources, mirrored)].sum(axis=1) @ centred
    return [k for k, agrees in zip(sources, agreement > 0, strict=True) if agrees or k in mirrored]


def _fits_only_turned(then: Floats, positives: Floats, as_given: Ints, turned: Ints) -> bool:
    """No base rate explains the counts as given, and once turned they are much nearer training."""
    bar = _CLOSER * stability(then, turned)[0]
    by_class = np.stack([np.maximum(then - positives, 0), positives])
    sizes = by_class.sum(axis=1)
    if not sizes.all() or stability(then, as_given)[0] < bar:
        return False
    for rate in _BASE_RATES:
        weights = np.array([1 - rate, rate]) / sizes
        n_effective = 1 / (weights**2 @ sizes)
        psi, is_shifted = stability(n_effective * weights @ by_class, as_given)
        if not is_shifted or psi < bar:
            return False
    return True
