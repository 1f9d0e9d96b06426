"""A pickled `FusionClassifier` of releases 0.1.0 and 0.2.0, which held its members as objects."""

from typing import Any

_MEMBER = "name estimator method member_classes columns n_classes margin_scale"
_GONE = ("_trained_on", "classes_", "estimators_", "named_estimators_")


def current_ensemble_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes that a pickle of any release holds, with each part as plain data."""
    if "_format" in state:
        return {name: value for name, value in state.items() if name != "_format"}
    state = {"context": None, "keep_rows": False, "trust": False} | state
    if "_fitted" in state:
        state["_fitted"] = [
            dict(zip(_MEMBER.split(), member, strict=False)) for member in state["_fitted"]
        ]
        state["_outputs"] = {"names": state["classes_"]}
        state["_out_of_fold"] = state.pop("oof_predictions_")
        state = {"_context": (), "_seen": None} | state
    return {name: value for name, value in state.items() if name not in _GONE}
