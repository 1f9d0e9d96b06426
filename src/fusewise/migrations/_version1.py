"""Model files of format version 1 as version 2.

Version 1 left its constants to the code, so they are written out here and must never change.
"""

from collections.abc import Callable
from typing import Any

Plain = dict[str, Any]

_TIE = 1e-12
_TERMS = {
    "log": ("shared", 1e-3, None),
    "linear": ("shared", None, None),
    "tail": ("shared", 1e-6, 1e-3),
    "own-log": ("own", 1e-2, None),
    "own-tail": ("own", 1e-4, None),
    "across-log": ("across", 1e-6, None),
    "across-linear": ("across", None, None),
}
_TEMPERED = "reliability exponent emphasis usual offset overlap gain absent_offset"
_MEMBERS: dict[str, tuple[str, Plain]] = {
    "stacking": ("stacked", {}),
    "recalibrated": ("stacked", {}),
    "evidence": ("evidence", {}),
    "greedy": ("pool", {"rule": "greedy"}),
    "best-single": ("pool", {"rule": "best-single"}),
    "monotone": ("monotone", {}),
}
_METHODS = {"stacked": "stacking", "pool": "mean", "vote": "plurality-vote"}


def as_version_2(file: Plain) -> Plain:
    """A field that is missing or malformed raises a LookupError, TypeError or ValueError."""
    kept = ("format", "written_by", "options", "sources", "named", "classes", "positive", "known")
    reading, scales = file["reading"], ["probabilities"] * len(file["sources"])
    if reading is not None:
        scales = [source["scale"] for source in reading["sources"]]
        sources = [{"kind": each["kind"], "column": each["column"]} for each in reading["sources"]]
        reading = {**reading, "sources": sources}
    return {
        **{name: file[name] for name in kept},
        "version": 2,
        "method": _METHODS.get(file["family"], file["family"]),
        "insists": file["options"].get("pos_label") is not None,
        "scales": scales,
        "reading": reading,
        "state": state_of(file),
    }


def state_of(file: Plain) -> Plain:
    family, options, state = file["family"], file["options"], file["state"]
    if family not in _FAMILIES:
        raise ValueError("its family is unknown")
    return {
        **{name: file[name] for name in ("prior", "conformity", "trained_on")},
        "takes": _takes(family, options, state),
        "model": _FAMILIES[family](state, options, file),
        "cut": {"threshold": state.get("threshold"), "boosts": state.get("boosts")},
    }


def _takes(family: str, options: Plain, state: Plain) -> Plain:
    is_monotone = family == "monotone" or bool(options.get("monotone"))
    is_exact, rule = "boundaries" in state, options.get("rule")
    return {
        "absent": bool(options.get("single")) if family == "stacked" else not is_exact,
        "partial": family in ("auto", "stacked", "evidence")
        and not is_monotone
        and rule != "cautious",
        "any_scale": is_exact or rule == "rank",
        "rescale": not is_monotone,
        "unlabelled": False,  # only a fit asks
        "monotone": is_monotone,
        "raw": False,
    }


def _scored(file: Plain) -> list[int]:
    return [file["positive"]] if len(file["prior"]) == 2 else list(range(len(file["prior"])))


def _auto(state: Plain, _: Plain, file: Plain) -> Plain:
    parts = []
    for member in state["members"]:
        family, options = _MEMBERS[member["method"]]
        model = member.get("model") or _FAMILIES[family](member["state"], options, file)
        parts.append({"name": member["method"], "weight": member["weight"], "model": model})
    return {"kind": "auto", "parts": parts, "prior": file["prior"]}


def _evidence(state: Plain, options: Plain, file: Plain) -> Plain:
    if "exponent" in state:
        rule = {"kind": "tempered", **{name: state[name] for name in _TEMPERED.split()}}
    else:
        rule = {"kind": "discounted", "rule": options.get("rule", "dempster"), "faint": 1e-12}
        rule |= {"reliability": state["reliability"], "confusion": state.get("confusion")}
    known = [row for row, used in zip(file["known"], state["selected"], strict=True) if used]
    own = {"selected": state["selected"], "known": known, "rule": rule, "delta": state["delta"]}
    return {"kind": "evidence", **own, "prior": file["prior"]}


def _monotone(state: Plain, _: Plain, file: Plain) -> Plain:
    scored = _scored(file)
    model = {"scored": scored, "prior": file["prior"], "cases": state["cases"]}
    if "boundaries" in state:
        own = ("boundaries", "bounded", "overruled", "non_monotonicity")
        return {"kind": "monotone.exact", **model, **{name: state[name] for name in own}}
    blend = {name: state[name] for name in ("curves", "shifts", "weights", "offsets")}
    fits = state["fits"]
    return {
        "kind": "monotone.isotonic",
        **model,
        "bounded": True,
        "blend": {**blend, "softenings": [1e-4, 3e-2], "trace": 1e-3},
        "bags": [fits[start : start + len(scored)] for start in range(0, len(fits), len(scored))],
        "widen": state["widen"],
        "share": state["share"],
        "least_support": 1e-6,
    }


def _stacked(state: Plain, _: Plain, file: Plain) -> Plain:
    terms = [_TERMS[name] for name in state["kinds"]]
    return {
        "kind": "stacking",
        "selected": state["selected"],
        "known": [file["known"][source] for source in state["selected"]],
        "terms": [dict(zip(("role", "softening", "against"), term, strict=True)) for term in terms],
        "weights": state["weights"],
        "prior": file["prior"],
    }


def _pool(state: Plain, options: Plain, file: Plain) -> Plain:
    rule = options.get("rule", "mean")
    model = {"prior": file["prior"], "weights": state["weights"], "tie": _TIE}
    if rule == "rank":
        return {"kind": "pools.rank", **model, "scored": _scored(file), "knots": state["knots"]}
    if rule == "best-single":
        return {"kind": "pools.best", **model, "order": state["order"]}
    if rule in ("mean", "greedy"):
        return {"kind": "pools.mean", **model}
    return {"kind": "pools.fixed", **model, "rule": rule}


def _vote(state: Plain, options: Plain, file: Plain) -> Plain:
    flags = {name: bool(options.get(name)) for name in ("soft", "use_prior")}
    return {
        "kind": "votes",
        "authority": state["authority"],
        **flags,
        "prior": file["prior"],
        "tie": _TIE,
    }


_FAMILIES: dict[str, Callable[[Plain, Plain, Plain], Plain]] = {
    "auto": _auto,
    "evidence": _evidence,
    "monotone": _monotone,
    "stacked": _stacked,
    "pool": _pool,
    "vote": _vote,
}
