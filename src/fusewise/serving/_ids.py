"""`RowNames`: the ids by which labels that come late find their rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusewise.data._alignment import aligned, is_default_index
from fusewise.data._unlabelled import is_blank
from fusewise.runtime._errors import InputError


@dataclass
class RowNames:
    """Rows without ids are numbered from 0 as they come, and so are labels without ids."""

    n_labels: int = 0  # that have come without ids
    has_ids: bool = False
    are_numbers: bool = True  # every row so far has its number for an id

    def of_rows(self, scores: Any, ids: Any, first: int, n_rows: int) -> list[str]:
        """`first` is the number of the first row. A pandas index serves in place of `ids`."""
        numbers = _numbers(first, n_rows)
        if hasattr(ids, "iloc"):
            (ids,) = aligned(scores=scores, ids=ids)
        index = _index(scores)
        if ids is None and index is not None and index.is_unique and not is_default_index(index):
            ids = index
        if ids is None:
            return numbers
        names = _as_text(ids, n_rows)
        self.has_ids = True
        self.are_numbers &= names == numbers
        return names

    def of_labels(self, y: Any, ids: Any) -> tuple[list[str] | None, list[Any]]:
        """Their ids, or None if they go to the rows in turn, and the labels."""
        if ids is None and isinstance(y, Mapping):
            y, ids = list(y.values()), list(y)
        if hasattr(ids, "iloc"):
            (ids,) = aligned(y=y, ids=ids)
        index, labels = _index(y), _as_list(y, "y")
        if ids is not None:
            return _as_text(ids, len(labels)), labels
        if index is not None and self.has_ids and (self.are_numbers or not is_default_index(index)):
            return _as_text(index, len(labels)), labels
        if not self.are_numbers or (index is not None and not index.is_monotonic_increasing):
            raise InputError("These labels name no rows. Give ids, both here and to update.")
        return None, labels

    def next_in_turn(self, n_labels: int) -> list[str]:
        return _numbers(self.n_labels, n_labels)


def _numbers(first: int, count: int) -> list[str]:
    return list(map(str, range(first, first + count)))


def _index(given: Any) -> Any:
    """That of a pandas table or column, or of the first such source in a dict."""
    parts = given.values() if isinstance(given, Mapping) else [given]
    return next((part.index for part in parts if hasattr(part, "iloc")), None)


def _as_text(ids: Any, n_rows: int) -> list[str]:
    """7 and 7.0 are one id, before and after storing. An id may have several parts."""
    given = list(ids) if isinstance(ids, list | range) else _as_list(ids, "ids")
    if len(given) != n_rows:
        raise InputError(f"There are {len(given):,} ids for {n_rows:,} rows. Give one a row.")
    if any(map(is_blank, given)):
        raise InputError("A row has no id. Give each one of its own.")
    return list(map(_id_text, given))


def _id_text(name: Any) -> str:
    if isinstance(name, tuple):
        return ", ".join(map(_id_text, name))
    if isinstance(name, np.datetime64):
        name = name.astype("datetime64[us]").item()
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def _as_list(values: Any, title: str) -> list[Any]:
    # As objects, or a NaN among text would become text.
    array = np.asarray(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.ndim and array.size != len(array):
        raise InputError(f"{title} has the shape {array.shape}. Give one value a row.")
    # tolist would turn times in nanoseconds into numbers.
    return list(array.ravel()) if array.dtype.kind == "M" else array.ravel().tolist()
