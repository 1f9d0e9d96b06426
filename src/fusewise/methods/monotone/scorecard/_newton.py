"""Ridge logistic regression with weights that are not negative, on terms that interpolate.

A row touches two nodes of a curve and four of a grid, so the sums run over nodes. Each term's
basis then turns them into sums over its weights, of which a row touches most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.special import expit

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._compile import kernel

_CONVERGED = 0.1  # in summed log loss; the step that would gain less is still taken
_SMALL_GAIN = 0.02  # as a share of the loss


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

    def log_odds(self, weights: Floats) -> Floats:
        return np.einsum("ij,ij->i", (self.basis @ weights).take(self.nodes), self.shares)


def log_losses(log_odds: Floats, y: Bools) -> Floats:
    wrong = np.where(y, -log_odds, log_odds)
    return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))


class NodeRegression:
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

    def solve(self, start: Sequence[Floats], penalties: Sequence[float]) -> list[Floats]:
        """Each term's most probable weights, by Newton's method."""
        signed = np.concatenate([term.signed for term in self.terms])
        centre = np.concatenate([term.centre for term in self.terms])
        pulls = zip(self.terms, penalties, strict=True)
        precision = np.concatenate([np.where(t.precision, t.precision, p) for t, p in pulls])

        def evaluate(at: Floats) -> tuple[float, Floats]:
            heights = np.concatenate([term.basis @ at[run] for term, _, run in self._blocks])
            log_odds = self._design @ heights + self.offset
            loss = self.weight @ log_losses(log_odds, self.y)
            return loss + precision @ (at - centre) ** 2 / 2, log_odds

        weights = np.concatenate(start)
        loss, log_odds = evaluate(weights)
        is_near = False
        for _ in range(50):
            proba = expit(log_odds)
            slopes = self._design.T @ (self.weight * (proba - self.y))
            gradient = np.concatenate([slopes[run] @ term.basis for term, run, _ in self._blocks])
            gradient += precision * (weights - centre)
            if not is_near:
                hessian = self._hessian(proba)
                hessian[np.diag_indices_from(hessian)] += precision
            free = signed | (weights > 0)
            step = bounded_minimum(hessian, hessian @ weights - gradient, signed, free) - weights
            for halvings in range(30):
                moved = weights + step / 2**halvings
                lower, log_odds = evaluate(moved)
                if lower <= loss:
                    break
            # After a small gain the Hessian, which is most of the work, can serve once more.
            is_near = not is_near and loss - lower < _SMALL_GAIN * loss
            weights, loss = moved, lower
            if -gradient @ step < 2 * _CONVERGED:
                break
        return [weights[run] for run in self._weights]

    def _hessian(self, proba: Floats) -> Floats:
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


def bounded_minimum(matrix: Floats, target: Floats, signed: Bools, free: Bools) -> Floats:
    """The x that minimises x·matrix·x / 2 - target·x, and is negative only where `signed`.

    By block principal pivoting (Júdice and Pires 1994), from a guess at which x are `free` of 0.
    """
    free, fewest, chances = free.copy(), len(free) + 1, 0
    for _ in range(10 * len(free)):
        rows, x = matrix[free], np.zeros(len(free))
        root = cho_factor(rows[:, free], overwrite_a=True, check_finite=False)
        x[free] = cho_solve(root, target[free], check_finite=False)
        wrong = np.flatnonzero(~signed & np.where(free, x < 0, x[free] @ rows < target - 1e-7))
        if len(wrong) == 0:
            break
        if len(wrong) < fewest:
            fewest, chances = len(wrong), 10
        chances -= 1
        free[wrong if chances >= 0 else wrong[-1]] ^= True  # one at a time cannot cycle
    return np.where(signed, x, np.maximum(x, 0))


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
