"""The few sources that blend best, found with the quick blend."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fusewise.core._aiming import best_once_aimed, is_searched
from fusewise.core._calibration import fit_maps, on_own_scale
from fusewise.core._model import Takes
from fusewise.core._probe import probe_of, rows_to_analyse, task_features
from fusewise.core._sample import Sample
from fusewise.data._scales import mapped
from fusewise.runtime._arrays import Bools
from fusewise.runtime._errors import InputError
from fusewise.scoring._metric import Metric

_SPARE = 2  # sources added beyond the limit, since an early choice may prove needless


def with_best_sources(sample: Sample, most: Any, metric: Metric, rises: Bools) -> Sample:
    """The rows of at most so many sources, or of all for None."""
    if most is None:
        return sample
    if not isinstance(most, Integral) or int(most) < 1:
        raise InputError(f"--max-sources (max_sources) is {most!r}. Give a whole number from 1.")
    if not sample.labelled:
        raise InputError("--max-sources (max_sources) chooses by the labels. Give training rows.")
    if sample.n_sources <= int(most):
        return sample
    part = sample.thinned(rows_to_analyse(sample.n_sources, sample.n_classes))
    maps = fit_maps(part, on_own_scale(part.task.layout, True), Takes(), rises)
    part = replace(part, scores=mapped(part.scores, maps, part.positive))
    return sample.keeping(_best_sources(part, int(most), metric))


def _best_sources(sample: Sample, most: int, metric: Metric) -> list[int]:
    """Add sources in turn, and then drop those that are missed least."""
    probe = probe_of(task_features(sample), sample.truth, sample.weight)
    first = best_once_aimed(sample, metric, probe.ranked()[0][0])
    # The quick blend knows nothing of such a metric, so it may not drop the best source for it.
    pinned = first if is_searched(metric, sample) else None
    order, blends = probe.forward(first, range(1, min(most + _SPARE, sample.n_sources) + 1))
    kept, blend = order, blends[-1]
    while len(kept) > most:
        subsets = [[each for each in kept if each != gone] for gone in kept if gone != pinned]
        fits = [probe.fit(subset, blend) for subset in subsets]
        best = int(np.argmin([probe.loss(fit) for fit in fits]))
        kept, blend = subsets[best], fits[best]
    return sorted(kept if probe.loss(blend) < probe.loss(blends[most - 1]) else order[:most])
