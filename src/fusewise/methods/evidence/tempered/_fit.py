"""Fit tempered evidence: first on the rows as they are, then on copies with sources dropped."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from fusewise.core._sample import Sample
from fusewise.methods.evidence._inputs import MAX_RELIABILITY, silent_rows, without
from fusewise.methods.evidence.tempered._model import Tempered
from fusewise.methods.evidence.tempered._objective import (
    Handover,
    Objective,
    Parameters,
    factors,
    make_blocks,
    row_loss,
    weighed,
)
from fusewise.methods.evidence.tempered._search import search
from fusewise.runtime._arrays import Floats, Ints

_FOR_ABSENCES = ["log_overlap", "log_gain", "absent_offset"]
# Overlaps are as many as the pairs of sources. Of more sources, all stand in for each other alike.
_MOST_OVERLAPPING = 200
_ROUGH_ROWS = 8000
_DROPOUT_ROWS = 4000
_SCALING_STEPS = 100
_DROPOUT_POOL = 40_000
_DUPLICATE_DISTANCE = 0.01
_USUAL_LOG_ODDS = 4.0  # a reliability of 0.98
_TIMID_SPREAD = 0.2
_STUCK_RANGE = 1e-6


def fit_tempered(sample: Sample, loss: str, reliability: Floats | None = None) -> Tempered:
    """Learn every parameter, or all but the given `reliability`."""
    # Nothing can be learned about a source that is always absent, or stuck at one answer.
    ranges = np.fmax.reduce(sample.scores) - np.fmin.reduce(sample.scores)
    heard = ranges.max(axis=1) > _STUCK_RANGE
    if reliability is not None:
        heard &= reliability > 0
    order = _by_content(sample, np.flatnonzero(heard))
    n_sources, n_classes = sample.n_sources, sample.n_classes
    model = _model(_neutral(n_sources, n_classes), np.zeros((n_sources, n_classes)))
    model.reliability[:] = 0  # a source never heard has earned no trust
    if len(order):
        part = replace(sample, scores=sample.scores.take(order, axis=1))
        given = None if reliability is None else reliability[order]
        for name, values in vars(_learn(part, loss, given)).items():
            places = {"offset": ..., "overlap": np.ix_(order, order)}.get(name, order)
            if values is not None:
                getattr(model, name)[places] = values
    model.overlap[:, ~heard] = 0
    model = model if reliability is None else replace(model, reliability=reliability)
    return replace(model, failed_offset=_failed_offsets(model, sample))


def _failed_offsets(model: Tempered, sample: Sample) -> Floats | None:
    """The offsets under which losing a source from every row leaves the class shares alone."""
    lacking = np.flatnonzero(np.isnan(sample.scores[:, :, 0]).any(axis=0) & (model.reliability > 0))
    if not len(lacking):
        return None
    part, offsets = sample.thinned(_DROPOUT_ROWS), model.absent_offset.copy()
    for source in lacking:
        scores = without(part.scores, np.arange(part.n_sources) == source)
        weight = part.weight * ~silent_rows(scores)
        proba, odds = model.proba(scores) + 1e-12, np.ones(part.n_classes)
        wanted = np.bincount(part.y, weight, part.n_classes)
        for _ in range(_SCALING_STEPS):
            odds *= (wanted + 1) / (odds * ((weight / (proba @ odds)) @ proba) + 1)
        offsets[source] += np.log(odds)
    return offsets


def _learn(sample: Sample, loss: str, reliability: Floats | None) -> Tempered:
    silent = silent_rows(sample.scores)
    sample = sample.take(~silent) if silent.any() else sample
    present = sample.weight @ ~np.isnan(sample.scores[:, :, 0])
    usual = np.tensordot(sample.weight, np.fmax(sample.scores, 0), 1) / present[:, None]
    rough = sample.thinned(_ROUGH_ROWS)
    copies = _copies(rough.scores)

    at, free = _neutral(*usual.shape), ["exponent", "log_emphasis", "offset"]
    if reliability is None:
        free.append("log_odds")
    else:
        at["log_odds"] = logit(reliability)
    if np.isnan(sample.scores[:, :, 0]).any():
        free += _FOR_ABSENCES if sample.n_sources <= _MOST_OVERLAPPING else ["absent_offset"]
    at["exponent"] = 1 / copies / (1 / copies).sum()
    at["log_emphasis"] += _log_boost(rough, usual, at["log_odds"])[:, None]
    at["offset"] = np.log(sample.prior + 0.5 / len(sample))

    objective = Objective([], usual, at, copies, loss)
    for rows in [sample] if rough is sample else [rough, sample]:
        objective.blocks = make_blocks(rows.scores, rows.y, rows.weight, usual)
        at = search(objective, at, free, rows.weight.sum(), tolerance=1e-6, most_steps=200)
    if 1 < sample.n_sources <= _MOST_OVERLAPPING:
        scores, y, weight = _with_dropouts(sample)
        objective.blocks = make_blocks(scores, y, weight, usual)
        at = _learn_absences(objective, at, weight.sum())
    return _model(at, usual)


def _learn_absences(objective: Objective, at: Parameters, n_rows: float) -> Parameters:
    """Learn who stands in for whom. Rows that have every source are not affected."""
    scale = at["exponent"][:, None] * np.exp(at["log_emphasis"])
    evidence = [np.log(factors(at, block, objective.usual)[0]) for block in objective.blocks]
    totals = [weighed(scale, weights) + at["offset"][:, None] for weights in evidence]

    def with_fixed_evidence(point: Parameters) -> tuple[float, Parameters]:
        value, gradient = objective.penalty(point)
        for weights, total, block in zip(evidence, totals, objective.blocks, strict=True):
            if block.absent is not None:
                handover = Handover(point, weights, block.absent)
                part, residual = row_loss(total + handover.total, block, objective.loss)
                handover.add_gradient(residual, gradient)
                value += part
        return value, gradient

    return search(with_fixed_evidence, at, _FOR_ABSENCES, n_rows, tolerance=1e-4, most_steps=30)


def _with_dropouts(sample: Sample) -> tuple[Floats, Ints, Floats]:
    """Copies of the rows, each without some of its sources, and the rows with real absences."""
    part = sample.thinned(_DROPOUT_POOL)
    # Where every source is right it hardly matters which are absent, so hard rows are drawn more.
    need = np.nanmean((1 - part.scores[np.arange(len(part)), :, part.y]) ** 2, axis=1) ** 0.75
    need = part.weight * (need + 0.1 * need.mean() + 1e-9)
    n_draws = min(max(_DROPOUT_ROWS, len(part) // 4), len(part) * 2**part.n_sources)
    expected = need * n_draws / need.sum()
    rows = np.searchsorted(np.cumsum(expected), np.arange(n_draws) + 0.5)
    scores = part.scores[rows]
    weight = part.weight[rows] / np.where(
        expected[rows] < 1, expected[rows], np.bincount(rows)[rows]
    )

    weight *= min(2 * n_draws / weight.sum(), 1)  # the draws are worth no more rows than that

    # A fixed design, like the nodes of a quadrature, so it takes no seed from the caller.
    random = np.random.default_rng(0)
    draws = random.random(scores.shape[:2])
    dropped = draws < random.beta(1, 2, (n_draws, 1))
    dropped[np.arange(n_draws), draws.argmin(axis=1)] = True
    draws[np.isnan(scores[:, :, 0])] = -1
    dropped[np.arange(n_draws), draws.argmax(axis=1)] = False
    real = np.isnan(part.scores[:, :, 0]).any(axis=1)
    return (
        np.concatenate([without(scores, dropped), part.scores[real]]),
        np.concatenate([part.y[rows], part.y[real]]),
        np.concatenate([weight, part.weight[real]]),
    )


def _by_content(sample: Sample, sources: Ints) -> Ints:
    """An order of the sources that does not depend on the order given."""
    first = np.nan_to_num(sample.scores[:_ROUGH_ROWS, sources, -1], nan=-1.0)
    return sources[np.argsort(np.cos(np.arange(len(first))) @ first, kind="stable")]


def _copies(scores: Floats) -> Floats:
    """How many sources say what each one says, itself included; near copies count in part."""
    flat = np.nan_to_num(scores).swapaxes(0, 1).reshape(scores.shape[1], -1)
    products = flat @ flat.T / len(scores)
    squared = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return np.clip(1 - squared / _DUPLICATE_DISTANCE**2, 0, 1).sum(axis=1)


def _log_boost(sample: Sample, usual: Floats, log_odds: Floats) -> Floats:
    """Emphasis that brings a source whose scores hardly move up to the scale of the others."""
    odds = np.exp(log_odds)[:, None]
    evidence = np.log((1 + odds * sample.scores) / (1 + odds * usual))
    present = (~np.isnan(evidence[:, :, 0])).sum(axis=0)
    np.nan_to_num(evidence, copy=False)
    squares = np.einsum("nkc,nkc->k", evidence, evidence) / sample.n_classes
    # One imagined bold row keeps a source with few rows from looking timid by chance.
    relative = (squares / _TIMID_SPREAD**2 + 1) / (present + 1)
    return np.maximum(-np.log(relative) / 2, 0)


def _neutral(n_sources: int, n_classes: int) -> Parameters:
    return {
        "log_odds": np.full(n_sources, _USUAL_LOG_ODDS),
        "exponent": np.zeros(n_sources),
        "log_emphasis": np.zeros((n_sources, n_classes)),
        "offset": np.zeros(n_classes),
        "log_overlap": np.zeros((n_sources, n_sources)),
        "log_gain": np.zeros((n_sources, n_classes)),
        "absent_offset": np.zeros((n_sources, n_classes)),
    }


def _model(at: Parameters, usual: Floats) -> Tempered:
    return Tempered(
        np.minimum(expit(at["log_odds"]), MAX_RELIABILITY),
        at["exponent"],
        np.exp(at["log_emphasis"]),
        usual,
        at["offset"],
        np.exp(at["log_overlap"]),
        np.exp(at["log_gain"]),
        at["absent_offset"],
    )
