"""Reading a table from a file of any supported format, whole or in parts."""

import gzip
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from fusewise.files.tables._cells import INDEX, Table, joined, tidy
from fusewise.files.tables._delimited import delimited_parts
from fusewise.files.tables._frames import Input, one_input
from fusewise.files.tables._totals import without_totals
from fusewise.files.tables._typed import excel_parts, is_npz, npz_parts, numpy_parts, parquet_parts
from fusewise.runtime._errors import InputError

_PART_BYTES, _SMALLEST_PART = 39 * 2**20, 2**20
_FORMATS = {b"PAR1": "Parquet", b"\x93NUMPY": "NumPy", b"PK\3\4": "Excel", b"\xd0\xcf\x11": "Excel"}
_SUFFIXES = {".parquet": "Parquet", ".npy": "NumPy", ".npz": "NumPy", ".xlsx": "Excel"}
_PICKLES = (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5")
_DAMAGE = (
    EOFError,
    SyntaxError,
    ValueError,
    fastexcel.FastExcelError,
    gzip.BadGzipFile,
    pl.exceptions.PanicException,
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_table(given: Any, role: str = "") -> Table:
    """Read a frame, or text (which may be gzipped), Parquet, Excel or NumPy, told by content."""
    table = joined(list(_parts(one_input(given, role), (), None)))
    unnamed = [cells for cells in table.frame if cells.name.startswith("(column ")]
    empty = {cells.name for cells in unnamed if cells.null_count() == len(table)}
    return table.select(set(table.frame.columns) - empty) if empty else table


def stream_table(given: Any, numeric: Collection[str] = (), share: int = 1) -> Iterator[Table]:
    """The same in parts of bounded size. Naming the `numeric` columns only makes it faster.

    Parts are smaller when `share` files are read side by side.
    """
    return _parts(one_input(given), numeric, max(_SMALLEST_PART, _PART_BYTES // share))


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(8)
    kind = next((kind for magic, kind in _FORMATS.items() if start.startswith(magic)), "text")
    if start.startswith(_PICKLES):
        raise InputError(
            f"{path} holds pickled Python objects, which could run code and are never read. "
            "Save it again as CSV, Parquet or .npy."
        )
    return "NumPy .npz" if kind == "Excel" and is_npz(path) else kind


def _parts(given: Input, numeric: Collection[str], part_bytes: int | None) -> Iterator[Table]:
    if isinstance(given, Table):
        name, kind, parts = given.name, "frame", iter([given])
    else:
        name, kind = str(given), _kind(given)
        parts = {
            "Parquet": parquet_parts(given, part_bytes),
            "NumPy": numpy_parts(given, part_bytes),
            "NumPy .npz": npz_parts(given),
            "Excel": excel_parts(given),
            "text": delimited_parts(given, numeric, part_bytes),
        }[kind]
    rows = 0
    with _naming_damage(name, kind):
        for part in without_totals(map(_tidied, parts)):
            rows += len(part)
            yield part
    if not rows and kind == "text" and (promised := _SUFFIXES.get(Path(name).suffix.lower())):
        raise InputError(f"{name} is not a {promised} file. Export it again.")
    if not rows:
        raise InputError(f"{name} has no rows of data. Export it again.")


def _tidied(part: Table) -> Table:
    if older_indexes := {column for column in part.columns if column.startswith(INDEX)}:
        part = part.select(set(part.frame.columns) - older_indexes)
    return tidy(part) if part.frame.width else part.slice(0, 0)


@contextmanager
def _naming_damage(path: str, kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} is not in one text encoding throughout. Save it again as UTF-8."
        ) from error
    except _DAMAGE as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0][:100]
        raise InputError(
            f"{path} is a damaged or incomplete {'gzip' if kind == 'text' else kind} file "
            f"({reason}). Export or copy it again."
        ) from error
