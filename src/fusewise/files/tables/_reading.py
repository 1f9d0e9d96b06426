"""Reading a table from a file of any supported format, whole or in parts."""

import gzip
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

import fastexcel
import polars as pl

from fusewise.files.tables._bytes import unpacked
from fusewise.files.tables._cells import INDEX, Table, joined, tidy
from fusewise.files.tables._delimited import delimited_parts
from fusewise.files.tables._paths import PathLike, expand, one_file
from fusewise.files.tables._typed import excel_parts, is_npz, npz_parts, numpy_parts, parquet_parts
from fusewise.runtime._errors import InputError

__all__ = ["PathLike", "Table", "glance", "read_table", "stream_table"]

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


def read_table(path: PathLike) -> Table:
    """Read text (which may be gzipped), Parquet, Excel or NumPy, told apart by content."""
    table = joined(list(_parts(one_file(path), (), None)))
    unnamed = [column for column in table.columns if column.startswith("(column ")]
    empty = [column for column in unnamed if table.frame[column].null_count() == len(table)]
    return replace(table, frame=table.frame.drop(empty))


def stream_table(path: PathLike, numeric: Collection[str] = (), share: int = 1) -> Iterator[Table]:
    """The same in parts of bounded size. Naming the `numeric` columns only makes it faster.

    Parts are smaller when `share` files are read side by side.
    """
    return _parts(one_file(path), numeric, max(_SMALLEST_PART, _PART_BYTES // share))


def glance(paths: Iterable[PathLike | None]) -> None:
    """Refuse at once what the first bytes of files show, before heavy libraries are loaded."""
    for path in (one_file(found) for given in paths if given for found in expand(given)):
        if _kind(path) == "text":
            with _naming_damage(path, "text"):
                list(islice(unpacked(path, 4 * _SMALLEST_PART), 2))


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


def _parts(path: Path, numeric: Collection[str], part_bytes: int | None) -> Iterator[Table]:
    kind = _kind(path)
    parts = {
        "Parquet": parquet_parts(path, part_bytes),
        "NumPy": numpy_parts(path, part_bytes),
        "NumPy .npz": npz_parts(path),
        "Excel": excel_parts(path),
        "text": delimited_parts(path, numeric, part_bytes),
    }[kind]
    rows = 0
    with _naming_damage(path, kind):
        for part in parts:
            if older_indexes := [column for column in part.columns if column.startswith(INDEX)]:
                part = replace(part, frame=part.frame.drop(older_indexes))
            part = tidy(part)
            rows += len(part)
            if len(part):
                yield part
    if not rows and kind == "text" and path.suffix.lower() in _SUFFIXES:
        raise InputError(f"{path} is not a {_SUFFIXES[path.suffix.lower()]} file. Export it again.")
    if not rows:
        raise InputError(f"{path} has no rows of data. Export it again.")


@contextmanager
def _naming_damage(path: Path, kind: str) -> Iterator[None]:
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
