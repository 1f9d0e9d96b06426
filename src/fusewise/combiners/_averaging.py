"""Weights for averaging candidates: each one's chance of being the best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fusewise.combiners._sample import Sample
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metrics import METRICS, row_log_losses

_RESAMPLES = 100
_DRAWS = 4000
_LEAST_WEIGHT = 0.05


def candidate_weights(
    sample: Sample, held_out: Sequence[Floats], metric: str, random_state: Any
) -> Floats:
    """From each candidate's out-of-fold probabilities. Those with hardly a chance get 0.

    Metrics on labels are too noisy to choose by, and good probabilities serve them best, so log
    loss stands in for them. For the same reason it has half the say under the other metrics.
    """
    names = {"log_loss"} if METRICS[metric].on_labels else {"log_loss", metric}
    random = check_random_state(random_state)
    chances = np.mean([_chances(sample, held_out, name, random) for name in sorted(names)], axis=0)
    chances[chances < _LEAST_WEIGHT] = 0
    return chances / chances.sum()


def hopeless(y: Ints, weight: Floats, held_out: Mapping[str, Floats]) -> set[str]:
    """The candidates whose log loss so far is more than two standard errors behind the best."""
    losses = np.array([weight * row_log_losses(y, proba) for proba in held_out.values()])
    behind = losses - losses[losses.sum(axis=1).argmin()]
    is_lost = behind.mean(axis=1) > 2 * behind.std(axis=1) / np.sqrt(len(y))
    return {name for name, lost in zip(held_out, is_lost, strict=True) if lost}


def _chances(
    sample: Sample, held_out: Sequence[Floats], metric: str, random: np.random.RandomState
) -> Floats:
    def losses(weight: Floats) -> list[float]:
        return [METRICS[metric].loss(sample.y, each, weight, sample.positive) for each in held_out]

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
    return np.bincount(drawn.round(12).argmin(axis=1), minlength=len(held_out)) / _DRAWS
