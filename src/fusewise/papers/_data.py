"""The papers' data sets, from a folder or from OpenML."""

from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.datasets import fetch_openml

from fusewise.files._datasets import Dataset, dataset_name, read_dataset
from fusewise.runtime._errors import InputError, quoted, say

# Musk's molecule names give its label away.
_NOT_FEATURES = ("group", "molecule_name", "conformation_name")
_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".xlsx")
_USE_FILES = "give --data-dir a folder with the sets as NAME.csv, each with a column named target"


class _Source(NamedTuple):
    data_id: int
    rows: int
    features: int  # counted from the last: Musk and Oil spill begin with names or numbers of rows


OPENML = {
    "adult": _Source(1590, 48842, 14),
    "banknote": _Source(1462, 1372, 4),
    "blood_transfusion": _Source(1464, 748, 4),
    "electricity": _Source(151, 45312, 8),
    "ionosphere": _Source(59, 351, 34),
    "musk2": _Source(1116, 6598, 166),
    "oil_spill": _Source(311, 937, 48),
    "phoneme": _Source(1489, 5404, 5),
    "pima": _Source(37, 768, 8),
    "skin": _Source(1502, 245057, 3),
    "spambase": _Source(44, 4601, 57),
}


def load_sets(
    names: Sequence[str] | None, usual: Sequence[str], folder: Path | None
) -> list[Dataset]:
    """The named sets, or else as many of the paper's `usual` ones as can be had."""
    files = None if folder is None else _tables_in(folder)
    available = sorted(OPENML if files is None else files)
    wanted = list(dict.fromkeys(names or usual))
    if missing := [name for name in wanted if name not in available]:
        problem = (
            f"No OpenML source is known for {quoted(missing, 12)}"
            if folder is None
            else f"{folder} has no table named {quoted(missing, 12)}"
        )
        if names or missing == wanted:
            raise InputError(f"{problem}. Give --datasets some of {quoted(available, 20)}.")
        say(f"{problem}; going on without. For all, {_USE_FILES}.")
    return [
        fetch(name) if files is None else _read(name, files[name])
        for name in wanted
        if name in available
    ]


def _tables_in(folder: Path) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*")):
        if path.name.lower().endswith(_SUFFIXES):
            files.setdefault(dataset_name(path), []).append(path)
    if not files:
        raise InputError(f"{folder} is not a folder of tables. Leave it out, or {_USE_FILES}.")
    return files


def _read(name: str, paths: list[Path]) -> Dataset:
    if len(paths) > 1:
        raise InputError(f'{quoted(paths)} are each named "{name}". Keep one in the folder.')
    return read_dataset(paths[0], ignore=_NOT_FEATURES)


def fetch(name: str) -> Dataset:
    """Download a set, or take it from scikit-learn's cache."""
    source = OPENML[name]
    try:
        X, y = fetch_openml(data_id=source.data_id, as_frame=True, return_X_y=True, n_retries=1)
    except ImportError as error:
        raise InputError(
            f"Downloading needs pandas. Install fusewise[papers], or {_USE_FILES}."
        ) from error
    except (OSError, ValueError, EOFError, HTTPException) as error:
        raise InputError(
            f"{name} (OpenML {source.data_id}) could not be downloaded: {error}. "
            f"Check the connection, or {_USE_FILES}."
        ) from error
    if len(X) != source.rows or X.shape[1] < source.features:
        raise InputError(
            f"OpenML {source.data_id} has {len(X):,} rows and {X.shape[1]} features, but {name} "
            f"has {source.rows:,} and {source.features}. Instead, {_USE_FILES}."
        )
    features = pl.DataFrame(_series(X[column]) for column in X.columns[-source.features :])
    return Dataset(name, features, np.asarray(y, dtype=str), str(y.name))


def _series(column: Any) -> pl.Series:
    if column.dtype.kind in "biuf":
        return pl.Series(column.name, column.to_numpy(np.float64), nan_to_null=True)
    cells = zip(column, column.isna(), strict=True)
    return pl.Series(column.name, [None if gap else str(cell) for cell, gap in cells], pl.String)
