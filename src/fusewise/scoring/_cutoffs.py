"""Cut-offs for two classes: the threshold that meets an aim, and what it will achieve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._numerics import wilson
from fusewise.scoring._rows import score_levels

AIMS = {
    "rate": "rate",
    "recall": "recall",
    "false_positive_rate": "false-positive rate",
    "precision": "precision",
}
_CEILINGS = ("rate", "false_positive_rate")  # the other aims are floors
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Proportion:
    """A share of the rows, with its 95% interval."""

    estimate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.estimate:.1%} ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Cutoff:
    """A row is flagged where the positive class's probability is above `threshold`.

    `rate` is the share of all rows that is flagged. The other shares are None without labels.
    """

    aim: str
    target: float
    threshold: Annotated[float, Shaped("", 0, 1)]
    rows: int
    seen_in_fit: bool
    rate: Proportion
    recall: Proportion | None
    false_positive_rate: Proportion | None
    precision: Proportion | None

    @property
    def goal(self) -> str:
        return _phrase(self.aim, self.target)

    def __str__(self) -> str:
        others = [f", {AIMS[aim]} {own}" for aim in list(AIMS)[1:] if (own := getattr(self, aim))]
        caveat = " that the fit saw, so new rows may do worse" * self.seen_in_fit
        return (
            f"For a {self.goal}, flag probabilities above "
            f"{self.threshold:.6g}. Expect flags on {self.rate} of rows{''.join(others)}. These "
            f"are 95% intervals from {self.rows:,} rows{caveat}."
        )


def one_aim(given: Any, n_classes: int = 2) -> tuple[str, float]:
    """The aim and its target, from a dict of one entry or from text such as "recall=0.9"."""
    aims = given
    if isinstance(given, str):
        name, _, text = given.strip().partition("=")
        try:
            share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
            aims = {name.strip().replace("-", "_"): share}
        except ValueError:
            aims = {}
    if not isinstance(aims, Mapping) or len(aims) != 1 or not aims.keys() <= AIMS.keys():
        raise InputError(
            f"The cut-off is {given!r}. Give exactly one of {quoted(AIMS)}, as in recall=0.9."
        )
    ((aim, target),) = aims.items()
    if isinstance(target, bool) or not (isinstance(target, Real) and 0 <= float(target) <= 1):
        raise InputError(f"The cut-off's {aim} is {target!r}. Give a share from 0 to 1.")
    if n_classes != 2:
        raise InputError(
            f"A cut-off parts two classes, but there are {n_classes}. Fuse one class against the "
            "rest, or give decide the costs of mistakes."
        )
    return aim, float(target)


@dataclass(frozen=True)
class RatedRows:
    """Rows' probabilities of one class, and whether each is a `member` of it, if that is known.

    Weights are positive. Each of the `clusterings` numbers rows that may err together.
    """

    score: Floats
    member: Bools | None
    weight: Floats
    clusterings: Sequence[Ints] = ()
    seen_in_fit: bool = False

    def take(self, rows: Ints) -> "RatedRows":
        member = None if self.member is None else self.member[rows]
        clusterings = [clusters[rows] for clusters in self.clusterings]
        return RatedRows(self.score[rows], member, self.weight[rows], clusterings, self.seen_in_fit)

    def share(self, hit: Bools, among: Bools | None = None, tests: int = 1) -> Proportion | None:
        """With Wilson's interval, on as many independent rows as would vary this much.

        With several `tests`, their intervals hold all at once.
        """
        weight = self.weight if among is None else self.weight * among
        if not weight.any():
            return None
        weight = weight / weight.sum()
        share, rows = min(float(weight @ hit), 1.0), 1 / float(weight @ weight)
        for clusters in self.clusterings:
            count = np.count_nonzero(np.bincount(clusters, weight))
            spread = np.square(np.bincount(clusters, weight * (hit - share))).sum()
            if count > 1 and spread > _ROUNDING / rows:
                rows = min(rows, float(share * (1 - share) / spread * (count - 1) / count))
        low, high = wilson(share, rows, 1 - 0.05 / tests)
        return Proportion(share, float(low), float(high))


class Thresholds:
    """Every way to cut some rows. Cut i flags the i + 1 highest of their distinct scores."""

    def __init__(self, rows: RatedRows) -> None:
        self.rows = rows
        member = np.zeros(len(rows.score), bool) if rows.member is None else rows.member
        level, *sides = score_levels(member, rows.score, rows.weight)
        hits, alarms = map(np.cumsum, sides)
        if rows.member is not None and not (hits[-1] and alarms[-1]):
            raise InputError("The rows have one class only. Give rows of both to set a cut-off.")
        scores = np.zeros(len(hits) + 1)
        scores[level] = rows.score.clip(0, 1)
        # Halfway to the next score, unless that rounds up. No threshold lies below a score of 0.
        halfway = np.minimum((scores[:-1] + scores[1:]) / 2, np.nextafter(scores[:-1], 0))
        self.thresholds = halfway[scores[:-1] > 0]
        shares = {"rate": (hits + alarms) / (hits[-1] + alarms[-1])}
        if rows.member is not None:
            shares["recall"], shares["false_positive_rate"] = hits / hits[-1], alarms / alarms[-1]
            shares["precision"] = hits / (hits + alarms)
        self.shares = {aim: each[: len(self.thresholds)] for aim, each in shares.items()}

    def meeting(self, aim: str, target: float) -> Cutoff | None:
        """Of the cuts that meet the aim, the one that flags most; for a recall, fewest."""
        excess = (self.shares[aim] - target) * (1 if aim in _CEILINGS else -1)
        if not len(met := np.flatnonzero(excess <= _ROUNDING)):
            return None
        place = met[0 if aim == "recall" else -1]
        rows, threshold = self.rows, float(self.thresholds[place])
        flagged, member = rows.score > threshold, rows.member
        rate = rows.share(flagged)
        assert rate is not None
        recall = fallout = precision = None
        if member is not None:
            recall, fallout = rows.share(flagged, member), rows.share(flagged, ~member)
            precision = rows.share(member, flagged)
        basis = len(flagged), rows.seen_in_fit
        return Cutoff(aim, target, threshold, *basis, rate, recall, fallout, precision)

    def choose(self, aim: str, target: float) -> Cutoff:
        """As `meeting`, but it says what can be reached where the aim cannot, or not closely."""
        if aim not in self.shares:
            raise InputError(f"A {AIMS[aim]} needs labels, but y is None. Give them, or a rate.")
        if not len(shares := self.shares[aim]):
            raise InputError("Every row has a probability of 0, so no cut-off flags any.")
        if (cutoff := self.meeting(aim, target)) is None:
            is_ceiling = aim in _CEILINGS
            place = 0 if is_ceiling else len(shares) - 1 - int(shares[::-1].argmax())
            best = (np.ceil if is_ceiling else np.floor)(round(shares[place] * 1e4, 6)) / 1e4
            raise InputError(
                f"No cut-off flags any row at a {_phrase(aim, target)}. The nearest flags "
                f"{self.shares['rate'][place]:.2%} of the rows; ask for {aim}={best:g} to get it."
            )
        got = getattr(cutoff, aim)
        if aim != "precision" and not got.low <= target <= got.high:
            beyond = shares[(shares > target) if aim in _CEILINGS else (shares < target)]
            other = beyond[np.abs(beyond - target).argmin()] if len(beyond) else 0.0
            say(
                f"Many rows have the same probability, so no cut-off comes near a {AIMS[aim]} of "
                f"{target:g}. This one gives {got.estimate:.3g}, and the next {other:.3g}."
            )
        return cutoff


def _phrase(aim: str, target: float) -> str:
    return f"{AIMS[aim]} of at {'most' if aim in _CEILINGS else 'least'} {target:g}"
