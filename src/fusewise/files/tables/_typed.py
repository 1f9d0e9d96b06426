"""The formats whose cells have types: Parquet, Excel and NumPy."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from fusewise.files.tables._cells import Table
from fusewise.files.tables._header import SAMPLE_ROWS, column_names, find_header, has_number
from fusewise.files.tables._limits import check_expansion, check_shape
from fusewise.runtime._errors import InputError, quoted

_SHEET_CELLS = 50_000_000  # the reader holds the whole rectangle, however empty


def parquet_parts(path: Path, part_bytes: int | None) -> Iterator[Table]:
    name, whole = str(path), part_bytes is None
    scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
    stored = scan.collect_schema().names()
    height = scan.select(pl.len()).collect().item()
    check_shape(name, height if whole else 0, len(stored))
    if whole:  # a bit a cell: only a file of repeats is smaller
        check_expansion(name, path.stat().st_size, height * len(stored))
    names = _named(column_names(name, stored))
    step = max(1, height if part_bytes is None else part_bytes // max(1, 8 * len(names)))
    for start in range(0, max(1, height), step):
        frame = scan.slice(start, step).collect(engine="in-memory")
        frame.columns = names
        yield Table(name, frame, np.arange(start + 1, start + 1 + frame.height))


def numpy_parts(path: Path, part_bytes: int | None) -> Iterator[Table]:
    name, whole = str(path), part_bytes is None
    with path.open("rb") as file:
        if re.search(rb"'\|?O\d*'", file.read(4096).partition(b"\n")[0]):
            raise InputError(
                f"{name} holds pickled Python objects, which could run code and are never read. "
                "Save it again with array.astype(float), or astype(str) for labels."
            )
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    fields = array.dtype.names
    if array.ndim not in ((1,) if fields else (1, 2)) or array.dtype.kind == "c":
        raise InputError(
            f"{name} holds an array of {array.dtype} with shape {array.shape}. "
            "Save one array of rows × classes per source, or one of rows × sources."
        )
    height, width = len(array), len(fields) if fields else array[:1].size
    check_shape(name, height if whole else 0, width)
    step = max(1, height if part_bytes is None else part_bytes // max(1, 8 * width))
    for start in range(0, height if width else 0, step):
        # Mapping the file anew lets go of the pages that were read.
        rows = np.load(path, mmap_mode="r", allow_pickle=False)[start : start + step]
        columns = [rows[f] for f in fields] if fields else rows.reshape(len(rows), -1).T
        names = fields or [str(number) for number in range(width)]
        frame = pl.DataFrame(dict(zip(names, map(_native, columns), strict=True)))
        positions = np.arange(start + 1, start + 1 + len(rows))
        yield Table(name, frame, positions, has_header=bool(fields))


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
    frame = book.load_sheet(
        title, header_row=None, skip_rows=header.first_row, schema_sample_rows=None
    ).to_polars()
    frame.columns = _named([*header.names, *[None] * frame.width][: frame.width])
    notes = [f"sheet {quoted([title])}"] if len(book.sheet_names) > 1 else []
    positions = np.arange(frame.height) + header.first_row + 1
    yield Table(name, frame, positions, has_header=header.present, notes=(*notes, *header.notes))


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


def _named(names: list[str | None]) -> list[str]:
    return [name or f"(column {number})" for number, name in enumerate(names, 1)]
