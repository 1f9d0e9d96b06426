"""What the audit mended in training, and so mends in all new rows. It needs only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from fusewise.data._checks import NOTABLE_GAP, gaps_from_one
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._printable import listed


@dataclass(frozen=True, eq=False, kw_only=True)
class Repair:
    """One change to one source."""

    source: Annotated[int, Shaped("", 0, "sources")]
    ignored: bool = False  # absent in every row
    codes: tuple[float, ...] = ()  # absent where the output `column` holds one of these
    column: Annotated[int, Shaped("", 0, "classes")] = 0
    pivot: float | None = None  # a score x becomes pivot - x
    order: Annotated[Ints, Shaped("classes", 0, "classes")] | None = None  # each output's column

    def applied(self, scores: Floats) -> Floats:
        """To this source's rows × outputs."""
        if self.ignored:
            return np.full_like(scores, np.nan)
        if self.codes:
            scores = np.where(np.isin(scores[:, [self.column]], self.codes), np.nan, scores)
        if self.pivot is not None:
            scores = self.pivot - scores
        return scores if self.order is None else scores[:, self.order]


@dataclass(frozen=True, eq=False)
class Repairs:
    """`limits` are each source's low and high, beyond which its number has diverged."""

    steps: tuple[Repair, ...] = ()
    limits: Annotated[Floats, Shaped("sources ends")] | None = None
    sums_to_one: Annotated[Bools, Shaped("sources")] | None = None  # in training, and so must now

    def __post_init__(self) -> None:
        if self.limits is not None and self.limits.shape[1] != 2:
            raise ValueError("the limits are not a low and a high for each source")

    def applied(self, arranged: Predictions) -> tuple[Predictions, list[str]]:
        """The repaired rows, and a line that names any source which has diverged in them."""
        if arranged._repairs is self:
            return arranged, []
        mended, lines = arranged.take(slice(None)), []
        mended.scores, mended._repairs = repaired(arranged.scores, self.steps), self
        if self.limits is not None:
            is_wild = diverged(mended.scores[:, :, 0], self.limits)
            if is_wild.any():
                mended.scores = np.where(is_wild[:, :, None], np.nan, mended.scores)
                names = listed(np.array(arranged.sources)[is_wild.any(axis=0)].tolist())
                lines.append(
                    f"The scores of {names} have diverged in some rows, far beyond all that is "
                    "true in training. There they count for nothing."
                )
        return mended, lines

    def of_sources(self, places: list[int]) -> "Repairs":
        steps = (step for step in self.steps if step.source in places)
        return Repairs(
            tuple(replace(step, source=places.index(step.source)) for step in steps),
            None if self.limits is None else self.limits[places],
            None if self.sums_to_one is None else self.sums_to_one[places],
        )

    def unsummed(self, scores: Floats) -> Bools:
        """Rows × sources: probabilities that summed to 1 in training, and now plainly do not."""
        if self.sums_to_one is None:
            return np.zeros(scores.shape[:2], bool)
        return (gaps_from_one(scores) > 2 * NOTABLE_GAP) & self.sums_to_one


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
