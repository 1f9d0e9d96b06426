"""Quotes in delimited text: where its rows end, and the loose quoting that Polars cannot read."""

import re

import numpy as np

from fusewise.files.tables._limits import MAX_CELL_LENGTH
from fusewise.runtime._arrays import Ints


def last_row_end(data: bytes) -> int:
    """The position after the last line end that is not inside quotes."""
    last = end = data.rfind(b"\n") + 1
    inside = b'"' in data and data.count(b'"', 0, end) % 2
    while inside and end > max(0, last - MAX_CELL_LENGTH):
        start = data.rfind(b"\n", 0, end - 1) + 1
        inside, end = (inside + data.count(b'"', start, end)) % 2, start
    return last if inside else end


def row_starts(block: bytes) -> Ints:
    """In strictly quoted text, the number of lines before each row and after the last whole one."""
    is_row_end = _places(block, '"').searchsorted(_places(block, "\n")) % 2 == 0
    return np.append(0, np.flatnonzero(is_row_end) + 1)


def strictly_quoted(block: bytes, separator: str) -> bytes:
    """Without spaces before an opening quote, a bare quote as in 5" nail, or runs of spaces."""
    is_aligned = separator == " " and re.search(rb"(?m)^ |  ", block)
    if not is_aligned and _is_strict(block, separator):
        return block
    plain = f"[^{separator}\n]"
    cell = rf'(?<!{plain}) *+(?={plain})(?:"((?:[^"]|"")*+)"|(?!"))({plain}*)'
    return re.sub(cell.encode(), _quoted_cell, block)


def _quoted_cell(cell: re.Match[bytes]) -> bytes:
    within_quotes, bare = cell.groups(b"")
    return b'"' + within_quotes + bare.replace(b'"', b'""') + b'"'


def _is_strict(block: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes one or is doubled. `block` ends with a line end."""
    if b'"' not in block:
        return True
    quotes = _places(block, '"')
    beside = np.frombuffer(block, np.uint8)[np.append(quotes[::2] - 1, quotes[1::2] + 1)]
    return bool(np.isin(beside, list(f'{separator}\n"'.encode())).all())


def _places(block: bytes, mark: str) -> Ints:
    return np.flatnonzero(np.frombuffer(block, np.uint8) == ord(mark))
