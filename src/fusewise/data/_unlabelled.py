"""Labels that only some rows have yet."""

from typing import Any

import numpy as np

from fusewise.runtime._arrays import Bools
from fusewise.runtime._errors import InputError


def labelled_rows(y: Any, n_rows: int) -> tuple[Bools, Any]:
    """Which rows have a label, and `y` of those rows, in the form that it came in."""
    if hasattr(y, "tocsr") or not hasattr(y, "__len__") or len(y) != n_rows:
        return np.ones(n_rows, bool), y  # for the task to take or refuse
    cells = np.asarray(y) if hasattr(y, "shape") else np.fromiter(y, object, n_rows)
    if cells.dtype.kind in "biuf":
        blank = np.isnan(cells)
    else:
        blank = np.vectorize(is_blank, otypes=[bool])(cells)
    labelled = ~blank.all(axis=tuple(range(1, blank.ndim)))
    if labelled.all():
        return labelled, y
    if not labelled.any():
        raise InputError("No row has a label yet. Give the labels of at least some rows.")
    if hasattr(y, "iloc"):
        return labelled, y.iloc[labelled]
    if hasattr(y, "filter"):
        return labelled, y.filter(labelled)
    return labelled, cells[labelled] if hasattr(y, "shape") else cells[labelled].tolist()


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    if isinstance(cell, int):
        return False
    return cell is None or str(cell) in ("nan", "<NA>", "NaT")
