"""What the learners for tables share: the checks of labels, weights and options."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from fusewise.data._alignment import ScoredByIndex, aligned
from fusewise.learners._stored import Learner
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.scoring._weights import check_weights


class TableClassifier(ScoredByIndex, ClassifierMixin, Learner):
    """A classifier that takes text and missing values."""

    def predict(self, X: Any) -> Labels:
        """The most probable class of each row; a tie goes to the first class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _learn_classes(
        self, X: Any, encoded: Floats, y: Any, sample_weight: Any
    ) -> tuple[Ints, Floats]:
        """Set `classes_`, and return each row's class code and weight."""
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        y = check_X_y(encoded, y, ensure_all_finite=False, estimator=self)[1]
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return codes, check_weights(sample_weight, len(y))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")


def check_range(name: str, value: Any, low: float, high: float, *, ends: str = "[]") -> None:
    """Refuse a number outside an interval, whose `ends` are written as in mathematics."""
    inside = isinstance(value, Real) and low <= float(value) <= high
    if not inside or (ends[0] == "(" and value == low) or (ends[1] == ")" and value == high):
        raise InputError(f"{name} is {value!r}. Give a number in {ends[0]}{low}, {high}{ends[1]}.")
