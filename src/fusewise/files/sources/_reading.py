"""Reading prediction files by their schema: whole, or a part at a time."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.sources._columns import File
from fusewise.files.sources._folds import with_stacks
from fusewise.files.sources._inference import Tables, Truth, infer
from fusewise.files.sources._join import (
    Join,
    check_positions,
    duplicate_error,
    ids_of,
    join,
)
from fusewise.files.sources._late_labels import (
    LateRows,
    file_of_labels,
    files_with_labels,
    labelled_part,
    read_late,
)
from fusewise.files.sources._options import EXTRAS, ReadOptions
from fusewise.files.sources._repeats import IdHashes
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._scores import read_scores
from fusewise.files.sources._truth import read_columns, read_extras, read_truth
from fusewise.files.tables._cells import INDEX, Table, joined, name_key
from fusewise.files.tables._frames import Input, inputs, one_input
from fusewise.files.tables._reading import read_table, stream_table
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import printable

_MOST_FOLDS = 100
_BATCH_SCORES = 2**19
_LEAN = 3  # how many times smaller the parts are that are only looked at
_HASH_BYTES = 16 * 2**20  # beyond which they go to a temporary file

Batch = tuple[pl.Series | None, Predictions]
Item = TypeVar("Item")


@dataclass(frozen=True)
class FileSet:
    """The joined rows of a set of files. `lines` say how they were read."""

    schema: Schema
    predictions: Predictions
    lines: list[str]
    labels: Labels | None = None
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # group, fold, time, weight
    by: pl.DataFrame | None = None
    late: LateRows | None = None  # of rows that are not for training


def read_files(
    given: Any, options: ReadOptions, like: Schema | None = None, labels: Any = None, **how: Any
) -> FileSet:
    """Read files or frames whole, with a file of their labels if given. `how` goes to `infer`."""
    tables = _open(inputs(given), options, labels)
    _check_named_columns(tables.all, options)
    return _read(infer(tables, options, like, **how), "Files", how.get("truth", "unused"), labels)


def read_blend_input(
    train: Sequence[Input],
    labels: Input | None,
    test: Sequence[Input],
    options: ReadOptions,
    any_scale: bool = False,
    declared: Collection[str] = (),
) -> tuple[FileSet | None, FileSet | None]:
    """The training rows with their labels, and the test rows with their sources paired."""
    if not test and (options.pair or options.sample_submission is not None):
        option = "--pair" if options.pair else "--sample-submission"
        raise InputError(f"{option} goes with test files: --test pred_*.csv.")
    needless = [f"--{role}" for role in (*EXTRAS, "pair", "by") if getattr(options, role)]
    needless += [] if labels is None else ["--labels"]
    if needless and not train:
        raise InputError(f"{needless[0]} goes with training files: --train oof_*.csv.")
    first = second = None
    how: dict[str, Any] = {"any_scale": any_scale, "declared": declared}
    if train:
        first = _read_training(train, labels, test, options, **how)
    if test:
        new = _open(test, options, None)
        if not train:
            _check_named_columns(new.all, options)
        schema = infer(new, options, first.schema if first else None, **how)
        by = options.by if files_with_labels(schema) else ()
        second = _read(_using(schema, by), "Test files", "unused", None)
        if first and files_with_labels(schema):
            second = _with_holdout(second, schema, first.schema.options)
    return first, second


def _read_training(
    train: Sequence[Input],
    labels: Input | None,
    test: Sequence[Input],
    options: ReadOptions,
    **how: Any,
) -> FileSet:
    """Apart from the test files, so that memory never holds the cells of both."""
    known = _open(train, replace(options, sample_submission=None), labels)
    if _lacking_columns(known.all, options):  # which may be those of the test files
        _check_named_columns([*known.all, *_open(test, options, None).all], options)
    return _read(infer(known, options, truth="needed", **how), "Training files", "needed", labels)


def read_outcome_input(
    given: Any, labels: Any, options: ReadOptions, likes: Sequence[Schema]
) -> list[FileSet]:
    """The same rows as each model reads them, the first with the labels that have come."""
    tables = _open(inputs(given), options, None)
    apart = None if labels is None else read_table(labels, "labels")
    every = [*tables.all, *([] if apart is None else [apart])]
    _check_named_columns(every, options)
    for name in options.by:
        if not any(table.find(name) for table in every):
            every[0].require(name, "--by")
    found: list[FileSet] = []
    for like in likes:
        scores = {name_key(name) for s in like.sources for name in (s.name, s.column or s.name)}
        beside = [name for name in options.by if name_key(name) not in scores]
        schema = infer(
            tables, replace(options, by=(), ignore=(*options.ignore, *beside)), like, any_scale=True
        )
        rows = _read(_using(schema, options.by), "Files", "unused", None)
        if not found:
            if apart is None and not files_with_labels(schema):
                raise InputError(
                    "--by and --compare judge by the outcomes. Give them with --labels."
                )
            rows = _with_late(rows, schema, apart, options)
        found.append(rows)
    return found


def _using(schema: Schema, columns: Sequence[str]) -> Schema:
    """So that the account does not call these columns left out."""
    files = []
    for file in schema.files:
        used = set(map(file.table.find, columns))
        files.append(replace(file, ignored=tuple(c for c in file.ignored if c not in used)))
    return replace(schema, files=tuple(files))


def _with_late(
    found: FileSet, schema: Schema, labels: Table | None, wanted: ReadOptions
) -> FileSet:
    schema = replace(schema, files=tuple(_stacked(schema, schema.files)))
    late = read_late(schema, join(schema.files, schema.options.allow_absent), labels, wanted)
    return replace(found, lines=[*found.lines, *map(printable, late.lines)], late=late)


def _with_holdout(found: FileSet, schema: Schema, trained: ReadOptions) -> FileSet:
    """In test files the target's column may also be a placeholder, or a model's own decisions."""
    try:
        labelled = _with_late(found, schema, None, trained)
    except InputError as error:
        reason = f"their column of labels cannot be used. {error}"
    else:
        late = labelled.late
        assert late is not None
        if (late.labels == late.labels[0]).all():
            reason = "their labels are all the same"
        elif _are_decisions(found, late):
            reason = "their labels are just what a source predicts"
        else:
            return labelled
    return replace(found, lines=[*found.lines, printable(f"  no holdout, as {reason}")])


def _are_decisions(found: FileSet, late: LateRows) -> bool:
    scores, classes = found.predictions.scores[late.labelled], found.predictions.classes
    if not found.schema.options.kind.has_rivals or classes is None:
        return False
    return bool((classes[scores.argmax(axis=2)] == late.labels[:, None]).all(axis=0).any())


def read_labels(given: Any, like: Schema, options: ReadOptions) -> tuple[pl.Series | None, Labels]:
    """The ids, if it has any, and the truth in a file of labels. Rows without one are left out."""
    said = replace(like.options, id=options.id or like.options.id)
    file = file_of_labels(read_table(given, "labels"), said)
    if file.id:
        has_label, file = labelled_part(file, like)
        if not has_label.any():
            return pl.Series(dtype=pl.String), np.empty(0)
    rows = join([file], allow_absent=False)
    return rows.ids, read_truth(like, [file], rows)[0]


def _open(given: Sequence[Input], options: ReadOptions, labels: Any) -> Tables:
    sample, given = _sample_apart(given, options)
    return Tables(
        [read_table(each) for each in given],
        None if sample is None else read_table(sample),
        None if labels is None else read_table(labels, "labels"),
    )


def _sample_apart(given: Sequence[Input], options: ReadOptions) -> tuple[Input | None, list[Input]]:
    """A pattern may have caught a blank sample; but a source may serve as the sample, too."""
    if options.sample_submission is None:
        return None, list(given)
    sample = one_input(options.sample_submission, "sample")
    if not isinstance(sample, Path):
        return sample, list(given)
    others = [p for p in given if not (isinstance(p, Path) and p.exists() and p.samefile(sample))]
    if 0 < len(others) < len(given):
        table = next(stream_table(sample))
        if len(table) > 1 and sum(table.cells(c).n_unique() > 1 for c in table.columns) < 2:
            return sample, others
    return sample, list(given)


def _check_named_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    """Refuse an option that names a column which no file has."""
    for option, name in _lacking_columns(tables, options):
        tables[0].require(name, f"--{option}")


def _lacking_columns(tables: Sequence[Table], options: ReadOptions) -> list[tuple[str, str]]:
    lacking = []
    for option in ("id", "target", *EXTRAS, "ignore", "confidence"):
        said = getattr(options, option)
        for name in [said] if isinstance(said, str) else said or ():
            if not any(table.find(name) for table in tables):
                lacking.append((option, name))
    return lacking


def _read(schema: Schema, title: str, truth: Truth, labels: Any) -> FileSet:
    files = _stacked(schema, schema.files)
    schema = replace(schema, files=tuple(files))
    rows = join(files, schema.options.allow_absent)
    predictions = read_scores(schema, files, rows)
    predictions.ids = None if rows.ids is None else rows.ids.to_numpy()
    extras, by = (
        read_extras(schema, files, rows),
        read_columns(schema.options.by, schema, files, rows),
    )
    lines, y = schema.account(title, rows.n_rows), None
    holders = [file for file in files if file.labels]
    if holders and (truth != "unused" or labels is not None):
        y, told = read_truth(schema, files, rows)
        last = holders[-1]
        where = "columns of 0 and 1" if last.labels[1:] else f"column {quoted(last.labels)}"
        lines.append(printable(f"  labels from {last.name}, {where}: {told}"))
    # The schema outlives the cells, which would take more memory than the scores.
    found = FileSet(_without_cells(schema), predictions, lines, y, extras, by)
    if y is None or truth == "unused":
        return found
    return _without_unscored(_with_folds(found, rows))


def _stacked(schema: Schema, files: Sequence[File]) -> list[File]:
    """A source's files are put end to end if they hold different rows, and else averaged."""
    folded = {tuple(part.file for part in source.parts) for source in schema.sources}
    return with_stacks(files, schema.options.allow_absent, among=folded)


