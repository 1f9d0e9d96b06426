"""Prediction files of any length, joined and fused a part at a time."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TypeVar

import numpy as np
import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.sources._account import account
from fusewise.files.sources._filesets import (
    check_named_columns,
    new_files,
    submission_of,
    with_sample,
)
from fusewise.files.sources._join import Join, check_positions, duplicate_error, ids_of, join
from fusewise.files.sources._matching import inherited, matching_plan
from fusewise.files.sources._options import ReadOptions, TrainingFormat
from fusewise.files.sources._plan import id_name
from fusewise.files.sources._repeats import IdHashes
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import INDEX, Table, joined
from fusewise.files.tables._paths import expand
from fusewise.files.tables._reading import PathLike, stream_table
from fusewise.runtime._errors import InputError, quoted

_BATCH_SCORES = 2**19
_LEAN = 3  # parts are this many times smaller where the heavy libraries take memory
_HASH_BYTES = 16 * 2**20  # beyond which they go to a temporary file

Batch = tuple[pl.Series | None, Predictions]
Item = TypeVar("Item")


class Stream:
    """The rows of files that hold the sources of training.

    Files are read side by side while their ids agree. From the first part where they do not, the
    rest of every file is held in memory and joined there. `quick` suits a model that takes
    scores by column, and leaves memory free for parts three times as large.
    """

    def __init__(
        self,
        paths: Iterable[PathLike],
        training: TrainingFormat,
        options: ReadOptions,
        quick: bool = False,
    ) -> None:
        self._paths = with_sample(expand(paths), options)
        self._quick = quick
        heads = [next(stream_table(path, share=_LEAN * len(self._paths))) for path in self._paths]
        check_named_columns(heads, options)
        options = inherited(options, training)
        self._files = new_files(heads, options)
        self._plan = matching_plan(self._files, training, options)
        self.id_name = id_name(self._files)
        self.submission = submission_of(self._files)
        self.lines = account("Files", self._files, self._plan, None, ())
        self._files = [replace(file, table=file.table.slice(0, 0)) for file in self._files]

    def __iter__(self) -> Iterator[Batch]:
        """Batches of ids and their scores."""
        with SpooledTemporaryFile(_HASH_BYTES) as spill:
            hashes = IdHashes(spill)
            for files, rows in ahead(self._joined_parts()):
                if rows.ids is not None:
                    hashes.add(rows.ids)
                yield from self._batches(files, rows)
            suspects = hashes.repeated()
        for path, file in zip(self._paths, self._files, strict=True):
            if len(suspects) and file.id:
                _refuse_duplicates(path, file, suspects)

    def _batches(self, files: list[File], rows: Join) -> Iterator[Batch]:
        width = len(self._plan.names) * len(self._plan.finder.classes)
        step = -(-rows.n_rows // min(rows.n_rows, 1 + rows.n_rows * width // _BATCH_SCORES))
        # Sums over more than two classes would round differently in another layout.
        planar = self._quick and len(self._plan.finder.classes) == 2
        in_step = all(places is None for places in rows.places) and not self._has_ranks()
        whole = None if in_step else self._plan.read(files, rows)
        for start in range(0, rows.n_rows, step):
            ids = None if rows.ids is None else rows.ids.slice(start, step)
            if whole is None:
                part = self._with_tables([file.table.slice(start, start + step) for file in files])
                scores = self._plan.read(part, Join(len(part[0].table), None, rows.places), planar)
            else:
                scores = whole.take(slice(start, start + step))
            yield ids, scores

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
            known = f"an id such as {quoted([example])}" if self.id_name else f"1 to {before}"
            raise InputError(f"{self._paths[0]} has no row {quoted([row])}. Give --row {known}.")
        return found

    def _has_ranks(self) -> bool:
        """A rank means nothing without the number of rows, so such files are read whole."""
        return any(source and source.scale == "ranks" for source in self._plan.sources)

    def _parts(self, number: int) -> Iterator[Table]:
        file, own = self._files[number], [s for s in self._plan.parts if s.file == number]
        numeric = {column for s in own for column in s.columns[s.is_labels :]}
        needed = {file.id or INDEX, *file.carried.values(), *(c for s in own for c in s.columns)}
        if not (own or file.id):  # some column must keep count of the rows
            needed.add(file.table.columns[0])
        share = len(self._paths) * (1 if self._quick else _LEAN)
        for part in stream_table(self._paths[number], numeric, share):
            yield replace(part, frame=part.frame[[c for c in part.frame.columns if c in needed]])

    def _joined_parts(self) -> Iterator[tuple[list[File], Join]]:
        readers = [self._parts(number) for number in range(len(self._files))]
        held, done = [next(reader) for reader in readers], 0
        while not self._has_ranks() and (count := min(map(len, held))):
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
            stacks = [] if done else self._plan.stacks(files)
            yield files, join(files, self._plan.options.allow_absent, done, stacks)

    def _with_tables(self, tables: Sequence[Table]) -> list[File]:
        return [replace(file, table=t) for file, t in zip(self._files, tables, strict=True)]


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, each made on another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _refuse_duplicates(path: Path, file: File, suspects: pl.Series) -> None:
    """Read a file again for the ids whose hashes met; they may differ all the same."""
    seen: dict[str, int] = {}
    for part in stream_table(path, share=_LEAN):
        ids = ids_of(replace(file, table=part))
        for row in ids.hash().is_in(suspects.implode()).arg_true():
            if ids[row] in seen:
                raise duplicate_error(part, row, ids[row], seen[ids[row]])
            seen[ids[row]] = part.positions[row]
