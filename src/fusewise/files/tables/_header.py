"""Finding the separator and the header in the first rows of a table."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from fusewise.files.tables._cells import INDEX
from fusewise.files.tables._limits import check_shape
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.runtime._errors import InputError, quoted

SAMPLE_ROWS = 200
NO_SEPARATOR = "\x1f"  # for a file of one column

Row = Sequence[str]

_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?%?")
_WHOLE = re.compile(r"[+-]?\d+(\.0)?")
_R_CELL = r'("[^"]*"|[^\s",;|]+)'
_R_LINE = re.compile(rf'(?=.*"){_R_CELL}( {_R_CELL})+')  # as write.table writes it
_PANDAS_INDEX = re.compile(r"|Unnamed: 0(\.\d+)*|__index_level_0__")


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and the first row after them."""

    names: list[str | None]  # None where a column has no name
    first_row: int
    present: bool = True
    skipped: int = 0  # rows above it that hold something

    @property
    def notes(self) -> list[str]:
        notes = [f"skipped {self.skipped} row(s) above the table"] if self.skipped else []
        return notes if self.present else [*notes, "no header"]


def split_rows(text: str, separator: str) -> tuple[list[Row], list[int]]:
    """The first rows of `text` as trimmed cells, and the number of lines before each."""
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))  # few of them are read
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    starts = [0]
    try:
        for row in islice(reader, SAMPLE_ROWS):
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
    except csv.Error:  # an endless cell: the wrong separator, or a fault that reading will name
        pass
    return rows, starts


def find_separator(text: str) -> str:
    """The separator that cuts most rows into equally many cells."""
    if declared := re.match(r'"?sep=([,;|\t])"?\n', text):
        return declared[1]
    if all(map(_R_LINE.fullmatch, text.split("\n", 3)[1:3] or [""])):
        return " "
    lines = [row[0] for row in split_rows(text, NO_SEPARATOR)[0] if any(row)]
    if lines[1:] and "," not in lines[0] and all(map(_NUMBER.fullmatch, lines[1:])):
        return NO_SEPARATOR  # one column, perhaps with decimal commas
    # A tie goes to the first: a comma is the likeliest to occur inside cells.
    best = max("\t;|,", key=lambda separator: _even_rows(text, separator))
    if 2 * _even_rows(text, best) >= len(lines):
        return best
    spaced = bool(lines) and all(map(_NUMBER.fullmatch, lines[-1].split()))
    later = [cell for line in lines[-5:] if not line.startswith("[") for cell in line.split()[1:]]
    spaced = spaced or any(map(_is_fraction, later))
    return " " if spaced and 2 * _even_rows(text, " ") > len(lines) else _rare_separator(text, best)


def _rare_separator(text: str, best: str) -> str:
    """Under a long title, the separator shows only in the last rows."""
    rows = [row for row in split_rows(text, best)[0] if any(row)]
    return best if len(rows) > 1 and len(rows[-1]) == len(rows[-2]) > 1 else NO_SEPARATOR


def _even_rows(text: str, separator: str) -> int:
    widths = Counter(len(row) for row in split_rows(text, separator)[0] if row[1:] and any(row))
    return max(widths.values(), default=0)


def has_row_names(text: str, rows: Sequence[Row], separator: str) -> bool:
    """Whether this is R's table, whose header has no cell for the names that begin its rows."""
    body = [row for row in rows[1:] if any(row)]
    if not body or not any(rows[0]) or _is_remark(rows[0]) or _is_data(rows[0]):
        return False
    if any(len(row) != len(rows[0]) + 1 or _is_fraction(row[0]) for row in body):
        return False
    # With other separators, one cell too many is more often a slip.
    return separator == " " or re.match(r'".*"\n"\d+"', text) is not None


