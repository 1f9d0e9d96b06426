"""From whatever a user gives as a method to an estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone

from fusewise.core._estimator import FusionEstimator
from fusewise.core._table import USERS_RULE, find_method
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import is_ours
from fusewise.runtime._user_code import imported
from fusewise.tasks._classes import Classes
from fusewise.tasks._table import find_task, task_of_metric
from fusewise.tasks._task import Task


class NotMonotoneError(InputError):
    """The monotone guarantee was asked of a method that has none."""


def make_combiner(
    rule: Any, task: type[Task] = Classes, *, monotone: bool = False, **settings: Any
) -> Any:
    """An unfitted estimator from a name, "package.module:name", a function or an estimator.

    One of Fusewise's that is already made keeps its options. Any other gets whichever of the
    `settings` it has, such as `metric`, `random_state`, `pos_label`, `increasing` and `grades`.
    """
    name, options = rule_name(rule), {}
    if isinstance(rule, str) and ":" in rule:
        rule = imported(rule, "method")
    elif isinstance(rule, str) or not (callable(rule) or hasattr(rule, "fit")):
        recipe = find_method(rule, task).recipes[task]
        rule, options = recipe.load(), recipe.options
    is_class = isinstance(rule, type)
    if hasattr(rule, "fit"):
        with blaming(f'Making "{name}"'):
            rule = rule(**options) if is_class else clone(rule)
    elif not callable(rule) or is_class:
        raise InputError(f'"{name}" is no method. Give a Combiner, a classifier or a function.')
    takes_settings = is_class or not isinstance(rule, FusionEstimator)
    if not isinstance(rule, FusionEstimator):
        rule = USERS_RULE.recipes[task].load()(rule=rule)
    if rule._task is not task:
        raise InputError(f"{name} serves another task. Give methods of one task.")
    if takes_settings:
        given = {"monotone": monotone} | {k: v for k, v in settings.items() if v is not None}
        rule.set_params(**{key: given[key] for key in given.keys() & rule.get_params(deep=False)})
    if monotone and not rule.takes().monotone:
        raise NotMonotoneError(
            f'The method "{name}" makes no monotone guarantee. Use "auto", "scorecard", '
            '"monotone" or "monotone-exact" with it.'
        )
    return rule


def chosen_task(name: str | None, metric: Any, *rules: Any) -> type[Task] | None:
    """The task that is named, or that an estimator or a metric leaves no doubt about."""
    if name is not None:
        return find_task(name)
    for rule in rules:
        if (task := getattr(rule, "_task", Classes)) is not Classes:
            return task
    return task_of_metric(metric)


def rule_name(rule: Any) -> str:
    name = rule if isinstance(rule, str) else getattr(rule, "__name__", type(rule).__name__)
    return name.replace("<lambda>", "function")


def is_built_in(combiner: FusionEstimator) -> bool:
    """Whether none of the user's code is in it."""
    has_named_metric = isinstance(getattr(combiner, "metric", ""), str)
    return is_ours(type(combiner)) and not combiner._runs_code and has_named_metric


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Give a fault in a rule as the reason why it cannot be used."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} failed with {type(error).__name__}: {error}") from error
