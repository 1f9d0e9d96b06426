"""What a reproduction found, as plain data: figures by split, tables of text, judged claims."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import t

from fusewise.papers._members import TEST_SHARE
from fusewise.runtime._arrays import Floats

Figures = dict[str, Floats]  # each has the splits on its first axis
Results = Mapping[str, Figures]  # by data set

_LISTED_SETS = 3


class ResultTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def by_split(splits: Sequence[Mapping[str, Any]]) -> Figures:
    return {key: np.array([split[key] for split in splits], dtype=float) for key in splits[0]}


def short(value: float, sign: str = "") -> str:
    """Three decimals without the leading zero, as the papers print them."""
    return f"{round(value, 3) + 0.0:{sign}.3f}".replace("0.", ".", 1)


def cell(values: Floats, published: float | None = None) -> str:
    """The mean, the standard deviation between splits, and in brackets the published figure."""
    spread = f" ±{short(values.std(ddof=1))}" if len(values) > 1 else ""
    return short(values.mean()) + spread + ("" if published is None else f" ({short(published)})")


def margin(gains: Floats) -> float:
    """Half a 95% interval of the mean, widened for splits that overlap (Nadeau and Bengio)."""
    n = len(gains)
    if n < 2:
        return np.inf
    variance = gains.var(ddof=1) * (1 / n + TEST_SHARE / (1 - TEST_SHARE))
    return float(t.ppf(0.975, n - 1) * np.sqrt(variance))


def lead(figures: Figures, ours: str, rivals: Sequence[str], *, lower: bool = False) -> Floats:
    """By how much, on each split, `ours` beats the rival with the best mean."""
    sign = -1 if lower else 1
    rival = max(rivals, key=lambda name: sign * figures[name].mean())
    return sign * (figures[ours] - figures[rival])


@dataclass(frozen=True)
class Claim:
    """It holds on a set where the interval of its `gain` is above 0, and fails where below."""

    text: str
    sets: Sequence[str]
    gain: Callable[[Figures], Floats]
    ties_count: bool = False
    exceptions: int = 0  # sets on which the paper itself saw it fail

    def judge(self, results: Results) -> list[str]:
        """The claim, its verdict, and the grounds."""
        gains = {name: self.gain(results[name]) for name in self.sets if name in results}
        if not gains:
            return [self.text, "not run", ""]
        outcomes = {name: self._holds(gain) for name, gain in gains.items()}
        counts = Counter(outcomes.values())
        if counts[False] > self.exceptions:
            verdict = "not held"
        elif counts[True] >= len(self.sets) - self.exceptions:
            verdict = "held"
        else:
            verdict = "inconclusive" if counts[None] else "needs more sets"
        return [self.text, verdict, _grounds(gains, outcomes)]

    def _holds(self, gain: Floats) -> bool | None:
        """None where the interval spans zero. It is rounded as printed, so a reader can check."""
        mean, half = round(float(gain.mean()), 3), round(margin(gain), 3)
        if self.ties_count and mean == half == 0:
            return True
        return mean > 0 if abs(mean) > half else None


def _grounds(gains: Mapping[str, Floats], outcomes: Mapping[str, bool | None]) -> str:
    if len(gains) <= _LISTED_SETS:
        return "; ".join(
            f"{name} {short(gain.mean(), '+')}"
            + (f" ±{short(margin(gain))}" if gain[1:].size else "")
            for name, gain in gains.items()
        )
    return "; ".join(
        f"{words} on {', '.join(names)}"
        for outcome, words in ((True, "holds"), (False, "fails"), (None, "within noise"))
        if (names := [name for name in outcomes if outcomes[name] is outcome])
    )


def claims_table(claims: Sequence[Claim], results: Results) -> ResultTable:
    return ResultTable(
        "The paper's claims",
        ["Claim", "Verdict", "Lead"],
        [claim.judge(results) for claim in claims],
        "Here ± is a 95% interval, corrected for overlapping splits. A set on which it spans zero, "
        "or which has one split, settles nothing, and a claim that hangs on one is inconclusive.",
    )
