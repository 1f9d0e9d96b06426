"""The table of fused results, which `blend` and `apply` both write."""

from dataclasses import dataclass
from typing import Literal, get_args

import polars as pl

from fusewise.decisions._sets import utility_sets
from fusewise.files.sources._classes import class_text, in_order
from fusewise.methods._fusion import Fusion, Title
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._errors import InputError, check_choice

Write = Literal["probabilities", "labels"]


@dataclass(frozen=True)
class ResultFormat:
    """`target` is the name of the training labels, which a lone column of results takes."""

    id_name: str | None
    target: str | None
    write: Write = "probabilities"
    evidence_columns: bool = False

    def __post_init__(self) -> None:
        check_choice("write", self.write, get_args(Write))


def check_evidence_columns(has_masses: bool, wanted: bool) -> None:
    if wanted and not has_masses:
        raise InputError(
            '--evidence-columns needs an evidence model. Fit with --method evidence or a "plain-" '
            "rule, or leave the option out."
        )


def result_table(
    fusion: Fusion,
    predictions: Predictions,
    ids: pl.Series | None,
    form: ResultFormat,
    *title: Title,
) -> pl.DataFrame:
    scores, positive = fusion.scores(fusion.arranged(predictions), *title), fusion.layout.positive
    context = fusion.context(predictions)
    classes = [class_text(label) for label in fusion.layout.classes]
    codes = {name: classes.index(name) for name in in_order(classes)}
    columns = [] if ids is None else [ids.alias(form.id_name or "id")]
    if form.write == "labels":
        proba, decided = fusion.answers(scores, context)
        columns.append(pl.Series(form.target or "label", classes).gather(decided))
    elif (proba := fusion.proba(scores, context)).shape[1] == 2:
        columns.append(pl.Series(form.target or f"prob_{classes[positive]}", proba[:, positive]))
    else:
        columns += [pl.Series(name, proba[:, code]) for name, code in codes.items()]
    if form.evidence_columns:
        masses, sets = fusion.masses(scores), utility_sets(proba)
        members = [pl.when(pl.Series(sets[:, c])).then(pl.lit(name)) for name, c in codes.items()]
        plausible = pl.select(plausible=pl.concat_str(members, separator="|", ignore_nulls=True))
        columns += [
            pl.Series("ignorance", masses.ignorance),
            pl.Series("conflict", masses.conflict),
        ]
        columns.append(plausible.to_series())
    return pl.DataFrame(_distinctly_named(columns))


def _distinctly_named(columns: list[pl.Series]) -> dict[str, pl.Series]:
    """A class may well be called "id" or "conflict"."""
    named: dict[str, pl.Series] = {}
    for column in columns:
        name = column.name
        while name in named:
            name += "_"
        named[name] = column
    return named
