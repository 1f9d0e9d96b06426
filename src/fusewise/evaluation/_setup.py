"""From the arguments of `compare` to checked rows and named combiners."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from fusewise.combiners._base import Combiner
from fusewise.combiners._methods import METHODS, make_combiner
from fusewise.combiners._sample import Sample, make_sample
from fusewise.evaluation._results import Skipped
from fusewise.evaluation._words import listed
from fusewise.predictions._checks import summing_to_one
from fusewise.predictions._layout import Layout
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError, check_choice
from fusewise.scoring._weights import check_weights, codes_of

_BASELINES = ("recalibrated", "best-single")
_ROUNDING = 1e-6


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
) -> tuple[Sample, list[str]]:
    """The rows with probabilities for scores, and a warning for each change that this took."""
    sample = make_sample(
        given.scores,
        y,
        check_weights(sample_weight, len(given)),
        None if groups is None else codes_of("groups", groups, len(given)),
        layout.known,
        layout.positive,
        given.ids,
    )
    scores, changes = given.scores, []
    unbounded = (np.abs(scores - 0.5) > 0.5 + _ROUNDING).any(axis=(0, 2))
    scores = np.clip(scores, 0, 1)
    for source in np.flatnonzero(unbounded):
        scores[:, source] = _squashed(given.scores[:, source], layout.known[source])
    if unbounded.any():
        changes.append(
            f"The scores of {listed(np.array(layout.sources)[unbounded].tolist())} are not "
            "probabilities. As sources and baselines they were standardised and read as logits."
        )
    with warnings.catch_warnings(record=True, action="always", category=FusewiseWarning) as caught:
        scores = summing_to_one(scores, given)
    changes += [str(warning.message) for warning in caught]
    return replace(sample, scores=scores[sample.position]), changes


def _squashed(scores: Floats, known: np.ndarray) -> Floats:
    """Probabilities in the same order as scores on any scale. No label is used."""
    logits = scores[:, known] / np.nanmax(np.abs(scores))
    logits -= np.nanmean(logits, axis=0)
    proba = scores * 0
    proba[:, known] = softmax(logits / (np.nanstd(logits) or 1), axis=1)
    return proba


def chosen_methods(
    methods: Any, method: str | None, monotone: bool, **settings: Any
) -> tuple[dict[str, Combiner], list[Skipped]]:
    """The combiners by name, the one to judge first, and those that `monotone` rules out."""
    asked: dict[str, Any]
    if methods is None:
        asked = {name: name for name in METHODS if name not in _BASELINES}
    elif isinstance(methods, Mapping):
        asked = {str(name): value for name, value in methods.items()}
    else:
        names = [methods] if isinstance(methods, str | Combiner) else list(methods)
        for name in names:
            if isinstance(name, Combiner):
                raise InputError('Name each combiner in methods, as in {"mine": PoolFusion()}.')
            check_choice("method", name, METHODS)
        asked = {name: name for name in names}
    first = "auto" if method is None and "auto" in asked else method
    if first is not None:
        check_choice("method", first, dict.fromkeys([*METHODS, *asked]))
        asked = {first: asked.get(first, first), **asked}
    if not asked:
        raise InputError('There is no method to compare. Give methods such as ["auto", "mean"].')
    combiners, skipped = {}, []
    for name, value in asked.items():
        if isinstance(value, Combiner):
            combiners[name] = value
            continue
        check_choice("method", value, METHODS)
        try:
            combiners[name] = make_combiner(value, monotone=monotone, **settings)
        except InputError:
            if name == method:
                raise
            if methods is not None:
                skipped.append(Skipped(name, "It makes no monotone guarantee."))
    return combiners, skipped
