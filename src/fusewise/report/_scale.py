"""The range of an axis of gains."""

from collections.abc import Sequence

from fusewise.evaluation._results import Gain


def gain_range(gains: Sequence[Gain], judged: Gain | None = None) -> tuple[float, float]:
    """Show zero, every gain and the judged interval, but let no disaster squash them."""
    whole = [gain for gain in gains if gain.estimate >= 0] + ([judged] if judged else [])
    low = min([0.0, *(gain.low for gain in whole)])
    high = max([0.0, *(gain.high for gain in whole)])
    lowest = min(gain.low for gain in gains)
    low = min(low, max(lowest, -1.5 * (high - low))) if high > low else min(lowest, 0.0)
    margin = 0.05 * (high - low) or 0.001
    return low - margin, high + margin
