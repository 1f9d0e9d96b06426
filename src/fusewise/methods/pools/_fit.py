"""What the pools learn: ranks, the order of the sources, and greedy weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fusewise.core._sample import Sample
from fusewise.methods.pools._model import BestSource, MeanRank, Ranks
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._threads import cached_runs
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import LOG_LOSS
from fusewise.scoring._rows import PROBABILITY_FLOOR

_MOST_SCORES = 10_000
# A round of greedy selection judges this many probabilities, or else its few best candidates.
_CELLS_OF_A_ROUND, _FEWEST_CANDIDATES = 1_000_000, 3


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
    kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_SCORES)).round().astype(int)
    knots, first = np.unique(_spans(values[kept]), return_index=True)
    return Ranks(knots, ranks[kept].repeat(2)[first])


def _spans(values: Floats) -> Floats:
    """Round numbers below and above each sorted value, and short of the next.

    They give it its rank as it would itself, so no training score has to be stored.
    """
    gaps = np.diff(values / 2, prepend=-np.inf, append=np.inf)
    room = np.minimum(np.minimum(gaps[:-1], gaps[1:]), np.maximum(np.abs(values), 1) / 4)
    step = np.ldexp(1.0, np.maximum(np.frexp(room)[1] - 2, -1074))
    low = np.floor(values / step) * step
    return np.nan_to_num(np.column_stack([low, low + step]).ravel())


def filled(sample: Sample) -> Floats:
    """The scores with the class prior in place of absent sources."""
    absent = np.isnan(sample.scores)
    return np.where(absent, sample.prior, sample.scores) if absent.any() else sample.scores


def ranked_sources(sample: Sample, metric: Metric) -> Ints:
    """The sources, best first; log loss settles ties."""
    sources = filled(sample).swapaxes(0, 1)
    losses = [
        [by.loss(sample.y, each, sample.weight, sample.positive, sample.groups) for each in sources]
        for by in ([metric] if metric is LOG_LOSS else [metric, LOG_LOSS])
    ]
    return np.lexsort(np.round(losses[::-1], 12))


def greedy_weights(sample: Sample, metric: Metric, n_rounds: int) -> Floats:
    """Ensemble selection with replacement (Caruana et al. 2004), stopped at its best round."""
    sources, loss = _to_average(sample, metric)
    candidates = _candidates(sample, metric)
    total, counts = np.zeros_like(sources[0]), np.zeros(sample.n_sources)
    least, weights = np.inf, counts
    for size in range(1, n_rounds + 1):
        tried = candidates(counts)
        losses = np.round([loss((total + sources[source]) / size) for source in tried], 12)
        chosen = tried[losses.argmin()]
        total += sources[chosen]
        counts[chosen] += 1
        if losses.min() < least:
            least, weights = losses.min(), counts / size
    return weights


def _to_average(sample: Sample, metric: Metric) -> tuple[Floats, Callable[[Floats], float]]:
    """What to average for each source, and the loss of such an average."""
    scores, share = filled(sample), sample.weight / len(sample)
    if metric is LOG_LOSS:  # only the true class matters, and single precision has far faster logs
        right: Any = scores[np.arange(len(sample)), :, sample.y].T.astype(np.float32, order="C")
        return right, lambda mean: -float(share @ np.log(np.maximum(mean, PROBABILITY_FLOOR)))
    return (
        scores.swapaxes(0, 1),
        lambda mean: metric.loss(sample.y, mean, sample.weight, sample.positive, sample.groups),
    )


def _candidates(sample: Sample, metric: Metric) -> Callable[[Floats], Ints]:
    """From how often each source has been drawn to the sources to try next, likeliest first.

    Where all would take too long, it is those that would make the mean correlate best with the
    labels, which the covariances tell without a pass over the rows.
    """
    most = max(_CELLS_OF_A_ROUND // (len(sample) * sample.n_classes), _FEWEST_CANDIDATES)
    if metric is LOG_LOSS or most >= sample.n_sources:
        order = ranked_sources(sample, metric)  # so that a tie goes to the better source
        return lambda _: order
    covariances = _covariances(sample)
    among, with_labels = covariances[:-1, :-1], covariances[-1, :-1]

    def best_correlated(counts: Floats) -> Ints:
        variances = counts @ among @ counts + 2 * among @ counts + among.diagonal()
        fits = (counts @ with_labels + with_labels) / np.sqrt(np.maximum(variances, 1e-300))
        return np.argsort(-fits, kind="stable")[:most]

    return best_correlated


def _covariances(sample: Sample) -> Floats:
    """Of the sources and last the labels, summed over the classes."""
    scores, share = filled(sample), sample.weight / sample.weight.sum()
    means = np.vstack([np.tensordot(share, scores, 1), sample.prior])
    covariances = np.zeros((len(means), len(means)))
    for rows in cached_runs(scores):
        for code in sample.scored_classes:
            apart = np.column_stack([scores[rows, :, code], sample.y[rows] == code])
            apart = (apart - means[:, code]) * np.sqrt(share[rows, None])
            covariances += apart.T @ apart
    return covariances
