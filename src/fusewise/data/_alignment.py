"""Matching the rows of labels, weights and other columns to those of the scores, by their names."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Ints, Labels
from fusewise.runtime._errors import InputError, say


def aligned(**named: Any) -> tuple[Any, ...]:
    """All arguments but the first, with their rows in its order.

    A pandas object that names the same rows in another order is reordered. Where the names leave
    the order in doubt, it is refused. Anything else goes by position.
    """
    (first, rows), *others = named.items()
    index, ids = row_index(rows), _ids(rows)
    unmatched: dict[str, Labels] = {}

    def in_order(name: str, column: Any) -> Any:
        if isinstance(column, Mapping):
            return {key: in_order(f"{name}[{key!r}]", part) for key, part in column.items()}
        if not hasattr(column, "iloc"):
            return column
        names = np.asarray(column.index)
        if _are_same(index, names) or _are_same(ids, names):
            return column
        for wanted in (ids, index):
            # An index that only counts rows may be left from a reset, so ids cannot overrule it.
            if wanted is None or (wanted is ids and _counts_rows(names)):
                continue
            if (places := _places(wanted, names, first, name)) is not None:
                say(f"The rows of {name} are put in the order of {first}, by their index.")
                return column.iloc[places]
        unmatched[name] = names
        return column

    results = [in_order(name, column) for name, column in others]
    for (one, names), (other, other_names) in combinations(unmatched.items(), 2):
        if _places(names, other_names, one, other) is not None:
            raise _in_doubt(one, other, f"name their rows in different orders, and {first} by none")
    return tuple(results)


class ScoredByIndex:
    """Goes before scikit-learn's mixin, whose `score` takes the rows of y by position."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`, or for amounts its R²."""
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)  # type: ignore[misc]


def row_index(value: Any) -> Labels | None:
    """The pandas index of a table or a column, or of the first such source in a dict."""
    if isinstance(value, Mapping):
        indexes = (row_index(source) for source in value.values())
        return next((index for index in indexes if index is not None), None)
    index = value.index if hasattr(value, "iloc") else getattr(value, "_index", None)
    return None if index is None else np.asarray(index)


def is_default_index(index: Any) -> bool:
    """Whether a pandas index only counts the rows. It may be left from a reset, and name none."""
    return index.name is None and _counts_rows(index)


def _ids(rows: Any) -> Labels | None:
    ids = getattr(rows, "ids", None)
    return ids if isinstance(ids, np.ndarray) else None


def _places(wanted: Labels, names: Labels, first: str, second: str) -> Ints | None:
    """Where each wanted row lies among `names`; None if the rows go by position."""
    if len(wanted) != len(names) or _are_same(wanted, names):
        return None
    if wanted.dtype.kind in "iuf" and names.dtype.kind in "iuf":
        one, other = wanted, names
    else:
        one, other = (np.array(list(map(str, each))) for each in (wanted, names))
    if np.array_equal(one, other):
        return None
    by_one, by_other = np.argsort(one), np.argsort(other)
    is_reordering = np.array_equal(one[by_one], other[by_other])
    if _counts_rows(wanted) or _counts_rows(names):
        if is_reordering:
            raise _in_doubt(first, second, "have indexes of which one only counts the rows")
        return None
    if not is_reordering:
        if set(one.tolist()).isdisjoint(other.tolist()):
            return None
        raise _in_doubt(first, second, "share only some of the names in their indexes")
    if (one[by_one][1:] == one[by_one][:-1]).any():
        raise _in_doubt(first, second, "have indexes that repeat names, in different orders")
    return by_other[np.argsort(by_one)]


def _are_same(one: Labels | None, other: Labels) -> bool:
    return one is not None and np.array_equal(one, other)


def _counts_rows(names: Labels) -> bool:
    return np.array_equal(names, np.arange(len(names)))


def _in_doubt(first: str, second: str, cause: str) -> InputError:
    return InputError(
        f"{first} and {second} {cause}, so their rows may belong together by index or by position. "
        f"Give {second}.loc[{first}.index] for the one, or {second}.to_numpy() for the other."
    )
