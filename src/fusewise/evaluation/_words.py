"""The words and numbers that the text, the terminal and the page share."""

import math
from collections.abc import Sequence

from fusewise.evaluation._results import Gain
from fusewise.runtime._printable import printable

METRIC_NAMES = {
    "log_loss": "log loss",
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
}
BASELINE_NAMES = {
    "best-single": "best source as given",
    "recalibrated": "best source, recalibrated",
    "prior": "class prior",
}
BASELINE_PHRASES = {"recalibrated": "the recalibrated best source", "prior": "the class prior"}


def listed(names: Sequence[str], limit: int = 6) -> str:
    shown = [f'"{printable(name, 40)}"' for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"{len(names) - limit} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def decimals(gain: Gain) -> int:
    """Enough decimals, from 4 to 6, to show the size of this gain and its interval."""
    size = max(abs(gain.low), abs(gain.high))
    return min(max(4, 1 - math.floor(math.log10(size))), 6) if size else 4


def signed(value: float, places: int) -> str:
    return f"{value:+.{places}f}" if round(value, places) else f"{0:.{places}f}"


def interval(gain: Gain, places: int) -> str:
    return f"{signed(gain.low, places)} to {signed(gain.high, places)}"
