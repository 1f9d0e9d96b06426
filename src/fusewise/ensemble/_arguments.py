"""Which of the weights, groups and other arguments of `fit` reach which member."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sklearn import get_config
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from fusewise.ensemble._members import Member, MemberError, blame, is_frozen
from fusewise.runtime._errors import quoted, say

Arguments = dict[str, Any]

_ENSEMBLES = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)
SHARED = ("sample_weight", "groups")  # the ensemble uses these itself, so no member need ask


def member_arguments(members: Sequence[Member], given: Arguments) -> dict[str, Arguments]:
    """The arguments of each member's `fit` on all rows. `members` includes the dropped ones."""
    trained = _trained(members)
    _check_names(members, given)
    plain = {key: value for key, value in given.items() if "__" not in key and value is not None}
    found, unweighted, unasked = {}, [], []
    for name, estimator in trained:
        prefixed = take_prefixed(dict(given), name)
        with blame(name, "before fitting"):
            requests = list(_requests(get_routing_for_object(estimator))) if _is_routing() else []
            unsettled = {
                key: _keyword(estimator, key)
                for key in SHARED
                if key in plain and not _is_settled(key, requests)
            }
        settled = {key: value for key, value in plain.items() if key not in unsettled}
        offered = {keyword: plain[key] for key, keyword in unsettled.items() if keyword}
        found[name] = offered | (_routed(name, estimator, settled) if requests else {}) | prefixed
        if unsettled.get("sample_weight", "") is None:
            unweighted.append(name)
        if any((key, None) in requests and key not in prefixed for key in offered):
            unasked.append(name)
    if unweighted:
        say(
            "These members take no sample weights and are fitted without them: "
            f"{quoted(unweighted)}. The other members and the combiner use the weights."
        )
    if unasked:
        say(
            "Metadata routing is on, but these members do not say whether they want weights or "
            f"groups, and so are given them: {quoted(unasked)}. Call "
            "set_fit_request(sample_weight=True) on each, or False, and likewise for groups."
        )
    return found


def requested_names(members: Sequence[Member]) -> set[str]:
    """The names under which members ask for metadata, beyond weights and groups."""
    names = set()
    for name, estimator in _trained(members):
        with blame(name, "before fitting"):
            for key, alias in _requests(get_routing_for_object(estimator)):
                if alias is not False:
                    names.add(alias if isinstance(alias, str) and alias.isidentifier() else key)
    return names.difference(SHARED)


def take_prefixed(params: Arguments, name: str) -> Arguments:
    """Remove the entries that start with a member's name, and return them without it."""
    keys = [key for key in params if key.startswith(f"{name}__")]
    return {key.removeprefix(f"{name}__"): params.pop(key) for key in keys}


def _trained(members: Sequence[Member]) -> list[Member]:
    return [(name, each) for name, each in members if each != "drop" and not is_frozen(each)]


def _is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def _check_names(members: Sequence[Member], given: Arguments) -> None:
    names = [name for name, _ in members]
    prefixes = tuple(f"{name}__" for name in names)
    plain = {*SHARED, *(requested_names(members) if _is_routing() else ())}
    if stray := [key for key in given if key not in plain and not key.startswith(prefixes)]:
        key = stray[0].rpartition("__")[2]
        raise MemberError(
            f"fit got {quoted(stray)}, which no member is known to take. Put a member's name in "
            f"front, as in {names[0]}__{key}=, or request it with metadata routing on. "
            f"The members are {quoted(names)}."
        )


def _requests(routing: Any, method: str = "fit") -> Iterator[tuple[str, Any]]:
    """Each (argument, answer) that an estimator, or one inside it, has for the router."""
    if not isinstance(routing, MetadataRouter):
        yield from getattr(routing, method).requests.items()
        return
    for _, route in routing:
        for pair in route.mapping:
            if pair.caller == method:
                yield from _requests(route.router, pair.callee)


def _is_settled(key: str, requests: Sequence[tuple[str, Any]]) -> bool:
    answers = [answer for name, answer in requests if key in (name, answer)]
    return bool(answers) and None not in answers


def _routed(name: str, estimator: Any, metadata: Mapping[str, Any]) -> Arguments:
    to_fit = MethodMapping().add(caller="fit", callee="fit")
    router = MetadataRouter(owner="the fusion").add(member=estimator, method_mapping=to_fit)
    try:
        return dict(router.route_params(caller="fit", params=metadata)["member"]["fit"])
    except UnsetMetadataPassedError as error:
        error.args = (f'Member "{name}": {error}',)
        raise


def _keyword(estimator: Any, key: str) -> str | None:
    """The argument of `fit` through which weights or groups reach the classifier, if any."""
    if has_fit_parameter(estimator, key):
        return key
    if isinstance(estimator, Pipeline):
        step, inner = estimator.steps[-1]
        keyword = _keyword(inner, key)
        return keyword if keyword is None or _is_routing() else f"{step}__{keyword}"
    # Searches and other wrappers pass their extra arguments on, but keep groups for their folds.
    passes_on = any(has_fit_parameter(estimator, name) for name in ("params", "fit_params"))
    if key == "groups" or not passes_on:
        return None
    if isinstance(estimator, _ENSEMBLES) and not _is_routing():
        parts = [each for _, each in _trained(estimator.estimators)]
        parts += [getattr(estimator, "final_estimator", None)]
        return key if all(each is None or has_fit_parameter(each, key) for each in parts) else None
    return _keyword(estimator.estimator, key) if hasattr(estimator, "estimator") else None
