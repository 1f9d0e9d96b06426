"""Files without a column of ids: when their rows may be matched by position."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import INDEX
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError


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
    chosen = indexed if telling else []
    return [replace(f, id=INDEX) if any(f is other for other in chosen) else f for f in files]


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


def skipped_rows(file: File) -> Ints:
    """The rows after which the file has empty ones."""
    return np.flatnonzero(np.diff(file.table.positions) > 1)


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
    gapped = [(file, gaps) for file in unkeyed if len(gaps := skipped_rows(file))]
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


def misplaced(files: Sequence[File], first: File, other: File) -> InputError:
    unkeyed = next(file for file in files if file.id is None)
    return InputError(
        f"{unkeyed.name} has no ids, and {first.name} and {other.name} list theirs in different "
        "orders, so its rows fit neither for certain. Add the ids to it."
    )
