"""From the cells of the sources to one array of rows × sources × classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fusewise.data._scales import (
    Scale,
    SourceScale,
    from_logits,
    from_ranks,
    is_within,
    outside,
)
from fusewise.files.sources._classes import ClassFinder
from fusewise.files.sources._grouping import Source
from fusewise.files.sources._join import Join
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._roles import File
from fusewise.files.tables._cells import NO_NUMBER, Table
from fusewise.files.tables._limits import check_scores
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._numerics import logistic
from fusewise.tasks._grades import expected

_ROWS_TO_TELL = 100


def _cells(table: Table, source: Source) -> Floats:
    if len(source.columns) == 1:
        return table.numbers(source.columns[0])[:, None]
    return np.column_stack([table.numbers(column) for column in source.columns])


def with_scales(
    sources: Sequence[Source],
    files: Sequence[File],
    said: Scale | None,
    trained: Sequence[SourceScale | None] | None = None,
) -> list[Source]:
    """Give the stated scale, or that of training, to each source that is not plainly otherwise."""
    trained = trained or [None] * len(sources)
    scaled = [
        replace(source, scale="own") if before == "own" and not source.is_labels else source
        for source, before in zip(sources, trained, strict=True)
    ]
    if said == "probabilities" or (said is None and not {"logits", "ranks"} & {*trained}):
        return scaled
    cells = {
        n: [_cells(files[part.file].table, part) for part in source.parts if not part.is_labels]
        for n, source in enumerate(scaled)
        if not source.is_labels and source.scale != "own"
    }
    beyond = {n for n, parts in cells.items() if not all(map(is_within, parts))}
    for n, parts in cells.items():
        before, values = trained[n], parts[0]
        scale = said or before
        if n not in beyond:
            sums_to_one = values.shape[1] > 1 and np.allclose(values.sum(axis=1), 1, atol=1e-3)
            plain = sums_to_one or sum(map(len, parts)) >= _ROWS_TO_TELL or scale == "ranks"
            if plain or before == "probabilities" or (before is None and beyond):
                continue
        scaled[n] = replace(sources[n], scale=scale or "probabilities")
    return scaled


def known_classes(source: Source | None, finder: ClassFinder) -> Bools:
    if source is None or any(part.kind != "classes" for part in source.parts):
        return np.ones(len(finder.scored), bool)
    return np.isin(finder.scored, [name for part in source.parts for name in part.classes])


def read_scores(
    sources: Sequence[Source | None],
    files: Sequence[File],
    join: Join,
    finder: ClassFinder,
    options: ReadOptions,
    planar: bool = False,
) -> Floats:
    """A source that is None is absent. One in several files is the mean of those with the row."""
    check_scores(files[0].name, join.n_rows, len(sources), len(finder.scored))
    shape = (join.n_rows, len(sources), len(finder.scored))
    scores = np.empty((*shape[1:], shape[0])).transpose(2, 0, 1) if planar else np.empty(shape)
    for number, source in enumerate(sources):
        own = scores[:, number]
        if source is None:
            own[:] = np.nan
        elif not source.folds:
            _fill(own, source, files, join, finder, options)
        else:
            total, count = np.zeros(own.shape), np.zeros(own.shape)
            for part in source.parts:
                scaled = part if part.is_labels else replace(part, scale=source.scale)
                _fill(own, scaled, files, join, finder, options)
                total += np.nan_to_num(own)
                count += ~np.isnan(own)
            own[:] = total / np.where(count, count, np.nan)
    return scores


def _fill(
    own: Floats,
    source: Source,
    files: Sequence[File],
    join: Join,
    finder: ClassFinder,
    options: ReadOptions,
) -> None:
    """Write one file's scores to `own`. A lone column that names no class scores the last."""
    table, classes = files[source.file].table, finder.scored
    values = (
        _one_hot(table, source.columns[0], finder) if source.is_labels else _cells(table, source)
    )
    is_clean = values.min(initial=0) >= 0 and values.max(initial=1) <= 1  # NaN fails both
    if not (is_clean and source.scale == "probabilities"):
        _check_gaps(table, source, values, options.allow_absent)
        values = _converted(table, source, values, options)
    if source.kind == "confidence":
        values = _with_confidence(table, source, values, finder, options.allow_absent)
    if source.worth:
        values = expected(values, source.worth)[:, None]
    values = join.spread(source.file, values, np.nan)
    if source.kind == "lone":
        scored = classes.index(source.classes[0]) if source.classes else 1
        own[:, scored] = values[:, 0]
        np.subtract(1.0, values[:, 0], out=own[:, 1 - scored])
        if finder.coarse:
            own[:, 2:] = 0 * values  # or NaN, where the source is absent
    elif source.is_labels or source.classes == classes:
        own[:] = values
    else:
        own[:] = np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, 0.0)
        own[:, [classes.index(name) for name in source.classes]] = values


