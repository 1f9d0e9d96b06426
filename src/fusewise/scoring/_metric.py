"""`Metric`: what a fusion is judged by, with general ways to its intervals and thresholds."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._public import public

Needs = Literal["probabilities", "ranking", "labels"]

_BLOCKS = 64  # left out in turn for an interval
_THRESHOLDS_TRIED = 200
_FEWEST_DRAWS = 10_000


class UnclearMetricError(InputError):
    """A plain function did not show which answers it prefers."""


class ClosedForms(NamedTuple):
    """What a metric of Fusewise's own has in place of the general ways.

    Its function and its `influence` take `(y, answer, weight, positive)` just as they come, and
    then the groups if it judges `by_group`.
    """

    influence: Callable[..., Floats] | None = None
    cuts: Callable[[Floats, Floats, Floats, Floats], tuple[Floats, float]] | None = None
    is_searched: bool = False  # the fits do not aim at it by themselves
    by_group: bool = False
    domain: tuple[str, Callable[[np.ndarray], Bools]] | None = None  # of the truth; words and test


@public()
@dataclass(frozen=True)
class Metric:
    """A function to judge by, its direction, and the answers that it needs.

    Parameters
    ----------
    function : callable
        `function(y, answer)`, with `sample_weight` if it can, as in `sklearn.metrics`. Classes are
        numbered from 0, and of two the positive one is 1. `answer` is rows × classes, or for two
        classes the positive one's column, unless the metric needs labels. Amounts and grades come
        as vectors, and several labels as rows × labels. A parameter `groups` gets a number for
        each row's group.
    greater_is_better : bool
    needs : {"probabilities", "ranking", "labels"}, default="probabilities"
        With "ranking" only the order of the rows counts. For "labels", thresholds are tuned.
    name, title : str, optional
        Its key in results, by default the function's name, and what sentences call it.

    Examples
    --------
    >>> from sklearn.metrics import cohen_kappa_score
    >>> Metric(cohen_kappa_score, greater_is_better=True, needs="labels").name
    'cohen_kappa_score'
    """

    function: Callable[..., Any]
    _: KW_ONLY
    greater_is_better: bool
    needs: Needs = "probabilities"
    name: str = ""
    title: str = ""
    closed: ClosedForms | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_choice("needs", self.needs, get_args(Needs))
        named = getattr(self.function, "func", self.function)  # a partial has no name
        name = self.name or getattr(named, "__name__", "metric").replace("<lambda>", "metric")
        vars(self).update(name=name, title=self.title or name)

    @property
    def _runs_code(self) -> bool:
        """The user's code is never put on threads or resumed."""
        return self.closed is None

    @property
    def on_labels(self) -> bool:
        return self.needs == "labels"

    @cached_property
    def takes_weights(self) -> bool:
        return self.closed is not None or "sample_weight" in self._parameters

    @property
    def takes_groups(self) -> bool:
        return "groups" in self._parameters if self.closed is None else self.closed.by_group

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        with suppress(TypeError, ValueError):
            return dict(inspect.signature(self.function).parameters)
        return {}

    def check_groups(self, groups: Ints | None) -> None:
        if groups is not None or not self.takes_groups:
            return
        if self.closed is not None or self._parameters["groups"].default is inspect.Parameter.empty:
            raise InputError(
                f'The metric "{self.name}" judges the rows within their groups. Give those with '
                "--group COLUMN (groups=)."
            )

    def score(
        self,
        y: np.ndarray,
        answer: np.ndarray,
        weight: Floats | None = None,
        positive: int = 1,
        groups: Ints | None = None,
    ) -> float:
        """The metric of probabilities, or for a metric on labels also of decided class codes.

        With codes of more than two classes, give -1 as `positive`. A `y` that is rows × columns
        holds labels, grades or amounts, and `answer` then has its shape.
        """
        weight = np.ones(len(y)) if weight is None else weight
        if y.ndim == 1 and answer.ndim == 2:
            positive = positive if answer.shape[1] == 2 else -1
            answer = answer.argmax(axis=1) if self.on_labels else answer
        grouped = self._grouped(groups)
        if self.closed is not None:
            return float(self.function(y, answer, weight, positive, **grouped))
        return self._called(*self._as_users_take_them(y, answer, positive), weight, grouped)

    def loss(
        self,
        y: np.ndarray,
        answer: np.ndarray,
        weight: Floats | None = None,
        positive: int = 1,
        groups: Ints | None = None,
    ) -> float:
        """The score, negated where need be so that lower is better."""
        score = self.score(y, answer, weight, positive, groups)
        return -score if self.greater_is_better else score

    def influences(
        self,
        y: np.ndarray,
        answer: np.ndarray,
        weight: Floats,
        positive: int,
        clusterings: Sequence[Ints],
        groups: Ints | None = None,
    ) -> list[Floats]:
        """For the rows, then each clustering of them: terms whose squares sum to the variance.

        Without a closed form they come from the jackknife, which leaves out a block of whole
        clusters at a time.
        """
        if self.closed is not None and self.closed.influence is not None:
            rows = self.closed.influence(y, answer, weight, positive, **self._grouped(groups))
            return [rows, *(np.bincount(clusters, rows).astype(float) for clusters in clusterings)]
        whole, found = self.score(y, answer, weight, positive, groups), []
        smallest = np.arange(len(y))
        if groups is not None and self.takes_groups:  # a group that loses rows is another group
            smallest = np.unique(groups, return_inverse=True)[1]
        for units in (smallest, *clusterings):
            block = units % _BLOCKS
            without = np.full(block.max() + 1, whole)
            for number in range(len(without)):
                kept = block != number
                kept_groups = None if groups is None else groups[kept]
                with suppress(InputError):  # as where the block held all of a class
                    without[number] = self.score(
                        y[kept], answer[kept], weight[kept], positive, kept_groups
                    )
            found.append((without.mean() - without) * (1 - 1 / len(without)))
        return found

    def merit_of_table(self, confusion: Floats, positive: int) -> float:
        """Of a table of true × decided classes; higher is better."""
        y, decided = np.nonzero(confusion > 0)
        return -self.loss(y, decided, confusion[y, decided], positive, np.zeros_like(y))

    def merits_of_cuts(
        self, hits: Floats, alarms: Floats, missed: Floats, cleared: Floats
    ) -> tuple[Floats, float]:
        """Each threshold's merit, and the threshold that theory gives, or NaN."""
        if self.closed is not None and self.closed.cuts is not None:
            return self.closed.cuts(hits, alarms, missed, cleared)
        merit, passed = np.full(len(hits), -np.inf), hits + alarms
        # Evenly among the rows and among the positive ones, which may all lie at the top.
        along = np.linspace(0, 2, _THRESHOLDS_TRIED)
        progress = 2 - passed / passed[0] - hits / hits[0]
        for cut in np.unique(np.searchsorted(progress, along).clip(max=len(hits) - 1)):
            table = np.array([[cleared[cut], alarms[cut]], [missed[cut], hits[cut]]])
            with suppress(InputError):  # as a precision where nothing passes
                merit[cut] = self.merit_of_table(table, 1)
        return merit, np.nan

    def _as_users_take_them(
        self, y: np.ndarray, answer: np.ndarray, positive: int
    ) -> tuple[np.ndarray, np.ndarray]:
        if y.ndim == 2:
            return (y[:, 0], answer[:, 0]) if y.shape[1] == 1 else (y, answer)
        if positive < 0:
            return y, answer
        if self.on_labels:
            answer = (answer == positive).astype(np.intp)
        else:
            answer = answer[:, positive if self._takes_column else [1 - positive, positive]]
        return (y == positive).astype(np.intp), answer

    def _grouped(self, groups: Ints | None) -> dict[str, Ints]:
        self.check_groups(groups)
        return {"groups": groups} if self.takes_groups and groups is not None else {}

    def _called(
        self, y: np.ndarray, answer: np.ndarray, weight: Floats, grouped: dict[str, Ints]
    ) -> float:
        options: dict[str, Any] = {"sample_weight": weight} if self.takes_weights else {}
        is_drawn = not self.takes_weights and np.ptp(weight) > 0
        rows = _drawn(weight) if is_drawn else np.arange(len(y))
        options |= {name: groups[rows] for name, groups in grouped.items()}
        try:
            with warnings.catch_warnings(action="ignore"):  # of the extremes that a search tries
                value = float(self.function(y.take(rows, 0), answer.take(rows, 0), **options))
        except Exception as error:
            raise InputError(
                f'The metric "{self.name}" failed with {type(error).__name__}: {error}'
            ) from error
        if not np.isfinite(value):
            raise InputError(f'The metric "{self.name}" gave {value}. Let it give a finite number.')
        return value

    @cached_property
    def _takes_column(self) -> bool:
        """Whether two classes come as one column; a function that cannot take it gets both."""
        trial = trial_of_classes(2)
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            found = self.function(trial.truth, trial.good[:, 1], **self._grouped(trial.groups))
            return bool(np.isfinite(float(found)))
        return False


