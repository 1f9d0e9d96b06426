"""Whether a column is spread as in training, and whether a change is large enough to matter."""

import numpy as np

from fusewise.runtime._arrays import Floats, Ints

_SHIFT = 0.1  # of the stability index, by convention
_FAR = 0.3  # of the mean distance from the mean in training


def stability(then: Floats, now: Floats | Ints) -> tuple[float, bool]:
    """The population stability index of two sets of counts, and whether it shows a shift."""
    used = then + now > 0
    before, after = ((counts[used] + 0.5) / (counts[used] + 0.5).sum() for counts in (then, now))
    psi = float((after - before) @ np.log(after / before))
    # By chance alone it is this much times a chi-squared variable.
    unit, freedom = 1 / then.sum() + 1 / now.sum(), used.sum() - 1
    return psi, bool(psi - unit * freedom > max(_SHIFT, 4 * unit * np.sqrt(2 * freedom)))


def has_moved_far(then: Floats, centres_then: Floats, now: Floats, centres_now: Floats) -> bool:
    """By the earth mover's distance between two sets of counts, each at the centres of its cells.

    The stability index alone takes 0.0001 for far from 0.001, though no decision would.
    """
    if not then.any() or not now.any():
        return False
    then, now = then / then.sum(), now / now.sum()
    places = np.concatenate([centres_then, centres_now])
    order = np.argsort(places)
    surplus = np.concatenate([then, -now])[order].cumsum()
    distance = np.abs(surplus[:-1]) @ np.diff(places[order])
    return bool(distance > _FAR * (then @ np.abs(centres_then - then @ centres_then)))
