"""The smooth part of monotone fusion: calibrate each source, then blend the log odds.

Arrays are sources × scored classes × rows. Of two classes only the positive one is scored.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.order._rising import rising_exp, rising_log, rising_shares, rising_sum
from fusewise.runtime._arrays import Floats, Shaped

_LARGEST = 1e6


@dataclass(frozen=True)
class Blend:
    softenings: Annotated[Floats, Shaped("softenings", 1e-300, 1)]
    curves: Annotated[Floats, Shaped("sources bends", 0, _LARGEST)]
    shifts: Annotated[Floats, Shaped("sources scored", -_LARGEST, _LARGEST)]
    weights: Annotated[Floats, Shaped("sources", 0, _LARGEST)]
    offsets: Annotated[Floats, Shaped("scored", -_LARGEST, _LARGEST)]
    trace: Annotated[float, Shaped("", 1e-300, 1)]

    def __post_init__(self) -> None:
        if not 0 < self.curves.shape[1] == 2 * len(self.softenings):
            raise ValueError("the curves do not fit their softenings")

    def log_odds(self, scores: Floats) -> Floats:
        """Each source's calibrated log odds. An absent one gets the mean of those present."""
        odds = np.empty(scores.shape)
        for source, curve in enumerate(self.curves):
            odds[source] = rising_sum(bends_of(scores[source], self.softenings, rising_log), curve)
        return filled(odds + self.shifts[:, :, None], shares_of(self.weights, self.trace))

    def proba(self, log_odds: Floats, factors: Floats | float = 1.0) -> Floats:
        """Probabilities of the scored classes."""
        support = rising_exp(rising_sum(log_odds, self.weights) + self.offsets[:, None])
        return rising_shares(support * factors) if len(support) > 1 else 1 / (1 + 1 / support)

    def widened(self, log_odds: Floats, widen: float) -> Floats:
        """Pull each source towards the blend, so that more rows become comparable."""
        mean = rising_sum(log_odds, shares_of(self.weights, self.trace))
        return mean[None] if widen == 1 else (1 - widen) * log_odds + widen * mean


def bends_of(scores: Floats, softenings: Floats, log: Callable[[Floats], Floats]) -> Floats:
    bends = []
    for softening in softenings:
        middle = 0.5 + softening
        bends += [log((scores + softening) / middle), -log((1 - scores + softening) / middle)]
    return np.array(bends)


def shares_of(weights: Floats, trace: float) -> Floats:
    return (weights + trace) / (weights + trace).sum()


def filled(odds: Floats, shares: Floats) -> Floats:
    absent = np.isnan(odds)
    if not absent.any():
        return odds
    present = np.maximum(rising_sum(1.0 - absent, shares), 1e-300)
    return np.where(absent, rising_sum(np.nan_to_num(odds), shares) / present, odds)