def _drawn(weight: Floats) -> Ints:
    """Rows in proportion to their weights, for a function that takes none."""
    count = max(2 * len(weight), _FEWEST_DRAWS)
    return np.searchsorted(np.cumsum(weight), (np.arange(count) + 0.5) * weight.sum() / count)


class Trial(NamedTuple):
    """A truth with good and bad values, and what a metric may need of them, likeliest first."""

    truth: np.ndarray
    good: Floats
    bad: Floats
    needs: tuple[Needs, ...]

    @property
    def groups(self) -> Ints:
        return np.arange(len(self.truth)) * 2 // len(self.truth)


def trial_of_classes(n_classes: int) -> Trial:
    """Labels, with probabilities that are mostly right and others that are mostly wrong."""
    rows = np.arange(11 * n_classes)
    y, sure = rows % n_classes, np.linspace(0.55, 0.95, len(rows))[:, None]
    is_exception = (rows // n_classes) % 5 == 2
    good, bad = (
        np.eye(n_classes)[(y + wrong) % n_classes] * sure + (1 - sure) / n_classes
        for wrong in (is_exception, ~is_exception)
    )
    return Trial(y, good, bad, ("probabilities", "labels"))


def tried_out(function: Callable[..., Any], trial: Trial) -> Metric:
    """A plain function as a `Metric`: good and bad answers show its direction and its needs."""
    fault = "It gave good and bad answers the same score."
    for needs in trial.needs:
        metric = Metric(function, greater_is_better=True, needs=needs)
        answers = (each.round() if metric.on_labels else each for each in (trial.good, trial.bad))
        try:
            high, low = (
                metric.score(trial.truth, answer, groups=trial.groups) for answer in answers
            )
            if high != low:
                needs = "ranking" if _judges_order_only(metric, trial, high) else needs
                return replace(metric, greater_is_better=high > low, needs=needs)
        except InputError as error:
            fault = str(error)
    raise UnclearMetricError(
        f"Cannot judge by this function. {fault.rstrip('.')}. Give a function(y, answer), or "
        "describe it with fusewise.Metric(function, greater_is_better=..., needs=...)."
    )


def _judges_order_only(metric: Metric, trial: Trial, score: float) -> bool:
    """Of classes: shrinking the probabilities changes nothing, but making them hard does."""
    if metric.on_labels or trial.truth.ndim == 2:
        return False
    n_classes = trial.good.shape[1]
    shrunk, hard = (
        metric.score(trial.truth, 0.9 * proba + 0.1 / n_classes, groups=trial.groups)
        for proba in (trial.good, np.eye(n_classes)[trial.good.argmax(axis=1)])
    )
    return shrunk == score != hard
