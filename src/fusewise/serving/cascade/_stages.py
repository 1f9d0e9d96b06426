"""The stages of a cascade: what the first few sources foretell of the fusion's decision."""

from dataclasses import dataclass
from functools import reduce
from typing import Annotated

import numpy as np

from fusewise.methods.stacking._model import Stack
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._numerics import logistic

LEVELS = logistic(np.linspace(-7, 7, 41))  # close together at the ends, where cut-offs lie


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Takes a source whose scores are no probabilities to their ranks among the fit's rows."""

    source: Annotated[int, Shaped("", 0, "sources")]
    levels: Annotated[Floats, Shaped("levels", 0, 1)]
    knots: Annotated[Floats, Shaped("levels classes")]

    def ranks(self, scores: Floats) -> Floats:
        pairs = zip(scores.T, self.knots.T, strict=True)
        return np.column_stack([np.interp(column, knots, self.levels) for column, knots in pairs])


def stage_inputs(scores: Floats, quantiles: tuple[Quantiles, ...]) -> Floats:
    """The fusion's scores as probabilities, in which an absent source favours no class."""
    inputs = scores.clip(0, 1)
    for each in quantiles:
        inputs[:, each.source] = each.ranks(scores[:, each.source])
    return np.where(np.isnan(scores), 1 / scores.shape[2], inputs)


@dataclass(frozen=True, eq=False)
class Stages:
    """Each of the `stacks` has heard a longer start of the `order`. The fusion hears all of it."""

    order: Annotated[Ints, Shaped("asked", 0, "sources")]
    costs: Annotated[Floats, Shaped("sources", 0)]
    stacks: tuple[Stack, ...]
    worth: Annotated[Floats, Shaped("classes", 0)]  # of keeping one decision of each class
    may_be_absent: Annotated[Bools, Shaped("sources")]  # often enough for the stacks to know it
    quantiles: tuple[Quantiles, ...] = ()

    def __post_init__(self) -> None:
        follow_order = all(
            np.array_equal(stack.selected, self.order[: len(stack.selected)])
            for stack in self.stacks
        )
        rise = (np.diff(self.depths, prepend=0) > 0).all()
        if not (follow_order and rise and len(set(self.order)) == len(self.order)):
            raise ValueError("the stages do not follow the order of the sources")

    @property
    def depths(self) -> Ints:
        """How many sources each stage has heard, the fusion last."""
        return np.array([*(len(stack.selected) for stack in self.stacks), len(self.order)])

    @property
    def spent(self) -> Floats:
        """The cost of a row that stops at each stage."""
        return np.cumsum(self.costs[self.order])[self.depths - 1]

    def cost_of(self, asked: Bools) -> Floats:
        """Each row's, from rows × sources."""
        return reduce(np.add, (asked * self.costs).T)

    def share_of(self, cost: float) -> float:
        """As a share of what it costs to ask every source."""
        return float(cost / self.costs.sum()) if self.costs.any() else 1.0

    def offer(self, stage: int, scores: Floats) -> tuple[Ints, Floats]:
        """A stage's guess at each row's decision, and the price above which the row stops there.

        That price is the worth of the decisions that stopping is expected to change, over the
        next stage's share of the cost. It is infinite if the next stage is free, or if a source
        is absent whose absence the stage has not learned.
        """
        stack, step = self.stacks[stage], np.diff(self.spent)[stage]
        stakes = stack.predict(stage_inputs(scores, self.quantiles)) * self.worth
        guess = stakes.argmax(axis=1)
        if step == 0:
            return guess, np.full(len(scores), np.inf)
        stakes[np.arange(len(scores)), guess] = 0
        price = reduce(np.add, stakes.T) / self.share_of(step)
        needed = stack.selected[~self.may_be_absent[stack.selected]]
        return guess, np.where(np.isnan(scores[:, needed, 0]).any(axis=1), np.inf, price)

    def offers(self, scores: Floats, decided: Ints) -> tuple[Ints, Floats]:
        """`offer` as rows × stages. The last is the fusion, which `decided`, and stops any row."""
        found = [self.offer(stage, scores) for stage in range(len(self.stacks))]
        guesses, prices = zip(*found, (decided, np.full(len(scores), -np.inf)), strict=True)
        return np.column_stack(guesses), np.column_stack(prices)


def stops(prices: Floats, price: float) -> Ints:
    """The stage at which each row stops, from the prices of `Stages.offers`."""
    return (prices < price).argmax(axis=1)
