"""Logistic regression on the sources' log odds, with penalties that set themselves.

Each source enters at several resolutions, so that the fit can bend its calibration curve. The
prior scale of a weight is that of its source times that of its kind of feature. Both are set by
MacKay's evidence updates, which silence useless sources and need no cross-validation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import inv

from fusewise.combiners._sample import Sample
from fusewise.combiners._softmax import Regression, TwoClassRegression, softmax_by_row
from fusewise.combiners._state import State
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._threads import row_runs

_MOST_WEIGHTS = 400
_SEARCH_ROWS = 10_000
_MOST_CELLS = 20_000_000
_CELLS_IN_CACHE = 100_000
_OFFSET_SCALE = 3.0
_UPDATES = 4
_USUAL_SOURCES = 6
_MAIN_KINDS = ("log", "linear")
# The priors on the scales count as this many well-determined weights.
_SOURCE_FAITH, _KIND_FAITH = 2.0, 1.0


class Kind(NamedTuple):
    """A kind of feature, made from scores laid out as classes × sources × rows."""

    make: Callable[[Floats], Floats]
    scale: float
    role: str  # "shared" by the classes, a class's "own", or read "across" classes


KINDS = {
    "log": Kind(lambda p: np.log(p + 1e-3), 0.17, "shared"),
    "linear": Kind(lambda p: p, 0.4, "shared"),
    "tail": Kind(lambda p: np.log((p + 1e-6) / (p + 1e-3)), 0.07, "shared"),
    "own-log": Kind(lambda p: np.log(p + 1e-2), 0.06, "own"),
    "own-tail": Kind(lambda p: np.log(p + 1e-4), 0.03, "own"),
    "across-log": Kind(lambda p: np.log(p + 1e-6).mean(axis=1), 0.1, "across"),
    "across-linear": Kind(lambda p: p.mean(axis=1), 0.5, "across"),
}


@dataclass(frozen=True)
class Stack:
    """A fitted model: its kinds of feature, and for each class their weights and an offset."""

    kinds: tuple[str, ...]
    weights: Floats  # classes × features

    def proba(self, scores: Floats, known: Bools) -> Floats:
        proba = np.empty((len(scores), scores.shape[2]))
        for rows in row_runs(len(scores), max(64, _CELLS_IN_CACHE // self.weights.size)):
            terms = self._terms(scores[rows], known)
            # Not BLAS, whose rounding depends on where a row stands among the others.
            proba[rows] = softmax_by_row(reduce(np.add, terms.swapaxes(0, 1))).T
        return proba

    def pulls(self, scores: Floats, known: Bools) -> Floats:
        """Each source's share of the log probabilities, as rows × sources × classes."""
        terms, source = self._terms(scores, known), _columns(self.kinds, *known.shape)[0]
        pulls = np.stack([terms[:, source == k].sum(axis=1).T for k in range(len(known))], axis=1)
        return pulls - pulls.mean(axis=2, keepdims=True)

    def export(self) -> dict[str, Any]:
        return {"kinds": list(self.kinds), "weights": self.weights}

    @classmethod
    def restore(cls, state: State, n_sources: int, n_classes: int) -> Self:
        kinds = tuple(state.labels("kinds", (None,)).tolist())
        is_known = 0 < len(kinds) <= len(KINDS) and set(kinds) <= set(KINDS)
        state.require("kinds", is_known, "is unknown")
        width = len(_columns(kinds, n_sources, n_classes)[0])
        return cls(kinds, state.floats("weights", (n_classes, width), -1e6, 1e6))

    def _terms(self, scores: Floats, known: Bools) -> Floats:
        return _features(scores, known, self.kinds) * self.weights[:, :, None]


