"""A table of features with a target column, for the commands that train models."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.data._keys import usual_spellings
from fusewise.data._roles import ID_FORMS, TARGET_NAMES
from fusewise.files.sources._columns import Column, repeating_ids, settles
from fusewise.files.sources._truth import (
    amounts_in,
    label_names,
    marks_in,
    parted_lists,
    respellings,
)
from fusewise.files.tables._cells import Table, name_key
from fusewise.files.tables._ids import ids_in
from fusewise.files.tables._limits import check_class_count
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._reading import read_table
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.tasks._amounts import Amounts
from fusewise.tasks._classes import Classes
from fusewise.tasks._labels import LabelSets
from fusewise.tasks._task import Task

_FEW_CLASSES = 20
_MOSTLY = 0.9
_FEW_SLIPS = 3


@dataclass(frozen=True)
class Dataset:
    """Features (Float64 or String, with null for an empty cell), and ids as text.

    `y` is classes or grades as text, amounts, or a frame of 0 and 1 with a column for each label.
    """

    name: str
    X: pl.DataFrame
    y: Any
    target: str
    ids: pl.Series | None = None  # named as in the file
    groups: Labels | None = None
    ignored: tuple[str, ...] = ()  # the names in `ignore` that the table has
    notes: tuple[str, ...] = ()  # on what was mended or guessed
    task: type[Task] = Classes


def dataset_name(path: PathLike) -> str:
    """A file's name without its format's endings: `adult` for `adult.csv.gz`."""
    return Path(Path(path).name.removesuffix(".gz")).stem


def read_dataset(
    path: PathLike,
    target: str | Sequence[str] | None = None,
    *,
    task: type[Task] | None = Classes,
    id_column: str | None = None,
    group: str | None = None,
    ignore: Collection[str] = (),
    by_name: bool = False,
) -> Dataset:
    """Read a training table. The id, the group and those of `ignore` it has are not features.

    Without a `task`, several targets are labels, and one that is continuous is amounts.
    `by_name` sorts the features, so that the order of the columns cannot sway a random model.
    """
    table = read_table(path)
    named = [target] if isinstance(target, str) else target or ()
    targets = list(dict.fromkeys(_target_column(table, name) for name in named))
    targets = targets or [_target_column(table, None)]
    target, task = targets[0], task or _task_of(table, targets)
    y, notes = _truth(table, targets, task)
    if group is not None:
        group = table.require(group, "--group")
    elif found := repeating_ids(table, [id_column, *ignore, *targets], target):
        group = found[0]
        notes.append(
            f"Rows are grouped by {quoted([group])}, an id that repeats. If it is a feature, "
            "rename it."
        )
    id_column = _id_column(table, id_column, taken=(*targets, group))
    apart = {*targets, group, id_column, *map(table.find, ignore)}
    features = [_feature(table, c).alias(c) for c in table.columns if c not in apart]
    if by_name:
        features.sort(key=lambda feature: name_key(feature.name))
    if not features:
        raise InputError(f'{table.name} has no column to learn "{target}" from. Add the features.')
    for feature in features:
        if len(targets) == 1:  # a rare label among several is 0 for most names
            _refuse_leak(table, feature, target, group)
    return Dataset(
        dataset_name(path),
        pl.DataFrame(features),
        y,
        ", ".join(targets),
        None if id_column is None else _ids(table, id_column),
        None if group is None else _groups(table, group),
        tuple(filter(table.find, ignore)),
        (*table.notes, *notes),
        task,
    )


def check_ignored(ignore: Collection[str], datasets: Sequence[Dataset]) -> None:
    """A mistyped name would leave its column among the features."""
    if unknown := [name for name in ignore if not any(name in d.ignored for d in datasets)]:
        raise InputError(
            f"--ignore names {quoted(unknown)}, which is no column. The features of "
            f"{datasets[0].name} are {quoted(datasets[0].X.columns, 12)}."
        )


def read_features(path: PathLike, like: Dataset) -> tuple[pl.DataFrame, pl.Series | None]:
    """Read a test table's features, by the names and types of the training table, and its ids."""
    table = read_table(path)
    id_column = None if like.ids is None else like.ids.name
    wanted = like.X.columns if id_column is None else [id_column, *like.X.columns]
    found = {name: column for name in wanted if (column := table.find(name)) is not None}
    if missing := [name for name in wanted if name not in found]:
        raise InputError(
            f"{table.name} lacks the column(s) {quoted(missing)} of the training table. "
            "Export both tables with the same columns."
        )
    X = pl.DataFrame(
        (Table.text if dtype == pl.String else _numbers)(table, found[name]).alias(name)
        for name, dtype in like.X.schema.items()
    )
    return X, None if id_column is None else _ids(table, found[id_column]).alias(id_column)


def _target_column(table: Table, name: str | None) -> str:
    if name is not None:
        return table.require(name, "--target")
    usual = [column for column in map(table.find, TARGET_NAMES) if column is not None]
    if len(usual) > 1:
        raise InputError(f"{table.name} has the columns {quoted(usual)}. Choose one with --target.")
    return usual[0] if usual else table.require(TARGET_NAMES[0], "--target")


def _task_of(table: Table, targets: list[str]) -> type[Task]:
    if len(targets) > 1:
        return LabelSets
    is_numeric = table.is_numeric(targets[0])
    return Amounts if is_numeric and _is_continuous(table, targets[0]) else Classes


