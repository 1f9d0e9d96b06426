"""Labels that only some rows have yet."""

from typing import Any

import numpy as np

from fusewise.data._alignment import is_default_index, row_index
from fusewise.runtime._arrays import Bools
from fusewise.runtime._errors import InputError


def spread_by_index(y: Any, scores: Any) -> Any:
    """A pandas `y` that names only some rows of the scores, with gaps for the others."""
    index = row_index(scores)
    if index is None or not hasattr(y, "iloc") or len(y) >= len(index):
        return y
    if not is_default_index(y.index) and y.index.is_unique and y.index.isin(index).all():
        return y.reindex(index)
    return y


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
