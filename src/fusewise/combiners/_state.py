"""Learned state as plain data, and reading it back without trusting it."""

from collections.abc import Collection
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError

Shape = tuple[int | None, ...]


def plain(value: Any) -> Any:
    """Arrays, numbers, text, lists and dicts as what strict JSON holds. Infinity becomes text."""
    if isinstance(value, np.ndarray | np.generic):
        is_simple = value.dtype.kind in "biuU" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        )
        return value.tolist() if is_simple else plain(value.tolist())
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return value


class State:
    """What `_export` gave, after a trip through a file. Each getter checks what it returns.

    None in a shape stands for any length. Compiled code does not check its indexes, so state
    every length and bound that it relies on.
    """

    def __init__(self, values: Any, path: str = "state") -> None:
        self._values, self._path = values, path
        if not isinstance(values, dict):
            raise InputError(f"{path} is not an object")

    def has(self, name: str) -> bool:
        return self._values.get(name) is not None

    def floats(
        self,
        name: str,
        shape: Shape,
        low: float = -np.inf,
        high: float = np.inf,
        *,
        finite: bool = True,
    ) -> Floats:
        values = self._array(name, shape, "if" if finite else "ifU", np.float64)
        self.require(name, not finite or np.isfinite(values).all(), "is not finite")
        return self._within(name, values, low, high)

    def ints(self, name: str, shape: Shape, low: float = 0, high: float = np.inf) -> Ints:
        return self._within(name, self._array(name, shape, "i", np.intp), low, high)

    def bools(self, name: str, shape: Shape) -> Bools:
        return self._array(name, shape, "b", np.bool_)

    def labels(self, name: str, shape: Shape) -> np.ndarray:
        """Ids or class names: text, numbers or booleans."""
        return self._array(name, shape, "bifU", None)

    def number(self, name: str, low: float = -np.inf, high: float = np.inf) -> float:
        return float(self.floats(name, (), low, high))

    def integer(self, name: str, low: float = 0, high: float = np.inf) -> int:
        return int(self.ints(name, (), low, high))

    def text(self, name: str, choices: Collection[str] | None = None) -> str:
        value = self._values.get(name)
        is_valid = isinstance(value, str) and (choices is None or value in choices)
        self.require(name, is_valid, "is missing or unknown")
        return value

    def child(self, name: str) -> "State":
        return State(self._values.get(name), f"{self._path}.{name}")

    def children(self, name: str) -> list["State"]:
        items = self._values.get(name)
        self.require(name, isinstance(items, list), "is not a list")
        return [State(item, f"{self._path}.{name}[{index}]") for index, item in enumerate(items)]

    def require(self, name: str, holds: Any, fault: str) -> None:
        if not holds:
            raise InputError(f"{self._path}.{name} {fault}")

    def _array(self, name: str, shape: Shape, kinds: str, dtype: Any) -> np.ndarray:
        self.require(name, self.has(name), "is missing")
        try:
            values = np.array(self._values[name])
            is_valid = values.dtype.kind in kinds or values.size == 0
            if values.size == 0 and values.ndim < len(shape):  # an empty list forgets its shape
                values = values.reshape(*values.shape, *(n or 0 for n in shape[values.ndim :]))
            values = values if dtype is None or not is_valid else values.astype(dtype)
        except (TypeError, ValueError, OverflowError):
            is_valid = False
        self.require(name, is_valid, "holds values of the wrong type")
        fits = values.ndim == len(shape) and all(
            wanted in (None, found) for wanted, found in zip(shape, values.shape, strict=True)
        )
        self.require(name, fits, f"has the wrong shape, {values.shape}")
        return values

    def _within(self, name: str, values: np.ndarray, low: float, high: float) -> np.ndarray:
        outside = ((values < low) | (values > high)).any()
        self.require(name, not outside, f"lies outside [{low:g}, {high:g}]")
        return values
