"""Lining up the rows of several files: by id, or by position where a file has no ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fusewise.files.sources._positions import check_positions, misplaced
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import Table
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
    check_positions(files, before)
    if not keyed:
        return Join(len(files[0].table), None, [None] * len(files))
    first = keyed[0]
    ids = first_ids = ids_of(first)
    _refuse_duplicates(first, ids)
    places: list[Ints | None] = []
    for file in files:
        own = None if file.id is None or file is first else ids_of(file)
        if own is None or own.equals(first_ids):
            places.append(None)
            continue
        own, found = _respelled(own, ids)
        _refuse_duplicates(file, own)
        new = own.filter(found < 0)
        if not allow_absent and (len(new) or len(own) < len(ids)):
            _refuse_missing(file, own, first, ids, before)
            _refuse_missing(first, ids, file, own, before)
        if len(keyed) < len(files):
            raise misplaced(files, first, file)
        if len(new):
            _refuse_lookalikes(file, new, ids.filter(~ids.is_in(own.implode())))
        found[found < 0] = len(ids) + np.arange(len(new))
        ids = pl.concat([ids, new])
        places.append(found)
    if len(ids) > len(first_ids):
        filled = [np.arange(len(first_ids)) if own is None else own for own in places]
        if not before:
            _refuse_strangers(files, filled)
        places = [*filled]
    return Join(len(ids), ids, places)


def _respelled(own: pl.Series, ids: pl.Series) -> tuple[pl.Series, Ints]:
    """`own` with accents composed as in `ids`, and the place of each there, or -1."""
    found = _places(own, ids)
    if (found < 0).any() and (composed := ids.str.normalize()).is_unique().all():
        found = _places(own.str.normalize(), composed)
        own = ids.gather(pl.Series(found).replace(-1, None)).fill_null(own)
    return own, found


def _places(own: pl.Series, ids: pl.Series) -> Ints:
    rows = ids.to_frame("id").with_row_index("row")
    found = own.to_frame("id").join(rows, on="id", how="left", maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def _refuse_lookalikes(file: File, new: pl.Series, unmatched: pl.Series) -> None:
    """With absent sources allowed, 007 and 7 would quietly become two rows."""
    for value in new.filter(_loosely(new).is_in(_loosely(unmatched).implode()))[:1]:
        twin = unmatched.filter(_loosely(unmatched) == _loosely(pl.Series([value]))[0])
        raise InputError(
            f"{file.name} has the id {quoted([value])} where another file has {quoted(twin[:1])}. "
            "Ids are text, so spell them alike in every file."
        )


def _refuse_strangers(files: Sequence[File], places: list[Ints]) -> None:
    counts = np.bincount(np.concatenate(places))
    for file, own in zip(files, places, strict=True):
        if (counts[own] == 1).all():
            raise InputError(
                f"{file.name} shares no id with the other files. Give files for the same rows."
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
    return (
        ids.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"[.,]0+$", "")
        .str.strip_chars_start("0")
    )
