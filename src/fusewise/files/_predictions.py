"""Reading prediction files whole: `read_predictions`, and all the input of a blend."""

import glob
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.files._account import account
from fusewise.files._cells import Table
from fusewise.files._classes import ClassFinder, in_order
from fusewise.files._join import Join, join, with_index_as_ids
from fusewise.files._labels import class_aliases, read_extras, read_labels
from fusewise.files._matching import bare_format, inherited, matching_plan
from fusewise.files._options import EXTRAS, Columns, ReadOptions, Scale, TrainingFormat
from fusewise.files._plan import Plan, format_of, id_name, make_plan
from fusewise.files._roles import File, label_file, prediction_file
from fusewise.files._tables import PathLike, read_table
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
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


def read_blend_input(
    train: Sequence[PathLike],
    labels: PathLike | None,
    test: Sequence[PathLike],
    options: ReadOptions,
) -> tuple[FileSet | None, FileSet | None]:
    """The training rows with their labels, and the test rows with their sources paired."""
    if not train:
        needless = [f"--{role}" for role in EXTRAS if getattr(options, role)]
        if labels is not None or needless or not test:
            need = f"{[*needless, '--labels'][0]} goes with" if test else "There is no input. Give"
            raise InputError(f"{need} training files: --train oof_*.csv.")
        return None, read_alone("Test files", test, None, options, labelled=False)
    first = read_alone("Training files", train, labels, options, labelled=True)
    return first, read_following(test, first.format, options) if test else None


