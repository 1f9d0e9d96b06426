"""Data frames and arrays, given in place of files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.files.tables._cells import Table
from fusewise.files.tables._header import column_names
from fusewise.files.tables._limits import check_shape
from fusewise.files.tables._paths import check_once, expand, one_file
from fusewise.files.tables._typed import array_table, check_array, with_names
from fusewise.runtime._errors import InputError

Input = Path | Table


def inputs(given: Any, role: str = "") -> list[Input]:
    """From paths, patterns or frames: one, several, or a dict of frames by the names to give them.

    A frame without a name is called after its `role` in messages, as in "train frame 2".
    """
    if isinstance(given, Mapping):
        return [frame_table(frame, str(name)) for name, frame in given.items()]
    is_one = _is_frame(given) or _is_path(given) or not isinstance(given, Iterable)
    items = [given] if is_one else list(given)
    found: list[Input] = []
    for number, item in enumerate(items, 1):
        name = f"{role} frame {'' if is_one else number}".strip()
        found += expand(item) if _is_path(item) else [frame_table(item, name)]
    if not found:
        raise InputError("No files are given. Check the pattern and the current folder.")
    check_once([item for item in found if isinstance(item, Path)])
    return found


def one_input(given: Any, role: str = "") -> Input:
    """A file that can be read, or a frame as a table."""
    if _is_path(given):
        return one_file(given)
    given = np.array(given, object) if isinstance(given, list | tuple) else given
    return frame_table(given, f"{role} frame".strip())


def _is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def _is_frame(given: Any) -> bool:
    kinds = Table | pl.DataFrame | pl.LazyFrame | pl.Series | np.ndarray
    return isinstance(given, kinds) or hasattr(given, "iloc")


def frame_table(frame: Any, name: str) -> Table:
    """The table that the frame or array would give if it were saved to a file."""
    if not _is_frame(frame):
        raise InputError(
            f"Got a {type(frame).__name__} in place of a file. Give a path, a pandas or Polars "
            "data frame, or an array."
        )
    if isinstance(frame, Table):
        return frame
    if isinstance(frame, np.ndarray):
        check_array(name, frame, whole=True)
        return array_table(name, np.array(frame.tolist()) if frame.dtype == object else frame)
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if len(frame.shape) == 1:
        frame = frame.to_frame(str(frame.name or "column"))
    check_shape(name, *frame.shape)
    names, columns = _of_pandas(frame) if hasattr(frame, "iloc") else (frame.columns, list(frame))
    cells = with_names(columns, column_names(name, names))
    return Table(name, cells, np.arange(cells.height) + 1)


def _of_pandas(frame: Any) -> tuple[list[str], list[pl.Series]]:
    """Its index leads: under its name if no column has that, and else as an unnamed one."""
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    columns = [frame.iloc[:, place] for place in range(len(names))]
    levels = frame.index.names
    if any(level is None or str(level) in names for level in levels):
        names, columns = ["", *names], [frame.index.to_flat_index(), *columns]
    else:
        names = [*map(str, levels), *names]
        columns = [*map(frame.index.get_level_values, range(len(levels))), *columns]
    return names, [_series(column) for column in columns]


def _series(column: Any) -> pl.Series:
    """Polars' own conversion would need PyArrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return pl.Series(column.to_numpy().astype("datetime64[us]"))
    gaps = np.asarray(column.isna()).tolist()
    cells = [None if is_gap else cell for cell, is_gap in zip(column.tolist(), gaps, strict=True)]
    if _holds_lists(cells):
        lists = [None if cell is None else list(map(str, cell)) for cell in cells]
        return pl.Series(lists, dtype=pl.List(pl.String))
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _holds_lists(cells: list[Any]) -> bool:
    kinds = set(map(type, cells)) - {type(None)}
    return bool(kinds) and kinds <= {list, set, np.ndarray}