def fit_stack(sample: Sample) -> Stack:
    kinds = _affordable(sample.n_sources, sample.n_classes)
    source, kind, places = _columns(kinds, sample.n_sources, sample.n_classes)
    whole = sample.thinned(max(_MOST_CELLS // places.size, 1000))
    rough = whole.thinned(_SEARCH_ROWS)
    problem = _problem(rough, kinds)
    # From here on, by weight and not by feature.
    column = np.empty(places.max() + 1, np.intp)
    column[places] = np.arange(places.shape[1])
    source, kind = source[column], kind[column]
    usual = np.array([*(KINDS[name].scale for name in kinds), _OFFSET_SCALE])[kind]
    is_main = np.isin(kind, [number for number, name in enumerate(kinds) if name in _MAIN_KINDS])
    usual[is_main] *= max(1, _USUAL_SOURCES / sample.n_sources) ** 0.5  # few must each carry more
    by_source, by_kind = np.ones(sample.n_sources + 1), np.ones(len(kinds) + 1)
    weights, scale = np.zeros(len(column)), usual
    for update in range(_UPDATES):
        weights, hessian = problem.solve(weights, scale**-2, steps=2 if update else 60)
        determined = np.clip(1 - np.diag(inv(hessian, check_finite=False)) / scale**2, 0, 1)
        by_source = _scales(weights / (usual * by_kind[kind]), determined, source, _SOURCE_FAITH)
        by_kind = _scales(weights / (usual * by_source[source]), determined, kind, _KIND_FAITH)
        scale = usual * by_source[source] * by_kind[kind]
    weights, _ = (problem if rough is whole else _problem(whole, kinds)).solve(weights, scale**-2)
    return Stack(kinds, weights[places])


def quickly_recalibrated(sample: Sample) -> Floats:
    """The training probabilities of a fit with a few weights, by which sources can be ranked."""
    problem = _problem(sample, _MAIN_KINDS)
    start = np.zeros(problem.places.max() + 1)
    return problem.proba(problem.solve(start, np.full(len(start), 0.25))[0]).T


def _scales(relative: Floats, determined: Floats, group: Ints, faith: float) -> Floats:
    """MacKay's update for each group, drawn towards 1. The last group's scale stays 1."""
    scales = np.sqrt(
        (np.bincount(group, relative**2) + faith) / (np.bincount(group, determined) + faith)
    )
    scales[-1] = 1
    return scales


def _affordable(n_sources: int, n_classes: int) -> tuple[str, ...]:
    """The kinds of feature, in order of worth, that keep Newton's method quick."""
    kinds = ["log"]
    for name in list(KINDS)[1:]:
        is_redundant = KINDS[name].role == "across" and n_classes == 2
        size = _columns((*kinds, name), n_sources, n_classes)[2].max() + 1
        if not is_redundant and size - n_classes <= _MOST_WEIGHTS:
            kinds.append(name)
    return tuple(kinds)


def _columns(kinds: tuple[str, ...], n_sources: int, n_classes: int) -> tuple[Ints, Ints, Ints]:
    """Each feature's source and kind, one past the last for none, and its weight's places."""
    source, kind, shared = [], [], []
    for number, name in enumerate(kinds):
        role = KINDS[name].role
        sources = [n_sources] * n_classes if role == "across" else list(range(n_sources))
        source += sources
        kind += [number] * len(sources)
        shared += [role == "shared"] * len(sources)
    is_own = ~np.array([*shared, False])
    counts = np.where(is_own, n_classes, 1)
    places = np.cumsum(counts) - counts + is_own * np.arange(n_classes)[:, None]
    return np.array([*source, n_sources]), np.array([*kind, len(kinds)]), places


def _features(scores: Floats, known: Bools, kinds: tuple[str, ...]) -> Floats:
    """Classes × features × rows. A class that a source does not know gets its row's mean."""
    layout = np.ascontiguousarray(scores.T)
    parts = []
    for name in kinds:
        values = KINDS[name].make(layout)
        if KINDS[name].role == "across":
            values = np.broadcast_to(
                values - sum(values) / len(values), (len(values), *values.shape)
            )
        elif not known.all():
            speaks = known.T[:, :, None]
            values = np.where(speaks, values, sum(values * speaks) / speaks.sum(axis=0))
        parts.append(values)
    return np.concatenate([*parts, np.ones((len(layout), 1, len(scores)))], axis=1)


def _problem(sample: Sample, kinds: tuple[str, ...]) -> Regression:
    places = _columns(kinds, sample.n_sources, sample.n_classes)[2]
    design = np.empty((*places.shape, len(sample)))
    for rows in row_runs(len(sample), max(64, _CELLS_IN_CACHE // places.size)):
        design[:, :, rows] = _features(sample.scores[rows], sample.known, kinds)
    form = TwoClassRegression if sample.n_classes == 2 else Regression
    return form(design.swapaxes(1, 2), places, sample.y, sample.weight)
