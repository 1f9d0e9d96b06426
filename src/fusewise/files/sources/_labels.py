"""The true labels, and the columns of groups, folds, times, weights and context."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from fusewise.files.sources._classes import check_class_count, class_text, without_shared_start
from fusewise.files.sources._join import Join
from fusewise.files.sources._options import EXTRAS, ReadOptions
from fusewise.files.sources._roles import File, one_hot_columns, one_hot_matrix
from fusewise.files.tables._cells import NO_NUMBER, Table, is_printed_array
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._grades import MOST_GRADES

_ISO_TIME = r"^\d{4}[-/]\d\d[-/]\d\d"


class AmountsError(InputError):
    """The labels can only be amounts."""


def read_labels(files: Sequence[File], join: Join) -> pl.Series | None:
    """The label of each joined row, which every file that has labels must agree on."""
    found = {n: labels_of(file) for n, file in enumerate(files) if file.labels}
    return agreed("label", found, files, join) if found else None


def class_aliases(file: File) -> dict[str, str]:
    """Where labels are given both as numbers and one-hot, the class that each column names."""
    columns = one_hot_columns(file.table, file.ignored) if len(file.labels) == 1 else []
    if not columns:
        return {}
    names = labels_of(File(file.table, None, tuple(columns)), strict=False)
    pairs = pl.DataFrame({"name": names, "label": labels_of(file)}).unique()
    return dict(pairs.rows()) if all(cells.is_unique().all() for cells in pairs) else {}


def labels_of(file: File, strict: bool = True) -> pl.Series:
    table = file.table
    if len(file.labels) > 1:
        ones = one_hot_matrix(table, file.labels)
        wrong = ones.sum(axis=1) != 1
        if strict and wrong.any():
            raise InputError(
                f"{table.place(int(wrong.argmax()))}: the one-hot labels {quoted(file.labels)} "
                f"mark {ones[wrong.argmax()].sum()} classes. Mark exactly one in each row, or "
                "pass --task multilabel."
            )
        return pl.Series(without_shared_start(file.labels)).gather(ones.argmax(axis=1))
    column = file.labels[0]
    cells = table.filled(column, "label")
    spellings = cells.unique(maintain_order=True)
    if all(map(is_printed_array, spellings[:20])):
        if "..." in cells[0]:
            table.numbers(column)  # says that the array was cut short
        raise InputError(
            f"{table.place(0, column)}: {quoted(cells[:1])} is a printed array or a list. Give "
            "one label a row, or pass --task multilabel for lists of labels."
        )
    numbers = spellings.str.replace(",", ".").cast(pl.Float64, strict=False)
    fractions = spellings.filter(numbers.is_finite() & (numbers != numbers.floor()))
    blanks = spellings.filter(spellings.str.to_lowercase().is_in(NO_NUMBER))
    # Among words, "None" or "NA" may well be a class.
    if numbers.is_finite().any() and (len(fractions) or len(blanks)):
        cell = [*fractions[:1], *blanks[:1]][0]
        # Fractions within [0, 1] may be scores that were named as the labels by mistake.
        is_certain = len(fractions) > MOST_GRADES and not numbers.is_between(0, 1).all()
        raise (AmountsError if is_certain else InputError)(
            f"{table.place(cells.index_of(cell) or 0, column)}: {quoted([cell])} is not a class "
            "label. Correct it, or name the column of true labels with --target. For amounts "
            "pass --task regression, and for grades --task ordinal."
        )
    check_class_count(f"{table.name}, column {quoted([column])},", len(spellings))
    return cells.replace_strict(spellings, [class_text(cell) for cell in spellings])


def agreed(
    what: str, found: dict[int, pl.Series], files: Sequence[File], join: Join, gaps: bool = False
) -> pl.Series:
    """One value for each joined row, from whichever files have that row."""
    merged, origin = None, np.zeros(join.n_rows, int)
    for number, cells in found.items():
        if merged is not None and join.places[number] is None and cells.equals(merged):
            continue
        rows = join.spread(number, np.arange(len(cells)), -1)
        values = cells.gather(pl.Series(rows).replace(-1, None))
        if merged is None:
            merged = values.clear(len(values))
        differ = (merged != values).fill_null(False)
        if differ.any():
            row = int(differ.arg_max() or 0)
            of_id = "" if join.ids is None else f" of id {quoted([join.ids[row]])}"
            raise InputError(
                f"{files[number].table.place(rows[row])}: the {what}{of_id} is "
                f"{quoted([values[row]])}, but {quoted([merged[row]])} in "
                f"{files[origin[row]].name}. The {what}s disagree in {differ.sum():,} row(s); "
                f"export the files again with the same {what}s."
            )
        origin[merged.is_null().to_numpy()] = number
        merged = merged.fill_null(values)
    assert merged is not None
    if merged.has_nulls() and join.ids is not None and not gaps:
        raise InputError(
            f"{files[next(iter(found))].name} has no {what} for {merged.null_count():,} id(s) "
            f"(first: {quoted(join.ids.filter(merged.is_null())[:1])}). Give one for every row."
        )
    return merged


def read_extras(files: Sequence[File], join: Join, options: ReadOptions) -> dict[str, np.ndarray]:
    """Groups and folds as text, weights as numbers, and times as numbers or dates, where given."""
    readers: dict[str, Callable[[Table, str], pl.Series]] = {"time": _times, "weight": _weights}
    extras = {}
    for role in EXTRAS:
        if name := getattr(options, role):
            read = readers.get(role, _names)
            holders = {n: file for n, file in enumerate(files) if role in file.extras}
            if not holders:
                files[-1].table.require(name, f"--{role}")
            for file in holders.values():
                file.table.filled(file.extras[role], role)
            found = {n: read(file.table, file.extras[role]) for n, file in holders.items()}
            values = agreed(role, found, files, join)
            extras[role] = values.to_numpy() if role in readers else values.to_numpy().astype(str)
    return extras


def read_carried(
    files: Sequence[File], join: Join, columns: Mapping[str, bool | None], option: str
) -> pl.DataFrame | None:
    """Columns as numbers or else as text, with null for an empty cell. None leaves that open."""
    frame = {}
    for name, is_numeric in columns.items():
        cells = {n: (f.table, f.carried[name]) for n, f in enumerate(files) if name in f.carried}
        if not cells:
            raise InputError(
                f"No file has the column {quoted([name])} of {option}; {files[-1].name} has "
                f"{quoted(files[-1].table.columns, 12)}. Add a file with the ids and that column."
            )
        if is_numeric is None:
            filled = [(table, c) for table, c in cells.values() if table.text(c).count()]
            is_numeric = all(t.is_numeric(c) and t.frame[c].dtype != pl.Boolean for t, c in filled)
        read = _amounts if is_numeric else _names
        found = {n: read(table, column) for n, (table, column) in cells.items()}
        frame[name] = agreed(name, found, files, join, gaps=True)
    return pl.DataFrame(frame) if frame else None


def _amounts(table: Table, column: str) -> pl.Series:
    cells = table.frame[column]
    if cells.dtype == pl.String and cells.str.contains("(?i)^(true|false)$").all():
        return (cells.str.to_lowercase() == "true").cast(pl.Float64)  # as a fit in Python took them
    return pl.Series(table.numbers(column), nan_to_null=True)


def _names(table: Table, column: str) -> pl.Series:
    return table.text(column).str.replace(r"^(-?\d+)[.,]0$", "$1")


def _weights(table: Table, column: str) -> pl.Series:
    weights = table.numbers(column)
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.place(row, column)}: the weight is {quoted([table.text(column)[row]])}. "
            "Give each row a finite weight of 0 or more."
        )
    return pl.Series(weights)


def _times(table: Table, column: str) -> pl.Series:
    """Numbers as they are, and dates as moments in UTC."""
    cells = table.text(column)
    if table.numeric_share(column) > 0.5:
        times = pl.Series(table.numbers(column)).fill_nan(None)
    else:
        iso = cells.str.replace_all("/", "-").str.replace(" ", "T").str.replace("Z$", "+00:00")
        iso = iso.str.replace(r"^(\d{4}-\d\d)$", "${1}-01").str.replace(r"^(.{10})$", "${1}T00:00")
        iso = iso.str.replace(r"(T\d\d:\d\d)($|[+-])", "${1}:00${2}")
        iso = iso.str.replace(r"(T[\d:.]+)$", "${1}+00:00")
        dates = iso.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", strict=False)
        times = dates.dt.replace_time_zone(None)
        times = pl.select(pl.when(iso.str.contains(_ISO_TIME)).then(times)).to_series()
    if times.has_nulls():
        row = int(times.is_null().arg_max() or 0)
        raise InputError(
            f"{table.place(row, column)}: {quoted([cells[row]])} is not a time that can be put in "
            "order for certain. Write times as numbers, or year first: 2024-03-31 18:00."
        )
    return times
