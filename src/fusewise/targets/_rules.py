"""From what a user names as a task, a metric or a method to those of any target."""

from typing import Any

from sklearn.base import clone

from fusewise.core._rules import NotMonotoneError, make_combiner, rule_name
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._user_code import imported
from fusewise.scoring._metrics import METRICS, check_metric
from fusewise.targets._combiner import TargetCombiner
from fusewise.targets._table import TARGETS
from fusewise.targets.amounts._estimator import RegressionFusion
from fusewise.targets.grades._estimator import OrdinalFusion
from fusewise.targets.labels._estimator import MultiLabelFusion

FAMILIES: dict[str, Any] = {
    each._target.task: each for each in (MultiLabelFusion, OrdinalFusion, RegressionFusion)
}


def implied_task(metric: Any, *rules: Any) -> str | None:
    """The task that an estimator or the name of a metric leaves no doubt about."""
    families = [rule if isinstance(rule, type) else type(rule) for rule in rules]
    found = [each._target.task for each in families if issubclass(each, TargetCombiner)]
    if not found and isinstance(metric, str) and metric not in METRICS:
        found = [task for task, each in TARGETS.items() if metric in each.metrics]
        if len(found) > 1:
            raise InputError(f'"{metric}" serves the tasks {quoted(found)}. Name one with --task.')
    return found[0] if found else None


def metric_for(task: str | None, metric: Any) -> Any:
    """Checked, or for None the task's default."""
    if task:
        found = TARGETS[task].metric(metric)
        return found.name if found in TARGETS[task].metrics.values() else found
    check_metric(metric := "log_loss" if metric is None else metric)
    return metric


def make_for(rule: Any, task: str | None = None, monotone: bool = False, **settings: Any) -> Any:
    """`make_combiner` for any task."""
    if implied_task(None, rule) not in (None, task):
        raise InputError(f"{rule_name(rule)} serves another task. Give methods of one task.")
    if task is None:
        return make_combiner(rule, monotone=monotone, **settings)
    if isinstance(rule, str) and ":" in rule:
        rule = imported(rule, "method")
    if isinstance(rule, TargetCombiner) and not rule._overrides():
        made = clone(rule)
    else:
        rule = "auto" if rule is FAMILIES[task] else rule() if isinstance(rule, type) else rule
        made = FAMILIES[task](rule=rule)
        settings |= {
            "monotone": monotone,
            "metric": TARGETS[task].fitted_for(settings.get("metric")),
        }
        made.set_params(**{key: settings[key] for key in settings.keys() & made.get_params()})
    if not made.takes().monotone and monotone:
        raise NotMonotoneError(f"{made!r} makes no monotone guarantee. Leave that option out.")
    return made
