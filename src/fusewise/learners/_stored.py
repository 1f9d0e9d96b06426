"""How learners are pickled: as options, arrays and dicts, which outlast any change of layout."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

from sklearn.base import BaseEstimator

from fusewise.learners._features import Feature
from fusewise.learners.trees._tree import Node, Split
from fusewise.migrations._learners import current_learner_state
from fusewise.order._boundary import Boundary
from fusewise.order._exact import BoundaryRows, Certificate
from fusewise.order._isotonic import Envelope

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
