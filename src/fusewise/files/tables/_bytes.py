"""The bytes of a text file, unpacked and turned into UTF-8."""

import codecs
import gzip
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import charset_normalizer

from fusewise.files.tables._limits import (
    MAX_CELL_LENGTH,
    MAX_COLUMNS,
    check_expansion,
    check_unpacked,
)
from fusewise.runtime._errors import InputError

MEGABYTE = 2**20

_BLOCK_BYTES = 8 * MEGABYTE
_MOST_MARKS = MAX_CELL_LENGTH + MAX_COLUMNS  # separators in a line, some of them inside a cell
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def utf8_chunks(path: Path, part_bytes: int | None) -> tuple[Iterator[bytes], str]:
    """A file's text and its encoding, which with `part_bytes` is judged on the first megabyte."""
    chunks = unpacked(path, part_bytes)
    if part_bytes is None:
        held = list(chunks)
        sample = b"".join(held)
    else:
        held = [next(chunks, b"")]
        sample = _whole_characters(held[0])
    # A table never looks like prose, so the library is kept from judging by that.
    match = charset_normalizer.from_bytes(
        sample,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in sample[:4096].decode(match.encoding, "ignore"):
        raise InputError(
            f"{path} is a binary file, or text in an unusual encoding. Save it as CSV in UTF-8, "
            "Parquet, .xlsx or .npy."
        )
    chunks = chain(held, chunks)
    if match.encoding != "utf_8":
        chunks = map(str.encode, codecs.iterdecode(chunks, match.encoding))
    return chunks, match.encoding


def unpacked(path: Path, part_bytes: int | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        packed = file.peek(2).startswith(_GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=file) if packed else file
        size = MEGABYTE
        while chunk := stream.read(size):
            check_expansion(str(path), file.tell(), stream.tell())
            if part_bytes is None:
                check_unpacked(str(path), stream.tell())
            if (at := _endless_row(chunk)) is not None:
                before = stream.tell() - len(chunk) + at
                stream.seek(0)
                sizes = (min(_BLOCK_BYTES, before - n) for n in range(0, before, _BLOCK_BYTES))
                line = 1 + sum(stream.read(size).count(b"\n") for size in sizes)
                raise InputError(
                    f"{path}, line {line}, has far more columns than the limit of {MAX_COLUMNS:,}. "
                    "Save it with one row per case and only the columns that are needed."
                )
            yield chunk
            size = min(part_bytes or _BLOCK_BYTES, _BLOCK_BYTES)


def _endless_row(chunk: bytes) -> int | None:
    """Where a line of far too many cells starts, before any parser spends memory on each."""
    end = 0
    for at in range(0, len(chunk), MAX_CELL_LENGTH):
        if at >= end:
            start, end = chunk.rfind(b"\n", 0, at) + 1, chunk.find(b"\n", at) + 1 or len(chunk)
            line = max(chunk[start:end].split(b"\r"), key=len)
            if max(*map(line.count, b",;\t|"), len(line.split(None, _MOST_MARKS))) > _MOST_MARKS:
                return start
    return None


def _whole_characters(start: bytes) -> bytes:
    """A digit or a mark at a multiple of four bytes begins a character in any encoding."""
    ends = range(MEGABYTE - 4, 0, -4) if len(start) == MEGABYTE else ()
    return start[: next((end for end in ends if start[end] < 64), None)]
