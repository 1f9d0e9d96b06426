"""Each exportable Model's `predict` on tensors, which serves SQL and ONNX alike.

`scores` is sources × classes, and holds harmless numbers where `present`, by source, is 0.
"""

from functools import singledispatch
from typing import Any

import numpy as np

from fusewise.core._model import Model
from fusewise.export._tensor import (
    Tensor,
    concatenate,
    interpolate,
    log,
    maximum,
    sigmoid,
    softmax,
    sqrt,
    stack,
    where,
)
from fusewise.methods.auto._corrections import as_points
from fusewise.methods.auto._model import Average, Corrected
from fusewise.methods.evidence._model import Evidence
from fusewise.methods.evidence.tempered._model import Tempered
from fusewise.methods.monotone.scorecard._model import Scorecard
from fusewise.methods.pools._model import BestSource, FixedPool, Mean, Pool
from fusewise.methods.stacking._model import Stack, Term
from fusewise.runtime._arrays import Floats


class NotExportableError(Exception):
    """The argument says what stands in the way, if that is less than the whole model."""


def fused(model: Model, scores: Tensor, present: Tensor) -> Tensor:
    """The probability of each class. A subclass may predict otherwise, so it is not taken."""
    if type(model) not in _fused.registry:
        raise NotExportableError
    return _fused(model, scores, present)


@singledispatch
def _fused(model: object, scores: Tensor, present: Tensor) -> Tensor:
    raise NotExportableError


def two_classes(positive_side: Tensor, positive: int) -> Tensor:
    """A last axis of both classes' probabilities, from that of the `positive` one."""
    sides = [1 - positive_side, positive_side]
    return stack(sides if positive else sides[::-1]).T


@_fused.register
def _scorecard(card: Scorecard, scores: Tensor, present: Tensor) -> Tensor:
    points, ramps = [], []
    starts = np.append(np.arange(1.0, card.ramp_means.shape[1]), 1e9)
    for curve, means, score, is_there in zip(
        card.source_curves, card.ramp_means, scores[:, card.positive], present > 0, strict=True
    ):
        x = score if curve.rises else 0 - score
        height = interpolate(x, curve.knots, curve.points)
        points.append(where(is_there, height, curve.absent_points))
        # Counted from 1, so that no ramp is so near 0 that a product underflows.
        place = interpolate(x, curve.knots, curve.places + 1)
        absent = np.append(means[:-1], curve.absence)
        ramps.append(where(is_there, (place - starts).clip(0, 1), absent))
    terms = stack(points).named("curve")
    if len(card.product_weights):
        chosen = stack(ramps).named("ramp")[card.product_sources, card.product_ramps]
        is_neither = 1.0 * (card.product_weights < 0)
        first, second = (1 - is_neither) * chosen + is_neither * (1 - chosen)
        terms = concatenate([terms, card.product_weights * first * second])
    log_odds = (card.intercept + terms.sum() + (1 - present) @ card.silent_shifts).named("log_odds")
    if not card.heeds_absence:
        log_odds = where(present.sum() > 0, log_odds, card.prior_log_odds)
    return two_classes(sigmoid(log_odds), card.positive)


@_fused.register
def _mean(pool: Mean, scores: Tensor, present: Tensor) -> Tensor:
    return _shares(pool, (scores.T * present) @ pool.weights, scores, present)


@_fused.register
def _best(pool: BestSource, scores: Tensor, present: Tensor) -> Tensor:
    support = scores[pool.order[-1]] * present[pool.order[-1]]
    for source in pool.order[-2::-1]:
        support = where(present[source] > 0, scores[source], support)
    return _shares(pool, support, scores, present)


@_fused.register
def _fixed(pool: FixedPool, scores: Tensor, present: Tensor) -> Tensor:
    last_if_absent = where(present > 0, scores.T, 2)
    match pool.rule:
        case "max":
            support = (scores.T * present).max()
        case "min":
            support = last_if_absent.min()
        case "median":
            reached = where(last_if_absent[:, None] <= last_if_absent[:, :, None], 2, 0).sum()
            middles = [reached >= present.sum(), reached > present.sum()]
            low, high = (where(is_past, last_if_absent, 2).min() for is_past in middles)
            support = low + high
        case "product":
            support = softmax((log(maximum(scores.T, 1e-300)) * present).sum())
        case _:
            raise NotExportableError
    return _shares(pool, support, scores, present)


