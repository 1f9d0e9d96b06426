"""The parts of a `Comparison`: plain numbers, text and lists, with no arrays."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["fusion_helps", "no_clear_gain", "single_is_better"]


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Gain(Interval):
    """A paired difference in the metric's units. Positive is better."""

    @property
    def sign(self) -> int:
        """1 for a clear gain, -1 for a clear loss, and 0 where the interval holds zero."""
        return (self.low > 0) - (self.high < 0)


def verdict_on(*gains: Gain) -> Verdict:
    """Fusing helps if it clearly beats every rival, and harms if it clearly loses to any."""
    worst = min(gain.sign for gain in gains)
    if worst == 0:
        return "no_clear_gain"
    return "fusion_helps" if worst > 0 else "single_is_better"


@dataclass(frozen=True)
class Result:
    """How one method, baseline or source did on the tested rows."""

    name: str
    score: float
    gain: Gain
    metrics: dict[str, float]


@dataclass(frozen=True)
class Skipped:
    """A method that failed or does not apply."""

    name: str
    reason: str


@dataclass(frozen=True)
class SourceValue:
    """What one source contributes."""

    name: str
    gain_when_added: Gain
    loss_when_removed: Gain
    defects_resolved: int
    defects_resolved_share: float
    duplicate_of: str | None


@dataclass(frozen=True)
class SizeStep:
    """The blend of the first `size` sources of a forward selection."""

    size: int
    train: float
    test: float
    gain_over_all: Gain


@dataclass(frozen=True)
class SourceAnalysis:
    """Which sources matter. Lists and matrices follow the order of forward selection."""

    metric: str
    sources: list[SourceValue]
    subset: list[str]
    size_curve: list[SizeStep]
    defect_pairs: int
    defect_share: float
    correlation: list[list[float]]
    error_correlation: list[list[float]]
    disagreement: list[list[float]]


@dataclass(frozen=True)
class Region:
    """The best source among the rows of one `category` of a context, or one `span` of its numbers.

    With neither, these are the rows with a rare or missing value. `lead` is the gain over the next
    best source; `score` and `fused` are the `metric` of the source and of the judged method.
    """

    context: str
    category: str | None
    span: list[float] | None
    rows: int
    source: str
    lead: Gain
    metric: str
    score: float
    fused: float


@dataclass(frozen=True)
class Curve:
    """A line through the points (x, y)."""

    name: str
    x: list[float]
    y: list[float]


@dataclass(frozen=True)
class ConflictBin:
    """The fusion's error rate, with its 95% interval, among rows of similar conflict."""

    conflict: float
    rows: int
    error: float
    low: float
    high: float


@dataclass(frozen=True)
class BoundaryGrid:
    """Monotone fusion of two sources on a grid; `probability[j][i]` is at `(x[i], y[j])`."""

    sources: list[str]
    x: list[float]
    y: list[float]
    probability: list[list[float]]
    positive: list[list[bool]]
    errors: int
    rows: int
    points: list[Curve]


@dataclass(frozen=True)
class Diagnostics:
    """Curves of the judged method and the baselines; `focus` is the class set against the rest."""

    focus: str
    focus_share: float
    calibration: list[Curve]
    roc: list[Curve]
    precision_recall: list[Curve]
    conflict: list[ConflictBin]
    boundary: BoundaryGrid | None
    residuals: list[Curve] | None = None  # of amounts and grades: some rows, then means of bins
