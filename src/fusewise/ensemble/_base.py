"""`FusionEnsemble`: members fitted out of fold, and a combiner on what they predict."""

import operator
from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Bunch, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from fusewise.core._document import PICKLE_FORMAT
from fusewise.core._explanation import Explanation
from fusewise.core.audit._findings import DistrustError
from fusewise.data._alignment import aligned
from fusewise.data._context import Context, as_context
from fusewise.data._names import check_distinct
from fusewise.data._predictions import Predictions
from fusewise.ensemble._arguments import member_arguments, requested_names, take_prefixed
from fusewise.ensemble._members import (
    FittedMember,
    Member,
    Training,
    blame,
    count_rows,
    input_tags,
    is_by_row,
    is_frozen,
    take_column,
    unfitted_copy,
)
from fusewise.ensemble._out_of_fold import (
    NO_ROWS,
    OuterSplit,
    as_predictions,
    make_folds,
    run_splits,
)
from fusewise.ensemble._outputs import Outputs, Truth
from fusewise.ensemble._seen import checksums_of_some, holds_training_rows
from fusewise.health._health import Health
from fusewise.health._trust import Trust, trusted
from fusewise.migrations._ensembles import current_ensemble_state
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.scoring._folds import Fold
from fusewise.scoring._weights import check_column, check_weights

_MOST_REPEATS = 100_000


