"""From the cells of the sources to one array of rows × sources × classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fusewise.data._forms import Stacked
from fusewise.data._keys import label_text
from fusewise.data._predictions import Predictions
from fusewise.data._scales import Scale, SourceScale, from_logits, from_ranks, is_within, outside
from fusewise.files.sources._carried import read_columns
from fusewise.files.sources._columns import File
from fusewise.files.sources._join import Join
from fusewise.files.sources._schema import Schema, Source
from fusewise.files.tables._cells import Table
from fusewise.files.tables._limits import check_scores
from fusewise.files.tables._numbers import NO_NUMBER
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._numerics import logistic
from fusewise.runtime._threads import row_runs
from fusewise.tasks._grades import expected

_ROWS_TO_TELL = 100
_COLUMNS_AT_ONCE = 16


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
        n: [
            files[part.file].table.matrix(part.columns)
            for part in source.parts
            if not part.is_labels
        ]
        for n, source in enumerate(scaled)
        if source.parts and not source.is_labels and source.scale != "own"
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


def with_own_scales(schema: Schema, is_labelled: bool) -> Schema:
    """Mark the sources that cannot be probabilities.

    A score such as 300 to 850 has no complement, so it is read as it is, whatever its name.
    """
    sources = []
    for source in schema.sources:
        scored = [part for part in source.parts if not part.is_labels]
        cells = (schema.files[part.file].table.matrix(part.columns) for part in scored)
        if source.scale != "probabilities" or all(map(is_within, cells)):
            sources.append(source)
        elif source.kind != "lone":
            sources.append(replace(source, scale="own"))
        elif is_labelled or source.classes in ((), (schema.positive,)):
            folds = tuple(replace(fold, classes=()) for fold in source.folds)
            sources.append(replace(source, scale="own", classes=(), folds=folds))
        else:
            raise InputError(
                f"{schema.files[source.file].name}, column {quoted(source.columns)}, scores the "
                "other class on a scale of its own. Give labels, or the positive class's score."
            )
    return replace(schema, sources=tuple(sources))


def read_scores(schema: Schema, files: Sequence[File], join: Join) -> Predictions:
    """Without the ids. A source in several files is the mean of those that have the row."""
    classes, sources = schema.scored, schema.sources
    width = len(classes) or 2  # `Predictions` hold one number as the second of two
    check_scores(files[0].name, join.n_rows, len(sources), width)
    scores = np.empty((join.n_rows, len(sources), width))
    known = np.ones(scores.shape[1:], bool)
    # Writing one source at a time would pass over all of `scores` for each.
    slots = np.empty((min(len(sources), max(_COLUMNS_AT_ONCE // width, 1)), width, join.n_rows))
    for run in row_runs(len(sources), len(slots)):
        for slot, source in zip(slots, sources[run], strict=False):
            _fill_from_parts(slot.T, source, files, join, schema)
        scores[:, run] = slots[: len(sources[run])].transpose(2, 0, 1)
    for number, source in enumerate(sources):
        if {part.kind for part in source.parts} == {"classes"}:
            known[number] = np.isin(classes, [c for part in source.parts for c in part.classes])
    # As with lone columns, a combiner then takes the last class for the positive one.
    is_lone = width == 2 and not schema.options.has_several_labels
    scales = tuple(_declared(source, schema) for source in sources)
    found = Predictions(
        Stacked(scores, np.full(len(sources), is_lone), scales=scales),
        sources=[source.name for source in sources],
        classes=classes or None,
        known=known,
        context=read_columns(schema.options.context, schema, files, join),
        coarse=schema.finder.coarse or None,
    )
    if schema.labels is not None and found.classes is not None:
        places = {label_text(label): place for place, label in enumerate(schema.labels)}
        found.classes = schema.labels[[places[name] for name in found.classes]]
    return found


def _declared(source: Source, schema: Schema) -> Scale | None:
    """The scale that a source is known to have come on."""
    if source.parts and source.scale != "probabilities":
        return None if source.scale == "own" else source.scale
    is_known = schema.options.scale == "probabilities" or source.name in schema.converted
    return "probabilities" if is_known else None


def _fill_from_parts(
    slot: Floats, source: Source, files: Sequence[File], join: Join, schema: Schema
) -> None:
    if len(source.parts) == 1:
        _fill(slot, source, files, join, schema)
        return
    total, count = np.zeros(slot.shape), np.zeros(slot.shape)
    for part in source.parts:
        scaled = part if part.is_labels else replace(part, scale=source.scale)
        _fill(slot, scaled, files, join, schema)
        total += np.nan_to_num(slot)
        count += ~np.isnan(slot)
    slot[:] = total / np.where(count, count, np.nan)


def _fill(slot: Floats, source: Source, files: Sequence[File], join: Join, schema: Schema) -> None:
    """Write one file's scores to `slot`. A lone column that names no class scores the second."""
    table, classes = files[source.file].table, schema.scored
    values = _one_hot(table, source, schema) if source.is_labels else table.matrix(source.columns)
    is_clean = values.min(initial=0) >= 0 and values.max(initial=1) <= 1  # NaN fails both
    if not (is_clean and source.scale == "probabilities"):
        _check_gaps(table, source, values, schema.options.allow_absent)
        values = _converted(table, source, values, schema)
    if source.kind == "confidence":
        values = _with_confidence(table, source, values, schema)
    if source.worth:
        values = expected(values, source.worth)[:, None]
    values = join.spread(source.file, values, np.nan)
    if source.kind == "lone":
        scored = classes.index(source.classes[0]) if source.classes else 1
        slot[:, scored] = values[:, 0]
        np.subtract(1.0, values[:, 0], out=slot[:, 1 - scored])
        if schema.finder.coarse:
            slot[:, 2:] = 0 * values  # or NaN, where the source is absent
    elif source.is_labels or source.classes == classes:
        slot[:] = values
    else:
        slot[:] = np.where(np.isnan(values).all(axis=1, keepdims=True), np.nan, 0.0)
        slot[:, [classes.index(name) for name in source.classes]] = values