def _without_cells(schema: Schema) -> Schema:
    """A sample keeps its first rows, which show what the results should be."""
    emptied = [
        replace(file, table=replace(file.table, frame=file.table.frame.clear()), facts={})
        for file in schema.files
    ]
    files = [old if old.is_sample else new for old, new in zip(schema.files, emptied, strict=True)]
    return replace(schema, files=tuple(files))


def _with_folds(found: FileSet, rows: Join) -> FileSet:
    """Each row's fold is the file that it is in, if the sources agree on that."""
    stacks = list(dict.fromkeys(file.stack for file in found.schema.files if file.stack))
    if not stacks or found.schema.options.fold or found.schema.options.time:
        return found
    folds = np.full((rows.n_rows, len(stacks)), -1)
    for column, stack in zip(folds.T, stacks, strict=True):
        for number, file in zip(stack.numbers, stack.files, strict=True):
            column[rows.places[file]] = number
    counts = {len(stack.files) for stack in stacks} | {len(np.unique(folds, axis=0))}
    if len(counts) > 1 or folds.min() < 0 or max(counts) > _MOST_FOLDS:
        line = "  the files do not put every row in one fold, so new folds are drawn"
        return replace(found, lines=[*found.lines, line])
    lines = [*found.lines, f"  {counts.pop()} folds, one for each file"]
    return replace(found, lines=lines, extras={**found.extras, "fold": folds[:, 0].astype(str)})


