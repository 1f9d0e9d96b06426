"""What members learn for each kind of target, and how their answers become `Predictions`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import is_multilabel
from sklearn.utils.validation import column_or_1d

from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.tasks._grades import expected
from fusewise.tasks._task import Task

AS_MARKS = "For several labels give y as rows × labels of 0 and 1, as MultiLabelBinarizer does."


class Outputs(NamedTuple):
    """What members give probabilities for: classes, labels or grades. An amount has no `names`."""

    names: Labels
    worth: Floats | None = None  # of each grade, which is what a regressor learns

    @classmethod
    def of_grades(cls, task: Task, names: Labels) -> "Outputs":
        return cls(names, task.encode(names, len(names))[:, 0])

    def predictions(
        self, scores: Sequence[Floats], sources: Sequence[str], columns: Sequence[Ints], **more: Any
    ) -> Predictions:
        """From each member's rows × names, or rows × 1, and the `columns` that it knows."""
        if self.worth is not None and min(each.shape[1] for each in scores) <= 2:
            scores = [x if x.shape[1] == 1 else expected(x, self.worth)[:, None] for x in scores]
        if scores[0].shape[1] == 1:
            return Predictions(np.hstack(scores), sources=sources, **more)
        known = np.array([np.isin(np.arange(len(self.names)), each) for each in columns])
        stacked = np.stack(scores, axis=1)
        return Predictions(stacked, sources=sources, classes=self.names, known=known, **more)


class Truth(NamedTuple):
    """`y` is what members learn: a class or an amount for each row, or rows × labels of 0 and 1."""

    y: np.ndarray
    outputs: Outputs
    strata: np.ndarray
    grading: Task | None = None  # of grades, since `y` no longer tells their order

    @classmethod
    def of_classes(cls, y: Labels, classes: Labels | None = None) -> "Truth":
        return cls(y, Outputs(np.unique(y) if classes is None else classes), y)


def one_value_a_row(y: Any, remedy: str) -> np.ndarray:
    """In scikit-learn's words, which its checks and its users know."""
    try:
        return column_or_1d(y, warn=True)
    except ValueError as error:
        raise InputError(f"{error} {remedy}") from None


def settled_truth(kind: type[Task], y: Any, n_rows: int, grades: Any = None) -> Truth:
    """Labels, grades and amounts are checked by their task, before any member is fitted."""
    if kind.has_rivals:
        return Truth.of_classes(y)
    shape = [n_rows, 1]
    if kind.has_chances:
        if not is_multilabel(y):
            raise InputError(f"y holds no table of labels. {AS_MARKS}")
        shape.append(np.shape(y)[1])
    task, _, truth = kind.settle(np.full(shape, 0.5), y, grades=grades)
    assert truth is not None
    strata = task.strata(truth)
    if "grades" not in kind.features:
        return Truth(task.spelled(truth), Outputs(np.array(task.names)), strata)
    y = np.ravel(y)
    if y.dtype.kind == "f" and (y % 1).any():
        y = y.astype(str)  # a classifier would take half grades for amounts
    return Truth(y, Outputs.of_grades(task, np.unique(y)), strata, task)
