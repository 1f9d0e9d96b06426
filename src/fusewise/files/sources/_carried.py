"""Columns that go along with the rows and may repeat in several files, such as groups and times."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from fusewise.data._times import HOW_TO_WRITE, parse_times
from fusewise.files.sources._columns import File
from fusewise.files.sources._join import Join
from fusewise.files.sources._options import EXTRAS, ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._cells import Table
from fusewise.files.tables._ids import gathered
from fusewise.runtime._errors import InputError, quoted


def read_extras(options: ReadOptions, files: Sequence[File], join: Join) -> dict[str, np.ndarray]:
    """Groups and folds as text, weights as numbers, and times as numbers or dates, where given."""
    readers = {"group": _groups, "fold": _folds, "time": _times, "weight": _weights}
    extras = {}
    for role in EXTRAS:
        if name := getattr(options, role):
            values = _carried(role, name, files, readers[role], join, may_round=role == "weight")
            is_text = values.dtype == pl.String
            extras[role] = values.to_numpy().astype(str) if is_text else values.to_numpy()
    if "group" in extras:  # a row without a group is one of its own
        is_alone, numbers = extras["group"] == "", np.arange(join.n_rows).astype(str)
        extras["group"] = np.where(is_alone, np.char.add("row ", numbers), extras["group"])
    return extras


def read_columns(
    names: Sequence[str], schema: Schema, files: Sequence[File], join: Join
) -> pl.DataFrame | None:
    """Context and the like: numbers where every cell is one, and else text."""
    frame = {}
    for name in names:
        is_text = name in schema.categories or holds_text(name, files, name in schema.options.by)
        read = _names if is_text else _numbers
        frame[name] = _carried(name, name, files, read, join, may_round=not is_text, may_lack=True)
    return pl.DataFrame(frame) if frame else None


def holds_text(name: str, files: Sequence[File], flags_too: bool) -> bool:
    """With `flags_too`, True and False are text, and otherwise 1 and 0."""
    for table, column in ((file.table, file.table.find(name)) for file in files):
        if column is None or table.cells(column).null_count() == len(table):
            continue
        is_text = flags_too if _is_flags(table, column) else not table.is_numeric(column)
        if is_text:
            return True
    return False


def _carried(
    what: str,
    name: str,
    files: Sequence[File],
    read: Callable[[Table, str], pl.Series],
    join: Join,
    **lenient: bool,
) -> pl.Series:
    holders = files_with(name, files)
    return agreed(
        what, holders, lambda f: read(f.table, f.table.require(name, "")), join, **lenient
    )


def files_with(column: str, files: Sequence[File]) -> list[File]:
    return [file for file in files if not file.is_sample and file.table.find(column)]


def _is_flags(table: Table, column: str) -> bool:
    is_number = table.cells(column).dtype.is_numeric()
    return not is_number and table.text(column).str.contains("(?i)^(true|false)$").all()


def _numbers(table: Table, column: str) -> pl.Series:
    if _is_flags(table, column):
        return (table.text(column).str.to_lowercase() == "true").cast(pl.Float64)
    return pl.Series(table.numbers(column), nan_to_null=True)


def _names(table: Table, column: str) -> pl.Series:
    return table.text(column).str.replace(r"^(-?\d+)[.,]0$", "$1")


def _groups(table: Table, column: str) -> pl.Series:
    return _names(table, column).str.normalize().fill_null("")


def _folds(table: Table, column: str) -> pl.Series:
    table.filled(column, "fold")
    return _names(table, column)


def _weights(table: Table, column: str) -> pl.Series:
    cells, weights = table.filled(column, "weight"), table.numbers(column)
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.place(row, column)}: the weight is {quoted([cells[row]])}. "
            "Give each row a finite weight of 0 or more."
        )
    return pl.Series(weights)


def _times(table: Table, column: str) -> pl.Series:
    """Numbers as they are, and dates as moments in UTC."""
    cells = table.filled(column, "time")
    if table.numeric_share(column) > 0.5:
        times = pl.Series(table.numbers(column), nan_to_null=True)
    else:
        spellings = cells.unique()
        times = cells.replace_strict(spellings, pl.Series(parse_times(spellings)))
    if (row := times.is_null().index_of(True)) is not None:
        raise InputError(
            f"{table.place(row, column)}: {quoted([cells[row]])} is not a time that can be put in "
            f"order for certain. {HOW_TO_WRITE}"
        )
    return times


def agreed(
    what: str,
    files: Sequence[File],
    read: Callable[[File], pl.Series],
    join: Join,
    may_round: bool = False,
    may_lack: bool = False,
) -> pl.Series:
    """One value for each joined row, from whichever files have that row."""
    merged, origin = None, np.zeros(join.n_rows, int)
    for place, file in enumerate(files):
        cells = read(file)
        if merged is not None and join.places[file.number] is None and cells.equals(merged):
            continue
        rows = join.spread(file.number, np.arange(len(cells)), -1)
        values = gathered(cells, rows)
        if merged is None:
            merged = values.clear(len(values))
        differ = (merged != values).fill_null(False)
        if may_round and differ.any():
            differ &= pl.Series(_beyond_rounding(merged.to_numpy(), values.to_numpy()))
        if (row := differ.index_of(True)) is not None:
            of_id = "" if join.ids is None else f" of id {quoted([join.ids[row]])}"
            raise InputError(
                f"{file.table.place(rows[row])}: the {what}{of_id} is {quoted([values[row]])}, "
                f"but {quoted([merged[row]])} in {files[origin[row]].name}. The {what}s disagree "
                f"in {differ.sum():,} row(s); export the files again with the same {what}s."
            )
        origin[merged.is_null().to_numpy()] = place
        merged = merged.fill_null(values)
    assert merged is not None
    if merged.has_nulls() and join.ids is not None and not may_lack:
        raise InputError(
            f"{files[0].name} has no {what} for {merged.null_count():,} id(s) "
            f"(first: {quoted(join.ids.filter(merged.is_null())[:1])}). Give one for every row."
        )
    return merged


def _beyond_rounding(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Rounding is what float32 does through log1p and back, or what saving fewer decimals does."""
    slack = 1e-5 * np.abs(one) + 1e-7 * np.nanmean(np.abs(one))
    fewer, more = sorted(map(_usual_decimals, (one, other)))
    if fewer < more:
        slack += 0.5 * 10.0**-fewer
    return np.abs(one - other) > slack


def _usual_decimals(values: np.ndarray) -> int:
    values = values[~np.isnan(values)][:1000]
    fitting = (n for n in range(9) if np.isclose(values.round(n), values, 2e-7, 0).mean() > 0.9)
    return next(fitting, 9)