def _with_confidence(table: Table, source: Source, votes: Floats, schema: Schema) -> Floats:
    """The predicted class gets the confidence, and the others share the rest."""
    score = replace(source, kind="lone", columns=source.columns[1:])
    sure = table.matrix(score.columns)
    _check_gaps(table, score, sure, schema.options.allow_absent)
    if not is_within(sure):
        raise _fault(table, score, outside(sure), "but a confidence lies in [0, 1]. Correct it.")
    sure = np.clip(sure, 0, 1)
    others = (1 - votes) * np.isin(schema.scored, schema.finder.classes)
    return votes * sure + others * (1 - sure) / others.sum(axis=1, keepdims=True)


def _one_hot(table: Table, source: Source, schema: Schema) -> Floats:
    finder, classes, column = schema.finder, schema.scored, source.columns[0]
    cells, codes = table.text(column), {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        name = finder.find(cell) or finder.find(cell.removeprefix("LABEL_"))  # as in Transformers
        if name is None and cell.lower() not in NO_NUMBER:
            finder.require(cell, f"{table.place(cells.index_of(cell) or 0, column)} holds")
        codes[cell] = classes.index(name) if name else -1
    found = cells.replace_strict(codes, default=-1, return_dtype=pl.Int64).fill_null(-1).to_numpy()
    return np.where(found[:, None] < 0, np.nan, found[:, None] == np.arange(len(classes)))


def _fault(table: Table, source: Source, wrong: Bools, problem: str) -> InputError:
    row, place = divmod(int(wrong.argmax()), wrong.shape[1])
    column = source.columns[0 if source.is_labels else place]
    cell = table.text(column)[row]
    if cell is None and table.cells(column)[row] is not None:
        cell = "NaN"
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


def _converted(table: Table, source: Source, values: Floats, schema: Schema) -> Floats:
    is_multilabel = schema.options.has_several_labels
    if source.scale == "logits":
        return logistic(values) if is_multilabel else _from_logits(table, source, values)
    if np.isinf(values).any():
        raise _fault(table, source, np.isinf(values), "which is not finite. Correct it.")
    if source.scale == "ranks":
        return _from_ranks(table, source, values)
    if source.scale != "own" and is_within(values):
        return np.clip(values, 0, 1)
    if is_multilabel:
        raise _fault(
            table, source, outside(values), "outside [0, 1]. For logits pass --scale logits."
        )
    if source.scale == "own" or schema.any_scale:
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
