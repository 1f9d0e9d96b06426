"""The quick blend that is refitted on hundreds of subsets of the sources.

    P(c) ∝ exp(b_c + Σ_k w_k · z_kc)

with z the sources' log probabilities. One weight per source, however many classes there are, keeps
Newton's method cheap, and its curvature tells what adding or dropping a source would do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusewise.core._newton import Penalty
from fusewise.core._sample import Sample
from fusewise.core._softmax import Regression, shared_slopes
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._numerics import softmax

_FLOOR = 1e-6
_RIDGE = 1.0
_OFFSET_RIDGE = 0.01
_CONVERGED = 1e-3  # in summed log loss, of which one row is worth hundreds of times more
_SMALL_RISE = 0.5
_CANDIDATES = 4
_MOST_SCORES = 2_000_000
_FEWEST_ROWS, _MOST_ROWS = 2_000, 50_000


def rows_to_analyse(n_sources: int, n_outputs: int) -> int:
    return min(max(_MOST_SCORES // (n_sources * n_outputs), _FEWEST_ROWS), _MOST_ROWS)


def task_features(sample: Sample) -> Floats:
    """Rows × columns × sources, for `probe_of`."""
    if sample.task.has_rivals:
        return log_features(sample.scores, sample.known)
    return linear_features(sample.task.values(sample.scores))


def probe_of(features: Floats, truth: np.ndarray, weight: Floats) -> "Probe":
    return (Probe if truth.ndim == 1 else LinearProbe)(features, truth, weight)


def log_features(scores: Floats, known: Bools) -> Floats:
    """Centred log probabilities as rows × classes × sources; 0 where a source is silent."""
    speaks = known & ~np.isnan(scores)
    logs = np.log(np.clip(scores, _FLOOR, None), out=np.zeros_like(scores), where=speaks)
    centre = logs.sum(axis=2, keepdims=True) / np.maximum(speaks.sum(axis=2, keepdims=True), 1)
    return np.ascontiguousarray(((logs - centre) * speaks).transpose(0, 2, 1))


@dataclass(frozen=True)
class QuickBlend:
    """A weight for every source, 0 for those left out, followed by an offset for every class."""

    parameters: Floats

    def proba(self, features: Floats) -> Floats:
        rows, classes, sources = features.shape
        logits = (features.reshape(-1, sources) @ self.parameters[:sources]).reshape(rows, classes)
        # Classes first: NumPy reduces far faster along a long axis.
        logits = np.ascontiguousarray(logits.T) + self.parameters[sources:, None]
        return softmax(logits, axis=0).T


class Probe:
    """Fits blends of any subset of the sources to one set of training rows."""

    def __init__(self, features: Floats, y: Ints, weight: Floats) -> None:
        self.features, self.y, self.weight = features, y, weight / weight.mean()
        _, self.n_classes, self.n_sources = features.shape
        self.ridge = np.repeat([_RIDGE, _OFFSET_RIDGE], [self.n_sources, self.n_classes])

    def fit(self, sources: Sequence[int], start: QuickBlend | None = None) -> QuickBlend:
        free = [*sources, *range(self.n_sources, len(self.ridge))]
        problem = shared_slopes(self.features.take(sources, axis=2).T, self.y, self.weight)
        parameters = np.zeros(len(self.ridge))
        begin = (parameters if start is None else start.parameters)[free]
        parameters[free] = problem.solve(begin, Penalty(self.ridge[free]), tolerance=_CONVERGED)[0]
        return QuickBlend(parameters)

    def loss(self, blend: QuickBlend) -> float:
        """The summed log loss with its penalty."""
        return self._problem.loss(blend.parameters, Penalty(self.ridge))[0]

    @cached_property
    def _problem(self) -> Regression:
        return shared_slopes(self.features.T, self.y, self.weight)

    def ranked(self) -> tuple[list[int], list[QuickBlend]]:
        """The sources from best to worst when alone, and each one's blend by its own place."""
        alone = [self.fit([source]) for source in range(self.n_sources)]
        losses = np.round([self.loss(blend) for blend in alone], 6)
        return np.argsort(losses, kind="stable").tolist(), alone

    def without_each(self, whole: QuickBlend) -> list[QuickBlend]:
        """The blend of all the sources but one, for each source."""
        inverse = np.linalg.inv(self._derivatives(whole)[1])
        blends = []
        for source in range(self.n_sources):
            shift = whole.parameters[source] / inverse[source, source]
            parameters = whole.parameters - shift * inverse[source]
            parameters[source] = 0
            blend = QuickBlend(parameters)
            # One Newton step is as good as a refit where the loss hardly moves.
            rise = shift * whole.parameters[source] / 2
            if rise > _SMALL_RISE * max(1, self.n_sources / 20):
                others = [other for other in range(self.n_sources) if other != source]
                blend = self.fit(others, blend)
            blends.append(blend)
        return blends

    def forward(self, first: int, sizes: Sequence[int]) -> tuple[list[int], list[QuickBlend]]:
        """Add the most promising sources in turn: their order, and the blend at each size."""
        order, blends = [first], [self.fit([first])]
        for size in sizes[1:]:
            tried = [
                (each, self.fit(each, blends[-1])) for each in self._next(order, blends[-1], size)
            ]
            order, blend = min(tried, key=lambda pair: round(self.loss(pair[1]), 6))
            blends.append(blend)
        return order, blends

    def _next(self, order: list[int], blend: QuickBlend, size: int) -> list[list[int]]:
        """Longer orders, by the fall in loss that the quadratic model expects of each source.

        The model is rough, so where one source is added, a few candidates are worth a real fit.
        """
        gradient, hessian = self._derivatives(blend)
        pending = [*range(self.n_sources, len(self.ridge)), *order]
        one_more = size == len(order) + 1
        while True:
            for index in pending:  # let these parameters adapt, by eliminating them
                ratio = hessian[:, index] / hessian[index, index]
                gradient = gradient - ratio * gradient[index]
                hessian = hessian - np.outer(ratio, hessian[index])
            left = np.setdiff1d(np.arange(self.n_sources), order)
            promise = gradient[left] ** 2 / hessian[left, left]
            best = left[np.argsort(-promise, kind="stable")].tolist()
            if len(order) + 1 == size:
                return [[*order, source] for source in best[: _CANDIDATES if one_more else 1]]
            order, pending = [*order, best[0]], best[:1]

    def _derivatives(self, blend: QuickBlend) -> tuple[Floats, Floats]:
        proba = self._problem.proba(blend.parameters)
        gradient, hessian = self._problem.gradient(proba), self._problem.hessian(proba)
        return Penalty(self.ridge).added(blend.parameters, gradient, hessian)


