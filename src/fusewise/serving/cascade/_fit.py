"""Fitting a cascade: stages on one half of the rows, and their price on the other."""

from dataclasses import replace
from functools import partial

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample, make_sample
from fusewise.data._predictions import Predictions
from fusewise.data._scales import is_within
from fusewise.runtime._arrays import Floats, Ints
from fusewise.serving.cascade._halves import halves
from fusewise.serving.cascade._input import Recorded
from fusewise.serving.cascade._order import ordered_stacks
from fusewise.serving.cascade._plan import Plan, fused
from fusewise.serving.cascade._promise import certified, trace, within
from fusewise.serving.cascade._rivals import Judged, decider, measure_accuracy
from fusewise.serving.cascade._stages import LEVELS, Quantiles, Stages, stage_inputs

_LEARNING_ROWS = 10_000
_FEWEST_TO_LEARN = 20  # rows from which a source is absent, or rows with labels


def fit_plan(
    fusion: Fusion,
    rows: Recorded,
    costs: Floats,
    tolerance: float,
    class_tolerance: float | None,
    truth: Ints,
    groups: Ints | None = None,
) -> Plan:
    """`truth` is -1 where a row has no label. Labels only add the accuracies to the plan."""
    scores, n_classes = rows.scores, rows.scores.shape[2]
    usual = _usual(scores)
    decided = fused(fusion, scores, rows.context, usual)
    learning, testing = halves(scores, rows.context, decided, truth, groups)
    units = np.arange(len(scores)) if groups is None else groups
    stages = fit_stages(fusion, scores[learning], decided[learning], costs)
    if class_tolerance is None:
        stages = replace(stages, worth=np.ones(n_classes))
    guesses, prices = stages.offers(scores, decided)
    curve = trace(guesses[testing], prices[testing], n_classes, units[testing])
    chosen = certified(curve, tolerance, class_tolerance)
    if len(learning) + len(testing) < len(scores):
        # A copy is no further evidence, but a case that recurs in use would count each time.
        chosen = min(chosen, within(trace(guesses, prices, n_classes), tolerance, class_tolerance))
    plan = Plan(stages, curve, chosen, tolerance, class_tolerance, usual)
    if min(np.sum(truth[learning] >= 0), np.sum(truth[testing] >= 0)) < _FEWEST_TO_LEARN:
        return plan
    inputs = stage_inputs(scores, stages.quantiles)
    taught, judged = learning[truth[learning] >= 0], testing[truth[testing] >= 0]
    accuracy = measure_accuracy(
        plan,
        _sample(fusion, inputs[taught], truth[taught]),
        partial(decider, fusion=fusion, inputs=inputs[learning], decided=decided[learning]),
        Judged(inputs[judged], truth[judged], guesses[judged], prices[judged], units[judged]),
    )
    return replace(plan, accuracy=accuracy)


def fit_stages(fusion: Fusion, scores: Floats, decided: Ints, costs: Floats) -> Stages:
    """For the fusion's decisions on checked scores."""
    quantiles = tuple(
        Quantiles(source, LEVELS, np.nanquantile(scores[:, source], LEVELS, axis=0))
        for source in range(len(costs))
        if not is_within(scores[:, source])
    )
    used = range(len(costs)) if fusion.used is None else fusion.used.tolist()
    sources = sorted(used, key=lambda source: costs[source])
    sample = _sample(fusion, stage_inputs(scores, quantiles), decided)
    order, stacks = ordered_stacks(sample, costs, sources)
    counts = np.bincount(decided, minlength=scores.shape[2])
    may_be_absent = np.isnan(scores[:, :, 0]).sum(axis=0) >= _FEWEST_TO_LEARN
    worth = len(decided) / np.maximum(counts, 1)
    return Stages(order, costs, stacks, worth, may_be_absent, quantiles)


def _sample(fusion: Fusion, inputs: Floats, target: Ints) -> Sample:
    task = replace(fusion.task, layout=replace(fusion.layout, context=()))
    # The target comes afterwards: beside a decision, all equal rows would look like copies.
    sample = make_sample(task, Predictions(inputs), None)
    target = target[sample.position]
    return replace(sample, truth=target, strata=target, labelled=True).thinned(_LEARNING_ROWS)


def _usual(scores: Floats) -> Floats:
    """Each source's mean scores. They are summed in sorted order, so that of the rows is lost."""
    counts = np.sum(~np.isnan(scores), axis=0)
    means = np.nansum(np.sort(scores, axis=0), axis=0) / np.maximum(counts, 1)
    return np.where(counts > 0, means, 1 / scores.shape[2])
