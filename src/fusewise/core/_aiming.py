"""Search for the `Aim` that serves a metric, and keep as much of it as the folds bear out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from fusewise.core._aim import Aim, linked
from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._numerics import logistic, softmax
from fusewise.scoring._metric import Metric

# Takes a point some way in one direction. A point is the level, and then the columns' weights.
Move = Callable[[Floats, float], Floats]

_FOLDS, _BLOCKS = 3, 16
_MOST_CELLS, _FEWEST_ROWS = 60_000, 5000
_MOST_RANKED, _LEADING = 100, 5  # sources
_MOST_OFFSETS = 8
_SWEEPS, _MOST_CALLS = 5, 110  # of one search
_FIRST_STEP = 0.5
_SHARPEST = 2.0  # or certainty would pay wherever the few rows happen to hold no surprise
_REFITTING = 0.02  # how far it may move one answer's loss against another's, as a share
_LEAST_GAIN, _CLEAR_GAIN = 0.5, 2.0  # in standard errors


def is_searched(metric: Metric, sample: Sample) -> bool:
    """Not where the fit aims at the metric already, or a threshold between classes does."""
    if metric.closed is not None:
        return metric.closed.is_searched
    return not (metric.on_labels and sample.task.has_rivals) or metric.takes_groups


def check_truth(metric: Metric, sample: Sample) -> None:
    """Refuse rows that the metric has no meaning for."""
    metric.check_groups(sample.groups)
    if metric.closed is None or metric.closed.domain is None or not sample.labelled:
        return
    needs, holds = metric.closed.domain
    if len(rows := np.flatnonzero(~holds(sample.truth).reshape(len(sample), -1).all(axis=1))):
        rows = rows[np.argsort(sample.position[rows])]
        if sample.given_ids is None:
            first = "rows " + ", ".join(f"{row + 1:,}" for row in sample.position[rows[:5]])
        else:
            first = f"ids {quoted(sample.ids[rows[:5]])}"
        raise InputError(
            f'The metric "{metric.name}" needs {needs}, which {len(rows):,} row(s) lack (first: '
            f"{first}). Leave them out, or choose another metric."
        )


def aimed(fusion: Fusion, sample: Sample, metric: Metric, with_sources: bool) -> Fusion:
    """The fusion with its aim. A metric that cannot be searched leaves it as it is."""
    if fusion.takes.monotone and len(sample.prior) > 2:
        say(
            f'The fit is not aimed at the metric "{metric.name}", since with more than two classes '
            "that would break the monotone guarantee."
        )
        return fusion
    part = _searched_rows(sample)
    if part.units is not None and np.ptp(part.units) == 0:  # nothing can be held out
        return fusion
    is_unsigned = not sample.task.names and sample.truth.min() >= 0
    judge = _Judge(part, metric, fusion.decided, 0.0 if is_unsigned else None)
    try:
        aim = _Search(fusion, judge, with_sources).aim()
    except InputError as error:
        say(f"The fit is not aimed at the metric. {error}")
        return fusion
    if judge.is_flat and metric.closed is None:
        say(f'The fit is not aimed at the metric "{metric.name}", which scores all answers alike.')
        return fusion
    return replace(fusion, aim=aim)


def best_once_aimed(sample: Sample, metric: Metric, favourite: int) -> int:
    """The one source for a baseline: the `favourite`, or one that is best as given."""
    if sample.n_sources == 1 or metric.on_labels or not is_searched(metric, sample):
        return favourite
    judge = _Judge(_searched_rows(sample), metric, np.asarray, None)

    def loss(source: int) -> float:
        columns = _Columns.of([_as_given(judge.sample, source)], judge)
        offsets, slopes, _ = _moves(columns)
        return columns.loss(_searched(offsets + slopes, columns, columns.each_as_given()[0]))

    try:
        leading = _leading(judge, np.arange(sample.n_sources))[:2]
        return min(dict.fromkeys([favourite, *leading]), key=loss)
    except InputError:  # which the search for the aim will tell of
        return favourite


def _searched_rows(sample: Sample) -> Sample:
    """So many rows settle a few weights. Groups stay whole, since the metric may judge them."""
    most = max(_MOST_CELLS // len(sample.prior), _FEWEST_ROWS)
    if sample.groups is None or len(sample) <= most:
        return sample.thinned(most)
    groups, first, sizes = np.unique(sample.groups, return_index=True, return_counts=True)
    order = np.argsort(first * sizes, kind="stable")  # at random, and not the largest first
    count = max(int(np.searchsorted(np.cumsum(sizes[order]), most)), _BLOCKS)
    return sample.take(np.isin(sample.groups, groups[order[:count]]))


class _Judge:
    """The metric's loss for linked values of some of the sample's rows."""

    def __init__(
        self, sample: Sample, metric: Metric, decided: Callable[..., Any], least: float | None
    ) -> None:
        self.sample, self.metric, self.least, self._decided = sample, metric, least, decided
        self.is_flat = True  # so far, no rows have had two losses

    def on(self, rows: Any) -> Callable[[Floats], float]:
        sample, task = self.sample, self.sample.task
        truth, weight = sample.truth[rows], sample.weight[rows]
        groups = None if sample.groups is None else sample.groups[rows]
        positive = sample.positive if sample.n_classes == 2 else -1
        seen: set[float] = set()

        def loss(values: Floats) -> float:
            if task.has_chances:
                values = softmax(values) if task.has_rivals else logistic(values)
            elif self.least is not None:
                values = np.maximum(values, self.least)
            answer = self._decided(values) if self.metric.on_labels else values
            seen.add(found := self.metric.loss(truth, answer, weight, positive, groups))
            self.is_flat &= len(seen) == 1
            return found

        return loss


@dataclass(frozen=True)
class _Columns:
    """What a point weighs, as columns × rows × values less their `usual` ones. The fit is first."""

    apart: Floats
    usual: Floats
    judge: _Judge
    loss_of: Callable[[Floats], float]

    @classmethod
    def of(cls, columns: list[Floats], judge: _Judge) -> "_Columns":
        usual = np.mean(columns, axis=1)
        return cls(np.array(columns) - usual[:, None], usual, judge, judge.on(slice(None)))

    def take(self, rows: Ints) -> "_Columns":
        return replace(self, apart=self.apart.take(rows, axis=1), loss_of=self.judge.on(rows))

    def each_as_given(self) -> list[Floats]:
        return list(np.hstack([self.usual, np.eye(len(self.usual))]))

    def total(self, point: Floats) -> Floats:
        level, weights = np.split(point, [self.usual.shape[1]])
        return level + np.tensordot(weights, self.apart, 1)

    def loss(self, point: Floats) -> float:
        return self.loss_of(self.total(point))


class _Search:
    """Offsets, then slopes, then the sources' weights. Each stage has to earn its place."""

    def __init__(self, fusion: Fusion, judge: _Judge, with_sources: bool) -> None:
        sample, self._judge = judge.sample, judge
        self._has_slopes = not fusion.takes.raw  # a scorecard's points stay as they are shown
        fitted = linked(sample.task, fusion.values(sample.scores, sample.context))
        is_heard = ~np.isnan(sample.scores[:, :, 0]).all(axis=0) & sample.known.all(axis=1)
        is_usable = with_sources and self._has_slopes and sample.n_classes == len(sample.prior)
        self._sources = np.flatnonzero(is_heard & is_usable)
        self._usual = np.zeros((sample.n_sources, fitted.shape[1]))
        # Each column after the fit is a mean of sources: of all, or of a leading one alone.
        self._members, columns = np.zeros((0, sample.n_sources)), [fitted]
        if len(self._sources):
            alone = [[source] for source in _leading(judge, self._sources)]
            self._members = np.zeros((1 + len(alone), sample.n_sources))
            for shares, sources in zip(
                self._members, [self._sources.tolist(), *alone], strict=True
            ):
                shares[sources] = 1 / len(sources)
                total = reduce(np.add, (self._filled(source, fitted) for source in sources))
                columns.append(total / len(sources))
        self._columns = _Columns.of(columns, judge)
        self._folds = sample.folds(_FOLDS, 0)

    def aim(self) -> Aim | None:
        columns = self._columns
        neutral = columns.each_as_given()[0]
        offsets, slopes, shifts = _moves(columns)
        stages = [partial(_searched, offsets)]
        if self._has_slopes:
            stages.append(partial(_searched, offsets + slopes))
        if shifts:
            stages.append(partial(_searched_from_best, shifts + offsets + slopes))
        trains = [columns.take(train) for train, _ in self._folds]
        kept = np.tile(neutral, (len(trains), 1))  # a point for each fold
        judged = unaimed = self._held_out(kept)
        for stage in stages:
            found = np.array(list(map(stage, trains, kept)))
            if (found != kept).any() and (share := _share(judged - self._held_out(found))):
                kept += share * (found - kept)
                judged = self._held_out(kept)
        if (kept == neutral).all():
            return None if self._judge.least is None else self._as_aim(neutral)
        point = kept.mean(axis=0)
        if shifts:
            best = columns.each_as_given()[2]  # after the fit and the mean
            point += self._hedge(best, judged, unaimed[0] - judged[0]) * (best - point)
        return self._as_aim(point)

    def _hedge(self, best: Floats, judged: Floats, gain: float) -> float:
        """The share of the `best` source as given, by James and Stein's rule and at most a half.

        New rows are mostly scored by refitted models, so no number of rows makes a small lead
        sure. Only as much of the lead is in doubt as is the search's `gain`.
        """
        lead, error = _with_error(self._held_out([best] * len(self._folds)) - judged)
        if not self._judge.metric.greater_is_better:  # other metrics have no natural zero
            error = np.hypot(error, _REFITTING * judged[0])
        if lead <= 0:
            return 0.5
        return float(min((error / lead) ** 2, 0.5) * np.clip(gain / lead, 0, 1))

    def _filled(self, source: int, fitted: Floats) -> Floats:
        """A source's linked values. Where it is absent they move as the fit's do."""
        values = linked(self._judge.sample.task, self._judge.sample.scores[:, source])
        of_fit, is_absent = fitted - fitted.mean(axis=0), np.isnan(values[:, 0])
        self._usual[source] = np.mean((values - of_fit)[~is_absent], axis=0)
        return np.where(is_absent[:, None], self._usual[source] + of_fit, values)

    def _held_out(self, points: Iterable[Floats]) -> Floats:
        """The loss of each fold's point on its test rows: on all, then without each block."""
        sample, total = self._judge.sample, np.empty(self._columns.apart.shape[1:])
        for point, (_, test) in zip(points, self._folds, strict=True):
            total[test] = self._columns.total(point)[test]
        units = np.arange(len(sample)) if sample.units is None else sample.units
        block = np.unique(units, return_inverse=True)[1] % _BLOCKS
        parts = (block != number for number in range(-1, block.max() + 1))
        return np.array([self._judge.on(rows)(total[rows]) for rows in parts])

    def _as_aim(self, point: Floats) -> Aim:
        level, (fit_weight,), of_columns = np.split(point, np.array([0, 1]) + self._usual.shape[1])
        weights = of_columns @ self._members
        sources = np.flatnonzero(weights)
        return Aim(
            metric=self._judge.metric.name,
            level=level,
            fit_weight=float(fit_weight),
            fit_usual=self._columns.usual[0],
            sources=sources,
            weights=weights[sources],
            usual=self._usual[sources],
            least=self._judge.least,
        )


