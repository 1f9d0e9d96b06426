"""From a mass function to a class, an act or a set of classes."""

import math
from collections.abc import Callable, Hashable, Mapping
from itertools import accumulate
from numbers import Real
from typing import Any

from fusewise.belief._mass import Focal, MassFunction, aligned, places
from fusewise.runtime._errors import InputError, check_choice, quoted

_CRITERIA = ("pignistic", "belief", "plausibility")
_PESSIMISM = {"belief": 1.0, "plausibility": 0.0}
_UTILITIES: dict[str, Callable[[int], float]] = {
    "discounted": lambda size: 1 / size,
    "u65": lambda size: 1.6 / size - 0.6 / size**2,
    "u80": lambda size: 2.2 / size - 1.2 / size**2,
}
_TIE = 1e-12
MAX_SEARCHED_CLASSES = 16


def decide(
    mass: MassFunction,
    criterion: str | float = "pignistic",
    *,
    losses: Mapping[Any, Mapping[Any, float]] | None = None,
) -> Hashable:
    """Choose the class, or the act, of least expected loss. A tie goes to the first.

    Parameters
    ----------
    mass : MassFunction
    criterion : {"pignistic", "belief", "plausibility"} or float, default="pignistic"
        What a set of classes is taken to cost: its mean loss, its worst (the upper expectation)
        or its best (the lower one). A number in [0, 1] is Hurwicz's weight on the worst.
    losses : mapping from act to a mapping from class to float, optional
        The loss of each act under each true class; "reject" is an act like any other. By default
        the acts are the classes, so the result is the class with the largest `criterion`.
    """
    if isinstance(criterion, str):
        check_choice("criterion", criterion, _CRITERIA)
    elif not (isinstance(criterion, Real) and 0 <= criterion <= 1):
        raise InputError(f"criterion must be {quoted(_CRITERIA)} or in [0, 1]; got {criterion!r}.")
    focal = _normal(mass)

    def cost(values: list[float]) -> float:
        if criterion == "pignistic":
            return sum(values) / len(values)
        pessimism = _PESSIMISM[criterion] if isinstance(criterion, str) else criterion
        return pessimism * max(values) + (1 - pessimism) * min(values)

    if losses is None:
        table = {act: [float(act != name) for name in mass.frame] for act in mass.frame}
    else:
        table = _loss_table(losses, mass.frame)
    sets = [(list(places(bits)), m) for bits, m in focal.items()]
    risks = {
        act: math.fsum(m * cost([row[place] for place in members]) for members, m in sets)
        for act, row in table.items()
    }
    least = min(risks.values())
    return next(act for act, risk in risks.items() if risk <= least + _TIE * abs(least))


def undominated(mass: MassFunction) -> tuple[Hashable, ...]:
    """Interval dominance: the classes whose plausibility reaches every class's belief."""
    normal = aligned([mass])[0].normalize()
    bar = max(normal.belief([name]) for name in mass.frame) - _TIE
    return tuple(name for name in mass.frame if normal.plausibility([name]) >= bar)


def best_set(
    mass: MassFunction, utility: str = "u65", *, criterion: str = "pignistic"
) -> tuple[Hashable, ...]:
    """The set of classes with the greatest expected utility. A tie goes to the smaller set.

    Parameters
    ----------
    mass : MassFunction
    utility : {"u65", "u80", "discounted"}, default="u65"
        What a set earns when it holds the truth: 1 for one class; 0.65, 0.8 or 0.5 for two.
    criterion : {"pignistic", "belief", "plausibility"}, default="pignistic"
        How likely a set is taken to hold the truth. With focal sets other than single classes
        and the frame, the last two try every set, and refuse frames of more than 16 classes.
    """
    check_choice("utility", utility, _UTILITIES)
    check_choice("criterion", criterion, _CRITERIA)
    focal, size = _normal(mass), len(mass.frame)
    shares = list(mass.pignistic().values())
    if criterion == "pignistic" or all(b.bit_count() in (1, size) for b in focal):
        order = sorted(range(size), key=lambda place: -shares[place])
        candidates = list(accumulate(1 << place for place in order))
        if criterion == "pignistic":
            chances = list(accumulate(shares[place] for place in order))
        else:
            measure = getattr(mass.normalize(), criterion)
            chances = [measure(mass._decode(bits)) for bits in candidates]
    else:
        beliefs = _all_beliefs(focal, size)
        candidates = sorted(range(1, 1 << size), key=int.bit_count)
        chances = [beliefs[b] if criterion == "belief" else 1 - beliefs[~b] for b in candidates]
    worth = [
        _UTILITIES[utility](bits.bit_count()) * chance
        for bits, chance in zip(candidates, chances, strict=True)
    ]
    bar = max(worth) - _TIE
    return mass._decode(next(b for b, w in zip(candidates, worth, strict=True) if w >= bar))


def _normal(mass: MassFunction) -> Focal:
    return aligned([mass])[0].normalize()._focal


def _all_beliefs(focal: Focal, size: int) -> list[float]:
    if size > MAX_SEARCHED_CLASSES:
        raise InputError(
            f"This criterion would try all 2^{size} sets; the limit is {MAX_SEARCHED_CLASSES} "
            'classes. Use criterion="pignistic".'
        )
    beliefs = [focal.get(bits, 0.0) for bits in range(1 << size)]
    for bit in (1 << place for place in range(size)):
        for bits in range(1 << size):
            if bits & bit:
                beliefs[bits] += beliefs[bits ^ bit]
    return beliefs


def _loss_table(
    losses: Mapping[Any, Mapping[Any, float]], frame: tuple[Hashable, ...]
) -> dict[Hashable, list[float]]:
    if not isinstance(losses, Mapping) or not losses:
        raise InputError('losses must map each act to its losses, as in {"stop": {"a": 0, ...}}.')
    for act, row in losses.items():
        if not (
            isinstance(row, Mapping)
            and set(row) == set(frame)
            and all(isinstance(loss, Real) and math.isfinite(loss) for loss in row.values())
        ):
            raise InputError(
                f"The losses of the act {act!r} must map each of the classes {quoted(frame)} "
                "to a finite number."
            )
    return {act: [float(row[name]) for name in frame] for act, row in losses.items()}
