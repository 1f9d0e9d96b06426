"""Newton's method, for a convex loss with a Gaussian prior and least weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fusewise.runtime._arrays import Floats, Ints

_SMALL_GAIN = 0.02  # as a share of the loss
_MOST_HALVINGS = 40


class Prior(Protocol):
    """What Newton's method needs of a `Penalty`."""

    def cost(self, weights: Floats) -> float: ...

    def step(self, weights: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, float]: ...


@dataclass(frozen=True)
class Penalty:
    """A Gaussian prior, whose `precision` is a matrix or its diagonal, and least weights."""

    precision: Floats
    centre: Floats | float = 0.0
    floor: Floats | None = None  # minus infinity for a weight that has none

    @property
    def matrix(self) -> Floats:
        return self.precision if self.precision.ndim == 2 else np.diag(self.precision)

    def cost(self, weights: Floats) -> float:
        return float(self._slope(weights) @ (weights - self.centre) / 2)

    def added(self, weights: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, Floats]:
        """A loss's gradient and Hessian, with the penalty's."""
        return gradient + self._slope(weights), hessian + self.matrix

    def step(self, weights: Floats, gradient: Floats, hessian: Floats) -> tuple[Floats, float]:
        """The step to the least of a loss's quadratic model with the penalty, and its gain."""
        gradient, hessian = self.added(weights, gradient, hessian)
        if self.floor is None:
            step = -_solved(hessian, gradient)
        else:
            step = bounded_step(gradient, hessian, self.floor - weights)
        return step, float(-gradient @ step / 2)

    def _slope(self, weights: Floats) -> Floats:
        apart = weights - self.centre
        return self.precision @ apart if self.precision.ndim == 2 else self.precision * apart


class Problem:
    """A summed loss over training rows. Its derivatives are taken from what `evaluate` found."""

    def evaluate(self, weights: Floats) -> tuple[float, Any]:
        raise NotImplementedError

    def gradient(self, found: Any) -> Floats:
        raise NotImplementedError

    def hessian(self, found: Any) -> Floats:
        raise NotImplementedError

    def loss(self, weights: Floats, penalty: Penalty) -> tuple[float, Any]:
        """The loss with its penalty, and what `evaluate` found."""
        loss, found = self.evaluate(weights)
        return loss + penalty.cost(weights), found

    def solve(
        self, start: Floats, penalty: Prior, steps: int = 60, tolerance: float = 0.01
    ) -> tuple[Floats, Floats]:
        """The most probable weights, and the loss's Hessian near them.

        The first step that promises less than `tolerance` is the last.
        """
        weights, (loss, found) = start, self.evaluate(start)
        is_near = False
        for _ in range(steps):
            if not is_near:
                hessian = self.hessian(found)
            step, gain = penalty.step(weights, self.gradient(found), hessian)
            if gain < tolerance:
                return weights + step, hessian
            before = loss + penalty.cost(weights)
            for halvings in range(_MOST_HALVINGS):
                moved = weights + step / 2**halvings
                loss, found = self.evaluate(moved)
                after = loss + penalty.cost(moved)
                if after < before:
                    break
            # After a small gain the Hessian, which is most of the work, can serve once more.
            is_near = not is_near and before - after < _SMALL_GAIN * before
            weights = moved
        return weights, hessian


class InParts(Problem):
    """More rows than memory should hold at once: each pass makes every part's problem anew."""

    def __init__(self, part: Callable[[Ints], Problem], runs: list[Ints]) -> None:
        self._part, self._runs = part, runs

    def evaluate(self, weights: Floats) -> tuple[float, tuple[Floats, Floats]]:
        size = len(weights)
        total, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for part in map(self._part, self._runs):
            loss, found = part.evaluate(weights)
            total += loss
            gradient += part.gradient(found)
            hessian += part.hessian(found)
        return total, (gradient, hessian)

    def gradient(self, found: tuple[Floats, Floats]) -> Floats:
        return found[0]

    def hessian(self, found: tuple[Floats, Floats]) -> Floats:
        return found[1]


def in_parts(part: Callable[[Ints], Problem], rows: Ints, most: int) -> Problem:
    """The problem of all the `rows`, of which memory holds at `most` so many at a time."""
    if len(rows) <= most:
        return part(rows)
    return InParts(part, np.array_split(rows, -(-len(rows) // most)))


def bounded_step(gradient: Floats, hessian: Floats, least: Floats) -> Floats:
    """The x that minimises gradient·x + x·hessian·x / 2, and is nowhere below `least`.

    By block principal pivoting (Júdice and Pires 1994). The first guess is that what stands at
    its bound stays there, which makes it several times as fast as `scipy.optimize.nnls`.
    """
    free, fewest, chances = least < 0, len(least) + 1, 0
    for _ in range(10 * len(free)):
        rows, x = hessian[free], np.where(free, 0, least)
        x[free] = -_solved(rows[:, free], gradient[free] + rows @ x)
        wrong = np.flatnonzero(np.where(free, x < least, gradient + hessian @ x < -1e-7))
        if len(wrong) == 0:
            break
        if len(wrong) < fewest:
            fewest, chances = len(wrong), 10
        chances -= 1
        free[wrong if chances >= 0 else wrong[-1]] ^= True  # one at a time cannot cycle
    return np.maximum(x, least)


def _solved(matrix: Floats, target: Floats) -> Floats:
    """Overwrites `matrix`, which is symmetric and positive definite."""
    if len(target) == 0:
        return target
    root = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
    return cho_solve(root, target, check_finite=False)
