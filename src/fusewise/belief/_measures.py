"""Distance between mass functions, the uncertainty within one, and how far to trust a source."""

import math
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from fusewise.belief._mass import Focal, MassFunction, aligned, check_normal
from fusewise.runtime._errors import InputError, check_choice


def jousselme_distance(first: MassFunction, second: MassFunction) -> float:
    """Jousselme's distance, from 0 to 1. Sets count as close in so far as they overlap."""
    _, sources = aligned([first, second])
    check_normal(sources, "Jousselme's distance")
    return focal_distance(*sources)


def focal_distance(first: Focal, second: Focal) -> float:
    steps = [(bits, first.get(bits, 0.0) - second.get(bits, 0.0)) for bits in first | second]
    squared = math.fsum(
        step * other_step * (bits & other).bit_count() / (bits | other).bit_count()
        for bits, step in steps
        for other, other_step in steps
    )
    return math.sqrt(min(max(squared / 2, 0.0), 1.0))


def uncertainty(mass: MassFunction, measure: str = "nonspecificity") -> float:
    """How uncertain a mass function is, in bits.

    Parameters
    ----------
    mass : MassFunction
        With no mass on the empty set.
    measure : str, default="nonspecificity"
        - "nonspecificity": how large the focal sets are.
        - "strife": how much they contradict each other.
        - "deng-entropy": Deng's measure of both.
        - "pignistic-entropy": Shannon's entropy of the pignistic probabilities.
    """
    check_choice("measure", measure, _MEASURES)
    check_normal(aligned([mass])[1], "A measure of uncertainty")
    return max(0.0, _MEASURES[measure](mass))


def fit_contextual_discount(
    masses: Iterable[MassFunction], labels: Iterable[Hashable]
) -> dict[Hashable, float]:
    """Learn one source's reliability for each class, for `MassFunction.contextual_discount`.

    It minimises the squared distance between the discounted plausibilities and the truth.

    Parameters
    ----------
    masses : iterable of MassFunction
        What the source said on each row.
    labels : iterable of hashable
        Each row's true class.
    """
    first, rows = aligned(masses)
    truths = [first._encode([label]) for label in labels]
    if len(truths) != len(rows):
        raise InputError(f"Got {len(rows)} masses but {len(truths)} labels. Give one for each.")
    reliability = {}
    for name, bit in first._bits.items():
        doubt = np.array([sum(m for bits, m in row.items() if not bits & bit) for row in rows])
        justified, total = doubt @ [truth != bit for truth in truths], doubt @ doubt
        reliability[name] = min(float(justified / total), 1.0) if total > 0 else 1.0
    return reliability


def _nonspecificity(mass: MassFunction) -> float:
    return sum(m * math.log2(bits.bit_count()) for bits, m in mass._focal.items())


def _strife(mass: MassFunction) -> float:
    def agreement(bits: int) -> float:
        overlap = sum(m * (bits & other).bit_count() for other, m in mass._focal.items())
        return overlap / bits.bit_count()

    return -sum(m * math.log2(agreement(bits)) for bits, m in mass._focal.items())


def _deng_entropy(mass: MassFunction) -> float:
    return sum(
        m * (math.log2(2 ** bits.bit_count() - 1) - math.log2(m)) for bits, m in mass._focal.items()
    )


def _pignistic_entropy(mass: MassFunction) -> float:
    return -sum(p * math.log2(p) for p in mass.pignistic().values() if p > 0)


_MEASURES: dict[str, Callable[[MassFunction], float]] = {
    "nonspecificity": _nonspecificity,
    "strife": _strife,
    "deng-entropy": _deng_entropy,
    "pignistic-entropy": _pignistic_entropy,
}