def _as_given(sample: Sample, source: int) -> Floats:
    values = sample.task.values(sample.scores[:, [source]])[:, 0]
    return linked(sample.task, np.where(np.isnan(values), sample.prior, values))


def _leading(judge: _Judge, sources: Ints) -> list[int]:
    """The few sources that are best as given. Of very many, the best correlated are judged."""
    sample, loss = judge.sample, judge.on(slice(None))
    if len(sources) > _MOST_RANKED:
        sources = sources[np.argsort(-agreements(sample)[sources], kind="stable")[:_MOST_RANKED]]
    losses = [loss(_as_given(sample, source)) for source in sources]
    return [int(source) for source in sources[np.argsort(losses, kind="stable")[:_LEADING]]]


def agreements(sample: Sample) -> Floats:
    """Each source's correlation with the truth, up to a factor that they share."""
    truth = sample.task.as_values(sample.truth) - sample.prior
    found = np.empty(sample.n_sources)
    for source in range(sample.n_sources):
        values = sample.task.values(sample.scores[:, [source]])[:, 0]
        values = np.where(np.isnan(values), sample.prior, values)
        apart = values - sample.weight @ values / len(sample)
        spread = np.sqrt(np.sum(sample.weight @ apart**2)) or np.inf
        found[source] = np.sum(sample.weight @ (apart * truth)) / spread
    return found


