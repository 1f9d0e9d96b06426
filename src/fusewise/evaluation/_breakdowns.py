"""How a fusion's answers did in each subgroup of the rows, for any task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fusewise.evaluation._intervals import Scored, interval_of, paired_gain, scored
from fusewise.evaluation._results import Gain, Interval
from fusewise.evaluation._study import Answers, positive_of
from fusewise.evaluation._subgroups import Parting
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._cutoffs import RatedRows
from fusewise.scoring._metric import Metric
from fusewise.tasks._task import Task

# With many rows any gap is beyond chance, so it must also be this share of the rarer outcome's
# probability, or of the standard deviation of a truth that is numbers.
_MATERIAL = 0.1
_FOUR_FIFTHS = 0.8  # two subgroups' errors differ materially below this ratio
_SEVERAL, _FEWEST_ROWS = 5, 20
_AIMED_AT_THE_MEAN = ("rmse", "r2")


@dataclass(frozen=True)
class Subgroup:
    """`observed` is the mean outcome of some rows, and `predicted` what their answers expect.

    It `is_off` where the two differ materially, and by more than chance would explain among all
    the subgroups. Of several labels, one that is off gets an entry of its own, with that `label`.
    `gini_margin` is half of Gini's 95% interval, and `gain` a challenger's over these answers.
    """

    name: str
    rows: int
    observed: Interval
    predicted: float
    is_off: bool
    error: float | None = None
    gini: float | None = None
    rate: float | None = None
    recall: float | None = None
    false_positive_rate: float | None = None
    gini_margin: float | None = None
    loss: Interval | None = None
    label: str | None = None
    gain: Gain | None = None


@dataclass(frozen=True)
class Gap:
    """Two subgroups in which a `measure` of error differs materially, and beyond chance."""

    measure: str
    worst: str
    high: float
    best: str
    low: float


@dataclass(frozen=True)
class Breakdown:
    """The subgroups of one `kind`: "absent", "period", "column" or "label".

    `unlabelled` counts, by subgroup, the rows that still lack a label.
    """

    kind: str
    title: str
    subgroups: list[Subgroup]
    gaps: list[Gap]
    unlabelled: dict[str, int]


@dataclass(frozen=True, repr=False)
class Subgroups:
    """What was `observed`, in words, against the predictions: overall, by decile and by subgroup.

    `loss` names the metric of each subgroup's loss. A fit that aims at a median or the like is not
    meant to match the mean, so unless `tests_means` no subgroup is off.
    """

    positive: str | None
    observed: str
    is_share: bool
    tests_means: bool
    loss: str
    overall: Subgroup
    deciles: list[Subgroup]
    breakdowns: list[Breakdown]


@dataclass(frozen=True)
class Answered:
    """Labelled rows with a fusion's answers, which aim at `metric`, and any `challenger`'s.

    Weights are positive. Each of the `clusterings` numbers rows that may err together.
    """

    task: Task
    metric: Metric
    truth: np.ndarray
    answers: Answers
    weight: Floats
    clusterings: Sequence[Ints] = ()
    challenger: Answers | None = None
    groups: Ints | None = None  # for a metric that asks for them

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Ints) -> "Answered":
        return replace(
            self,
            truth=self.truth[rows],
            answers=self.answers.take(rows),
            weight=self.weight[rows],
            clusterings=[np.unique(c[rows], return_inverse=True)[1] for c in self.clusterings],
            challenger=self.challenger and self.challenger.take(rows),
            groups=None if self.groups is None else self.groups[rows],
        )

    @property
    def positive(self) -> int:
        return positive_of(self.task)

    @cached_property
    def outcomes(self) -> tuple[Any, Floats]:
        """What happened and what was predicted, as rows × labels or else as one column."""
        said = self.predictions(self.answers)
        if not self.task.has_rivals:
            return self.truth, said
        named = self.answers.values.argmax(axis=1) if self.positive < 0 else self.positive
        return (self.truth == named)[:, None], said

    def predictions(self, answers: Answers) -> Floats:
        """Of classes, only the probability of the positive one, or else of the likeliest."""
        values = answers.values
        if answers.proba is not None:  # the expected grade, since a score may lie beyond them all
            return self.task.values(answers.proba[:, None])[:, 0]
        if not self.task.has_rivals:
            return values
        return (
            values.max(axis=1, keepdims=True) if self.positive < 0 else values[:, [self.positive]]
        )

    @property
    def tests_means(self) -> bool:
        metric = self.metric
        return self.task.has_chances or metric.on_labels or metric.name in _AIMED_AT_THE_MEAN

    def has_score(self, metric: Metric) -> bool:
        """A loss always has a value, but ROC AUC, R² and their like need a truth that varies."""
        return not metric.greater_is_better or bool(np.ptp(self.truth, axis=0).any())

    def scored(self, metric: Metric, answers: Answers) -> Scored:
        answer = answers.judged_by(metric)
        return scored(
            metric, self.truth, answer, self.weight, self.positive, self.clusterings, self.groups
        )

    def score(self, metric: Metric, tests: int = 1) -> Interval:
        found = interval_of(self.scored(metric, self.answers), tests)
        if metric.greater_is_better:
            return found
        return Interval(0 - found.estimate, max(0 - found.high, 0.0), 0 - found.low)

    def gain(self, metric: Metric) -> Gain | None:
        """The challenger's. Neither model was fitted to these rows, so no folds overlap."""
        if self.challenger is None or len(self) < _FEWEST_ROWS or not self.has_score(metric):
            return None
        theirs, ours = self.scored(metric, self.challenger), self.scored(metric, self.answers)
        return paired_gain(theirs, ours, overlap=1)

    def share(self, hit: Any, among: Bools | None = None, tests: int = 1) -> Interval | None:
        found = RatedRows(self.weight, None, self.weight, self.clusterings).share(hit, among, tests)
        return None if found is None else Interval(found.estimate, found.low, found.high)

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weight))

    def gini(self) -> tuple[float | None, float | None]:
        """With its margin. Of many classes or labels it is the mean of each against the rest."""
        metric = self.task.metrics.get("roc_auc")
        if metric is None or not self.has_score(metric):
            return None, None
        area = self.score(metric)
        # Without a single misranked pair the variance is 0, however few the rows.
        return 2 * area.estimate - 1, (area.high - area.low) or None


