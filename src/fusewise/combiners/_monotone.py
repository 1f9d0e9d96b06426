"""`MonotoneFusion`: a fusion whose result no better score can lower."""

from numbers import Real
from typing import Any

import numpy as np

from fusewise.combiners._base import Combiner, Takes
from fusewise.combiners._explanation import Reason
from fusewise.combiners._monotone_models import (
    ExactModel,
    IsotonicModel,
    fit_isotonic,
    scored_classes,
)
from fusewise.combiners._monotone_reasons import Cases, way_out
from fusewise.combiners._sample import Sample
from fusewise.combiners._state import State
from fusewise.order._exact import RankedPoints, certificate
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._threads import row_runs

_WIDENINGS = (0.0, 0.5, 0.85)
_SCORES_AT_ONCE = 200_000


class MonotoneFusion(Combiner):
    """Fuse scores so that no source can hurt a class by liking it more.

    Raise a source's score for a class, with no other class's score rising and the same sources
    present, and the fused probability of that class never falls, not even in its last bit.

    Parameters
    ----------
    fit_mode : {"isotonic", "exact"}, default="isotonic"
        "isotonic" calibrates each source, blends their log odds with weights that are not
        negative, and mixes in bagged isotonic regressions on all sources at once, which catch
        interactions. It takes probabilities, and sources may be absent.
        "exact" is the composition of Guz (2011). For two classes it makes provably the fewest
        training errors; more classes are fitted one against the rest. It takes scores on any
        scale, tends to overfit, and its probabilities are squashed margins, not calibrated.
    widen : "auto" or float in [0, 1], default="auto"
        How far the isotonic fits pull each source towards the blend. 0 leaves them free to fit
        any monotone function; 1 makes them a calibration of the blend. "auto" chooses out of fold.
    cv : int, splitter or list of (train, test) rows, default=2
        The folds that choose `widen_` and `isotonic_share_`. Two folds are drawn twice.
    random_state : int, default=0
        Seeds the folds and bags. "exact" uses neither this, `widen` nor `cv`.
    pos_label : label, optional
        The class that a lone column scores; by default the second.

    Attributes
    ----------
    weights_ : array of sources
        Each source's weight in the blend ("isotonic").
    widen_, isotonic_share_ : float
        The widening, and the isotonic fits' share of the result ("isotonic").
    overruled_ : array
        The training rows, counted from 0, that get another class than their label ("exact").
    n_errors_, non_monotonicity_ : int, float
        Their number, and their share of the weight of all rows ("exact").
    certificate_ : named tuple
        The proof that each cut is optimal, as for `MonotoneClassifier`, with the class's
        position as its `step` if there are more than two ("exact"; not kept in a model file).
    """

    _model: ExactModel | IsotonicModel

    def __init__(
        self,
        *,
        fit_mode: str = "isotonic",
        widen: str | float = "auto",
        cv: Any = 2,
        random_state: Any = 0,
        pos_label: Any = None,
    ) -> None:
        self.fit_mode = fit_mode
        self.widen = widen
        self.cv = cv
        self.random_state = random_state
        self.pos_label = pos_label

    def _takes(self) -> Takes:
        check_choice("fit_mode", self.fit_mode, ("isotonic", "exact"))
        widen = self.widen
        is_share = (
            isinstance(widen, Real) and not isinstance(widen, bool) and 0 <= float(widen) <= 1
        )
        if not (is_share or (isinstance(widen, str) and widen == "auto")):
            raise InputError(f'widen is {widen!r}. Give "auto" or a number from 0 to 1.')
        is_exact = self.fit_mode == "exact"
        # Rescaling a row to sum to 1 rounds, and could turn a rise into a fall.
        return Takes(absent=not is_exact, any_scale=is_exact, rescale=False)

    def _fit(self, sample: Sample) -> None:
        if self.fit_mode == "exact":
            self._cases = Cases.keep(sample, self._fit_exact(sample))
            return
        widenings = _WIDENINGS if self.widen == "auto" else [float(self.widen)]
        self._use_isotonic(fit_isotonic(sample, widenings, self.cv, self.random_state))
        self._cases = Cases.keep(sample, np.empty(0, np.intp))

    def _fit_exact(self, sample: Sample) -> Ints:
        """Fit, and return the rows that shape the boundaries."""
        # Probabilities share one scale, and keep the distances of the paper.
        self._bounded = bool(sample.scores.min() >= 0 and sample.scores.max() <= 1)
        weight = sample.given_weight
        fits = [
            RankedPoints(sample.scores[:, :, code], not self._bounded).cut(sample.y == code, weight)
            for code in self._scored()
        ]
        self._model = ExactModel([fit.boundary for fit in fits])
        if len(fits) == 1:
            wrong = fits[0].upper != (sample.y == self._positive)
        else:
            wrong = self._proba(sample.scores).argmax(axis=1) != sample.y
        self.overruled_, self.n_errors_ = np.sort(sample.position[wrong]), int(wrong.sum())
        self.non_monotonicity_ = float(weight[wrong].sum() / weight.sum())
        self.certificate_ = certificate(fits, sample.position)
        return np.concatenate([side for fit in fits for side in fit.rows])

    def _use_isotonic(self, model: IsotonicModel) -> None:
        self._model, self._bounded = model, True
        self.weights_ = model.blend.weights.copy()
        self.widen_, self.isotonic_share_ = model.widen, model.share

    def _scored(self) -> list[int]:
        return scored_classes(self._shape[1], self._positive)

    def _proba(self, scores: Floats) -> Floats:
        proba, scored = np.empty((len(scores), scores.shape[2])), self._scored()
        at_once = max(1, _SCORES_AT_ONCE // (scores.shape[1] * len(scored)))
        for rows in row_runs(len(scores), at_once):
            part = scores[rows, :, scored].transpose(1, 2, 0)
            proba[rows, scored] = self._model.proba(part).T
        if len(scored) == 1:
            proba[:, 1 - self._positive] = 1 - proba[:, self._positive]
        proba[np.isnan(scores[:, :, 0]).all(axis=1)] = self.class_prior_
        return proba

    def _explain(self, scores: Floats) -> dict[str, Reason]:
        is_binary = len(self.classes_) == 2
        about = np.full(len(scores), self._positive) if is_binary else self._proba(scores).argmax(1)
        return {
            **self._cases.around(self._proba, scores, about, self.classes_),
            **way_out(self._proba, scores, self.classes_, self._bounded),
        }

    def _export(self) -> dict[str, Any]:
        state = {**self._model.export(), "cases": self._cases.export()}
        if isinstance(self._model, ExactModel):
            state["bounded"], state["overruled"] = self._bounded, self.overruled_
            state["non_monotonicity"] = self.non_monotonicity_
        return state

    def _restore(self, state: State) -> None:
        sizes = self._shape[0], len(self._scored())
        if self.fit_mode == "exact":
            self._model = ExactModel.restore(state, *sizes)
            self._bounded = bool(state.bools("bounded", ()))
            self.overruled_ = state.ints("overruled", (None,))
            self.n_errors_ = len(self.overruled_)
            self.non_monotonicity_ = state.number("non_monotonicity", 0, 1)
        else:
            self._use_isotonic(IsotonicModel.restore(state, *sizes))
        limit = 1 if self._bounded else np.inf
        self._cases = Cases.restore(state.child("cases"), sizes[0], self._shape[1], limit)
