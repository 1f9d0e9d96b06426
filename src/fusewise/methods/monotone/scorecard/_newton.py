"""Ridge logistic regression with weights that are not negative, on terms that interpolate.

A row touches two nodes of a curve and four of a grid, so the sums run over nodes. Each term's
basis then turns them into sums over its weights, of which a row touches most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from fusewise.core._newton import Penalty, Problem
from fusewise.core._softmax import shared_slopes
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._compile import kernel
from fusewise.runtime._numerics import logistic

_CONVERGED = 0.1  # in summed log loss; the step that would gain less is still taken
# Newton's method takes the cube of the weights in time, so many terms go a few at a time.
_MOST_AT_ONCE, _BLOCK = 28, 6
_MOST_SWEEPS, _LEAST_SWEEP_GAIN = 6, 0.05  # the gain is in summed log loss, for each term


@dataclass(frozen=True)
class NodeTerm:
    """A part of the log odds: `basis @ weights` at the nodes, mixed in each row by `shares`."""

    nodes: Ints  # rows × nodes touched, ascending
    shares: Floats  # the same shape
    basis: Floats  # nodes × weights
    signed: Bools  # the weights that may be negative
    centre: Floats  # where the penalty pulls each weight
    precision: Floats  # how hard; 0 stands for the penalty that is searched for

    def take(self, rows: Ints) -> "NodeTerm":
        return replace(self, nodes=self.nodes.take(rows, 0), shares=self.shares.take(rows, 0))

    def penalty(self, searched: float) -> Floats:
        return np.where(self.precision, self.precision, searched)

    def log_odds(self, weights: Floats) -> Floats:
        return np.einsum("ij,ij->i", (self.basis @ weights).take(self.nodes), self.shares)


def log_losses(log_odds: Floats, y: Bools) -> Floats:
    wrong = np.where(y, -log_odds, log_odds)
    return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))


def fit_terms(
    terms: Sequence[NodeTerm],
    y: Bools,
    weight: Floats,
    start: Sequence[Floats],
    penalties: Sequence[float],
) -> list[Floats]:
    """Each term's most probable weights. The first term is the intercept.

    Many terms are fitted in sweeps. Each scales all of them at once, which settles how sources
    that say much the same share the work, and then takes a step in each block of a few.
    """
    if len(terms) <= _MOST_AT_ONCE:
        return NodeRegression(terms, y, weight).fitted(start, penalties)
    weights, last = list(start), np.inf
    for _ in range(_MOST_SWEEPS):
        weights, parts = _scaled(terms, y, weight, weights, penalties)
        total = parts.sum(axis=0)
        for first in range(0, len(terms), _BLOCK):
            block = slice(first, first + _BLOCK)
            total -= parts[block].sum(axis=0)
            problem = NodeRegression(terms[block], y, weight, total)
            weights[block] = problem.fitted(weights[block], penalties[block], steps=1)
            total = problem.log_odds(np.concatenate(weights[block]))
        loss = float(weight @ log_losses(total, y))
        loss += _joined(terms, penalties).cost(np.hstack(weights))
        if last - loss < _LEAST_SWEEP_GAIN * len(terms):
            break
        last = loss
    return weights


def _scaled(
    terms: Sequence[NodeTerm],
    y: Bools,
    weight: Floats,
    weights: list[Floats],
    penalties: Sequence[float],
) -> tuple[list[Floats], Floats]:
    """Each term's weights times the best factor, and the log odds from each as terms × rows."""
    parts = np.array([term.log_odds(w) for term, w in zip(terms, weights, strict=True)])
    # The intercept moves by its own weight, and the penalties are quadratic in the factors.
    pulls = [t.penalty(p) * w for t, p, w in zip(terms, penalties, weights, strict=True)][1:]
    precision = np.array([p @ w for p, w in zip(pulls, weights[1:], strict=True)]) + 1e-6
    centre = np.array([p @ t.centre for p, t in zip(pulls, terms[1:], strict=True)]) / precision
    penalty = Penalty(
        np.append(precision, terms[0].precision),
        np.append(centre, terms[0].centre),
        np.append(np.zeros(len(centre)), -np.inf),
    )
    start = np.append(np.ones(len(centre)), weights[0])
    found, _ = shared_slopes(parts[1:, None], y * 1, weight).solve(start, penalty, tolerance=2.0)
    parts[0] = found[-1]
    parts[1:] *= found[:-1, None]
    return [found[-1:], *map(np.multiply, weights[1:], found)], parts