def expand(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files named, with patterns expanded where the shell has not done so."""
    found: list[Path] = []
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        matches = [] if Path(path).exists() else sorted(glob.glob(os.fspath(path)))  # noqa: PTH207
        found += map(Path, matches or [os.fspath(path)])
    if not found:
        raise InputError("No files are given. Check the pattern and the current folder.")
    seen = set()
    for path in found:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice, and would count twice. Give each file once.")
        seen.add(path.resolve())
    return found


def check_named_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Refuse an option that names a column which no file has."""
    named = [("--id", options.id), ("--target", options.target)]
    for option, name in [*named, *(("--ignore", name) for name in options.ignore)]:
        if name and not any(table.find(name) for table in tables):
            tables[0].require(name, option)


def read_alone(
    title: str,
    paths: PathLike | Iterable[PathLike],
    labels: PathLike | None,
    options: ReadOptions,
    labelled: bool | None,
) -> FileSet:
    """Read files that follow no others. `labelled` is None where labels are used if present."""
    files = _files(expand(paths), labels, options, bool(labelled))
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
    predictions, extras = _with_ids(plan, files, rows), read_extras(files, rows, options)
    lines, codes = account(title, files, plan, rows.n_rows), None
    if y is not None:
        scored = np.flatnonzero(~np.isnan(predictions.scores[:, :, 0]).all(axis=1))
        if len(scored) < rows.n_rows:
            lines.append(f"  left out {rows.n_rows - len(scored):,} row(s) that no source scores")
            predictions, y = predictions.take(scored), y.gather(scored)
            extras = {role: values[scored] for role, values in extras.items()}
        codes = y.to_numpy().astype(str)
        lines.append(_label_line(y, holder))
        _warn_of_doubtful_sources(predictions, codes, plan)
    training = TrainingFormat(
        tuple(format_of(source) for source in plan.sources if source),
        in_order(plan.finder.classes),
        plan.positive,
        id=options.id,
        target=holder.labels[0] if len(holder.labels) == 1 and holder.table.has_header else None,
        ignore=(*options.ignore, *(name for role in EXTRAS if (name := getattr(options, role)))),
        allow_absent=options.allow_absent,
        aliases=plan.finder.aliases,
    )
    return FileSet(predictions, id_name(files), training, lines, codes, extras)


def read_following(
    paths: PathLike | Iterable[PathLike],
    training: TrainingFormat,
    options: ReadOptions,
) -> FileSet:
    """Read files that hold the sources of training."""
    options = inherited(replace(options, group=None, fold=None, time=None, weight=None), training)
    files = with_index_as_ids([prediction_file(read_table(p), options) for p in expand(paths)])
    plan = matching_plan(files, training, options)
    rows = join(files, options.allow_absent)
    lines = account("Test files", files, plan, rows.n_rows)
    return FileSet(_with_ids(plan, files, rows), id_name(files), training, lines)


def _files(
    paths: list[Path], labels: PathLike | None, options: ReadOptions, labelled: bool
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


def _warn_of_doubtful_sources(predictions: Predictions, y: Labels, plan: Plan) -> None:
    """Two slips that read without a fault: the labels as a source, and the wrong class scored."""
    rows = slice(None, None, 1 + len(y) // 20_000)
    truth = y[rows, None] == np.array(plan.finder.classes)
    for number, source in enumerate(plan.sources):
        scores, doubt = predictions.scores[rows, number], None
        if source is None or len(scores) < 30:
            continue
        if source.kind == "labels" and (scores == truth).all():
            doubt = "equals the labels in every row. If it is no prediction, leave it out."
        elif source.kind == "lone" and _points_away(scores[:, 1], truth[:, 1]):
            doubt = (
                f"gives rows of class {quoted([plan.positive])} lower scores than the others. "
                "If it scores the other class, say so with --positive."
            )
        if doubt:
            warnings.warn(f"The source {quoted([source.name])} {doubt}", FusewiseWarning, 4)


def _points_away(scores: np.ndarray, positive: np.ndarray) -> bool:
    present = ~np.isnan(scores)
    scores, positive = np.clip(scores[present], -1e6, 1e6), positive[present]
    if len(scores) < 2 or not scores.std() or not positive.std():
        return False
    return bool(np.corrcoef(scores, positive)[0, 1] < -3 / np.sqrt(len(scores)))


def read_predictions(
    paths: PathLike | Iterable[PathLike],
    *,
    like: Any = None,
    labels: PathLike | None = None,
    return_labels: bool = False,
    id: str | None = None,
    target: str | None = None,
    positive: Any = None,
    scale: Scale | None = None,
    columns: Columns | None = None,
    ignore: Sequence[str] = (),
    allow_absent: bool = False,
) -> Any:
    """Read prediction files as the command does, joined by id, with ids and classes as text.

    Parameters
    ----------
    paths : path, pattern or several of them
        CSV, TSV, Parquet, Excel or .npy files. A source is one file, or one column of a wide file.
    like : Predictions or fitted combiner, optional
        Pair the files with these sources, as `--test` pairs with `--train`.
    labels : path, optional
        A file of true labels, if the prediction files have none.
    return_labels : bool, default=False
        Also return the true labels.
    id, target : str, optional
        The columns of ids and labels, unless named `id` or `*_id`, and `target` or `label`.
    positive : label, optional
        The class that a lone column scores.
    scale : {"logits", "ranks"}, optional
        Turn such scores into probabilities. Otherwise scores outside [0, 1] are kept, and refused
        by the combiners that need probabilities.
    columns : {"classes", "sources"}, optional
        What several columns of scores are, where their names and values leave that open.
    ignore : sequence of str
        Columns to leave out.
    allow_absent : bool, default=False
        Read an empty cell, or an id missing from one file, as an absent source.

    Returns
    -------
    predictions : Predictions
    y : array of str
        Only with `return_labels`.
    """
    options = ReadOptions(
        id=id,
        target=target,
        positive=None if positive is None else str(positive),
        scale=scale,
        columns=columns,
        ignore=(ignore,) if isinstance(ignore, str) else tuple(ignore),
        allow_absent=allow_absent,
        any_scale=True,
    )
    if like is not None:
        if return_labels or labels is not None or positive is not None:
            raise InputError("like= is for files without labels. Leave out the label options.")
        return _read_like(paths, like, options)
    found = read_alone("", paths, labels, options, True if return_labels else None)
    only_lone = all(s.kind == "lone" for s in found.format.sources)
    if only_lone and positive is None and not return_labels and not _names_a_class(found):
        found.predictions.classes = None  # the labels given to fit will name them
    return (found.predictions, found.labels) if return_labels else found.predictions


def _names_a_class(found: FileSet) -> bool:
    finder = ClassFinder(found.format.classes)
    columns = [source.column or "" for source in found.format.sources]
    return found.labels is not None and any(finder.split(column) for column in columns)


def _read_like(
    paths: PathLike | Iterable[PathLike], like: Any, options: ReadOptions
) -> Predictions:
    if isinstance(like, Predictions):
        classes = np.arange(like.shape[2]) if like.classes is None else like.classes
        training, own = bare_format(like.sources, classes, 1, like._named), like.classes
    elif layout := getattr(like, "_layout", None):
        training = bare_format(layout.sources, layout.classes, layout.positive, layout.named)
        own = layout.classes
    else:
        raise InputError("like must be a Predictions or a fitted combiner.")
    return with_classes(read_following(paths, training, options).predictions, training, own)


def with_classes(predictions: Predictions, training: TrainingFormat, own: Any) -> Predictions:
    """Put a model's own classes, which need not be text, in the place of their names."""
    assert predictions.classes is not None
    places = [training.classes.index(name) for name in predictions.classes]
    predictions.classes = None if own is None else own[places]
    return predictions
