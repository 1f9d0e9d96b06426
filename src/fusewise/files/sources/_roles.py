"""Which columns of a file hold its ids, its labels and its scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fusewise.files.sources._options import EXTRAS, ReadOptions
from fusewise.files.tables._cells import Table, name_key
from fusewise.runtime._errors import InputError, quoted

LABEL_NAMES = ("target", "label")
GROUP_NAMES = re.compile(r"(groups?|patient|subject|user|customer)(_?id)?")
_FOLD = re.compile(r"(k_?|cv_)?fold(_?id)?")
_ID_NAMES = (r"(?i)id", r"(?i).+[\s_.-]id", r".*[a-z](Id|ID)|(?i:id[\s_].+|ids)")
_PREDICTED = re.compile(r"(y_?)?(pred(icted|iction)?|hat)(_?(label|class))?|label|class")
_ROW_COUNTERS = ("index", "level_0")  # what pandas' reset_index leaves
_ONES = ("1", "1.0", "1,0", "true")
ZEROS_AND_ONES = (*_ONES, "0", "0.0", "0,0", "false")


@dataclass(frozen=True)
class File:
    """A table and the part that each column plays. Several `labels` columns are one-hot."""

    table: Table
    id: str | None
    labels: tuple[str, ...] = ()
    extras: dict[str, str] = field(default_factory=dict)
    scores: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    carried: dict[str, str] = field(default_factory=dict)  # the columns of --context and --by
    confident: tuple[str, ...] = ()  # of the scores, a predicted label and the confidence in it
    is_sample: bool = False

    @property
    def name(self) -> str:
        return self.table.name


def prediction_file(table: Table, options: ReadOptions, has_truth: bool = False) -> File:
    """The roles in a file of scores. With `has_truth`, the true labels should be there too."""
    file = _common_roles(table, options)
    confident = _confident(table, file.scores, options, has_truth)
    free = [column for column in file.scores if column not in confident]
    labels: Sequence[str] = []
    if len(file.scores) > 1:  # a lone "target", as in a submission, is a prediction
        labels = _label_column(table, free, options)
    if has_truth and not labels:
        labels = _label_columns(table, free, options)
        labels = labels if len(labels) < len(file.scores) else []
    scores = tuple(column for column in file.scores if column not in labels)
    if not scores and not file.carried:
        raise InputError(
            f"{table.name} has no column of scores, only {quoted(table.columns)}. "
            "Export it again with the predictions."
        )
    return replace(file, labels=tuple(labels), scores=scores, confident=confident)


def label_file(table: Table, options: ReadOptions) -> File:
    """The roles in the file of --labels, whose other columns do not matter."""
    file = _common_roles(table, options)
    free = list(file.scores)
    labels = _label_column(table, free, options)
    if not labels and options.target:
        table.require(options.target, "--target")
    labels = labels or (free if len(free) == 1 else _label_columns(table, free, options))
    if not labels:
        raise InputError(
            f'{table.name} has no column "target" or "label", and no one-hot columns. '
            f"Give --target one of its columns: {quoted(table.columns, 12)}."
            + " For several labels a row, pass --task multilabel."
            * (len(marked_columns(table, free)) > 1)
        )
    others = tuple(column for column in (*file.ignored, *free) if column not in labels)
    return replace(file, labels=tuple(labels), scores=(), ignored=others)


def sample_file(table: Table, options: ReadOptions) -> File:
    """The file of --sample-submission, whose ids may come first under any name."""
    first, *others = table.columns
    id_column = _id_column(table, table.columns, options.id)
    if id_column is None and others and table.text(first).is_unique().all():
        id_column = None if has_fractions(table, first) else first
    if not table.has_header or table.columns == [id_column]:
        raise InputError(
            f"{table.name} names no column for the results. "
            "Give --sample-submission a file with the header that the results should have."
        )
    return File(table, id_column, is_sample=True)


def _common_roles(table: Table, options: ReadOptions) -> File:
    """The id, the columns that options name and those left out; the rest count as scores."""
    named = {role: table.find(name) for role in EXTRAS if (name := getattr(options, role))}
    extras = {role: column for role, column in named.items() if column}
    carried = {name: own for name in (*options.context, *options.by) if (own := table.find(name))}
    used = {*extras.values(), *carried.values()}
    ignored = [own for name in options.ignore if (own := table.find(name)) and own not in used]
    folds = [column for column in table.columns if _FOLD.fullmatch(name_key(column))]
    target = table.find(options.target) if options.target else None
    taken = {*used, *ignored, *folds, target}
    id_column = _id_column(table, [c for c in table.columns if c not in taken], options.id)
    if id_column is None:  # the groups or the times may be the ids as well
        id_column = next((c for c in sorted(used) if name_key(c) == "id"), None)
    free = [c for c in table.columns if c not in (id_column, *used, *ignored)]
    ignored += [c for c in free if c != target and (c in folds or _is_bookkeeping(table, c))]
    scores = tuple(column for column in free if column not in ignored)
    return File(table, id_column, (), extras, scores, tuple(ignored), carried)


def predicted_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """Those of the columns that are named as predicted labels are."""
    return [c for c in columns if _PREDICTED.fullmatch(name_key(c)) and not has_fractions(table, c)]


def _confident(
    table: Table, free: Sequence[str], options: ReadOptions, has_truth: bool
) -> tuple[str, ...]:
    column = next((own for name in options.confidence if (own := table.find(name)) in free), None)
    if column is None:
        return ()
    others = [other for other in free if other != column]
    if has_truth:
        truth = table.find(options.target or "target") or table.find("label")
        others = [other for other in others if other != truth]
    # Beside "prediction", a "label" is the truth.
    found = sorted(predicted_columns(table, others), key=lambda other: name_key(other) == "label")
    if not found and len(others) == 1 and name_key(others[0]) not in ("target", options.target):
        found = [other for other in others if not has_fractions(table, other)]
    return (found[0], column) if found else ()


def may_tie_rows(column: str) -> bool:
    """Whether a column is named as groups of rows are."""
    key = name_key(column)
    named = any(re.fullmatch(pattern, column) for pattern in _ID_NAMES)
    return bool(named or GROUP_NAMES.fullmatch(key)) and not _FOLD.fullmatch(key)


def _is_bookkeeping(table: Table, column: str) -> bool:
    named_so = column in _ROW_COUNTERS or any(re.fullmatch(p, column) for p in _ID_NAMES[:2])
    named_so |= column.endswith(("Id", "ID")) and bool(GROUP_NAMES.fullmatch(column.lower()))
    unused = column.startswith("(column ") and table.frame[column].null_count() == len(table)
    return unused or (named_so and not has_fractions(table, column))


def _id_column(table: Table, free: list[str], wanted: str | None) -> str | None:
    if wanted and (column := table.find(wanted)):
        return column
    for pattern in _ID_NAMES:
        found = [column for column in free if re.fullmatch(pattern, column)]
        if len(found) > 1:
            raise InputError(
                f"{table.name} has several columns that may be its ids: {quoted(found)}. "
                "Name the right one with --id."
            )
        if found:
            return found[0]
    if not table.has_header and len(free) > 1 and _could_be_ids(table, free[0]):
        return free[0]
    return None


def _could_be_ids(table: Table, column: str) -> bool:
    cells = table.frame[column]
    return cells.dtype == pl.String and cells.is_unique().all() and not has_fractions(table, column)


def _label_column(table: Table, free: list[str], options: ReadOptions) -> list[str]:
    if options.target and (column := table.find(options.target)) in free:
        return [column]
    found = [column for column in free if name_key(column) in LABEL_NAMES]
    # "target" may also be the name of a score, or of a class.
    if options.task not in ("regression", "ordinal"):
        found = [column for column in found if not _mostly_fractions(table, column)]
    if len(found) > 1:
        raise InputError(
            f"{table.name} has both {quoted(found)}. Name the true labels with --target."
        )
    return found


def _label_columns(table: Table, free: list[str], options: ReadOptions) -> list[str]:
    if options.task == "multilabel":
        # JSON Lines gives each place in a list a column.
        listed = [c for c in free if re.fullmatch(r".+:\d+", c) and not table.is_numeric(c)]
        return listed or marked_columns(table, free)
    return [] if options.has_target else one_hot_columns(table, free)


def marked_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """The columns of zeros and ones."""
    return [
        column
        for column in columns
        if not table.frame[column].dtype.is_nested()
        and table.text(column).head(1000).str.to_lowercase().is_in(ZEROS_AND_ONES).all()
    ]


def one_hot_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """The columns of zeros and ones, if nearly every row has a single 1 among them."""
    found = marked_columns(table, columns)
    if len(found) < 2 or (one_hot_matrix(table, found).sum(axis=1) == 1).mean() < 0.9:
        return []
    return found


def one_hot_matrix(table: Table, columns: Sequence[str]) -> np.ndarray:
    ones = [table.text(c).str.to_lowercase().is_in(_ONES) for c in columns]
    return np.column_stack([cells.fill_null(False).to_numpy() for cells in ones])


def _fraction_share(table: Table, column: str) -> float:
    values = table.slice(0, 10_000).numbers(column, strict=False)
    return float((np.floor(values) < values).mean())


def has_fractions(table: Table, column: str) -> bool:
    return _fraction_share(table, column) > 0


def _mostly_fractions(table: Table, column: str) -> bool:
    return _fraction_share(table, column) > 0.5
