"""What each column holds, and so which hold a file's ids, its truth and its scores."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fusewise.data._roles import FOLD_NAMES, GROUP_NAMES, ID_FORMS, TARGET_NAMES, is_named, named
from fusewise.files.sources._options import ReadOptions
from fusewise.files.tables._cells import INDEX, Table, name_key
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError, quoted

ROWS_TO_TELL = 20
ONES, ZEROS = ("1", "1.0", "1,0", "true"), ("0", "0.0", "0,0", "false")

_PREDICTED = re.compile(r"(y_?)?(pred(icted|iction)?|hat)(_?(label|class))?|label|class")
_ROW_COUNTERS = ("index", "level_0")  # what pandas' reset_index leaves
_SAMPLE_CELLS = 2_000_000
_FEWEST_GROUPS = 5


@dataclass(frozen=True)
class Column:
    """Facts about the first rows of a column, each found when it is first needed."""

    name: str
    head: Table

    @cached_property
    def text(self) -> pl.Series:
        """The cells that are not empty."""
        return self.head.text(self.name).drop_nulls()

    @cached_property
    def n_distinct(self) -> int:
        return self.text.n_unique()

    @cached_property
    def numeric_share(self) -> float:
        return self.head.numeric_share(self.name)

    @cached_property
    def fraction_share(self) -> float:
        values = self.head.numbers(self.name, strict=False)
        return float((np.floor(values) < values).mean())

    @cached_property
    def is_marks(self) -> bool:
        """Whether it holds only zeros and ones."""
        if self.head.frame[self.name].dtype.is_nested() or self.text.is_empty():
            return False
        return self.text.head(1000).str.to_lowercase().is_in(ONES + ZEROS).all()

    @property
    def is_predicted_label(self) -> bool:
        return bool(_PREDICTED.fullmatch(name_key(self.name))) and not self.fraction_share


def describe(table: Table) -> dict[str, Column]:
    head = table.slice(0, max(ROWS_TO_TELL, _SAMPLE_CELLS // table.frame.width))
    return {name: Column(name, head) for name in table.columns}


class FoldFiles(NamedTuple):
    """Files whose names differ only in a number, and the name that is left without it."""

    name: str
    files: tuple[int, ...]
    numbers: tuple[int, ...]
    is_worded: bool  # whether the names call the number a fold


@dataclass(frozen=True)
class File:
    """A table and the part that each column plays. `number` is its place among the files."""

    number: int
    table: Table
    facts: dict[str, Column]
    id: str | None
    labels: tuple[str, ...] = ()  # several are one-hot, or mark several labels
    scores: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    carried: tuple[str, ...] = ()
    confident: tuple[str, ...] = ()  # of the scores, a predicted label and the confidence in it
    is_sample: bool = False
    stack: FoldFiles | None = None  # the folds that it is put end to end with

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def gaps(self) -> Ints:
        """The rows after which the file has empty ones."""
        return np.flatnonzero(np.diff(self.table.positions) > 1)

    def values(self, columns: Sequence[str]) -> Floats:
        """The first rows × `columns`."""
        return self.facts[columns[0]].head.matrix(columns)

    def filter(self, kept: Bools) -> "File":
        return replace(self, table=self.table.filter(kept))

    def emptied(self) -> "File":
        return replace(self, table=replace(self.table, frame=self.table.frame.clear()), facts={})

    def marked(self, columns: Sequence[str]) -> list[str]:
        return [column for column in columns if self.facts[column].is_marks]

    def one_hot(self, columns: Sequence[str]) -> list[str]:
        """The columns of zeros and ones, if nearly every row has a single 1 among them."""
        found = self.marked(columns)
        if len(found) < 2 or (ones_in(self.facts[found[0]].head, found).sum(1) == 1).mean() < 0.9:
            return []
        return found


def ones_in(table: Table, columns: Sequence[str]) -> np.ndarray:
    ones = [table.text(column).str.to_lowercase().is_in(ONES) for column in columns]
    return np.column_stack([cells.fill_null(False).to_numpy() for cells in ones])


def prediction_file(number: int, table: Table, options: ReadOptions, has_truth: bool) -> File:
    """The roles in a file of scores. With `has_truth`, the true labels should be there too."""
    file = _common_roles(number, table, options)
    confident = _confident(file, options, has_truth)
    free = [column for column in file.scores if column not in confident]
    # A lone "target", as in a submission, is a prediction.
    labels = _label_column(file, free, options) if len(file.scores) > 1 else []
    if has_truth and not labels:
        labels = _label_columns(file, free, options)
        labels = labels if len(labels) < len(file.scores) else []
    scores = tuple(column for column in file.scores if column not in labels)
    if not scores and not any(map(table.find, (*options.context, *options.by))):
        raise InputError(
            f"{table.name} has no column of scores, only {quoted(table.columns)}. "
            "Export it again with the predictions."
        )
    return replace(file, labels=tuple(labels), scores=scores, confident=confident)


def label_file(number: int, table: Table, options: ReadOptions) -> File:
    """The roles in the file of --labels, whose other columns do not matter."""
    file = _common_roles(number, table, options)
    free = list(file.scores)
    labels = _label_column(file, free, options)
    if not labels and options.target and (table.has_header and len(free) != 1):
        table.require(options.target, "--target")
    labels = labels or (free if len(free) == 1 else _label_columns(file, free, options))
    if not labels:
        raise InputError(
            f'{table.name} has no column "target" or "label", and no one-hot columns. Give '
            f"--target one of its columns, {quoted(table.columns, 12)}, or for several labels a "
            "row pass --task multilabel."
        )
    others = tuple(column for column in (*file.ignored, *free) if column not in labels)
    return replace(file, labels=tuple(labels), scores=(), ignored=others)


def sample_file(table: Table, options: ReadOptions) -> File:
    """The file of --sample-submission, whose ids may come first under any name."""
    facts, (first, *others) = describe(table), table.columns
    id_column = _id_column(facts, table.columns, options.id)
    if id_column is None and others and _could_be_ids(facts[first]):
        id_column = first
    if not table.has_header or table.columns == [id_column]:
        raise InputError(
            f"{table.name} names no column for the results. "
            "Give --sample-submission a file with the header that the results should have."
        )
    return File(0, table, facts, id_column, is_sample=True)


def _common_roles(number: int, table: Table, options: ReadOptions) -> File:
    """The id, the columns that options name and those left out; the rest count as scores."""
    facts = describe(table)
    carried = tuple(filter(None, map(table.find, options.carried)))
    ignored = [c for c in map(table.find, options.ignore) if c and c not in carried]
    target = table.find(options.target) if options.target else None
    free = [c for c in table.columns if c not in (*carried, *ignored)]
    folds = named(FOLD_NAMES, free)
    id_column = _id_column(facts, [c for c in free if c not in (*folds, target)], options.id)
    if id_column is None:  # the groups or the times may be the ids as well
        id_column = next((column for column in carried if name_key(column) == "id"), None)
    for column in free:
        if column not in (id_column, target) and (column in folds or _is_no_score(facts[column])):
            ignored.append(column)
    scores = tuple(column for column in free if column != id_column and column not in ignored)
    return File(number, table, facts, id_column, (), scores, tuple(ignored), carried)


def _is_no_score(column: Column) -> bool:
    name = column.name
    if name.startswith("(column "):
        return column.head.frame[name].null_count() == len(column.head)
    is_id = any(re.fullmatch(pattern, name) for pattern in ID_FORMS[:2])
    is_id |= name.endswith(("Id", "ID")) and is_named(GROUP_NAMES, name)
    return (is_id or name in _ROW_COUNTERS) and not column.fraction_share


def _id_column(facts: dict[str, Column], free: list[str], wanted: str | None) -> str | None:
    if not facts:
        return None
    table = next(iter(facts.values())).head
    if wanted and (column := table.find(wanted)):
        return column
    for pattern in ID_FORMS:
        found = [column for column in free if re.fullmatch(pattern, column)]
        if len(found) > 1:
            found = [column for column in found if _could_be_ids(facts[column])] or found
        if len(found) > 1:
            raise InputError(
                f"{table.name} has several columns that may be its ids: {quoted(found)}. "
                "Name the right one with --id."
            )
        if found:
            return found[0]
    if not table.has_header and len(free) > 1 and table.frame[free[0]].dtype == pl.String:
        return free[0] if _could_be_ids(facts[free[0]]) else None
    return None


def _could_be_ids(column: Column) -> bool:
    return column.n_distinct == len(column.head) and not column.fraction_share


def _confident(file: File, options: ReadOptions, has_truth: bool) -> tuple[str, ...]:
    column = next((c for c in map(file.table.find, options.confidence) if c in file.scores), None)
    if column is None:
        return ()
    truth = file.table.find(options.target or "target") or file.table.find("label")
    others = [c for c in file.scores if c != column and not (has_truth and c == truth)]
    found = [other for other in others if file.facts[other].is_predicted_label]
    found.sort(key=lambda other: name_key(other) == "label")  # beside "prediction", it is truth
    if not found and len(others) == 1 and name_key(others[0]) not in ("target", options.target):
        found = [other for other in others if not file.facts[other].fraction_share]
    return (found[0], column) if found else ()


def _label_column(file: File, free: list[str], options: ReadOptions) -> list[str]:
    if options.target and (column := file.table.find(options.target)) in free:
        return [column]
    found = [column for column in free if name_key(column) in TARGET_NAMES]
    if options.kind.has_chances:  # then "target" may also be the name of a score, or of a class
        found = [column for column in found if file.facts[column].fraction_share <= 0.5]
    if len(found) > 1:
        raise InputError(
            f"{file.name} has both {quoted(found)}. Name the true labels with --target."
        )
    return found


def _label_columns(file: File, free: list[str], options: ReadOptions) -> list[str]:
    if options.kind.has_rivals:
        return file.one_hot(free)
    if not options.kind.has_chances:
        return []
    # JSON Lines gives each place in a list a column.
    listed = [c for c in free if re.fullmatch(r".+:\d+", c) and file.facts[c].numeric_share < 1]
    return listed or file.marked(free)


def repeating_ids(table: Table, taken: Collection[str | None], truth: str | None) -> list[str]:
    """The ids that tie rows together, as a patient's does.

    First comes the one to group by: that whose groups hold those of the others.
    """
    taken = {*(table.find(name) for name in taken if name), truth, INDEX}
    found = [c for c in table.columns if c not in taken and _ties_rows(table, c, truth)]
    widest = [c for c in found if all(settles(table, other, c) for other in found)]
    people = named(GROUP_NAMES, found)
    if found and not widest and len(people) != 1:
        raise InputError(
            f"{table.name}: the ids in {quoted(found)} all repeat. Name the one that ties rows "
            "together with --group, or leave them out with --ignore."
        )
    return list(dict.fromkeys([*widest, *people, *found]))


def _ties_rows(table: Table, name: str, truth: str | None) -> bool:
    is_group = is_named(GROUP_NAMES, name)
    is_id = any(re.fullmatch(pattern, name) for pattern in ID_FORMS[1:])
    if not (is_group or is_id) or is_named(FOLD_NAMES, name):
        return False
    if table.frame[name].dtype.is_nested() or (column := Column(name, table)).fraction_share:
        return False
    if truth and settles(table, name, truth) and settles(table, truth, name):
        return False  # the class under another name
    # If it is a table's only id and seldom repeats, those rows are more likely duplicates.
    n_ids = sum(any(re.fullmatch(p, other) for p in ID_FORMS) for other in table.columns)
    most = len(column.text) - 1 if is_group or n_ids > 1 else 0.9 * len(column.text)
    return _FEWEST_GROUPS <= column.n_distinct <= most


def settles(table: Table, first: str, second: str) -> bool:
    """Whether rows that agree in the first column always agree in the second."""
    pairs = pl.DataFrame({"first": table.cells(first), "second": table.cells(second)}).drop_nulls()
    return pairs.n_unique() == pairs["first"].n_unique()
