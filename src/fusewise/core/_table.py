"""The table of methods, and the kinds of Model that a file may name.

A line here reaches the commands, comparisons, the model file and the shared tests. Estimators are
imported on first use, since `apply` does without scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from fusewise.core._abilities import Additive, Evidential, Traceable
from fusewise.core._model import Model
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.runtime._public import is_ours
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import METRICS
from fusewise.tasks._amounts import Amounts
from fusewise.tasks._classes import Classes
from fusewise.tasks._grades import Grades
from fusewise.tasks._labels import LabelSets
from fusewise.tasks._task import Task

ENTRY_POINTS = "fusewise.methods"


@dataclass(frozen=True)
class Recipe:
    """`rule` is what `make_combiner` takes, or the name of one of Fusewise's estimators."""

    rule: Any
    options: dict[str, Any] = field(default_factory=dict)
    abilities: tuple[type[Model], ...] = ()  # those that commands can ask for

    def load(self) -> Any:
        if not isinstance(self.rule, str):
            return self.rule
        return resolve_name(self.rule if ":" in self.rule else f"fusewise:{self.rule}")

    def is_of(self, family: type) -> bool:
        if isinstance(self.rule, str):
            return is_ours(family) and self.rule.rpartition(":")[2] == family.__name__
        return family in (self.rule, type(self.rule))


@dataclass(frozen=True)
class Method:
    summary: str
    recipes: Mapping[type[Task], Recipe]
    published: bool = False  # a rule from the literature, which is there to be compared with


_BY_RULE = {LabelSets: "MultiLabelFusion", Grades: "OrdinalFusion", Amounts: "RegressionFusion"}


def _for_classes(summary: str, estimator: str, *abilities: type[Model], **options: Any) -> Method:
    return Method(summary, {Classes: Recipe(estimator, options, abilities)})


def _for_all(name: str, method: Method) -> Method:
    others = {
        task: Recipe(rule, {"rule": name}, (Additive, Traceable)) for task, rule in _BY_RULE.items()
    }
    return replace(method, recipes={**method.recipes, **others})


def _published(method: Method) -> Method:
    return replace(method, published=True)


def _pool(rule: str, summary: str) -> Method:
    return _for_classes(summary, "PoolFusion", Traceable, rule=rule)


def _vote(weighting: str, weight: str) -> Method:
    summary = f"Each source votes for its best class, with {weight}."
    return _published(_for_classes(summary, "VoteFusion", weighting=weighting))


def _plain(rule: str, name: str) -> Method:
    summary, options = f"{name}, discounted by accuracy.", {"rule": rule, "reliability": "accuracy"}
    return Method(summary, {Classes: Recipe("EvidenceFusion", options, (Evidential,))}, True)


METHODS: dict[str, Method] = {
    "auto": _for_all(
        "auto",
        _for_classes(
            "Stacking, corrected for interaction and context.", "AutoFusion", Evidential, Traceable
        ),
    ),
    "evidence": _for_classes(
        "Dempster's rule, with shared evidence counted once.",
        "EvidenceFusion",
        Additive,
        Evidential,
        Traceable,
    ),
    "monotone": _for_classes("No better score can lower it.", "MonotoneFusion"),
    "scorecard": _for_classes(
        "Monotone points that add up, for two classes.",
        "MonotoneFusion",
        Additive,
        Traceable,
        fit_mode="scorecard",
    ),
    "monotone-exact": _published(
        _for_classes(
            "The monotone rule with the fewest training errors.", "MonotoneFusion", fit_mode="exact"
        )
    ),
    "stacking": _for_classes(
        "Regularised logistic regression on log odds.", "StackedFusion", Additive, Traceable
    ),
    "recalibrated": _for_all(
        "recalibrated",
        _for_classes(
            "No fusion: the best source, recalibrated.",
            "StackedFusion",
            Additive,
            Traceable,
            single=True,
        ),
    ),
    "greedy": _pool("greedy", "A weighted mean, found by ensemble selection."),
    "best-single": _for_all(
        "best-single", _pool("best-single", "No fusion: the best source as it is.")
    ),
    "mean": _for_all("mean", _pool("mean", "The mean of the sources.")),
    "median": _published(_pool("median", "The median probability.")),
    "max": _published(_pool("max", "The highest probability of each class.")),
    "min": _published(_pool("min", "The lowest probability of each class.")),
    "product": _published(_pool("product", "The product of the probabilities.")),
    "rank": _for_classes("The mean rank, for scores on any scale.", "PoolFusion", rule="rank"),
    "consensus": _for_classes("Votes weighed by each source's confusions.", "ConsensusFusion"),
    "plurality-vote": _vote("plurality", "equal weights"),
    "accuracy-vote": _vote("accuracy", "its accuracy as weight"),
    "rescaled-vote": _vote("rescaled", "its accuracy above chance as weight"),
    "best-worst-vote": _vote("best-worst", "weights from 0 for the worst to 1 for the best"),
    "quadratic-best-worst-vote": _vote("quadratic-best-worst", "best-worst weights squared"),
    "weighted-majority-vote": _vote("weighted-majority", "the log odds of its accuracy as weight"),
    "plain-dempster": _plain("dempster", "Dempster's rule"),
    "plain-yager": _plain("yager", "Yager's rule"),
    "plain-conjunctive": _plain("conjunctive", "The conjunctive rule"),
    "plain-disjunctive": _plain("disjunctive", "The disjunctive rule"),
    "plain-dubois-prade": _plain("dubois-prade", "The rule of Dubois and Prade"),
    "plain-pcr5": _plain("pcr5", "Proportional conflict redistribution 5"),
    "plain-pcr6": _plain("pcr6", "Proportional conflict redistribution 6"),
    "plain-murphy": _plain("murphy", "Murphy's average"),
    "plain-deng": _plain("deng", "Deng's weighted average"),
    "plain-cautious": _plain("cautious", "Denoeux's cautious rule"),
}
# The estimators that take a user's function or scikit-learn estimator as their `rule`.
USERS_RULE = _for_all("auto", _for_classes("A rule of your own.", "RuleFusion"))

