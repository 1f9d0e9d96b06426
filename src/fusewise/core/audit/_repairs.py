"""What the audit mended in training, and so mends in all new rows. It needs only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped


@dataclass(frozen=True, eq=False, kw_only=True)
class Repair:
    """One change to one source."""

    source: Annotated[int, Shaped("", 0, "sources")]
    ignored: bool = False  # absent in every row
    codes: tuple[float, ...] = ()  # absent where the output `column` holds one of these
    column: Annotated[int, Shaped("", 0, "outputs")] = 0
    pivot: float | None = None  # a score x becomes pivot - x
    order: Annotated[Ints, Shaped("outputs", 0, "outputs")] | None = None  # each output's column

    def applied(self, scores: Floats) -> Floats:
        """To this source's rows × outputs."""
        if self.ignored:
            return np.full_like(scores, np.nan)
        if self.codes:
            scores = np.where(np.isin(scores[:, [self.column]], self.codes), np.nan, scores)
        if self.pivot is not None:
            scores = self.pivot - scores
        return scores if self.order is None else scores[:, self.order]


def repaired(scores: Floats, repairs: Sequence[Repair]) -> Floats:
    """Rows × sources × outputs, after each repair in turn."""
    scores = scores.copy() if repairs else scores
    for repair in repairs:
        scores[:, repair.source] = repair.applied(scores[:, repair.source])
    return scores


def diverged(values: Floats, limits: Floats) -> Bools:
    """Rows × sources: numbers beyond their source's limits, in rows where another is within its.

    Where all are beyond, the row itself is unusual, and no source is at fault.
    """
    low, high = limits.T
    beyond = (values < low) | (values > high)
    if not beyond.any():
        return beyond
    return beyond & ((values >= low) & (values <= high)).any(axis=1, keepdims=True)
