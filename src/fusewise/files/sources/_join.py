"""Lining up the rows of several files: by id, or by position where a file has no ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fusewise.files.sources._columns import File
from fusewise.files.tables._cells import INDEX, Table
from fusewise.files.tables._ids import gathered, ids_in, places_of, refuse_lookalikes
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError, quoted


@dataclass(frozen=True)
class Join:
    """For each file, the joined row that each of its rows goes to; None where they are the same."""

    n_rows: int
    ids: pl.Series | None
    places: list[Ints | None]

    def rows_of(self, file: File) -> Ints:
        """The joined row of each of its rows."""
        places = self.places[file.number]
        return np.arange(len(file.table)) if places is None else places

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
    return ids_in(file.table, file.id)


def join(files: Sequence[File], allow_absent: bool, before: int = 0) -> Join:
    """Rows follow the first file with ids; ids that only later files have come after them.

    The files may be what remains after `before` rows in which they all agreed. The files of a
    stack are put end to end first.
    """
    stacked = next((file for file in files if file.stack), None)
    if stacked is None:
        return _side_by_side(files, allow_absent, before)
    if unkeyed := [file.name for file in files if file.id is None]:
        raise InputError(
            f"{unkeyed[0]} has no ids, so its rows cannot be matched to those of folds such as "
            f"{stacked.name}. Add the ids to it."
        )
    units = list(dict.fromkeys(f.stack.files if f.stack else (f.number,) for f in files))
    rows = _side_by_side([_end_to_end([files[n] for n in unit]) for unit in units], allow_absent, 0)
    places: dict[int, Ints] = {}
    for unit, found in zip(units, rows.places, strict=True):
        ends = np.cumsum([len(files[n].table) for n in unit])
        split = np.split(np.arange(ends[-1]) if found is None else found, ends[:-1])
        places.update(zip(unit, split, strict=True))
    return Join(rows.n_rows, rows.ids, [places[n] for n in range(len(files))])


def _end_to_end(files: Sequence[File]) -> File:
    if len(files) == 1:
        return files[0]
    table = replace(
        files[0].table,
        name=f"{files[0].name} with its {len(files) - 1} other fold(s)",
        frame=pl.concat(map(ids_of, files)).to_frame("id"),
        positions=np.concatenate([file.table.positions for file in files]),
    )
    return replace(files[0], table=table, id="id")


def _side_by_side(files: Sequence[File], allow_absent: bool, before: int) -> Join:
    keyed = [file for file in files if file.id is not None]
    check_positions(files, before)
    if not keyed:
        return Join(len(files[0].table), None, [None] * len(files))
    first = keyed[0]
    ids = first_ids = ids_of(first)
    refuse_duplicates(first, ids)
    places: list[Ints | None] = []
    for file in files:
        theirs = None if file.id is None or file is first else ids_of(file)
        if theirs is None or theirs.equals(first_ids):
            places.append(None)
            continue
        found = places_of(theirs, ids)
        theirs = gathered(ids, found).fill_null(theirs)  # with accents and dates as in the first
        refuse_duplicates(file, theirs)
        new = theirs.filter(found < 0)
        if len(new):
            refuse_lookalikes(file.name, new, first.name, ids.filter(~ids.is_in(theirs.implode())))
        if not allow_absent and (len(new) or len(theirs) < len(ids)):
            _refuse_missing(file, theirs, first, ids, before)
        if len(new) and (first.is_sample or not allow_absent):
            _refuse_missing(first, ids, file, theirs, before)
        is_in_step = np.array_equal(found, np.arange(len(first_ids)))
        if not is_in_step and (unkeyed := [other.name for other in files if other.id is None]):
            raise InputError(
                f"{unkeyed[0]} has no ids, and {first.name} and {file.name} list theirs in "
                "different orders, so its rows fit neither for certain. Add the ids to it."
            )
        found[found < 0] = len(ids) + np.arange(len(new))
        ids = pl.concat([ids, new])
        places.append(found)
    if len(ids) > len(first_ids):
        filled = [np.arange(len(first_ids)) if theirs is None else theirs for theirs in places]
        if not before:
            _refuse_strangers(files, filled)
        places = [*filled]
    return Join(len(ids), ids, places)


def _refuse_strangers(files: Sequence[File], places: list[Ints]) -> None:
    counts = np.bincount(np.concatenate(places))
    for file, theirs in zip(files, places, strict=True):
        if (counts[theirs] == 1).all():
            raise InputError(
                f"{file.name} shares no id with the other files. Give files for the same rows."
            )


def refuse_duplicates(file: File, ids: pl.Series) -> None:
    if ids.n_unique() < len(ids):
        again = int(ids.is_first_distinct().arg_min() or 0)
        earlier = file.table.positions[ids.index_of(ids[again]) or 0]
        raise duplicate_error(file.table, again, ids[again], earlier)


def duplicate_error(table: Table, row: int, value: str, earlier: int) -> InputError:
    return InputError(
        f"{table.place(row)}: the id {quoted([value])} is duplicated (first on {table.unit} "
        f"{earlier}). Keep one row for each id, or name the true ids with --id. If the column "
        "ties rows together, as a patient's id does, name it with --group."
    )


def _refuse_missing(
    file: File, theirs: pl.Series, other: File, wanted: pl.Series, before: int
) -> None:
    lacking = ~wanted.is_in(theirs.implode())
    if not lacking.any():
        return
    row, count = int(lacking.arg_max() or 0), int(lacking.sum())
    remedy = "Export it again for the same rows, or pass --allow-absent to do without them."
    if count == len(wanted) and not before:
        remedy = f"Its ids begin with {quoted(theirs[:1])}. Give files for the same rows."
    elif file.is_sample:
        remedy = "Give predictions for the rows of the sample submission, and no others."
    elif file.labels and not file.scores:
        remedy = "Give a label for every row."
    raise InputError(
        f"{file.name} is missing {count:,} of the ids in {other.name} (first: "
        f"{quoted([wanted[row]])}, on {other.table.unit} {other.table.positions[row]}). {remedy}"
    )


def with_index_as_ids(files: Sequence[File]) -> list[File]:
    """Let an unnamed index serve as ids, unless it only counts the rows."""
    indexed = [f for f in files if f.id is None and INDEX in f.table.frame.columns]
    named = [f for f in files if f.id is not None]
    telling = [f for f in indexed if not _counts_rows(f.table.text(INDEX))]
    indexes = [file.table.text(INDEX) for file in indexed]
    if telling and indexes[0].is_duplicated().any() and all(map(indexes[0].equals, indexes)):
        return list(files)  # folds stacked alike, each counting from 0
    # Beside ids that are themselves 0, 1, 2 in another order, a counting index may be the ids.
    if indexed and not telling:
        for file in named:
            _refuse_shuffled_counter(file, indexed[0])
    chosen = {file.number for file in indexed if telling}
    return [replace(file, id=INDEX) if file.number in chosen else file for file in files]


def _counts_rows(cells: pl.Series, later: bool = False) -> bool:
    numbers = cells.cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
    return bool(numbers[0] in (0, 1) or later) and bool((np.diff(numbers) == 1).all())


def _refuse_shuffled_counter(file: File, counted: File) -> None:
    ids, index = file.table.text(file.id or INDEX), counted.table.text(INDEX)
    if not ids.equals(index) and ids.sort().equals(index.sort()):
        raise InputError(
            f"The unnamed first column of {counted.name} may count its rows or hold the ids of "
            f'{file.name}, which are in another order. Name it "id", or remove it.'
        )


def check_positions(files: Sequence[File], before: int) -> None:
    """Refuse files without ids whose rows, after the first `before`, may not correspond."""
    first = next((file for file in files if file.id), files[0])
    unkeyed = [file for file in files if file.id is None]
    for file in unkeyed:
        if len(file.table) != len(first.table):
            raise InputError(
                f"{file.name} has no ids, and its {before + len(file.table):,} rows cannot be "
                f"matched by position to the {before + len(first.table):,} of {first.name}. Give "
                "every file a header and a column of ids, and name it with --id."
            )
    gapped = [(file, file.gaps) for file in unkeyed if len(file.gaps)]
    indexed = [(f, f.table.text(INDEX)) for f in unkeyed if INDEX in f.table.frame.columns]
    if all(_counts_rows(index, before > 0) for _, index in indexed if len(index)):
        indexed = []
    for what, marked in (("empty rows", gapped), ("unnamed indexes", indexed)):
        for file, marks in marked[1:]:
            if not np.array_equal(marks, marked[0][1]):
                raise InputError(
                    f"{marked[0][0].name} and {file.name} have no ids, and their {what} differ, so "
                    'their rows may not correspond. Give every file a column "id".'
                )
