"""Checking the names of outputs, and writing tables."""

import gzip
import io
import os
import sys
import time
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import IO, cast

import polars as pl
from polars.io.plugins import register_io_source

from fusewise.files.tables._paths import PathLike, at_home, expand
from fusewise.runtime._atomic import atomic_write, is_stream
from fusewise.runtime._errors import InputError, quoted, say

_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_TEXT = 1_048_575, 16_384, 32_767
_NOT_WRITTEN = {".xls", ".ods", ".npy", ".npz", ".json", ".zip", ".feather", ".pkl", ".html"}


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuse, before any work, an output that is an input, is named twice or is not writable."""
    paths = [given for given in inputs if isinstance(given, str | os.PathLike)]
    sources = [found for path in paths for found in expand(path)]
    seen: list[Path] = []
    for path in (at_home(output) for output in outputs if output is not None):
        if any(_same_file(path, source) for source in sources):
            raise InputError(f"{path} is also an input, and would be lost. Choose another name.")
        if any(_same_file(path, other) for other in seen):
            raise InputError(f"{path} is named for two outputs. Give each a name of its own.")
        seen.append(path)
        _check_writable(path)


def check_table_name(path: PathLike | None) -> None:
    """Refuse a name that promises a format that tables are not written in."""
    if path is not None and Path(path).suffix.lower() in _NOT_WRITTEN:
        raise InputError(
            f"{path}: a table cannot be written as {Path(path).suffix}. "
            "End the name in .csv, .tsv, .csv.gz, .parquet or .xlsx."
        )


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is write-protected. Choose another name.")
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    if not is_stream(path) and not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        raise InputError(f"{path} cannot be written: {folder} is not a writable folder.")


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write Parquet, .xlsx, TSV or CSV, by the end of the name; .gz compresses the last two."""
    write_parts([frame], path)


def print_table(frame: pl.DataFrame) -> None:
    """Write CSV to standard output."""
    buffer = io.BytesIO()
    _write_text(iter([frame]), buffer, "The output")
    sys.stdout.buffer.write(buffer.getbuffer())
    sys.stdout.buffer.flush()


def write_parts(parts: Iterable[pl.DataFrame], path: PathLike) -> int:
    """Write consecutive parts of one table without holding them all; give the number of rows."""
    check_table_name(path)
    rows = 0

    def counted() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for part in parts:
            rows += part.height
            yield part

    with atomic_write(path) as file:
        try:
            _write_by_name(counted(), file, path)
        except KeyboardInterrupt:
            # For one Ctrl-C, Polars raises and so does Python at its next call. That call must
            # come here, or it would be the one that removes the unfinished file.
            time.sleep(0)
            raise
    return rows


def _write_by_name(parts: Iterator[pl.DataFrame], file: IO[bytes], path: PathLike) -> None:
    name = Path(path).name.lower()
    if name.endswith((".parquet", ".pq")):
        _write_parquet(parts, file)
    elif name.endswith(".xlsx"):
        _write_excel(parts, file, path)
    elif name.endswith(".gz"):
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
            _write_text(parts, cast(IO[bytes], packed), path)
    else:
        _write_text(parts, file, path)


def _write_text(parts: Iterator[pl.DataFrame], file: IO[bytes], path: PathLike) -> None:
    separator = "\t" if ".tsv" in Path(path).name.lower() else ","
    formula, direct = None, not isinstance(file, gzip.GzipFile) and not is_stream(Path(path))
    for number, part in enumerate(parts):
        formula = formula or _first_formula(part)
        # Polars is faster on the file itself, but would bypass gzip and disguise a closed pipe.
        buffer = io.BytesIO()
        part.write_csv(file if direct else buffer, include_header=number == 0, separator=separator)
        file.write(buffer.getbuffer())
    if formula:
        say(
            f"{path} holds text such as {quoted([formula])}, which a spreadsheet would run as a "
            "formula. It is kept exactly; to open it in a spreadsheet, write .xlsx instead."
        )


def _first_formula(frame: pl.DataFrame) -> str | None:
    texts = [cells for cells in frame if cells.dtype == pl.String]  # `select` waits for threads
    for cells in (pl.Series(frame.columns), *texts):
        low = str(cells.min())
        if low >= "A" or (low >= "0" and str(cells.max()) < "="):  # most ids, told at little cost
            continue
        suspects = cells.filter(cells.str.contains(r"^[=+\-@]"))
        formulas = suspects.filter(suspects.cast(pl.Float64, strict=False).is_null())
        if len(formulas):
            return str(formulas[0])
    return None


def _write_parquet(parts: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first = next(parts)
    failures: list[BaseException] = []

    def source(*_: object) -> Iterator[pl.DataFrame]:
        yield first
        try:
            yield from takewhile(lambda _: not failures, parts)
        except (
            Exception,
            KeyboardInterrupt,
        ) as error:  # which Polars would wrap in its own
            failures.append(error)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(file, compression_level=1)
    except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
        failures.append(OSError(str(error).rpartition("IO error: ")[2]))
    except KeyboardInterrupt as error:  # the source runs on another thread, and must stop too
        failures.append(error)
    if failures:
        raise failures[0]


def _write_excel(parts: Iterator[pl.DataFrame], file: IO[bytes], path: PathLike) -> None:
    import xlsxwriter

    frames, rows = [], 0
    for part in parts:
        frames.append(part)
        rows += part.height
        longest = part.select(pl.col(pl.String).str.len_chars().max().fill_null(0)).rows()
        too_long = any(length > _EXCEL_TEXT for row in longest for length in row)
        if rows > _EXCEL_ROWS or part.width > _EXCEL_COLUMNS or too_long:
            raise InputError(
                f"{path}: a sheet holds at most {_EXCEL_ROWS:,} rows, {_EXCEL_COLUMNS:,} columns "
                f"and {_EXCEL_TEXT:,} characters a cell. Write .csv or .parquet instead."
            )
    frame, buffer = pl.concat(frames), io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        as_text = book.add_format({"num_format": "@"})  # still text after the user edits it
        sheet.freeze_panes(1, 0)
        for column, cells in enumerate(frame):
            sheet.write_string(0, column, cells.name, book.add_format({"bold": True}))
            numeric = cells.dtype.is_numeric()
            write = sheet.write_number if numeric else sheet.write_string
            values = cells.fill_nan(None) if numeric else cells.cast(pl.String)
            for row, value in enumerate(values, 1):
                if value is not None:
                    write(row, column, value, None if numeric else as_text)
        sheet.autofit()
    file.write(buffer.getbuffer())
