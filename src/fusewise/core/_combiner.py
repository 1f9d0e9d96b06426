"""`Combiner`: the scikit-learn estimator around a method."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fusewise.core._calibration import (
    direction_warnings,
    fit_maps,
    map_warnings,
    on_own_scale,
    tuned,
)
from fusewise.core._checking import Checker, novelty_of, with_summary
from fusewise.core._explanation import Explanation
from fusewise.core._fusion import Fusion, usable
from fusewise.core._model import Model, Takes
from fusewise.core._sample import Sample, make_sample, row_hashes
from fusewise.core._suspicions import suspicions
from fusewise.data._context import coded_context, learn_columns
from fusewise.data._layout import Layout, as_predictions, resolve
from fusewise.data._names import directions, warn_of_indexes
from fusewise.data._scales import mapped
from fusewise.health._health import Health
from fusewise.migrations._pickles import current_state
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.scoring._cutoffs import AIMS, Cutoff, RatedRows, Thresholds, one_aim
from fusewise.scoring._labels import cheapest, cost_matrix
from fusewise.scoring._metric import Metric
from fusewise.scoring._sets import conformal_sets, utility_sets
from fusewise.scoring._weights import check_weights, codes_of


class Combiner(ClassifierMixin, BaseEstimator):
    """The base of all combiners. For a rule of your own, write `learn` and perhaps `takes`.

    It checks the input, matches sources and classes by name and settles their scales, so that a
    rule sees plain arrays. Options are stored by `__init__`, as in any scikit-learn estimator.

    Parameters
    ----------
    pos_label : label, optional
        The class that a lone column scores; by default the second.

    Attributes
    ----------
    classes_, sources_, class_prior_, cutoff_

    Examples
    --------
    >>> class MostAccurate(Combiner):
    ...     def learn(self, sample):
    ...         best = (sample.weight @ (sample.scores.argmax(2) == sample.y[:, None])).argmax()
    ...         return lambda scores: scores[:, best]
    >>> MostAccurate().fit([[0.6, 0.2], [0.7, 0.9]], [0, 1]).predict_proba([[0.5, 0.75]])
    array([[0.25, 0.75]])
    """

    pos_label: Any = None  # for a subclass whose __init__ has none
    _fusion: Fusion
    _runs_code = False  # whether it only wraps a rule of the user's

    def __init__(self, *, pos_label: Any = None) -> None:
        self.pos_label = pos_label

    def takes(self) -> Takes:
        """Check the options, and say what input they allow; by default complete probabilities."""
        return Takes()

    def learn(self, sample: Sample) -> Model | Callable[[Floats], Floats]:
        """From training rows to a `Model`, or to any function like a Model's `predict`.

        `sample` has `scores` (rows × sources × classes), `y` (each row's place in `classes_`),
        `weight`, `groups`, `prior`, and `folds(cv, random_state)`. Leave it unchanged.
        """
        if type(self).predict_proba is Combiner.predict_proba:
            raise InputError(f"{type(self).__name__} has no rule. Give it a learn(self, sample).")
        return Model()

    def fit(
        self, scores: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from out-of-fold scores. Rows of one of the `groups` stay together in a search."""
        return self._fit_for(scores, y, sample_weight, groups)

    def predict_proba(self, scores: Any) -> Floats:
        """The fused probabilities, as rows × classes in the order of `classes_`."""
        given = as_predictions(scores)
        checked = self._scores(given)
        return self._fusion.proba(checked, self._fusion.context(given))

    def predict(self, scores: Any) -> Labels:
        """The most probable class; a tie goes to the first."""
        codes = self.predict_proba(scores).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the scores `X`."""
        warn_of_indexes(X=X, y=y, sample_weight=sample_weight)
        return super().score(X, y, sample_weight)

    def decide(
        self, scores: Any, costs: Any = None, reject_cost: float | None = None
    ) -> np.ma.MaskedArray:
        """Labels under the cut-off or tuned threshold, else of least cost; masked if rejected.

        `costs` is a matrix of true class × decided class, or a dict from `(true, decided)` to a
        cost. By default a mistake costs 1. A row is rejected where `reject_cost` is cheaper.
        """
        proba = self.predict_proba(scores)
        codes, rejected = self._fusion.decided(proba), np.zeros(len(proba), bool)
        if costs is not None or reject_cost is not None:
            least, rejected = cheapest(proba, cost_matrix(costs, self.classes_), reject_cost)
            codes = codes if costs is None and self._fusion.cutoff else least
        return np.ma.MaskedArray(self.classes_[codes], mask=rejected)

    def set_cutoff(
        self,
        scores: Any,
        y: Any = None,
        *,
        rate: float | None = None,
        recall: float | None = None,
        false_positive_rate: float | None = None,
        precision: float | None = None,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """Set the threshold of `decide` for one aim, best on rows that `fit` did not see.

        Of these rows it flags at most `rate`, which needs no labels, or keeps to at most
        `false_positive_rate`, or to at least `recall` or `precision`. `cutoff_` then says what
        to expect of new rows. Rows of one of the `groups` count as one in its intervals.
        """
        targets = zip(AIMS, (rate, recall, false_positive_rate, precision), strict=True)
        proba = self.predict_proba(scores)
        aim = one_aim({name: own for name, own in targets if own is not None}, proba.shape[1])
        if len(proba) == 0:
            raise InputError("There are no rows to set a cut-off on. Give held-out rows.")
        warn_of_indexes(scores=scores, y=y, sample_weight=sample_weight, groups=groups)
        layout, weight = self._fusion.layout, check_weights(sample_weight, len(proba))
        codes = None if y is None else layout.encode(y, len(proba))
        rows = RatedRows(
            proba[:, layout.positive],
            None if codes is None else codes == layout.positive,
            weight,
            [] if groups is None else [codes_of("groups", groups, len(proba))],
            seen_in_fit=codes is not None and self._was_fitted_on(scores, codes),
        )
        cutoff = Thresholds(rows.take(np.flatnonzero(weight))).choose(*aim)
        return self._adopt(self._fusion.with_cutoff(cutoff))

    @property
    def cutoff_(self) -> Cutoff | None:
        """What `set_cutoff` chose: `threshold`, and the four rates with their 95% intervals."""
        check_is_fitted(self)
        return self._fusion.cutoff

    def conformalize(self, scores: Any, y: Any) -> Self:
        """Calibrate `predict_set(coverage=...)` on labelled rows that `fit` did not see."""
        proba = self.predict_proba(scores)
        if len(proba) == 0:
            raise InputError("There are no rows to conformalize on. Give held-out rows.")
        warn_of_indexes(scores=scores, y=y)
        codes = self._fusion.layout.encode(y, len(proba))
        if self._was_fitted_on(scores, codes):
            warnings.warn(
                "These are the rows that fit saw, so the sets may cover less than they promise. "
                "Conformalize on held-out rows.",
                FusewiseWarning,
                stacklevel=2,
            )
        conformity = np.sort(proba[np.arange(len(codes)), codes])
        self._fusion = replace(self._fusion, conformity=conformity)
        return self

    def predict_set(self, scores: Any, coverage: float | None = None) -> Bools:
        """Plausible classes as booleans, rows × classes; no set is empty.

        By default each set has the greatest expected u65 utility. After `conformalize`, sets
        hold the true class in at least the share `coverage` of new rows, on average.
        """
        proba = self.predict_proba(scores)
        if coverage is None:
            return utility_sets(proba)
        if self._fusion.conformity is None:
            raise InputError(
                "A coverage needs calibration. First call conformalize(scores, y) on rows that "
                "fit did not see."
            )
        return conformal_sets(proba, self._fusion.conformity, coverage)

    def explain(self, scores: Any) -> Explanation:
        """The reasons for each row's result."""
        given = as_predictions(scores)
        checked = self._scores(given)
        if len(checked) == 0:
            raise InputError("There are no rows to explain. Give at least one.")
        found = self._fusion.explanation(checked, given.ids, self._fusion.context(given))
        if self._overrides() and not np.allclose(found["probability"], self.predict_proba(scores)):
            warnings.warn(
                f"{type(self).__name__} has a predict_proba of its own, and these are the reasons "
                "for its parent's answers. Move the rule into learn.",
                FusewiseWarning,
                stacklevel=2,
            )
        return found

    def check(self, scores: Any, y: Any = None) -> Health:
        """Say whether each source is well, shifted or faulty in these rows, and why.

        About 200 rows are enough. With their labels it adds loss and calibration against training.
        """
        fusion = self._as_fusion()
        checker = Checker(fusion, thorough=True)
        n_rows = len(checker.add(fusion.arranged(scores)))
        warn_of_indexes(scores=scores, y=y)
        return checker.health(None if y is None else fusion.layout.encode(y, n_rows))

    def novelty(self, scores: Any) -> Floats:
        """From 0 to 1: the share of training rows on which the sources agreed more firmly.

        It is high for rows of a class that no source was trained on, and where a source has failed.
        """
        checked = self._scores(scores)
        return novelty_of(self._fusion, checked)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fusion")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.dict = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(current_state(self, state))

    # What Fusewise's own estimators may add to `takes` and `learn`.

    def _cut_metric(self, n_classes: int) -> Metric | None:
        """What the threshold of `decide` is tuned for."""
        return None

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        """The fitted attributes, after a fit and after loading."""
        return {}

    def _facts(self, n_rows: int) -> tuple[dict[str, Any], list[str]]:
        """What `blend` says of the fit, as JSON fields and as sentences."""
        if (threshold := self._fusion.cut.threshold) is None:
            return {}, []
        return {"threshold": threshold}, [f"The tuned threshold is {threshold:.3g}."] * (
            not self.cutoff_
        )

    def _takes_context(self) -> bool:
        """Whether `learn` reads `sample.context`, and gives a Model with a `_predict_in`."""
        return False

    def _uses_one_source(self) -> bool:
        return False

    # The steps of a fit, which comparisons also take.

    def _fit_for(
        self, scores: Any, y: Any, sample_weight: Any, groups: Any, metric: Metric | None = None
    ) -> Self:
        """`fit`, with a threshold for the `metric` that it will be judged by."""
        takes = self.takes()
        if y is None and not takes.unlabelled:
            raise InputError(
                f"{self._title()} learns from labels, but y is None. Give labels, or use a rule "
                'that needs none, such as "mean".'
            )
        warn_of_indexes(scores=scores, y=y, sample_weight=sample_weight, groups=groups)
        predictions, codes, layout = resolve(scores, y, self.pos_label)
        n_rows = len(predictions)
        if self._takes_context():
            layout = replace(layout, context=learn_columns(predictions.context, codes))
        elif predictions.context:
            warnings.warn(
                f"{self._title()} does not use the context {quoted(predictions.context)}. Leave "
                'it out, or use "auto" without monotone.',
                FusewiseWarning,
                stacklevel=3,
            )
        sample = make_sample(
            usable(predictions, takes, on_own_scale(layout, codes is not None), self._title),
            codes,
            check_weights(sample_weight, n_rows),
            None if groups is None else codes_of("groups", groups, n_rows),
            layout.known,
            layout.positive,
            predictions.ids,
            coded_context(predictions.context, layout.context, n_rows),
            layout.context,
        )
        if np.count_nonzero(sample.prior) < 2:
            raise InputError(
                f"The rows of positive weight have one class only, "
                f"{quoted([layout.classes[sample.y[0]]])}. Give weight to at least two classes."
            )
        if hasattr(self, "_fusion"):  # a failed fit must not leave parts of an earlier one in use
            for name in [name for name in vars(self) if name.endswith("_") or name == "_fusion"]:
                delattr(self, name)
        fusion = self._learned(sample, layout, metric)
        rises = self._rises()
        messages = suspicions(sample, layout, rises, takes.monotone)
        messages += map_warnings(fusion.maps, sample, layout, rises)
        if takes.monotone or not rises.all():
            messages += direction_warnings(sample, layout, rises, takes.monotone)
        for message in messages:
            warnings.warn(message, FusewiseWarning, stacklevel=3)
        if type(fusion.model) is not Model:
            known = sample.y if sample.labelled else None
            fusion = with_summary(fusion, sample.scores, sample.context, known)
        trained_on = None if codes is None else _fingerprint(predictions.scores, codes)
        return self._adopt(replace(fusion, trained_on=trained_on))

    def _learned(self, sample: Sample, layout: Layout, metric: Metric | None = None) -> Fusion:
        """Scales, model and threshold, from checked rows. `metric` is the one it is judged by."""
        self._set_names(layout, sample.prior)
        takes = self.takes()
        maps = fit_maps(sample, on_own_scale(layout, sample.labelled), takes, self._rises())
        if maps:
            sample = replace(sample, scores=mapped(sample.scores, maps, layout.positive))
        model = self.learn(replace(sample, blocks=layout.blocks) if layout.coarse else sample)
        if not callable(model) and not isinstance(model, Model):
            raise InputError(
                f"{type(self).__name__}.learn gave a {type(model).__name__}. Let it return a "
                "Model, or a function from rows × sources × classes to rows × classes."
            )
        model = model if isinstance(model, Model) else FunctionModel(model)
        fusion = Fusion(layout, sample.prior, takes, model, maps)
        own = self._cut_metric(sample.n_classes)
        if own is not None and own.on_labels:
            return tuned(fusion, sample, own, calibrated=True)
        if metric is not None and metric.on_labels and sample.labelled:
            return tuned(fusion, sample, metric, calibrated=own is not None)
        return fusion

    def _rises(self) -> Bools:
        """Each source's declared direction, for a combiner that has the option `increasing`."""
        return directions(getattr(self, "increasing", True), self.sources_, "source")

    def _adopt(self, fusion: Fusion) -> Self:
        self._set_names(fusion.layout, fusion.prior)
        self.__dict__.update(self._attributes(fusion), _fusion=fusion)
        return self

    def _set_names(self, layout: Layout, prior: Floats) -> None:
        self.classes_, self.sources_ = layout.classes, layout.sources
        self.class_prior_, self.n_features_in_ = prior, len(layout.sources)

    def _as_fusion(self) -> Fusion:
        """What gives this combiner's answers, for work that goes round its public methods."""
        check_is_fitted(self)
        if self._overrides():
            raise InputError(
                f"{type(self).__name__} has a fit, predict_proba or decide of its own, which "
                "files and checks would miss. Move the rule into a learn that returns a Model."
            )
        return self._fusion

    @classmethod
    def _overrides(cls) -> bool:
        homes = (getattr(cls, name).__module__ for name in ("fit", "predict_proba", "decide"))
        return not all(home.startswith("fusewise.") for home in homes)

    def _was_fitted_on(self, scores: Any, codes: Ints) -> bool:
        given = self._fusion.layout.arrange(as_predictions(scores))
        return _fingerprint(given.scores, codes) == self._fusion.trained_on

    def _title(self) -> str:
        return " ".join(repr(self).split())

    def _scores(self, scores: Any) -> Floats:
        """New scores as the model takes them."""
        check_is_fitted(self)
        return self._fusion.scores(self._fusion.arranged(scores), self._title)


@dataclass(frozen=True)
class FunctionModel(Model):
    """Any function in the place of a Model. It is code, so no file can hold it."""

    function: Callable[[Floats], Any]

    def predict(self, scores: Floats) -> Floats:
        return self.function(scores.copy())  # it may well sort them in place


def _fingerprint(scores: Floats, codes: Ints) -> int:
    """Recognises the same rows again, from the first few."""
    return int(row_hashes(scores[:1000], codes[:1000])[1].sum()) + len(codes)