class FusionEnsemble(TransformerMixin, MetaEstimatorMixin, BaseEstimator):
    """All that `FusionClassifier` and `FusionRegressor` share. They say what `y` is."""

    estimators: Any
    combiner: Any
    cv: Any
    n_jobs: int | None
    random_state: Any
    keep_rows: bool
    trust: Trust
    context: Any = None  # for an estimator that has no such option

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Predict out of fold, fit the combiner, and refit the members on all rows.

        `params` go to members' `fit`: by name, as `trees__eval_set=`, or by metadata routing.
        One that has a value for each row is cut with the rows.
        """
        self.__dict__.pop("_fitted", None)  # a failed fit must not leave the last one in use
        members, columns = self._members(), self._context_columns()
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        n_rows = count_rows(X)
        if n_rows < 2:
            raise InputError(f"X has {n_rows} sample(s). Give at least two rows that differ in y.")
        by_row = {key: value for key, value in params.items() if is_by_row(key, value, n_rows)}
        y, sample_weight, groups, *others = aligned(
            X=X, y=y, sample_weight=sample_weight, groups=groups, **by_row
        )
        combiner = self._unfitted_combiner(y)
        truth = self._truth(y, n_rows, combiner)
        validate_data(self, X, skip_check_array=True)
        data = self._training(
            X, truth, sample_weight, groups, params | dict(zip(by_row, others, strict=True))
        )
        context = _context_of(data.X, columns)
        split = OuterSplit(np.arange(n_rows), NO_ROWS, self._folds(members, data, truth))
        (found,) = run_splits(members, data, [split], keep_fitted=True, n_jobs=self.n_jobs)
        held = split.held_out
        self._out_of_fold = Predictions(
            found.out_of_fold, ids=held, context={k: v[held] for k, v in context.items()}
        )
        self.combiner_ = self._fitted_combiner(combiner, data, held)
        self._outputs, self._context = truth.outputs, columns
        learns = not all(is_frozen(member) for _, member in members)  # else the combiner can tell
        self._seen = (checksums_of_some(data.X), n_rows) if learns else None
        self._fitted = found.fitted
        return self._described()

    def predict_members(self, X: Any) -> Predictions:
        """Each member's scores, with the context if there is any."""
        check_is_fitted(self)
        return as_predictions(self._fitted, X, self._outputs, _context_of(X, self._context))

    def predict(self, X: Any) -> np.ndarray:
        """The combiner's answer for each row, under any threshold that it has."""
        scores = self.predict_members(X)
        return self.combiner_.predict(scores)

    def explain(self, X: Any) -> Explanation:
        """The combiner's reasons for each row."""
        scores = self.predict_members(X)
        return self.combiner_.explain(scores)

    def check(self, X: Any, y: Any = None) -> Health:
        """Say whether each member is well, shifted or faulty on these rows, as a combiner does."""
        scores = self.predict_members(X)
        return self.combiner_.check(scores, *aligned(X=X, y=y))

    def transform(self, X: Any) -> Floats:
        """The members' scores side by side; of two classes, only the second's."""
        scores = self.predict_members(X).scores
        return scores[:, :, -len(self._suffixes()) :].reshape(len(scores), -1)

    def get_feature_names_out(self, input_features: Any = None) -> Labels:
        """The names of the columns of `transform`."""
        check_is_fitted(self)
        names = [member.name + suffix for member in self._fitted for suffix in self._suffixes()]
        return np.array(names, object)

    @property
    def oof_predictions_(self) -> Predictions:
        """What the combiner learned from; `ids` are the rows' positions."""
        check_is_fitted(self)
        if not hasattr(self, "_out_of_fold"):
            raise AttributeError("A pickle holds oof_predictions_ only with keep_rows=True.")
        return self._out_of_fold

    @property
    def importance_(self) -> Floats | None:
        """How much each member counts, as shares in the order of `estimators_`."""
        check_is_fitted(self)
        if self.combiner_.importance_ is None:
            return None
        shares = dict(zip(self.combiner_.sources_, self.combiner_.importance_, strict=True))
        return np.array([shares.get(member.name, 0.0) for member in self._fitted])

    @property
    def named_estimators(self) -> Bunch:
        """The unfitted members by name."""
        return Bunch(**dict(self._pairs()))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = super().get_params(deep)
        if not deep:
            return params
        for name, member in self._pairs():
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
            self.combiner = self._unfitted_combiner()
        for name, member in self._pairs():
            if prefixed := take_prefixed(params, name):
                with blame(name, "to take its parameters"):
                    member.set_params(**prefixed)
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
        twin = super(FusionEnsemble, shell).__sklearn_clone__()
        twin.estimators = unfitted_copy(self.estimators, safe=False)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """The options, the members and the combiner, with the rest as plain data."""
        state = dict(super().__getstate__())
        if not self.keep_rows:
            state.pop("_out_of_fold", None)
        if "_fitted" in state:
            state = {name: state[name] for name in state if name not in self._attributes()}
            state["_fitted"] = [member._asdict() for member in self._fitted]
            state["_outputs"] = self._outputs._asdict()
        else:
            state.pop("_outputs", None)
        return state | {"_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = current_ensemble_state(state)
        super().__setstate__(state)
        if "_fitted" in state:
            self._fitted = [FittedMember(**member) for member in state["_fitted"]]
            self._outputs = Outputs(**state["_outputs"])
            self._described()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = [input_tags(member) for _, member in self._pairs() if member != "drop"]
        for name in ("allow_nan", "sparse", "string", "pairwise"):
            setattr(tags.input_tags, name, bool(inputs) and all(getattr(i, name) for i in inputs))
        return tags

    def _unfitted_combiner(self, y: Any = None) -> Any:
        """For the kind of target, as far as the options and any `y` tell it."""
        raise NotImplementedError

    def _truth(self, y: Any, n_rows: int, combiner: Any) -> Truth:
        raise NotImplementedError

    def _attributes(self) -> dict[str, Any]:
        """Those that follow from the fitted members and combiner."""
        by_name = {member.name: member.estimator for member in self._fitted}
        return {
            "estimators_": list(by_name.values()),
            "named_estimators_": Bunch(**dict.fromkeys(self.named_estimators, "drop") | by_name),
        }

    def _described(self) -> Self:
        self.__dict__.update(self._attributes())
        return self

    def _suffixes(self) -> list[str]:
        forms, names = {member.form for member in self._fitted}, self._outputs.names
        is_lone = "number" in forms or (len(names) == 2 and "labels" not in forms)
        return [""] if is_lone else [f"_{name}" for name in names]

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
        if taken := [name for name, _ in members if name in reserved or "__" in name]:
            raise InputError(
                f'The member name {quoted(taken)} holds "__" or is that of a parameter. Rename it.'
            )
        return members

    def _context_columns(self) -> tuple[Any, ...]:
        given = np.array([] if self.context is None else self.context, object)
        are_values = given.ndim > 1 or len(set(map(str, given.flat))) < given.size
        if are_values or any(isinstance(each, bool | np.bool_) for each in given.flat):
            raise InputError('context names columns of X, as in context=["site"] or context=[0].')
        return tuple(given.flat)

    def _training(
        self, X: Any, truth: Truth, sample_weight: Any, groups: Any, params: dict[str, Any]
    ) -> Training:
        n_rows = len(truth.y)
        weight = None if sample_weight is None else check_weights(sample_weight, n_rows)
        groups = None if groups is None else check_column("groups", groups, n_rows)
        given = {"sample_weight": weight, "groups": groups, **params}
        arguments = member_arguments(self._pairs(), given)
        return Training(indexable(X)[0], truth.y, truth.outputs, weight, groups, arguments)

    def _folds(self, members: list[Member], data: Training, truth: Truth) -> list[Fold]:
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
            return make_folds(truth.strata, rows, n_folds, groups, self.random_state)
        splits = check_cv(self.cv).split(data.X, data.y, groups)
        return [(rows[train], rows[held]) for train, held in splits]

    def _fitted_combiner(self, combiner: Any, data: Training, held: Ints) -> Any:
        scores = self._out_of_fold
        is_silent = np.isnan(scores.scores[:, :, -1]).all(axis=0)
        if silent := np.array(scores.sources)[is_silent].tolist():
            say(f"{quoted(silent)} gave NaN for every held-out row, and so counts as absent.")
        places, weight = _as_repeats(len(held), None if data.weight is None else data.weight[held])
        groups = None if data.groups is None else data.groups[held[places]]
        rows = scores.take(places), data.y[held[places]], weight, groups
        names = [*scores.sources, *(scores.context or ())]
        vouched = {*trusted(self.trust, names), *trusted(combiner.trust, names)}
        if self.trust:
            combiner.trust = self.trust is True or sorted(vouched)
        try:
            return combiner.fit(*rows)
        except DistrustError:
            # Members fitted here are out of fold, however good they look. Trust also stops the
            # audit's repairs, so it is not given at once.
            vouched |= {name for name, member in self._members() if not is_frozen(member)}
            combiner.trust = sorted(vouched)
        return combiner.fit(*rows)

    def _held_out(self, X: Any, harm: str, **by_row: Any) -> tuple[Any, ...]:
        """The members' scores for rows that they must not have seen, and the rest in that order."""
        scores = self.predict_members(X)
        if self._seen and self.trust is not True and holds_training_rows(X, *self._seen):
            raise InputError(
                f"These are rows that the members were trained on, so {harm}. Give held-out rows."
            )
        return scores, *aligned(X=X, **by_row)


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


def _as_repeats(n_rows: int, weight: Floats | None) -> tuple[Ints, Floats | None]:
    """In scikit-learn a whole-number weight counts as that many rows, which sets a penalty's force.

    Past some size the penalties no longer matter, and the weights can stay weights.
    """
    if weight is None or (weight % 1).any() or weight.sum() > _MOST_REPEATS:
        return np.arange(n_rows), weight
    return np.repeat(np.arange(n_rows), weight.astype(np.intp)), None
