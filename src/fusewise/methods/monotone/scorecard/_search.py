"""Choosing a scorecard's penalty and its pairs, by the log loss of held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fusewise.methods.monotone.scorecard._newton import (
    NodeRegression,
    NodeTerm,
    fit_terms,
    log_losses,
)
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._numerics import logistic
from fusewise.scoring._folds import Fold

Pair = tuple[int, int]

_PAIR_PENALTY = 3.0
_PENALTIES = (8.0, 2.0, 0.5, 0.1)
_CLEAR_GAIN, _LEAST_GAIN = 3.0, 0.5  # in summed log loss
_MOST_PAIRED = 24  # sources
_FEW_PAIRS, _MOST_TRIED, _MOST_MISSES = 6, 16, 4


@dataclass(frozen=True)
class _Fit:
    """The fit of one fold, and its log odds for the rows on both sides of it."""

    weights: list[Floats]
    log_odds: Floats


class TermSearch:
    """Fits on each fold. `terms` are the intercept, a curve for each source, and the pairs kept."""

    def __init__(
        self, terms: Sequence[NodeTerm], y: Bools, weight: Floats, folds: list[Fold]
    ) -> None:
        self._terms, self._y, self._weight, self._folds = list(terms), y, weight, folds
        self._fits: list[_Fit] = []
        self.penalties: list[float] = []
        self.pairs: list[Pair] = []

    @property
    def weights(self) -> list[Floats]:
        """The folds' mean weights for each term, from which a fit on all rows can start."""
        each_term = zip(*(fit.weights for fit in self._fits), strict=True)
        return [np.mean(weights, axis=0) for weights in each_term]

    def choose_penalty(self) -> None:
        """Loosen the penalty on the curves' ramps for as long as that clearly helps."""
        for penalty in _PENALTIES:
            penalties, fits = [penalty] * len(self._terms), list[_Fit]()
            for fold, (rows, _) in enumerate(self._folds):
                near = self._fits[fold : fold + 1] or fits
                start = near[-1].weights if near else [term.centre / 2 for term in self._terms]
                terms = [term.take(rows) for term in self._terms]
                weights = fit_terms(terms, self._y[rows], self._weight[rows], start, penalties)
                fits.append(_Fit(weights, _log_odds(self._terms, weights)))
            if self._fits and self._gains(fits, self._fits).sum() < _CLEAR_GAIN:
                return
            self._fits, self.penalties = fits, penalties

    def choose_pairs(
        self, ramps_of: Callable[[int], Floats], term_of: Callable[[int, int], NodeTerm]
    ) -> None:
        """Try the most promising pairs in turn. `ramps_of` gives a source's, centred, by row."""
        sources, misses = self._leading(), 0
        ramps = [ramps_of(source) for source in sources]
        pairs = [(int(sources[a]), int(sources[b])) for a, b in self._promising(ramps)]
        # The more pairs there are, the more standard errors a useless one can gain by luck.
        luck = np.sqrt(2 * np.log(max(len(pairs) / _FEW_PAIRS, 1)))

        def beats(fits: list[_Fit], others: list[_Fit]) -> bool:
            gains = self._gains(fits, others)
            return bool(gains.sum() > luck * np.linalg.norm(gains) + _LEAST_GAIN)

        for pair in pairs[:_MOST_TRIED]:
            term = term_of(*pair)
            fits = self._refitted(pair, term)
            # After an earlier pair, merely refitting these curves may gain as much.
            if beats(fits, self._fits) and beats(fits, self._refitted(pair)):
                self._fits = fits
                self._terms.append(term)
                self.penalties.append(_PAIR_PENALTY)
                self.pairs.append(pair)
            elif (misses := misses + 1) == _MOST_MISSES:
                return

    def _leading(self) -> Ints:
        """The sources whose curves count most. A pair that only rises shows in both its curves."""
        curves = zip(self._terms[1:], self.weights[1:], strict=True)
        spreads = np.array([term.log_odds(weights).std() for term, weights in curves])
        return np.sort(np.argsort(-spreads, kind="stable")[:_MOST_PAIRED])

    def _promising(self, ramps: list[Floats]) -> list[Pair]:
        """All pairs, by how strongly the products of their ramps go with what the curves miss."""
        proba = logistic(np.mean([fit.log_odds for fit in self._fits], axis=0))
        flat, shape = np.hstack(ramps), (len(ramps), ramps[0].shape[1]) * 2
        slopes = (flat.T * (self._weight * (self._y - proba))) @ flat
        scaled = flat**2 * np.sqrt(self._weight * proba * (1 - proba))[:, None]
        gains = (slopes**2 / (scaled.T @ scaled + _PAIR_PENALTY)).reshape(shape)
        promise = np.triu(gains.mean(axis=(1, 3)) + gains.max(axis=(1, 3)), 1)
        pairs = np.argwhere(promise > 1e-9)
        return [(int(a), int(b)) for a, b in pairs[np.argsort(-promise[tuple(pairs.T)])]]

    def _refitted(self, pair: Pair, *added: NodeTerm) -> list[_Fit]:
        """Fit the intercept, the two sources' curves and any `added` term; hold the rest still."""
        moved = [0, 1 + pair[0], 1 + pair[1]]
        terms = [*(self._terms[place] for place in moved), *added]
        penalties = [self.penalties[0]] * len(moved) + [_PAIR_PENALTY] * len(added)
        fits = []
        for fold, fit in enumerate(self._fits):
            start = [fit.weights[place] for place in moved]
            rest = fit.log_odds - _log_odds(terms[: len(moved)], start)
            start += [term.centre for term in added]
            found = self._problem(terms, fold, rest).fitted(start, penalties)
            changed = dict(zip(moved, found, strict=False))
            weights = [changed.get(place, old) for place, old in enumerate(fit.weights)]
            fits.append(_Fit(weights + found[len(moved) :], rest + _log_odds(terms, found)))
        return fits

    def _problem(self, terms: list[NodeTerm], fold: int, rest: Floats) -> NodeRegression:
        rows = self._folds[fold][0]
        terms = [term.take(rows) for term in terms]
        return NodeRegression(terms, self._y[rows], self._weight[rows], rest[rows])

    def _gains(self, fits: list[_Fit], others: list[_Fit]) -> Floats:
        """How much less each held-out row loses."""
        gains = []
        for fit, other, (_, rows) in zip(fits, others, self._folds, strict=True):
            new, old = (log_losses(each.log_odds[rows], self._y[rows]) for each in (fit, other))
            gains.append(self._weight[rows] * (old - new))
        return np.concatenate(gains)


def _log_odds(terms: Sequence[NodeTerm], weights: Sequence[Floats]) -> Floats:
    return reduce(np.add, map(NodeTerm.log_odds, terms, weights))
