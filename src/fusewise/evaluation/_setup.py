"""From the arguments of `compare` to checked rows and named combiners."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.core._calibration import fit_maps, map_warnings, on_own_scale
from fusewise.core._combiner import Combiner
from fusewise.core._model import Takes
from fusewise.core._rules import NotMonotoneError, as_it_answers, rule_name
from fusewise.core._sample import Sample, make_sample
from fusewise.core._table import method_names
from fusewise.data._checks import as_probabilities, summing_to_one
from fusewise.data._context import coded_context
from fusewise.data._layout import Layout
from fusewise.data._predictions import Predictions
from fusewise.data._scales import mapped, standardised
from fusewise.evaluation._results import Skipped
from fusewise.runtime._arrays import Bools, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError
from fusewise.scoring._weights import check_weights, codes_of
from fusewise.targets._combiner import RULES
from fusewise.targets._rules import make_for

_BASELINES = ("recalibrated", "best-single")


def one_seed(random_state: Any) -> int:
    """A number in place of a generator, whose draws would depend on the order of the fits."""
    try:
        generator = check_random_state(random_state)
    except ValueError:
        raise InputError(
            f"random_state is {random_state!r}. Give a whole number from 0 to 2**32 - 1."
        ) from None
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31))


def checked_rows(
    given: Predictions, y: Ints, layout: Layout, sample_weight: Any, groups: Any
) -> Sample:
    return make_sample(
        given.scores,
        y,
        check_weights(sample_weight, len(given)),
        None if groups is None else codes_of("groups", groups, len(given)),
        layout.known,
        layout.positive,
        given.ids,
        coded_context(given.context, layout.context, len(given)),
        layout.context,
    )


def with_probabilities(
    sample: Sample, given: Predictions, layout: Layout, monotone: bool, rises: Bools
) -> tuple[Sample, Bools]:
    """The rows with probabilities for scores, and the sources that had to be standardised."""
    own = on_own_scale(layout, labelled=True)
    maps = fit_maps(sample, own, Takes(monotone=monotone), rises)
    for message in map_warnings(maps, sample, layout, rises):
        warnings.warn(message, FusewiseWarning, stacklevel=2)
    scores = mapped(given.scores, maps, layout.positive)
    scores = np.clip(scores, 0, 1) if maps or "own" in layout.scales else as_probabilities(given)
    unbounded = (np.array(layout.scales) == "own") & ~own
    for source in np.flatnonzero(unbounded):
        known, sign = layout.known[source], 1 if rises[source] else -1
        scores[:, source, known] = standardised(sign * given.scores[:, source, known])
    if (scores := summing_to_one(scores, given)) is not given.scores:
        sample = replace(sample, scores=scores.take(sample.position, 0))
    return sample, unbounded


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
    methods: Any, method: Any, monotone: bool, task: str | None = None, **settings: Any
) -> tuple[dict[str, Combiner], list[Skipped]]:
    """The combiners by name, the one to judge first, and those that cannot take part."""
    every = RULES if task else method_names()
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
            guaranteed = monotone and isinstance(rule, str)
            combiners[name] = as_it_answers(make_for(rule, task, guaranteed, **settings))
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
