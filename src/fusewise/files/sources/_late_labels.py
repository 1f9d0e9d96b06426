"""The labels of new rows, which may cover only some of them, and the columns that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fusewise.files.sources._classes import ClassFinder
from fusewise.files.sources._columns import File, label_file
from fusewise.files.sources._join import (
    Join,
    check_positions,
    join,
    loosely,
    places_of,
    with_index_as_ids,
)
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._truth import label_names, read_columns, read_extras, read_truth
from fusewise.files.tables._cells import Table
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
    return with_index_as_ids([label_file(0, table, options)])[0]


def files_with_labels(schema: Schema) -> list[File]:
    """The score files that also hold the truth, in one column or in one for each class."""
    found, classes = [], set(schema.finder.classes)
    for file in (file for file in schema.files if not file.is_sample):
        used = {name for part in schema.parts if part.file == file.number for name in part.columns}
        marks = file.marked([name for name in file.table.columns if name not in (*used, file.id)])
        marks = [name for name in marks if label_names([name])[0] in classes]
        if not file.labels and len(marks) == len(classes) > 1:
            found.append(replace(file, labels=tuple(marks)))
        elif file.labels:
            found.append(file)
    return found


def labelled_part(file: File, schema: Schema) -> tuple[Bools, File]:
    """Which of its rows have a label, and the file of those alone."""
    table, task = file.table, schema.options.kind
    is_listed = task.has_chances and not task.has_rivals and not file.marked(file.labels)
    if is_listed:  # an empty list is a label
        return np.ones(len(table), bool), file
    names = ClassFinder((*schema.finder.classes, *schema.options.grades))
    blanks = [mark for mark in NO_NUMBER if not names.find(mark)]  # R writes NA
    cells = table.text(file.labels[0]).str.to_lowercase()
    has_label = (~cells.is_in(blanks)).fill_null(False).to_numpy()
    kept = replace(table, frame=table.frame.filter(has_label), positions=table.positions[has_label])
    return has_label, replace(file, table=kept)


def read_late(schema: Schema, rows: Join, labels: Table | None, wanted: ReadOptions) -> LateRows:
    """From a table of `labels`, or else from the score files. `wanted` names further columns."""
    files, lines, holders, apart = schema.files, [], [], None
    if labels is None:
        for file in files_with_labels(schema):
            holders.append((file, rows.spread(file.number, np.arange(len(file.table)), -1)))
    else:
        file = file_of_labels(labels, replace(schema.options, by=wanted.by))
        apart = file, _places(file, files, rows)
        holders.append(apart)
        if strangers := len(labels) - np.count_nonzero(apart[1] >= 0):
            lines.append(f"  left out {strangers:,} id(s) of {file.name} that have no scores")
    labelled, truth = _truth(schema, holders, rows)
    file = holders[-1][0]
    count = f"{labelled.sum():,} of the {rows.n_rows:,} rows"
    lines.insert(0, f"  labels from {file.name}, column {quoted(file.labels)}: {count}")
    by = [_column(name, schema, rows, apart) for name in dict.fromkeys(wanted.by)]
    roles = {role: getattr(wanted, role) for role in ("group", "weight")}
    present = {role: name for role, name in roles.items() if name and _has(files, name)}
    extras = read_extras(replace(schema, options=replace(schema.options, **present)), files, rows)
    columns = [column for column in by if column is not None]
    return LateRows(labelled, truth, lines, pl.DataFrame(columns) if columns else None, extras)


def _has(files: Sequence[File], column: str) -> bool:
    return any(file.table.find(column) for file in files if not file.is_sample)


def _places(file: File, files: Sequence[File], rows: Join) -> Ints:
    """For each joined row, its row in a file of labels, or -1."""
    ids = join([file], allow_absent=False).ids
    if ids is None or rows.ids is None:
        check_positions([*files, file], 0)
        return np.arange(rows.n_rows)
    places = places_of(rows.ids, ids)
    unmatched = np.ones(len(ids), bool)
    unmatched[places[places >= 0]] = False
    strangers = ids.filter(unmatched)
    alike = strangers.filter(
        loosely(strangers).is_in(loosely(rows.ids.filter(places < 0)).implode())
    )
    if len(alike):
        raise InputError(
            f"{file.name} spells the id {quoted(alike[:1])} otherwise than {files[0].name}. Ids "
            "are text, so spell them alike in every file."
        )
    if unmatched.all():
        raise InputError(
            f"{file.name} shares no id with {files[0].name}: they begin with {quoted(ids[:1])} and "
            f"{quoted(rows.ids[:1])}. Give labels of the rows that were scored."
        )
    return places


def _truth(
    schema: Schema, holders: Sequence[tuple[File, Ints]], rows: Join
) -> tuple[Bools, Labels]:
    """Each holder comes with every joined row's place in it."""
    parts = []
    for file, places in holders:
        has_label, part = labelled_part(file, schema)
        is_used = np.isin(np.arange(len(has_label)), places) & has_label
        if is_used.any():
            joined = np.flatnonzero((places >= 0) & is_used[places])
            parts.append((part, joined, (np.cumsum(has_label) - 1)[places[joined]]))
    if not parts:
        file = holders[-1][0]
        raise InputError(
            f"{file.name} has no label in {quoted(file.labels)} for these rows. Fill some in."
        )
    covered = np.concatenate([joined for _, joined, _ in parts])
    truth = np.concatenate(
        [
            read_truth(schema, [replace(part, number=0)], Join(len(part.table), None, [None]))[0][
                kept
            ]
            for part, _, kept in parts
        ]
    )
    distinct, first, copy_of = np.unique(covered, return_index=True, return_inverse=True)
    if (differs := truth != truth[first][copy_of]).any():
        row = int(covered[np.argwhere(differs)[0, 0]])
        place = f"row {row + 1:,}" if rows.ids is None else f"id {quoted([rows.ids[row]])}"
        raise InputError(f"The files disagree on the label of {place}. Export them again alike.")
    return np.isin(np.arange(rows.n_rows), distinct), truth[first]


def _column(
    name: str, schema: Schema, rows: Join, apart: tuple[File, Ints] | None
) -> pl.Series | None:
    """From the score files, or else from the file of labels, if either has it."""
    schema = replace(schema, options=replace(schema.options, by=(name,)))
    files, places = schema.files, None
    if not _has(files, name):
        if apart is None or not _has(apart[:1], name):
            return None
        files, places, rows = apart[:1], apart[1], Join(len(apart[0].table), None, [None])
    frame = read_columns([name], schema, files, rows)
    assert frame is not None
    return (
        frame[name] if places is None else frame[name].gather(pl.Series(places).replace(-1, None))
    )
