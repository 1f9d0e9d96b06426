"""The table of tasks, and the one place that refuses what has no meaning for a task."""

from typing import Any

from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.tasks._amounts import Amounts
from fusewise.tasks._classes import Classes
from fusewise.tasks._grades import Grades
from fusewise.tasks._labels import LabelSets
from fusewise.tasks._task import Feature, Task

TASKS: dict[str, type[Task]] = {each.name: each for each in (Classes, LabelSets, Grades, Amounts)}


def find_task(name: str | None) -> type[Task]:
    """By its name in --task; plain classes for None."""
    if name is None:
        return Classes
    check_choice("task", name, TASKS)
    return TASKS[name]


def task_of_metric(metric: Any) -> type[Task] | None:
    """The task that the name of a metric leaves no doubt about, if it is not one for classes."""
    if not isinstance(metric, str) or Classes.metrics.serves(metric):
        return None
    found = [task for task in TASKS.values() if task.metrics.serves(metric)]
    if len(found) > 1:
        names = quoted(task.name for task in found)
        raise InputError(f'"{metric}" serves the tasks {names}. Name one with --task.')
    return found[0] if found else None


class NoSuchFeatureError(InputError, AttributeError):
    """Also an AttributeError, so that `hasattr` tells which calls an estimator has."""


def require_feature(task: Task | type[Task], feature: Feature, option: str) -> None:
    """`option` is what the user asked for, in the user's words."""
    if feature not in task.features:
        served = " and ".join(each.title for each in TASKS.values() if feature in each.features)
        raise NoSuchFeatureError(f"{option} serves {served} only, not {task.title}. Do without it.")


def refused(feature: Feature, call: str) -> Any:
    """Stands for a `call` in an estimator whose `_task` does not have the feature."""
    return property(lambda estimator: require_feature(estimator._task, feature, call))
