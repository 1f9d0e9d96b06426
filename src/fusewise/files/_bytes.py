"""The bytes of a text file, unpacked and turned into UTF-8."""

import codecs
import gzip
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import charset_normalizer
import numpy as np

from fusewise.files._limits import check_expansion, check_unpacked
from fusewise.runtime._errors import InputError

MEGABYTE = 2**20

_BLOCK_BYTES = 8 * MEGABYTE
_GZIP_MAGIC = b"\x1f\x8b"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "latin_1"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "cp950", "gb18030"),
]


class Utf8Chunks:
    """A file's text in chunks of `part_bytes`, or of a default size if all of it is to be held.

    The encoding is judged on one megabyte: the first or, after plain ASCII, the first that is not.
    """

    def __init__(self, path: Path, part_bytes: int | None) -> None:
        self._path, self._part_bytes = path, part_bytes
        self.encoding = "ascii"

    def __iter__(self) -> Iterator[bytes]:
        chunks = self._unpacked()
        for number, chunk in enumerate(chunks):
            if number == 0 or not chunk.isascii():
                start = int((np.frombuffer(chunk, np.int8) < 0).argmax())
                start = chunk.rfind(b"\n", 0, start) + 1 if number else 0
                if not chunk.isascii() and len(chunk) <= start + MEGABYTE:
                    chunk += next(chunks, b"")  # a character may straddle the two
                self.encoding = _encoding(self._path, chunk[start : start + MEGABYTE + 2**12])
            if self.encoding == "utf_8":
                yield from chain([chunk], chunks)
            elif self.encoding != "ascii":
                yield from map(str.encode, codecs.iterdecode(chain([chunk], chunks), self.encoding))
            else:
                yield chunk

    def _unpacked(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            packed = file.peek(2).startswith(_GZIP_MAGIC)
            stream = gzip.GzipFile(fileobj=file) if packed else file
            size = MEGABYTE
            while chunk := stream.read(size):
                check_expansion(str(self._path), file.tell(), stream.tell())
                if self._part_bytes is None:
                    check_unpacked(str(self._path), stream.tell())
                yield chunk
                size = min(self._part_bytes or _BLOCK_BYTES, _BLOCK_BYTES)


def _encoding(path: Path, sample: bytes) -> str:
    if len(sample) > MEGABYTE:
        # A digit or a mark at a multiple of four bytes starts a character in any encoding.
        ends = range(MEGABYTE, len(sample), 4)
        sample = sample[: next((end for end in ends if sample[end] < 64), None)]
    # The library judges by how much the result looks like prose, which a table never does.
    matches = charset_normalizer.from_bytes(sample, threshold=10, cp_isolation=_ENCODINGS)
    match = min(filter(_is_text, matches), key=_unlikeliness, default=None)
    if match is None:
        raise InputError(
            f"{path} is a binary file, not a table. Save it as CSV, Parquet, .xlsx or .npy."
        )
    names = match.could_be_from_charset
    return next((name for name in ("ascii", "utf_8", "cp1252") if name in names), match.encoding)


def _is_text(match: charset_normalizer.CharsetMatch) -> bool:
    start = str(match)[:4096]
    return len(_CONTROL.findall(start)) <= len(start) // 20 and not (
        match.encoding.startswith("utf_16_") and {"\n", "\r"}.isdisjoint(start)
    )


def _unlikeliness(match: charset_normalizer.CharsetMatch) -> tuple[bool, float, bool]:
    names = match.could_be_from_charset
    return {"ascii", "utf_8"}.isdisjoint(names), match.chaos, "cp1252" not in names
