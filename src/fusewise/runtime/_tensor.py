"""Arithmetic on one row's numbers, recorded so that it can be written as SQL or as ONNX.

A tensor has no axis for the rows, and broadcasts as in NumPy. A database may evaluate both sides
of a `where`, and stops at a division by zero or an underflow, so each side must be safe alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Floats


class NotExportableError(Exception):
    """The argument says what stands in the way, if that is less than the whole model."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """An operation, mostly named as in ONNX, on tensors and arrays. SQL shows the `label`."""

    operation: str
    operands: tuple[Any, ...]
    shape: tuple[int, ...]
    label: str = ""

    __array_ufunc__ = None  # so that `array * tensor` comes here

    def __add__(self, other: Any) -> "Tensor":
        return _each("Add", self, other)

    def __sub__(self, other: Any) -> "Tensor":
        return _each("Sub", self, other)

    def __rsub__(self, other: Any) -> "Tensor":
        return _each("Sub", other, self)

    def __mul__(self, other: Any) -> "Tensor":
        return _each("Mul", self, other)

    def __truediv__(self, other: Any) -> "Tensor":
        return _each("Div", self, other)

    def __rtruediv__(self, other: Any) -> "Tensor":
        return _each("Div", other, self)

    def __lt__(self, other: Any) -> "Tensor":
        return _each("Less", self, other)

    def __le__(self, other: Any) -> "Tensor":
        return _each("LessOrEqual", self, other)

    def __gt__(self, other: Any) -> "Tensor":
        return _each("Less", other, self)

    def __ge__(self, other: Any) -> "Tensor":
        return _each("LessOrEqual", other, self)

    def __radd__(self, other: Any) -> "Tensor":
        return _each("Add", other, self)

    def __rmul__(self, other: Any) -> "Tensor":
        return _each("Mul", other, self)

    def __matmul__(self, matrix: np.ndarray) -> "Tensor":
        """The last axis times a constant matrix or vector."""
        if matrix.ndim == 1:
            return (self @ matrix[:, None])[..., 0]
        return Tensor("MatMul", (self, matrix), (*self.shape[:-1], matrix.shape[1]))

    def __getitem__(self, index: Any) -> "Tensor":
        return self._at(self._places()[index])

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[place] for place in range(self.shape[0]))

    @property
    def T(self) -> "Tensor":
        return self._at(self._places().T)

    def ravel(self) -> "Tensor":
        return self._at(self._places().ravel())

    def sum(self, axis: int = -1) -> "Tensor":
        return self._reduced("ReduceSum", axis)

    def max(self, axis: int = -1) -> "Tensor":
        return self._reduced("ReduceMax", axis)

    def min(self, axis: int = -1) -> "Tensor":
        return self._reduced("ReduceMin", axis)

    def clip(self, low: Any, high: Any) -> "Tensor":
        return minimum(maximum(self, low), high)

    def named(self, label: str) -> "Tensor":
        return replace(self, label=label)

    def _places(self) -> np.ndarray:
        return np.arange(np.prod(self.shape, dtype=int)).reshape(self.shape)

    def _at(self, places: Any) -> "Tensor":
        return Tensor("Gather", (self, np.asarray(places)), np.shape(places))

    def _reduced(self, operation: str, axis: int) -> "Tensor":
        last = self._at(np.moveaxis(self._places(), axis, -1))
        return Tensor(operation, (last,), last.shape[:-1])


def _each(operation: str, *operands: Any) -> Tensor:
    shape = np.broadcast_shapes(*(getattr(operand, "shape", ()) for operand in operands))
    aligned = tuple(
        operand[(None,) * (len(shape) - len(operand.shape))]
        if isinstance(operand, Tensor)
        else np.asarray(operand, float)
        for operand in operands
    )
    return Tensor(operation, aligned, shape)


def log(x: Tensor) -> Tensor:
    return _each("Log", x)


def exp(x: Tensor) -> Tensor:
    """Held above e**-700, short of an underflow."""
    return _each("Exp", maximum(x, -700))


def sqrt(x: Tensor) -> Tensor:
    return _each("Sqrt", x)


def absolute(x: Tensor) -> Tensor:
    return _each("Abs", x)


def maximum(first: Any, second: Any) -> Tensor:
    return _each("Max", first, second)


def minimum(first: Any, second: Any) -> Tensor:
    return _each("Min", first, second)


def where(condition: Tensor, then: Any, otherwise: Any) -> Tensor:
    return _each("Where", condition, then, otherwise)


def sigmoid(x: Tensor) -> Tensor:
    return 1 / (1 + exp(minimum(0 - x, 700)))


def softmax(x: Tensor) -> Tensor:
    """Along the last axis."""
    if x.shape[-1] == 2:
        return sigmoid(x - x[..., ::-1])
    odds = exp(x - x.max()[..., None])
    return odds / odds.sum()[..., None]


def concatenate(parts: Sequence[Tensor]) -> Tensor:
    """Along the first axis."""
    shape = (sum(part.shape[0] for part in parts), *parts[0].shape[1:])
    return Tensor("Concat", tuple(parts), shape)


def stack(parts: Sequence[Tensor]) -> Tensor:
    return concatenate([part[None] for part in parts])


def interpolate(x: Tensor, knots: Floats, heights: Floats) -> Tensor:
    """Straight from knot to knot and flat beyond them, for one number."""
    return Tensor("Interpolate", (x, knots, heights), ())


def two_classes(positive_side: Tensor, positive: int) -> Tensor:
    """A last axis of both classes' probabilities, from that of the `positive` one."""
    sides = [1 - positive_side, positive_side]
    return stack(sides if positive else sides[::-1]).T
