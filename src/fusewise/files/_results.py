"""The table of fused results, which `blend` and `apply` both write."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from fusewise.files.sources._classes import class_text, in_order
from fusewise.files.sources._filesets import FileSet
from fusewise.files.tables._reading import PathLike
from fusewise.files.tables._writing import print_table, write_table
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._errors import InputError

Write = Literal["probabilities", "labels"]


@dataclass(frozen=True)
class ResultFormat:
    """`target` is the name of the training labels, which a lone column of results takes."""

    id_name: str | None
    target: str | None
    write: Write = "probabilities"
    evidence_columns: bool = False


def check_evidence_columns(combiner: Any, wanted: bool) -> None:
    if wanted and not hasattr(combiner, "predict_mass"):
        raise InputError(
            '--evidence-columns needs an evidence model. Fit with --method evidence or a "plain-" '
            "rule, or leave the option out."
        )


def write_results(
    combiner: Any,
    rows: FileSet,
    path: PathLike | None,
    write: Write = "probabilities",
    evidence_columns: bool = False,
) -> int:
    """Fuse `rows`, write the table to `path` or else print it, and give its number of rows."""
    ids = rows.predictions.ids
    form = ResultFormat(rows.id_name, rows.format.target, write, evidence_columns)
    cells = None if ids is None else pl.Series(ids, dtype=pl.String)
    table = result_table(combiner, rows.predictions, cells, form)
    if path is None:
        print_table(table)
    else:
        write_table(table, path)
    return len(rows.predictions)


def result_table(
    combiner: Any, predictions: Predictions, ids: pl.Series | None, form: ResultFormat
) -> pl.DataFrame:
    check_evidence_columns(combiner, form.evidence_columns)
    classes = [class_text(label) for label in combiner.classes_]
    codes = {name: classes.index(name) for name in in_order(classes)}
    columns = [] if ids is None else [ids.alias(form.id_name or "id")]
    if form.write == "labels":
        decided = np.asarray(combiner.decide(predictions))
        order = np.argsort(combiner.classes_)
        places = order[np.searchsorted(combiner.classes_, decided, sorter=order)]
        columns.append(pl.Series(form.target or "label", classes).gather(places))
    else:
        proba = combiner.predict_proba(predictions)
        if len(classes) == 2:
            name = form.target or f"prob_{classes[combiner._positive]}"
            columns.append(pl.Series(name, proba[:, combiner._positive]))
        else:
            columns += [pl.Series(name, proba[:, code]) for name, code in codes.items()]
    if form.evidence_columns:
        masses, sets = combiner.predict_mass(predictions), combiner.predict_set(predictions)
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
