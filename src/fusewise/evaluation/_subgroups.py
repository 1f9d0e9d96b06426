"""Rows parted into named subgroups: by a column, by period, or by which sources are absent."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from fusewise.data._context import as_context
from fusewise.data._keys import label_text, spellings_by_key
from fusewise.data._times import parse_times
from fusewise.evaluation._splits import moments_of
from fusewise.runtime._arrays import Bools, Ints, Labels
from fusewise.runtime._errors import InputError, quoted

NONE_ABSENT, OTHERS = "none", "all others"

_MOST, _MOST_PATTERNS, _SPANS = 24, 8, 5
_MONTH_FORMS = ("%b", "%B", "%b %Y", "%B %Y", "%b-%y", "%m/%Y", "%d %b %Y", "%d-%b-%Y")
_DATE = re.compile(r"\d{4}-\d\d")


class Parting(NamedTuple):
    """Each row's place in `names`. `kind` is "absent", "period" or "column"."""

    kind: str
    title: str
    codes: Ints
    names: list[str]


def by_columns(by: Any, n_rows: int) -> list[Parting]:
    """From a data frame, a dict of columns or one column. Many numbers are put in bands."""
    if by is None:
        return []
    if hasattr(by, "columns"):
        by = {name: by[name] for name in by.columns}
    elif not isinstance(by, Mapping):
        by = {getattr(by, "name", None) or "subgroup": by}
    if wrong := [name for name, column in by.items() if np.shape(column) != (n_rows,)]:
        raise InputError(
            f"In by, {quoted(wrong)} is not a column of {n_rows:,} rows, as the scores have. Give "
            'a value for each row, as in by={"sex": frame["sex"]}.'
        )
    columns = (
        as_context({name: _dates_as_text(column) for name, column in by.items()}, n_rows) or {}
    )
    return [Parting("column", name, *_parted(values)) for name, values in columns.items()]


def by_period(times: Any, n_rows: int, rows: Ints) -> Parting:
    """The periods of some `rows`: their own times, or if those are many, days, months or years."""
    _, first, codes = np.unique(
        moments_of(times, n_rows)[rows], return_index=True, return_inverse=True
    )
    shown = _dates_as_text(np.asarray(times)[rows[first]]).tolist()
    names = [each.strip() if isinstance(each, str) else label_text(each) for each in shown]
    return Parting("period", "period", *_in_order(codes, names))


def by_absence(absent: Bools, sources: Sequence[str]) -> Parting:
    """From rows × sources."""
    bits = np.ascontiguousarray(np.packbits(absent, axis=1))
    _, first, codes = np.unique(
        bits.view(f"V{bits.shape[1]}")[:, 0], return_index=True, return_inverse=True
    )
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    names = [
        " and ".join(np.array(sources)[absent[row]]) or NONE_ABSENT
        for row in first[np.argsort(places)[: _MOST_PATTERNS + 1]]
    ]
    if len(names) > _MOST_PATTERNS:
        names[-1] = OTHERS
    return Parting("absent", "absent sources", np.minimum(places, _MOST_PATTERNS)[codes], names)


def _dates_as_text(values: Any) -> Any:
    if getattr(values, "dtype", None) is None or (array := np.asarray(values)).dtype.kind != "M":
        return values
    months = array.astype("datetime64[M]")
    if ((array == months) | np.isnat(array)).all():
        return np.datetime_as_string(months)
    return np.datetime_as_string(array, unit="auto")


def _parted(values: Labels) -> tuple[Ints, list[str]]:
    is_text = values.dtype.kind != "f"
    present = values != "" if is_text else ~np.isnan(values)
    # Sorting objects is slow, and as fixed-width text one long value would fill the memory.
    distinct = sorted(set(values[present].tolist()))
    places = {value: place for place, value in enumerate(distinct)}
    if is_text:
        alike = sorted(spellings_by_key(Counter(values[present].tolist())).values())
        distinct = [spellings[0] for spellings in alike]
        places = {text: place for place, spellings in enumerate(alike) for text in spellings}
    inner: Ints = np.fromiter(map(places.get, values[present].tolist()), np.intp)
    names = distinct if is_text else list(map(label_text, distinct))
    if is_text and (moments := _moments(names)) is not None:
        order = np.argsort(moments, kind="stable")
        inner, names = np.argsort(order)[inner], [names[place] for place in order]
        if len(names) > _MOST:  # as ISO dates, they can be put in months
            names = np.datetime_as_string(moments[order]).tolist()
    if is_text and len(names) > _MOST and not all(map(_DATE.match, names)):
        kept = np.sort(np.argsort(-np.bincount(inner), kind="stable")[: _MOST - 1])
        inner = np.where(np.isin(inner, kept), np.searchsorted(kept, inner), len(kept))
        names = [*(names[place] for place in kept), OTHERS]
    inner, names = _in_order(inner, names)
    codes = np.full(len(values), len(names))
    codes[present] = inner
    return codes, [*names, "(empty)"]


def _moments(names: list[str]) -> np.ndarray | None:
    """If every name is a date or a month that can be read in one way only."""
    if not names:
        return None
    if not np.isnat(parse_times(names[:1])[0]):
        moments = parse_times(names)
        return None if np.isnat(moments).any() else moments
    for form in _MONTH_FORMS:
        with suppress(ValueError):
            return np.array([datetime.strptime(name, form) for name in names], "datetime64[D]")
    return None


def _in_order(codes: Ints, names: list[str]) -> tuple[Ints, list[str]]:
    """Few values as they are. Many become calendar periods, or spans of equally many rows."""
    if len(names) <= _MOST:
        return codes, names
    if all(map(_DATE.match, names)):
        for unit in ("2025-01-31", "2025-01", "2025"):
            periods, places = np.unique([name[: len(unit)] for name in names], return_inverse=True)
            if len(periods) <= _MOST:
                return places[codes], periods.tolist()
    sizes = np.bincount(codes)
    middles = (np.cumsum(sizes) - sizes / 2) * _SPANS // len(codes)
    _, firsts, places = np.unique(middles, return_index=True, return_inverse=True)
    lasts = np.append(firsts[1:], len(names)) - 1
    ends = (dict.fromkeys([names[a], names[b]]) for a, b in zip(firsts, lasts, strict=True))
    return places[codes], [" to ".join(pair) for pair in ends]
