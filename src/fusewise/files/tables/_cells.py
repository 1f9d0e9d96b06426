"""`Table`: the cells of a file, read as text or as numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import polars as pl

from fusewise.files.tables._limits import MAX_CELL_LENGTH
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted

INDEX = "(index)"
NO_NUMBER = ("na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?")

_ITEM = re.compile(r"[+-]?(\d*\.?\d*(e[+-]?\d+)?|nan|inf)|\.\.\.|true|false|'.*|.*'", re.IGNORECASE)
_THOUSANDS = r"^[+-]?[1-9]\d{{0,2}}[{}]\d{{3}}$"


def name_key(name: str) -> str:
    """What is left of a name without letter case and without the choice of word separator."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def inner_column(outer: str, key: str) -> str:
    """The name of a column of an array, or of a key in a JSON value."""
    return f"{outer}:{key}"


def is_printed_array(cell: str) -> bool:
    """Whether a cell is like [0.1 0.9], and not a name such as [UNK] or [18-25]."""
    items = re.split(r"[\s,\[\]]+", cell[:200])[:-1]
    listed = cell.startswith("[") and not cell.endswith(")") and all(map(_ITEM.fullmatch, items))
    return listed or cell.startswith(("tensor(", "array("))


@dataclass(frozen=True)
class Table:
    """Some or all rows of a file.

    Columns of a text file hold trimmed text, with null for an empty cell; the other formats keep
    their own types. An unnamed first column, as pandas writes, is in `frame` under `INDEX`.
    """

    name: str
    frame: pl.DataFrame
    positions: Ints  # of each row in the file, as the user's editor counts
    unit: str = "row"
    has_header: bool = True
    decimal_comma: bool = False  # whether the file's separator settles what 1,234 means
    notes: tuple[str, ...] = ()  # whatever was unusual about the file
    trimmed: bool = False  # whether the reader saw that no cell has spaces around it
    nested: dict[str, tuple[str, ...]] = field(default_factory=dict)  # arrays, and their keys

    def __len__(self) -> int:
        return self.frame.height

    @property
    def columns(self) -> list[str]:
        """The names of the columns, without an unnamed index."""
        return [column for column in self.frame.columns if column != INDEX]

    def slice(self, start: int, stop: int) -> "Table":
        return replace(self, frame=self.frame[start:stop], positions=self.positions[start:stop])

    def inner(self, outer: str) -> "Table":
        """A nested array as a table. Keys that only count its columns are no header."""
        keys = self.nested[outer]
        frame = pl.DataFrame({key: self.frame[inner_column(outer, key)] for key in keys})
        named = keys != tuple(map(str, range(len(keys))))
        name = f"{self.name}, {quoted([outer])}"
        return replace(self, name=name, frame=frame, has_header=named, nested={})

    def find(self, name: str) -> str | None:
        """The column of this name, in any letter case."""
        if name in self.frame.columns:
            return name
        matches = [column for column in self.columns if name_key(column) == name_key(name)]
        if len(matches) > 1:
            raise InputError(f'{self.name} has the columns {quoted(matches)}. Keep one "{name}".')
        return matches[0] if matches else None

    def require(self, name: str, option: str) -> str:
        """The column that the user named with `option`."""
        column = self.find(name)
        if column is None:
            raise InputError(
                f'{self.name} has no column "{name}". '
                f"Give {option} one of its columns: {quoted(self.columns, 12)}."
            )
        return column

    def place(self, row: int, column: str | None = None) -> str:
        """Where a row or a cell is, for a message."""
        place = f"{self.name}, {self.unit} {self.positions[row]}"
        return place if column is None else f"{place}, column {quoted([column])}"

    def text(self, column: str) -> pl.Series:
        """A column as text, with null for an empty cell. A stored 7.0 reads "7"."""
        cells = self.frame[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
            raise InputError(
                f"{self.name}, column {quoted([column])}: each cell holds a {cells.dtype} "
                "instead of one value. Save one column per class."
            )
        if cells.dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if cells.dtype == pl.Boolean:
            return cells.cast(pl.String).str.to_titlecase()
        if cells.dtype == pl.Duration:
            return cells.dt.to_string()
        return cells.cast(pl.String)

    def filled(self, column: str, role: str) -> pl.Series:
        """A column as text, none of whose cells may be empty."""
        cells = self.text(column)
        if cells.has_nulls():
            raise InputError(
                f"{self.place(int(cells.is_null().arg_max() or 0), column)}: the {role} is empty. "
                "Fill it in, or remove the row if it is not data."
            )
        return cells

    def numbers(self, column: str, strict: bool = True) -> Floats:
        """A column as numbers, with NaN for an empty cell, one like "NA" or, unless strict, any."""
        values, wrong = self._parse(column)
        if strict and wrong is not None and wrong.any():
            row = int(wrong.arg_true()[0])
            cell = self.text(column)[row]
            raise InputError(f"{self.place(row, column)}: {_not_a_number(cell)}")
        return values.to_numpy()

    def numeric_share(self, column: str) -> float:
        """The share of numbers among the cells that are not empty; 0 for an empty column."""
        values, wrong = self._parse(column)
        found = int(values.is_not_nan().sum())
        return found / max(1, found + (0 if wrong is None else int(wrong.sum())))

    def is_numeric(self, column: str) -> bool:
        """Whether the column holds numbers and nothing else, empty cells aside."""
        return self.numeric_share(column) == 1

    def _parse(self, column: str) -> tuple[pl.Series, pl.Series | None]:
        """The numbers, and which cells hold something else."""
        cells = self.frame[column]
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64), None
        cells = self.text(column)
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count():
            return values, None
        plain = cells.str.normalize("NFKC").str.replace("−", "-").str.replace(r"\s*%$", "e-2")
        plain = _without_thousands(plain)
        values = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        self._refuse_thousands(column, plain.set(values.is_null(), None))
        blank = cells.is_null() | cells.str.to_lowercase().is_in(NO_NUMBER)
        return values, values.is_null() & ~blank

    def _refuse_thousands(self, column: str, numbers: pl.Series) -> None:
        """1,234 is a fraction or a thousand; only the rest of the file can tell which."""
        commas = numbers.str.contains(",", literal=True)
        if not commas.any():
            return
        doubtful = numbers.str.contains(_THOUSANDS.format(","))
        if self.decimal_comma or (commas & ~doubtful).any():
            doubtful = numbers.str.contains(_THOUSANDS.format("."))
        if doubtful.any():
            row = int(doubtful.arg_true()[0])
            raise InputError(
                f'{self.place(row, column)}: "{numbers[row]}" may have a decimal mark or a '
                "thousands separator. Save numbers with a decimal point and no separators."
            )


