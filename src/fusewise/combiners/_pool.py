"""`PoolFusion`: the classical rules for pooling scores."""

from numbers import Integral
from typing import Any

import numpy as np

from fusewise.combiners._base import Combiner, Takes
from fusewise.combiners._explanation import Reason
from fusewise.combiners._pooling import FIXED_POOLS, greedy_weights, rank_knots, ranked_sources
from fusewise.combiners._sample import Sample
from fusewise.combiners._state import State
from fusewise.combiners._voting import shares, tally
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, check_choice
from fusewise.scoring._metrics import get_metric

POOL_RULES = (*FIXED_POOLS, "rank", "best-single", "greedy")


class PoolFusion(Combiner):
    """Pool the sources' scores class by class, and scale each row to sum to 1.

    Absent sources are passed over, and a row without any gets the class prior.

    Parameters
    ----------
    rule : str, default="mean"
        "mean", "max", "min", "median" or "product" of the probabilities. "rank" is the mean rank
        of the scores, on any scale, among those seen in `fit`. These need no labels.
        "best-single" is the best source that is present, and "greedy" the weighted mean that
        ensemble selection with replacement finds (Caruana et al. 2004).
    metric : str, default="log_loss"
        What "best-single" and "greedy" go by.
    n_rounds : int, default=25
        The most sources that "greedy" draws.
    pos_label : label, optional
        The class that a lone column scores; by default the second.

    Attributes
    ----------
    weights_ : array of sources
        Equal, except under "best-single" and "greedy".
    """

    def __init__(
        self,
        *,
        rule: str = "mean",
        metric: str = "log_loss",
        n_rounds: int = 25,
        pos_label: Any = None,
    ) -> None:
        self.rule = rule
        self.metric = metric
        self.n_rounds = n_rounds
        self.pos_label = pos_label

    def _takes(self) -> Takes:
        check_choice("rule", self.rule, POOL_RULES)
        get_metric(self.metric)
        if not isinstance(self.n_rounds, Integral) or self.n_rounds < 1:
            raise InputError(f"n_rounds is {self.n_rounds!r}. Give a whole number, at least 1.")
        learns = self.rule in ("best-single", "greedy")
        return Takes(absent=True, any_scale=self.rule == "rank", unlabelled=not learns)

    def _fit(self, sample: Sample) -> None:
        self.weights_ = np.full(sample.n_sources, 1 / sample.n_sources)
        if self.rule == "best-single":
            self._order = ranked_sources(sample, self.metric)
            self.weights_ = np.eye(sample.n_sources)[self._order[0]]
        elif self.rule == "greedy":
            self.weights_ = greedy_weights(sample, self.metric, self.n_rounds)
        elif self.rule == "rank":
            self._knots = [
                rank_knots(sample.scores[:, source, code], sample.weight)
                for source, code in self._ranked_columns()
            ]

    def _proba(self, scores: Floats) -> Floats:
        if self.rule == "rank":
            scores = self._ranks(scores)
        if self.rule in ("best-single", "greedy"):
            support = np.einsum("nk,nkc->nc", self._row_weights(scores), np.nan_to_num(scores))
        else:
            support = np.nan_to_num(
                FIXED_POOLS["mean" if self.rule == "rank" else self.rule](scores)
            )
        if support.any(axis=1).all():
            return shares(support, self.class_prior_)
        # A minimum or a median can be 0 for every class; the mean then has the last word.
        mean = tally(np.nan_to_num(scores), np.ones(scores.shape[1]))
        return shares(support, shares(mean, self.class_prior_))

    def _row_weights(self, scores: Floats) -> Floats:
        present = ~np.isnan(scores[:, :, 0])
        if self.rule == "best-single":
            first = self._order[present[:, self._order].argmax(axis=1)]
            return 1.0 * (present & (first[:, None] == np.arange(scores.shape[1])))
        weights = self.weights_ * present
        weights = np.where(weights.any(axis=1, keepdims=True), weights, present)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)

    def _ranked_columns(self) -> list[tuple[int, int]]:
        n_sources, n_classes = self._shape
        codes = [self._positive] if n_classes == 2 else range(n_classes)
        return [(source, code) for source in range(n_sources) for code in codes]

    def _ranks(self, scores: Floats) -> Floats:
        ranks = np.empty_like(scores)
        for (source, code), knots in zip(self._ranked_columns(), self._knots, strict=True):
            ranks[:, source, code] = np.interp(scores[:, source, code], *knots)
        if scores.shape[2] == 2:
            ranks[:, :, 1 - self._positive] = 1 - ranks[:, :, self._positive]
        return np.where(np.isnan(scores), np.nan, ranks)

    def _explain(self, scores: Floats) -> dict[str, Reason]:
        if self.rule not in ("mean", "rank", "best-single", "greedy"):
            return {}
        return {"weight": Reason(self._row_weights(scores), "each source's weight", ("source",))}

    def _export(self) -> dict[str, Any]:
        state: dict[str, Any] = {"weights": self.weights_}
        if self.rule == "best-single":
            state["order"] = self._order
        elif self.rule == "rank":
            state["knots"] = [{"scores": scores, "ranks": ranks} for scores, ranks in self._knots]
        return state

    def _restore(self, state: State) -> None:
        n_sources = self._shape[0]
        self.weights_ = state.floats("weights", (n_sources,), 0, 1)
        if self.rule == "best-single":
            self._order = state.ints("order", (n_sources,), 0, n_sources - 1)
        elif self.rule == "rank":
            self._knots = [_read_knots(each) for each in state.children("knots")]
            is_whole = len(self._knots) == len(self._ranked_columns())
            state.require("knots", is_whole, "has the wrong length")


def _read_knots(state: State) -> tuple[Floats, Floats]:
    scores = state.floats("scores", (None,))
    state.require("scores", len(scores) and (scores[1:] > scores[:-1]).all(), "does not rise")
    return scores, state.floats("ranks", scores.shape, 0, 1)
