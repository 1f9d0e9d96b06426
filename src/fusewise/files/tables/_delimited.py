"""CSV and its relatives, plain or gzipped, read a block at a time."""

import codecs
import csv
import io
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from fusewise.files.tables._bytes import MEGABYTE, utf8_chunks
from fusewise.files.tables._cells import Table
from fusewise.files.tables._header import (
    NO_SEPARATOR,
    find_header,
    find_separator,
    has_row_names,
    split_rows,
)
from fusewise.files.tables._limits import MAX_CELL_LENGTH, MAX_LINE_BYTES
from fusewise.files.tables._numbers import shown_marks
from fusewise.files.tables._records import JSON_START, record_parts
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError

_COLUMNS_TO_TELL = 100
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
    if JSON_START.match(first):
        blocks = chain([first], blocks)
        held = blocks if part_bytes else iter([b"".join(blocks)])
        yield from record_parts(path, held, (_NOTES[encoding],) if encoding in _NOTES else ())
        return
    sample = first[: first.find(b"\n", MEGABYTE) + 1 or None].decode(errors="replace")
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
        end = _last_row_end(data)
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


def _last_row_end(data: bytes) -> int:
    """The position after the last line end that is not inside quotes."""
    last = end = data.rfind(b"\n") + 1
    inside = b'"' in data and data.count(b'"', 0, end) % 2
    while inside and end > max(0, last - MAX_CELL_LENGTH):
        start = data.rfind(b"\n", 0, end - 1) + 1
        inside, end = (inside + data.count(b'"', start, end)) % 2, start
    return last if inside else end


@dataclass(frozen=True)
class _Parser:
    name: str
    columns: list[str]
    separator: str
    numeric: Collection[str]

    def parse(self, block: bytes, line: int) -> tuple[pl.DataFrame, Ints, int]:
        """The block's rows, the line of each, and the line after them."""
        frame = self._quickly(block, self.numeric) if self.numeric else None
        frame = self._quickly(block, ()) if frame is None else frame
        if frame is None:
            return self._carefully(block, line)
        return frame, np.arange(line, line + frame.height), line + frame.height

    def _quickly(self, block: bytes, numeric: Collection[str]) -> pl.DataFrame | None:
        """Parse regular rows of one line each; None if there are others."""
        quotes = b'"' in block
        if not block.endswith(b"\n"):
            return None
        if self.separator == " " and (block[0] == 32 or b"  " in block or b"\n " in block):
            return None
        if quotes and (f'{self.separator} "'.encode() in block or b'\n "' in block):
            return None
        try:
            frame = pl.read_csv(
                block,
                has_header=False,
                separator=self.separator,
                quote_char='"' if quotes else None,
                schema={c: pl.Float64 if c in numeric else pl.String for c in self.columns},
            )
        except pl.exceptions.PolarsError:
            return None
        return None if quotes and frame.height != block.count(b"\n") else frame

    def _carefully(self, block: bytes, line: int) -> tuple[pl.DataFrame, Ints, int]:
        """Parse row by row, which copes with loose quoting and can say where a fault is."""
        reader = csv.reader(
            io.StringIO(block.decode()), delimiter=self.separator, skipinitialspace=True
        )
        width, rows, lines, at = len(self.columns), [], [], line
        try:
            for row in reader:
                if any(cell.strip() for cell in row[width:]):
                    raise InputError(f"{self.name}, line {at}: {self._too_wide(len(row))}")
                rows.append([*row[:width], *[""] * (width - len(row))])
                lines.append(at)
                at = line + reader.line_num
        except csv.Error:
            raise _endless(f"{self.name}, line {at}") from None
        if rows:
            self._check_ending(block, row, lines[-1], line)
        frame = pl.DataFrame(rows, dict.fromkeys(self.columns, pl.String), orient="row")
        return frame, np.array(lines, dtype=np.int64), at

    def _check_ending(self, block: bytes, row: list[str], at: int, first_line: int) -> None:
        last = block.split(b"\n", at - first_line)[-1]
        opened = row and last.count(b'"') % 2 and last.endswith(row[-1][-1:].encode())
        if opened and ("\n" in row[-1] or last.endswith(b'"' + row[-1].encode())):
            raise InputError(
                f"{self.name}, line {at}: a quote is opened and never closed. "
                "Close it, or export the file again if it was cut short."
            )
        if not block.endswith(b"\n") and any(map(str.strip, row)) and len(row) < len(self.columns):
            raise InputError(
                f"{self.name} stops in the middle of line {at}, after {len(row)} of "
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