@dataclass(frozen=True)
class LinearBlend(QuickBlend):
    def proba(self, features: Floats) -> Floats:
        count = features.shape[2]
        return features @ self.parameters[:count] + self.parameters[count:]


class LinearProbe(Probe):
    """Least squares in place of the softmax, where the truth `y` is rows × columns of numbers."""

    def __init__(self, features: Floats, y: Floats, weight: Floats) -> None:
        super().__init__(features, y, weight)  # type: ignore[arg-type]
        level = y.mean(axis=0)
        root = np.sqrt(self.weight)[:, None, None]
        cells = np.concatenate([features, y[:, :, None]], axis=2) - level[:, None]
        sums, count = np.tensordot(self.weight, cells, 1), self.n_sources
        flat = (cells * root).reshape(-1, count + 1)
        products, offsets = flat.T @ flat, len(y) * np.eye(self.n_classes)
        gram = np.block([[products[:count, :count], sums[:, :count].T], [sums[:, :count], offsets]])
        # In units of the least error, a loss is a log likelihood, as the tolerances expect.
        cross, total = np.append(products[:count, count], sums[:, count]), products[count, count]
        left = total - cross @ np.linalg.lstsq(gram, cross)[0]
        unit = max(left, 1e-9 * total, 1e-300) / y.size
        self._gram, self._cross = gram / unit, cross / unit
        self._gram += np.diag(np.where(np.arange(len(gram)) < count, _RIDGE, 0))
        self._level = level

    def fit(self, sources: Sequence[int], start: QuickBlend | None = None) -> QuickBlend:
        free, at = [*sources, *range(self.n_sources, len(self.ridge))], np.zeros(len(self.ridge))
        at[free] = np.linalg.solve(self._gram[np.ix_(free, free)], self._cross[free])
        return LinearBlend(at + self._shift(at))

    def loss(self, blend: QuickBlend) -> float:
        at = blend.parameters - self._shift(blend.parameters)
        return float(at @ (self._gram @ at / 2 - self._cross))

    def without_each(self, whole: QuickBlend) -> list[QuickBlend]:
        every = range(self.n_sources)
        return [self.fit([other for other in every if other != source]) for source in every]

    def _derivatives(self, blend: QuickBlend) -> tuple[Floats, Floats]:
        at = blend.parameters - self._shift(blend.parameters)
        return self._gram @ at - self._cross, self._gram

    def _shift(self, at: Floats) -> Floats:
        """What the offsets gain when the centring is undone."""
        return np.append(np.zeros(self.n_sources), self._level * (1 - at[: self.n_sources].sum()))


def linear_features(values: Floats) -> Floats:
    """Rows × columns × sources. An absent source counts as its mean."""
    present = ~np.isnan(values)
    means = np.nansum(values, axis=0) / np.maximum(present.sum(axis=0), 1)
    return np.ascontiguousarray(np.where(present, values, means).transpose(0, 2, 1))
