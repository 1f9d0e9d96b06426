"""Context: columns such as a site or a text's length, which say where each source is good."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from fusewise.data._names import check_distinct, class_key
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

# By name: numbers with NaN for a missing one, or objects that are text, "" for a missing one.
Context = dict[str, Labels]

_FEWEST_ROWS = 5
MOST_CATEGORIES = 200
_MISSING = ("None", "nan", "<NA>", "NaT")
_GIVEAWAY = 0.02  # of the disagreements between rows that chance would bring
_FEWEST_TO_TELL = 20
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class ContextColumn:
    """A column as a fit knows it: numbers, or the `categories` with enough rows to learn from."""

    name: str
    categories: tuple[str, ...] | None = None

    @property
    def is_number(self) -> bool:
        return self.categories is None

    def coded(self, values: Labels) -> Floats:
        """The numbers, or each row's place in `categories`; NaN where there is none."""
        if self.categories is None:
            return values if values.dtype.kind == "f" else self._numbers(values)
        places = {category: place for place, category in enumerate(self.categories)}
        texts = values.tolist() if values.dtype.kind == "O" else _texts(values).tolist()
        return np.fromiter(map(places.get, texts, repeat(np.nan)), float, len(texts))

    def _numbers(self, texts: Labels) -> Floats:
        try:
            return np.where(texts == "", "nan", texts).astype(float)
        except ValueError as error:
            raise InputError(
                f'The context "{self.name}" held numbers in training, but now holds text '
                f"({error}). Give numbers, and leave missing ones empty."
            ) from None


def as_context(given: Any, n_rows: int) -> Context | None:
    """From a data frame, a dict of columns, one column, or an array of rows × columns."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        columns = list(given.items())
    elif hasattr(given, "columns"):
        columns = [(name, given[name]) for name in given.columns]
    elif (table := np.asarray(given, None if hasattr(given, "dtype") else object)).ndim == 2:
        columns = [(f"context {place + 1}", own) for place, own in enumerate(table.T)]
    else:
        columns = [(getattr(given, "name", None) or "context", given)]
    check_distinct("context column", [str(name) for name, _ in columns])
    return {str(name): _column(str(name), own, n_rows) for name, own in columns} or None


def learn_columns(context: Context | None, y: Ints | None) -> tuple[ContextColumn, ...]:
    """The columns that a fit can use. It warns of the others, and refuses one that is the label."""
    columns = []
    for name, values in (context or {}).items():
        column = ContextColumn(name, None if values.dtype.kind == "f" else _common(values))
        codes = column.coded(values)
        if y is not None and _gives_away(codes, y, column.is_number):
            raise InputError(
                f'The context "{name}" gives away the label: rows that are alike in it have the '
                "same class. It may be made from the label, or number rows that are sorted by "
                "class. Leave it out."
            )
        if len(np.unique(codes)) > 1:
            columns.append(column)
            continue
        fault = "is the same in every row"
        if column.categories == ():
            fault = f"has no value that {_FEWEST_ROWS} rows share, as if it were an id"
        warnings.warn(
            f'The context "{name}" {fault}, so it is not used. Leave it out.',
            FusewiseWarning,
            stacklevel=4,
        )
    return tuple(columns)


def coded_context(context: Context | None, columns: Sequence[ContextColumn], n_rows: int) -> Floats:
    """Rows × `columns`, as a model takes them. Other columns of `context` are passed over."""
    given = context or {}
    if missing := [column.name for column in columns if column.name not in given]:
        raise InputError(
            f"The fit had the context {quoted(missing)}, which these scores lack. Give it as in "
            "training: Predictions(scores, context=...)."
        )
    codes = np.empty((n_rows, len(columns)))
    for place, column in enumerate(columns):
        codes[:, place] = column.coded(given[column.name])
        if doubt := _unknown(column, given[column.name], np.isnan(codes[:, place])):
            warnings.warn(
                f"{doubt} Check the column and its spelling.", FusewiseWarning, stacklevel=4
            )
    return codes


def _unknown(column: ContextColumn, values: Labels, lacks: Bools) -> str | None:
    """What to say if the fit can make nothing of most of these values."""
    name, is_telling = quoted([column.name]), len(values) >= _FEWEST_TO_TELL
    if not column.categories:
        return f"The context {name} is empty in every row." if is_telling and lacks.all() else None
    known = f"that the fit knows, such as {quoted(column.categories, 3)}"
    if lacks.any() and lacks.all():
        return f"No value of the context {name} is one {known}, so it is of no help."
    if not is_telling or lacks.mean() <= 0.5:
        return None
    # Many rare values are usual. Common ones that the fit never met are not.
    value, count = Counter(values[lacks].tolist()).most_common(1)[0]
    if count < max(len(values) / 10, _FEWEST_ROWS):
        return None
    return f"The context {name} is often {quoted([value])}, which is no value {known}."


def _column(name: str, given: Any, n_rows: int) -> Labels:
    values = np.asarray(given, None if hasattr(given, "dtype") else object)
    if values.shape != (n_rows,):
        raise InputError(
            f'The context "{name}" has the shape {values.shape}, but the scores have {n_rows:,} '
            'rows. Give a value for each row, as in context={"site": sites}.'
        )
    if values.dtype.kind in "mM":
        values = np.where(np.isnat(values), np.nan, (values - np.zeros((), values.dtype)) / _DAY)
    if str(getattr(given, "dtype", "")) == "category":  # pandas, where codes may be numbers
        return _texts(values)
    if values.dtype.kind == "O":
        is_number = [isinstance(value, Real | np.bool_) for value in values.tolist()]
        others = set(map(str, values[np.logical_not(is_number)].tolist()))
        if others.issubset(_MISSING):
            values = np.where(is_number, values, np.nan).astype(float)
    if values.dtype.kind not in "biuf":
        return _texts(values)
    if np.isinf(values).any():
        raise InputError(
            f'The context "{name}" is infinite in row {np.isinf(values).argmax() + 1:,}. '
            "Clip it, or use NaN for a missing value."
        )
    return values.astype(float)


def _texts(values: Labels) -> Labels:
    """Spelled as classes are, so that the site 7 is also 7.0 and "7"."""
    listed = values.tolist()
    texts = [value if isinstance(value, str) else _text(value) for value in listed]
    return np.array(texts, object)


def _text(value: Any) -> str:
    return "" if str(value) in _MISSING else class_key(value)


def _common(texts: Labels) -> tuple[str, ...]:
    """Rare ones are left out, which also keeps ids out of a stored model."""
    counts = [pair for pair in Counter(texts.tolist()).items() if pair[1] >= _FEWEST_ROWS]
    counts.sort(key=lambda pair: (-pair[1], pair[0]))
    return tuple(sorted(text for text, _ in counts[:MOST_CATEGORIES]))


def _gives_away(codes: Floats, y: Ints, is_number: bool) -> bool:
    """Whether rows that are neighbours in this column all but always have the same label."""
    rows = np.random.default_rng(0).permutation(len(y))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    are_neighbours = (np.diff(codes[rows]) == 0) | is_number
    by_chance = are_neighbours.sum() * (1 - np.square(np.bincount(y) / len(y)).sum())
    borders = is_number * (len(np.unique(y)) - 1)  # along a number, each class ends somewhere
    disagreements = np.count_nonzero(np.diff(y[rows])[are_neighbours]) - borders
    return bool(by_chance >= _FEWEST_TO_TELL + borders and disagreements <= _GIVEAWAY * by_chance)
