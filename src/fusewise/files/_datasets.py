"""A table of features with a target column, for the commands that train models."""

import re
import unicodedata
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fusewise.files.sources._roles import _ID_NAMES, GROUP_NAMES, LABEL_NAMES, has_fractions
from fusewise.files.tables._cells import name_key
from fusewise.files.tables._reading import PathLike, Table, read_table
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

_FEW_CLASSES = 20
_MOSTLY = 0.9


@dataclass(frozen=True)
class Dataset:
    """Features (Float64 or String, with null for an empty cell), and labels and ids as text."""

    name: str
    X: pl.DataFrame
    y: Labels
    target: str
    ids: pl.Series | None = None  # named as in the file
    groups: Labels | None = None


def dataset_name(path: PathLike) -> str:
    """A file's name without its format's endings: `adult` for `adult.csv.gz`."""
    return Path(Path(path).name.removesuffix(".gz")).stem


def read_dataset(
    path: PathLike,
    target: str | None = None,
    *,
    id_column: str | None = None,
    group: str | None = None,
    ignore: Collection[str] = (),
    by_name: bool = False,
) -> Dataset:
    """Read a training table. The id, the group and those of `ignore` it has are not features.

    `by_name` sorts the features, so that the order of the columns cannot sway a random model.
    """
    table = read_table(path)
    target = _target_column(table, target)
    y = table.filled(target, "label")
    _check_classes(table, target, y)
    _warn_of_spellings(table, target, y)
    group = None if group is None else table.require(group, "--group")
    id_column = _id_column(table, id_column, taken=(target, group))
    apart = {target, group, id_column, *map(table.find, ignore)}
    features = [_feature(table, column) for column in table.columns if column not in apart]
    if by_name:
        features.sort(key=lambda feature: name_key(feature.name))
    if not features:
        raise InputError(f'{table.name} has no column to learn "{target}" from. Add the features.')
    for feature in features:
        _warn_of_leak(table, feature, y, has_groups=group is not None)
    return Dataset(
        dataset_name(path),
        pl.DataFrame(features),
        y.to_numpy().astype(str),
        target,
        None if id_column is None else _ids(table, id_column),
        None if group is None else table.filled(group, "group").to_numpy().astype(str),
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
    usual = [column for column in map(table.find, LABEL_NAMES) if column is not None]
    if len(usual) > 1:
        raise InputError(f"{table.name} has the columns {quoted(usual)}. Choose one with --target.")
    return usual[0] if usual else table.require(LABEL_NAMES[0], "--target")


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
    many, mostly_lone = len(values) > _FEW_CLASSES, 4 * len(values) > len(y)
    if (many and mostly_lone) or ((many or mostly_lone) and (numbers % 1).any()):
        raise InputError(
            f"{place} looks {'continuous' if numeric else 'like names or free text'}: it has "
            f"{len(values):,} different values ({quoted(values, 3)}). Fusewise predicts classes: "
            "give --target a column of class labels, or cut this one into classes."
        )
    if numeric and len(np.unique(numbers)) < len(values):
        raise InputError(
            f"{place} spells one number in two ways, among {quoted(values.sort())}. "
            "Write each label in one way."
        )


def _warn_of_spellings(table: Table, target: str, y: pl.Series) -> None:
    """Only a warning, since "a" and "A" can be two classes."""
    commonest: dict[str, str] = {}
    for label, _ in y.rename("label").value_counts(sort=True).iter_rows():
        key = name_key(unicodedata.normalize("NFKC", label).rstrip(".,;:!?"))
        if key and commonest.setdefault(key, label) != label:
            warnings.warn(
                f"{table.place(int((y == label).arg_true()[0]), target)}: {quoted([label])} counts "
                f"as another class than {quoted([commonest[key]])}. If it is a slip, mend it.",
                FusewiseWarning,
                stacklevel=3,
            )
            return


def _id_column(table: Table, name: str | None, taken: Collection[str | None]) -> str | None:
    if name is not None:
        return table.require(name, "--id")
    free = [column for column in table.columns if column not in taken]
    for column in (c for pattern in _ID_NAMES for c in free if re.fullmatch(pattern, c)):
        # A column such as store_id, whose values repeat, is a feature.
        is_key = table.text(column).is_unique().all() and not has_fractions(table, column)
        if is_key or name_key(column) == "id":
            return column
    return None


def _ids(table: Table, column: str) -> pl.Series:
    ids = table.filled(column, "id")
    if not (first := ids.is_first_distinct()).all():
        row = int((~first).arg_true()[0])
        raise InputError(
            f"{table.place(row, column)}: the id {quoted([ids[row]])} occurs twice. "
            "Give each row its own id, or name the column with --group if it ties rows together."
        )
    return ids


def _feature(table: Table, column: str) -> pl.Series:
    share = 1.0 if table.frame[column].dtype.is_temporal() else table.numeric_share(column)
    if share == 1:
        return _numbers(table, column)
    if share > _MOSTLY:
        try:
            table.numbers(column)
        except InputError as error:
            warnings.warn(f"{error} Until then the column is read as text.", FusewiseWarning, 3)
    return table.text(column)


def _numbers(table: Table, column: str) -> pl.Series:
    cells = table.frame[column]
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("ms").cast(pl.Float64)
    if cells.dtype.is_temporal():
        return cells.cast(pl.Duration("us")).cast(pl.Float64)
    values = table.numbers(column)
    if np.isinf(values).any():
        place = table.place(int(np.isinf(values).argmax()), column)
        raise InputError(f"{place}: the value is infinite. Correct the cell, or leave it empty.")
    return pl.Series(column, values, nan_to_null=True)


def _warn_of_leak(table: Table, feature: pl.Series, y: pl.Series, has_groups: bool) -> None:
    """Names that recur let a model recognise rows instead of learning."""
    is_text, is_group = feature.dtype == pl.String, GROUP_NAMES.fullmatch(name_key(feature.name))
    count = feature.n_unique() if is_text or is_group else 0
    if not _FEW_CLASSES < count < len(y):
        return
    if (
        is_text
        and 4 * count <= len(y)
        and pl.DataFrame([feature.alias("x"), y.alias("y")]).n_unique() == count
    ):
        doubt = "each of its values has one label, so it gives the label away"
    elif is_group and not has_groups:
        doubt = "its values repeat, so a model may recognise them and look better than it is"
    else:
        return
    warnings.warn(
        f"{table.name}, column {quoted([feature.name])}: {doubt}. "
        "Name it with --group if it ties rows together.",
        FusewiseWarning,
        stacklevel=3,
    )
