"""Pickled learners of releases 0.1.0 and 0.2.0, which held their parts as objects."""

from typing import Any

_SPLIT = "feature n_branches cuts groups missing"
# The fields of the object, or of each object in the list, that an attribute held.
_FIELDS = {
    "features_": "name categories rare",
    "tree_": "counts split children strays",
    "certificate_": "positive negative flow step",
    "boundaries_": "upper lower",
    "_boundaries": "upper lower rates",
    "_envelope": "points values",
}


def current_learner_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes that a pickle of any release holds, with each part as plain data."""
    if "_format" in state:
        return {name: value for name, value in state.items() if name != "_format"}
    parts = {name: _data(state[name], fields) for name, fields in _FIELDS.items() if name in state}
    for node in parts.get("tree_", ()):
        node["split"] = node["split"] and _data(node["split"], _SPLIT)
    return state | parts


def _data(part: Any, fields: str) -> Any:
    if isinstance(part, list):
        return [_data(each, fields) for each in part]
    return {name: getattr(part, name) for name in fields.split()}
