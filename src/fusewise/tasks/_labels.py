"""Any number of labels a row."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fusewise.data._keys import label_texts
from fusewise.data._layout import as_predictions
from fusewise.data._names import as_labels, check_distinct
from fusewise.data._predictions import Predictions
from fusewise.data._scales import outside
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted
from fusewise.scoring._metric import Trial
from fusewise.tasks._metrics import OF_LABELS
from fusewise.tasks._task import Task, layout_of


@dataclass(frozen=True)
class LabelSets(Task):
    name, title, noun = "multilabel", "several labels", "label"
    metrics, smooth = OF_LABELS, OF_LABELS["brier"]
    features = ("top",)
    has_chances = True
    points_meaning = "each label's log odds"

    @classmethod
    def settle(
        cls, scores: Any, y: Any, *, pos_label: Any = None, grades: Any = None
    ) -> tuple[Self, Predictions, Floats | None]:
        """The labels go in the order of y's columns, or else of the first source's."""
        given = as_predictions(scores)
        first = next(iter(scores.values())) if isinstance(scores, Mapping) else None
        names: Any = np.arange(given.shape[2]) if given.classes is None else given.classes
        for table in (first, y):
            columns = list(getattr(table, "columns", ()))
            if len(columns) == len(names) and columns != list(range(len(columns))):
                names = columns
        check_distinct("label", label_texts(names))
        return cls(layout_of(given, as_labels(names)))._with_rows(given, y)

    def arrange(self, given: Predictions) -> Predictions:
        if given._lone.any() or not given.known.all():
            raise InputError("Give every source a column for each label: rows × sources × labels.")
        if (wrong := outside(given.scores)).any():
            row, source, _ = np.argwhere(wrong)[0]
            raise InputError(
                f"A score of {given._place(row, source)} lies outside [0, 1]. Give "
                "probabilities; logits need the logistic function, label by label."
            )
        totals = given.scores[:100].sum(axis=2)
        for source, name in enumerate(given.sources):
            if given.scale.get(name) == "logits" and (abs(totals[:, source] - 1) < 1e-12).all():
                raise InputError(
                    'scale="logits" makes rival classes of the labels. Give '
                    'scipy.special.expit(logits), with scale="probabilities" or none.'
                )
        return self.layout.arrange(given)

    def spelled(self, decided: Floats) -> Ints:
        return decided.astype(int)

    def contrast(self, points: Floats, base: Floats, values: Floats) -> tuple[Floats, Floats]:
        return points, base

    def encode(self, y: Any, n_rows: int) -> Floats:
        keys, marks = label_texts(self.names), _marks(y, len(self.names))
        columns = label_texts(getattr(y, "columns", ()))
        if marks is not None and set(columns) == set(keys):
            marks = marks[:, list(map(columns.index, keys))]
        if marks is None:
            marks = _marks_of_lists(y, keys)
        if len(marks) != n_rows:
            raise InputError(f"y has {len(marks):,} rows, but the scores have {n_rows:,}.")
        return marks

    def strata(self, truth: Floats) -> Ints:
        """A row counts as its rarest label."""
        counts = truth.sum(axis=0)
        rarest = np.where(truth > 0, np.where(counts < len(truth), counts, np.inf), np.inf)
        first = np.where(np.isfinite(rarest).any(axis=1), rarest.argmin(axis=1), -1)
        return np.unique(first, return_inverse=True)[1]

    def trial(self) -> Trial:
        truth = (np.arange(36).reshape(12, 3) % 5 < 2).astype(float)
        good = 0.1 + 0.8 * truth
        return Trial(truth, good, np.roll(good, 1, axis=0), ("probabilities", "labels"))

    def notes(self, given: Predictions, truth: Floats) -> Iterable[str]:
        for which, mark in (("No", 0), ("Every", 1)):
            if (same := (truth == mark).all(axis=0)).any():
                yield (
                    f"{which} row has the label {quoted(self.layout.classes[same])}. Its sources "
                    "are weighed as for the other labels, and macro F1 and ROC AUC leave it out."
                )


def _marks(y: Any, width: int) -> Floats | None:
    with suppress(TypeError, ValueError):
        rows = y.to_list() if hasattr(y, "to_list") else y  # a column of lists
        marks = np.array(y.toarray() if hasattr(y, "toarray") else rows, dtype=float)
        if marks.shape[1:] == (width,) and ((marks == 0) | (marks == 1)).all():
            return marks
    return None


def _marks_of_lists(y: Any, keys: list[str]) -> Floats:
    rows = list(y.to_list() if hasattr(y, "to_list") else y)
    if hasattr(y, "columns") or any(np.isscalar(row) or row is None for row in rows):
        raise InputError(
            f"y must be {len(keys)} columns of 0 and 1, one for each label, or a list of labels "
            "for each row."
        )
    marks, place = np.zeros((len(rows), len(keys))), {key: n for n, key in enumerate(keys)}
    for row, listed in enumerate(map(label_texts, rows)):
        if "0" in listed and len(set(listed)) < len(listed):
            raise InputError(
                f"Row {row + 1:,} of y holds {quoted(listed)}. Give a 0 or a 1 for each of the "
                f"{len(keys)} labels, or list each label of a row once."
            )
        if not place.keys() >= set(listed):
            raise InputError(
                f"Row {row + 1:,} of y holds {quoted(listed)}, but the scores are of "
                f"{quoted(keys)}. Name them with Predictions(scores, classes=...)."
            )
        marks[row, [place[key] for key in listed]] = 1
    return marks
