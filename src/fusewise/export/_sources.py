"""`Fusion.arranged` and `Fusion.scores` on tensors: the sources' checks, repairs and scales."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core.audit._repairs import Repair, Repairs
from fusewise.data._checks import NOTABLE_GAP
from fusewise.data._scales import ROUNDING, ScaleMap
from fusewise.runtime._errors import quoted, say
from fusewise.runtime._tensor import (
    NotExportableError,
    Tensor,
    absolute,
    interpolate,
    sigmoid,
    softmax,
    stack,
    two_classes,
    where,
)

_LARGEST = np.finfo(float).max
_FAR, _TINY = 1e200, 1e-300


class Read(NamedTuple):
    """Scores as the model takes them, 1 where they are present, and their number of faults."""

    scores: Tensor
    present: Tensor
    faults: Tensor


class Forms(NamedTuple):
    """How sources of two classes came in training, by name."""

    turned: Collection[str]  # as one column for the class that is not positive
    paired: Collection[str]  # as a column for each class


def input_of(fusion: Fusion) -> Tensor:
    """By source where each gives one number, and else sources × outputs."""
    layout = fusion.layout
    if "ranks" in layout.scales:
        raise NotExportableError("its sources' ranks, which depend on the other rows")
    if layout.coarse:
        raise NotExportableError("its coarse classes")
    is_lone = len(layout.classes) == 1 + fusion.task.has_rivals
    if is_lone and not layout.known.all():
        raise NotExportableError("a source that knows one class only")
    return Tensor("Input", (), layout.known.shape[: 1 if is_lone else 2])


def read_sources(fusion: Fusion, given: Tensor, forms: Forms) -> Read:
    repairs = fusion.repairs or Repairs()
    each = [_source(fusion, repairs, forms, source, row) for source, row in enumerate(given)]
    scores, present, faults = (stack(parts) for parts in zip(*each, strict=True))
    if repairs.limits is not None:
        numbers, (low, high) = scores[:, 0], repairs.limits.T
        is_within = where(numbers >= low, where(numbers <= high, present, 0), 0)
        present = where(is_within.sum() > 0, is_within, present)
    present = present.named("present")
    if not fusion.takes.absent:
        faults = faults + (1 - present)
    return Read(scores, present, faults.sum().named("faults"))


def _source(fusion: Fusion, repairs: Repairs, forms: Forms, source: int, given: Tensor) -> Read:
    layout, task, name = fusion.layout, fusion.task, fusion.layout.sources[source]
    known, is_logit = layout.known[source], layout.scales[source] == "logits"
    values, present, faults = _numbers(given[np.flatnonzero(known)] if given.shape else given[None])
    if is_logit:
        values = softmax(values) if given.shape else sigmoid(values)
    if name in forms.turned:
        values = 1 - values
    if given.shape and not task.has_chances:  # the probabilities of grades
        faults = faults + _count_outside(values)
        present = where(values.sum() > 0, present, 0)
        values = _summing_to_one(values.clip(0, 1))
    steps = [step for step in repairs.steps if step.source == source]
    for step in steps:
        values, present = _repaired(step, values, present, known)
    if len(known) > 1 and not fusion.on_own_scale[source]:
        faults = faults + present * _count_outside(values)
        values = values.clip(0, 1)
    if given.shape and repairs.sums_to_one is not None and repairs.sums_to_one[source]:
        gap = where(values.sum() > 0, absolute(values.sum() - 1), 0)
        faults = faults + where(gap > 2 * NOTABLE_GAP, present, 0)
    maps = [each for each in fusion.maps if each.source == source]
    if given.shape:
        if task.has_rivals and fusion.takes.rescale:
            values = _summing_to_one(values)
        values = values @ np.eye(len(known))[known]
    else:
        values = where(absolute(values) < _TINY, 0, values)[0]  # which could underflow
    for scale in maps:
        if len(scale.knots) and name in forms.paired:
            say(f"The export takes {quoted([name])} as its positive class's column less the other.")
            values = (values + 1) / 2  # which is `lone_score`
        values = _mapped(scale, values)
    if not given.shape:
        values = values.named("score")
        values = two_classes(values, layout.positive) if task.has_rivals else values[None]
    return Read(values, present, faults)


def _numbers(given: Tensor) -> Read:
    """Infinity is a fault, and so is a source that is absent for only some of its outputs."""
    # False for NULL and for NaN, also where NaN counts as the greatest number.
    is_number = 0 - absolute(given) <= 0
    values, counts = where(is_number, given, 0.5), where(is_number, 1, 0)
    faults = where(absolute(values) <= _LARGEST, 0, 1).sum()
    if given.shape != (1,):
        faults = faults + (counts.max() - counts.min())
    return Read(values.clip(-_FAR, _FAR), counts[0], faults)


def _repaired(
    step: Repair, values: Tensor, present: Tensor, known: np.ndarray
) -> tuple[Tensor, Tensor]:
    """`values` are one number, or those of the `known` outputs."""
    place = np.cumsum(known) - 1 if values.shape != (1,) else np.zeros(len(known), int)
    if step.ignored:
        present = where(present > 0, 0, 0)
    for code in step.codes:
        present = where(absolute(values[place[step.column]] - code) > 0, present, 0)
    if step.pivot is not None:
        values = step.pivot - values
    if step.order is not None:
        values = values[place[step.order[known]]]
    return values, present


def _count_outside(values: Tensor) -> Tensor:
    return where(absolute(values - 0.5) <= 0.5 + ROUNDING, 0, 1).sum()


def _summing_to_one(values: Tensor) -> Tensor:
    values = where(values.sum() > 0, values, 1)
    return values / values.sum()


def _mapped(scale: ScaleMap, score: Tensor) -> Tensor:
    if len(scale.knots) == 0:
        return 1 - score
    x, knots, heights = score if scale.rises else 0 - score, scale.knots, scale.log_odds
    beyond = (x - x.clip(knots[0], knots[-1])) * (np.ptp(heights) / np.ptp(knots))
    return sigmoid((interpolate(x, knots, heights) + beyond).clip(-scale.surest, scale.surest))