def _shares(pool: Pool, support: Tensor, scores: Tensor, present: Tensor) -> Tensor:
    """Without support the plain mean has the last word, and without sources the prior."""
    support = where(support.sum() > 0, support, (scores.T * present).sum())
    support = where(present.sum() > 0, support, pool.prior).named("support")
    return support / support.sum()


@_fused.register
def _stack(model: Stack, scores: Tensor, present: Tensor) -> Tensor:
    used, known = scores[model.selected].T, model.known.T * 1.0
    n_classes, start = len(known), 0
    logits: Any = model.weights[:, -1]
    for term in model.terms:
        values = _feature(term, used)
        if term.role == "across":
            values = values.sum() / used.shape[1]
            weights = model.weights[:, start : start + n_classes]
            logits = logits + (values - values.sum() / n_classes) @ weights.T
        else:
            values = known * values + (1 - known) * ((known * values).sum(0) / known.sum(0))
            weights = model.weights[:, start : start + used.shape[1]]
            logits = logits + (weights * values).sum()
        start += weights.shape[1]
    proba = softmax(logits.named("logit"))
    if len(model.selected) == 1:
        return where(present[model.selected[0]] > 0, proba, model.prior)
    return proba


def _feature(term: Term, p: Tensor) -> Tensor:
    if term.softening is None:
        return p
    soft = p + term.softening
    return log(soft if term.against is None else soft / (p + term.against))


@_fused.register
def _evidence(model: Evidence, scores: Tensor, present: Tensor) -> Tensor:
    if not isinstance(model.rule, Tempered):
        raise NotExportableError
    selected = np.flatnonzero(model.selected)
    scores, present, known = scores[selected], present[selected], model.known * 1.0
    if model.delta:
        present = where(_lead(scores) < model.delta, 0, present)
    scores = known * scores + (1 - known) * scores.max()[:, None]
    proba = softmax(_tempered(model.rule, scores, present).named("logit"))
    return where(present @ (1.0 * (model.rule.reliability > 0)) > 0, proba, model.prior)


def _lead(scores: Tensor) -> Tensor:
    """How far each source's first choice leads its second."""
    is_top = where(scores >= scores.max()[:, None], 1, 0)
    return where(is_top.sum() > 1, 0, scores.max() - (scores * (1 - is_top)).max())


def _tempered(rule: Tempered, scores: Tensor, present: Tensor) -> Tensor:
    odds: Floats = (rule.reliability / (1 - rule.reliability))[:, None]
    absent = 1 - present
    left = absent * rule.exponent / (1 + present @ rule.overlap.T)
    exponent = rule.exponent[:, None] + rule.gain * (left @ rule.overlap)[:, None]
    evidence = log(1 + odds * scores) - np.log(1 + odds * rule.usual)
    weighed = present[:, None] * exponent * rule.emphasis * evidence
    return rule.offset + weighed.sum(0) + absent @ rule.absent_offset


@_fused.register
def _average(model: Average, scores: Tensor, present: Tensor) -> Tensor:
    answers = {}
    for part in model.parts:
        if part.weight or part.model is model._evidence:
            try:
                answers[part.model] = fused(part.model, scores, present)
            except NotExportableError:
                raise NotExportableError(f'its part "{part.name}"') from None
    terms = [part.weight * answers[part.model] for part in model.parts if part.weight]
    if len(model.parts) == 1 or model._evidence is None:
        return terms[0]
    return where(present.min() > 0, stack(terms).sum(0), answers[model._evidence])


@_fused.register
def _corrected(model: Corrected, scores: Tensor, present: Tensor) -> Tensor:
    if model.gates:
        raise NotExportableError("its correction for context")
    proba, standard, kernel = fused(model.base, scores, present), model.standard, model.kernel
    if kernel is None:
        return proba
    logs = log(scores + standard.softening)
    odds = (logs - logs.sum()[:, None] / logs.shape[1] - standard.usual) / standard.spread[:, None]
    point = where(present[:, None] > 0, odds, 1).ravel() / kernel.width
    centres = as_points(kernel.centres) / kernel.width
    squares = (point * point).sum() - point @ (2 * centres.T) + (centres**2).sum(axis=1)
    shift = (1 / sqrt(1 + maximum(squares, 0))) @ kernel.weights.T
    shifted = softmax(log(maximum(proba, 1e-300)) + shift)
    is_covered = present.max() - (1 - present) @ (1.0 * ~model.may_lack) > 0
    return where(is_covered, proba + kernel.share * (shifted - proba), proba)
