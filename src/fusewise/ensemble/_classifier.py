"""`FusionClassifier`: models in, one classifier out."""

import operator
import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import joblib
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Bunch, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from fusewise.core._combiner import Combiner
from fusewise.core._explanation import Explanation
from fusewise.core._rules import make_combiner
from fusewise.data._context import Context, as_context
from fusewise.data._names import check_distinct, encode_labels, warn_of_indexes
from fusewise.data._predictions import Predictions
from fusewise.ensemble._arguments import member_arguments, requested_names, take_prefixed
from fusewise.ensemble._members import (
    Member,
    Training,
    all_classes,
    blame,
    count_rows,
    input_tags,
    is_by_row,
    is_frozen,
    take_column,
    take_rows,
    unfitted_copy,
)
from fusewise.ensemble._out_of_fold import (
    NO_ROWS,
    OuterSplit,
    as_predictions,
    make_folds,
    run_splits,
)
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.scoring._cutoffs import Cutoff
from fusewise.scoring._folds import Fold
from fusewise.scoring._weights import check_column, check_weights

_SURELY_MET = 5  # expected rows of a class, of which a fair sample would hold at least one
_MOST_REPEATS = 100_000


class FusionClassifier(ClassifierMixin, TransformerMixin, MetaEstimatorMixin, BaseEstimator):
    """Fit models, and fuse them by a combiner that learns from their out-of-fold predictions.

    It stands wherever `StackingClassifier` or `VotingClassifier` does. Members get `X` as it was
    given and the labels as they are.

    Parameters
    ----------
    estimators : list of (name, estimator)
        The members. Wrap a fitted one in `FrozenEstimator`; it should not have seen these rows.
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

    Attributes
    ----------
    classes_ : array
    combiner_ : the fitted combiner
    cutoff_ : what `set_cutoff` chose, or None
    estimators_, named_estimators_ : list, Bunch
        The members, fitted on all rows.
    oof_predictions_ : Predictions
        What the combiner learned from; `ids` are the rows' positions. Give it to `compare`.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    context: Any = None  # these three for pickles of a release without them
    _context: tuple[Any, ...] = ()
    _trained_on: str | None = None

    def __init__(
        self,
        estimators: Any,
        *,
        combiner: Any = "auto",
        context: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.context = context
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Predict out of fold, fit the combiner, and refit the members on all rows.

        `params` go to members' `fit`: by name, as `trees__eval_set=`, or by metadata routing.
        One that has a value for each row is cut with the rows.
        """
        members, combiner = self._members(), self._combiner()
        data = self._training(X, y, sample_weight, groups)
        by_row = {key: value for key, value in params.items() if is_by_row(key, value, len(data.y))}
        warn_of_indexes(X=X, y=y, sample_weight=sample_weight, groups=groups, **by_row)
        given = {"sample_weight": data.weight, "groups": data.groups, **params}
        data = replace(data, arguments=member_arguments(self._pairs(), given))
        columns = self._context_columns()
        context = _context_of(data.X, columns)
        split = OuterSplit(np.arange(len(data.y)), NO_ROWS, self._folds(members, data))
        (found,) = run_splits(members, data, [split], keep_fitted=True, n_jobs=self.n_jobs)
        held = split.held_out
        self.oof_predictions_ = Predictions(
            found.out_of_fold, ids=held, context={k: v[held] for k, v in context.items()}
        )
        _warn_of_silent(self.oof_predictions_)
        _warn_of_unseen(self.oof_predictions_, data.classes, data.y)
        places, weight = _as_repeats(len(held), None if data.weight is None else data.weight[held])
        self.combiner_ = combiner.fit(
            self.oof_predictions_.take(places),
            data.y[held[places]],
            weight,
            None if data.groups is None else data.groups[held[places]],
        )
        self.classes_, self._fitted, self._context = data.classes, found.fitted, columns
        learns = not all(is_frozen(member) for _, member in members)  # else the combiner can tell
        self._trained_on = _fingerprint(data.X) if learns else None
        self.estimators_ = [member.estimator for member in found.fitted]
        self.named_estimators_ = Bunch(**dict.fromkeys(self.named_estimators, "drop"))
        self.named_estimators_.update({member.name: member.estimator for member in found.fitted})
        return self

    def predict_members(self, X: Any) -> Predictions:
        """Each member's probabilities, with the context if there is any."""
        check_is_fitted(self)
        return as_predictions(self._fitted, X, self.classes_, _context_of(X, self._context))

    def predict_proba(self, X: Any) -> Floats:
        """The fused probabilities, as rows × classes."""
        scores = self.predict_members(X)
        return self.combiner_.predict_proba(scores)

    def predict(self, X: Any) -> Labels:
        """The most probable class."""
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def decide(self, X: Any, costs: Any = None, reject_cost: float | None = None) -> Any:
        """Labels under the tuned threshold or the given costs, masked where rejected."""
        scores = self.predict_members(X)
        return self.combiner_.decide(scores, costs, reject_cost)

    def set_cutoff(self, X: Any, y: Any = None, **aim: Any) -> Self:
        """Set the threshold of `decide`, as a combiner does, on rows that `fit` did not see."""
        scores = self.predict_members(X)
        warn_of_indexes(X=X, y=y)
        self._warn_if_seen(X, "the cut-off may miss its aim on new rows")
        self.combiner_.set_cutoff(scores, y, **aim)
        return self

    @property
    def cutoff_(self) -> Cutoff | None:
        """What `set_cutoff` chose: `threshold`, and the four rates with their 95% intervals."""
        check_is_fitted(self)
        return self.combiner_.cutoff_

    def conformalize(self, X: Any, y: Any) -> Self:
        """Calibrate `predict_set(coverage=...)` on labelled rows that `fit` did not see."""
        scores = self.predict_members(X)
        warn_of_indexes(X=X, y=y)
        self._warn_if_seen(X, "the sets may cover less than they promise")
        self.combiner_.conformalize(scores, y)
        return self

    def predict_set(self, X: Any, coverage: float | None = None) -> Bools:
        """Plausible classes as booleans, rows × classes."""
        scores = self.predict_members(X)
        return self.combiner_.predict_set(scores, coverage)

    @available_if(lambda self: hasattr(self._combiner(), "predict_mass"))
    def predict_mass(self, X: Any) -> Any:
        """Belief, plausibility, ignorance and conflict, where the combiner has them."""
        scores = self.predict_members(X)
        return self.combiner_.predict_mass(scores)

    def explain(self, X: Any) -> Explanation:
        """The combiner's reasons for each row."""
        scores = self.predict_members(X)
        return self.combiner_.explain(scores)

    def transform(self, X: Any) -> Floats:
        """The members' probabilities side by side; of two classes, only the second's."""
        scores = self.predict_members(X).scores
        return scores[:, :, 1] if scores.shape[2] == 2 else scores.reshape(len(scores), -1)

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        """The names of the columns of `transform`."""
        check_is_fitted(self)
        suffixes = [""] if len(self.classes_) == 2 else [f"_{name}" for name in self.classes_]
        return np.array([m.name + suffix for m in self._fitted for suffix in suffixes], object)

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**dict(self._pairs()))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        for name, member in self._pairs() if deep else ():
            params[name] = member
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{key}": v for key, v in member.get_params(deep=True).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        self.estimators = params.pop("estimators", self.estimators)
        if self.named_estimators.keys() & params.keys():
            self.estimators = [(name, params.pop(name, member)) for name, member in self._pairs()]
        self.combiner = params.pop("combiner", self.combiner)
        if isinstance(self.combiner, str) and any(key.startswith("combiner__") for key in params):
            self.combiner = self._combiner()
        for name, member in self._pairs():
            if own := take_prefixed(params, name):
                with blame(name, "to take its parameters"):
                    member.set_params(**own)
        return super().set_params(**params)

    def get_metadata_routing(self) -> Any:
        """What an enclosing search or pipeline should pass on: our requests and the members'."""
        request = super().get_metadata_routing()
        for name in requested_names(self._pairs()):
            request.fit.add_request(param=name, alias=True)
        return request

    def __sklearn_clone__(self) -> Self:
        shell = copy(self)
        shell.estimators = []
        twin = super(FusionClassifier, shell).__sklearn_clone__()
        twin.estimators = unfitted_copy(self.estimators, safe=False)
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [input_tags(member) for _, member in self._pairs() if member != "drop"]
        for name in ("allow_nan", "sparse", "string", "pairwise"):
            setattr(tags.input_tags, name, bool(inputs) and all(getattr(i, name) for i in inputs))
        return tags

    def _pairs(self) -> list[Member]:
        """The members, or none while `estimators` is malformed: only `fit` may complain."""
        given: Any = self.estimators if isinstance(self.estimators, list | tuple) else [None]
        is_valid = all(
            isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
            for pair in given
        )
        return [(name, member) for name, member in given] if is_valid else []

    def _members(self) -> list[Member]:
        members = [(name, member) for name, member in self._pairs() if member != "drop"]
        if not members:
            raise InputError(
                'estimators must be a list of named models, such as [("forest", forest), '
                '("svm", svm)], with at least one that is not "drop".'
            )
        check_distinct("member", (name for name, _ in self._pairs()))
        reserved = set(super().get_params(deep=False))
        if self.context is None:  # members had this name before the parameter did
            reserved.discard("context")
        if taken := [name for name, _ in members if name in reserved or "__" in name]:
            raise InputError(
                f'The member name {quoted(taken)} holds "__" or is that of a parameter. Rename it.'
            )
        return members

    def _warn_if_seen(self, X: Any, harm: str) -> None:
        if self._trained_on is not None and _fingerprint(X) == self._trained_on:
            warnings.warn(
                f"These are the rows that the members were trained on, so {harm}. Give held-out "
                "rows.",
                FusewiseWarning,
                stacklevel=3,
            )

    def _combiner(self) -> Combiner:
        return make_combiner(self.combiner, random_state=self.random_state)

    def _context_columns(self) -> tuple[Any, ...]:
        given = np.array([] if self.context is None else self.context, object)
        are_values = given.ndim > 1 or len(set(map(str, given.flat))) < given.size
        if are_values or any(isinstance(each, bool | np.bool_) for each in given.flat):
            raise InputError('context names columns of X, as in context=["site"] or context=[0].')
        return tuple(given.flat)

    def _training(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Training:
        if y is None:
            raise InputError("FusionClassifier requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        n_rows = count_rows(X)
        if n_rows == 0:
            raise InputError("X has no rows. Give at least two, of different classes.")
        if y.dtype.kind == "f" and np.isfinite(y).all():
            check_classification_targets(y)  # in the words that scikit-learn's users know
        classes, codes = encode_labels(y, n_rows)
        if len(classes) < 2:
            raise InputError(f"y has one class only, {quoted(classes)}. Give at least two classes.")
        validate_data(self, X, skip_check_array=True)
        weight = None if sample_weight is None else check_weights(sample_weight, n_rows)
        groups = None if groups is None else check_column("groups", groups, n_rows)
        known = all_classes(self._members(), classes)
        return Training(indexable(X)[0], classes[codes], known, weight, groups)

    def _folds(self, members: list[Member], data: Training) -> list[Fold]:
        rows, groups = np.arange(len(data.y)), data.groups
        if all(is_frozen(member) for _, member in members):
            return [(rows, rows)]  # nothing is trained, so every row is held out
        if isinstance(self.cv, str):
            raise InputError(
                f"cv is {self.cv!r}. Give a number or a splitter; for members that are already "
                "fitted, wrap each in sklearn.frozen.FrozenEstimator."
            )
        if self.cv is None or isinstance(self.cv, Integral):
            n_folds = 5 if self.cv is None else int(self.cv)
            return make_folds(data.y, rows, n_folds, groups, self.random_state)
        splits = check_cv(self.cv, data.y, classifier=True).split(data.X, data.y, groups)
        return [(rows[train], rows[held]) for train, held in splits]


def _context_of(X: Any, columns: Sequence[Any]) -> Context:
    found = {}
    for column in columns:
        try:
            name = column if isinstance(column, str) else f"column {operator.index(column)}"
            found[name] = take_column(X, column)
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"context names {column!r}, which is no column of X. Give the names of a data "
                "frame's columns, or positions counted from 0."
            ) from None
    return (as_context(found, count_rows(X)) or {}) if found else {}


def _fingerprint(X: Any) -> str | None:
    """Recognises the same rows again, from a few."""
    n_rows = count_rows(X)
    try:
        return joblib.hash((n_rows, take_rows(X, np.arange(0, n_rows, 1 + n_rows // 8))))
    except Exception:  # members may take objects that cannot be pickled
        return None


def _warn_of_silent(predictions: Predictions) -> None:
    is_silent = np.isnan(predictions.scores).any(axis=2).all(axis=0)
    if names := [predictions.sources[source] for source in np.flatnonzero(is_silent)]:
        warnings.warn(
            f"These members gave NaN for every held-out row, and count as absent: {quoted(names)}.",
            FusewiseWarning,
            stacklevel=3,
        )


def _warn_of_unseen(predictions: Predictions, classes: Labels, y: Labels) -> None:
    """Only frozen members can know a class that the rows lack."""
    if (unseen := ~np.isin(classes, y)).any():
        expected = np.nansum(predictions.scores, axis=0).mean(axis=0)
        if (missed := unseen & (expected > _SURELY_MET)).any():
            warnings.warn(
                f"The members expect rows of the class {quoted(classes[missed])}, but these rows "
                "have none, so a combiner that learns will seldom predict it. Add rows of it, or "
                'use combiner="mean".',
                FusewiseWarning,
                stacklevel=3,
            )


def _as_repeats(n_rows: int, weight: Floats | None) -> tuple[Ints, Floats | None]:
    """In scikit-learn a whole-number weight counts as that many rows, which sets a penalty's force.

    Past some size the penalties no longer matter, and the weights can stay weights.
    """
    if weight is None or (weight % 1).any() or weight.sum() > _MOST_REPEATS:
        return np.arange(n_rows), weight
    return np.repeat(np.arange(n_rows), weight.astype(np.intp)), None
