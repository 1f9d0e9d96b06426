"""The table of methods, and the kinds of Model that a file may name.

A line here reaches the commands, comparisons, the model file and the shared tests. Estimators are
imported on first use, since `apply` does without scikit-learn.
"""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from fusewise.core._model import Model
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import METRICS

ENTRY_POINTS = "fusewise.methods"


@dataclass(frozen=True)
class Method:
    """`rule` is anything that `as_combiner` takes, or the place of a class in this package."""

    rule: Any
    summary: str
    options: dict[str, Any] = field(default_factory=dict)

    def load(self) -> Any:
        is_ours = isinstance(self.rule, str)
        return resolve_name(f"fusewise.methods.{self.rule}") if is_ours else self.rule

    def is_of(self, family: type) -> bool:
        place = f"{family.__module__.removeprefix('fusewise.methods.')}:{family.__name__}"
        return (
            self.rule == place
            if isinstance(self.rule, str)
            else family in (self.rule, type(self.rule))
        )


_AUTO, _EVIDENCE = "auto._estimator:AutoFusion", "evidence._estimator:EvidenceFusion"
_MONOTONE, _STACKED = "monotone._estimator:MonotoneFusion", "stacking._estimator:StackedFusion"


def _pool(rule: str, summary: str) -> dict[str, Method]:
    return {rule: Method("pools._estimator:PoolFusion", summary, {"rule": rule})}


def _vote(weighting: str, weight: str) -> dict[str, Method]:
    summary, options = (
        f"Each source votes for its best class, with {weight}.",
        {"weighting": weighting},
    )
    return {f"{weighting}-vote": Method("votes._estimator:VoteFusion", summary, options)}


def _plain(rule: str, name: str) -> dict[str, Method]:
    options = {"rule": rule, "reliability": "accuracy"}
    return {f"plain-{rule}": Method(_EVIDENCE, f"{name}, discounted by accuracy.", options)}


METHODS: dict[str, Method] = {
    "auto": Method(_AUTO, "Stacking, corrected for interaction and context."),
    "evidence": Method(_EVIDENCE, "Dempster's rule, with shared evidence counted once."),
    "monotone": Method(_MONOTONE, "No better score can lower it."),
    "scorecard": Method(
        _MONOTONE, "Monotone points that add up, for two classes.", {"fit_mode": "scorecard"}
    ),
    "monotone-exact": Method(
        _MONOTONE, "The monotone rule with the fewest training errors.", {"fit_mode": "exact"}
    ),
    "stacking": Method(_STACKED, "Regularised logistic regression on log odds."),
    "recalibrated": Method(_STACKED, "No fusion: the best source, recalibrated.", {"single": True}),
    **_pool("greedy", "A weighted mean, found by ensemble selection."),
    **_pool("best-single", "No fusion: the best source as it is."),
    **_pool("mean", "The mean probability."),
    **_pool("median", "The median probability."),
    **_pool("max", "The highest probability of each class."),
    **_pool("min", "The lowest probability of each class."),
    **_pool("product", "The product of the probabilities."),
    **_pool("rank", "The mean rank, for scores on any scale."),
    "consensus": Method(
        "consensus._estimator:ConsensusFusion", "Votes weighed by each source's confusions."
    ),
    **_vote("plurality", "equal weights"),
    **_vote("accuracy", "its accuracy as weight"),
    **_vote("rescaled", "its accuracy above chance as weight"),
    **_vote("best-worst", "weights from 0 for the worst to 1 for the best"),
    **_vote("quadratic-best-worst", "best-worst weights squared"),
    **_vote("weighted-majority", "the log odds of its accuracy as weight"),
    **_plain("dempster", "Dempster's rule"),
    **_plain("yager", "Yager's rule"),
    **_plain("conjunctive", "The conjunctive rule"),
    **_plain("disjunctive", "The disjunctive rule"),
    **_plain("dubois-prade", "The rule of Dubois and Prade"),
    **_plain("pcr5", "Proportional conflict redistribution 5"),
    **_plain("pcr6", "Proportional conflict redistribution 6"),
    **_plain("murphy", "Murphy's average"),
    **_plain("deng", "Deng's weighted average"),
    **_plain("cautious", "Denoeux's cautious rule"),
}

