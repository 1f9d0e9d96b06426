"""Rules that combine mass functions on any frame."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import combinations, product

import numpy as np

from fusewise.belief._cautious import cautious
from fusewise.belief._mass import (
    Focal,
    MassFunction,
    aligned,
    check_normal,
    normalized,
    total_conflict,
)
from fusewise.belief._measures import focal_distance
from fusewise.belief._simple import RULES
from fusewise.runtime._errors import InputError, check_choice

MAX_PRODUCTS = 1 << 20


def combine(
    masses: Iterable[MassFunction], rule: str = "dempster", *, normalize: bool = True
) -> MassFunction:
    """Combine mass functions on one frame, all at once.

    Each source offers one of its focal sets, with the product of their masses. The rules differ
    in where that product goes, above all when the sets have no class in common.

    Parameters
    ----------
    masses : iterable of MassFunction
        Their frames must hold the same classes, in any order.
    rule : str, default="dempster"
        - "conjunctive": to the intersection, even if empty.
        - "dempster": the same, then normalised.
        - "yager": conflict becomes ignorance.
        - "disjunctive": to the union.
        - "dubois-prade": to the intersection, or to the union if that is empty.
        - "pcr5", "pcr6": conflict returns to the sets that caused it.
        - "murphy", "deng": Dempster's rule on copies of a plain or weighted mean.
        - "cautious": Denoeux's rule for dependent sources; a duplicate changes nothing.
    normalize : bool, default=True
        For "cautious" only: False keeps the mass of the empty set.

    Returns
    -------
    MassFunction

    Notes
    -----
    Work beyond 1,048,576 products of masses is refused: in one step for most rules, and over
    all the sources for "pcr5" and "pcr6".

    Examples
    --------
    >>> doctors = [MassFunction({"a": 0.9, "c": 0.1}, "abc"),
    ...            MassFunction({"b": 0.9, "c": 0.1}, "abc")]
    >>> combine(doctors, rule="pcr6")
    MassFunction({('a',): 0.486, ('b',): 0.486, ('c',): 0.028}, frame=['a', 'b', 'c'])
    """
    check_choice("rule", rule, RULES)
    if not normalize and rule != "cautious":
        raise InputError(
            "normalize=False is for the cautious rule. Dempster's rule without normalising is "
            'rule="conjunctive".'
        )
    first, sources = aligned(masses)
    if rule == "cautious":
        return first._with(cautious(sources, first._whole, normalize))
    if rule not in ("conjunctive", "dempster", "yager", "disjunctive"):
        check_normal(sources, f"The {rule} rule")
    return first._with(_RULES[rule](sources, first._whole))


def conflict(masses: Iterable[MassFunction]) -> float:
    """The mass that the conjunctive rule puts on the empty set, from 0 to 1.

    It grows with the number of sources, and is positive even between identical ones.
    """
    first, sources = aligned(masses)
    return min(_conjunctive(sources, first._whole).get(0, 0.0), 1.0)


def weight_of_conflict(masses: Iterable[MassFunction]) -> float:
    """-log2(1 - conflict), in bits. It stays exact where the conflict rounds to 1."""
    first, sources = aligned(masses)
    logs = _log_conjunctive(sources, first._whole)
    return max(0.0, -float(np.logaddexp.reduce(list(logs.values()))) / math.log(2))


def _check_work(n_products: int) -> None:
    if n_products > MAX_PRODUCTS:
        raise InputError(
            f"This combination needs more than the limit of {MAX_PRODUCTS:,} products of masses. "
            "Use fewer sources or focal sets; for class probabilities, use combine_simple."
        )


def _fold(sources: list[Focal], start: int, merge: Callable[[int, int], int]) -> Focal:
    result = {start: 1.0}
    for source in sources:
        _check_work(len(result) * len(source))
        merged: Focal = defaultdict(float)
        for (bits, mass), (other, other_mass) in product(result.items(), source.items()):
            merged[merge(bits, other)] += mass * other_mass
        result = merged
    return result


def _conjunctive(sources: list[Focal], whole: int) -> Focal:
    return _fold(sources, whole, operator.and_)


def _log_conjunctive(sources: list[Focal], whole: int) -> Focal:
    """Log masses, the empty set aside: a set that early sources all but exclude can recover."""
    result = {whole: 0.0}
    for source in sources:
        _check_work(len(result) * len(source))
        logs = [(bits, math.log(mass)) for bits, mass in source.items() if mass > 0]
        terms = defaultdict(list)
        for (bits, log), (other, other_log) in product(result.items(), logs):
            if bits & other:
                terms[bits & other].append(log + other_log)
        result = {bits: _log_sum(values) for bits, values in terms.items()}
    return result


def _log_sum(logs: list[float]) -> float:
    top = max(logs)
    return top + math.log(sum(math.exp(log - top) for log in logs))


def _dempster(sources: list[Focal], whole: int) -> Focal:
    logs = _log_conjunctive(sources, whole)
    if not logs:
        raise total_conflict()
    top = max(logs.values())
    return normalized({bits: math.exp(log - top) for bits, log in logs.items()})


def _yager(sources: list[Focal], whole: int) -> Focal:
    result = _conjunctive(sources, whole)
    result[whole] = result.get(whole, 0.0) + result.pop(0, 0.0)
    return result


def _dubois_prade(sources: list[Focal], whole: int) -> Focal:
    # One intersection tracks both: the high bits hold the classes that no set has named yet.
    width = whole.bit_length()
    paired = [
        {bits | (whole ^ bits) << width: mass for bits, mass in source.items()}
        for source in sources
    ]
    result: Focal = defaultdict(float)
    for bits, mass in _conjunctive(paired, whole | whole << width).items():
        result[bits & whole or whole ^ bits >> width] += mass
    return result


def _redistribute(
    sources: list[Focal], whole: int, join_claims: Callable[[float, float], float]
) -> Focal:
    """Sources that offer the same set multiply their claims in PCR5, and add them in PCR6."""
    _check_work(math.prod(map(len, sources)))
    result: Focal = defaultdict(float)
    for choice in product(*(source.items() for source in sources)):
        common, weight = whole, 1.0
        claims: Focal = {}
        for bits, mass in choice:
            common &= bits
            weight *= mass
            claims[bits] = join_claims(claims[bits], mass) if bits in claims else mass
        if common:
            result[common] += weight
        elif weight > 0:
            weight /= sum(claims.values())
            for bits, claim in claims.items():
                result[bits] += weight * claim
    return result


def _conjoin_mean(sources: list[Focal], whole: int, weights: list[float]) -> Focal:
    mean: Focal = defaultdict(float)
    for source, weight in zip(sources, weights, strict=True):
        for bits, mass in source.items():
            mean[bits] += weight * mass
    return _dempster([mean] * len(sources), whole)


def _murphy(sources: list[Focal], whole: int) -> Focal:
    return _conjoin_mean(sources, whole, [1.0] * len(sources))


def _deng(sources: list[Focal], whole: int) -> Focal:
    support = [0.0] * len(sources)
    for one, other in combinations(range(len(sources)), 2):
        similarity = 1 - focal_distance(sources[one], sources[other])
        support[one] += similarity
        support[other] += similarity
    return _conjoin_mean(sources, whole, support) if any(support) else _murphy(sources, whole)


_RULES: dict[str, Callable[[list[Focal], int], Focal]] = {
    "conjunctive": _conjunctive,
    "dempster": _dempster,
    "yager": _yager,
    "disjunctive": lambda sources, whole: _fold(sources, 0, operator.or_),
    "dubois-prade": _dubois_prade,
    "pcr5": lambda sources, whole: _redistribute(sources, whole, operator.mul),
    "pcr6": lambda sources, whole: _redistribute(sources, whole, operator.add),
    "murphy": _murphy,
    "deng": _deng,
}
