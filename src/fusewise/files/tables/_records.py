"""JSON Lines: an object on each line, whose values are read as the cells of a text file are."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.files.tables._cells import Table, inner_column
from fusewise.files.tables._limits import check_shape
from fusewise.runtime._errors import InputError, quoted

JSON_START = re.compile(rb'[\s\[]*\{\s*"')

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_ONE_A_LINE = 'Save one object a line, as to_json(orient="records", lines=True) does.'


def record_parts(path: Path, blocks: Iterator[bytes], notes: tuple[str, ...]) -> Iterator[Table]:
    """A key that a line lacks is an empty cell. The first block must show every key."""
    name, line, columns = str(path), 1, None
    nested: dict[str, dict[str, None]] = {}
    for block in blocks:
        texts = block.decode().removesuffix("\n").split("\n")
        lines = [number for number, text in enumerate(texts, line) if text.strip()]
        rows = [_cells(texts[at - line], name, at, nested) for at in lines]
        keys = dict.fromkeys(key for row in rows for key in row)
        check_shape(name, len(rows), len(keys))
        if columns is None:
            columns = list(keys)
            if len(rows) == 1 and len(nested) > 1 and len(keys) == sum(map(len, nested.values())):
                raise InputError(f"{name} is one JSON object of columns. {_ONE_A_LINE}")
        elif late := keys.keys() - columns:
            raise InputError(
                f"{name} has the key {quoted(sorted(late))} only after line {line - 1:,}. "
                "Write it on the first line too, with null if it has no value there."
            )
        # A list that is null on some line is empty there, and no column of its own.
        cells = {key: [row.get(key) for row in rows] for key in columns if key not in nested}
        frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
        inner = {outer: tuple(keys) for outer, keys in nested.items()}
        positions = np.array(lines, np.int64)
        yield Table(name, frame, positions, "line", decimal=".", notes=notes, nested=inner)
        line += len(texts)


def _cells(
    text: str, name: str, line: int, nested: dict[str, dict[str, None]]
) -> dict[str, str | None]:
    """One line's cells. The keys within its lists and objects are added to `nested`."""
    try:
        record = _DECODER.decode(text)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(f"{name}, line {line}: this is not one whole JSON object. {_ONE_A_LINE}")
    cells = {}
    for key, value in record.items():
        if not isinstance(value, list | dict):
            if value is not None and key in nested:
                raise InputError(
                    f"{name}, line {line}: {quoted([key])} is one value, but several on an "
                    "earlier line. Write it alike on every line."
                )
            cells[key] = _text(value)
            continue
        check_shape(name, 0, len(value))
        for inner, item in value.items() if isinstance(value, dict) else enumerate(value):
            nested.setdefault(key, {})[str(inner)] = None
            cells[inner_column(key, str(inner))] = _text(item)
    return cells


def _text(value: Any) -> str | None:
    return None if value is None else str(value)
