"""The two boundaries of a monotone classifier, and the margin between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from fusewise.order._nearest import PointIndex
from fusewise.runtime._arrays import Floats, Ints, Shaped

_LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Boundary:
    """The minimal points of the upper set and the maximal points of the lower one.

    `rates` turns each column's differences into common units.
    """

    upper: Annotated[Floats, Shaped("upper sources")]
    lower: Annotated[Floats, Shaped("lower sources")]
    rates: Annotated[Floats, Shaped("sources", 5e-324)]

    @cached_property
    def _upper(self) -> PointIndex:
        return PointIndex(self.upper)

    @cached_property
    def _lower(self) -> PointIndex:
        return PointIndex(-self.lower)

    def to_upper(self, points: Floats) -> tuple[Floats, Ints]:
        """The rise that brings each row into the upper set, and the point that it then clears."""
        return self._upper.least_rise(points, self.rates)

    def to_lower(self, points: Floats) -> tuple[Floats, Ints]:
        """The fall that brings each row into the lower set, and the point that then covers it."""
        return self._lower.least_rise(-points, self.rates)

    def margin(self, points: Floats) -> Floats:
        """The fall less the rise; 1 or -1 everywhere if all training rows are on one side."""
        if not len(self.upper) or not len(self.lower):
            return np.full(len(points), 1.0 if len(self.upper) else -1.0)
        fall, rise = self.to_lower(points)[0], self.to_upper(points)[0]
        return np.minimum(fall, _LARGEST) - np.minimum(rise, _LARGEST)


def squash(margin: Floats) -> Floats:
    """Map margins into [0, 1], above ½ exactly where they are positive.

    Every step is one correctly rounded, monotone operation, so the whole never falls.
    """
    tail = 0.5 / (1 + np.abs(margin))
    return np.where(margin > 0, np.maximum(1 - tail, np.nextafter(0.5, 1)), tail)
