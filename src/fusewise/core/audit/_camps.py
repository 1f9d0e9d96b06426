"""Without labels: sources that move against each other, so that one side is reversed."""

import numpy as np

from fusewise.core.audit._findings import STANDARD_ERRORS
from fusewise.runtime._arrays import Bools, Floats

UNLABELLED = "Without labels nothing shows which are right. Give labels, or"
_OPPOSED = 0.2  # the least correlation that counts, however many rows there are


def opposed(centred: Floats) -> Bools:
    """The smaller of two camps of sources, each of which clearly moves against the other.

    `centred` is rows × sources × outputs, with 0 where a source is absent.
    """
    unit = centred.swapaxes(1, 2).reshape(-1, centred.shape[1])
    unit = unit / np.maximum(np.linalg.norm(unit, axis=0), 1e-300)
    correlation = unit.T @ unit
    side = np.linalg.eigh(correlation)[1][:, -1]
    side *= np.sign(np.sign(side).sum()) or np.sign(side[0])
    larger, smaller = side > 0, side < 0
    if not smaller.any():
        return smaller
    against = -np.median(correlation[larger], axis=0)
    is_opposed = smaller & (against > max(STANDARD_ERRORS / np.sqrt(len(centred)), _OPPOSED))
    # Reversed scores oppose the rest about as firmly as the sources of either camp agree.
    if larger.sum() > 1:
        agreement = _agreement(correlation, larger)
        is_opposed &= (agreement > 0) & (against > agreement / 2)
    if smaller.sum() > 1:
        is_opposed &= _agreement(correlation, smaller) > against / 2
    return is_opposed


def _agreement(correlation: Floats, camp: Bools) -> float:
    return float(np.median(correlation[np.ix_(camp, camp)][np.triu_indices(camp.sum(), 1)]))