def _truth(table: Table, targets: list[str], task: type[Task]) -> tuple[Any, list[str]]:
    """With a line on anything that was mended."""
    if task.has_chances and not task.has_rivals:
        return _marks(table, targets), []
    if len(targets) > 1:
        raise InputError(f"Several targets are labels of 0 and 1, not {task.title}. Give one.")
    if "intervals" in task.features:
        return amounts_in(table, targets[0]).to_numpy(), []
    y, notes = _labels(table, targets[0])
    return y.to_numpy().astype(str), notes


def _marks(table: Table, targets: list[str]) -> pl.DataFrame:
    if len(targets) > 1:
        names, marks = label_names(targets), marks_in(table, targets)
    else:
        codes, lists = parted_lists(table, targets)
        names = sorted(set().union(*lists))
        check_class_count(f"{table.name}, column {quoted(targets)},", len(names), "labels")
        marks = np.array([np.isin(names, row) for row in lists])[codes]
        if max(map(len, lists)) < 2:
            raise InputError(
                f"{table.name}, column {quoted(targets)}, holds no lists of labels. For columns "
                "of 0 and 1, repeat --target for each."
            )
    return pl.DataFrame(marks.astype(np.int8), schema=list(names), orient="row")


def _labels(table: Table, target: str) -> tuple[pl.Series, list[str]]:
    """Each class in its commonest spelling, and a line if it has others."""
    cells = table.filled(target, "label")
    usual = usual_spellings(dict(cells.rename("cell").value_counts().rows()))
    y = cells.replace_strict(usual)
    _check_classes(table, target, y)
    note = respellings(usual)
    return y, [f"Among the labels, {note}."] if note else []


def _groups(table: Table, column: str) -> Labels:
    """A row without a group is one of its own."""
    return (
        table.text(column)
        .fill_null("row " + pl.Series(table.positions).cast(pl.String))
        .to_numpy()
        .astype(str)
    )


def _check_classes(table: Table, target: str, y: pl.Series) -> None:
    values = y.unique(maintain_order=True)
    place = f"{table.name}, column {quoted([target])}"
    if len(values) == 1:
        raise InputError(f"{place}: every row has the label {quoted(values)}. Add another class.")
    numeric = table.is_numeric(target)
    numbers = table.numbers(target) if numeric else np.zeros(len(y))
    if not np.isfinite(numbers).all():
        row = int(np.argmin(np.isfinite(numbers)))
        raise InputError(
            f"{table.place(row, target)}: {quoted([y[row]])} is not a label. "
            "Fill it in, or remove the row."
        )
    if _is_continuous(table, target):
        raise InputError(
            f"{place} looks {'continuous' if numeric else 'like names or free text'}: it has "
            f"{len(values):,} different values ({quoted(values, 3)}). Give --target a column "
            "of class labels, or cut this one into classes."
        )


def _is_continuous(table: Table, target: str) -> bool:
    """Or, if it is text, as varied."""
    count = table.text(target).n_unique()
    has_fractions = table.is_numeric(target) and (np.nan_to_num(table.numbers(target)) % 1).any()
    many, mostly_lone = count > _FEW_CLASSES, 4 * count > len(table)
    return bool((many and mostly_lone) or ((many or mostly_lone) and has_fractions))


def _id_column(table: Table, name: str | None, taken: Collection[str | None]) -> str | None:
    if name is not None:
        return table.require(name, "--id")
    free = [column for column in table.columns if column not in taken]
    for column in (c for pattern in ID_FORMS for c in free if re.fullmatch(pattern, c)):
        # A column such as store_id, with too few values to be groups, is a feature.
        is_key = table.text(column).is_unique().all() and not Column(column, table).fraction_share
        if is_key or name_key(column) == "id":
            return column
    return None


def _ids(table: Table, column: str) -> pl.Series:
    ids = ids_in(table, column)
    if not (first := ids.is_first_distinct()).all():
        row = int((~first).arg_true()[0])
        raise InputError(
            f"{table.place(row, column)}: the id {quoted([ids[row]])} occurs twice. "
            "Give each row its own id, or name the column with --group if it ties rows together."
        )
    return ids


def _feature(table: Table, column: str) -> pl.Series:
    share = 1.0 if table.cells(column).dtype.is_temporal() else table.numeric_share(column)
    if share == 1:
        return _numbers(table, column)
    if share > _MOSTLY:
        # Codes such as V57 beside 250 are many. A few words among measurements are slips.
        values, cells = table.numbers(column, strict=False), table.text(column)
        words = cells.filter(np.isnan(values)).drop_nulls()
        if words.n_unique() <= _FEW_SLIPS and len(np.unique(values)) > _FEW_CLASSES:
            table.numbers(column)  # names the cell
    return table.text(column)


def _numbers(table: Table, column: str) -> pl.Series:
    cells = table.cells(column)
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("ms").cast(pl.Float64)
    if cells.dtype.is_temporal():
        return cells.cast(pl.Duration("us")).cast(pl.Float64)
    values = table.numbers(column)
    if np.isinf(values).any():
        place = table.place(int(np.isinf(values).argmax()), column)
        raise InputError(f"{place}: the value is infinite. Correct the cell, or leave it empty.")
    return pl.Series(column, values, nan_to_null=True)


def _refuse_leak(table: Table, feature: pl.Series, target: str, group: str | None) -> None:
    """Names that recur, each with one label, let a model recognise rows instead of learning."""
    count = table.cells(feature.name).n_unique() if feature.dtype == pl.String else 0
    if not _FEW_CLASSES < count <= len(table) / 4 or not settles(table, feature.name, target):
        return
    if group is None or not settles(table, feature.name, group):
        raise InputError(
            f"{table.name}, column {quoted([feature.name])}: each of its values has one label, so "
            "it gives the label away. Name it with --group if it ties rows together, or leave it "
            "out with --ignore."
        )
