"""The labels of new rows, which may cover only some of them, and the columns that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fusewise.files.sources._carried import files_with, read_columns, read_extras
from fusewise.files.sources._classes import ClassFinder
from fusewise.files.sources._columns import File, label_file
from fusewise.files.sources._join import (
    Join,
    check_positions,
    ids_of,
    refuse_duplicates,
    with_index_as_ids,
)
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._truth import label_names, read_truth
from fusewise.files.tables._cells import Table
from fusewise.files.tables._ids import gathered, places_of, refuse_lookalikes
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.runtime._arrays import Bools, Ints, Labels
from fusewise.runtime._errors import InputError, quoted


@dataclass(frozen=True)
class LateRows:
    """`labels` are those of the `labelled` rows. The other columns cover all rows."""

    labelled: Bools
    labels: Labels
    lines: list[str]
    by: pl.DataFrame | None
    extras: dict[str, np.ndarray]


def file_of_labels(table: Table, options: ReadOptions) -> File:
    """A label that is logged twice for one id counts once."""
    (file,) = with_index_as_ids([label_file(0, table, options)])
    if file.id is None:
        return file
    columns = [table.cells(name).alias(str(n)) for n, name in enumerate([file.id, *file.labels])]
    return file.filter(pl.DataFrame(columns).to_struct().is_first_distinct().to_numpy())


def files_with_labels(schema: Schema) -> list[File]:
    """The score files that also hold the truth, in one column or in one for each class."""
    found, classes = [], set(schema.finder.classes)
    for file in (file for file in schema.files if not file.is_sample):
        used = {file.id, *schema.columns_in(file)}
        marks = file.marked([name for name in file.table.columns if name not in used])
        marks = [name for name in marks if label_names([name])[0] in classes]
        if not file.labels and len(marks) == len(classes) > 1:
            found.append(replace(file, labels=tuple(marks)))
        elif file.labels:
            found.append(file)
    return found


def has_label(file: File, schema: Schema) -> Bools:
    if schema.options.has_several_labels and not file.marked(file.labels):
        return np.ones(len(file.table), bool)  # an empty list is a label
    names = ClassFinder((*schema.finder.classes, *schema.options.grades))
    blanks = [mark for mark in NO_NUMBER if not names.find(mark)]  # R writes NA
    cells = file.table.text(file.labels[0]).str.to_lowercase()
    return (~cells.is_in(blanks)).fill_null(False).to_numpy()


def read_late(schema: Schema, rows: Join, labels: Table | None, wanted: ReadOptions) -> LateRows:
    """From a table of `labels`, or else from the score files. `wanted` names further columns."""
    files, holders, lines = list(schema.files), files_with_labels(schema), []
    roles = {role: getattr(wanted, role) for role in ("group", "weight")}
    present = {role: name for role, name in roles.items() if name and files_with(name, files)}
    extras = read_extras(ReadOptions(**present), files, rows)
    schema = replace(schema, options=replace(schema.options, by=wanted.by))
    if labels is not None:
        file = replace(file_of_labels(labels, schema.options), number=len(files))
        places = _joined_rows(file, files, rows)
        if n_strangers := np.count_nonzero(places < 0):
            lines.append(f"  left out {n_strangers:,} id(s) of {file.name} that have no scores")
        holders = [file.filter(places >= 0)]
        files, rows = files + holders, replace(rows, places=[*rows.places, places[places >= 0]])
    labelled, truth = _truth(schema, holders, rows)
    count, last = f"{labelled.sum():,} of the {rows.n_rows:,} rows", holders[-1]
    lines.insert(0, f"  labels from {last.name}, column {quoted(last.labels)}: {count}")
    by = read_columns([name for name in wanted.by if files_with(name, files)], schema, files, rows)
    return LateRows(labelled, truth, lines, by, extras)


def _joined_rows(file: File, files: Sequence[File], rows: Join) -> Ints:
    """For each row in a file of labels, its joined row, or -1."""
    if file.id is None or rows.ids is None:
        check_positions([*files, file], 0)
        return np.arange(rows.n_rows)
    ids = ids_of(file)
    places = places_of(ids, rows.ids)
    refuse_duplicates(file, gathered(rows.ids, places).fill_null(ids))
    unlabelled = rows.ids.filter(~np.isin(np.arange(rows.n_rows), places))
    refuse_lookalikes(file.name, ids.filter(places < 0), files[0].name, unlabelled)
    if (places < 0).all():
        raise InputError(
            f"{file.name} shares no id with {files[0].name}: they begin with {quoted(ids[:1])} and "
            f"{quoted(rows.ids[:1])}. Give labels of the rows that were scored."
        )
    return places


def _truth(schema: Schema, holders: Sequence[File], rows: Join) -> tuple[Bools, Labels]:
    """Which joined rows have a label, and those labels."""
    labelled, parts, places = np.zeros(rows.n_rows, bool), list[File](), []
    for file in holders:
        if (kept := has_label(file, schema)).any():
            parts.append(replace(file.filter(kept), number=len(parts)))
            places.append(rows.rows_of(file)[kept])
            labelled[places[-1]] = True
    if not parts:
        last = holders[-1]
        raise InputError(
            f"{last.name} has no label in {quoted(last.labels)} for these rows. Fill some in."
        )
    ids, ranks = None if rows.ids is None else rows.ids.filter(labelled), np.cumsum(labelled) - 1
    labelled_rows = Join(int(labelled.sum()), ids, [ranks[each] for each in places])
    return labelled, read_truth(schema, parts, labelled_rows)[0]
