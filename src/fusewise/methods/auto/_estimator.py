"""`AutoFusion`: the strong methods, averaged by their chance of being the best."""

from functools import partial
from numbers import Integral
from typing import Any, cast

import numpy as np
from sklearn.utils.metaestimators import available_if
from threadpoolctl import threadpool_limits

from fusewise.belief._intervals import Masses
from fusewise.methods._combiner import Combiner
from fusewise.methods._fusion import Fusion
from fusewise.methods._model import Takes
from fusewise.methods._sample import Sample
from fusewise.methods.auto._averaging import candidate_weights, hopeless
from fusewise.methods.auto._model import Average, Part
from fusewise.methods.evidence._estimator import EvidenceFusion
from fusewise.methods.monotone._estimator import MonotoneFusion
from fusewise.methods.monotone._fit import sources_interact
from fusewise.methods.pools._estimator import PoolFusion
from fusewise.methods.stacking._estimator import StackedFusion
from fusewise.runtime._arrays import Floats
from fusewise.runtime._progress import task
from fusewise.runtime._threads import on_threads
from fusewise.scoring._folds import Fold
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import LOG_LOSS, check_metric, get_metric

_SEARCH_ROWS = 10_000
_SEARCH_CELLS = 1_000_000
_GREEDY_ROWS = 50_000
_MINOR_ROWS_A_CLASS = 10_000
_MOST_MONOTONE_CLASSES = 12
_FEWEST_ROWS = 30
_COMPLETE_SHARE = 0.5
_FEWEST_TO_HALVE = 500


class AutoFusion(Combiner):
    """The default: an average of the strong methods, weighted by how they do out of fold.

    The candidates are stacking, tempered evidence, monotone fusion, greedy weights, and the best
    source both recalibrated and as it is. Each is weighted by its chance of being the best, so
    where the data cannot show that fusing helps, the result leans on the best source.
    Tempered evidence alone answers the rows from which a source is absent.

    Parameters
    ----------
    metric : str, function or Metric, default="log_loss"
        "log_loss", "brier", "roc_auc", "average_precision", "accuracy", "balanced_accuracy", "f1"
        or "mcc". The last four tune the threshold of `decide`; `predict` stays the arg max.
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

    chosen_: dict[str, float]
    summary_: str
    threshold_: float | None

    def __init__(
        self,
        *,
        metric: Any = "log_loss",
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

    @available_if(lambda self: not self.monotone)
    def predict_mass(self, scores: Any) -> Masses:
        """The belief, plausibility, ignorance and conflict of the tempered evidence inside."""
        checked = self._scores(scores)
        return self._fusion.masses(checked)

    def takes(self) -> Takes:
        check_metric(self.metric)
        return MonotoneFusion().takes() if self.monotone else Takes(absent=True, partial=True)

    def learn(self, sample: Sample) -> Average:
        # Its matrices are too small for BLAS's threads, which would only crowd out ours.
        with threadpool_limits(1, "blas"):
            return self._average(sample)

    def _cut_metric(self, n_classes: int) -> Metric:
        return get_metric(self.metric, n_classes)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        chosen, threshold = cast(Average, fusion.model).chosen, fusion.cut.threshold
        summary = "Auto chose " + ", ".join(f"{w:.0%} {name}" for name, w in chosen.items())
        if threshold is not None:
            summary += f", and a threshold of {threshold:.3g} for {self._cut_metric(2).name}"
        return {"chosen_": chosen, "threshold_": threshold, "summary_": f"{summary}."}

    def _facts(self, n_rows: int) -> tuple[dict[str, Any], list[str]]:
        return {"chosen": self.chosen_, "threshold": self.threshold_}, [self.summary_]

    def _candidates(self, n_classes: int) -> dict[str, Any]:
        monotone = MonotoneFusion(random_state=self.random_state)
        if self.monotone:
            return {"monotone": monotone}
        metric = self._cut_metric(n_classes)
        metric = LOG_LOSS if metric.on_labels else metric
        return {
            "stacking": StackedFusion(),
            "evidence": EvidenceFusion(),
            "recalibrated": StackedFusion(single=True, metric=metric),
            "greedy": PoolFusion(rule="greedy", metric=metric),
            "best-single": PoolFusion(rule="best-single", metric=metric),
            "monotone": monotone,
        }

    def _average(self, sample: Sample) -> Average:
        candidates = self._candidates(sample.n_classes)
        fallback = "monotone" if self.monotone else "evidence"
        is_complete = ~np.isnan(sample.scores[:, :, 0]).any(axis=1)
        complete = sample if is_complete.all() else sample.take(is_complete)
        chosen = {fallback: 1.0}
        if not self.monotone and _is_enough(complete, sample):
            chosen = self._weigh(complete, candidates)
        names = list(dict.fromkeys([*chosen, fallback]))
        with task("Fitting the fusion", len(names)) as advance:

            def fit(name: str) -> Part:
                if name == fallback and complete is not sample:
                    rows = sample
                else:
                    rows = complete.thinned(self._most_rows(name, chosen, complete))
                part = Part(name, chosen.get(name, 0.0), candidates[name].learn(rows))
                advance()
                return part

            return Average(tuple(on_threads(sample.scores.size, fit, names)), sample.prior)

    def _most_rows(self, name: str, chosen: dict[str, float], sample: Sample) -> int:
        """A member's own noise enters the average with the square of its weight."""
        share = (chosen.get(name, 0) / max(chosen.values())) ** 2
        most = max(int(share * len(sample)), _MINOR_ROWS_A_CLASS * sample.n_classes)
        return min(most, _GREEDY_ROWS) if name == "greedy" else most

    def _weigh(self, sample: Sample, candidates: dict[str, Combiner]) -> dict[str, float]:
        sample, folds = self._search_folds(sample)
        if not folds:  # as where each class is one group
            return {"evidence": 1.0}
        usable = {
            name: candidate
            for name, candidate in candidates.items()
            if candidate.takes().partial or sample.known.all()
        }
        if not _suits_monotone(sample, folds):
            usable.pop("monotone", None)
        if "monotone" in usable and not sources_interact(sample, self.random_state):
            usable["monotone"].set_params(widen=1)  # as good then, and ten times quicker
        held_out = self._race(usable, sample, folds)
        tested = sample.take(np.concatenate([test for _, test in folds]))
        return candidate_weights(
            tested, held_out, self._cut_metric(sample.n_classes), self.random_state
        )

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
                trial = partial(_trial, sample.take(train), sample.scores[test])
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


def _trial(training: Sample, scores: Floats, candidate: Any) -> Floats:
    return candidate.learn(training).predict(scores)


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
