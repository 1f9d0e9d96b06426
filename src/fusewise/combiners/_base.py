"""What every combiner shares: checks, matching by name, and the answers beyond probabilities."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fusewise.combiners._explanation import Explanation, Reason
from fusewise.combiners._sample import Sample, make_sample, row_hashes
from fusewise.combiners._state import State
from fusewise.decisions._labels import cheapest, cost_matrix
from fusewise.decisions._sets import conformal_sets, utility_sets
from fusewise.predictions import _checks
from fusewise.predictions._layout import Layout, as_predictions, resolve
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.scoring._weights import check_weights, codes_of


@dataclass(frozen=True)
class Takes:
    """The input that a combiner can use; the base class refuses the rest."""

    absent: bool = False  # sources that are NaN in some rows
    partial: bool = False  # sources that know only some classes
    any_scale: bool = False  # scores outside [0, 1]
    rescale: bool = True  # make each source's row sum to 1 (not with `any_scale`)
    unlabelled: bool = False  # nothing is learned, so y may be left out


class Combiner(ClassifierMixin, BaseEstimator):
    """The base of all combiners. A subclass stores `pos_label` and writes the hooks below.

    Hooks see plain arrays in the fitted order of sources and classes. Before `_fit` and
    `_restore` run, `_shape` (sources, classes), `_known`, `_positive` and `class_prior_` are set.
    """

    pos_label: Any

    def _takes(self) -> Takes:
        """Check the options, and say what input they allow."""
        raise NotImplementedError

    def _fit(self, sample: Sample) -> None:
        raise NotImplementedError

    def _proba(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def _explain(self, scores: Floats) -> dict[str, Reason]:
        return {}

    def _export(self) -> dict[str, Any]:
        """All that `_fit` learned: arrays, numbers, text, None, and lists and dicts of them."""
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    def _decided(self, proba: Floats) -> Ints:
        """The class codes that `decide` gives without costs."""
        return proba.argmax(axis=1)

    def fit(
        self, scores: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from out-of-fold scores. Rows of one of the `groups` stay together in a search."""
        if y is None and not self._takes().unlabelled:
            raise InputError(
                f"{self._title()} learns from labels, but y is None. Give labels, or use a rule "
                'that needs none, such as "mean".'
            )
        predictions, codes, layout = resolve(scores, y, self.pos_label)
        n_rows = len(predictions)
        sample = make_sample(
            self._usable(predictions),
            np.zeros(n_rows, np.intp) if codes is None else codes,
            check_weights(sample_weight, n_rows),
            None if groups is None else codes_of("groups", groups, n_rows),
            layout.known,
            layout.positive,
            predictions.ids,
        )
        if codes is not None and np.count_nonzero(sample.prior) < 2:
            raise InputError(
                f"The rows of positive weight have one class only, "
                f"{quoted([layout.classes[sample.y[0]]])}. Give weight to at least two classes."
            )
        uniform = np.full(sample.n_classes, 1 / sample.n_classes)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)  # a failed fit must not leave parts of an earlier one in use
        self._adopt(layout, uniform if codes is None else sample.prior)
        self._fit(sample)
        self._trained_on = None if codes is None else _fingerprint(predictions.scores, codes)
        self._is_fitted = True
        return self

    def predict_proba(self, scores: Any) -> Floats:
        """The fused probabilities, as rows × classes in the order of `classes_`."""
        usable = self._scores(scores)
        return self._proba(usable) if len(usable) else np.empty((0, len(self.classes_)))

    def predict(self, scores: Any) -> Labels:
        """The most probable class; a tie goes to the first."""
        codes = self.predict_proba(scores).argmax(axis=1)
        return self.classes_[codes]

    def decide(
        self, scores: Any, costs: Any = None, reject_cost: float | None = None
    ) -> np.ma.MaskedArray:
        """Labels under the tuned threshold, or else of least expected cost; masked if rejected.

        `costs` is a matrix of true class × decided class, or a dict from `(true, decided)` to a
        cost. By default a mistake costs 1. A row is rejected where `reject_cost` is cheaper.
        """
        proba = self.predict_proba(scores)
        if costs is None and reject_cost is None:
            codes, rejected = self._decided(proba), np.zeros(len(proba), bool)
        else:
            codes, rejected = cheapest(proba, cost_matrix(costs, self.classes_), reject_cost)
        return np.ma.MaskedArray(self.classes_[codes], mask=rejected)

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_set(coverage=...)` on labelled rows that `fit` did not see."""
        predictions = self._arranged(scores)
        if len(predictions) == 0:
            raise InputError("There are no rows to conformalize on. Give held-out rows.")
        codes = self._layout.encode(y, len(predictions))
        if _fingerprint(predictions.scores, codes) == self._trained_on:
            warnings.warn(
                "These are the rows that fit saw, so the sets may cover less than they promise. "
                "Conformalize on held-out rows.",
                FusewiseWarning,
                stacklevel=2,
            )
        proba = self._proba(self._usable(predictions))
        self._conformity: Floats | None = np.sort(proba[np.arange(len(codes)), codes])
        return self

    def predict_set(self, scores: Any, coverage: float | None = None) -> Bools:
        """Plausible classes as booleans, rows × classes; no set is empty.

        By default each set has the greatest expected u65 utility. After `conformalize`, sets
        hold the true class in at least the share `coverage` of new rows, on average.
        """
        proba = self.predict_proba(scores)
        if coverage is None:
            return utility_sets(proba)
        if self._conformity is None:
            raise InputError(
                "A coverage needs calibration. First call conformalize(scores, y) on rows that "
                "fit did not see."
            )
        return conformal_sets(proba, self._conformity, coverage)

    def explain(self, scores: Any) -> Explanation:
        """The reasons for each row's result."""
        predictions = self._arranged(scores)
        if len(predictions) == 0:
            raise InputError("There are no rows to explain. Give at least one.")
        usable = self._usable(predictions)
        proba, rows = self._proba(usable), np.arange(len(usable))
        codes = proba.argmax(axis=1)
        reasons = {
            "prediction": Reason(self.classes_[codes], "the most probable class"),
            "probability": Reason(proba, "the fused probability of each class", ("class",)),
            "score": Reason(
                usable[rows, :, codes], "each source's score for the prediction", ("source",)
            ),
            **self._explain(usable),
        }
        ids = rows if predictions.ids is None else predictions.ids
        return Explanation(reasons, ids, self.sources_, self.classes_)

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_is_fitted", False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.dict = True
        return tags

    def _title(self) -> str:
        return " ".join(repr(self).split())

    def _adopt(self, layout: Layout, prior: Floats) -> None:
        self._is_fitted, self._conformity, self._trained_on = False, None, None
        self._layout, self._known, self._positive = layout, layout.known, layout.positive
        self._shape = layout.known.shape
        self.classes_, self.sources_ = layout.classes, layout.sources
        self.class_prior_, self.n_features_in_ = prior, len(layout.sources)

    def _fit_sample(self, sample: Sample, layout: Layout) -> Self:
        """Fit as a part of another combiner, which has checked the input."""
        self._takes()
        self._adopt(layout, sample.prior)
        self._fit(sample)
        self._is_fitted = True
        return self

    def _restore_state(self, state: State, layout: Layout, prior: Floats) -> Self:
        self._takes()
        self._adopt(layout, prior)
        self._restore(state)
        self._is_fitted = True
        return self

    def _arranged(self, scores: Any) -> Predictions:
        check_is_fitted(self)
        given = as_predictions(scores)
        return self._layout.arrange(given, insist=self.pos_label is not None)

    def _scores(self, scores: Any) -> Floats:
        """New scores as the hooks take them."""
        return self._usable(self._arranged(scores))

    def _usable(self, predictions: Predictions) -> Floats:
        takes = self._takes()
        if not takes.absent:
            _checks.refuse_absent(predictions, self._title)
        if not takes.partial:
            _checks.refuse_partial(predictions, self._title)
        if takes.any_scale:
            return predictions.scores
        scores = _checks.as_probabilities(predictions)
        return _checks.summing_to_one(scores, predictions) if takes.rescale else scores


def _fingerprint(scores: Floats, codes: Ints) -> int:
    """Recognises the same rows again, from the first few."""
    return int(row_hashes(scores[:1000], codes[:1000])[1].sum()) + len(codes)
