"""Names for the array types that every package passes around."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Labels = NDArray[Any]


@dataclass(frozen=True)
class Shaped:
    """Annotates a model's field with what a file may hold there: `Shaped("sources", 0, 1)`.

    `axes` names the lengths; within a model, and its parts, one name stands for one length.
    "sources" and "classes" are those of the fit. For places along an axis, give its name as `high`.
    Compiled code does not check its indexes, so state every length and bound that it relies on.
    """

    axes: str = ""
    low: float = -np.inf
    high: float | str = np.inf