KINDS: dict[str, type[Model]] = {}
# The families whose kinds, "family" and "family.part", load without their estimators.
_LIGHT_FAMILIES = ("auto", "consensus", "evidence", "monotone", "pools", "stacking", "votes")


def register(name: str, thing: Any = None) -> Any:
    """Give a name to a `Model` class, a method or a `Metric`; also a decorator, `@register(name)`.

    Parameters
    ----------
    name : str
        For a Model, the kind that files store. For the others, what `method` and `metric` take.
    thing : Model class, Combiner or its class, function, classifier or Metric
        A Model and its method may share a name.

    Returns
    -------
    thing
    """
    if not isinstance(name, str) or not name or ":" in name:
        raise InputError(f'{name!r} is no name. Write register("my-rule", rule), with no colon.')
    if thing is None:
        return lambda later: register(name, later)
    if isinstance(thing, Metric):
        _check_free(name, getattr(METRICS.get(name), "function", None), thing.function)
        title = name if thing.title == thing.name else thing.title
        METRICS[name] = replace(thing, name=name, title=title)
    elif isinstance(thing, type) and issubclass(thing, Model):
        if not is_dataclass(thing) or "kind" in [each.name for each in fields(thing)]:
            raise InputError(
                f'{thing.__name__} must be a dataclass with no field named "kind". Put '
                "@dataclass(frozen=True) below @register."
            )
        if not thing.__module__.startswith("fusewise."):
            _load_family(name)
        _check_free(name, KINDS.get(name), thing)
        KINDS[name], thing._kind = thing, name
    else:
        _check_free(name, METHODS[name].load() if name in METHODS else None, thing)
        summary = (thing.__doc__ or "").strip().partition("\n")[0]
        METHODS[name] = Method(thing, summary or "A rule of your own.")
    return thing


def _check_free(name: str, holder: Any, thing: Any) -> None:
    """A name may be given again from the same module, as when a notebook's cell is rerun."""
    homes = {getattr(each, "__module__", None) for each in (holder, thing)}
    if holder is not None and len(homes) > 1:
        raise InputError(f'The name "{name}" is taken. Register yours under another.')


def method_names() -> list[str]:
    """With those of installed packages, which are not imported for this."""
    return list(dict.fromkeys([*METHODS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_method(name: str) -> Method:
    if not isinstance(name, str) or name not in METHODS:
        check_choice("method", name, method_names())
        _load_installed(name)
        check_choice("method", name, METHODS)
    return METHODS[name]


def find_kind(kind: str, method: str | None = None) -> type[Model]:
    """Nothing is imported but Fusewise itself, or an installed method that goes by either name."""
    if kind not in KINDS:
        _load_family(kind)
    for name in (kind, method):
        if kind not in KINDS and name in METHODS:
            METHODS[name].load()
        elif kind not in KINDS and name is not None:
            _load_installed(name)
    if kind not in KINDS:
        raise UnknownNameError(f"the kind {quoted([kind])}")
    return KINDS[kind]


class UnknownNameError(InputError):
    """A file names something that is not registered here. It need not be damaged."""


def _load_family(kind: str) -> None:
    if (family := kind.partition(".")[0]) in _LIGHT_FAMILIES:
        import_module(f"fusewise.methods.{family}._model")
    elif kind in ("targets.amounts", "targets.grades", "targets.labels"):
        import_module(f"fusewise.{kind}._model")
    elif kind == "scorecard":  # apart from its family, which needs Numba
        import_module("fusewise.methods.monotone.scorecard._model")


def _load_installed(name: str) -> None:
    for entry in entry_points(group=ENTRY_POINTS, name=name):
        try:
            thing = entry.load()
        except Exception as error:
            raise InputError(
                f'The installed method "{name}" failed to load from {entry.value} '
                f"({type(error).__name__}: {error}). Repair or remove its package."
            ) from error
        if name not in METHODS and not isinstance(thing, ModuleType):
            register(name, thing)
