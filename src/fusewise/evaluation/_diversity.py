"""How alike the sources are, pair by pair, over the rows where both are present."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fusewise.core._sample import Sample
from fusewise.runtime._arrays import Floats

_NEAR_DUPLICATE = 0.995


@dataclass(frozen=True)
class Diversity:
    """Sources × sources: correlation of scores and of their errors, and share of unlike votes."""

    correlation: Floats
    error_correlation: Floats
    disagreement: Floats


def diversity(sample: Sample, order: Sequence[int]) -> Diversity:
    """The measures for the sources in `order`. A constant correlates with nothing."""
    scores = sample.task.values(sample.scores)[:, order]
    present = ~np.isnan(scores[:, :, 0])
    scores, truth = np.nan_to_num(scores), sample.task.as_values(sample.truth)
    root = present * np.sqrt(sample.weight)[:, None]
    shared = root.T @ root
    agreed = shared
    if sample.task.has_rivals:
        agreed = _products(sample.task.as_values(scores.argmax(axis=2)) * root[:, :, None])
    return Diversity(
        _correlation(scores, root),
        _correlation(scores - truth[:, None], root),
        np.clip(_ratio(shared - agreed, shared), 0, 1),
    )


def duplicates(correlation: Floats) -> list[int | None]:
    """For each source, the first one before it that it nearly duplicates."""
    alike = np.tril(correlation >= _NEAR_DUPLICATE, -1)
    return [int(row.argmax()) if row.any() else None for row in alike]


def _correlation(values: Floats, root: Floats) -> Floats:
    weight = root[:, :, None] ** 2
    mean = _ratio((weight * values).sum(axis=0), weight.sum(axis=0))
    centred = (values - mean) * root[:, :, None]
    spread = (centred**2).sum(axis=2).T @ (root > 0)
    spread[spread < 1e-18] = 0
    correlation = np.clip(_ratio(_products(centred), np.sqrt(spread * spread.T)), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def _products(values: Floats) -> Floats:
    return np.tensordot(values, values, axes=([0, 2], [0, 2]))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
