"""The terms that a scorecard is made of: a curve for each source, and a grid for a pair."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit, logit

from fusewise.data._scales import is_within
from fusewise.methods.monotone.scorecard._knots import N_QUANTILES, place_knots
from fusewise.methods.monotone.scorecard._newton import NodeTerm
from fusewise.runtime._arrays import Bools, Floats, Ints

_N_RAMPS = 8  # of each source in a pair
_PAIR_SCALE = 0.7
_LEAST_SPAN = 2.0  # in log odds
# A curve mixes log(p + e) and -log(1 - p + e), so each tail learns how far to trust certainty.
_SOFTENINGS = np.array([1e-4, 3e-2])
_LINE_PRECISION, _BEND_PRECISION, _ABSENCE_PRECISION = 5.0, 15.0, 1.0


class SourceTerms:
    """One source's `curve`, and the `ramps` by which pairs see it. The last ramp is its absence.

    The penalty pulls the curve towards `share` of the log odds that the scores suggest.
    """

    def __init__(self, scores: Floats, rises: bool, y: Bools, weight: Floats, share: float) -> None:
        turned, zero = (scores.copy(), 0.0) if rises else (-scores, -1.0)
        # Probabilities that hardly vary say little as log odds, so they count as any score does.
        odds = logit(scores[~np.isnan(scores)].clip(_SOFTENINGS[0], 1 - _SOFTENINGS[0]))
        is_probability = is_within(scores) and len(odds) and np.ptp(odds) > _LEAST_SPAN
        self.rises = rises
        self.knots, log_odds, ranks = place_knots(
            turned, y, weight, zero if is_probability else None
        )
        bends, counted = _bends(log_odds), np.arange(len(self.knots))
        self.places = (_spread(ranks) + _spread(bends[:, :2].sum(axis=1))) / 2 * _N_RAMPS
        along = np.where(np.isnan(turned), np.nan, np.interp(turned, self.knots, counted))

        steps = np.sqrt(np.diff(self.places) / _N_RAMPS * N_QUANTILES)
        shapes = np.column_stack(
            [bends.sum(1), bends, np.tri(len(counted), len(steps), -1) * steps]
        )
        nodes, shares = _around(along, len(counted))
        basis, means = _with_absence(shapes, nodes, shares, weight)
        centre, precision = np.zeros((2, len(means)))
        smooth = slice(1 + bends.shape[1])
        centre[smooth], precision[smooth] = share / 2, _BEND_PRECISION
        precision[0], precision[-1] = _LINE_PRECISION, _ABSENCE_PRECISION
        signed = np.arange(len(means)) == len(means) - 1
        self.curve = NodeTerm(nodes, shares, basis - means, signed, centre, precision)

        rising = np.tri(_N_RAMPS + 1, _N_RAMPS, -1)
        self.ramps, self.ramp_means = _with_absence(rising, *self.ramp_nodes(slice(None)), weight)
        self.varying = np.flatnonzero((self.ramp_means > 1e-9) & (self.ramp_means < 1 - 1e-9))

    def ramp_nodes(self, rows: Ints | slice) -> tuple[Ints, Floats]:
        """The two nodes of `ramps` around each row, and their shares."""
        return _around(self._places_of(rows), _N_RAMPS + 1)

    def centred_ramps(self, rows: Ints) -> Floats:
        nodes, shares = self.ramp_nodes(rows)
        return np.einsum("ij,ijk->ik", shares, (self.ramps - self.ramp_means)[nodes])

    def _places_of(self, rows: Ints | slice) -> Floats:
        along = self.curve.nodes[rows, 0] + self.curve.shares[rows, 1]
        return np.interp(along, np.arange(len(self.knots)), self.places, right=np.nan)


def intercept_term(n_rows: int) -> NodeTerm:
    nodes, ones = np.zeros((n_rows, 1), np.int32), np.ones((n_rows, 1))
    return NodeTerm(nodes, ones, np.ones((1, 1)), np.ones(1, bool), np.zeros(1), np.full(1, 1e-3))


def pair_term(first: SourceTerms, second: SourceTerms, rows: Ints | slice) -> NodeTerm:
    """For each two ramps a and b, a weight on a·b and a weight on -(1 - a)·(1 - b)."""
    first_nodes, first_shares = first.ramp_nodes(rows)
    second_nodes, second_shares = second.ramp_nodes(rows)
    nodes = first_nodes[:, :, None] * len(second.ramps) + second_nodes[:, None]
    shares = first_shares[:, :, None] * second_shares[:, None]
    a, b = first.ramps[:, first.varying], second.ramps[:, second.varying]
    basis = np.hstack([np.kron(a, b), -np.kron(1 - a, 1 - b)]) * _PAIR_SCALE
    zeros = np.zeros(basis.shape[1])
    return NodeTerm(nodes.reshape(-1, 4), shares.reshape(-1, 4), basis, zeros > 0, zeros, zeros)


def products(
    first: SourceTerms, second: SourceTerms, weights: Floats
) -> Iterator[tuple[int, int, float]]:
    """The two ramps of each product that a pair uses, and its weight: negative for "neither"."""
    grids = weights.reshape(2, len(first.varying), len(second.varying)) * _PAIR_SCALE
    for kind, a, b in np.argwhere(grids):
        yield first.varying[a], second.varying[b], (-1) ** kind * grids[kind, a, b]


def _bends(log_odds: Floats) -> Floats:
    rising, falling = (np.log(expit(x)[:, None] + _SOFTENINGS) for x in (log_odds, -log_odds))
    return np.stack([rising, -falling], axis=2).reshape(len(log_odds), -1) / len(_SOFTENINGS)


def _spread(rising: Floats) -> Floats:
    return np.maximum.accumulate(rising - rising[0]) / (np.ptp(rising) or 1)


def _around(along: Floats, n_knots: int) -> tuple[Ints, Floats]:
    """The two nodes around each row, and their shares. Absence has a node after the knots.

    `along` counts the nodes below each row.
    """
    along = np.nan_to_num(along, nan=n_knots)
    left = np.minimum(along.astype(np.int32), n_knots - 1)
    return np.column_stack([left, left + 1]), np.column_stack([left + 1 - along, along - left])


def _with_absence(
    shapes: Floats, nodes: Ints, shares: Floats, weight: Floats
) -> tuple[Floats, Floats]:
    """The shapes at the nodes and on average.

    At the node of absence each shape has its mean, and a last shape is 1 only there.
    """
    n_knots = len(shapes)
    mass = np.bincount(nodes.ravel(), (shares * weight[:, None]).ravel(), n_knots + 1)
    filled = np.vstack([shapes, mass[:-1] @ shapes / (mass[:-1].sum() or 1)])
    basis = np.column_stack([filled, np.arange(n_knots + 1) == n_knots])
    return basis, mass @ basis / mass.sum()
