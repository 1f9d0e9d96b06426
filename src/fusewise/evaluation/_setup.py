"""From the arguments of `compare` to checked rows and named combiners."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.core._calibration import fit_maps, map_lines, on_own_scale
from fusewise.core._estimator import FusionEstimator
from fusewise.core._model import Takes
from fusewise.core._rules import NotMonotoneError, blaming, make_combiner, rule_name
from fusewise.core._sample import Sample
from fusewise.core._table import method_names
from fusewise.core.audit._audit import Terms
from fusewise.data._checks import as_probabilities, summing_to_one
from fusewise.data._predictions import Predictions
from fusewise.data._scales import mapped, standardised
from fusewise.evaluation._results import Skipped
from fusewise.health._trust import Trust
from fusewise.runtime._arrays import Bools
from fusewise.runtime._errors import InputError
from fusewise.tasks._classes import Classes
from fusewise.tasks._table import require_feature
from fusewise.tasks._task import Task

_BASELINES = ("recalibrated", "best-single")
_SETTINGS = ("metric", "increasing", "grades", "random_state", "trust")


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The settings that every method gets, unless it is an estimator that is already made."""

    task: type[Task] = Classes
    metric: Any = None
    monotone: bool = False
    increasing: Any = True
    pos_label: Any = None
    grades: Any = None
    random_state: int = 0
    trust: Trust = False

    def __post_init__(self) -> None:
        self.task.checked_metric(self.metric)
        if self.pos_label is not None:
            require_feature(self.task, "positive", "--positive (pos_label)")
        if self.increasing is not True:
            require_feature(self.task, "directions", "--decreasing (increasing)")

    def make(self, rule: Any, monotone: bool) -> Any:
        settings = {name: getattr(self, name) for name in _SETTINGS}
        combiner = make_combiner(rule, self.task, monotone=monotone, **settings)
        combiner._refuse_overrides()
        return combiner


@dataclass(frozen=True, kw_only=True)
class Rows:
    """What a comparison is given for each row."""

    scores: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    folds: Any = None
    times: Any = None
    by: Any = None


@dataclass(frozen=True, kw_only=True)
class Judging:
    """`method` is the one of the `methods` that the verdict is about."""

    methods: dict[str, Any] | None = None
    method: Any = None
    cv: Any = None
    cutoff: str | Mapping[str, float] | None = None
    details: bool = True
    earlier: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # saved models' sources


def one_seed(random_state: Any) -> int:
    """A number in place of a generator, whose draws would depend on the order of the fits."""
    try:
        generator = check_random_state(random_state)
    except ValueError:
        raise InputError(
            f"random_state is {random_state!r}. Give a whole number from 0 to 2**32 - 1."
        ) from None
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31))


def with_probabilities(
    sample: Sample, given: Predictions, monotone: bool, rises: Bools
) -> tuple[Sample, Bools, list[str]]:
    """The rows with probabilities, the sources that were standardised, and lines on the maps."""
    if not sample.task.has_rivals:
        return sample, np.zeros(sample.n_sources, bool), []
    layout = sample.task.layout
    learnable = on_own_scale(layout, labelled=True)
    maps = fit_maps(sample, learnable, Takes(monotone=monotone), rises)
    lines = map_lines(maps, sample, layout, rises)
    scores = mapped(given.scores, maps, layout.positive)
    scores = np.clip(scores, 0, 1) if maps or "own" in layout.scales else as_probabilities(given)
    unbounded = (np.array(layout.scales) == "own") & ~learnable
    for source in np.flatnonzero(unbounded):
        known, sign = layout.known[source], 1 if rises[source] else -1
        scores[:, source, known] = standardised(sign * given.scores[:, source, known])
    if (scores := summing_to_one(scores, given)) is not given.scores:
        sample = replace(sample, scores=scores.take(sample.position, 0))
    return sample, unbounded, lines


def terms_of(combiners: Iterable[FusionEstimator], fitting: Fitting) -> Terms:
    """All methods get the same rows, audited as for the first, which is the one to be judged."""
    every = []
    for combiner in combiners:
        with suppress(InputError), blaming("It"):  # it is skipped later, with the reason
            every.append(combiner._terms())
    terms = every[0] if every else Terms()
    directions = [fitting.increasing, *(each.increasing for each in every)]
    declared = [each for each in directions if each is not True]
    return replace(
        terms,
        trust=fitting.trust or terms.trust,
        increasing=declared[0] if declared else True,
        takes_context=True,
        rescales_rows=True,
    )


def named_rules(methods: Any) -> dict[str, Any]:
    """From a dict, or from a list in which each goes by its own name."""
    if isinstance(methods, Mapping):
        return {str(name): rule for name, rule in methods.items()}
    is_one = isinstance(methods, str) or not isinstance(methods, Iterable)
    named: dict[str, Any] = {}
    for rule in [methods] if is_one else methods:
        if named.setdefault(name := rule_name(rule), rule) != rule:
            raise InputError(
                f'Two methods go by "{name}". Name each, as in {{"mine": PoolFusion()}}.'
            )
    return named


def chosen_methods(
    judging: Judging, fitting: Fitting
) -> tuple[dict[str, FusionEstimator], list[Skipped]]:
    """The estimators by name, the one to judge first, and those that cannot take part."""
    methods, method, every = judging.methods, judging.method, method_names(fitting.task)
    asked = named_rules([n for n in every if n not in _BASELINES] if methods is None else methods)
    first = "auto" if method is None and "auto" in asked else method
    if first is not None:
        name = rule_name(first)
        asked = {name: asked.get(name, first), **asked}
    if not asked:
        raise InputError('There is no method to compare. Give methods such as ["auto", "mean"].')
    combiners, skipped = {}, []
    for name, rule in asked.items():
        is_needed = method is not None and name == rule_name(method)
        try:
            combiners[name] = fitting.make(rule, fitting.monotone and isinstance(rule, str))
        except NotMonotoneError:
            if is_needed:
                raise
            if methods is not None:
                skipped.append(Skipped(name, "It makes no monotone guarantee."))
        except InputError as error:
            if is_needed or (methods is not None and isinstance(rule, str)):
                raise
            skipped.append(Skipped(name, str(error)))
    return combiners, skipped
