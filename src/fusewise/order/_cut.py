"""The monotone labelling whose errors weigh least, as a minimum cut."""

from typing import NamedTuple

import numpy as np

from fusewise.order._flow import Network
from fusewise.order._sweep import sweep_cut
from fusewise.runtime._arrays import Bools, Floats, Ints

# No flow exceeds one row's weight, so only single weights need to fit in 64 bits.
_WEIGHT_BITS = 62


class MinimumCut(NamedTuple):
    """The rows labelled positive, and a flow over (positive, negative) pairs of equal cost."""

    upper: Bools
    pairs: Ints
    flow: Ints


def weight_exponent(largest: Floats) -> Ints:
    """The power of two that turns weights up to `largest` into the finest integers."""
    return _WEIGHT_BITS - np.frexp(largest)[1]


def whole_weights(weights: Floats, exponent: Ints) -> Ints:
    """Weights times 2**exponent, rounded away from 0."""
    return np.copysign(np.ceil(np.ldexp(np.abs(weights), exponent)), weights).astype(np.int64)


def minimum_cut(ranks: Ints, weights: Ints) -> MinimumCut:
    """Find the upper set of the greatest signed weight; among several, the one inside all."""
    if ranks.shape[1] <= 2:
        return MinimumCut(*sweep_cut(ranks, weights))
    network = Network(ranks, weights, np.array([0, len(ranks)]))
    network.saturate()
    return MinimumCut(network.reached(), network.pairs(), network.flow)
