"""Slips that read without a fault, and are told by the labels or by the values."""

import shlex
import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusewise.data._predictions import Predictions
from fusewise.files.sources._classes import in_order
from fusewise.files.sources._labels import labels_of
from fusewise.files.sources._plan import Plan
from fusewise.files.sources._roles import (
    LABEL_NAMES,
    File,
    has_fractions,
    may_tie_rows,
    predicted_columns,
)
from fusewise.files.sources._sides import doubt_side
from fusewise.files.tables._cells import name_key
from fusewise.runtime._arrays import Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

_FEWEST_GROUPS = 5
_ROWS_TO_TELL = 20


def refuse_unscored_labels(plan: Plan, files: Sequence[File]) -> None:
    """A label that no source has a column for is most often misspelled."""
    sources = plan.parts
    scored = {name for source in sources for name in source.classes}
    scored |= {member for name in scored for member in plan.finder.coarse.get(name, ())}
    if any(source.kind != "classes" for source in sources) or scored >= set(plan.finder.classes):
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
        if source and source.kind == "lone" and _points_away(scores[:, 1], truth[:, 1], 0):
            doubt_side(source, files, plan.finder)  # with its name against it, any sign will do
        if source is None or source.scale == "own" or len(scores) < 30:
            continue
        if source.kind == "labels" and (scores == truth).all():
            if name_key(source.columns[0]) in LABEL_NAMES:
                raise InputError(
                    f"{files[source.file].name} holds the true labels, not predictions. "
                    "Leave it out, or give it to --labels."
                )
            doubt = "equals the labels in every row. If it is no prediction, leave it out."
        elif source.kind == "confidence" and truth[np.arange(len(truth)), scores.argmax(1)].all():
            doubt = "predicts every label. If its labels are the true ones, leave out --confidence."
        elif source.kind == "lone" and _points_away(scores[:, 1], truth[:, 1]):
            doubt = (
                f"gives rows of class {quoted([plan.positive])} lower scores than the others. "
                "If it scores the other class, say so with --positive, or give it a column for "
                "each class."
            )
        if doubt:
            _warn(f"The source {quoted([source.name])} {doubt}")


def check_against_each_other(predictions: Predictions, plan: Plan) -> None:
    """Without labels, look for a lone column that scores the other class than the first."""
    lone = [n for n, s in enumerate(plan.sources) if s and s.kind == "lone" and s.scale != "own"]
    scores = predictions.scores[:: 1 + len(predictions) // 20_000, :, 1]
    for number in lone[1:] if len(scores) >= 30 else ():
        if _points_away(scores[:, number], scores[:, lone[0]]):
            _warn(
                f"The sources {quoted([plan.names[lone[0]], plan.names[number]])} move against "
                "each other. If they score different classes, give each a column for each class."
            )


def doubt_confidence(plan: Plan, files: Sequence[File], has_truth: bool = False) -> None:
    """A score that never falls below a half, beside a label, may be the confidence in that."""
    lone = [s for s in plan.parts if s.kind == "lone" and s.scale == "probabilities"]
    for number, file in enumerate(files):
        table = file.table.slice(0, 20_000)
        truths = file.labels if not has_truth or len(table) >= _ROWS_TO_TELL else ()
        for label in predicted_columns(table, [*file.scores, *truths])[:1]:
            named = table.text(label).drop_nulls().unique()
            if all(plan.finder.find(name) == plan.positive for name in named[:2]):
                continue
            for column in (s.columns[0] for s in lone if s.file == number and not s.classes):
                is_sure = has_fractions(table, column) and not (table.numbers(column) < 0.5).any()
                if column != label and (is_sure or (len(named) > 2 and len(file.scores) < 3)):
                    _warn(
                        f"{file.name}, column {quoted([column])}, is read as the probability of "
                        f"class {quoted([plan.positive])}, but looks like the confidence in the "
                        f"predicted label, {quoted([label])}. If it is, pass --confidence "
                        f"{shlex.quote(column)}."
                    )


def doubt_groups(plan: Plan, files: Sequence[File]) -> None:
    """An id that repeats ties rows together, and a verdict that ignores that is too sure."""
    said = set(map(name_key, plan.options.ignore))
    for file in () if plan.options.group else files:
        for column in filter(may_tie_rows, (*file.ignored, *file.scores)):
            if name_key(column) in said or file.table.frame[column].dtype.is_nested():
                continue
            cells = file.table.text(column).drop_nulls()
            count = cells.n_unique()
            are_groups = max(_FEWEST_GROUPS, len(plan.finder.classes) + 1) <= count < len(cells)
            if are_groups and not has_fractions(file.table, column):
                _warn(
                    f"{file.name}, column {quoted([column])}, has {count:,} values in "
                    f"{len(cells):,} rows. If it ties rows together, pass --group "
                    f"{shlex.quote(column)}, or fusing will look better than it is; if not, "
                    f"--ignore {shlex.quote(column)}."
                )
                return


def _points_away(scores: np.ndarray, positive: np.ndarray, errors: float = 4) -> bool:
    present = ~(np.isnan(scores) | np.isnan(positive))
    scores, positive = np.clip(scores[present], -1e6, 1e6), positive[present]
    if len(scores) < 2 or not scores.std() or not positive.std():
        return False
    return bool(np.corrcoef(scores, positive)[0, 1] < -errors / np.sqrt(len(scores)))


def _warn(message: str) -> None:
    warnings.warn(message, FusewiseWarning, 5)