def find_header(name: str, rows: Sequence[Row]) -> Header:
    """Find the header below any title, or find that there is none."""
    filled = [number for number, row in enumerate(rows) if any(row) and not _is_remark(row)]
    if not filled:
        raise InputError(f"{name} is empty. Export it again.")
    body = [rows[number] for number in filled[len(filled) // 2 :]]
    widths = Counter(_width(row) for row in reversed(body))
    width = widths.most_common(1)[0][0]
    check_shape(name, 0, max(map(len, rows)))
    wide = [number for number in filled if _spans(rows[number], width)] or filled
    at = _below_details(rows, wide)
    if at - 1 in filled and has_number(rows[at]) and _is_short_header(rows[at - 1], rows[at]):
        at -= 1
    above = [row for row in rows[:at] if any(row)]
    if _is_data(rows[at]) and not _is_class_numbers(rows[at], body):
        at = next((n for n in filled if n == at or any(map(_is_fraction, rows[n]))), at)
        width = max(len(row) for row in rows[at:])
        return Header([str(n) for n in range(width)], at, False, sum(map(any, rows[:at])))
    cells = list(rows[at])
    if not body[-1][-1]:  # the rows end in separators, which the header may lack
        cells += [""] * (len(body[-1]) - len(cells))
    return Header(column_names(name, cells), at + 1, skipped=len(above))


def column_names(name: str, cells: Row) -> list[str | None]:
    """Trimmed and distinct names, with `INDEX` for the index that pandas writes."""
    names: list[str | None] = [" ".join(cell.split()) or None for cell in cells]
    indexes = [n for n, cell in enumerate(names) if _PANDAS_INDEX.fullmatch(cell or "")]
    indexes = [n for n in indexes if len(names) > 1 and (n == 0 or names[n])]
    for number in indexes:
        # A file that was saved twice has two; the later is the original.
        names[number] = INDEX if number == indexes[-1] else f"{INDEX}{number}"
    repeated = [cell for cell, count in Counter(names).items() if cell and count > 1]
    if repeated:
        raise InputError(
            f"{name} has more than one column named {quoted(repeated[:1])}. "
            "Give each column a name of its own, in a single header row."
        )
    return names


def _width(row: Row) -> int:
    return max(number for number, cell in enumerate(row, 1) if cell)


def _is_remark(row: Row) -> bool:
    return row[0].startswith(("# ", "sep=", "```")) and not any(map(_is_fraction, row[1:]))


def _spans(row: Row, width: int) -> bool:
    """Whether a row is as wide as the table, unlike a title."""
    count = sum(map(bool, row))
    if width == 2 and count == 1:
        return not row[0] and _width(row) == 2
    return _width(row) >= width and 2 * count > width


def _below_details(rows: Sequence[Row], wide: list[int]) -> int:
    """The first wide row, unless it belongs to export details or groups the real names."""
    first = wide[0]
    numeric = any(has_number(rows[number]) for number in wide[len(wide) // 2 :])
    for number in wide[1:20]:
        row, top = rows[number], rows[first]
        if not numeric or _is_data(top) or _is_data(row) or row == top:
            break
        names = top[1 : _width(top)]
        apart = not any(rows[number - 1])
        unfit = top[0].endswith(":") or "" in names or len({top[0], *names}) <= len(names)
        if (apart or unfit) and _is_words(row):
            first = number
    return first


def _is_short_header(row: Row, below: Row) -> bool:
    """Names directly above data that has more cells, which reading will then point out."""
    names = sum(map(bool, row))
    return _is_words(row) and (names > 1 or len(row) == 1 == len(below) - 1) and bool(below[0])


def _is_words(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return not any(_NUMBER.fullmatch(cell) or cell.lower() in NO_NUMBER for cell in cells)


def has_number(row: Row) -> bool:
    return any(map(_NUMBER.fullmatch, row))


def _is_fraction(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) and not _WHOLE.fullmatch(cell)


def _is_class_numbers(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row such as 1, 2, 3 or -1, 1 stands above columns of fractions."""
    usual = list(row) in (["-1", "1"], [str(number + 1) for number in range(max(2, len(row)))])
    return usual and any(_is_fraction(below[0]) for below in body)


def _is_data(row: Row) -> bool:
    """Whether a row cannot be names. Whole numbers can, since classes are often so named."""
    if any(map(_is_fraction, row)):
        return row[0].casefold() != "id" and not row[0].casefold().endswith("_id")
    cells = [cell for cell in row if cell]
    if not row[0] or not all(map(_WHOLE.fullmatch, cells)):
        return False
    return cells != [str(number) for number in range(len(cells))]
