"""Reading a set of training or test files whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.sources._account import account
from fusewise.files.sources._classes import ClassFinder, in_order
from fusewise.files.sources._folds import FoldFiles, fold_files
from fusewise.files.sources._join import Join, disjoint, join, with_index_as_ids
from fusewise.files.sources._labels import class_aliases, read_carried, read_extras, read_labels
from fusewise.files.sources._matching import inherited, matching_plan
from fusewise.files.sources._options import ReadOptions, TrainingFormat
from fusewise.files.sources._plan import Plan, format_of, id_name, make_plan, target_plan
from fusewise.files.sources._roles import File, label_file, prediction_file, sample_file
from fusewise.files.sources._sides import as_given, doubt_side
from fusewise.files.sources._slips import (
    check_against_each_other,
    check_against_labels,
    doubt_confidence,
    doubt_groups,
    refuse_unscored_labels,
)
from fusewise.files.sources._submission import Submission
from fusewise.files.sources._targets import known_truth, read_truth, refuse_several_labels
from fusewise.files.sources._vote_slips import doubt_abstentions, refuse_long_votes
from fusewise.files.tables._cells import Table
from fusewise.files.tables._paths import PathLike, one_file
from fusewise.files.tables._reading import read_table, stream_table
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import printable

_MOST_FOLDS = 100


@dataclass(frozen=True)
class FileSet:
    """The joined rows of training files or of test files."""

    predictions: Predictions
    id_name: str | None
    format: TrainingFormat
    lines: list[str]  # how the files were read
    labels: Labels | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # group, fold, time, weight
    by: pl.DataFrame | None = None
    submission: Submission | None = None
    n_files: tuple[int, ...] = ()  # that each source came in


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
    stacks = disjoint(fold_files(files), files, options.allow_absent)
    rows = join(files, options.allow_absent, stacks=stacks)
    holder = next((file for file in reversed(files) if file.labels), files[0])
    if labelled and not holder.labels:
        raise InputError(
            f"The training files have no labels: {holder.name} has the columns "
            f"{quoted(holder.table.columns)}. Name their column with --target, or give their "
            "file with --labels."
            + " For amounts or several labels, pass --task."
            * (not options.task)
        )
    y: Any
    if options.has_target:
        y, columns, grades, told = read_truth(files, rows, options)
        options = replace(options, grades=grades)
        plan = target_plan(files, stacks, columns, options)
    else:
        refuse_several_labels(files, holder)
        y = None if labelled is False else read_labels(files, rows)
        plan = _class_plan(files, rows, stacks, y, holder, options, labelled is not None)
    predictions = _with_ids(plan, files, rows)
    plan = plan.with_own_scales(predictions.scores)
    if turned := [s for s in plan.parts if s != as_given(s) and s.classes != (plan.positive,)]:
        if y is None:
            raise InputError(
                f"{files[turned[0].file].name}, column {quoted(turned[0].columns)}, scores the "
                "other class on a scale of its own. Give labels, or the positive class's score."
            )
        plan = replace(plan, sources=tuple(s and as_given(s) for s in plan.sources))
        predictions = _with_ids(plan, files, rows)
    doubt_confidence(plan, files, has_truth=y is not None)
    others = [c for f in files for c in (*f.extras.values(), *f.carried.values()) if c != f.id]
    training = TrainingFormat(
        tuple(format_of(source) for source in plan.sources if source),
        plan.finder.classes if options.has_target else in_order(plan.finder.classes),
        plan.positive,
        id=options.id,
        target=holder.labels[0] if len(holder.labels) == 1 and holder.table.has_header else None,
        columns=options.columns,
        ignore=(*options.ignore, *dict.fromkeys(others)),
        allow_absent=options.allow_absent,
        aliases=plan.finder.aliases,
        coarse=plan.finder.coarse,
        context={name: own.dtype.kind == "f" for name, own in (predictions.context or {}).items()},
        task=options.task if options.has_target else None,
        grades=options.grades,
    )
    found = FileSet(
        predictions,
        id_name(files),
        training,
        account(title, files, plan, rows.n_rows, stacks),
        extras=read_extras(files, rows, options),
        by=read_carried(files, rows, dict.fromkeys(options.by), "--by"),
        submission=submission_of(files),
        n_files=_n_files(plan),
    )
    if y is None:
        for source in plan.parts:
            doubt_side(source, files, plan.finder)
        if labelled is False:
            check_against_each_other(predictions, plan)
        return found
    if stacks and not (options.fold or options.time):
        found = _with_folds(found, stacks, rows)
    found = _with_labels(found, y if options.has_target else y.to_numpy().astype(str))
    assert found.labels is not None
    if not options.has_target:
        check_against_labels(found.predictions, found.labels, plan, files)
        told = _counts(pl.Series(found.labels))
    where = f"column {quoted(holder.labels)}"
    if len(holder.labels) > 1:
        where = "columns of 0 and 1" if options.has_target else "one-hot columns"
    found.lines.append(printable(f"  labels from {holder.name}, {where}: {told}"))
    if title:  # the files go to a verdict
        doubt_groups(plan, files)
    return found


def _class_plan(
    files: Sequence[File],
    rows: Join,
    stacks: Sequence[FoldFiles],
    y: pl.Series | None,
    holder: File,
    options: ReadOptions,
    strict: bool,
) -> Plan:
    doubt_abstentions(files, y, options)
    finder = None if y is None else _label_classes(y, holder, options)
    plan = make_plan(files, rows, stacks, finder, options, strict)
    refuse_unscored_labels(plan, files)
    if y is not None and plan.positive is not None and options.scale != "probabilities":
        return replace(plan, options=replace(options, any_scale=True))  # fit learns the scale
    return plan


def read_following(
    paths: Sequence[Path],
    training: TrainingFormat,
    options: ReadOptions,
    labels: PathLike | None = None,
) -> FileSet:
    """Read files that hold the sources of training, and perhaps a file of their labels."""
    options = inherited(options, training)
    files = new_files([read_table(path) for path in with_sample(paths, options)], options)
    if labels is not None:
        files = with_index_as_ids([*files, label_file(read_table(labels), options)])
    plan = matching_plan(files, training, options)
    stacks = plan.stacks(files)
    rows = join(files, options.allow_absent, stacks=stacks)
    return FileSet(
        _with_ids(plan, files, rows),
        id_name(files),
        training,
        account("Test files", files, plan, rows.n_rows, stacks),
        labels=None if labels is None else _known_labels(files, rows, plan),
        submission=submission_of(files),
        n_files=_n_files(plan),
    )


def with_sample(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """The paths, led by any sample submission."""
    if options.sample_submission is None:
        return list(paths)
    sample = one_file(options.sample_submission)
    others = [path for path in paths if not one_file(path).samefile(sample)]
    # A pattern may have caught a blank sample; but a source may serve as the sample, too.
    if 0 < len(others) < len(paths):
        table = next(stream_table(sample))
        if len(table) > 1 and sum(table.frame[c].n_unique() > 1 for c in table.columns) < 2:
            return [sample, *others]
    return [sample, *paths]


def new_files(tables: Sequence[Table], options: ReadOptions) -> list[File]:
    """The roles in the tables of `with_sample`."""
    sample = [sample_file(tables[0], options)] if options.sample_submission else []
    if sample and not any(options.id and table.find(options.id) for table in tables[1:]):
        options = replace(options, id=sample[0].id)
    files = [prediction_file(table, options) for table in tables[len(sample) :]]
    return with_index_as_ids([*sample, *files])


def submission_of(files: Sequence[File]) -> Submission | None:
    return Submission.of(files[0]) if files[0].is_sample else None


def _files(
    paths: Sequence[Path], labels: PathLike | None, options: ReadOptions, labelled: bool
) -> list[File]:
    tables = [read_table(path) for path in with_sample(paths, options)]
    apart = [] if labels is None else [label_file(read_table(labels), options)]
    for table in tables:
        refuse_long_votes(table, options)
    check_named_columns([*tables, *(file.table for file in apart)], options)
    if not (labelled or apart):
        return new_files(tables, options)
    if apart and len(apart[0].labels) == 1 and apart[0].table.has_header:
        options = replace(options, target=apart[0].labels[0])
    files = [prediction_file(table, options, not apart) for table in tables]
    for path, file in zip(paths, files, strict=True):
        if apart and not file.labels and path.samefile(apart[0].name):
            raise InputError(f"{path} holds the labels, not predictions. Give it to --labels only.")
    return with_index_as_ids([*files, *apart])


def _known_labels(files: Sequence[File], rows: Join, plan: Plan) -> Labels:
    if plan.options.has_target:
        return known_truth(files, rows, plan.options, plan.finder.classes)
    y = read_labels(files, rows)
    assert y is not None
    names = {own: plan.finder.require(own, f"{files[-1].name} holds") for own in y.unique()}
    return y.replace_strict(names).to_numpy().astype(str)


def _n_files(plan: Plan) -> tuple[int, ...]:
    return tuple(len(source.parts) if source else 0 for source in plan.sources)


def _with_folds(found: FileSet, stacks: Sequence[FoldFiles], rows: Join) -> FileSet:
    """Each row's fold is the file that it is in, if the sources agree on that."""
    folds = np.full((rows.n_rows, len(stacks)), -1)
    for own, stack in zip(folds.T, stacks, strict=True):
        for number, file in zip(stack.numbers, stack.files, strict=True):
            own[rows.places[file]] = number
    counts = {len(stack.files) for stack in stacks} | {len(np.unique(folds, axis=0))}
    if len(counts) > 1 or folds.min() < 0 or max(counts) > _MOST_FOLDS:
        line = "  the files do not put every row in one fold, so new folds are drawn"
        return replace(found, lines=[*found.lines, line])
    lines = [*found.lines, f"  {counts.pop()} folds, one for each file"]
    return replace(found, lines=lines, extras={**found.extras, "fold": folds[:, 0].astype(str)})