KINDS: dict[str, type[Model]] = {}
# Where the kinds "family" and "family.part" are defined. These modules need no estimator.
_FAMILIES = {
    "amounts": "methods.amounts._model",
    "auto": "methods.auto._model",
    "classifier": "core._rule_fusion",
    "consensus": "methods.consensus._model",
    "evidence": "methods.evidence._model",
    "function": "core._estimator",
    "grades": "methods.grades._model",
    "labels": "methods.labels._model",
    "monotone": "methods.monotone._model",
    "pools": "methods.pools._model",
    "scorecard": "methods.monotone.scorecard._model",
    "stacking": "methods.stacking._model",
    "votes": "methods.votes._model",
}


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
        if not is_ours(thing):
            _load_family(name)
        _check_free(name, KINDS.get(name), thing)
        KINDS[name], thing._kind = thing, name
    else:
        _check_free(name, _holder(name), thing)
        summary = (thing.__doc__ or "").strip().partition("\n")[0]
        task = getattr(thing, "_task", Classes)
        METHODS[name] = Method(summary or USERS_RULE.summary, {task: Recipe(thing)})
    return thing


def _holder(name: str) -> Any:
    """The rule that goes by this name, with all that it registers imported."""
    return next(iter(METHODS[name].recipes.values())).load() if name in METHODS else None


def _check_free(name: str, holder: Any, thing: Any) -> None:
    """A name may be given again from the same module, as when a notebook's cell is rerun."""
    homes = {getattr(each, "__module__", None) for each in (holder, thing)}
    if holder is not None and len(homes) > 1:
        raise InputError(f'The name "{name}" is taken. Register yours under another.')


def method_names(task: type[Task] = Classes) -> list[str]:
    """With those of installed packages, which are not imported for this and so count as classes."""
    names = [name for name, method in METHODS.items() if task in method.recipes]
    if task is Classes:
        names += sorted(entry_points(group=ENTRY_POINTS).names - METHODS.keys())
    return names


def methods_with(ability: type[Model], task: type[Task]) -> list[str]:
    recipes = {name: method.recipes.get(task) for name, method in METHODS.items()}
    return [name for name, recipe in recipes.items() if recipe and ability in recipe.abilities]


def find_method(name: str, task: type[Task] = Classes) -> Method:
    if isinstance(name, str) and name not in METHODS:
        _load_installed(name)
    if not isinstance(name, str) or name not in METHODS or task not in METHODS[name].recipes:
        others = [each for each in method_names(task) if each != name]
        check_choice("method" if task is Classes else f"method for {task.title},", name, others)
    return METHODS[name]


def find_kind(kind: str, method: str | None = None) -> type[Model]:
    """Nothing is imported but Fusewise itself, or an installed method that goes by either name."""
    if kind not in KINDS:
        _load_family(kind)
    for name in (kind, method):
        if kind not in KINDS and name in METHODS:
            _holder(name)
        elif kind not in KINDS and name is not None:
            _load_installed(name)
    if kind not in KINDS:
        raise UnknownNameError(f"the kind {quoted([kind])}")
    return KINDS[kind]


class UnknownNameError(InputError):
    """A file names something that is not registered here. It need not be damaged."""


def _load_family(kind: str) -> None:
    if (module := _FAMILIES.get(kind.partition(".")[0])) is not None:
        import_module(f"fusewise.{module}")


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
