"""Weights for averaging candidates: each one's chance of being the best."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.methods._sample import Sample
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import LOG_LOSS
from fusewise.scoring._rows import row_log_losses

_RESAMPLES = 100
_DRAWS = 4000
_LEAST_WEIGHT = 0.05
# Prior log odds, in summed log loss. Among several flexible methods one will look good by luck, so
# the simple ones start ahead, as does the one that is most often best. A few hundred rows with a
# real gain outweigh this.
_HEAD_STARTS = {"best-single": 4.0, "greedy": 2.0, "stacking": 2.0}


def candidate_weights(
    sample: Sample, held_out: Mapping[str, Floats], metric: Metric, random_state: Any
) -> dict[str, float]:
    """From each candidate's out-of-fold probabilities: those with a real chance, heaviest first.

    Metrics on labels are too noisy to choose by, and good probabilities serve them best, so log
    loss stands in for them. For the same reason it has half the say under the other metrics.
    """
    metrics = [LOG_LOSS] if metric.on_labels or metric is LOG_LOSS else [LOG_LOSS, metric]
    metrics.sort(key=lambda each: each.name)
    random = check_random_state(random_state)
    chances = np.mean([_chances(sample, held_out, each, random) for each in metrics], axis=0)
    chances[chances < _LEAST_WEIGHT] = 0
    ranked = sorted(zip(held_out, chances / chances.sum(), strict=True), key=lambda pair: -pair[1])
    return {name: float(weight) for name, weight in ranked if weight > 0}


def hopeless(y: Ints, weight: Floats, held_out: Mapping[str, Floats], share: float) -> set[str]:
    """Those whose log loss, on this `share` of the rows, is two standard errors behind the best."""
    losses = np.array([weight * row_log_losses(y, proba) for proba in held_out.values()])
    losses -= _head_starts(held_out)[:, None] * share / len(y)
    behind = losses - losses[losses.sum(axis=1).argmin()]
    is_lost = behind.mean(axis=1) > 2 * behind.std(axis=1) / np.sqrt(len(y))
    return {name for name, lost in zip(held_out, is_lost, strict=True) if lost}


def _head_starts(names: Iterable[str]) -> Floats:
    return np.array([_HEAD_STARTS.get(name, 0.0) for name in names])


def _chances(
    sample: Sample, held_out: Mapping[str, Floats], metric: Metric, random: np.random.RandomState
) -> Floats:
    def losses(weight: Floats) -> list[float]:
        return [metric.loss(sample.y, each, weight, sample.positive) for each in held_out.values()]

    # The Bayesian bootstrap, over groups where there are any, tells how the losses vary together.
    unit = np.arange(len(sample))
    if sample.groups is not None:
        unit = np.unique(sample.groups, return_inverse=True)[1]
    resampled = np.array(
        [
            losses(sample.weight * random.exponential(size=unit.max() + 1)[unit])
            for _ in range(_RESAMPLES)
        ]
    )
    spread = (resampled - resampled.mean(axis=0)) / np.sqrt(_RESAMPLES - 1)
    drawn = losses(sample.weight) + random.standard_normal((_DRAWS, _RESAMPLES)) @ spread
    if metric is LOG_LOSS:
        drawn -= _head_starts(held_out) / len(sample)
    return np.bincount(drawn.round(12).argmin(axis=1), minlength=len(held_out)) / _DRAWS