def _with_labels(found: FileSet, y: Labels) -> FileSet:
    """Add the labels, and leave out the rows that no source scores."""
    scored = np.flatnonzero(~np.isnan(found.predictions.scores[:, :, 0]).all(axis=1))
    if unscored := len(y) - len(scored):
        y = y[scored]
        found = replace(
            found,
            predictions=found.predictions.take(scored),
            lines=[*found.lines, f"  left out {unscored:,} row(s) that no source scores"],
            extras={role: values[scored] for role, values in found.extras.items()},
            by=None if found.by is None else found.by[scored],
        )
    return replace(found, labels=y)


def _with_ids(plan: Plan, files: Sequence[File], rows: Join) -> Predictions:
    predictions = plan.read(files, rows)
    predictions.ids = None if rows.ids is None else rows.ids.to_numpy()
    return predictions


def _label_classes(y: pl.Series, holder: File, options: ReadOptions) -> ClassFinder:
    classes = in_order(y.unique())
    if len(classes) < 2:
        raise InputError(
            f"The labels in {holder.name}, column {quoted(holder.labels)}, have one class only, "
            f"{quoted(classes)}. Give rows of at least two classes."
        )
    if coarse := [name for name in classes if name in options.coarse]:
        raise InputError(
            f"The labels in {holder.name} hold the coarse class {quoted(coarse)}. "
            "Give each row one of its classes, or leave those rows out."
        )
    return ClassFinder(classes, class_aliases(holder), options.coarse)


def _counts(y: pl.Series) -> str:
    counts = dict(y.value_counts(name=" ").rows())
    shown = [f"{counts[name]:,} of {quoted([name])}" for name in in_order(counts)[:6]]
    more = f" and {len(counts) - 6:,} more classes" if len(counts) > 6 else ""
    return ", ".join(shown) + more
