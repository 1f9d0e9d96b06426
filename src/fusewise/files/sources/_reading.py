"""Reading prediction files whole, by their schema."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.sources._carried import read_columns, read_extras
from fusewise.files.sources._folds import stacked
from fusewise.files.sources._inference import Tables, Truth, infer
from fusewise.files.sources._join import Join, join
from fusewise.files.sources._late_labels import (
    LateRows,
    file_of_labels,
    files_with_labels,
    has_label,
    read_late,
)
from fusewise.files.sources._options import EXTRAS, ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._scores import read_scores
from fusewise.files.sources._truth import read_truth
from fusewise.files.tables._cells import Table, name_key
from fusewise.files.tables._frames import Input, inputs, one_input
from fusewise.files.tables._reading import read_table, stream_table
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import printable

_MOST_FOLDS = 100


@dataclass(frozen=True)
class FileSet:
    """The joined rows of a set of files. `lines` say how they were read."""

    schema: Schema
    predictions: Predictions
    lines: list[str]
    labels: Labels | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # group, fold, time, weight
    by: pl.DataFrame | None = None
    late: LateRows | None = None  # of rows that are not for training


def read_files(
    given: Any,
    options: ReadOptions,
    like: Schema | None = None,
    labels: Any = None,
    truth: Truth = "unused",
    any_scale: bool = False,
) -> FileSet:
    """Read files or frames whole, with a file of their labels if given."""
    tables = _open(inputs(given), options, labels)
    check_named_columns(tables.all, options)
    schema = infer(tables, options, like, truth=truth, any_scale=any_scale)
    return _read(schema, "Files", with_truth=truth != "unused")


def read_blend_input(
    train: Sequence[Input],
    labels: Input | None,
    test: Sequence[Input],
    options: ReadOptions,
    any_scale: bool = False,
    declared: Collection[str] = (),
) -> tuple[FileSet | None, FileSet | None]:
    """The training rows with their labels, and the test rows with their sources paired."""
    if not test and (options.pair or options.sample_submission is not None):
        option = "--pair" if options.pair else "--sample-submission"
        raise InputError(f"{option} goes with test files: --test pred_*.csv.")
    needless = [f"--{role}" for role in (*EXTRAS, "pair", "by") if getattr(options, role)]
    needless += [] if labels is None else ["--labels"]
    if needless and not train:
        raise InputError(f"{needless[0]} goes with training files: --train oof_*.csv.")
    first = second = None
    if train:
        first = _read_training(train, labels, test, options, any_scale, declared)
    if test:
        new = _open(test, options, None)
        if not train:
            check_named_columns(new.all, options)
        schema = infer(
            new, options, first.schema if first else None, any_scale=any_scale, declared=declared
        )
        by = options.by if files_with_labels(schema) else ()
        second = _read(schema, "Test files", used=by)
        if first and files_with_labels(schema):
            second = _with_holdout(second, schema, first.schema.options)
    return first, second


def _read_training(
    train: Sequence[Input],
    labels: Input | None,
    test: Sequence[Input],
    options: ReadOptions,
    any_scale: bool,
    declared: Collection[str],
) -> FileSet:
    """Apart from the test files, so that memory never holds the cells of both."""
    known = _open(train, replace(options, sample_submission=None), labels)
    try:
        check_named_columns(known.all, options)
    except InputError:  # the column may be one of the test files
        check_named_columns([*known.all, *map(read_table, test)], options)
    schema = infer(known, options, truth="needed", any_scale=any_scale, declared=declared)
    return _read(schema, "Training files", with_truth=True)


def read_outcome_input(
    given: Any, labels: Any, options: ReadOptions, likes: Sequence[Schema]
) -> list[FileSet]:
    """The same rows as each model reads them, the first with the labels that have come."""
    tables = _open(inputs(given), options, None)
    apart = None if labels is None else read_table(labels, "labels")
    every = [*tables.all, *([] if apart is None else [apart])]
    check_named_columns(every, options)
    found: list[FileSet] = []
    for like in likes:
        scores = {name_key(name) for s in like.sources for name in (s.name, s.column or s.name)}
        beside = [name for name in options.by if name_key(name) not in scores]
        schema = infer(
            tables, replace(options, by=(), ignore=(*options.ignore, *beside)), like, any_scale=True
        )
        rows = _read(schema, "Files", used=options.by)
        if not found:
            if apart is None and not files_with_labels(schema):
                raise InputError(
                    "--by and --compare judge by the outcomes. Give them with --labels."
                )
            rows = _with_late(rows, schema, apart, options)
        found.append(rows)
    return found


def _with_late(
    found: FileSet, schema: Schema, labels: Table | None, wanted: ReadOptions
) -> FileSet:
    schema = replace(schema, files=tuple(stacked(schema, schema.files)))
    late = read_late(schema, join(schema.files, schema.options.allow_absent), labels, wanted)
    return replace(found, lines=[*found.lines, *map(printable, late.lines)], late=late)


def _with_holdout(found: FileSet, schema: Schema, trained: ReadOptions) -> FileSet:
    """In test files the target's column may also be a placeholder, or a model's own decisions."""
    try:
        labelled = _with_late(found, schema, None, trained)
    except InputError as error:
        reason = f"their column of labels cannot be used. {error}"
    else:
        late = labelled.late
        assert late is not None
        if (late.labels == late.labels[0]).all():
            reason = "their labels are all the same"
        elif _are_decisions(found, late):
            reason = "their labels are just what a source predicts"
        else:
            return labelled
    return replace(found, lines=[*found.lines, printable(f"  no holdout, as {reason}")])


def _are_decisions(found: FileSet, late: LateRows) -> bool:
    scores, classes = found.predictions.scores[late.labelled], found.predictions.classes
    if not found.schema.options.kind.has_rivals or classes is None:
        return False
    return bool((classes[scores.argmax(axis=2)] == late.labels[:, None]).all(axis=0).any())


def read_labels(given: Any, like: Schema, options: ReadOptions) -> tuple[pl.Series | None, Labels]:
    """The ids, if it has any, and the truth in a file of labels. Rows without one are left out."""
    said = replace(like.options, id=options.id or like.options.id)
    file = file_of_labels(read_table(given, "labels"), said)
    if file.id:
        file = file.filter(has_label(file, like))
        if not len(file.table):
            return pl.Series(dtype=pl.String), np.empty(0)
    rows = join([file], allow_absent=False)
    return rows.ids, read_truth(like, [file], rows)[0]


def _open(given: Sequence[Input], options: ReadOptions, labels: Any) -> Tables:
    sample, given = sample_apart(given, options)
    first = read_table(given[0])
    return Tables(
        [first, *(read_table(each).sharing(first) for each in given[1:])],
        None if sample is None else read_table(sample),
        None if labels is None else read_table(labels, "labels"),
    )


def sample_apart(given: Sequence[Input], options: ReadOptions) -> tuple[Input | None, list[Input]]:
    """A pattern may have caught a blank sample; but a source may serve as the sample, too."""
    if options.sample_submission is None:
        return None, list(given)
    sample = one_input(options.sample_submission, "sample")
    if not isinstance(sample, Path):
        return sample, list(given)
    others = [p for p in given if not (isinstance(p, Path) and p.exists() and p.samefile(sample))]
    if 0 < len(others) < len(given):
        table = next(stream_table(sample))
        if len(table) > 1 and sum(table.cells(c).n_unique() > 1 for c in table.columns) < 2:
            return sample, others
    return sample, list(given)


def check_named_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Refuse an option that names a column which no file has."""
    for name, option in options.named_columns.items():
        if not any(table.find(name) for table in tables):
            tables[0].require(name, option)


