"""Rows of totals, which a spreadsheet's user adds to the data."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from fusewise.files.tables._cells import Table, joined
from fusewise.runtime._errors import InputError

_FEWEST_ROWS = 3  # of data, above any totals
_SUM = re.compile(r"((grand |sub)?total[se]?|totaal|sum|summe|gesamt\w*)( g.n.ral| \(.*\))?:?|```")
_MEAN = re.compile(r"(mean|average|avg):?")


def without_totals(parts: Iterator[Table]) -> Iterator[Table]:
    """A part that ends in a row such as "Total" waits, as only the file's last row is one."""
    held: list[Table] = []
    before = count = 0
    for part in filter(len, parts):
        part, held = joined([*held, part]), []
        count = len(part)
        while count and before + count > _FEWEST_ROWS and _is_total(part, count - 1):
            count -= 1
        if count < len(part):
            held = [part]
        else:
            before += count
            yield part
    for part in held:
        note = f"left out the totals or remarks from {part.unit} {part.positions[count]} on"
        yield replace(part.slice(0, count), notes=(*part.notes, note))


def _is_total(table: Table, row: int) -> bool:
    columns = map(table.cells, table.frame.columns)
    filled = (cells for cells in columns if cells.dtype == pl.String and cells[row])
    for cells in islice(filled, 2):  # an index may come before the word
        if _SUM.fullmatch(cells[row].casefold()):
            return (cells == cells[row]).sum() == 1
        if _MEAN.fullmatch(cells[row].casefold()):  # which may be a label, unless among ids
            return len(cells) > _FEWEST_ROWS and cells.drop_nulls().is_unique().all()
    return False


def refuse_total(table: Table, column: str) -> None:
    """Totals that come first, or under no known word, show in a column of true values."""
    values = table.numbers(column)
    for row in (0, len(values) - 1):
        others = np.delete(values, row)
        is_sum = np.isclose(values[row], others.sum(), rtol=1e-4)
        if is_sum and abs(values[row]) > 2 * np.abs(others).max(initial=0) > 0:
            raise InputError(
                f"{table.place(row, column)}: the value is the sum of all the others, as in a "
                "row of totals. Remove the row."
            )
