"""A whole `Fusion` on tensors: its checks, its sources' scales, its model and its cut."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core.audit._repairs import Repairs
from fusewise.data._checks import NOTABLE_GAP
from fusewise.data._scales import ROUNDING, ScaleMap
from fusewise.runtime._tensor import (
    NotExportableError,
    Tensor,
    absolute,
    interpolate,
    sigmoid,
    softmax,
    stack,
    trace,
    two_classes,
    where,
)

_LARGEST = np.finfo(float).max
_FAR, _TINY = 1e200, 1e-300


@dataclass(frozen=True)
class Traced:
    """A row that Python would refuse gets NaN for its probabilities and its decision."""

    scores: Tensor  # by source for two classes, and else sources × classes
    proba: Tensor
    decision: Tensor | None  # a class's position, if there is a cut


def traced(fusion: Fusion, other_class: Collection[str]) -> Traced:
    """The sources in `other_class` score the class that is not positive, as in their files."""
    layout = fusion.layout
    if "ranks" in layout.scales:
        raise NotExportableError("its sources' ranks, which depend on the other rows")
    if layout.coarse:
        raise NotExportableError("its coarse classes")
    is_lone = len(layout.classes) == 2
    if is_lone and not layout.known.all():
        raise NotExportableError("a source that knows one class only")
    given = Tensor("Input", (), layout.known.shape[: 1 if is_lone else 2])
    read = [
        _source(fusion, source, given[source], name in other_class)
        for source, name in enumerate(layout.sources)
    ]
    scores, present, faults = (stack(parts) for parts in zip(*read, strict=True))
    present = present.named("present")
    if not fusion.takes.absent:
        faults = faults + (1 - present)
    is_usable = faults.sum().named("faults") <= 0
    proba = trace(fusion.model, scores, present)
    decision = _decided(fusion, proba)
    return Traced(
        given,
        where(is_usable, proba, np.nan),
        None if decision is None else where(is_usable, decision, np.nan),
    )


def _source(
    fusion: Fusion, source: int, given: Tensor, is_other_class: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The scores as the model takes them, 1 if they are present, and their number of faults."""
    layout, scale = fusion.layout, fusion.layout.scales[source]
    known = layout.known[source]
    given = given[np.flatnonzero(known)] if given.shape else given[None]
    # False for NULL and for NaN, also where NaN counts as the greatest number.
    is_number = 0 - absolute(given) <= 0
    values = where(is_number, given, 0.5)
    counts = where(is_number, 1, 0)
    is_bounded = scale != "logits" and not fusion.on_own_scale[source]
    reach = 0.5 + ROUNDING if is_bounded else _LARGEST
    faults = where(absolute(values - 0.5) <= reach, 0, 1).sum()
    if given.shape != (1,):
        faults = faults + (counts.max() - counts.min())
    values = values.clip(*((0, 1) if is_bounded else (-_FAR, _FAR)))
    maps = [each for each in fusion.maps if each.source == source]
    repairs = fusion.repairs or Repairs()
    steps = [step for step in repairs.steps if step.source == source]
    if len(known) == 2:
        present, score = counts[0], sigmoid(values[0]) if scale == "logits" else values[0]
        if is_other_class:
            score = 1 - score
        for step in steps:
            for code in step.codes:
                present = where(absolute(score - code) > 0, present, 0)
            if step.pivot is not None:
                score = step.pivot - score
        score = where(absolute(score) < _TINY, 0, score)  # which could underflow
        for each in maps:
            score = _mapped(each, score)
        return two_classes(score.named("score"), layout.positive), present, faults
    if scale == "logits":
        values = softmax(values)
    for step in steps:
        if step.pivot is not None:
            values = step.pivot - values
    if repairs.sums_to_one is not None and repairs.sums_to_one[source]:
        gap = where(values.sum() > 0, absolute(values.sum() - 1), 0)
        faults = faults + where(gap > 2 * NOTABLE_GAP, counts[0], 0)
    if fusion.takes.rescale and (steps or scale != "logits"):
        values = where(values.sum() > 0, values, 1)
        values = values / values.sum()
    scores = values @ np.eye(len(known))[known]
    for step in steps:
        if step.order is not None:
            scores = scores[step.order]
    for each in maps:
        scores = _mapped(each, scores)
    return scores, counts[0], faults


def _mapped(scale: ScaleMap, score: Tensor) -> Tensor:
    if len(scale.knots) == 0:
        return 1 - score
    x, knots, heights = score if scale.rises else 0 - score, scale.knots, scale.log_odds
    beyond = (x - x.clip(knots[0], knots[-1])) * (np.ptp(heights) / np.ptp(knots))
    return sigmoid((interpolate(x, knots, heights) + beyond).clip(-scale.surest, scale.surest))


def _decided(fusion: Fusion, proba: Tensor) -> Tensor | None:
    cut, positive = fusion.cut, fusion.layout.positive
    if cut.threshold is not None:
        return where(proba[positive] > cut.threshold, positive, 1 - positive)
    if cut.boosts is None:
        return None
    boosted, n_classes = proba * cut.boosts, len(cut.boosts)
    return where(boosted >= boosted.max(), np.arange(n_classes), n_classes).min()
