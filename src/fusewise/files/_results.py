"""The table of fused results, which `blend` and `apply` both write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, Self, get_args

import numpy as np
import polars as pl

from fusewise.core._abilities import Additive, Evidential
from fusewise.core._answer import Answer
from fusewise.core._checking import novelty_of
from fusewise.core._explanation import reason_names
from fusewise.core._fusion import Fusion
from fusewise.data._keys import label_text
from fusewise.files.sources._classes import in_order
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._submission import Submission
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError, check_choice
from fusewise.scoring._sets import utility_sets
from fusewise.serving.cascade._plan import Walk
from fusewise.tasks._table import require_feature

Write = Literal["probabilities", "labels", "both", "intervals"]


@dataclass(frozen=True)
class ResultFormat:
    """`target` is the name of the training labels, which a lone column of results takes."""

    id_name: str | None
    target: str | None
    write: Write = "probabilities"
    evidence_columns: bool = False
    submission: Submission | None = None
    reasons: int = 0
    top: int = 0

    @classmethod
    def of(
        cls,
        schema: Schema,
        write: Write | None,
        evidence_columns: bool = False,
        reasons: int = 0,
        top: int = 0,
    ) -> Self:
        """For the files of `schema`. Results that cannot be written are refused before the work."""
        task, sample = schema.options.kind, Submission.of(schema)
        if write is None:
            write = "labels" if sample and sample.wants_labels(schema) else "probabilities"
        check_choice("write", write, get_args(Write))
        if not isinstance(top, Integral) or top < 0:
            raise InputError(f"--top is {top!r}. Give a whole number, such as 3.")
        if write == "intervals":
            require_feature(task, "intervals", "--write intervals")
        if top:
            require_feature(task, "top", "--top")
        if write == "both" and (sample or top):
            raise InputError("--write both names its own columns. Give it no sample, and no --top.")
        target = schema.options.target
        form = cls(schema.id_name, target, write, evidence_columns, sample, reasons, top)
        if task.has_rivals:
            form.results(schema.finder.classes, schema.positive)
        return form

    @property
    def _form(self) -> Write:
        return "labels" if self.top else self.write

    def results(self, classes: Sequence[str], positive: str | None) -> dict[str, str]:
        """The class whose probability goes in each column; for labels, the one column."""
        if self.submission:
            return self.submission.results(classes, positive, self._form)
        if self._form == "labels":
            return {self.target or "label": ""}
        if positive is not None:
            return {self.target or f"prob_{positive}": positive}
        return {name: name for name in in_order(classes)}


def check_further_columns(fusion: Fusion, evidence_columns: bool, reasons: object) -> None:
    if not isinstance(reasons, Integral) or reasons < 0:
        raise InputError(f"--reasons is {reasons!r}. Give a whole number, such as 3.")
    if evidence_columns:
        fusion.require(Evidential, "--evidence-columns")
    if reasons:
        fusion.require(Additive, "--reasons")


def result_table(answer: Answer, ids: pl.Series | None, form: ResultFormat) -> pl.DataFrame:
    fusion = answer.fusion
    columns = [] if ids is None else [ids.alias(form.id_name or "id")]
    if form.write == "both":
        columns += _of_both(answer)
    else:
        columns += (_of_classes if fusion.task.has_rivals else _of_numbers)(answer, form)
    columns = _as_submitted(columns, form)
    if form.evidence_columns:
        columns += _of_evidence(answer)
    if form.reasons:
        points = answer.points("--reasons")[0]
        if points.ndim == 3:  # of several labels, those for the row's most probable
            points = points[np.arange(len(points)), :, answer.values.argmax(axis=1)]
        is_absent = np.isnan(answer.scores[:, :, 0])
        columns += _strongest(points, is_absent, fusion.layout.sources, form.reasons)
    return pl.DataFrame(distinctly_named(columns))


def cascade_table(
    fusion: Fusion, walked: Walk, ids: pl.Series | None, target: str | None
) -> pl.DataFrame:
    """Each row's decision, or else the source to ask next. `ids` have their name already."""
    classes, sources = map(label_text, fusion.layout.classes), fusion.layout.sources
    # The code -1 picks the empty cell at the end.
    labels = pl.Series(target or "label", [*classes, None]).gather(walked.decided)
    waits = pl.Series("next_source", [*sources, None]).gather(walked.waits_for)
    return pl.DataFrame(distinctly_named([labels, waits] if ids is None else [ids, labels, waits]))