def subgroups(rows: Answered, partings: Sequence[Parting], labelled: Any = None) -> Subgroups:
    """Codes cover all rows, of which `rows` are the `labelled` ones, or by default all."""
    task, labelled = rows.task, slice(None) if labelled is None else labelled
    tests = 1 + sum(len(np.unique(parting.codes[labelled])) for parting in partings)
    spread = float(rows.outcomes[0].std())
    overall, *by_label = _entries("all rows", rows, tests, spread)
    breakdowns = [Breakdown("label", "label", by_label, [], {})] if by_label else []
    for kind, title, codes, names in partings:
        known = codes[labelled]
        parts = {names[code]: rows.take(np.flatnonzero(known == code)) for code in np.unique(known)}
        found = [each for name in parts for each in _entries(name, parts[name], tests, spread)]
        waiting = np.bincount(codes) - np.bincount(known, minlength=codes.max() + 1)
        unlabelled = {names[code]: int(waiting[code]) for code in np.flatnonzero(waiting)}
        breakdowns.append(Breakdown(kind, title, found, list(_gaps(parts, tests)), unlabelled))
    positive = None if rows.positive < 0 else str(task.names[rows.positive])
    observed = f"mean {task.noun}"
    if positive is not None:
        observed = f'share of "{positive}"'
    elif task.has_chances:
        observed = "share of right answers" if task.has_rivals else "share of labels that apply"
    return Subgroups(
        positive=positive,
        observed=observed,
        is_share=task.has_chances,
        tests_means=rows.tests_means,
        loss=task.smooth.name,
        overall=overall,
        deciles=list(_deciles(rows, spread)),
        breakdowns=breakdowns,
    )


def figures_of(name: str, rows: Answered) -> Subgroup:
    """Of one set of answers on its own."""
    return next(_entries(name, rows, 1, float(rows.outcomes[0].std())))


