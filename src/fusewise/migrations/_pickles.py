"""The pickled state of a combiner of any release, as today's.

Releases 0.1.0 and 0.2.0 pickled their inner objects. Those are taken apart here into the document
that each would have written.
"""

import inspect
from dataclasses import is_dataclass
from types import SimpleNamespace
from typing import Any

from fusewise.core._document import PICKLE_FORMAT
from fusewise.migrations._chain import current_document
from fusewise.migrations._holders import Holder
from fusewise.migrations._version1 import Plain, state_of
from fusewise.runtime._public import is_ours

# What a fitted combiner of 0.1.0 held, beside its options and its public attributes.
_PRIVATE = (
    "_is_fitted _conformity _trained_on _layout _known _positive _shape _members _cut _pipeline "
    "_model _bounded _cases _stack _order _knots _authority"
)
# What a scorecard of 0.2.0 had worked out from its fields.
_CACHED = ("prior_log_odds", "heeds_absence", "silent_shifts")


def current_state(cls: type, state: Plain) -> Plain:
    """An option that the pickle lacks gets its default."""
    parameters = inspect.signature(cls).parameters.values()
    state = {p.name: p.default for p in parameters if p.default is not p.empty} | state
    if "_format" in state:
        document = state["_document"]
    elif "_fusion" in state:
        document = fusion_document(state.pop("_fusion"))
    elif state.get("_is_fitted") and "_layout" in state:
        document = _of_first_release(SimpleNamespace(**state))
        state = {name: value for name, value in state.items() if name not in _PRIVATE.split()}
    else:
        document = None
    return state | {"_format": PICKLE_FORMAT, "_document": document and current_document(document)}


def fusion_document(fusion: Any) -> Plain:
    """Today's document of the `Fusion` in a pickle of 0.2.0."""
    state = taken_apart(fusion)
    layout, reading = state.pop("layout"), state.pop("reading")
    if "rule" in state:
        state["rule"] = fusion.rule.args[0]  # it was bound to a function that checks its answers
    return current_document({"version": 2, **layout, "reading": reading, "state": state})


def taken_apart(value: Any) -> Any:
    """Our objects as dicts of their attributes, whatever fields their classes have today."""
    if isinstance(value, Holder) or (is_dataclass(value) and is_ours(type(value))):
        kind = vars(type(value)).get("_kind")
        names = [name for name in vars(value) if name[0] != "_" and name not in _CACHED]
        parts = {name: taken_apart(vars(value)[name]) for name in names}
        return parts if kind is None else {"kind": kind, **parts}
    if isinstance(value, dict):
        return {name: taken_apart(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [taken_apart(item) for item in value]
    return value


def _of_first_release(old: Any) -> Plain:
    family, learned = _learned(old)
    layout = taken_apart(old._layout) | {
        "scales": ["probabilities"] * len(old.sources_),
        "insists": getattr(old, "pos_label", None) is not None,
        "coarse": {},
    }
    file = {
        "family": family,
        "options": vars(old),
        "state": taken_apart(learned | (vars(old._cut) if hasattr(old, "_cut") else {})),
        "positive": int(layout["positive"]),
        "known": layout["known"],
        "prior": old.class_prior_,
        "conformity": old._conformity,
        "trained_on": old._trained_on,
    }
    return {"version": 2, **layout, "reading": None, "state": state_of(file)}


def _learned(old: Any) -> tuple[str, Plain]:
    if hasattr(old, "_members"):  # which were converted as they were read
        members = [
            {"method": name, "weight": old.chosen_.get(name, 0.0), "model": member._fusion.model}
            for name, member in old._members.items()
        ]
        return "auto", {"members": members}
    if hasattr(old, "_pipeline"):
        pipeline = old._pipeline
        return "evidence", {"selected": pipeline.selected, "delta": pipeline.delta} | vars(
            pipeline.model
        )
    if hasattr(old, "_stack"):
        return "stacked", {"selected": old.selected_, **vars(old._stack)}
    if hasattr(old, "_authority"):
        return "vote", {"authority": old._authority}
    if not hasattr(old, "_cases"):
        knots = [{"scores": x, "ranks": ranks} for x, ranks in getattr(old, "_knots", [])]
        return "pool", {"weights": old.weights_, "order": getattr(old, "_order", 0), "knots": knots}
    state = {"cases": vars(old._cases), **vars(old._model)}
    if "boundaries" in state:
        state |= {"bounded": old._bounded, "overruled": old.overruled_}
        return "monotone", state | {"non_monotonicity": old.non_monotonicity_}
    fits = [fit for bag in state.pop("bags") for fit in bag]
    return "monotone", {**vars(state.pop("blend")), **state, "fits": fits}