def _without_unscored(found: FileSet) -> FileSet:
    assert found.labels is not None
    scored = np.flatnonzero(~np.isnan(found.predictions.scores[:, :, 0]).all(axis=1))
    if not (unscored := len(found.labels) - len(scored)):
        return found
    return FileSet(
        found.schema,
        found.predictions.take(scored),
        [*found.lines, f"  left out {unscored:,} row(s) that no source scores"],
        found.labels[scored],
        {role: values[scored] for role, values in found.extras.items()},
        None if found.by is None else found.by[scored],
    )


class Stream:
    """The rows of files or frames that hold the sources of `like`, a part at a time.

    Files are read side by side while their ids agree. From the first part where they do not, the
    rest of every file is held in memory and joined there.
    """

    def __init__(
        self, given: Any, like: Schema, options: ReadOptions, any_scale: bool = False
    ) -> None:
        sample, scores = _sample_apart(inputs(given), options)
        self._inputs = scores if sample is None else [sample, *scores]
        heads = [next(stream_table(each, share=_LEAN * len(self._inputs))) for each in self._inputs]
        _check_named_columns(heads, options)
        tables = Tables(heads) if sample is None else Tables(heads[1:], heads[0])
        schema = infer(tables, options, like, any_scale=any_scale)
        self.lines, self.schema = schema.account("Files"), _without_cells(schema)
        # A rank means nothing without the number of rows, so such files are read whole.
        self._has_ranks = any(source.scale == "ranks" for source in schema.parts)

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
        width = len(self.schema.sources) * len(self.schema.finder.classes)
        step = -(-rows.n_rows // min(rows.n_rows, 1 + rows.n_rows * width // _BATCH_SCORES))
        in_step = all(places is None for places in rows.places) and not self._has_ranks
        whole = None if in_step else read_scores(self.schema, files, rows)
        for start in range(0, rows.n_rows, step):
            ids = None if rows.ids is None else rows.ids.slice(start, step)
            if whole is None:
                part = self._with_tables([file.table.slice(start, start + step) for file in files])
                yield (
                    ids,
                    read_scores(self.schema, part, Join(len(part[0].table), ids, rows.places)),
                )
            else:
                yield ids, whole.take(slice(start, start + step))

    def _parts(self, file: File) -> Iterator[Table]:
        sources = [source for source in self.schema.parts if source.file == file.number]
        numeric = {column for s in sources for column in s.columns[s.is_labels :]}
        needed = {file.id or INDEX, *file.carried, *(c for s in sources for c in s.columns)}
        if not (sources or file.id):  # some column must keep count of the rows
            needed.add(file.table.columns[0])
        for part in stream_table(self._inputs[file.number], numeric, len(self._inputs)):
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
            files = files if done else _stacked(self.schema, files)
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