def _entries(name: str, rows: Answered, tests: int, spread: float) -> Iterator[Subgroup]:
    """The subgroup, and then the label that is furthest off in it, if any is."""
    task, decided, (happened, said) = rows.task, rows.answers.decided, rows.outcomes
    whole = _calibration(name, rows, happened.mean(axis=1), said.mean(axis=1), tests, spread)
    gini, margin = rows.gini()
    whole = replace(whole, gini=gini, gini_margin=margin, loss=rows.score(task.smooth))
    whole = replace(whole, gain=rows.gain(rows.metric))
    if task.names:
        whole = replace(
            whole, error=rows.mean((decided != rows.truth).reshape(len(rows), -1).mean(1))
        )
    if rows.positive >= 0:
        flagged, member = decided == rows.positive, happened[:, 0]
        shares = (rows.share(flagged, among) for among in (None, member, ~member))
        rate, recall, fallout = (None if each is None else each.estimate for each in shares)
        whole = replace(whole, rate=rate, recall=recall, false_positive_rate=fallout)
    if (n_labels := said.shape[1]) == 1:
        yield whole
        return
    yield replace(whole, is_off=False)
    by_label = [
        replace(
            _calibration(name, rows, marks, chances, tests * n_labels, spread), label=str(label)
        )
        for label, marks, chances in zip(task.names, happened.T, said.T, strict=True)
    ]
    if off := [each for each in by_label if each.is_off]:
        yield max(off, key=lambda each: abs(each.predicted - each.observed.estimate))


def _calibration(
    name: str, rows: Answered, happened: Floats, said: Floats, tests: int, spread: float
) -> Subgroup:
    predicted = rows.mean(said)
    gap = abs(predicted - rows.mean(happened))
    if rows.task.has_chances:
        observed, among_many = (rows.share(happened, tests=count) for count in (1, tests))
        # Wilson's interval is too narrow for a rare outcome, so a gap must also be of several rows.
        matters = gap > _MATERIAL * min(predicted, 1 - predicted) and gap * len(rows) >= _SEVERAL
    else:
        # Only the errors are chance. The rest of the truth's variance was foreseen.
        errors = happened - said
        terms = rows.weight / rows.weight.sum() * (errors - rows.mean(errors))
        clustered = [np.bincount(clusters, terms).astype(float) for clusters in rows.clusterings]
        mean = Scored(rows.mean(happened), [terms, *clustered])
        observed, among_many = interval_of(mean), interval_of(mean, tests)
        matters = gap > _MATERIAL * spread and len(rows) >= _FEWEST_ROWS and rows.tests_means
    assert observed
    assert among_many
    is_off = matters and not among_many.low <= predicted <= among_many.high
    return Subgroup(name, len(rows), observed, predicted, is_off)


def _deciles(rows: Answered, spread: float) -> Iterator[Subgroup]:
    """Tenths of the rows from the highest predictions down, with equal ones kept together."""
    happened, said = (each.mean(axis=1) for each in rows.outcomes)
    edges = np.unique(np.quantile(said, np.arange(1, 10) / 10, method="lower"))
    codes = np.searchsorted(edges, said)
    for code in np.unique(codes)[::-1]:
        inside = np.flatnonzero(codes == code)
        name = " to ".join(dict.fromkeys(f"{end(said[inside]):.3g}" for end in (np.min, np.max)))
        part = rows.take(inside)
        yield _calibration(name, part, happened[inside], said[inside], len(edges) + 1, spread)


def _gaps(parts: dict[str, Answered], tests: int) -> Iterator[Gap]:
    """For each measure, the two subgroups whose intervals lie furthest apart."""
    errors: dict[str, dict[str, Interval]] = {}
    for name, rows in parts.items():
        for measure, interval in _errors(rows, tests).items():
            if interval and len(rows) >= _FEWEST_ROWS:
                errors.setdefault(measure, {})[name] = interval
    for measure, by_name in errors.items():
        worst, high = max(by_name.items(), key=lambda pair: pair[1].low)
        best, low = min(by_name.items(), key=lambda pair: pair[1].high)
        if high.low > low.high and low.estimate < _FOUR_FIFTHS * high.estimate:
            yield Gap(measure, worst, high.estimate, best, low.estimate)


def _errors(rows: Answered, tests: int) -> dict[str, Interval | None]:
    if rows.positive < 0:
        return {rows.task.smooth.name: rows.score(rows.task.smooth, tests)}
    flagged, member = rows.answers.decided == rows.positive, rows.truth == rows.positive
    return {
        "false_positive_rate": rows.share(flagged, ~member, tests),
        "miss_rate": rows.share(~flagged, member, tests),
    }