def _read(
    schema: Schema, title: str, with_truth: bool = False, used: Sequence[str] = ()
) -> FileSet:
    """`used` are further columns, which the account must not call left out."""
    files = stacked(schema, schema.files)
    schema = replace(schema, files=tuple(files))
    rows = join(files, schema.options.allow_absent)
    predictions = read_scores(schema, files, rows)
    predictions.ids = None if rows.ids is None else rows.ids.to_numpy()
    extras = read_extras(schema.options, files, rows)
    by = read_columns(schema.options.by, schema, files, rows)
    lines = schema.account(title, rows.n_rows, used)
    # The schema outlives the cells, which would take more memory than the scores.
    found = FileSet(schema.without_cells(), predictions, lines, None, extras, by)
    holders = [file for file in files if file.labels]
    if not (with_truth and holders):
        return found
    y, told = read_truth(schema, files, rows)
    last = holders[-1]
    where = "columns of 0 and 1" if last.labels[1:] else f"column {quoted(last.labels)}"
    lines = [*lines, printable(f"  labels from {last.name}, {where}: {told}")]
    return _without_unscored(_with_folds(replace(found, lines=lines, labels=y), rows))


def _with_folds(found: FileSet, rows: Join) -> FileSet:
    """Each row's fold is the file that it is in, if the sources agree on that."""
    stacks = list(dict.fromkeys(file.stack for file in found.schema.files if file.stack))
    if not stacks or found.schema.options.fold or found.schema.options.time:
        return found
    folds = np.full((rows.n_rows, len(stacks)), -1)
    for column, stack in zip(folds.T, stacks, strict=True):
        for number, file in zip(stack.numbers, stack.files, strict=True):
            column[rows.places[file]] = number
    counts = {len(stack.files) for stack in stacks} | {len(np.unique(folds, axis=0))}
    if len(counts) > 1 or folds.min() < 0 or max(counts) > _MOST_FOLDS:
        line = "  the files do not put every row in one fold, so new folds are drawn"
        return replace(found, lines=[*found.lines, line])
    lines = [*found.lines, f"  {counts.pop()} folds, one for each file"]
    return replace(found, lines=lines, extras={**found.extras, "fold": folds[:, 0].astype(str)})


def _without_unscored(found: FileSet) -> FileSet:
    assert found.labels is not None
    scored = np.flatnonzero(~np.isnan(found.predictions.scores[:, :, 0]).all(axis=1))
    if not (unscored := len(found.labels) - len(scored)):
        return found
    return FileSet(
        found.schema,
        found.predictions.take(scored),
        [*found.lines, f"  left out {unscored:,} row(s) that no source scores"],
        found.labels[scored],
        {role: values[scored] for role, values in found.extras.items()},
        None if found.by is None else found.by[scored],
    )
