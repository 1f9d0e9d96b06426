"""Kuznetsov's two searches, scored on rows that each candidate was not fitted on."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from fusewise.core._sample import Sample
from fusewise.runtime._arrays import Floats
from fusewise.runtime._progress import progress
from fusewise.scoring._folds import Fold
from fusewise.scoring._metrics import METRICS

Subset = tuple[int, ...]

DELTAS = np.linspace(0, 0.3, 100)
_TIE = 1e-12


def best_delta(
    sample: Sample, folds: list[Fold], fit: Callable[[Sample], Callable[[Floats, float], Floats]]
) -> float:
    """The smallest threshold of the best accuracy. `fit` gives a predictor for any threshold."""
    right = np.zeros(len(DELTAS))
    with progress("Tuning the delta rule", len(folds)) as advance:
        for train, test in folds:
            predict, held = fit(sample.take(train)), sample.take(test)
            for place, delta in enumerate(DELTAS):
                correct = predict(held.scores, delta).argmax(axis=1) == held.y
                right[place] += held.given_weight @ correct
            advance()
    return float(DELTAS[np.argmax(right >= right.max() * (1 - _TIE))])


def best_subset(
    sample: Sample,
    folds: list[Fold],
    fit: Callable[[Sample, Subset], Callable[[Floats], Floats]],
    exhaustive: bool,
) -> Subset:
    """The smallest subset of the best AUC: among all of them, or by adding one source at a time."""
    parts = [(sample.take(train), sample.scores[test]) for train, test in folds]
    held = sample.take(np.concatenate([test for _, test in folds]))
    sources = range(sample.n_sources)
    best: Subset = ()
    best_area = -np.inf
    with progress("Choosing sources", 2**sample.n_sources - 1 if exhaustive else None) as advance:
        for size in range(1, sample.n_sources + 1):
            if exhaustive:
                candidates = list(combinations(sources, size))
            elif len(best) == size - 1:
                candidates = [tuple(sorted((*best, k))) for k in sources if k not in best]
            else:
                break
            for subset in candidates:
                proba = np.concatenate([fit(train, subset)(scores) for train, scores in parts])
                area = METRICS["roc_auc"].score(held.y, proba, held.weight, sample.positive)
                if area > best_area + _TIE:
                    best, best_area = subset, area
                advance()
    return best
