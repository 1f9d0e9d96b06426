"""Lining up the rows of several files: by id, or by position where a file has no ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fusewise.files._cells import INDEX, Table
from fusewise.files._roles import File
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError, quoted


@dataclass(frozen=True)
class Join:
    """For each file, the joined row that each of its rows goes to; None where they are the same."""

    n_rows: int
    ids: pl.Series | None
    places: list[Ints | None]

    def spread(self, file: int, values: np.ndarray, missing: float) -> np.ndarray:
        """A file's values in the joined order."""
        places = self.places[file]
        if places is None:
            return values
        spread = np.full((self.n_rows, *values.shape[1:]), missing, values.dtype)
        spread[places] = values
        return spread


def with_index_as_ids(files: Sequence[File]) -> list[File]:
    """Let an unnamed index serve as ids, unless it only counts the rows."""
    indexed = [f for f in files if f.id is None and INDEX in f.table.frame.columns]
    named = [f for f in files if f.id is not None]
    telling = [f for f in indexed if not _counts_rows(f.table.text(INDEX))]
    # Beside ids that are themselves 0, 1, 2 in another order, a counting index may be the ids.
    if indexed and not telling:
        for file in named:
            _refuse_shuffled_counter(file, indexed[0])
    chosen = indexed if telling else []
    return [replace(f, id=INDEX) if any(f is other for other in chosen) else f for f in files]


def _counts_rows(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _refuse_shuffled_counter(file: File, counted: File) -> None:
    ids, index = ids_of(file), counted.table.text(INDEX)
    if not ids.equals(index) and ids.sort().equals(index.sort()):
        raise InputError(
            f"The unnamed first column of {counted.name} may count its rows or hold the ids of "
            f'{file.name}, which are in another order. Name it "id", or remove it.'
        )


def ids_of(file: File) -> pl.Series:
    assert file.id is not None
    ids = file.table.text(file.id)
    if ids.has_nulls():
        raise InputError(
            f"{file.table.place(int(ids.is_null().arg_max() or 0), file.id)}: the id is empty. "
            "Fill it in, or remove the row if it is not data."
        )
    return ids


def join(files: Sequence[File], allow_absent: bool, before: int = 0) -> Join:
    """Rows follow the first file with ids; ids that only later files have come after them.

    The files may be what remains after `before` rows in which they all agreed.
    """
    keyed = [file for file in files if file.id is not None]
    if not keyed:
        _check_positions(files, files[0], before)
        return Join(len(files[0].table), None, [None] * len(files))
    first, ids = keyed[0], ids_of(keyed[0])
    _refuse_duplicates(first, ids)
    places: list[Ints | None] = []
    for file in files:
        own = None if file.id is None or file is first else ids_of(file)
        if own is None or (len(own) == len(first.table) and own.equals(ids.head(len(own)))):
            places.append(None)
            continue
        _refuse_duplicates(file, own)
        found = _places(own, ids)
        new = own.filter(found < 0)
        if not allow_absent or (len(new) == len(own) and not before):
            _refuse_missing(file, own, first, ids, before)
            _refuse_missing(first, ids, file, own, before)
        found[found < 0] = len(ids) + np.arange(len(new))
        ids = pl.concat([ids, new])
        places.append(found)
        if len(keyed) < len(files):
            unkeyed = next(other for other in files if other.id is None)
            raise InputError(
                f"{unkeyed.name} has no ids, and {first.name} and {file.name} list theirs in "
                "different orders, so its rows fit neither for certain. Add the ids to it."
            )
    _check_positions([file for file in files if file.id is None], first, before)
    if len(ids) > len(first.table):
        places = [np.arange(len(first.table)) if own is None else own for own in places]
    return Join(len(ids), ids, places)


def _places(own: pl.Series, ids: pl.Series) -> Ints:
    rows = ids.to_frame("id").with_row_index("row")
    found = own.to_frame("id").join(rows, on="id", how="left", maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _check_positions(files: Sequence[File], first: File, before: int) -> None:
    for file in files:
        if len(file.table) != len(first.table):
            raise InputError(
                f"{file.name} has no ids, and its {before + len(file.table):,} rows cannot be "
                f"matched by position to the {before + len(first.table):,} of {first.name}. Give "
                "every file a header and a column of ids, and name it with --id."
            )


def _refuse_duplicates(file: File, ids: pl.Series) -> None:
    if ids.n_unique() < len(ids):
        again = int(ids.is_first_distinct().arg_min() or 0)
        earlier = file.table.positions[ids.index_of(ids[again]) or 0]
        raise duplicate_error(file.table, again, ids[again], earlier)


def duplicate_error(table: Table, row: int, value: str, earlier: int) -> InputError:
    return InputError(
        f"{table.place(row)}: the id {quoted([value])} is duplicated (first on {table.unit} "
        f"{earlier}). Keep one row for each id, or name the true ids with --id."
    )


def _refuse_missing(
    file: File, own: pl.Series, other: File, wanted: pl.Series, before: int
) -> None:
    lacking = ~wanted.is_in(own.implode())
    if not lacking.any():
        return
    row, count = int(lacking.arg_max() or 0), int(lacking.sum())
    remedy = "Export it again for the same rows, or pass --allow-absent to do without them."
    respelled = own.filter(_loosely(own) == _loosely(wanted[row : row + 1])[0])
    if len(respelled):
        remedy = f"It has {quoted(respelled[:1])}; ids are text, so spell them alike in every file."
    elif count == len(wanted) and not before:
        remedy = f"Its own begin with {quoted(own[:1])}. Give files for the same rows."
    elif not file.scores:
        remedy = "Give a label for every row."
    raise InputError(
        f"{file.name} is missing {count:,} of the ids in {other.name} (first: "
        f"{quoted([wanted[row]])}, on {other.table.unit} {other.table.positions[row]}). {remedy}"
    )


def _loosely(ids: pl.Series) -> pl.Series:
    return ids.str.to_lowercase().str.replace(r"[.,]0+$", "").str.strip_chars_start("0")