def _moves(columns: _Columns) -> tuple[list[Move], list[Move], list[Move]]:
    """Those that add an offset, those that change the slope, and those that shift the weights."""
    sample, (n_columns, n_values) = columns.judge.sample, columns.usual.shape
    unit = reach = 1.0
    if not sample.task.has_chances:  # steps are as large as the errors
        unit = float(np.abs(sample.truth - columns.usual[0] - columns.apart[0]).mean())
        reach = unit / (unit + np.abs(columns.apart[0]).mean() or 1)

    def offset(direction: Floats, point: Floats, step: float) -> Floats:
        return point + np.pad(step * unit * direction, (0, n_columns))

    def scaled(first: int, point: Floats, step: float) -> Floats:
        factor = np.exp(np.clip(step * reach, -1, 1))
        if sample.task.has_chances:
            factor = min(factor, _SHARPEST / point[n_values:].sum())
        return np.append(point[:first], point[first:] * factor)

    def towards(column: int, point: Floats, step: float) -> Floats:
        level, weights = np.split(point, [n_values])
        goal = weights.sum() * (np.arange(n_columns) == column)
        moved = np.maximum(weights + min(step, 1) * (goal - weights), 0)
        return np.append(level, moved * (weights.sum() / moved.sum()))

    return (
        [partial(offset, direction) for direction in _directions(sample)],
        [partial(scaled, first) for first in (n_values, 0)],  # about the usual values, and about 0
        [partial(towards, column) for column in range(n_columns) if n_columns > 1],
    )