def _joined(terms: Sequence[NodeTerm], penalties: Sequence[float]) -> Penalty:
    return Penalty(
        np.concatenate([t.penalty(p) for t, p in zip(terms, penalties, strict=True)]),
        np.concatenate([term.centre for term in terms]),
        np.concatenate([np.where(term.signed, -np.inf, 0) for term in terms]),
    )


class NodeRegression(Problem):
    """The rows of some terms, with their labels and the log odds from all other terms."""

    def __init__(
        self, terms: Sequence[NodeTerm], y: Bools, weight: Floats, offset: Floats | float = 0.0
    ) -> None:
        self.terms, self.y, self.weight, self.offset = terms, y, weight, offset
        self._nodes = _runs([len(term.basis) for term in terms])
        self._weights = _runs([len(term.centre) for term in terms])
        self._blocks = list(zip(terms, self._nodes, self._weights, strict=True))

    @cached_property
    def _design(self) -> csr_array:
        nodes = np.hstack([term.nodes + run.start for term, run, _ in self._blocks])
        shares = np.hstack([term.shares for term in self.terms])
        starts = np.arange(0, nodes.size + 1, nodes.shape[1])
        shape = len(nodes), self._nodes[-1].stop
        return csr_array((shares.ravel(), nodes.ravel(), starts), shape)

    def fitted(
        self, start: Sequence[Floats], penalties: Sequence[float], steps: int = 50
    ) -> list[Floats]:
        penalty = _joined(self.terms, penalties)
        weights, _ = self.solve(np.concatenate(start), penalty, steps, _CONVERGED)
        return [weights[run] for run in self._weights]

    def log_odds(self, weights: Floats) -> Floats:
        heights = np.concatenate([term.basis @ weights[run] for term, _, run in self._blocks])
        return self._design @ heights + self.offset

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        log_odds = self.log_odds(weights)
        return float(self.weight @ log_losses(log_odds, self.y)), logistic(log_odds)

    def gradient(self, proba: Floats) -> Floats:
        slopes = self._design.T @ (self.weight * (proba - self.y))
        return np.concatenate([slopes[run] @ term.basis for term, run, _ in self._blocks])

    def hessian(self, proba: Floats) -> Floats:
        design, shape = self._design, (len(proba), -1)
        upper = _upper_gram(
            design.indices.reshape(shape).astype(np.uint32),
            design.data.reshape(shape),
            self.weight * proba * (1 - proba),
            design.shape[1],
        )
        gram = upper + upper.T
        half = np.vstack([term.basis.T @ gram[run] for term, run, _ in self._blocks])
        return np.vstack([term.basis.T @ half[:, run].T for term, run, _ in self._blocks])


def _runs(lengths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *lengths]).tolist())]


@kernel
def _upper_gram(nodes: Ints, shares: Floats, curvature: Floats, n_nodes: int) -> Floats:
    """A matrix that, added to its transpose, is design.T @ diag(curvature) @ design."""
    gram = np.zeros((n_nodes, n_nodes))
    for row in range(len(nodes)):
        touched, share = nodes[row], shares[row]
        for first in range(len(touched)):
            line, scaled = gram[touched[first]], curvature[row] * share[first]
            line[touched[first]] += scaled * share[first] / 2
            for second in range(first):
                line[touched[second]] += scaled * share[second]
    return gram
