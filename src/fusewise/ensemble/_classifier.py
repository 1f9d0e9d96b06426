"""`FusionClassifier`: classifiers in, one classifier out."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, is_regressor
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel
from sklearn.utils.validation import check_is_fitted

from fusewise.core._rules import chosen_task, make_combiner
from fusewise.core._table import METHODS, method_names
from fusewise.data._alignment import aligned
from fusewise.data._names import encode_labels
from fusewise.ensemble._base import FusionEnsemble
from fusewise.ensemble._members import Training, all_classes, is_frozen
from fusewise.ensemble._outputs import AS_MARKS, Outputs, Truth, one_value_a_row, settled_truth
from fusewise.health._trust import Trust
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._public import public
from fusewise.scoring._cutoffs import Cutoff
from fusewise.tasks._classes import Classes
from fusewise.tasks._labels import LabelSets

_SURELY_MET = 5  # expected rows of a class, of which a fair sample would hold at least one


def _if_the_combiner_has(method: str) -> Any:
    def has_it(self: "FusionClassifier") -> Any:
        """The combiner's refusal becomes the cause of scikit-learn's error."""
        fitted = hasattr(self, "combiner_")
        return getattr(self.combiner_ if fitted else self._unfitted_combiner(), method)

    return available_if(has_it)


@public()
class FusionClassifier(ClassifierMixin, FusionEnsemble):
    """Fit models, and fuse them by a combiner that learns from their out-of-fold predictions.

    It stands wherever `StackingClassifier` or `VotingClassifier` does. Members get `X` as it was
    given and the labels as they are. `y` may also be rows × labels of 0 and 1, or with
    `combiner=OrdinalFusion()` grades, for which members may be regressors too.

    Parameters
    ----------
    estimators : list of (name, estimator)
        The members. Wrap a fitted one in `FrozenEstimator`; it must not have seen these rows.
        A member needs `predict_proba`, `decision_function` or `predict`, and "drop" leaves it
        out. Its parameters are reached as `name__parameter`.
    combiner : str, combiner, function or classifier, default="auto"
        A method's name, an estimator such as `EvidenceFusion(rule="yager")`, or your own rule.
    context : column or list of columns, optional
        Columns of `X`, by name or position, that say where each member is good, such as a site.
        The combiner "auto" gets them beside the scores. Members still get all of `X`.
    cv : int, splitter or list of (train, test) rows, default=5
        A number gives shuffled folds that are stratified and keep groups whole. Rows that no fold
        holds out, as under `TimeSeriesSplit`, do not train the combiner.
    n_jobs : int, optional
        How many members and folds are fitted at once.
    random_state : int, default=0
        Seeds the folds, and a combiner that is given by name.
    keep_rows : bool, default=False
        Keep `oof_predictions_`, with any context, in pickles and copies too.
    trust : bool or names of members, default=False
        Members that are sound, whatever the statistics say, such as a frozen one that is so far
        ahead that it seems to have seen these rows.

    Attributes
    ----------
    classes_ : array
    combiner_ : the fitted combiner
    cutoff_ : what `set_cutoff` chose, or None
    estimators_, named_estimators_ : list, Bunch
        The members, fitted on all rows.
    importance_ : array
        How much each of those counts, as shares.
    oof_predictions_ : Predictions
        What the combiner learned from; `ids` are the rows' positions. Give it to `compare`.
    """

    classes_: np.ndarray

    def __init__(
        self,
        estimators: Any,
        *,
        combiner: Any = "auto",
        context: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
        keep_rows: bool = False,
        trust: Trust = False,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.context = context
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.keep_rows = keep_rows
        self.trust = trust

    def predict_proba(self, X: Any) -> Floats:
        """The fused probabilities, as rows × classes, labels or grades."""
        scores = self.predict_members(X)
        return self.combiner_.predict_proba(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`; of several labels, the share of rows with all right."""
        scores = self.predict_members(X)
        return self.combiner_.score(scores, *aligned(X=X, y=y, sample_weight=sample_weight))

    @_if_the_combiner_has("decide")
    def decide(self, X: Any, costs: Any = None, reject_cost: float | None = None) -> Any:
        """Labels under the tuned threshold or the given costs, masked where rejected."""
        scores = self.predict_members(X)
        return self.combiner_.decide(scores, costs, reject_cost)

    @_if_the_combiner_has("set_cutoff")
    def set_cutoff(
        self, X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None, **aim: Any
    ) -> Self:
        """Set the threshold of `predict`, as a combiner does, on rows that `fit` did not see."""
        scores, y, sample_weight, groups = self._held_out(
            X, "the cut-off would miss its aim", y=y, sample_weight=sample_weight, groups=groups
        )
        self.combiner_.set_cutoff(scores, y, sample_weight=sample_weight, groups=groups, **aim)
        return self

    @property
    def cutoff_(self) -> Cutoff | None:
        """What `set_cutoff` chose: `threshold`, and the four rates with their 95% intervals."""
        check_is_fitted(self)
        return self.combiner_.cutoff_

    @_if_the_combiner_has("set_prior")
    def set_prior(self, X: Any, y: Any = None, *, sample_weight: Any = None) -> Self:
        """Move to a new base rate: shares by class, or that of recent rows with their labels."""
        check_is_fitted(self)
        if y is not None:
            harm = "their scores would mislead"
            X, y, sample_weight = self._held_out(X, harm, y=y, sample_weight=sample_weight)
        self.combiner_.set_prior(X, y, sample_weight=sample_weight)
        return self

    @_if_the_combiner_has("conformalize")
    def conformalize(self, X: Any, y: Any) -> Self:
        """Calibrate `predict_set(coverage=...)` on labelled rows that `fit` did not see."""
        scores, y = self._held_out(X, "the sets would cover less than they promise", y=y)
        self.combiner_.conformalize(scores, y)
        return self

    @_if_the_combiner_has("predict_set")
    def predict_set(self, X: Any, coverage: float | None = None) -> Bools:
        """Plausible classes as booleans, rows × classes."""
        scores = self.predict_members(X)
        return self.combiner_.predict_set(scores, coverage)

    @_if_the_combiner_has("predict_mass")
    def predict_mass(self, X: Any) -> Any:
        """Belief, plausibility, ignorance and conflict, where the combiner has them."""
        scores = self.predict_members(X)
        return self.combiner_.predict_mass(scores)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_for_labels = chosen_task(None, None, self.combiner) is LabelSets
        tags.classifier_tags.multi_label = is_for_labels or self.combiner in method_names(LabelSets)
        return tags

    def _unfitted_combiner(self, y: Any = None) -> Any:
        rule, settings = self.combiner, {"random_state": self.random_state}
        task = chosen_task(None, None, rule)
        if task is None and y is not None and is_multilabel(y):
            task = LabelSets
            # set_params has made an estimator of a name, before any y told the target.
            if (name := _name_for_labels(rule)) is not None:
                settings = {key: v for key, v in rule.get_params().items() if key != "rule"}
                rule = name
        combiner = make_combiner(rule, task or Classes, **settings)
        if is_regressor(combiner):
            raise InputError("The combiner fuses amounts. Use it in a FusionRegressor.")
        return combiner

    def _truth(self, y: Any, n_rows: int, combiner: Any) -> Truth:
        if combiner._task.has_rivals:
            return self._truth_of_classes(one_value_a_row(y, AS_MARKS), n_rows)
        truth = settled_truth(combiner._task, y, n_rows, getattr(combiner, "grades", None))
        if truth.grading is None:
            return truth
        if combiner.grades is None:
            combiner.grades = truth.grading.names
        names = all_classes(self._members(), truth.outputs.names)
        return truth._replace(outputs=Outputs.of_grades(truth.grading, names))

    def _truth_of_classes(self, y: np.ndarray, n_rows: int) -> Truth:
        if y.dtype.kind == "f" and np.isfinite(y).all() and (y % 1).any():
            raise InputError(
                "Unknown label type: continuous. Give classes, or for amounts use FusionRegressor."
            )
        classes, codes = encode_labels(y, n_rows)
        if len(classes) < 2:
            raise InputError(f"y has one class only, {quoted(classes)}. Give at least two classes.")
        return Truth.of_classes(classes[codes], all_classes(self._members(), classes))

    def _fitted_combiner(self, combiner: Any, data: Training, held: Ints) -> Any:
        if combiner._task.has_rivals and self.trust is not True:
            self._refuse_unseen_classes(data, learns=not combiner.takes().unlabelled)
        return super()._fitted_combiner(combiner, data, held)

    def _refuse_unseen_classes(self, data: Training, learns: bool) -> None:
        """Only frozen members can know a class that the rows lack."""
        is_unseen, scores = ~np.isin(data.classes, data.y), self._out_of_fold
        if not is_unseen.any():
            return
        frozen = [is_frozen(member) for _, member in self._members()]
        if (is_unknown := ~scores.known[frozen].any(axis=0)).any():
            raise InputError(
                f"Frozen members know {quoted(data.classes[is_unseen])}, which y lacks, and y "
                f"holds {quoted(data.classes[is_unknown])}, which they lack. Spell y as the "
                "members do or, if those are different classes, give trust=True."
            )
        is_missed = is_unseen & (np.nansum(scores.scores, axis=0).mean(axis=0) > _SURELY_MET)
        if learns and is_missed.any():
            raise InputError(
                f"The members expect rows of the class {quoted(data.classes[is_missed])}, but "
                "these rows have none, so the combiner would learn not to predict it. Add rows of "
                'it, use combiner="mean" or, if it no longer occurs, give trust=True.'
            )

    def _attributes(self) -> dict[str, Any]:
        return super()._attributes() | {"classes_": self.combiner_.classes_}


def _name_for_labels(combiner: Any) -> str | None:
    """The method that this estimator of classes is, if several labels have it too."""
    for name in method_names(LabelSets):
        recipe = METHODS[name].recipes.get(Classes)
        if recipe is None or not recipe.is_of(type(combiner)):
            continue
        if recipe.options.items() <= combiner.get_params().items():
            return name
    return None
