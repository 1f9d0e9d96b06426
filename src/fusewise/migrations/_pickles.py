"""Pickled combiners of release 0.1.0, by way of the model file that each would have written."""

import inspect
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from fusewise.core._fields import Restorer, plain
from fusewise.core._fusion import Fusion
from fusewise.core._table import find_kind
from fusewise.migrations._version1 import Plain, state_of

# What a fitted combiner held, beside its options and its public attributes.
_PRIVATE = (
    "_is_fitted _conformity _trained_on _layout _known _positive _shape _members _cut _pipeline "
    "_model _bounded _cases _stack _order _knots _authority"
)


def current_state(combiner: Any, state: Plain) -> Plain:
    """What a pickle holds as today's attributes. An option that it lacks gets its default."""
    parameters = inspect.signature(type(combiner).__init__).parameters.values()
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    if not state.get("_is_fitted") or "_layout" not in state:
        return defaults | state
    old = SimpleNamespace(**state)
    family, learned = _learned(old)
    layout = replace(
        old._layout,
        scales=("probabilities",) * len(old.sources_),
        insists=getattr(old, "pos_label", None) is not None,
        coarse={},
    )
    file = {
        "family": family,
        "options": state,
        "state": plain(learned | (vars(old._cut) if hasattr(old, "_cut") else {})),
        "positive": int(layout.positive),
        "known": plain(layout.known),
        "prior": plain(old.class_prior_),
        "conformity": plain(old._conformity),
        "trained_on": old._trained_on,
    }
    lengths = {"sources": len(layout.sources), "classes": len(layout.classes)}
    fusion = Restorer(find_kind).dataclass(Fusion, state_of(file), lengths, "state", layout=layout)
    kept = {name: value for name, value in state.items() if name not in _PRIVATE.split()}
    vars(combiner).update(defaults | kept)  # the attributes may depend on the options
    return combiner._attributes(fusion) | kept | {"_fusion": fusion}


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
