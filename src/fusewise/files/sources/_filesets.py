"""Reading a set of training or test files whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from fusewise.files.sources._account import account
from fusewise.files.sources._classes import ClassFinder, in_order
from fusewise.files.sources._join import Join, join
from fusewise.files.sources._labels import class_aliases, read_extras, read_labels
from fusewise.files.sources._matching import inherited, matching_plan
from fusewise.files.sources._options import ReadOptions, TrainingFormat
from fusewise.files.sources._plan import Plan, format_of, id_name, make_plan
from fusewise.files.sources._positions import with_index_as_ids
from fusewise.files.sources._roles import File, label_file, prediction_file
from fusewise.files.sources._slips import check_against_labels, refuse_unscored_labels
from fusewise.files.tables._cells import Table
from fusewise.files.tables._reading import PathLike, read_table
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import printable


@dataclass(frozen=True)
class FileSet:
    """The joined rows of training files or of test files."""

    predictions: Predictions
    id_name: str | None
    format: TrainingFormat
    lines: list[str]  # how the files were read
    labels: Labels | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # group, fold, time, weight


def check_named_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Refuse an option that names a column which no file has."""
    named = [("--id", options.id), ("--target", options.target)]
    for option, name in [*named, *(("--ignore", name) for name in options.ignore)]:
        if name and not any(table.find(name) for table in tables):
            tables[0].require(name, option)


def read_alone(
    title: str,
    paths: Sequence[Path],
    labels: PathLike | None,
    options: ReadOptions,
    labelled: bool | None,
) -> FileSet:
    """Read files that follow no others. `labelled` is None where labels are used if present."""
    files = _files(paths, labels, options, bool(labelled))
    rows = join(files, options.allow_absent)
    y = None if labelled is False else read_labels(files, rows)
    holder = next((file for file in reversed(files) if file.labels), files[0])
    if y is None and labelled:
        raise InputError(
            f"The training files have no labels: {holder.name} has the columns "
            f"{quoted(holder.table.columns)}. Name their column with --target, or give their "
            "file with --labels."
        )
    finder = None if y is None else _label_classes(y, holder)
    plan = make_plan(files, finder, options, strict=labelled is not None)
    refuse_unscored_labels(plan, files)
    if y is not None and plan.positive is not None and options.scale != "probabilities":
        plan = replace(plan, options=replace(options, any_scale=True))  # fit learns the scale
    predictions, extras = _with_ids(plan, files, rows), read_extras(files, rows, options)
    plan = plan.with_own_scales(predictions.scores)
    lines, codes = account(title, files, plan, rows.n_rows), None
    if y is not None:
        scored = np.flatnonzero(~np.isnan(predictions.scores[:, :, 0]).all(axis=1))
        if len(scored) < rows.n_rows:
            lines.append(f"  left out {rows.n_rows - len(scored):,} row(s) that no source scores")
            predictions, y = predictions.take(scored), y.gather(scored)
            extras = {role: values[scored] for role, values in extras.items()}
        codes = y.to_numpy().astype(str)
        lines.append(_label_line(y, holder))
        check_against_labels(predictions, codes, plan, files)
    others = [column for file in files for column in file.extras.values() if column != file.id]
    training = TrainingFormat(
        tuple(format_of(source) for source in plan.sources if source),
        in_order(plan.finder.classes),
        plan.positive,
        id=options.id,
        target=holder.labels[0] if len(holder.labels) == 1 and holder.table.has_header else None,
        columns=options.columns,
        ignore=(*options.ignore, *dict.fromkeys(others)),
        allow_absent=options.allow_absent,
        aliases=plan.finder.aliases,
    )
    return FileSet(predictions, id_name(files), training, lines, codes, extras)


def read_following(
    paths: Sequence[Path],
    training: TrainingFormat,
    options: ReadOptions,
) -> FileSet:
    """Read files that hold the sources of training."""
    options = inherited(replace(options, group=None, fold=None, time=None, weight=None), training)
    files = with_index_as_ids([prediction_file(read_table(p), options) for p in paths])
    plan = matching_plan(files, training, options)
    rows = join(files, options.allow_absent)
    lines = account("Test files", files, plan, rows.n_rows)
    return FileSet(_with_ids(plan, files, rows), id_name(files), training, lines)


def _files(
    paths: Sequence[Path], labels: PathLike | None, options: ReadOptions, labelled: bool
) -> list[File]:
    tables = [read_table(path) for path in paths]
    apart = [] if labels is None else [label_file(read_table(labels), options)]
    check_named_columns([*tables, *(file.table for file in apart)], options)
    if apart and len(apart[0].labels) == 1 and apart[0].table.has_header:
        options = replace(options, target=apart[0].labels[0])
    files = [prediction_file(table, options, labelled and not apart) for table in tables]
    for path, file in zip(paths, files, strict=True):
        if labels is not None and not file.labels and path.samefile(labels):
            raise InputError(f"{path} holds the labels, not predictions. Give it to --labels only.")
    return with_index_as_ids([*files, *apart])


def _with_ids(plan: Plan, files: Sequence[File], rows: Join) -> Predictions:
    predictions = plan.read(files, rows)
    predictions.ids = None if rows.ids is None else rows.ids.to_numpy()
    return predictions


def _label_classes(y: pl.Series, holder: File) -> ClassFinder:
    classes = in_order(y.unique())
    if len(classes) < 2:
        raise InputError(
            f"The labels in {holder.name}, column {quoted(holder.labels)}, have one class only, "
            f"{quoted(classes)}. Give rows of at least two classes."
        )
    return ClassFinder(classes, class_aliases(holder))


def _label_line(y: pl.Series, holder: File) -> str:
    counts = dict(y.value_counts(name=" ").rows())
    shown = [f"{counts[name]:,} of {quoted([name])}" for name in in_order(counts)[:6]]
    where = "one-hot columns" if len(holder.labels) > 1 else f"column {quoted(holder.labels)}"
    more = f" and {len(counts) - 6:,} more classes" if len(counts) > 6 else ""
    return printable(f"  labels from {holder.name}, {where}: {', '.join(shown)}{more}")
