"""Slips that read without a fault, and show only beside the labels."""

import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusewise.files.sources._classes import in_order
from fusewise.files.sources._labels import labels_of
from fusewise.files.sources._plan import Plan
from fusewise.files.sources._roles import LABEL_NAMES, File
from fusewise.files.tables._cells import name_key
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted


def refuse_unscored_labels(plan: Plan, files: Sequence[File]) -> None:
    """A label that no source has a column for is most often misspelled."""
    sources = [source for source in plan.sources if source]
    scored = {name for source in sources for name in source.classes}
    if any(source.kind != "classes" for source in sources) or scored == set(plan.finder.classes):
        return
    for file in files:
        labels = labels_of(file) if file.labels else pl.Series(dtype=pl.String)
        for row in (~labels.is_in(scored)).arg_true()[:1]:
            raise InputError(
                f"{file.table.place(row)}: the label is {quoted([labels[row]])}, but the sources "
                f"score only {quoted(in_order(scored))}. Correct it, or add a column for it."
            )


def check_against_labels(
    predictions: Predictions, y: Labels, plan: Plan, files: Sequence[File]
) -> None:
    """Look for the labels as a source, and for scores of the wrong class."""
    rows = slice(None, None, 1 + len(y) // 20_000)
    truth = y[rows, None] == np.array(plan.finder.classes)
    for number, source in enumerate(plan.sources):
        scores, doubt = predictions.scores[rows, number], None
        if source is None or source.scale == "own" or len(scores) < 30:
            continue
        if source.kind == "labels" and (scores == truth).all():
            if name_key(source.columns[0]) in LABEL_NAMES:
                raise InputError(
                    f"{files[source.file].name} holds the true labels, not predictions. "
                    "Leave it out, or give it to --labels."
                )
            doubt = "equals the labels in every row. If it is no prediction, leave it out."
        elif source.kind == "lone" and _points_away(scores[:, 1], truth[:, 1]):
            doubt = (
                f"gives rows of class {quoted([plan.positive])} lower scores than the others. "
                "If it scores the other class, say so with --positive."
            )
        if doubt:
            warnings.warn(f"The source {quoted([source.name])} {doubt}", FusewiseWarning, 4)


def _points_away(scores: np.ndarray, positive: np.ndarray) -> bool:
    present = ~np.isnan(scores)
    scores, positive = np.clip(scores[present], -1e6, 1e6), positive[present]
    if len(scores) < 2 or not scores.std() or not positive.std():
        return False
    return bool(np.corrcoef(scores, positive)[0, 1] < -4 / np.sqrt(len(scores)))
