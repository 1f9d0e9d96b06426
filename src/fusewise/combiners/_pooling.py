"""Fixed and weighted pools of probabilities, on arrays. Absent sources are passed over."""

from collections.abc import Callable

import numpy as np

from fusewise.combiners._sample import Sample
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metrics import METRICS, PROBABILITY_FLOOR

_MOST_KNOTS = 20_000


def _sum(scores: Floats) -> Floats:
    return np.nansum(scores, axis=1)


def _median(scores: Floats) -> Floats:
    ordered = np.sort(scores, axis=1)  # NaN sorts last
    count = (~np.isnan(scores)).sum(axis=1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=1)
    return np.take_along_axis(ordered, middle, axis=1).sum(axis=1)


def _product(scores: Floats) -> Floats:
    # Where every class has a veto against it, the floor lets the fewest vetoes win.
    logs = np.nansum(np.log(np.maximum(scores, 1e-300)), axis=1)
    support = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.where(np.isnan(scores).all(axis=1) | (support < 1e-250), 0.0, support)


# From rows × sources × classes to each class's support, on any scale.
FIXED_POOLS: dict[str, Callable[[Floats], Floats]] = {
    "mean": _sum,
    "max": lambda scores: np.fmax.reduce(scores, axis=1),
    "min": lambda scores: np.fmin.reduce(scores, axis=1),
    "median": _median,
    "product": _product,
}


def rank_knots(column: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The distinct scores, and for each the share of rows below it, ties counting half."""
    present = ~np.isnan(column)
    if not present.any():
        return np.zeros(1), np.full(1, 0.5)
    values, level = np.unique(column[present], return_inverse=True)
    mass = np.bincount(level, weight[present])
    ranks = (np.cumsum(mass) - mass / 2) / mass.sum()
    kept = np.linspace(0, len(values) - 1, min(len(values), _MOST_KNOTS)).round().astype(int)
    return values[kept], ranks[kept]


def filled(sample: Sample) -> Floats:
    """The scores with the class prior in place of absent sources."""
    return np.where(np.isnan(sample.scores), sample.prior, sample.scores)


def ranked_sources(sample: Sample, metric: str) -> Ints:
    """The sources, best first; log loss settles ties."""
    sources = filled(sample).swapaxes(0, 1)
    losses = [
        [METRICS[name].loss(sample.y, each, sample.weight, sample.positive) for each in sources]
        for name in dict.fromkeys([metric, "log_loss"])
    ]
    return np.lexsort(np.round(losses[::-1], 12))


def greedy_weights(sample: Sample, metric: str, n_rounds: int) -> Floats:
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


def _candidates(sample: Sample, metric: str) -> tuple[Floats, Callable[[Floats], float]]:
    """What to average for each source, and the loss of such an average."""
    scores, share = filled(sample), sample.weight / len(sample)
    if metric == "log_loss":  # only the true class matters
        truth = np.ascontiguousarray(scores[np.arange(len(sample)), :, sample.y].T)
        return truth, lambda mean: -float(share @ np.log(np.maximum(mean, PROBABILITY_FLOOR)))
    return (
        np.ascontiguousarray(scores.swapaxes(0, 1)),
        lambda mean: METRICS[metric].loss(sample.y, mean, sample.weight, sample.positive),
    )
