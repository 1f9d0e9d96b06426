"""The forms in which users hold votes, each brought to three coded columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fusewise.data._names import as_labels, check_distinct
from fusewise.data._roles import (
    ASPECT_NAMES,
    FOLD_NAMES,
    GOLD_NAMES,
    SOURCE_NAMES,
    STRAY_NAMES,
    SYSTEM_NAMES,
    VOTE_NAMES,
    id_columns,
    named,
)
from fusewise.runtime._arrays import Ints, Labels
from fusewise.runtime._errors import InputError, quoted

_FORMS = (
    "Give a table with the columns id, source and label, a table or array with a column of labels "
    "for each source, or a dict from source name to its labels."
)
_SEVERAL_A_CELL = (
    "The votes hold several values a cell, such as a list. Give one label a cell: a row for each "
    "vote, or a table for each label that an item may have. Fuse probabilities with another "
    "method, such as the median."
)


class Coded(NamedTuple):
    """A column as its distinct values, and each cell's place among them: -1 for an empty cell."""

    codes: Ints
    values: Labels


class Cells(NamedTuple):
    """One entry for each cell that may hold a vote."""

    item: Coded
    source: Coded
    label: Coded


def cells_of(table: Any, columns: Sequence[str] | None) -> Cells:
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        fields = dict.fromkeys(name for record in table for name in record)
        table = {name: [record.get(name) for record in table] for name in fields}
    if hasattr(table, "tocoo"):
        return _from_sparse(table)
    if not isinstance(table, Mapping) and not hasattr(table, "columns"):
        return _from_matrix(table)
    names = list(table if isinstance(table, Mapping) else table.columns)
    check_distinct("column", map(str, names))
    given = {str(name): table[name] for name in names}
    index: Any = getattr(table, "index", None)
    if getattr(index, "nlevels", 1) > 1:
        raise InputError("The votes have an index of several levels. Call reset_index() first.")
    if id_columns([str(getattr(index, "name", ""))]) and not id_columns(given):
        given[index.name] = index
    if roles := long_columns(given, columns):
        check_one_question(given, roles)
        return _from_long({name: given[name] for name in roles})
    if names == list(range(len(names))):  # pandas' default, which names nothing
        given = dict(zip(numbered(len(names)), given.values(), strict=True))
    return _from_wide(given)


def long_columns(table: Mapping[str, Any], columns: Sequence[str] | None = None) -> list[str]:
    """The names of the id, source and label columns of a table with one vote a row, or none."""
    if columns is not None:
        if len(columns) != 3 or len(set(columns) & set(table)) != 3:
            raise InputError(
                f"columns is {quoted(columns)}. Name the id, the source and the label, in that "
                f"order, among {quoted(table, 12)}."
            )
        return list(columns)
    found = {"id": id_columns(table), "source": named(SOURCE_NAMES, table)}
    found["label"] = named(VOTE_NAMES, table)
    missing = [role for role, names in found.items() if not names]
    if len(missing) == 1 and len(table) == 3:
        found[missing[0]] = [name for name in table if [name] not in found.values()]
        # Were the ids distinct, this would be a wide table of one or two sources.
        ids = coded(table[found["id"][0]])
        missing = [] if len(ids.values) < len(ids.codes) else missing
    if missing:
        return []
    for role, names in found.items():
        if len(names) > 1:
            raise InputError(
                f"Each of {quoted(names)} could be the {role} of a vote. Name the id, source and "
                "label with columns= (--columns in the command)."
            )
    return [names[0] for names in found.values()]


def check_one_question(table: Mapping[str, Any], roles: Sequence[str]) -> None:
    """A source's several votes on an id are repeated runs, unless a column tells them apart."""
    others = [name for name in table if name not in roles]
    for name in named(f"{SYSTEM_NAMES}|{ASPECT_NAMES}", others):
        codes = np.column_stack([coded(table[column]).codes for column in (*roles[:2], name)])
        if len(np.unique(codes, axis=0)) > len(np.unique(codes[:, :2], axis=0)):
            raise InputError(
                f"A source votes on one id for each {quoted([name])}, so the id does not name one "
                "item. Make an id of both columns; or to compare systems, use `fusewise estimate`."
            )


def coded(column: Any) -> Coded:
    """Values are in the order of their first appearance."""
    if hasattr(column, "factorize"):  # pandas
        try:
            codes, values = column.factorize()
        except (TypeError, NotImplementedError):
            raise InputError(_SEVERAL_A_CELL) from None
        return Coded(codes, _single(values))
    if np.ma.isMaskedArray(column):
        column = column.tolist()
    if hasattr(column, "is_first_distinct") or (
        isinstance(column, np.ndarray) and column.dtype.kind in "biufU"
    ):
        return _coded_by_polars(column)
    places: dict[Any, int] = {}
    try:
        codes = [-1 if _is_empty(cell) else places.setdefault(cell, len(places)) for cell in column]
    except TypeError:
        raise InputError(_SEVERAL_A_CELL) from None
    return Coded(np.array(codes, np.intp), _single(np.fromiter(places, object, len(places))))


def _single(values: Any) -> Labels:
    if values.dtype == object and any(isinstance(value, tuple | frozenset) for value in values):
        raise InputError(_SEVERAL_A_CELL)
    return as_labels(values)


