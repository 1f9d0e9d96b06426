"""What a reproduction found, as plain data: figures by split, tables of text, judged claims."""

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


class Table(NamedTuple):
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
    """A claim holds on a set where its mean `gain`, to three decimals, is above 0."""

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
        least = 0 if self.ties_count else 0.001
        failed = [name for name, gain in gains.items() if round(gain.mean(), 3) < least]
        if len(failed) > self.exceptions:
            verdict = "not held"
        elif len(gains) - len(failed) >= len(self.sets) - self.exceptions:
            verdict = "held"
        else:
            verdict = "needs more sets"
        return [self.text, verdict, _grounds(gains, failed)]


def _grounds(gains: Mapping[str, Floats], failed: list[str]) -> str:
    if len(gains) <= _LISTED_SETS:
        return "; ".join(
            f"{name} {short(gain.mean(), '+')}"
            + (f" ±{short(margin(gain))}" if gain[1:].size else "")
            for name, gain in gains.items()
        )
    clear = sum(gain.mean() > margin(gain) for name, gain in gains.items() if name not in failed)
    count = f"on {len(gains) - len(failed)} of {len(gains)} sets, {clear} beyond noise"
    return f"{count}; not on {', '.join(failed)}" if failed else count


def claims_table(claims: Sequence[Claim], results: Results) -> Table:
    return Table(
        "The paper's claims",
        ["Claim", "Verdict", "Lead"],
        [claim.judge(results) for claim in claims],
        "Verdicts go by the means. Here ± is a 95% interval, corrected for overlapping splits; "
        "a lead inside it may be noise.",
    )