def _without_thousands(cells: pl.Series) -> pl.Series:
    """Drop a separator of thousands where some cell, such as 1,234.5, shows it to be one."""
    for mark, point in ((",", "[.]"), ("[.]", ","), ("[ ']", "[.,]")):
        start = rf"^[+-]?[1-9]\d{{0,2}}{mark}\d{{3}}"
        grouped = cells.str.contains(rf"{start}({mark}\d{{3}})*({point}\d+)?$")
        if (grouped & ~cells.str.contains(_THOUSANDS.format(".,"))).any():
            cells = cells.str.replace_all(mark, "").zip_with(grouped.fill_null(False), cells)
    return cells


def _not_a_number(cell: str) -> str:
    if is_printed_array(cell) and "..." in cell:
        return (
            'the cell holds a printed array that was cut short with "...", so the numbers are '
            "lost. Export them again, with one row per case and one column per class."
        )
    if is_printed_array(cell):
        return (
            f"{quoted([cell])} is a printed array, not a number. "
            "Export it again, with one column per class."
        )
    return (
        f"{quoted([cell])} is not a number. Correct the cell, or remove the row if it is not data."
    )


def tidy(table: Table) -> Table:
    """Trim text, drop empty rows and refuse endless cells."""
    frame = table.frame
    if not table.trimmed:
        frame = frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars())
    lengths = [cells.str.len_bytes() for cells in frame if cells.dtype == pl.String]
    for cells in lengths:
        if cast(int, cells.max() or 0) > MAX_CELL_LENGTH:
            raise InputError(
                f"{table.place(cells.arg_max() or 0, cells.name)}: the cell is longer than the "
                f"limit of {MAX_CELL_LENGTH:,} bytes. Look for a quote that is never closed."
            )
    if with_blanks := [cells.name for cells in lengths if cells.min() == 0]:
        frame = frame.with_columns(frame[column].replace("", None) for column in with_blanks)
    if not all(column.has_nulls() for column in frame):
        return replace(table, frame=frame)
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return replace(table, frame=frame.filter(filled), positions=table.positions[filled.to_numpy()])


def joined(parts: Sequence[Table]) -> Table:
    """Consecutive parts of one file as one table."""
    if len(parts) == 1:
        return parts[0]
    frame = pl.concat([part.frame for part in parts], how="vertical_relaxed")
    return replace(parts[-1], frame=frame, positions=np.concatenate([p.positions for p in parts]))
