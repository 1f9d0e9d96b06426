"""Row weights and groups as users give them."""

from typing import Any

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    """One finite, non-negative weight for each row; all 1 if none are given."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weight = np.array(sample_weight, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight holds a value that is not a number.") from None
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weight.shape}, but there are {n_rows:,} rows. "
            "Give one weight for each row."
        )
    unusable = ~np.isfinite(weight) | (weight < 0)
    if unusable.any():
        raise InputError(
            f"sample_weight is {weight[unusable.argmax()]:g} in row {unusable.argmax() + 1:,}. "
            "Weights must be finite and not negative."
        )
    if not weight.any():
        raise InputError("Every sample weight is zero. Give some rows a positive weight.")
    return weight


def check_column(name: str, values: Any, n_rows: int) -> np.ndarray:
    """One value for each row, with none missing."""
    column = np.asarray(values)
    if column.shape != (n_rows,):
        raise InputError(
            f"{name} has shape {column.shape}, but the scores have {n_rows:,} rows. "
            "Give one value for each row."
        )
    if column.dtype.kind in "OUT":
        missing = np.isin(np.array(column.tolist(), dtype=str), ["", "None", "nan", "NaT", "<NA>"])
    else:
        missing = column != column
    if missing.any():
        raise InputError(
            f"{name} is empty in {missing.sum():,} of {n_rows:,} rows (first: row "
            f"{missing.argmax() + 1:,}). Fill them in, or leave those rows out."
        )
    return column


def codes_of(name: str, values: Any, n_rows: int) -> Ints:
    """Number the distinct values from 0, in an order that is free of the order of rows."""
    column = check_column(name, values, n_rows)
    sortable = column.astype(str) if column.dtype == object else column
    return np.unique(sortable, return_inverse=True)[1]
