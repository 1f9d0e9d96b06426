"""Reading prediction files a part at a time, so that memory does not grow with the rows."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.sources._columns import File
from fusewise.files.sources._duplicates import IdHashes
from fusewise.files.sources._folds import stacked
from fusewise.files.sources._inference import Tables, infer
from fusewise.files.sources._join import (
    Join,
    check_positions,
    duplicate_error,
    ids_of,
    join,
)
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import check_named_columns, sample_apart
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._scores import read_scores
from fusewise.files.tables._cells import INDEX, Table, joined
from fusewise.files.tables._frames import Input, inputs
from fusewise.files.tables._reading import stream_table
from fusewise.runtime._errors import InputError, quoted, say

_BATCH_SCORES = 2**19
_LEAN = 3  # how many times smaller the parts are that are only looked at
_HASH_BYTES = 16 * 2**20  # beyond which they go to a temporary file

Batch = tuple[pl.Series | None, Predictions]
Item = TypeVar("Item")


class Stream:
    """The rows of files or frames that hold the sources of `like`, a part at a time.

    Files are read side by side while their ids agree. From the first part where they do not, the
    rest of every file is held in memory and joined there.
    """

    def __init__(
        self, given: Any, like: Schema, options: ReadOptions, any_scale: bool = False
    ) -> None:
        sample, scores = sample_apart(inputs(given), options)
        self._inputs = scores if sample is None else [sample, *scores]
        heads = [next(stream_table(each, share=_LEAN * len(self._inputs))) for each in self._inputs]
        check_named_columns(heads, options)
        tables = Tables(heads) if sample is None else Tables(heads[1:], heads[0])
        schema = infer(tables, options, like, any_scale=any_scale)
        self.lines, self.schema = schema.account("Files"), schema.without_cells()
        # A rank means nothing without the number of rows, so such files are read whole.
        self._has_ranks = any(source.scale == "ranks" for source in schema.parts)
        self._said = {(head.name, note) for head in heads for note in head.notes}

    def __iter__(self) -> Iterator[Batch]:
        """Batches of ids and their scores."""
        with SpooledTemporaryFile(_HASH_BYTES) as spill:
            hashes = IdHashes(spill)
            for files, rows in ahead(self._joined_parts()):
                if rows.ids is not None:
                    hashes.add(rows.ids)
                yield from self._batches(files, rows)
            suspects = hashes.repeated()
        for given, file in zip(self._inputs, self.schema.files, strict=True):
            if len(suspects) and file.id:
                _refuse_duplicates(given, file, suspects)

    def find(self, row: str) -> Predictions:
        """The row with this id or, without ids, this number. All rows are checked on the way."""
        found, before, example = None, 0, ""
        for ids, scores in self:
            if ids is None:
                ids = pl.int_range(before + 1, before + len(scores) + 1, eager=True).cast(pl.String)
            if (place := ids.index_of(row.strip())) is not None:
                found = scores.take([place])
                found.ids = np.array([ids[place]])
            before, example = before + len(scores), example or ids[0]
        if found is None:
            known = (
                f"an id such as {quoted([example])}" if self.schema.id_name else f"1 to {before}"
            )
            name = self.schema.files[0].name
            raise InputError(f"{name} has no row {quoted([row])}. Give --row {known}.")
        return found

    def _batches(self, files: list[File], rows: Join) -> Iterator[Batch]:
        n_scores = rows.n_rows * len(self.schema.sources) * max(2, len(self.schema.scored))
        step = math.ceil(rows.n_rows / (1 + n_scores // _BATCH_SCORES))
        in_step = all(places is None for places in rows.places) and not self._has_ranks
        whole = None if in_step else read_scores(self.schema, files, rows)
        for start in range(0, rows.n_rows, step):
            stop = min(start + step, rows.n_rows)
            ids = None if rows.ids is None else rows.ids[start:stop]
            if whole is None:
                part = self._with_tables([file.table.slice(start, stop) for file in files])
                yield ids, read_scores(self.schema, part, Join(stop - start, ids, rows.places))
            else:
                yield ids, whole.take(slice(start, stop))

    def _parts(self, file: File) -> Iterator[Table]:
        columns = self.schema.columns_in(file)
        hard = {s.columns[0] for s in self.schema.parts if s.file == file.number and s.is_labels}
        needed = {file.id or INDEX, *file.carried, *columns}
        if not (columns or file.id):  # some column must keep count of the rows
            needed.add(file.table.columns[0])
        for part in stream_table(self._inputs[file.number], columns - hard, len(self._inputs)):
            for note in part.notes:  # as on totals, which show only at the end
                if (part.name, note) not in self._said:
                    self._said.add((part.name, note))
                    say(f"{part.name}: {note}.")
            yield part.select(needed)

    def _joined_parts(self) -> Iterator[tuple[list[File], Join]]:
        readers = [self._parts(file) for file in self.schema.files]
        held, done = [next(reader) for reader in readers], 0
        while not self._has_ranks and (count := min(map(len, held))):
            files = self._with_tables([table.slice(0, count) for table in held])
            ids = [ids_of(file) for file in files if file.id]
            if not all(ids[0].equals(other) for other in ids[1:]):
                break
            check_positions(files, done)
            yield files, Join(count, ids[0] if ids else None, [None] * len(files))
            held, done = [table.slice(count, len(table)) for table in held], done + count
            held = [t if len(t) else next(r, t) for t, r in zip(held, readers, strict=True)]
        if any(map(len, held)):
            rest = [joined([table, *reader]) for table, reader in zip(held, readers, strict=True)]
            files = self._with_tables(rest)
            files = files if done else stacked(self.schema, files)
            yield files, join(files, self.schema.options.allow_absent, done)

    def _with_tables(self, tables: Sequence[Table]) -> list[File]:
        return [replace(file, table=t) for file, t in zip(self.schema.files, tables, strict=True)]


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _refuse_duplicates(given: Input, file: File, suspects: pl.Series) -> None:
    """Read a file again for the ids whose hashes met; they may differ all the same."""
    seen: dict[str, int] = {}
    for part in stream_table(given, share=_LEAN):
        ids = ids_of(replace(file, table=part))
        for row in ids.hash().is_in(suspects.implode()).arg_true():
            if ids[row] in seen:
                raise duplicate_error(part, row, ids[row], seen[ids[row]])
            seen[ids[row]] = part.positions[row]