def _is_empty(cell: Any) -> bool:
    hash(cell)  # a list or an array raises TypeError
    # NaN differs from itself, and pandas' own missing value is neither equal nor unequal.
    return cell is None or ((same := cell == cell) is not True and same is not np.True_)


def _coded_by_polars(column: Any) -> Coded:
    import polars as pl

    cells = pl.Series(column)
    if cells.dtype.is_nested():
        raise InputError(_SEVERAL_A_CELL)
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    cells = cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum, pl.Null) else cells
    values = cells.drop_nulls().unique(maintain_order=True)
    if cells.dtype == pl.String:  # several times quicker
        codes = cells.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(-1)
    else:
        codes = cells.replace_strict(values, pl.int_range(len(values), eager=True), default=-1)
    return Coded(codes.to_numpy().astype(np.intp), as_labels(values.to_numpy()))


def _from_long(columns: dict[str, Any]) -> Cells:
    item, source, label = map(coded, columns.values())
    _check_lengths(dict(zip(columns, (item, source, label), strict=True)))
    for name, column in zip(columns, (item, source), strict=False):
        _check_filled(name, column)
    return Cells(item, source, label)


def _from_matrix(table: Any) -> Cells:
    matrix = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if matrix.ndim != 2:
        raise InputError(f"The votes have shape {matrix.shape}. {_FORMS}")
    return _from_wide(dict(zip(numbered(matrix.shape[1]), matrix.T, strict=True)))


def _from_sparse(matrix: Any) -> Cells:
    """The cells that a SciPy matrix stores. The others hold no vote."""
    stored, (n_items, n_sources) = matrix.tocoo(), matrix.shape
    item = Coded(stored.row.astype(np.intp), np.arange(n_items))
    source = Coded(stored.col.astype(np.intp), np.array(numbered(n_sources)))
    return Cells(item, source, coded(stored.data))


def numbered(count: int) -> list[str]:
    return [f"source {number + 1}" for number in range(count)]


def _from_wide(given: dict[str, Any]) -> Cells:
    id_name = next(iter(id_columns(given)), None)
    ids = None if id_name is None else coded(given.pop(id_name))
    if not given:
        raise InputError(f"There are no sources. {_FORMS}")
    columns = {name: coded(_labels_in(column)) for name, column in given.items()}
    if ids is None and all(hasattr(column, "keys") for column in given.values()):
        item = _by_keys(given)
    else:
        _check_lengths(columns if ids is None else {str(id_name): ids, **columns})
        rows = np.arange(len(next(iter(columns.values())).codes))
        if ids is not None:
            _check_ids(str(id_name), ids)
        item = Coded(np.tile(rows, len(columns)), rows if ids is None else ids.values)
    if gold := named(GOLD_NAMES, given):
        raise InputError(
            f"The column {quoted(gold[:1])} would vote as a source. If it holds the true labels, "
            "take it out and give it as gold; if not, rename it."
        )
    if strays := named(f"{FOLD_NAMES}|{STRAY_NAMES}", given):
        raise InputError(
            f"The column {quoted(strays[:1])} would vote as a source. Remove it, or rename it if "
            "it does hold votes."
        )
    lengths = [len(column.codes) for column in columns.values()]
    source = Coded(np.repeat(np.arange(len(columns)), lengths), np.array(list(columns)))
    return Cells(item, source, _joined(list(columns.values())))


def _labels_in(column: Any) -> Any:
    if isinstance(column, str) or not hasattr(column, "__len__"):
        raise InputError(f"A source has the single value {quoted([column])}. {_FORMS}")
    return list(column.values()) if isinstance(column, Mapping) else column


def _by_keys(given: dict[str, Any]) -> Coded:
    """The items of dicts or pandas columns, which carry their ids with them."""
    keys = [column.keys() for column in given.values()]
    if all(each is keys[0] for each in keys):
        indexes = [coded(keys[0])] * len(keys)
    else:
        indexes = [coded(each) for each in keys]
    for index in indexes:
        _check_ids("index", index)
    return _joined(indexes)


def _joined(columns: list[Coded]) -> Coded:
    """Columns end to end."""
    merged = coded([value for column in columns for value in column.values.tolist()])
    starts = np.cumsum([0, *(len(column.values) for column in columns)])
    places = np.append(merged.codes, -1)
    codes = [
        places[np.where(column.codes < 0, -1, column.codes + start)]
        for column, start in zip(columns, starts, strict=False)
    ]
    return Coded(np.concatenate(codes), merged.values)


def _check_lengths(columns: dict[str, Coded]) -> None:
    lengths = {len(column.codes): name for name, column in columns.items()}
    if len(lengths) > 1:
        counts = ", ".join(f'"{name}" has {length:,}' for length, name in lengths.items())
        raise InputError(
            f"The columns differ in rows: {counts}. Give each the same rows, with None for no vote."
        )


def _check_filled(name: str, column: Coded) -> None:
    if (column.codes < 0).any():
        raise InputError(
            f'"{name}" is empty in row {column.codes.argmin() + 1:,} of the votes. Fill it in, or '
            "remove the row."
        )


def _check_ids(name: str, ids: Coded) -> None:
    _check_filled(name, ids)
    if len(ids.values) < len(ids.codes):
        repeated = ids.values[np.bincount(ids.codes).argmax()]
        raise InputError(
            f"The id {quoted([repeated])} has several rows. Keep one row an id; or, if each row is "
            "one vote, name the id, source and label with columns= (--columns in the command)."
        )
