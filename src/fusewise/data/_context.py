"""Context: columns such as a site or a text's length, which say where each source is good."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from fusewise.data._keys import Lookup, label_text, label_texts, spellings_by_key
from fusewise.data._names import check_distinct
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._errors import InputError, quoted, say

# By name: numbers with NaN for a missing one, or objects that are text, "" for a missing one.
Context = dict[str, Labels]

_FEWEST_ROWS = 5
MOST_CATEGORIES = 200
_MISSING = ("None", "nan", "<NA>", "NaT")
_BLANKS = ("", "-", "?", "na", "n/a", "nan", "none", "null", "missing", "unknown")
_MOST_BLANKS = 3  # other words among numbers, all of which stand for a missing one
_COVERED = 0.98  # the share of rows that common whole numbers hold, if they may be codes
_FEWEST_TO_TELL = 20
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class ContextColumn:
    """A column as a fit knows it: numbers, or the `categories` with enough rows to learn from.

    Whole numbers may be `codes`, as of sites. Another number is then unknown, and not near these.
    """

    name: str
    categories: tuple[str, ...] | None = None
    codes: tuple[float, ...] = ()
    blanks: tuple[str, ...] = ()  # the words that stood for a missing number in training

    @property
    def is_number(self) -> bool:
        return self.categories is None

    def coded(self, values: Labels) -> Floats:
        """The numbers, or each row's place in `categories`; NaN where there is none."""
        if self.categories is not None:
            return _places(values if values.dtype.kind == "O" else _texts(values), self.categories)
        numbers = values if values.dtype.kind == "f" else self._numbers(values)
        return np.where(np.isin(numbers, self.codes), numbers, np.nan) if self.codes else numbers

    def _numbers(self, texts: Labels) -> Floats:
        numbers, words = _parsed(texts)
        if strangers := [word for word in words if word not in self.blanks]:
            raise InputError(
                f'The context "{self.name}" held numbers in training, but now holds '
                f"{quoted(strangers, 3)}. Give numbers, and leave missing ones empty."
            )
        return numbers


def as_context(given: Any, n_rows: int) -> Context | None:
    """From a data frame, a dict of columns, one column, or an array of rows × columns."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        columns = list(given.items())
    elif hasattr(given, "columns"):
        columns = [(name, given[name]) for name in given.columns]
    elif (table := np.asarray(given, None if hasattr(given, "dtype") else object)).ndim == 2:
        columns = [(f"context {place + 1}", cells) for place, cells in enumerate(table.T)]
    else:
        columns = [(getattr(given, "name", None) or "context", given)]
    check_distinct("context column", [str(name) for name, _ in columns])
    return {str(name): _column(str(name), cells, n_rows) for name, cells in columns} or None


def learn_columns(context: Context) -> tuple[tuple[ContextColumn, ...], list[str]]:
    """The columns that a fit can use, and a line for each of the others."""
    columns, lines = [], []
    for name, values in context.items():
        column = _as_column(name, values)
        if len(np.unique(column.coded(values))) > 1:
            columns.append(column)
            continue
        fault = "is the same in every row"
        if column.categories == ():
            fault = f"has no value that {_FEWEST_ROWS} rows share, as if it were an id"
        lines.append(f'The context "{name}" {fault}, so it is not used. Leave it out.')
    return tuple(columns), lines


def _as_column(name: str, values: Labels) -> ContextColumn:
    column, numbers = ContextColumn(name), values
    if values.dtype.kind != "f":
        numbers, words = _parsed(values)
        if not _are_numbers(values, numbers, words):
            return ContextColumn(name, _common(values))
        column = replace(column, blanks=tuple(words))
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_common = counts >= _FEWEST_ROWS
    may_be_codes = len(distinct) <= MOST_CATEGORIES and not (distinct % 1).any()
    if may_be_codes and counts[is_common].sum() >= _COVERED * counts.sum():
        return replace(column, codes=tuple(distinct[is_common].tolist()))
    return column


def _are_numbers(texts: Labels, numbers: Floats, words: list[str]) -> bool:
    """Whether text is numbers with gaps. Whole ones that recur serve well as categories."""
    is_number = ~np.isnan(numbers)
    if len(words) > _MOST_BLANKS or np.isin(texts, words).sum() >= is_number.sum():
        return False
    has_blank_words = (texts[~is_number] != "").any()
    is_varied = len(np.unique(numbers[is_number])) > _FEWEST_TO_TELL
    return bool((numbers[is_number] % 1).any() or (has_blank_words and is_varied))


def _parsed(texts: Labels) -> tuple[Floats, list[str]]:
    """Numbers, with NaN for other text, and that text unless it plainly stands for a gap."""
    numbers = dict.fromkeys(texts.tolist(), np.nan)
    for text in numbers:
        with suppress(ValueError):
            numbers[text] = float(text) if np.isfinite(float(text)) else np.nan
    words = [
        text
        for text in numbers
        if np.isnan(numbers[text]) and text.strip().casefold() not in _BLANKS
    ]
    return np.array([numbers[text] for text in texts.tolist()], float), sorted(words)


def _places(texts: Labels, categories: tuple[str, ...]) -> Floats:
    lookup, listed = Lookup(categories), texts.tolist()
    found = {text: lookup.place(text) for text in set(listed)}
    places = np.array([found[text] for text in listed], float)
    return np.where(places < 0, np.nan, places)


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
            say(f"{doubt} Check the column and its spelling.")
    return codes


def _unknown(column: ContextColumn, values: Labels, lacks: Bools) -> str | None:
    """What to say if the fit can make nothing of most of these values."""
    name, is_telling = quoted([column.name]), len(values) >= _FEWEST_TO_TELL
    if column.categories == ():  # the fit found no use for it, and so kept none of its values
        return None
    if not (seen := column.categories or label_texts(column.codes)):
        return f"The context {name} is empty in every row." if is_telling and lacks.all() else None
    known = f"that the fit knows, such as {quoted(seen, 3)}"
    if lacks.any() and lacks.all():
        return f"No value of the context {name} is one {known}, so it is of no help."
    if not is_telling or lacks.mean() <= 0.5:
        return None
    # Many rare values are usual. Common ones that the fit never met are not.
    value, count = Counter(_texts(values[lacks]).tolist()).most_common(1)[0]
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
    return "" if str(value) in _MISSING else label_text(value)


def _common(texts: Labels) -> tuple[str, ...]:
    """Rare ones are left out, which also keeps ids out of a stored model."""
    spelled = Counter(texts.tolist())
    totals = {
        each[0]: sum(spelled[text] for text in each) for each in spellings_by_key(spelled).values()
    }
    counts = [pair for pair in totals.items() if pair[1] >= _FEWEST_ROWS]
    counts.sort(key=lambda pair: (-pair[1], pair[0]))
    return tuple(sorted(text for text, _ in counts[:MOST_CATEGORIES]))
