"""Mass functions on any frame, stored by their focal sets alone."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, Self

from fusewise.belief._simple import check_reliability
from fusewise.runtime._errors import InputError, quoted

# A set is an integer with one bit per class of the frame; Python's integers have no width limit.
Focal = dict[int, float]
Classes = Iterable[Hashable] | Hashable

MAX_FOCAL_SETS = 1 << 18
_SUM_TOLERANCE = 1e-6


class MassFunction:
    """A unit of belief, shared among sets of classes.

    Mass on a set means "one of these, and I cannot say which". Only the sets that hold mass (the
    focal sets) are stored, so the size of the frame costs nothing by itself. Instances never
    change. Index one with a set to read its mass, and iterate over it for its focal sets.

    Parameters
    ----------
    masses : mapping from set to float
        Not negative, and summing to 1. Here and in every method, a set is a tuple, list or set
        of classes; a lone class stands for the set of itself, and `()` is the empty set.
    frame : iterable of hashable, optional
        All the classes. By default those that the sets name, in order of appearance.

    Examples
    --------
    >>> m = MassFunction({("a",): 0.6, ("a", "b"): 0.4}, frame=["a", "b", "c"])
    >>> m.belief("a"), m.plausibility("b")
    (0.6, 0.4)
    """

    def __init__(
        self, masses: Mapping[Any, float], frame: Iterable[Hashable] | None = None
    ) -> None:
        if not hasattr(masses, "items"):
            raise InputError('masses must map sets to numbers, as in {("a",): 0.6, ("b",): 0.4}.')
        if frame is None:
            frame = dict.fromkeys(name for key, _ in masses.items() for name in _members(key))
        self._frame = tuple(frame)
        self._bits = {name: 1 << place for place, name in enumerate(self._frame)}
        if not self._frame or len(self._bits) < len(self._frame):
            raise InputError(f"The frame must list each class once; got [{quoted(self._frame)}].")
        focal: Focal = defaultdict(float)
        for classes, mass in masses.items():
            if not isinstance(mass, Real) or not mass >= 0:
                raise InputError(
                    f"The mass of {classes!r} is {mass!r}. A mass must be a number, not negative."
                )
            focal[self._encode(classes)] += float(mass)
        total = math.fsum(focal.values())
        if abs(total - 1) > _SUM_TOLERANCE:
            raise InputError(
                f"Masses must sum to 1, but these sum to {total:.8g}. Rescale them, or put what "
                "is missing on the whole frame."
            )
        self._focal = {bits: mass / total for bits, mass in focal.items() if mass > 0}

    @property
    def frame(self) -> tuple[Hashable, ...]:
        """The classes, in order."""
        return self._frame

    def __getitem__(self, classes: Classes) -> float:
        return self._focal.get(self._encode(classes), 0.0)

    def __iter__(self) -> Iterator[tuple[Hashable, ...]]:
        return (classes for classes, _ in self.items())

    def __contains__(self, classes: Classes) -> bool:
        return self[classes] > 0

    def __len__(self) -> int:
        return len(self._focal)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MassFunction):
            return NotImplemented
        return set(self.frame) == set(other.frame) and self._focal == self._aligned(other)

    def __repr__(self) -> str:
        masses = ", ".join(f"{classes!r}: {mass:.8g}" for classes, mass in self.items())
        return f"MassFunction({{{masses}}}, frame={list(self.frame)!r})"

    def items(self) -> list[tuple[tuple[Hashable, ...], float]]:
        """The focal sets with their masses, smaller sets first."""
        order = sorted(self._focal, key=lambda bits: (bits.bit_count(), bits))
        return [(self._decode(bits), self._focal[bits]) for bits in order]

    def belief(self, classes: Classes) -> float:
        """The mass that implies the set: that of its subsets, the empty set aside."""
        outside = ~self._encode(classes)
        return math.fsum(m for bits, m in self._focal.items() if bits and not bits & outside)

    def plausibility(self, classes: Classes) -> float:
        """The mass that does not rule the set out: that of the sets that meet it."""
        wanted = self._encode(classes)
        return math.fsum(m for bits, m in self._focal.items() if bits & wanted)

    def commonality(self, classes: Classes) -> float:
        """The mass of the sets that contain the set."""
        wanted = self._encode(classes)
        return math.fsum(m for bits, m in self._focal.items() if bits & wanted == wanted)

    def pignistic(self) -> dict[Hashable, float]:
        """Class probabilities, from sharing each set's mass equally among its classes."""
        shares = {bits: m / bits.bit_count() for bits, m in self._focal.items() if bits}
        return self._probabilities(shares)

    def plausibility_transform(self) -> dict[Hashable, float]:
        """Class probabilities in proportion to the classes' plausibilities."""
        return self._probabilities(self._focal)

    def normalize(self) -> Self:
        """Drop the mass of the empty set and rescale the rest."""
        return self._with(normalized(self._focal))

    def discount(self, reliability: float) -> Self:
        """Shafer's discounting: keep the share `reliability`, and turn the rest into ignorance."""
        kept = _one_reliability(reliability)
        focal = {bits: kept * mass for bits, mass in self._focal.items()}
        focal[self._whole] = focal.get(self._whole, 0.0) + (1 - kept)
        return self._with(focal)

    def contextual_discount(self, reliability: Mapping[Any, float]) -> Self:
        """Discount by how reliable the source is when each class is the true one.

        After Mercier, Quost and Denoeux (2008). A class left out of `reliability` counts as 1.
        Each class below 1 can double the focal sets; more than 262,144 are refused.
        """
        if not hasattr(reliability, "items"):
            raise InputError('reliability must map classes to numbers, as in {"a": 0.6}.')
        focal = self._focal
        for name, value in reliability.items():
            bit, kept = self._encode([name]), _one_reliability(value)
            widened: Focal = defaultdict(float)
            for bits, mass in focal.items():
                widened[bits] += kept * mass
                widened[bits | bit] += (1 - kept) * mass
            focal = {bits: mass for bits, mass in widened.items() if mass > 0}
            if len(focal) > MAX_FOCAL_SETS:
                raise InputError(
                    f"Contextual discounting would pass the limit of {MAX_FOCAL_SETS:,} focal "
                    "sets. Discount fewer classes, or use discount()."
                )
        return self._with(focal)

    @property
    def _whole(self) -> int:
        return (1 << len(self._frame)) - 1

    def _with(self, focal: Focal) -> Self:
        """Other masses on the same frame."""
        result = object.__new__(type(self))
        result._frame, result._bits = self._frame, self._bits
        result._focal = {bits: mass for bits, mass in focal.items() if mass > 0}
        return result

    def _aligned(self, other: "MassFunction") -> Focal:
        """The other's masses, with the bits in this frame's order."""
        if other.frame == self.frame:
            return other._focal
        if odd := [name for name in self._bits | other._bits if self._lacks(other, name)]:
            raise InputError(
                f"The frames differ: only one of them holds {quoted(odd)}. "
                "Build every MassFunction with the same frame=."
            )
        return {self._encode(other._decode(bits)): mass for bits, mass in other._focal.items()}

    def _lacks(self, other: "MassFunction", name: Hashable) -> bool:
        return name not in self._bits or name not in other._bits

    def _encode(self, classes: Classes) -> int:
        bits = 0
        for name in _members(classes):
            if not isinstance(name, Hashable) or name not in self._bits:
                raise InputError(
                    f"{name!r} is outside the frame [{quoted(self.frame)}]. "
                    'Write a set as a tuple of its classes, such as ("a", "b").'
                )
            bits |= self._bits[name]
        return bits

    def _decode(self, bits: int) -> tuple[Hashable, ...]:
        return tuple(self._frame[place] for place in places(bits))

    def _probabilities(self, shares: Focal) -> dict[Hashable, float]:
        totals = [0.0] * len(self._frame)
        for bits, share in normalized(shares).items():
            for place in places(bits):
                totals[place] += share
        total = math.fsum(totals)
        return {name: value / total for name, value in zip(self._frame, totals, strict=True)}


