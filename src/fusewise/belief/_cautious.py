"""Denoeux's cautious rule, and the conjunctive weights that it is made of.

A weight differs from 1 only on an intersection of focal sets, so all the work is done on those
intersections and never on the whole power set.
"""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from fusewise.belief._mass import Focal, MassFunction, aligned, normalized
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError

MAX_INTERSECTIONS = 4096
_ROUNDING = 1e-14


def conjunctive_weights(mass: MassFunction) -> dict[tuple[Hashable, ...], float]:
    """Split a mass function into simple pieces of evidence, one for each set.

    The piece for a set with weight w puts 1 - w on the set and w on the frame; the conjunctive
    rule over all pieces gives `mass` back. A weight above 1 is evidence to be taken away.

    Returns
    -------
    dict from set to float
        The weights of the intersections of focal sets. Every other set has weight 1.
    """
    first, sources = aligned([mass])
    sets, inside = _intersections(sources, first._whole)
    logs = _log_weights(sources[0], sets, inside)
    return {first._decode(bits): math.exp(log) for bits, log in zip(sets[1:], logs, strict=True)}


def cautious(sources: list[Focal], whole: int, normalize: bool) -> Focal:
    """Keep the smallest weight that any source gives each set."""
    sets, inside = _intersections(sources, whole)
    logs = np.min([_log_weights(source, sets, inside) for source in sources], axis=0)
    log_commonality = np.array([logs[~row[1:]].sum() for row in inside])
    if normalize and sets[-1] == 0:
        # Under heavy conflict the empty set would swamp the others in rounding.
        sets, log_commonality = sets[:-1], log_commonality[:-1]
    commonality = np.exp(log_commonality - log_commonality.max())
    masses = _invert(commonality, inside)
    masses[masses < _ROUNDING * commonality] = 0
    focal = dict(zip(sets, masses.tolist(), strict=True))
    return normalized(focal) if normalize else focal


def _intersections(sources: Iterable[Focal], whole: int) -> tuple[list[int], Bools]:
    """Every intersection of focal sets, largest first, and whether set i lies inside set j."""
    found = {whole}
    for source in sources:
        if whole not in source:
            raise InputError(
                "The cautious rule needs some mass on the whole frame in every source, and one is "
                "dogmatic: it has none. Discount it first, as in m.discount(0.999)."
            )
        for bits in source:
            if bits not in found:
                found |= {bits & other for other in found}
            if len(found) > MAX_INTERSECTIONS:
                raise InputError(
                    f"The focal sets have more than the limit of {MAX_INTERSECTIONS:,} distinct "
                    "intersections that the cautious rule can take. Use fewer focal sets."
                )
    sets = sorted(found, key=lambda bits: (-bits.bit_count(), bits))
    return sets, np.array([[bits & other == bits for other in sets] for bits in sets])


def _log_weights(source: Focal, sets: list[int], inside: Bools) -> Floats:
    masses = np.array([source.get(bits, 0.0) for bits in sets])
    return -_invert(np.log([masses[row].sum() for row in inside]), inside)[1:]


def _invert(sums: Floats, inside: Bools) -> Floats:
    """Möbius inversion: recover values from their sums over supersets."""
    values = np.empty_like(sums)
    for place in range(len(sums)):
        values[place] = sums[place] - values[:place][inside[place, :place]].sum()
    return values
