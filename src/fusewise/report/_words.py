"""The words and numbers that the text, the terminal and the page share."""

import math

from fusewise.evaluation._results import Gain
from fusewise.runtime._printable import printable
from fusewise.scoring._metrics import METRICS
from fusewise.targets._metrics import OF_AMOUNTS, OF_GRADES, OF_LABELS

HEADLINES = {
    "fusion_helps": "Fusing helps",
    "no_clear_gain": "No clear gain from fusing",
    "single_is_better": "Better not to fuse",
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
    "recalibrated": "the recalibrated best source",
    "in-context": "the best source given the same context",
    "prior": "the class prior",
    "constant": "one answer for all rows",
}


def baseline_name(name: str, stand_ins: bool) -> str:
    """With stand-ins it is no one source, and has another figure than the best one on its own."""
    return STAND_INS if stand_ins and name == "best-single" else BASELINE_NAMES[name]


def metric_title(name: str) -> str:
    known = OF_AMOUNTS | OF_GRADES | OF_LABELS | METRICS
    return printable(known[name].title if name in known else name)


def decimals(gain: Gain) -> int:
    """Enough decimals, from 4 to 6, to show the size of this gain and its interval."""
    size = max(abs(gain.low), abs(gain.high))
    return min(max(4, 1 - math.floor(math.log10(size))), 6) if size else 4


def signed(value: float, places: int) -> str:
    return f"{value:+.{places}f}" if round(value, places) else f"{0:.{places}f}"


def interval(gain: Gain, places: int) -> str:
    return f"{signed(gain.low, places)} to {signed(gain.high, places)}"
