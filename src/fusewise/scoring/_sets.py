"""From probabilities to sets of classes."""

import math
from numbers import Real

import numpy as np

from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import InputError, say


def utility_sets(proba: Floats) -> Bools:
    """The set of greatest expected u65 utility in each row; a tie goes to the smaller set."""
    order = np.argsort(-proba, axis=1, kind="stable")
    sizes = np.arange(1, proba.shape[1] + 1)
    expected = np.take_along_axis(proba, order, axis=1).cumsum(axis=1) * (1.6 - 0.6 / sizes) / sizes
    last = (expected >= expected.max(axis=1, keepdims=True) - 1e-12).argmax(axis=1)
    chosen = np.empty(proba.shape, bool)
    np.put_along_axis(chosen, order, sizes <= last[:, None] + 1, axis=1)
    return chosen


def conformal_sets(proba: Floats, conformity: Floats, coverage: float) -> Bools:
    """Split-conformal sets, never empty. `conformity` holds true classes' probabilities, sorted."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(f"coverage is {coverage!r}. Give a share between 0 and 1, such as 0.9.")
    may_miss = math.floor((len(conformity) + 1) * (1 - coverage) + 1e-9)
    if may_miss == 0:
        say(
            f"{len(conformity):,} calibration rows cannot vouch for a coverage of {coverage:g}, so "
            f"every set holds every class. Conformalize on at least "
            f"{math.ceil(coverage / (1 - coverage) - 1e-9):,} rows."
        )
        return np.ones(proba.shape, bool)
    chosen = proba >= conformity[min(may_miss, len(conformity)) - 1]
    chosen[np.arange(len(proba)), proba.argmax(axis=1)] = True
    return chosen
