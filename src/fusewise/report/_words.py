"""The words and numbers that the documents share."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fusewise.evaluation._results import Gain, Interval
from fusewise.runtime._blocks import TONES, Axis, Bar, Block, Cell, Headline, Section, Table, Tone
from fusewise.runtime._printable import counted, printable
from fusewise.scoring._metrics import METRICS
from fusewise.tasks._table import TASKS

HEADLINES = {
    "fusion_helps": "Fusing helps",
    "no_clear_gain": "No clear gain from fusing",
    "single_is_better": "Better not to fuse",
    "majority_is_better": "Better to take the majority vote",
    "not_verified": "Nothing was verified",
}
_VERDICT_TONES: dict[str, Tone] = {
    "fusion_helps": "good",
    "single_is_better": "bad",
    "majority_is_better": "bad",
}
BASELINE_NAMES = {
    "best-single": "best source as given",
    "recalibrated": "best source, recalibrated",
    "in-context": "best source with context",
    "prior": "class prior",
    "constant": "one answer for all",
}
STAND_INS = "best available source"
BASELINE_PHRASES = {
    "best-single": "the best source as given",
    "recalibrated": "the recalibrated best source",
    "in-context": "the best source given the same context",
    "prior": "the class prior",
    "constant": "one answer for all rows",
}


def baseline_name(name: str, stand_ins: bool) -> str:
    """With stand-ins it is no one source, and has another figure than the best one on its own."""
    return STAND_INS if stand_ins and name == "best-single" else BASELINE_NAMES[name]


def metric_title(name: str, capital: bool = False) -> str:
    known = {key: each for task in TASKS.values() for key, each in task.metrics.items()} | METRICS
    title = printable(known[name].title if name in known else name)
    return title[:1].upper() + title[1:] if capital else title


def decimals(gain: Gain) -> int:
    """Enough decimals, from 4 to 6, to show the size of this gain and its interval."""
    size = max(abs(gain.low), abs(gain.high))
    return min(max(4, 1 - math.floor(math.log10(size))), 6) if size else 4


def places_for(interval: Interval) -> int:
    """Decimals enough to show two digits of an interval's width."""
    width = interval.high - interval.low or abs(interval.estimate) / 100 or 1
    return min(max(1 - math.floor(math.log10(width)), 0), 12)


def signed(value: float, places: int) -> str:
    return f"{value:+.{places}f}" if round(value, places) else f"{0:.{places}f}"


def interval(gain: Gain, places: int) -> str:
    return f"{signed(gain.low, places)} to {signed(gain.high, places)}"


def shown(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)


def verdict_headline(verdict: str, sentence: str, lines: Sequence[str]) -> Headline:
    title, reason = sentence.split(": ", 1)
    return Headline(title, _VERDICT_TONES.get(verdict, "unsure"), reason, lines)


def gain_cell(gain: Gain, places: int = 4) -> Cell:
    """A gain with its interval, in one cell."""
    return Cell(signed(gain.estimate, places), interval(gain, places), tone=TONES[gain.sign])


def in_points(gain: Gain) -> Gain:
    return Gain(100 * gain.estimate, 100 * gain.low, 100 * gain.high)


def share_cell(share: float, low: float, high: float) -> Cell:
    """A percentage with its interval."""
    return Cell(f"{share:.1%}", f"({100 * low:.1f} to {100 * high:.1f})")


def gain_cells(gain: Gain, places: int = 4) -> list[str | Cell]:
    """A gain, and its interval in a column of its own."""
    cell = gain_cell(gain, places)
    return [Cell(cell.text, tone=cell.tone), Cell("", cell.note)]


def gain_bar(gain: Gain) -> Bar:
    return Bar(
        gain.low, gain.high, dot=gain.estimate, tone=TONES[gain.sign] if gain.sign else "faint"
    )


def gain_axis(gains: Sequence[Gain], judged: Gain | None = None) -> Axis:
    """Show zero, every gain and the judged interval, but let no disaster squash them."""
    whole = [gain for gain in gains if gain.estimate >= 0] + ([judged] if judged else [])
    low = min([0.0, *(gain.low for gain in whole)])
    high = max([0.0, *(gain.high for gain in whole)])
    lowest = min(gain.low for gain in gains)
    low = min(low, max(lowest, -1.5 * (high - low))) if high > low else min(lowest, 0.0)
    margin = 0.05 * (high - low) or 0.001
    return Axis("← worse · better →", low - margin, high + margin)


def with_rest_folded(table: Table, n_shown: int, noun: str, n_rows: int = 0) -> list[Block]:
    """The table's first rows, and the others behind a click. `n_rows` counts any that it lacks."""
    first, rest = replace(table, rows=table.rows[:n_shown]), table.rows[n_shown:]
    if not rest:
        return [first]
    title = counted(len(rest), f"more {noun}")
    if n_rows > len(table.rows):
        title += "; the JSON has all"
    return [first, Section(title, [replace(table, rows=rest)], folded=True)]
