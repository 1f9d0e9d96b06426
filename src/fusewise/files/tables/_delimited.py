"""CSV and its relatives, plain or gzipped, read a block at a time."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from fusewise.files.tables._bytes import MEGABYTE, not_text, utf8_chunks
from fusewise.files.tables._cells import Table
from fusewise.files.tables._header import (
    NO_SEPARATOR,
    SAMPLE_ROWS,
    find_header,
    find_separator,
    has_row_names,
    split_rows,
)
from fusewise.files.tables._limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_LINE_BYTES
from fusewise.files.tables._numbers import shown_marks
from fusewise.files.tables._quotes import last_row_end, row_starts, strictly_quoted
from fusewise.files.tables._records import JSON_START, record_parts
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError

_COLUMNS_TO_TELL, _ROWS_TO_TELL = 100, 20
_PROBABILITY = re.compile(r"0\.\d{4,}|\d\.\d+e-\d+")
_MOST_MARKS = MAX_CELL_LENGTH + MAX_COLUMNS  # separators in a line, some of them inside a cell
_NOTES = {
    ";": "separated by semicolons",
    "|": "separated by bars",
    " ": "separated by spaces",
    "\t": "separated by tabs",
    "utf_16": "decoded as UTF-16",
    "utf_32": "decoded as UTF-32",
    "cp1252": "not UTF-8, so read as Western European (save it as UTF-8 if its text is not)",
}


def delimited_parts(
    path: Path, numeric: Collection[str], part_bytes: int | None
) -> Iterator[Table]:
    """The rows of a text file. Columns in `numeric` are parsed at once where that succeeds."""
    name = str(path)
    chunks, encoding = utf8_chunks(path, part_bytes)
    blocks = _blocks(name, chunks)
    first = next(blocks, b"").removeprefix(codecs.BOM_UTF8)
    if b"\0" in first[:4096]:
        raise not_text(path)
    if JSON_START.match(first):
        blocks = chain([first], blocks)
        held = blocks if part_bytes else iter([b"".join(blocks)])
        yield from record_parts(path, held, (_NOTES[encoding],) if encoding in _NOTES else ())
        return
    sample = first[: first.find(b"\n", MEGABYTE) + 1 or None].decode(errors="replace")
    _check_width(name, sample)
    separator = find_separator(sample)
    rows, starts = split_rows(sample, separator)
    if not rows and first.strip():
        raise _endless(f"{name}, line 1")
    if has_row_names(sample, rows, separator):
        rows[0] = ["", *rows[0]]
    header = find_header(name, rows)
    names = [column or f"(column {n})" for n, column in enumerate(header.names, 1)]
    cells = [cell for row in rows[header.first_row :] for cell in row[:_COLUMNS_TO_TELL]]
    shown = shown_marks(pl.Series(cells, dtype=pl.String))
    decimal = shown[0] if len(shown) == 1 else None
    numeric = {*numeric, *_of_probabilities(names, rows[header.first_row :])}
    parser = _Parser(name, names, separator, numeric if decimal == "." else ())
    notes = [_NOTES[trait] for trait in (separator, encoding) if trait in _NOTES]
    line = starts[header.first_row] + 1
    for block in chain([b"".join(first.split(b"\n", line - 1)[line - 1 :])], blocks):
        frame, lines, line = parser.parse(block, line)
        yield Table(
            name,
            frame,
            lines,
            "line",
            header.present,
            decimal,
            semicolons=separator == ";",
            notes=(*notes, *header.notes),
            trimmed=block.isascii() and not any(mark in block for mark in b' \t"'),
        )


def _of_probabilities(names: list[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """No id or label is written as these columns are, so memory need not hold their text."""
    for name, *cells in zip(names, *rows[:_ROWS_TO_TELL], strict=False):
        if 2 * sum(bool(_PROBABILITY.fullmatch(cell)) for cell in cells) > _ROWS_TO_TELL:
            yield name


def _check_width(name: str, sample: str) -> None:
    """Before the search for the header, which would spend seconds on such a line."""
    for number, line in enumerate(sample.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS], 1):
        if max(*map(line.count, ",;\t|"), len(line.split(None, _MOST_MARKS))) > _MOST_MARKS:
            raise InputError(
                f"{name}, line {number}, has far more columns than the limit of {MAX_COLUMNS:,}. "
                "Save it with one row per case and only the columns that are needed."
            )


def _blocks(name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Runs of whole rows, with one kind of line end."""
    rest = b""
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        plain = not any(mark in part for mark in (b"\r", b'"') for part in (rest, chunk))
        if plain and end and len(chunk) >= MEGABYTE:  # the usual case, with one copy
            yield b"".join([rest, memoryview(chunk)[:end]])
            rest = chunk[end:]
            continue
        data = rest + chunk
        if b"\r" in data:
            # A final \r waits for the \n that may follow it.
            body = data.rstrip(b"\r")
            data = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + data[len(body) :]
        end = last_row_end(data)
        rest = data[end:]
        if len(rest) > MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line longer than the limit of {MAX_LINE_BYTES // MEGABYTE} MB. "
                "Save it as a table with one row per case."
            )
        if end and len(chunk) < MEGABYTE:  # the end of the file, or near it
            rest = data
        elif end:
            yield data[:end]
    if rest:
        yield rest.replace(b"\r", b"\n")


