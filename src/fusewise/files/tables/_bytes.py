"""The bytes of a text file, unpacked and turned into UTF-8."""

import codecs
import gzip
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer

from fusewise.files.tables._limits import check_expansion, check_unpacked
from fusewise.runtime._errors import InputError

MEGABYTE = 2**20

_BLOCK_BYTES = 8 * MEGABYTE
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def utf8_chunks(path: Path, part_bytes: int | None) -> tuple[Iterator[bytes], str]:
    """A file's text and its encoding, which with `part_bytes` is judged on the first megabyte."""
    chunks = unpacked(path, part_bytes)
    held = list(islice(chunks, 1) if part_bytes else chunks)
    sample = _whole_characters(b"".join(held))
    # A table never looks like prose, so the library is kept from judging by that.
    match = charset_normalizer.from_bytes(
        sample,
        steps=1,
        chunk_size=1,
        threshold=100,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise not_text(path)
    chunks = chain(held, chunks)
    if match.encoding != "utf_8":
        chunks = map(str.encode, codecs.iterdecode(chunks, match.encoding))
    return chunks, match.encoding


def not_text(path: Path) -> InputError:
    return InputError(
        f"{path} is a binary file, or text in an unusual encoding. Save it as CSV in UTF-8, "
        "Parquet, .xlsx or .npy."
    )


def unpacked(path: Path, part_bytes: int | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        packed = file.peek(2).startswith(_GZIP_MAGIC)
        stream = gzip.GzipFile(fileobj=file) if packed else file
        size = MEGABYTE
        while chunk := stream.read(size):
            check_expansion(str(path), file.tell(), stream.tell())
            if part_bytes is None:
                check_unpacked(str(path), stream.tell())
            yield chunk
            size = min(part_bytes or _BLOCK_BYTES, _BLOCK_BYTES)


def _whole_characters(start: bytes) -> bytes:
    """A first megabyte without the character that it may end in the middle of.

    A digit or a mark at a multiple of four bytes begins a character in any encoding.
    """
    ends = range(MEGABYTE - 4, 0, -4) if len(start) == MEGABYTE else ()
    return start[: next((end for end in ends if start[end] < 64), None)]
