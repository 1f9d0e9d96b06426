"""`StackedFusion`: regularised stacking on log odds, and the recalibrated best source."""

from dataclasses import replace
from typing import Any

import numpy as np

from fusewise.combiners._base import Takes
from fusewise.combiners._explanation import Reason
from fusewise.combiners._pooling import ranked_sources
from fusewise.combiners._sample import Sample
from fusewise.combiners._stacking import Stack, fit_stack, quickly_recalibrated
from fusewise.combiners._state import State
from fusewise.combiners._tuned import TunedCombiner
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metrics import METRICS, get_metric

_HEAD_START = 3.0  # in summed log loss
_RANKING_ROWS = 20_000


class StackedFusion(TunedCombiner):
    """Logistic regression on the sources' log odds, with penalties that set themselves.

    Weights may be negative, so the result need not be monotone.

    Parameters
    ----------
    single : bool, default=False
        Do not fuse: recalibrate the source that is best once recalibrated. This is the baseline
        that a fusion has to beat. Rows from which that source is absent get the class prior.
    metric : str, default="log_loss"
        What the best source is chosen by. For "accuracy", "balanced_accuracy" and "f1" it is
        chosen by log loss, and the threshold of `decide` is tuned. The fit minimises log loss.
    pos_label : label, optional
        The class that a lone column scores; by default the second.

    Attributes
    ----------
    selected_ : array of int
        The positions in `sources_` of the sources in use.
    threshold_ : float or None
        The tuned threshold, for two classes.
    """

    def __init__(
        self, *, single: bool = False, metric: str = "log_loss", pos_label: Any = None
    ) -> None:
        self.single = single
        self.metric = metric
        self.pos_label = pos_label

    def _takes(self) -> Takes:
        get_metric(self.metric)
        return Takes(absent=bool(self.single), partial=True)

    def _fit(self, sample: Sample) -> None:
        self.selected_: Ints = np.arange(sample.n_sources)
        used = sample
        if self.single:
            self.selected_ = np.array([_best_source(sample.thinned(_RANKING_ROWS), self.metric)])
            used = _alone(sample, self.selected_[0])[0]
        self._stack = fit_stack(used)
        self._tune(sample)

    def _proba(self, scores: Floats) -> Floats:
        if not self.single:
            return self._stack.proba(scores, self._known)
        used = scores[:, self.selected_]
        proba = self._stack.proba(np.nan_to_num(used), self._known[self.selected_])
        return np.where(np.isnan(used[:, 0]), self.class_prior_, proba)

    def _explain(self, scores: Floats) -> dict[str, Reason]:
        pulls = np.zeros_like(scores)
        pulls[:, self.selected_] = np.nan_to_num(
            self._stack.pulls(scores[:, self.selected_], self._known[self.selected_])
        )
        meaning = "how far each source's own terms move each class's log probability"
        return {"pull": Reason(pulls, meaning, ("source", "class"))}

    def _export(self) -> dict[str, Any]:
        return {"selected": self.selected_, **self._stack.export(), **self._export_cut()}

    def _restore(self, state: State) -> None:
        n_sources, n_classes = self._shape
        count = 1 if self.single else n_sources
        self.selected_ = state.ints("selected", (count,), 0, n_sources - 1)
        self._stack = Stack.restore(state, count, n_classes)
        self._restore_cut(state)


def _alone(sample: Sample, source: int) -> tuple[Sample, Ints]:
    """One source on the rows that it is present in, and those rows."""
    scores = sample.scores[:, [source]]
    rows = np.flatnonzero(~np.isnan(scores[:, 0, 0]))
    if len(rows) == 0:  # with nothing to go by, a constant score gives the prior
        scores, rows = np.zeros_like(scores), np.arange(len(sample))
    return replace(sample, scores=scores, known=sample.known[[source]]).take(rows), rows


def _best_source(sample: Sample, metric: str) -> int:
    if sample.n_sources == 1:
        return 0
    names = ["log_loss"] if METRICS[metric].on_labels else ["log_loss", metric]
    losses = []
    for source in range(sample.n_sources):
        alone, rows = _alone(sample, source)
        proba = np.tile(sample.prior, (len(sample), 1))
        proba[rows] = quickly_recalibrated(alone)
        losses.append(
            [METRICS[name].loss(sample.y, proba, sample.weight, sample.positive) for name in names]
        )
    table = np.array(losses)
    # A recalibration can flatter a poor source by chance, so the best as given has a head start.
    table[ranked_sources(sample, "log_loss")[0], 0] -= _HEAD_START / len(sample)
    return int(np.lexsort(table.round(12).T)[0])