@dataclass(frozen=True)
class _Parser:
    name: str
    columns: list[str]
    separator: str
    numeric: Collection[str]

    def parse(self, block: bytes, line: int) -> tuple[pl.DataFrame, Ints, int]:
        """The block's rows, the line of each, and the line after them."""
        may_be_cut = not block.endswith(b"\n")
        block = strictly_quoted(block + b"\n" if may_be_cut else block, self.separator)
        starts = None
        if b'"' in block:
            starts = line + row_starts(block)
            if starts[-1] < line + block.count(b"\n"):
                raise InputError(
                    f"{self.name}, line {starts[-1]}: a quote is opened and never closed. "
                    "Close it, or export the file again if it was cut short."
                )
        frame = self._frame(block, line)
        if starts is None:
            starts = np.arange(line, line + frame.height + 1)
        if may_be_cut:
            self._check_last_row(block.split(b"\n", starts[-2] - line)[-1], starts[-2])
        return frame, starts[:-1], int(starts[-1])

    def _frame(self, block: bytes, line: int) -> pl.DataFrame:
        # Polars takes the width from the first row, so one of the right width leads.
        leading_row = self.separator.join("0" * len(self.columns)) + "\n"
        read = partial(
            pl.read_csv,
            leading_row.encode() + block,
            has_header=False,
            separator=self.separator,
            quote_char='"' if b'"' in block else None,
        )
        as_text = dict.fromkeys(self.columns, pl.String)
        if self.numeric:
            with suppress(pl.exceptions.PolarsError):
                return read(schema=as_text | dict.fromkeys(self.numeric, pl.Float64))[1:]
        with suppress(pl.exceptions.PolarsError):
            return read(schema=as_text)[1:]
        for at, row in self._rows(block, line):
            if any(cell.strip() for cell in row[len(self.columns) :]):
                raise InputError(f"{self.name}, line {at}: {self._too_wide(len(row))}")
        return read(schema=as_text, truncate_ragged_lines=True)[1:]

    def _rows(self, block: bytes, line: int) -> Iterator[tuple[int, list[str]]]:
        """Each row after its line, since Polars does not say where a fault is."""
        reader, at = csv.reader(io.StringIO(block.decode()), delimiter=self.separator), line
        try:
            for row in reader:
                yield at, row
                at = line + reader.line_num
        except csv.Error:
            raise _endless(f"{self.name}, line {at}") from None

    def _check_last_row(self, text: bytes, line: int) -> None:
        for _, row in self._rows(text, line):
            if any(map(str.strip, row)) and len(row) < len(self.columns):
                raise InputError(
                    f"{self.name} stops in the middle of line {line}, after {len(row)} of "
                    f"{len(self.columns)} cells. It seems to be cut short; export or copy it again."
                )

    def _too_wide(self, cells: int) -> str:
        problem = f"the row has {cells} cells, but the header has {len(self.columns)}."
        if self.separator in (",", NO_SEPARATOR):
            return f"{problem} Put quotes around cells with commas, decimal commas included."
        return f"{problem} Name every column, and put quotes around cells with the separator."


def _endless(place: str) -> InputError:
    return InputError(
        f"{place}: a cell is longer than the limit of {MAX_CELL_LENGTH:,} bytes. "
        "Look for a quote that is never closed."
    )
