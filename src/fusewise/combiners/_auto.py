"""`AutoFusion`: the strong methods, averaged by their chance of being the best."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if
from threadpoolctl import threadpool_limits

from fusewise.belief._simple import Masses
from fusewise.combiners._averaging import candidate_weights, hopeless
from fusewise.combiners._base import Combiner, Takes
from fusewise.combiners._evidence import EvidenceFusion
from fusewise.combiners._explanation import Reason
from fusewise.combiners._monotone import MonotoneFusion
from fusewise.combiners._monotone_models import sources_interact
from fusewise.combiners._pool import PoolFusion
from fusewise.combiners._sample import Sample
from fusewise.combiners._stacked import StackedFusion
from fusewise.combiners._state import State
from fusewise.combiners._tuned import TunedCombiner
from fusewise.runtime._arrays import Floats
from fusewise.runtime._progress import task
from fusewise.runtime._threads import on_threads
from fusewise.scoring._folds import Fold
from fusewise.scoring._metrics import METRICS, get_metric

_SEARCH_ROWS = 10_000
_SEARCH_CELLS = 1_000_000
_GREEDY_ROWS = 50_000
_MINOR_ROWS_A_CLASS = 10_000
_MOST_MONOTONE_CLASSES = 12
_FEWEST_ROWS = 30
_COMPLETE_SHARE = 0.5
_FEWEST_TO_HALVE = 500


class AutoFusion(TunedCombiner):
    """The default: an average of the strong methods, weighted by how they do out of fold.

    The candidates are stacking, tempered evidence, monotone fusion, greedy weights, and the best
    source both recalibrated and as it is. Each is weighted by its chance of being the best, so
    where the data cannot show that fusing helps, the result leans on the best source.
    Tempered evidence alone answers the rows from which a source is absent.

    Parameters
    ----------
    metric : str, default="log_loss"
        "log_loss", "brier", "roc_auc", "average_precision", "accuracy", "balanced_accuracy" or
        "f1". The last three tune the threshold of `decide`; `predict` stays the arg max.
    monotone : bool, default=False
        Keep the guarantee of `MonotoneFusion`, which is then the only candidate.
    cv : int, splitter or list of (train, test) rows, default=5
        The folds that weigh the candidates. With a number, large inputs are weighed on a sample.
    random_state : int, default=0
    pos_label : label, optional
        The class that a lone column scores; by default the second.

    Attributes
    ----------
    chosen_ : dict
        The name and weight of each method in the average, heaviest first.
    summary_ : str
        The same in a sentence, with the threshold.
    threshold_ : float or None
        The tuned threshold, for two classes.
    """

    def __init__(
        self,
        *,
        metric: str = "log_loss",
        monotone: bool = False,
        cv: Any = 5,
        random_state: Any = 0,
        pos_label: Any = None,
    ) -> None:
        self.metric = metric
        self.monotone = monotone
        self.cv = cv
        self.random_state = random_state
        self.pos_label = pos_label

    @property
    def summary_(self) -> str:
        parts = ", ".join(f"{weight:.0%} {name}" for name, weight in self.chosen_.items())
        if self.threshold_ is None:
            return f"Auto chose {parts}."
        return f"Auto chose {parts}, and a threshold of {self.threshold_:.3g} for {self.metric}."

    @available_if(lambda self: not self.monotone)
    def predict_mass(self, scores: Any) -> Masses:
        """The belief, plausibility, ignorance and conflict of the tempered evidence inside."""
        arranged = self._arranged(scores)
        evidence: Any = self._members["evidence"]
        return evidence.predict_mass(arranged)

    def _takes(self) -> Takes:
        get_metric(self.metric)
        if self.monotone:
            return self._candidates()["monotone"]._takes()
        return Takes(absent=True, partial=True)

    def _candidates(self) -> dict[str, Combiner]:
        monotone = MonotoneFusion(random_state=self.random_state)
        if self.monotone:
            return {"monotone": monotone}
        metric = "log_loss" if METRICS[self.metric].on_labels else self.metric
        return {
            "stacking": StackedFusion(),
            "evidence": EvidenceFusion(),
            "recalibrated": StackedFusion(single=True, metric=metric),
            "greedy": PoolFusion(rule="greedy", metric=metric),
            "best-single": PoolFusion(rule="best-single", metric=metric),
            "monotone": monotone,
        }

    def _fit(self, sample: Sample) -> None:
        # Its matrices are too small for BLAS's threads, which would only crowd out ours.
        with threadpool_limits(1, "blas"):
            self._fit_members(sample)
        self._tune(sample)

    def _fit_members(self, sample: Sample) -> None:
        candidates, fallback = self._candidates(), "monotone" if self.monotone else "evidence"
        is_complete = ~np.isnan(sample.scores[:, :, 0]).any(axis=1)
        complete = sample if is_complete.all() else sample.take(is_complete)
        self.chosen_ = {fallback: 1.0}
        if not self.monotone and _is_enough(complete, sample):
            self.chosen_ = self._weigh(complete, candidates)
        names = list(dict.fromkeys([*self.chosen_, fallback]))
        with task("Fitting the fusion", len(names)) as advance:

            def fit(name: str) -> Combiner:
                if name == fallback and complete is not sample:
                    rows = sample
                else:
                    rows = complete.thinned(self._most_rows(name, complete))
                candidates[name]._fit_sample(rows, self._layout)
                advance()
                return candidates[name]

            self._members = dict(
                zip(names, on_threads(sample.scores.size, fit, names), strict=True)
            )

    def _most_rows(self, name: str, sample: Sample) -> int:
        """A member's own noise enters the average with the square of its weight."""
        share = (self.chosen_.get(name, 0) / max(self.chosen_.values())) ** 2
        most = max(int(share * len(sample)), _MINOR_ROWS_A_CLASS * sample.n_classes)
        return min(most, _GREEDY_ROWS) if name == "greedy" else most

    def _weigh(self, sample: Sample, candidates: dict[str, Combiner]) -> dict[str, float]:
        sample, folds = self._search_folds(sample)
        if not folds:  # as where each class is one group
            return {"evidence": 1.0}
        usable = {
            name: candidate
            for name, candidate in candidates.items()
            if candidate._takes().partial or sample.known.all()
        }
        if not _suits_monotone(sample, folds):
            usable.pop("monotone", None)
        if "monotone" in usable and not sources_interact(sample, self.random_state):
            usable["monotone"].set_params(widen=1)  # as good then, and ten times quicker
        held_out = self._race(usable, sample, folds)
        tested = sample.take(np.concatenate([test for _, test in folds]))
        return candidate_weights(tested, held_out, self.metric, self.random_state)

    def _search_folds(self, sample: Sample) -> tuple[Sample, list[Fold]]:
        """The rows that weigh the candidates, and the folds that have something to learn from."""
        most = int(np.clip(_SEARCH_CELLS // sample.scores[0].size, 2000, _SEARCH_ROWS))
        if not isinstance(self.cv, Integral) or self.cv < 2:
            folds = sample.folds(self.cv, self.random_state)
        elif len(sample) >= 2 * most and _can_spare_half(sample):
            sample = sample.thinned(2 * most)
            folds = sample.folds(2, self.random_state)[:1]
        else:
            sample = sample.thinned(most)
            folds = sample.folds(self.cv, self.random_state)
        return sample, [fold for fold in folds if np.ptp(sample.y[fold[0]]) > 0]

    def _race(
        self, candidates: dict[str, Combiner], sample: Sample, folds: list[Fold]
    ) -> dict[str, Floats]:
        """Out-of-fold probabilities of the candidates that do not fall hopelessly behind."""
        held_out = {name: np.empty((0, sample.n_classes)) for name in candidates}
        tested = np.empty(0, np.intp)
        with task("Weighing the methods", len(folds)) as advance:
            for number, (train, test) in enumerate(folds, start=1):
                tested = np.concatenate([tested, test])
                trial = partial(self._trial, sample.take(train), sample.scores[test])
                found = on_threads(sample.scores.size, trial, map(candidates.get, held_out))
                for name, proba in zip(held_out, found, strict=True):
                    held_out[name] = np.concatenate([held_out[name], proba])
                if 1 < number < len(folds):
                    share = number / len(folds)
                    lost = hopeless(sample.y[tested], sample.weight[tested], held_out, share)
                    # The pools are cheap, and may rank well where their log loss is poor.
                    for name in lost - {"greedy", "best-single"}:
                        del held_out[name]
                advance()
        return held_out

    def _trial(self, training: Sample, scores: Floats, candidate: Any) -> Floats:
        return candidate._fit_sample(training, self._layout)._proba(scores)

    def _proba(self, scores: Floats) -> Floats:
        if len(self._members) == 1:
            return next(iter(self._members.values()))._proba(scores)
        gapped = np.isnan(scores[:, :, 0]).any(axis=1)
        if not gapped.any():
            return self._average(scores)
        proba = np.empty((len(scores), scores.shape[2]))
        proba[gapped] = self._members["evidence"]._proba(scores[gapped])
        if not gapped.all():
            proba[~gapped] = self._average(scores[~gapped])
        return proba

    def _average(self, scores: Floats) -> Floats:
        parts = [
            weight * self._members[name]._proba(scores) for name, weight in self.chosen_.items()
        ]
        return np.minimum(sum(parts[1:], start=parts[0]), 1.0)

    def _explain(self, scores: Floats) -> dict[str, Reason]:
        if len(self._members) == 1:
            return next(iter(self._members.values()))._explain(scores)
        gapped = np.isnan(scores[:, :, 0]).any(axis=1)
        reasons = {}
        for name, weight in self.chosen_.items():
            proba = self._members[name]._proba(
                np.where(np.isnan(scores), self.class_prior_, scores)
            )
            proba[gapped] = np.nan
            meaning = f"the probabilities of {name}, which make {weight:.0%} of the result"
            reasons[f"from_{name.replace('-', '_')}"] = Reason(proba, meaning, ("class",))
        for name, reason in self._members["evidence"]._explain(scores).items():
            reasons[name] = reason._replace(meaning=f"by tempered evidence, {reason.meaning}")
        return reasons

    def _export(self) -> dict[str, Any]:
        members = [
            {"method": name, "weight": self.chosen_.get(name, 0.0), "state": member._export()}
            for name, member in self._members.items()
        ]
        return {"members": members, **self._export_cut()}

    def _restore(self, state: State) -> None:
        candidates = self._candidates()
        self._members, self.chosen_ = {}, {}
        for member in state.children("members"):
            name = member.text("method", candidates.keys() - self._members.keys())
            self._members[name] = candidates[name]._restore_state(
                member.child("state"), self._layout, self.class_prior_
            )
            if weight := member.number("weight", 0, 1):
                self.chosen_[name] = weight
        state.require("members", abs(sum(self.chosen_.values()) - 1) < 1e-9, "do not weigh 1")
        state.require("members", self.monotone or "evidence" in self._members, "lack evidence")
        self._restore_cut(state)


def _is_enough(complete: Sample, sample: Sample) -> bool:
    """Whether the rows with every source can stand for all rows, and bear a search."""
    if len(complete) < max(_FEWEST_ROWS, _COMPLETE_SHARE * len(sample)):
        return False
    if complete.groups is not None and np.ptp(complete.groups) == 0:
        return False
    return np.count_nonzero(complete.prior) == np.count_nonzero(sample.prior)


def _can_spare_half(sample: Sample) -> bool:
    """Whether one split in two can stand for all folds: no class or group is then too scarce."""
    counts = np.bincount(sample.y)
    has_groups = sample.groups is None or len(np.unique(sample.groups)) >= _FEWEST_TO_HALVE
    return has_groups and counts[counts > 0].min() >= _FEWEST_TO_HALVE


def _suits_monotone(sample: Sample, folds: list[Fold]) -> bool:
    """It costs a set of fits for each class, and its own search needs two groups to train on."""
    if sample.n_classes > _MOST_MONOTONE_CLASSES:
        return False
    return sample.groups is None or all(np.ptp(sample.groups[train]) > 0 for train, _ in folds)
