"""One row given as plain vectors, as a sensor loop has it."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fusewise.data._layout import Layout
from fusewise.runtime._arrays import Floats

_ROUNDED = 2e-3  # how far from 1 the sum of rounded probabilities may be


def with_row_axis(scores: Any, layout: Layout) -> Any:
    """A single row as a batch of one. Anything else is left as it is."""
    n_outputs = len(layout.classes)
    if not isinstance(scores, Mapping):
        n_sources = len(layout.offered or layout.sources)
        row = _small_array(scores, n_sources * n_outputs)
        if row is None or row.ndim != 2 or len(row) != n_sources:
            return scores
        return row[None] if _are_vectors(list(row), layout) else scores

    given = [_small_array(value, n_outputs) for value in scores.values()]
    parts = [part for part in given if part is not None]
    if not parts or len(parts) < len(given):
        return scores
    if n_outputs <= 2 and all(part.ndim == 0 for part in parts):
        return {name: part[None] for name, part in zip(scores, parts, strict=True)}
    vectors = [
        np.full(n_outputs, np.nan) if part.ndim == 0 and np.isnan(part) else part for part in parts
    ]
    if not _are_vectors(vectors, layout):
        return scores
    return {name: vector[None] for name, vector in zip(scores, vectors, strict=True)}


def _small_array(value: Any, most: int) -> Floats | None:
    """Plain numbers, with NaN for None. Frames and series say for themselves what a row is."""
    if isinstance(value, list | tuple):
        is_plain = len(value) <= most and not any(hasattr(item, "name") for item in value)
    elif type(value) is np.ndarray:
        is_plain = value.size <= most
    else:
        is_plain = value is None or isinstance(value, Real)
    if not is_plain:
        return None
    try:
        return np.asarray(value, float)
    except (TypeError, ValueError):
        return None


def _are_vectors(parts: list[Floats], layout: Layout) -> bool:
    """Whether each source gives a score for each output, and not one for each of some rows."""
    n_outputs = len(layout.classes)
    if n_outputs == 1 or any(part.shape != (n_outputs,) for part in parts):
        return False
    if n_outputs > 2:
        return True
    totals = np.sum(parts, axis=1)
    return bool(layout.paired) and not (np.abs(totals - 1) > _ROUNDED).any()
