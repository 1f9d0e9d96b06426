"""Dataclasses of arrays as plain data, and back again without trusting it."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from fusewise.core._model import Model
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels, Shaped
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import is_ours

Lengths = dict[str, int]

_NOT_FINITE = ("inf", "-inf", "nan")
# The kinds of NumPy's values that each annotation accepts, and the type that they are given.
_ELEMENTS: dict[Any, tuple[str, Any]] = {
    **dict.fromkeys([Floats, float], ("if", np.float64)),
    **dict.fromkeys([Ints, int], ("i", np.intp)),
    **dict.fromkeys([Bools, bool], ("b", np.bool_)),
}


def plain(value: Any, keeps_objects: bool = False) -> Any:
    """As what strict JSON holds. Infinity becomes text, and a registered class names its kind.

    If it `keeps_objects`, only Fusewise's own dataclasses are taken apart.
    """
    if is_dataclass(value) and not isinstance(value, type):
        if keeps_objects and not is_ours(type(value)):
            return value
        parts = {each.name: getattr(value, each.name) for each in fields(value) if each.init}
        kind = vars(type(value)).get("_kind")
        return plain(parts if kind is None else {"kind": kind, **parts}, keeps_objects)
    if isinstance(value, dict):
        return {name: plain(item, keeps_objects) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, keeps_objects) for item in value]
    if keeps_objects:
        return value
    if isinstance(value, np.ndarray | np.generic):
        kind = value.dtype.kind
        is_simple = kind in "biuU" or (kind == "f" and np.isfinite(value).all())
        return value.tolist() if is_simple else plain(value.tolist())
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return value


class Restorer:
    """Rebuilds what `plain` gave, checking each field against its annotation.

    If it `trusts` the data, it takes arrays, numbers and objects as they are.
    """

    def __init__(self, find_kind: Callable[[str], type[Model]], trusts: bool = False) -> None:
        self._find_kind, self._trusts = find_kind, trusts

    def dataclass(self, cls: Any, values: Any, lengths: Lengths, path: str, **given: Any) -> Any:
        """A field that is missing may only be one that is empty by default."""
        _require(isinstance(values, dict), path, "is not an object")
        hints, lengths = _hints(cls), dict(lengths)
        wanted = {each.name: each for each in fields(cls) if each.init and each.name not in given}
        if unknown := sorted(values.keys() - wanted.keys()):
            raise InputError(f"{path}.{unknown[0]} is unknown")
        for name, each in wanted.items():
            if name in values:
                given[name] = self._value(hints[name], values[name], lengths, f"{path}.{name}")
            else:
                _require(each.default in (None, ()), f"{path}.{name}", "is missing")
        return cls(**given)

    def _value(self, hint: Any, value: Any, lengths: Lengths, path: str) -> Any:
        if self._trusts and not isinstance(value, dict | list):
            return value
        if hint == Labels:  # whose text may well be "inf"
            return np.array(value)
        origin, parts = get_origin(hint), get_args(hint)
        if origin in (Union, UnionType):
            if value is None and NoneType in parts:
                return None
            parts = tuple(part for part in parts if part is not NoneType)
            if len(parts) == 1:
                return self._value(parts[0], value, lengths, path)
            return self._one_of(parts, value, lengths, path)
        if origin is Annotated and isinstance(parts[1], Shaped):
            return _within(_array(parts[0], value, path), parts[1], lengths, path)
        if hint in _ELEMENTS or hint is np.ndarray or origin in (np.ndarray, NDArray):
            if hint is int and type(value) is int:  # of any size
                return value
            values = _array(hint, value, path)
            return values.item() if hint in (float, int, bool) else values
        if (origin or hint) in (tuple, list):
            _require(isinstance(value, list), path, "is not a list")
            each = (
                parts if origin is tuple and ... not in parts else (parts or [Any])[:1] * len(value)
            )
            _require(len(each) == len(value), path, "has the wrong length")
            return (origin or hint)(
                self._value(part, item, dict(lengths), f"{path}[{place}]")
                for place, (part, item) in enumerate(zip(each, value, strict=True))
            )
        if (origin or hint) is dict:
            is_named = isinstance(value, dict) and all(isinstance(key, str) for key in value)
            _require(is_named, path, "is not an object with text for keys")
            part = parts[1] if parts else Any
            return {k: self._value(part, v, dict(lengths), f"{path}.{k}") for k, v in value.items()}
        if isinstance(hint, type) and issubclass(hint, Model):
            return self._one_of((hint,), value, lengths, path)
        if is_dataclass(hint):
            return self.dataclass(hint, value, lengths, path)
        is_valid = value in parts if origin is Literal else hint is Any or type(value) is hint
        _require(is_valid, path, "is of the wrong type")
        return value

    def _one_of(self, classes: tuple[Any, ...], value: Any, lengths: Lengths, path: str) -> Any:
        if not all(
            is_dataclass(cls) or issubclass(cls, Model) for cls in classes
        ):  # as in `int | str`
            _require(type(value) in classes, path, "is of the wrong type")
            return value
        kind = value.get("kind") if isinstance(value, dict) else None
        _require(isinstance(kind, str), path, "is of no registered kind")
        named = {vars(cls).get("_kind"): cls for cls in classes}
        cls = named.get(kind) or self._find_kind(str(kind))
        _require(issubclass(cls, classes), path, "is of the wrong kind")
        return self.dataclass(cls, {k: v for k, v in value.items() if k != "kind"}, lengths, path)


@cache
def _hints(cls: type) -> dict[str, Any]:
    return get_type_hints(cls, include_extras=True)


def _array(hint: Any, value: Any, path: str) -> np.ndarray:
    kinds, dtype = _ELEMENTS.get(hint, ("bifU", None))
    try:
        values = np.array(value)
        if values.dtype.kind == "U" and np.isin(values, _NOT_FINITE).any() and "f" in kinds:
            is_text = dtype is None and all(
                isinstance(x, str) for x in np.array(value, object).flat
            )
            values = values if is_text else values.astype(float)
        is_valid = values.dtype.kind in kinds or values.size == 0
    except (TypeError, ValueError, OverflowError):
        is_valid = False
    is_valid = is_valid and (values.ndim == 0 or hint not in (float, int, bool))
    _require(is_valid, path, "holds values of the wrong type")
    return values if dtype is None else values.astype(dtype)


def _within(values: np.ndarray, shaped: Shaped, lengths: Lengths, path: str) -> Any:
    axes = shaped.axes.split()
    if values.size == 0 and values.ndim < len(axes):  # an empty list forgets its shape
        values = values.reshape(*values.shape, *(lengths.get(a, 0) for a in axes[values.ndim :]))
    fits = values.ndim == len(axes) and all(
        lengths.setdefault(axis, length) == length
        for axis, length in zip(axes, values.shape, strict=True)
    )
    _require(fits, path, f"has the wrong shape, {values.shape}")
    if values.dtype.kind in "if":
        low, high = shaped.low, shaped.high
        high = lengths[high] - 1 if isinstance(high, str) else high
        inside = np.isfinite(values) & (values >= low) & (values <= high)
        _require(inside.all(), path, f"is not finite, or lies outside [{low:g}, {high:g}]")
    return values if axes else values.item()


def _require(holds: Any, path: str, fault: str) -> None:
    if not holds:
        raise InputError(f"{path} {fault}")
