"""The table of fused results, which `blend` and `apply` both write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

import numpy as np
import polars as pl

from fusewise.core._checking import novelty_of
from fusewise.core._fusion import Fusion, Title
from fusewise.data._predictions import Predictions
from fusewise.files.sources._classes import class_text, in_order
from fusewise.files.sources._options import TrainingFormat
from fusewise.files.sources._submission import Submission
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, check_choice, classes_only
from fusewise.scoring._sets import utility_sets
from fusewise.targets._fusion import TargetFusion

Write = Literal["probabilities", "labels", "intervals"]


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

    def __post_init__(self) -> None:
        check_choice("write", self.write, get_args(Write))
        if not isinstance(self.top, Integral) or self.top < 0:
            raise InputError(f"--top is {self.top!r}. Give a whole number, such as 3.")

    def check(self, training: TrainingFormat) -> None:
        """Refuse, before the long part, results that cannot be written."""
        if self.write == "intervals" and training.task != "regression":
            raise InputError("--write intervals is for amounts. Write probabilities or labels.")
        if self.top and training.task not in (None, "multilabel"):
            raise classes_only("--top", training.task)
        if self.submission and not training.task:
            self.submission.results(training.classes, training.positive, self._form)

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


def check_evidence_columns(has_masses: bool, wanted: bool) -> None:
    if wanted and not has_masses:
        raise InputError(
            '--evidence-columns needs an evidence model. Fit with --method evidence or a "plain-" '
            "rule, or leave the option out."
        )


def check_reasons(fusion: Fusion, count: object) -> None:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"--reasons is {count!r}. Give a whole number, such as 3.")
    if count and fusion.model._points(np.full((1, *fusion.layout.known.shape), 0.5)) is None:
        raise InputError(
            "--reasons needs a model whose points add up. Fit with --method scorecard, stacking "
            "or evidence, or leave the option out."
        )


def result_table(
    fusion: Fusion,
    predictions: Predictions,
    ids: pl.Series | None,
    form: ResultFormat,
    *title: Title,
) -> pl.DataFrame:
    scores, positive = fusion.scores(fusion.arranged(predictions), *title), fusion.layout.positive
    columns = [] if ids is None else [ids.alias(form.id_name or "id")]
    if isinstance(fusion, TargetFusion):
        columns += _of_target(fusion, scores, form)
        return pl.DataFrame(_distinctly_named(_as_submitted(columns, form)))
    context = fusion.context(predictions)
    classes = [class_text(label) for label in fusion.layout.classes]
    codes = {name: classes.index(name) for name in in_order(classes)}
    named = form.results(classes, classes[positive] if len(classes) == 2 else None)
    if form.top:
        proba = fusion.proba(scores, context)
        columns += [_most_probable(proba, classes, form.top).alias(column) for column in named]
    elif form.write == "labels":
        proba, decided = fusion.answers(scores, context)
        columns += [pl.Series(column, classes).gather(decided) for column in named]
    else:
        proba = fusion.proba(scores, context)
        columns += [pl.Series(column, proba[:, codes[name]]) for column, name in named.items()]
    columns = _as_submitted(columns, form)
    if form.evidence_columns:
        masses, sets = fusion.masses(scores), utility_sets(proba)
        members = [pl.when(pl.Series(sets[:, c])).then(pl.lit(name)) for name, c in codes.items()]
        plausible = pl.select(plausible=pl.concat_str(members, separator="|", ignore_nulls=True))
        columns += [
            pl.Series("ignorance", masses.ignorance),
            pl.Series("conflict", masses.conflict),
        ]
        columns.append(plausible.to_series())
        if fusion.summary is not None:
            columns.append(pl.Series("novelty", novelty_of(fusion, scores)))
    if form.reasons and (points := fusion.points(scores, proba)) is not None:
        columns += _strongest(points[0], fusion.layout.sources, form.reasons)
    return pl.DataFrame(_distinctly_named(columns))


def _of_target(fusion: TargetFusion, scores: Floats, form: ResultFormat) -> list[pl.Series]:
    found = fusion.model.columns(fusion.inputs(scores), fusion.layout, form.write)
    names = [class_text(name) or form.target or "prediction" for name in found]
    columns = [pl.Series(values) for values in found.values()]
    sample = form.submission
    has_lists = len(sample.columns) == 1 + bool(sample.id) if sample else bool(form.target)
    if form.top:
        columns = [_most_probable(fusion.proba(scores), names, form.top)]
    elif fusion.layout.task == "multilabel" and form.write == "labels" and has_lists:
        held = [pl.when(own > 0).then(pl.lit(n)) for own, n in zip(columns, names, strict=True)]
        columns = [_listed(held, names)]
    names = names if len(columns) == len(names) else [form.target or "label"]
    names = sample.named(names) if sample else names
    return [column.alias(name) for column, name in zip(columns, names, strict=True)]


def _as_submitted(columns: list[pl.Series], form: ResultFormat) -> list[pl.Series]:
    made = {column.name: column for column in columns}
    return [made[name] for name in form.submission.columns] if form.submission else columns


def _most_probable(proba: Floats, names: Sequence[str], count: int) -> pl.Series:
    places = np.argsort(-proba, kind="stable").T[:count]
    return _listed([pl.lit(pl.Series(names).gather(own)) for own in places], names)


def _listed(items: Sequence[pl.Expr], names: Sequence[str]) -> pl.Series:
    """Parted by spaces, as competitions ask, unless a name has one."""
    gap = "|" if any(" " in name for name in names) else " "
    return pl.select(pl.concat_str(items, separator=gap, ignore_nulls=True)).to_series()


def _strongest(points: Floats, sources: tuple[str, ...], count: int) -> Iterator[pl.Series]:
    """The sources with the most points, and those points. A source without any is no reason."""
    names, rows = pl.Series([*sources, None], dtype=pl.String), np.arange(len(points))
    for place, source in enumerate(np.argsort(-points, kind="stable").T[:count], 1):
        own = points[rows, source]
        yield names.gather(np.where(own > 0, source, len(sources))).alias(f"reason_{place}")
        yield pl.Series(f"points_{place}", np.where(own > 0, own, np.nan), nan_to_null=True)


def _distinctly_named(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """A class may well be called "id" or "conflict"."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        name = column.name
        while name in named:
            name += "_"
        named[name] = column
    return named
