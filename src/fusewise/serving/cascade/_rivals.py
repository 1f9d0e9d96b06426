"""What a cascade has to beat: always asking the best source, or the best subset of its cost."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._sample import Sample
from fusewise.methods.stacking._model import Stack
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._thresholds import Cut
from fusewise.serving.cascade._order import SHORTLIST, loss_of, stack_of
from fusewise.serving.cascade._plan import Accuracy, Plan, Rival
from fusewise.serving.cascade._promise import count_by_price
from fusewise.serving.cascade._stages import stops

_WORTH_ADDING = 2.0  # in summed log loss; a useless source gains about as much by chance

Decide = Callable[[Floats], Ints]


class Judged(NamedTuple):
    """Labelled rows that no stage or rival has seen, with the cascade's `Stages.offers`."""

    inputs: Floats
    truth: Ints
    guesses: Ints
    prices: Floats
    groups: Ints


def measure_accuracy(
    plan: Plan, sample: Sample, deciding: Callable[[Stack], Decide], rows: Judged
) -> Accuracy:
    """The rivals are fitted and chosen on the labels of `sample`."""
    costs, n_rows = plan.stages.costs, len(rows.truth)
    singles = [stack_of(sample, [source]) for source in range(len(costs))]
    stacks = [*singles, _best_subset(sample, singles, costs, plan.mean_cost)]
    deciders = [deciding(stack) for stack in stacks]
    best = np.argmax([sample.weight @ (each(sample.scores) == sample.y) for each in deciders[:-1]])
    hits = np.array([decide(rows.inputs) == rows.truth for decide in deciders])
    by_stage = rows.guesses == rows.truth[:, None]
    ours = by_stage[np.arange(n_rows), stops(rows.prices, plan.price)]
    single, subset = (_rival(stacks[k].selected, hits[k], ours, rows.groups) for k in (best, -1))
    by_price = count_by_price(rows.prices, by_stage.astype(int), 2)[:, 1] / n_rows
    return Accuracy(n_rows, by_price, hits[:-1].mean(axis=1), single, subset, seen_in_fit=False)


def decider(stack: Stack, fusion: Fusion, inputs: Floats, decided: Ints) -> Decide:
    """Under a threshold, it flags as many of these rows as the fusion, so that the two compare."""
    cut, positive = fusion.cut, fusion.layout.positive
    if cut.threshold is not None:
        chances = stack.predict(inputs)[:, positive]
        cut = Cut(float(np.quantile(chances, np.mean(decided != positive))))
    return lambda scores: cut.decided(stack.predict(scores), positive)


def _best_subset(sample: Sample, singles: Sequence[Stack], costs: Floats, budget: float) -> Stack:
    """Forward selection by log loss, among the sources that the budget still allows."""
    budget *= 1 + 1e-9
    affordable = [stack for stack in singles if costs[stack.selected[0]] <= budget]
    ranked = sorted(affordable, key=lambda stack: loss_of(stack, sample))[:SHORTLIST]
    best, sources = ranked[0], [int(stack.selected[0]) for stack in ranked]
    while True:
        left = budget - costs[best.selected].sum()
        larger = [
            stack_of(sample, [*best.selected, source])
            for source in sources
            if source not in best.selected and costs[source] <= left
        ]
        tried = min(larger, key=lambda stack: loss_of(stack, sample), default=best)
        if (loss_of(best, sample) - loss_of(tried, sample)) * len(sample) < _WORTH_ADDING:
            return best
        best = tried


def _rival(sources: Ints, is_right: Bools, cascade_is_right: Bools, groups: Ints) -> Rival:
    lead = is_right.astype(float) - cascade_is_right
    by_unit = np.bincount(groups, lead - lead.mean())
    # One more row that differs keeps the interval from closing where none does.
    margin = 1.96 * np.sqrt(by_unit @ by_unit + 1) / len(lead)
    low, high = float(lead.mean() - margin), float(lead.mean() + margin)
    return Rival(sources, float(is_right.mean()), low, high)
