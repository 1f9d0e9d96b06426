"""How several labels a row are read."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fusewise.data._layout import Layout
from fusewise.data._names import as_labels, check_distinct, class_keys
from fusewise.data._predictions import Predictions
from fusewise.data._scales import outside
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted
from fusewise.scoring._metric import Metric, Needs
from fusewise.targets._metrics import OF_LABELS
from fusewise.targets._target import Target


@dataclass(frozen=True)
class LabelSets(Target):
    """`classes` are the labels, any number of which a row may have."""

    task: str = "multilabel"

    metrics: ClassVar[dict[str, Metric]] = OF_LABELS
    smooth: ClassVar[Metric] = OF_LABELS["brier"]
    noun: ClassVar[str] = "label"

    def arrange(self, predictions: Predictions) -> Predictions:
        if predictions._lone.any() or not predictions.known.all():
            raise InputError("Give every source a column for each label: rows × sources × labels.")
        if (wrong := outside(predictions.scores)).any():
            row, source, _ = np.argwhere(wrong)[0]
            raise InputError(
                f"A score of {predictions._place(row, source)} lies outside [0, 1]. Give "
                "probabilities; logits need the logistic function, label by label."
            )
        totals = predictions.scores[:100].sum(axis=2)
        for source, name in enumerate(predictions.sources):
            if (
                predictions.scale.get(name) == "logits"
                and (abs(totals[:, source] - 1) < 1e-12).all()
            ):
                raise InputError(
                    'scale="logits" makes rival classes of the labels. Give '
                    'scipy.special.expit(logits), with scale="probabilities" or none.'
                )
        return Layout.arrange(self, predictions)

    @property
    def names(self) -> list[Any]:
        return self.classes.tolist()

    def values(self, scores: Floats) -> Floats:
        return scores

    def truth(self, y: Any, n_rows: int) -> Floats:
        keys, marks = class_keys(self.classes), _marks(y, len(self.classes))
        columns = class_keys(getattr(y, "columns", ()))
        if marks is not None and set(columns) == set(keys):
            marks = marks[:, list(map(columns.index, keys))]
        if marks is None:
            rows = list(y.to_list() if hasattr(y, "to_list") else y)
            if hasattr(y, "columns") or any(np.isscalar(row) or row is None for row in rows):
                raise InputError(
                    f"y must be {len(keys)} columns of 0 and 1, one for each label, or a list of "
                    "labels for each row."
                )
            marks, place = (
                np.zeros((len(rows), len(keys))),
                dict(zip(keys, range(len(keys)), strict=True)),
            )
            for row, own in enumerate(map(class_keys, rows)):
                if set(own) >= {"0"} and len(set(own)) < len(own):
                    raise InputError(
                        f"Row {row + 1:,} of y holds {quoted(own)}. Give a 0 or a 1 for each of "
                        f"the {len(keys)} labels, or list each label of a row once."
                    )
                if not place.keys() >= set(own):
                    raise InputError(
                        f"Row {row + 1:,} of y holds {quoted(own)}, but the scores are of "
                        f"{quoted(keys)}. Name them with Predictions(scores, classes=...)."
                    )
                marks[row, [place[key] for key in own]] = 1
        if len(marks) != n_rows:
            raise InputError(f"y has {len(marks):,} rows, but the scores have {n_rows:,}.")
        return marks

    def strata(self, truth: Floats) -> Ints:
        """A row counts as its rarest label."""
        counts = truth.sum(axis=0)
        rarest = np.where(truth > 0, np.where(counts < len(truth), counts, np.inf), np.inf)
        first = np.where(np.isfinite(rarest).any(axis=1), rarest.argmin(axis=1), -1)
        return np.unique(first, return_inverse=True)[1]

    @classmethod
    def _named(cls, given: Predictions, scores: Any, y: Any, grades: Any) -> dict[str, Any]:
        """In the order of y's columns; without names, they follow those of the first source."""
        first = next(iter(scores.values())) if isinstance(scores, Mapping) else None
        names: Any = np.arange(given.shape[2]) if given.classes is None else given.classes
        for table in (first, y):
            own = list(getattr(table, "columns", ()))
            if len(own) == len(names) and own != list(range(len(own))):
                names = own
        check_distinct("label", class_keys(names))
        scales = tuple(given.scale.get(name, "probabilities") for name in given.sources)
        return {"classes": as_labels(names), "scales": scales}

    @classmethod
    def _trial_answers(cls) -> tuple[Floats, Floats, list[Needs]]:
        truth = (np.arange(36).reshape(12, 3) % 5 < 2).astype(float)
        return truth, 0.1 + 0.8 * truth, ["probabilities", "labels"]

    def _doubts(self, given: Predictions, truth: Floats) -> Iterable[str]:
        for which, mark in (("No", 0), ("Every", 1)):
            if (same := (truth == mark).all(axis=0)).any():
                yield (
                    f"{which} row has the label {quoted(self.classes[same])}. Its sources are "
                    "weighed as for the other labels, and macro F1 and ROC AUC leave it out."
                )


def _marks(y: Any, width: int) -> Floats | None:
    with suppress(TypeError, ValueError):
        rows = y.to_list() if hasattr(y, "to_list") else y  # a column of lists
        marks = np.array(y.toarray() if hasattr(y, "toarray") else rows, dtype=float)
        if marks.shape[1:] == (width,) and ((marks == 0) | (marks == 1)).all():
            return marks
    return None