def _with_confidence(
    table: Table, source: Source, votes: Floats, finder: ClassFinder, allow_absent: bool
) -> Floats:
    """The predicted class gets the confidence, and the others share the rest."""
    score = replace(source, kind="lone", columns=source.columns[1:])
    sure = _cells(table, score)
    _check_gaps(table, score, sure, allow_absent)
    if not is_within(sure):
        raise _fault(table, score, outside(sure), "but a confidence lies in [0, 1]. Correct it.")
    sure = np.clip(sure, 0, 1)
    others = (1 - votes) * np.isin(finder.scored, finder.classes)
    return votes * sure + others * (1 - sure) / others.sum(axis=1, keepdims=True)


def _one_hot(table: Table, column: str, finder: ClassFinder) -> Floats:
    cells, codes = table.text(column), {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        name = finder.find(cell) or finder.find(cell.removeprefix("LABEL_"))  # as in Transformers
        if name or cell.lower() not in NO_NUMBER:
            subject = f"{table.place(cells.index_of(cell) or 0, column)} holds"
            codes[cell] = finder.scored.index(name or finder.require(cell, subject))
    found = cells.replace_strict(codes, default=-1, return_dtype=pl.Int64).fill_null(-1).to_numpy()
    return np.where(found[:, None] < 0, np.nan, found[:, None] == np.arange(len(finder.scored)))


def _fault(table: Table, source: Source, wrong: Bools, problem: str) -> InputError:
    row, place = divmod(int(wrong.argmax()), wrong.shape[1])
    column = source.columns[0 if source.is_labels else place]
    cell = table.text(column)[row]
    shown = "the cell is empty" if cell is None else f"the score is {quoted([cell])}"
    return InputError(f"{table.place(row, column)}: {shown}, {problem}")


def _check_gaps(table: Table, source: Source, values: Floats, allow_absent: bool) -> None:
    gaps = np.isnan(values)
    if not gaps.any():
        return
    if not allow_absent:
        problem = "not a number. Fill it in, or pass --allow-absent to do without the source there."
        raise _fault(table, source, gaps, problem)
    partly = gaps & ~gaps.all(axis=1, keepdims=True) & ~gaps.all(axis=0)
    if partly.any():
        problem = "while other classes have scores. Fill it in, or leave all of them empty."
        raise _fault(table, source, partly, problem)


def _converted(table: Table, source: Source, values: Floats, options: ReadOptions) -> Floats:
    if source.scale == "logits":
        is_apart = options.task == "multilabel"  # then each column has odds of its own
        return logistic(values) if is_apart else _from_logits(table, source, values)
    if np.isinf(values).any():
        raise _fault(table, source, np.isinf(values), "which is not finite. Correct it.")
    if source.scale == "ranks":
        return _from_ranks(table, source, values)
    if source.scale != "own" and is_within(values):
        return np.clip(values, 0, 1)
    if options.task == "multilabel":
        raise _fault(
            table, source, outside(values), "outside [0, 1]. For logits pass --scale logits."
        )
    if source.scale == "own" or options.any_scale:
        return values
    raise _fault(
        table,
        source,
        outside(values),
        "outside [0, 1], where probabilities are needed. Pass --scale logits or --scale ranks if "
        "the scores are such, divide percentages by 100, or leave the column out with --ignore.",
    )


def _from_logits(table: Table, source: Source, values: Floats) -> Floats:
    present = values[~np.isnan(values)]
    if len(present) >= _ROWS_TO_TELL and present.min() >= 0 and np.median(present) > 20:
        problem = "too large for a logit. Convert this source to probabilities."
        raise _fault(table, source, values > 20, problem)
    return from_logits(values)


def _from_ranks(table: Table, source: Source, values: Floats) -> Floats:
    """A rank among the file's rows as a share of them; the highest rank is the most likely."""
    if (values < 0).any():
        problem = "which is no rank. Pass --scale logits, or convert this source to probabilities."
        raise _fault(table, source, values < 0, problem)
    top = np.nanmax(values)
    if source.kind == "classes" and top <= values.shape[1] < len(values):
        raise InputError(
            f"{table.name} ranks the classes within each row, and either end may be the best. "
            "Give the best class as a hard label, or rank the rows within each class."
        )
    shares = from_ranks(values)
    if shares is None:
        raise InputError(
            f"{table.name}, column {quoted(source.columns)}: these are not ranks within the file. "
            f"They run from {np.nanmin(values):g} to {top:g} in {len(values):,} rows. Rank each "
            "file by itself, or fit without --scale, which learns any scale of two classes."
        )
    return shares
