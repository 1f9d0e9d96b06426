"""The formats whose cells have types: Parquet, Excel and NumPy."""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import fastexcel
import numpy as np
import polars as pl

from fusewise.files.tables._cells import Table, inner_column
from fusewise.files.tables._header import SAMPLE_ROWS, column_names, find_header, has_number
from fusewise.files.tables._limits import check_expansion, check_shape
from fusewise.runtime._errors import InputError, quoted

_SHEET_CELLS = 50_000_000  # the reader holds the whole rectangle, however empty
_LIKELY_SOURCES = 100
_AXES = ("classes", "sources")


def parquet_parts(path: Path, part_bytes: int | None) -> Iterator[Table]:
    name, whole = str(path), part_bytes is None
    # Without this, Polars fails on a zone such as +05:30, which is valid and which pandas writes.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    stored = scan.collect_schema().names()
    height = scan.select(pl.len()).collect().item()
    check_shape(name, height if whole else 0, len(stored))
    if whole:  # a bit a cell: only a file of repeats is smaller
        check_expansion(name, path.stat().st_size, height * len(stored))
    names = column_names(name, stored)
    step = max(1, height if part_bytes is None else part_bytes // max(1, 8 * len(names)))
    for start in range(0, max(1, height), step):
        frame = with_names(map(_in_utc, scan.slice(start, step).collect(engine="in-memory")), names)
        yield Table(name, frame, np.arange(start + 1, start + 1 + frame.height))


def _in_utc(cells: pl.Series) -> pl.Series:
    kind = cells.dtype
    if isinstance(kind, pl.Datetime) and (kind.time_zone or "").startswith(("+", "-")):
        return cells.to_physical().cast(pl.Datetime(kind.time_unit, "UTC"))
    return cells


def numpy_parts(path: Path, part_bytes: int | None) -> Iterator[Table]:
    name = str(path)
    with path.open("rb") as file:
        _refuse_pickled(name, file)
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    check_array(name, array, part_bytes is None)
    width = len(array.dtype.names or ()) or array[:1].size
    step = max(1, len(array) if part_bytes is None else part_bytes // max(1, 8 * width))
    for start in range(0, len(array) if width else 0, step):
        # Mapping the file anew lets go of the pages that were read.
        rows = np.load(path, mmap_mode="r", allow_pickle=False)[start : start + step]
        yield array_table(name, rows, start)


def is_npz(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return all(member.endswith(".npy") for member in archive.namelist())
    except zipfile.BadZipFile:
        return path.suffix.lower() == ".npz"


def npz_parts(path: Path) -> Iterator[Table]:
    """Arrays of the same rows. Those called "classes" and "sources" name the others' axes."""
    name, arrays = str(path), {}
    with zipfile.ZipFile(path) as archive:
        check_expansion(name, path.stat().st_size, sum(m.file_size for m in archive.infolist()))
        for member in archive.namelist():
            key = member.removesuffix(".npy")
            with archive.open(member) as file:
                _refuse_pickled(f"{name}, {quoted([key])},", file)
                file.seek(0)
                array = np.lib.format.read_array(file, allow_pickle=False)
            if array.ndim:  # a single number, such as a score or a seed, is no column
                check_array(f"{name}, {quoted([key])},", array, True)
                arrays[key] = array
    axes = {key: arrays.pop(key).astype(str).tolist() for key in _AXES if key in arrays}
    if len({len(array) for array in arrays.values()}) > 1:
        shapes = ", ".join(f"{quoted([key])} {arrays[key].shape}" for key in list(arrays)[:8])
        raise InputError(
            f"{name} holds arrays that differ in rows: {shapes}. "
            "Save the training rows and the test rows in files of their own."
        )
    if len(arrays) == 1 and not axes:
        yield array_table(name, arrays.popitem()[1])
    elif arrays:
        yield _arrays_table(name, arrays, 0, **axes)


def _refuse_pickled(name: str, file: IO[bytes]) -> None:
    if re.search(rb"'\|?O\d*'", file.read(4096)[10:].partition(b"\n")[0]):
        raise InputError(
            f"{name} holds pickled Python objects, which could run code and are never read. "
            "Save it again with array.astype(float), or astype(str) for ids and labels."
        )


def check_array(name: str, array: np.ndarray, whole: bool) -> None:
    fields = array.dtype.names
    if array.ndim not in ((1,) if fields else (1, 2, 3)) or array.dtype.kind == "c":
        raise InputError(
            f"{name} holds an array of {array.dtype} with shape {array.shape}. "
            "Save rows × classes, rows × sources, or rows × sources × classes."
        )
    if array.ndim == 3 and array.shape[1] > max(len(array), _LIKELY_SOURCES):
        raise InputError(
            f"{name} has the shape {array.shape}, which seems to be sources × rows × classes. "
            "Save rows × sources × classes, as np.stack(the_list, axis=1) gives."
        )
    check_shape(name, len(array) if whole else 0, len(fields or ()) or array[:1].size)


def array_table(name: str, rows: np.ndarray, start: int = 0) -> Table:
    if rows.ndim == 3:
        return _arrays_table(name, {"source": rows}, start)
    if rows.dtype.names:
        return _arrays_table(name, {key: rows[key] for key in rows.dtype.names}, start)
    columns = rows.T if rows.ndim == 2 else [rows]
    table = _arrays_table(name, {str(n): column for n, column in enumerate(columns)}, start)
    return replace(table, has_header=False)


def _arrays_table(
    name: str,
    arrays: dict[str, np.ndarray],
    start: int,
    classes: Sequence[str] = (),
    sources: Sequence[str] = (),
) -> Table:
    def names(given: Sequence[str], count: int, otherwise: Iterable[object]) -> Sequence[str]:
        if given and not len(given) == len(set(map(str, given))) == count:
            raise InputError(f"{name} has the names {quoted(given)} for {count}. Name each once.")
        return tuple(map(str, given or otherwise))

    columns, nested = {}, {}
    for key, array in arrays.items():
        if array.ndim == 1 or array.shape[1:] == (1,):
            columns[key] = array.ravel()
            continue
        count, width = array.shape[1], array.shape[-1]
        blocks, axis = {key: array}, sources or classes
        if array.ndim == 3:
            outers = names(sources, count, (f"{key} {n + 1}" for n in range(count)))
            blocks, axis = dict(zip(outers, array.swapaxes(0, 1), strict=True)), classes
        for outer, block in blocks.items():
            nested[outer] = keys = tuple(names(axis, width, range(width)))
            columns |= {inner_column(outer, name): block[:, n] for n, name in enumerate(keys)}
    check_shape(name, 0, len(columns))
    frame = pl.DataFrame({key: _native(column) for key, column in columns.items()})
    return Table(name, frame, np.arange(frame.height) + start + 1, nested=nested)


def _native(column: np.ndarray) -> np.ndarray:
    kind = column.dtype.kind
    native = {"f": np.float64, "S": np.str_}.get(kind, column.dtype.newbyteorder("="))
    return np.array(column, dtype=native)


def excel_parts(path: Path) -> Iterator[Table]:
    """The first visible sheet with a table, as a cover sheet has none."""
    name = str(path)
    if zipfile.is_zipfile(path):
        _check_workbook(path)
    book = fastexcel.read_excel(path.read_bytes())
    starts = {}
    for title in book.sheet_names:
        sheet = book.load_sheet(
            title, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string"
        )
        if sheet.visible == "visible" and sheet.height and sheet.width:
            starts[title] = [[(c or "").strip() for c in row] for row in sheet.to_polars().rows()]
            if sum(map(has_number, starts[title])) > 2:
                break
    else:
        if not starts:
            raise InputError(f"{name} is empty. Export it again.")
        title = max(starts, key=lambda title: sum(map(any, starts[title])))
    header = find_header(name, starts[title])
    load = partial(book.load_sheet, title, header_row=None, skip_rows=header.first_row)
    columns = list(load(schema_sample_rows=None).to_polars())
    if any(cells.dtype == pl.String for cells in columns):
        columns = list(map(_exact, columns, load(dtypes="float").to_polars()))
    frame = with_names(columns, [*header.names, *[None] * len(columns)][: len(columns)])
    notes = [f"sheet {quoted([title])}"] if len(book.sheet_names) > 1 else []
    positions = np.arange(frame.height) + header.first_row + 1
    yield Table(name, frame, positions, has_header=header.present, notes=(*notes, *header.notes))


def _exact(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """In a column with some text, the library rounds the numbers to nine decimals."""
    if cells.dtype != pl.String:
        return cells
    is_rounded = (cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(is_rounded, cells)


def _check_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if not any(m.filename.startswith("xl/") or m.filename == "content.xml" for m in members):
            raise InputError(
                f"{path} is a zip archive of {quoted(archive.namelist(), 3)}, not a table. "
                "Unpack it, and give the files inside."
            )
        check_expansion(str(path), path.stat().st_size, sum(m.file_size for m in members))
        for member in members:
            if member.filename.startswith("xl/worksheets/") and member.filename.endswith(".xml"):
                _check_extent(path, archive.read(member))


def _check_extent(path: Path, sheet: bytes) -> None:
    """One stray cell far from the table would take all of memory."""
    cell = r"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["']([A-Za-z]+\d{1,9})["'](?:[^>]*[^/])?>"""
    cells = pl.Series([sheet.decode(errors="replace")]).str.extract_all(cell)[0].str.extract(cell)
    if cells.is_empty():
        return
    height = cells.str.extract(r"(\d+)").cast(pl.Int64).max()
    last = max(cells.str.extract(r"(\D+)").unique(), key=lambda column: (len(column), column))
    width = sum((ord(letter) - 64) * 26**n for n, letter in enumerate(reversed(last.upper())))
    if width * height > _SHEET_CELLS:
        raise InputError(
            f"{path} has a sheet that reaches to {last[:9]}{height}, and the limit is "
            f"{_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
        )


def with_names(columns: Iterable[pl.Series], names: Sequence[str | None]) -> pl.DataFrame:
    named = zip(names, columns, strict=True)
    return pl.DataFrame([c.alias(name or f"(column {n})") for n, (name, c) in enumerate(named, 1)])
