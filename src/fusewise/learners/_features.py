"""From a table with text and empty cells to a matrix of numbers and category codes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fusewise.runtime._arrays import Floats, Labels
from fusewise.runtime._errors import InputError, quoted

Nominal = Sequence[int | str] | None

MAX_CATEGORIES = 255
RARE = "(rare values)"


@dataclass(frozen=True)
class Feature:
    """A column as it was in training. Category i has code i; a new one has `len(categories)`."""

    name: str
    categories: tuple[str, ...] | None = None  # None for a numeric column
    rare: frozenset[str] = frozenset()  # values that share the last category

    def encode(self, cells: Labels) -> Floats:
        if self.categories is None:
            return _numbers(self.name, cells)
        new = len(self.categories)
        codes: dict[str | None, float] = dict.fromkeys(self.rare, new - 1)
        codes |= {text: code for code, text in enumerate(self.categories)}
        codes[None] = np.nan
        return np.array([codes.get(text, new) for text in _texts(cells)], dtype=np.float64)


def learn_features(
    estimator: Any, X: Any, nominal: Nominal, max_categories: int = MAX_CATEGORIES
) -> tuple[list[Feature], Floats]:
    """Describe and encode a training table, and record its width and names on the estimator."""
    X, columns, is_text = _columns(X)
    validate_data(estimator, X, skip_check_array=True)
    names = list(getattr(estimator, "feature_names_in_", [f"x{i}" for i in range(len(columns))]))
    named = _positions(nominal, names)
    # An empty column is nominal with no categories, so that it takes any value later.
    features = [
        _nominal(name, cells, max_categories)
        if text or position in named or all(map(_is_empty, cells))
        else Feature(name)
        for position, (name, cells, text) in enumerate(zip(names, columns, is_text, strict=True))
    ]
    return features, _matrix(features, columns)


def encode_features(estimator: Any, X: Any) -> Floats:
    """Encode new rows by the estimator's `features_`."""
    check_is_fitted(estimator)
    X, columns, _ = _columns(X)
    validate_data(estimator, X, reset=False, skip_check_array=True)
    return _matrix(estimator.features_, columns)


def _matrix(features: list[Feature], columns: list[Labels]) -> Floats:
    """Rows × features, laid out by column as the learners read it."""
    return np.array([f.encode(cells) for f, cells in zip(features, columns, strict=True)]).T


def _columns(X: Any) -> tuple[Any, list[Labels], list[bool]]:
    """The table, its columns, and which of them hold categories."""
    if hasattr(X, "get_columns") and min(X.shape):
        pairs = [_polars_column(column) for column in X.get_columns()]
    elif hasattr(X, "iloc") and X.ndim == 2 and min(X.shape):
        pairs = [_pandas_column(column) for _, column in X.items()]
    else:
        if isinstance(X, list | tuple):  # NumPy would turn the numbers beside a text into text
            X = np.array(X, dtype=object)
        X = check_array(X, dtype=None, ensure_all_finite=False)
        pairs = [(cells, _holds_text(cells)) for cells in X.T]
    return X, [cells for cells, _ in pairs], [is_text for _, is_text in pairs]


def _polars_column(column: Any) -> tuple[Labels, bool]:
    import polars as pl  # 25 MB that a fit on arrays can do without

    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy(), False
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String).to_numpy(), True
    raise _unusable(column.name, column.dtype)


def _pandas_column(column: Any) -> tuple[Labels, bool]:
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=np.float64, na_value=np.nan), False
    if column.dtype.kind not in "OU":
        raise _unusable(column.name, column.dtype)
    cells = column.to_numpy(dtype=object, copy=True)
    cells[column.isna().to_numpy()] = None
    return cells, column.dtype.name == "category" or _holds_text(cells)


def _unusable(name: str, dtype: object) -> InputError:
    return InputError(f"Column {quoted([name])} holds {dtype}. Convert it to numbers or text.")


def _holds_text(cells: Labels) -> bool:
    if cells.dtype.kind not in "OUS":
        return False
    return any(isinstance(cell, str | bytes) and len(cell) for cell in cells)


def _is_empty(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    return cell is None or str(cell) in ("nan", "<NA>")


def _texts(cells: Labels) -> list[str | None]:
    """Categories are compared as text, so that 7, 7.0 and "7" are one."""
    values = cells.tolist()
    spelled = {value: _spelled(value) for value in set(values)}
    return [spelled[value] for value in values]


def _spelled(cell: Any) -> str | None:
    if _is_empty(cell):
        return None
    return str(cell + 0).removesuffix(".0") if isinstance(cell, Real) else str(cell)


def _numbers(name: str, cells: Labels) -> Floats:
    try:
        if cells.dtype.kind in "OU":
            cells = np.array([np.nan if _is_empty(cell) else float(cell) for cell in cells])
    except ValueError as error:
        raise InputError(
            f"Column {quoted([name])} held numbers in training and now holds text ({error}). "
            "Correct the cell, or list the column in `nominal` and fit again."
        ) from error
    values = cells.astype(np.float64)
    if np.isinf(values).any():
        raise InputError(
            f"Column {quoted([name])} holds infinity. Use a number, or NaN if unknown."
        )
    return values


def _nominal(name: str, cells: Labels, limit: int) -> Feature:
    counts = Counter(text for text in _texts(cells) if text is not None)
    if len(counts) <= limit:
        return Feature(name, tuple(sorted(counts)))
    by_count = sorted(counts, key=lambda text: (-counts[text], text))
    return Feature(name, (*sorted(by_count[: limit - 1]), RARE), frozenset(by_count[limit - 1 :]))


def _positions(nominal: Nominal, names: list[str]) -> set[int]:
    if nominal is None:
        return set()
    if isinstance(nominal, str) or not np.iterable(nominal):
        raise InputError(f"nominal must be a list of columns, such as [{nominal!r}].")
    positions = set()
    for column in nominal:
        is_number = isinstance(column, Integral) and not isinstance(column, bool)
        if isinstance(column, str) and column in names:
            positions.add(names.index(column))
        elif is_number and 0 <= int(column) < len(names):
            positions.add(int(column))
        else:
            raise InputError(
                f"nominal lists {column!r}, which is not a column. Use positions from 0 to "
                f"{len(names) - 1} or the names {quoted(names)}."
            )
    return positions
