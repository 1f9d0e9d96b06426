"""Fit tempered evidence: first on the rows as they are, then on copies with sources dropped."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, logit

from fusewise.combiners._evidence_inputs import MAX_RELIABILITY, silent_rows, without
from fusewise.combiners._sample import Sample
from fusewise.combiners._tempered import Tempered
from fusewise.combiners._tempered_objective import (
    PRECISION,
    USUAL_LOG_ODDS,
    Block,
    Objective,
    Parameters,
    add_with_absences,
    make_blocks,
)
from fusewise.runtime._arrays import Floats

_BOUNDS = {
    "log_odds": (-5.0, 13.8),
    "exponent": (0.0, 100.0),
    "log_emphasis": (-4.0, 4.0),
    "offset": (-1e3, 1e3),
    "log_overlap": (-10.0, 10.0),
    "log_gain": (-4.0, 4.0),
    "absent_offset": (-1e3, 1e3),
}
_FOR_ABSENCES = ("log_overlap", "log_gain", "absent_offset")
_ROUGH_ROWS = 8000
_DROPOUT_ROWS = 4000
_DUPLICATE_DISTANCE = 0.01
TOL, TOL2, MAXIT, MAXIT2 = 1e-7, 1e-4, 200, 30


def fit_tempered(sample: Sample, loss: str, reliability: Floats | None = None) -> Tempered:
    """Learn every parameter, or all but the given `reliability`."""
    heard = ~np.isnan(sample.scores[:, :, 0]).all(axis=0)
    if reliability is not None:
        heard &= reliability > 0
    order = _by_content(sample, np.flatnonzero(heard))
    n_sources, n_classes = sample.n_sources, sample.n_classes
    model = _model(_start(np.ones(n_sources), n_classes))
    model.exponent[:] = model.reliability[:] = 0  # a source never heard has earned no trust
    if len(order):
        part = replace(sample, scores=sample.scores.take(order, axis=1))
        given = None if reliability is None else reliability[order]
        for name, values in _model(_learn(part, loss, given)).export().items():
            places = {"offset": ..., "overlap": np.ix_(order, order)}.get(name, order)
            getattr(model, name)[places] = values
    model.overlap[:, ~heard] = 0
    return model if reliability is None else replace(model, reliability=reliability)


def _learn(sample: Sample, loss: str, reliability: Floats | None) -> Parameters:
    silent = silent_rows(sample.scores)
    sample = sample.take(~silent) if silent.any() else sample
    rough = sample.thinned(_ROUGH_ROWS)
    copies = _copies(rough.scores)
    at, free = _start(copies, sample.n_classes), ["exponent", "log_emphasis", "offset"]
    if reliability is None:
        free.append("log_odds")
    else:
        at["log_odds"] = logit(reliability)
    if np.isnan(sample.scores[:, :, 0]).any():
        free += _FOR_ABSENCES
    for rows in [sample] if rough is sample else [rough, sample]:
        objective = Objective(make_blocks(rows.scores, rows.y, rows.weight), copies, loss)
        at = _minimize(objective, at, _scales(at, objective.blocks, free), TOL, MAXIT)
    return _learn_absences(sample, at, copies, loss) if sample.n_sources > 1 else at


def _learn_absences(sample: Sample, at: Parameters, copies: Floats, loss: str) -> Parameters:
    """Learn who stands in for whom. Rows that have every source are not affected."""
    objective = Objective(make_blocks(*_with_dropouts(sample)), copies, loss)
    odds, emphasis = np.exp(at["log_odds"])[:, None, None], np.exp(at["log_emphasis"])[:, :, None]
    evidence = [emphasis * np.log(1 + odds * block.values) for block in objective.blocks]

    def with_fixed_evidence(point: Parameters) -> tuple[float, Parameters]:
        value, gradient = objective.penalty(point)
        for weights, block in zip(evidence, objective.blocks, strict=True):
            value += add_with_absences(point, weights, block, loss, gradient)[0]
        return value, gradient

    scales = _scales(at, objective.blocks, list(_FOR_ABSENCES))
    return _minimize(with_fixed_evidence, at, scales, TOL2, MAXIT2)


def _with_dropouts(sample: Sample) -> tuple[Floats, np.ndarray, Floats]:
    """Copies of the rows, each without a random number of its sources, and the real absences."""
    part = sample.thinned(_DROPOUT_ROWS)
    n_copies = min(max(_DROPOUT_ROWS // len(part), 1), 2**part.n_sources)
    rows = np.tile(np.arange(len(part)), n_copies)
    scores, weight = part.scores[rows], part.weight[rows] / n_copies
    # A fixed design, like the nodes of a quadrature, so it takes no seed from the caller.
    random = np.random.default_rng(0)
    draws = random.random(scores.shape[:2])
    dropped = draws < random.beta(1, 2, (len(rows), 1))
    dropped[np.arange(len(rows)), draws.argmin(axis=1)] = True
    draws[np.isnan(scores[:, :, 0])] = -1
    dropped[np.arange(len(rows)), draws.argmax(axis=1)] = False
    real = np.isnan(part.scores[:, :, 0]).any(axis=1)
    return (
        np.concatenate([without(scores, dropped), part.scores[real]]),
        np.concatenate([part.y[rows], part.y[real]]),
        np.concatenate([weight, part.weight[real]]),
    )


def _by_content(sample: Sample, sources: np.ndarray) -> np.ndarray:
    """An order of the sources that does not depend on the order given."""
    first = np.nan_to_num(sample.scores[:_ROUGH_ROWS, sources, -1], nan=-1.0)
    return sources[np.argsort(np.cos(np.arange(len(first))) @ first, kind="stable")]


def _copies(scores: Floats) -> Floats:
    """How many sources say what each one says, itself included; near copies count in part."""
    flat = np.nan_to_num(scores).swapaxes(0, 1).reshape(scores.shape[1], -1)
    products = flat @ flat.T / len(scores)
    squared = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return np.clip(1 - squared / _DUPLICATE_DISTANCE**2, 0, 1).sum(axis=1)


def _start(copies: Floats, n_classes: int) -> Parameters:
    n_sources = len(copies)
    return {
        "log_odds": np.full(n_sources, USUAL_LOG_ODDS),
        "exponent": 1 / copies / (1 / copies).sum(),
        "log_emphasis": np.zeros((n_sources, n_classes)),
        "offset": np.zeros(n_classes),
        "log_overlap": np.zeros((n_sources, n_sources)),
        "log_gain": np.zeros(n_sources),
        "absent_offset": np.zeros((n_sources, n_classes)),
    }


def _model(at: Parameters) -> Tempered:
    return Tempered(
        np.minimum(expit(at["log_odds"]), MAX_RELIABILITY),
        at["exponent"],
        np.exp(at["log_emphasis"]),
        at["offset"],
        np.exp(at["log_overlap"]),
        np.exp(at["log_gain"]),
        at["absent_offset"],
    )


S = dict(
    log_odds=0.001,
    exponent=0.1,
    log_emphasis=0.02,
    offset=0.1,
    log_overlap=0.002,
    log_gain=0.01,
    absent_offset=0.03,
)


def _scales(at: Parameters, blocks: list[Block], free: list[str]) -> dict[str, float]:
    """Roughly the square root of the curvature in each free parameter."""
    n_rows = sum(block.weight.sum() for block in blocks)
    n_classes = len(at["offset"])
    return {
        name: np.sqrt(
            PRECISION[name]
            + S[name]
            * n_rows
            * (2 / n_classes if name in ("log_emphasis", "offset", "absent_offset") else 1)
        )
        for name in free
    }


EVALS: list[int] = []


def _minimize(
    objective: Callable[[Parameters], tuple[float, Parameters]],
    start: Parameters,
    scales: dict[str, float],
    tolerance: float,
    most_steps: int,
) -> Parameters:
    """L-BFGS-B over the parameters named in `scales`, each stretched by its scale."""
    sizes = [start[name].size for name in scales]
    ends = np.cumsum(sizes).tolist()
    stretch = np.repeat(list(scales.values()), sizes)
    low, high = np.repeat([_BOUNDS[name] for name in scales], sizes, axis=0).T

    def packed(values: Parameters) -> Floats:
        return np.concatenate([values[name].ravel() for name in scales])

    def unpacked(vector: Floats) -> Parameters:
        flat = vector / stretch
        return start | {
            name: flat[end - size : end].reshape(start[name].shape)
            for name, size, end in zip(scales, sizes, ends, strict=True)
        }

    def function(vector: Floats) -> tuple[float, Floats]:
        value, gradient = objective(unpacked(vector))
        return value, packed(gradient) / stretch

    found = minimize(
        function,
        packed(start) * stretch,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(low * stretch, high * stretch),
        options={"ftol": tolerance, "maxiter": most_steps, "maxcor": 20},
    )
    EVALS.append(found.nfev)
    return unpacked(found.x)
