"""What learners share: checks, and pickles of plain data that outlast any change of layout."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from fusewise.data._alignment import ScoredByIndex, aligned
from fusewise.learners._features import Feature
from fusewise.learners.trees._tree import Node, Split
from fusewise.migrations._learners import current_learner_state
from fusewise.order._boundary import Boundary
from fusewise.order._exact import BoundaryRows, Certificate
from fusewise.order._isotonic import Envelope
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.scoring._weights import check_weights

_FORMAT = 3


def _node(node: dict[str, Any]) -> Node:
    split = None if node["split"] is None else Split(**node["split"])
    return Node(node["counts"], split, node["children"], node["strays"])


# The attributes that hold objects of private classes, and how each is rebuilt from its data.
_REBUILT: dict[str, Callable[[Any], Any]] = {
    "features_": lambda features: [Feature(**each) for each in features],
    "tree_": lambda nodes: list(map(_node, nodes)),
    "certificate_": lambda pairs: Certificate(**pairs),
    "boundaries_": lambda steps: [BoundaryRows(**each) for each in steps],
    "_boundaries": lambda steps: [Boundary(**each) for each in steps],
    "_envelope": lambda envelope: Envelope(**envelope),
}


class Learner(BaseEstimator):
    """An estimator whose pickle names no private module."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        parts = {name: _as_data(state[name]) for name in _REBUILT if name in state}
        return state | parts | {"_format": _FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = current_learner_state(state)
        parts = {name: rebuild(state[name]) for name, rebuild in _REBUILT.items() if name in state}
        super().__setstate__(state | parts)


def _as_data(value: Any) -> Any:
    if is_dataclass(value):
        return {each.name: _as_data(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, list):
        return list(map(_as_data, value))
    return value._asdict() if hasattr(value, "_asdict") else value


class TableLearner(Learner):
    """It takes text and missing values."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class TableClassifier(ScoredByIndex, ClassifierMixin, TableLearner):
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


def check_count(name: str, value: Any, least: int) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")


def check_range(name: str, value: Any, low: float, high: float, *, ends: str = "[]") -> None:
    """Refuse a number outside an interval, whose `ends` are written as in mathematics."""
    inside = isinstance(value, Real) and low <= float(value) <= high
    if not inside or (ends[0] == "(" and value == low) or (ends[1] == ")" and value == high):
        raise InputError(f"{name} is {value!r}. Give a number in {ends[0]}{low}, {high}{ends[1]}.")