def aligned(masses: Iterable[MassFunction]) -> tuple[MassFunction, list[Focal]]:
    """The first of some mass functions, and the focal sets of all of them on its frame."""
    given = list(masses) if isinstance(masses, Iterable) else []
    if not given or not all(isinstance(mass, MassFunction) for mass in given):
        raise InputError(
            "Expected one or more MassFunction objects. For arrays, use combine_simple."
        )
    return given[0], [given[0]._aligned(mass) for mass in given]


def normalized(focal: Focal) -> Focal:
    total = math.fsum(mass for bits, mass in focal.items() if bits)
    if total == 0:
        raise total_conflict()
    return {bits: mass / total for bits, mass in focal.items() if bits}


def total_conflict() -> InputError:
    return InputError(
        "The evidence is in total conflict: all its mass is on the empty set, so it cannot be "
        "normalised. Discount the sources, or use a rule such as yager or pcr6."
    )


def check_normal(sources: Iterable[Focal], purpose: str) -> None:
    if any(0 in focal for focal in sources):
        raise InputError(f"{purpose} needs masses with none on the empty set. Call normalize().")


def places(bits: int) -> Iterator[int]:
    """The positions in the frame of a set's classes."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _members(classes: Classes) -> Iterable[Hashable]:
    if isinstance(classes, set | frozenset):
        return sorted(classes, key=repr)  # an inferred frame must not depend on hashing
    if isinstance(classes, Iterable) and not isinstance(classes, str | bytes):
        return classes
    return [classes]


def _one_reliability(value: float) -> float:
    checked = check_reliability(value)
    if checked.ndim:
        raise InputError(
            "Expected one reliability. For one per class, pass a dict to contextual_discount()."
        )
    return float(checked)