def _of_both(answer: Answer) -> list[pl.Series]:
    """Under names that the truth does not have, so that the two can be joined."""
    task = answer.fusion.task
    of_task = _of_classes if task.has_rivals else _of_numbers
    decided = of_task(answer, ResultFormat(None, "prediction", "labels"))
    if not task.names:
        return decided
    chances = dict(zip(map(label_text, task.names), answer.proba.T, strict=True))
    return decided + [pl.Series(f"prob_{name}", column) for name, column in chances.items()]


def _of_classes(answer: Answer, form: ResultFormat) -> list[pl.Series]:
    layout = answer.fusion.layout
    classes = [label_text(label) for label in layout.classes]
    named = form.results(classes, classes[layout.positive] if len(classes) == 2 else None)
    if form.top:
        is_decided = answer.decided[:, None] == np.arange(len(classes))
        listed = _most_probable(answer.values, is_decided, classes, form.top)
        return [listed.alias(column) for column in named]
    if form.write == "labels":
        return [pl.Series(column, classes).gather(answer.decided) for column in named]
    by_class = dict(zip(classes, answer.values.T, strict=True))
    return [pl.Series(column, by_class[name]) for column, name in named.items()]


def _of_numbers(answer: Answer, form: ResultFormat) -> list[pl.Series]:
    """Where the truth is numbers: marks of labels, grades or amounts."""
    names, sample = [label_text(name) for name in answer.fusion.task.names], form.submission
    has_lists = len(sample.slots) == 1 if sample else bool(form.target)
    if form.top:
        found = {
            form.target or "label": _most_probable(answer.proba, answer.decided, names, form.top)
        }
    elif names and form.write != "labels":
        found = dict(zip(names, map(pl.Series, answer.proba.T), strict=True))
    elif (prediction := answer.prediction).ndim == 1:
        found = {form.target or "prediction": pl.Series(prediction)}
    else:
        found = dict(zip(names, map(pl.Series, prediction.T), strict=True))
        if has_lists:
            held = [pl.when(marks > 0).then(pl.lit(name)) for name, marks in found.items()]
            found = {form.target or "label": _listed(held, names)}
    pairs = list(found.items())
    if form.write == "intervals":
        pairs += zip(("low", "high"), map(pl.Series, answer.interval(0.9).T), strict=True)
    titles = [title for title, _ in pairs]
    titles = sample.named(titles) if sample else titles
    return [column.alias(title) for (_, column), title in zip(pairs, titles, strict=True)]


def _of_evidence(answer: Answer) -> list[pl.Series]:
    classes = [label_text(label) for label in answer.fusion.layout.classes]
    masses, sets = answer.masses(), utility_sets(answer.values)
    members = [
        pl.when(pl.Series(sets[:, classes.index(name)])).then(pl.lit(name))
        for name in in_order(classes)
    ]
    plausible = pl.select(plausible=pl.concat_str(members, separator="|", ignore_nulls=True))
    columns = [pl.Series("ignorance", masses.ignorance), pl.Series("conflict", masses.conflict)]
    columns.append(plausible.to_series())
    if answer.fusion.summary is not None:
        columns.append(pl.Series("novelty", novelty_of(answer.fusion, answer.scores)))
    return columns


def _as_submitted(columns: list[pl.Series], form: ResultFormat) -> list[pl.Series]:
    made = {column.name: column for column in columns}
    return [made[name] for name in form.submission.columns] if form.submission else columns


def _most_probable(
    proba: Floats, decided: np.ndarray, names: Sequence[str], count: int
) -> pl.Series:
    """What is `decided`, under any threshold, comes first."""
    places = np.lexsort((-proba, decided == 0)).T[:count]
    return _listed([pl.lit(pl.Series(names).gather(codes)) for codes in places], names)


def _listed(items: Sequence[pl.Expr], names: Sequence[str]) -> pl.Series:
    """Parted by spaces, as competitions ask, unless a name has one."""
    gap = "|" if any(" " in name for name in names) else " "
    return pl.select(pl.concat_str(items, separator=gap, ignore_nulls=True)).to_series()


def _strongest(
    points: Floats, is_absent: Bools, sources: tuple[str, ...], count: int
) -> Iterator[pl.Series]:
    """The sources with the most points, and those points. A source without any is no reason."""
    names, rows = pl.Series([*reason_names(sources), None], dtype=pl.String), np.arange(len(points))
    for rank, source in enumerate(np.argsort(-points, kind="stable").T[:count], 1):
        most, place = points[rows, source], source + len(sources) * is_absent[rows, source]
        yield names.gather(np.where(most > 0, place, len(names) - 1)).alias(f"reason_{rank}")
        yield pl.Series(f"points_{rank}", np.where(most > 0, most, np.nan), nan_to_null=True)


def distinctly_named(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """A class may well be called "id" or "conflict"."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        name = column.name
        while name in named:
            name += "_"
        named[name] = column
    return named
