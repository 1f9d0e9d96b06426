"""Choosing the order of the sources, and fitting a stage to each start of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusewise.core._sample import Sample
from fusewise.methods.stacking._fit import fit_stack
from fusewise.methods.stacking._model import Stack
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._progress import progress

# Beyond so many sources, only the most promising are tried again, and stages add several at once.
SHORTLIST = 12


def stack_of(sample: Sample, sources: Sequence[int]) -> Stack:
    """Stacking on some of the sources, which takes the scores of all."""
    return replace(fit_stack(sample.of_sources(sources)), selected=np.array(sources))


def loss_of(stack: Stack, sample: Sample) -> float:
    right = stack.predict(sample.scores)[np.arange(len(sample)), sample.y]
    return float(-sample.weight @ np.log(right.clip(1e-12)) / len(sample))


def ordered_stacks(
    sample: Sample, costs: Floats, sources: Sequence[int]
) -> tuple[Ints, tuple[Stack, ...]]:
    """Add, each time, the source with the largest fall in log loss for its cost; free ones first.

    The truth of `sample` is the fusion's decision. The last stage is the fusion, and has no stack.
    """
    order: list[int] = []
    stacks: list[Stack] = []
    falls: dict[int, float] = {}
    left = list(sources)
    loss = float(-sample.weight @ np.log(sample.prior[sample.y]) / len(sample))

    def merit(source: int) -> tuple[bool, float, float]:
        fall, cost = max(falls[source], 0), costs[source]
        return cost == 0, fall / (cost or 1), -cost

    with progress("Ordering the sources", min(len(left) - 1, SHORTLIST)) as advance:
        while len(left) > 1 and len(order) < SHORTLIST:
            tried = left[:SHORTLIST] if order else left
            fits = {source: stack_of(sample, [*order, source]) for source in tried}
            falls |= {source: loss - loss_of(fit, sample) for source, fit in fits.items()}
            best = max(fits, key=merit)
            order.append(best)
            stacks.append(fits[best])
            loss -= falls[best]
            left = sorted(set(left) - {best}, key=merit, reverse=True)
            advance()
    order += left
    depth = SHORTLIST
    while (depth := depth * 3 // 2) < len(order):
        stacks.append(stack_of(sample, order[:depth]))
    return np.array(order), tuple(stacks)