def _directions(sample: Sample) -> list[Floats]:
    """In which the level may move: all values alike, against the prior, and each of a few alone."""
    task, n_values = sample.task, len(sample.prior)
    if n_values == 1 or (task.has_rivals and n_values == 2):
        return [np.arange(n_values) == (sample.positive if n_values == 2 else 0)]
    rarity = -linked(task, np.maximum(sample.prior, 1 / len(sample)))
    directions = [rarity - rarity.mean()] if task.has_rivals else [rarity, np.ones(n_values)]
    return [*directions, *np.eye(n_values)] if n_values <= _MOST_OFFSETS else directions


def _searched_from_best(moves: list[Move], columns: _Columns, point: Floats) -> Floats:
    """From the `point`, or from a column as it is given if that is better."""
    starts = [point, *columns.each_as_given()[1:]]
    return _searched(moves, columns, min(starts, key=columns.loss))


def _searched(moves: list[Move], columns: _Columns, point: Floats) -> Floats:
    """A pattern search, which needs no slopes and so serves metrics that go in steps.

    A move's step doubles when it helps. Where neither way does, the least of a parabola through
    the three losses is tried, and the step shrinks.
    """
    loss = columns.loss
    least, steps, calls = loss(point), [_FIRST_STEP] * len(moves), 0
    for _, place in product(range(_SWEEPS), range(len(moves))):
        move, step, rises = moves[place], steps[place], []
        for way in (step, -step):
            moved = move(point, way)
            is_new = (moved != point).any()
            calls += is_new
            found = loss(moved) if is_new else least
            if found < least:
                point, least, steps[place] = moved, found, 2 * way
                break
            rises.append(found - least)
        else:
            steps[place] = step / 3
            if all(rises):
                moved = move(point, step * (rises[1] - rises[0]) / (2 * sum(rises)))
                calls += 1
                if (found := loss(moved)) < least:
                    point, least = moved, found
        if calls >= _MOST_CALLS:
            break
    return point


def _share(gains: Floats) -> float:
    """How much of a stage to keep."""
    gain, error = _with_error(gains)
    if not gain > _LEAST_GAIN * error:
        return 0.0
    return 1.0 if gain > _CLEAR_GAIN * error else gain / (_CLEAR_GAIN * error)


def _with_error(gains: Floats) -> tuple[float, float]:
    """From a gain on all rows and without each block of them, by the jackknife."""
    return float(gains[0]), float(np.std(gains[1:]) * np.sqrt(len(gains) - 2))
