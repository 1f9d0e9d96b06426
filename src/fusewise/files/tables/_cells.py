"""`Table`: the cells of a file, read as text or as numbers."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
import polars as pl

from fusewise.files.tables._limits import MAX_CELL_LENGTH
from fusewise.files.tables._numbers import NO_NUMBER, Mark, as_numbers, doubtful, plain, shown_marks
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError, quoted

INDEX = "(index)"

_ITEM = re.compile(r"[+-]?(\d*\.?\d*(e[+-]?\d+)?|nan|inf)|\.\.\.|true|false|'.*|.*'", re.IGNORECASE)
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"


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
    decimal: Mark | None = None  # the decimal mark, if the first rows show it
    semicolons: bool = False  # which make a decimal comma likely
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
        if start == 0 and stop >= len(self):
            return self
        return replace(self, frame=self.frame[start:stop], positions=self.positions[start:stop])

    def sharing(self, other: "Table") -> "Table":
        """With one copy of what both hold alike, such as the ids and labels of many models."""
        if (self.decimal, self.semicolons) != (other.decimal, other.semicolons):
            return self
        theirs = {cells.name: cells for cells in other.frame}
        alike = [
            cells.name
            for cells in self.frame
            if cells.name in theirs and cells.equals(theirs[cells.name], check_dtypes=True)
        ]
        frame = pl.DataFrame([theirs[c.name] if c.name in alike else c for c in self.frame])
        in_step = np.array_equal(self.positions, other.positions)
        table = replace(self, frame=frame, positions=(other if in_step else self).positions)
        table._twins.update(dict.fromkeys(alike, other))
        return table

    def repeats(self, other: "Table", columns: Sequence[str]) -> bool:
        """Whether these columns are ones that it is `sharing` with the other."""
        return all(self._twins.get(column) is other for column in columns)

    def filter(self, kept: Bools) -> "Table":
        return replace(self, frame=self.frame.filter(kept), positions=self.positions[kept])

    def cells(self, column: str) -> pl.Series:
        """A column as it is stored. Polars would take a name such as ^a.*$ for a pattern."""
        cells = self.frame[column]
        return cells.alias("") if column.startswith("^") else cells

    def select(self, columns: Collection[str]) -> "Table":
        return replace(self, frame=pl.DataFrame([c for c in self.frame if c.name in columns]))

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
        cells = self.cells(column)
        if cells.dtype == pl.Binary:  # as Parquet keeps UUIDs, and some writers text
            with suppress(pl.exceptions.PolarsError):
                return cells.cast(pl.String)
            return cells.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
        if cells.dtype.is_nested() or cells.dtype == pl.Object:
            raise InputError(
                f"{self.name}, column {quoted([column])}: each cell holds a {cells.dtype} "
                "instead of one value. Save a column for each class or source, or --ignore it."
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
        values, wrong = self._parsed(column)
        if strict and wrong is not None and wrong.any():
            row = int(wrong.arg_true()[0])
            cell = self.text(column)[row]
            raise InputError(f"{self.place(row, column)}: {_not_a_number(cell)}")
        return values.to_numpy()

    def matrix(self, columns: Sequence[str]) -> Floats:
        """Rows × `columns` of numbers. A single column is not copied."""
        numbers = list(map(self.numbers, columns))
        return numbers[0][:, None] if len(numbers) == 1 else np.column_stack(numbers)

    def numeric_share(self, column: str) -> float:
        """The share of numbers among the cells that are not empty; 0 for an empty column."""
        values, wrong = self._parsed(column)
        found = int(values.is_not_nan().sum())
        return found / max(1, found + (0 if wrong is None else int(wrong.sum())))

    def is_numeric(self, column: str) -> bool:
        """Whether the column holds numbers and nothing else, empty cells aside."""
        return self.numeric_share(column) == 1

    @cached_property
    def _numbers(self) -> dict[str, tuple[pl.Series, pl.Series | None]]:
        return {}

    @cached_property
    def _twins(self) -> dict[str, "Table"]:
        """By column, another table that holds the same cells."""
        return {}

    def _parsed(self, column: str) -> tuple[pl.Series, pl.Series | None]:
        """The numbers, and which cells hold something else."""
        if column in self._twins:
            return self._twins[column]._parsed(column)
        if column not in self._numbers:
            self._numbers[column] = self._parse(column)
        return self._numbers[column]

    def _parse(self, column: str) -> tuple[pl.Series, pl.Series | None]:
        cells = self.cells(column)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return cells.cast(pl.Float64), None
        cells = self.text(column)
        values = cells.cast(pl.Float64, strict=False)
        is_plain = values.null_count() == cells.null_count()
        if is_plain and (self.decimal == "." or not doubtful(cells, ".").any()):
            return values, None
        blank = cells.is_null() | cells.str.to_lowercase().is_in(NO_NUMBER)
        cells = plain(cells)
        values = as_numbers(cells, self._decimal_mark(column, cells))
        return values, values.is_null() & ~blank

    def _decimal_mark(self, column: str, cells: pl.Series) -> Mark:
        """What settles 1.234: the rest of its column, else of the file, else the separator."""
        unsure = doubtful(cells, ".,")
        usual: Mark = "," if self.semicolons else "."
        if not unsure.any():
            return usual
        shown = shown_marks(cells) or ([self.decimal] if self.decimal else [])
        if len(shown) == 1:
            return shown[0]
        # Beside 987, the number 1.173 is as likely to be whole.
        if not shown and not cells.str.contains(r"^-?\d{2,3}$").any():
            unsure &= ~doubtful(cells, usual)
        if (row := unsure.index_of(True)) is not None:
            raise InputError(
                f'{self.place(row, column)}: "{cells[row]}" may have a decimal mark or a '
                "thousands separator. Save numbers without separators, or with four decimals."
            )
        return usual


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
    frame = pl.DataFrame({name: _tidy_cells(table, name) for name in table.frame.columns})
    if not all(column.has_nulls() for column in frame):
        return replace(table, frame=frame)
    filled = np.any([cells.alias("").is_not_null().to_numpy() for cells in frame], axis=0)
    return replace(table, frame=frame).filter(filled)


def _tidy_cells(table: Table, column: str) -> pl.Series:
    cells = table.cells(column)
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    cells = cells if table.trimmed else cells.cast(pl.String).str.strip_chars()
    lengths = cells.str.len_bytes()
    if cast(int, lengths.max() or 0) > MAX_CELL_LENGTH:
        raise InputError(
            f"{table.place(lengths.arg_max() or 0, column)}: the cell is longer than the limit "
            f"of {MAX_CELL_LENGTH:,} bytes. Look for a quote that is never closed."
        )
    return cells.replace("", None) if lengths.min() == 0 else cells


def joined(parts: Sequence[Table]) -> Table:
    """Consecutive parts of one file as one table."""
    if len(parts) == 1:
        return parts[0]
    frame = pl.concat([part.frame for part in parts], how="vertical_relaxed")
    return replace(parts[-1], frame=frame, positions=np.concatenate([p.positions for p in parts]))
