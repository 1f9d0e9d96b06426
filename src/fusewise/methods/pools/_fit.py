"""What the pools learn: ranks, the order of the sources, and greedy weights."""

from collections.abc import Callable

import numpy as np

from fusewise.core._sample import Sample
from fusewise.methods.pools._model import BestSource, MeanRank, Ranks
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import LOG_LOSS
from fusewise.scoring._rows import PROBABILITY_FLOOR

_MOST_KNOTS = 20_000


def fit_best_source(sample: Sample, metric: Metric) -> BestSource:
    order = ranked_sources(sample, metric)
    return BestSource(prior=sample.prior, weights=np.eye(sample.n_sources)[order[0]], order=order)


def fit_ranks(sample: Sample, weights: Floats) -> MeanRank:
    scored = sample.scored_classes
    knots = tuple(
        _ranks(sample.scores[:, source, code], sample.weight)
        for source in range(sample.n_sources)
        for code in scored
    )
    return MeanRank(prior=sample.prior, weights=weights, scored=scored, knots=knots)


def _ranks(column: Floats, weight: Floats) -> Ranks:
    """Ties count half."""
    present = ~np.isnan(column)
    if not present.any():
        return Ranks(np.zeros(1), np.full(1, 0.5))
    values, level = np.unique(column[present], return_inverse=True)
    mass = np.bincount(level, weight[present])
    ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
    kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_KNOTS)).round().astype(int)
    return Ranks(values[kept], ranks[kept])


def filled(sample: Sample) -> Floats:
    """The scores with the class prior in place of absent sources."""
    absent = np.isnan(sample.scores)
    return np.where(absent, sample.prior, sample.scores) if absent.any() else sample.scores


def ranked_sources(sample: Sample, metric: Metric) -> Ints:
    """The sources, best first; log loss settles ties."""
    sources = filled(sample).swapaxes(0, 1)
    losses = [
        [by.loss(sample.y, each, sample.weight, sample.positive) for each in sources]
        for by in ([metric] if metric is LOG_LOSS else [metric, LOG_LOSS])
    ]
    return np.lexsort(np.round(losses[::-1], 12))


def greedy_weights(sample: Sample, metric: Metric, n_rounds: int) -> Floats:
    """Ensemble selection with replacement (Caruana et al. 2004), stopped at its best round."""
    order = ranked_sources(sample, metric)  # a tie goes to the better source, wherever it stands
    sources, loss = _candidates(sample, metric)
    total, counts = np.zeros_like(sources[0]), np.zeros(sample.n_sources)
    least, weights = np.inf, counts
    for size in range(1, n_rounds + 1):
        losses = np.round([loss((total + sources[source]) / size) for source in order], 12)
        chosen = order[losses.argmin()]
        total += sources[chosen]
        counts[chosen] += 1
        if losses.min() < least:
            least, weights = losses.min(), counts / size
    return weights


def _candidates(sample: Sample, metric: Metric) -> tuple[Floats, Callable[[Floats], float]]:
    """What to average for each source, and the loss of such an average."""
    scores, share = filled(sample), sample.weight / len(sample)
    if metric is LOG_LOSS:  # only the true class matters
        truth = np.ascontiguousarray(scores[np.arange(len(sample)), :, sample.y].T)
        return truth, lambda mean: -float(share @ np.log(np.maximum(mean, PROBABILITY_FLOOR)))
    return (
        np.ascontiguousarray(scores.swapaxes(0, 1)),
        lambda mean: metric.loss(sample.y, mean, sample.weight, sample.positive),
    )
