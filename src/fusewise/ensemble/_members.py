"""One member of an ensemble: fitted on the user's own labels, and read output by output."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, Tags, TargetTags, get_tags, indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from fusewise.ensemble._outputs import Outputs
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError

Member = tuple[str, Any]

_CATBOOST_COLUMNS = ("cat_features", "text_features", "embedding_features")


class MemberError(InputError, TypeError):
    """A member failed. Also a TypeError, which is what some members raise on unfit input."""


class FittedMember(NamedTuple):
    """A fitted estimator, and where its answers go among the ensemble's outputs.

    Its `form` is what it learned: one of the classes, each of the labels, or one number.
    """

    name: str
    estimator: Any  # or a list with one for each label, if it cannot take several
    method: str  # predict_proba, decision_function or predict
    member_classes: Labels
    columns: Ints
    n_classes: int
    margin_scale: float = 1.0
    form: Literal["classes", "labels", "number"] = "classes"

    def respond(self, X: Any) -> Floats:
        """Rows × outputs of probabilities or numbers, or of margins if that is all it has."""
        if self.form == "classes":
            return self._of_classes(X)
        answer = self._of_labels(X) if self.form == "labels" else self.estimator.predict(X)
        answer = np.asarray(answer.toarray() if sparse.issparse(answer) else answer, float)
        shape = count_rows(X), self.n_classes
        if answer.shape != shape and (*answer.shape, 1) != shape:
            raise InputError(f"{self.method} gave shape {answer.shape}, not {shape}.")
        return answer.reshape(shape)

    def scores(self, response: Floats) -> Floats:
        if self.method != "decision_function":
            return response
        logits = self.margin_scale * response
        return expit(logits) if self.form == "labels" else softmax(logits, axis=1)

    def _of_labels(self, X: Any) -> Any:
        if isinstance(self.estimator, list):
            return np.column_stack([self._of_one_label(each, X) for each in self.estimator])
        answer = getattr(self.estimator, self.method)(X)
        if not isinstance(answer, list):
            return answer
        # Each label has an array, which lacks a column if the label never varied.
        marks = getattr(self.estimator, "classes_", [[0, 1]] * len(answer))
        return np.column_stack(list(map(np.dot, answer, marks)))

    def _of_one_label(self, estimator: Any, X: Any) -> Floats:
        if isinstance(estimator, int):  # the label never varied
            is_margin = self.method == "decision_function"
            return np.full(count_rows(X), 2 * estimator - 1 if is_margin else estimator)
        answer = np.asarray(getattr(estimator, self.method)(X))
        return answer if answer.ndim == 1 else answer[:, -1]

    def _of_classes(self, X: Any) -> Floats:
        answer, classes = getattr(self.estimator, self.method)(X), self.member_classes.tolist()
        if set(getattr(answer, "columns", ())) == set(classes):
            answer = answer[classes]
        answer = np.asarray(answer)
        is_single = answer.shape[1:] in ((), (1,))
        if self.method == "predict":
            answer = np.eye(len(classes))[self._positions(answer.ravel())]
        elif is_single and self.method == "decision_function":
            answer = answer.reshape(-1, 1) * [-0.5, 0.5]
        elif is_single and len(classes) == 2:  # the second alone, as a network's sigmoid gives it
            answer = np.column_stack([1 - answer, answer])
        if answer.shape != (count_rows(X), len(classes)):
            remedy = "" if hasattr(self.estimator, "classes_") else " Name its columns in classes_."
            raise InputError(
                f"{self.method} gave shape {answer.shape}, not {count_rows(X):,} rows with a "
                f"column for each of {len(classes)} classes.{remedy}"
            )
        unknown = -np.inf if self.method == "decision_function" else 0.0
        aligned = np.full((len(answer), self.n_classes), unknown)
        aligned[:, self.columns] = answer
        return aligned

    def _positions(self, predicted: Labels) -> Ints:
        values, inverse = np.unique(predicted, return_inverse=True)
        return _positions(values, self.member_classes, "it predicted")[inverse]


@dataclass(frozen=True)
class Training:
    """What members learn from. `X` is whatever the user gave, and is only ever cut by rows."""

    X: Any
    y: np.ndarray
    outputs: Outputs
    weight: Floats | None = None
    groups: Labels | None = None
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of fit, by member

    @property
    def classes(self) -> Labels:
        return self.outputs.names

    def form_of(self, estimator: Any) -> Literal["classes", "labels", "number"]:
        if self.y.ndim == 2:
            return "labels"
        is_graded = self.outputs.worth is not None
        is_number = not len(self.classes) or (is_graded and kind_of(estimator) == "regressor")
        return "number" if is_number else "classes"

    def features(self, estimator: Any, rows: Ints, train: Ints) -> Any:
        X = take_rows(self.X, rows)
        is_kernel = not is_frozen(estimator) and input_tags(estimator).pairwise
        return X[:, train] if is_kernel and len(train) < len(self.y) else X

    def arguments_for(self, name: str, rows: Ints) -> dict[str, Any]:
        return {
            key: take_rows(value, rows) if is_by_row(key, value, len(self.y)) else value
            for key, value in self.arguments.get(name, {}).items()
        }


def fit_member(member: Member, data: Training, rows: Ints) -> FittedMember:
    """Fit a copy of the member on some rows. A frozen member stays as it is."""
    fits = {"classes": _fit_classes, "labels": _fit_labels, "number": _fit_number}
    return fits[data.form_of(member[1])](*member, data, rows)


def _fit_classes(name: str, estimator: Any, data: Training, rows: Ints) -> FittedMember:
    if is_frozen(estimator):
        return _described(name, estimator, data.classes, data.classes)
    seen, codes = np.unique(data.y[rows], return_inverse=True)
    # XGBoost, alone among the usual libraries, takes only the labels 0, 1, 2 … without gaps.
    needs_codes = _holds("xgboost", estimator)
    arguments = data.arguments_for(name, rows)
    for key, sets in arguments.items():
        if key.rpartition("__")[2] == "eval_set" and isinstance(sets, list | tuple):
            arguments[key] = _watched(sets, data.classes, seen, needs_codes)
    estimator = _fitted(estimator, data, rows, codes if needs_codes else data.y[rows], arguments)
    if not needs_codes:
        return _described(name, estimator, seen, data.classes)
    fitted = _described(name, estimator, np.arange(len(seen)), np.arange(len(seen)))
    columns = np.searchsorted(data.classes, seen)[fitted.columns]
    return fitted._replace(columns=columns, n_classes=len(data.classes))


def _fit_labels(name: str, estimator: Any, data: Training, rows: Ints) -> FittedMember:
    marks, arguments = data.y[rows], data.arguments_for(name, rows)
    if is_frozen(estimator):
        fitted = estimator
    elif _takes_several_labels(estimator):
        fitted = estimator = _fitted(estimator, data, rows, marks, arguments)
    else:
        fitted = [
            _fitted(estimator, data, rows, column, arguments) if np.ptp(column) else int(column[0])
            for column in marks.T
        ]
        estimator = next((each for each in fitted if not isinstance(each, int)), estimator)
    method, columns = _best_method(estimator, np.arange(2)), np.arange(len(data.classes))
    return FittedMember(name, fitted, method, data.classes, columns, len(columns), form="labels")


def _fit_number(name: str, estimator: Any, data: Training, rows: Ints) -> FittedMember:
    if kind_of(estimator) == "classifier":
        raise InputError("it is a classifier. Give regressors, or use FusionClassifier.")
    if not is_frozen(estimator):
        y, worth = data.y[rows], data.outputs.worth
        numbers = y if worth is None else worth[np.searchsorted(data.classes, y)]
        estimator = _fitted(estimator, data, rows, numbers, data.arguments_for(name, rows))
    columns = np.zeros(1, np.intp)
    return FittedMember(name, estimator, "predict", np.empty(0), columns, 1, form="number")


def _fitted(
    estimator: Any, data: Training, rows: Ints, y: np.ndarray, arguments: Mapping[str, Any]
) -> Any:
    estimator = unfitted_copy(estimator)
    X = data.features(estimator, rows, rows)
    has_groups = data.groups is None or any(key.endswith("groups") for key in arguments)
    splitters = [] if has_groups else [(part, part.cv) for part in _split_by_group(estimator)]
    for part, cv in splitters:  # without routing, most estimators cannot hand groups to their cv
        part.cv = list(cv.split(X, y, np.asarray(data.groups)[rows]))
    estimator.fit(X, y, **arguments)
    for part, cv in splitters:
        part.cv = cv
    return estimator


def is_frozen(estimator: Any) -> bool:
    can_answer = hasattr(estimator, "predict_proba") or hasattr(estimator, "predict")
    return (can_answer and not hasattr(estimator, "fit")) or isinstance(estimator, FrozenEstimator)


def unfitted_copy(estimator: Any, safe: bool = True) -> Any:
    """`clone`, also of CatBoost, which copies its lists and so seems to have altered them."""
    try:
        return clone(estimator, safe=safe)
    except RuntimeError:
        if isinstance(estimator, list | tuple):
            return type(estimator)(unfitted_copy(each, safe=False) for each in estimator)
        if not _holds("catboost", estimator):
            raise
    params = {k: unfitted_copy(v, safe=False) for k, v in estimator.get_params(deep=False).items()}
    # A tuple survives that copy, so a search around the model can clone it too.
    columns = {k: tuple(v) for k, v in params.items() if k in _CATBOOST_COLUMNS and v is not None}
    return type(estimator)(**params | columns)


def input_tags(estimator: Any) -> InputTags:
    return _tags(estimator).input_tags


def kind_of(estimator: Any) -> str | None:
    """Whether it calls itself a "classifier" or a "regressor", if either."""
    return _tags(estimator).estimator_type


def _takes_several_labels(estimator: Any) -> bool:
    tags = _tags(estimator)
    return bool(tags.target_tags.multi_output or getattr(tags.classifier_tags, "multi_label", 0))


def _tags(estimator: Any) -> Tags:
    """What a member says of itself. A model from outside scikit-learn may say nothing."""
    estimator = estimator.estimator if isinstance(estimator, FrozenEstimator) else estimator
    with suppress(AttributeError, TypeError):
        if hasattr(estimator, "__sklearn_tags__"):
            return get_tags(estimator)
    return Tags(estimator_type=None, target_tags=TargetTags(required=False))


def all_classes(members: Sequence[Member], labels: Labels) -> Labels:
    """The classes of y, and those that only frozen members know."""
    ours, theirs = set(labels.tolist()), set()
    for name, estimator in members:
        with blame(name, "before fitting"):
            classes = np.asarray(getattr(estimator, "classes_", []) if is_frozen(estimator) else [])
            known = set(classes.tolist())
            are_codes = known == set(range(len(known))) and not ours <= known
            if are_codes or not known & ours:
                _positions(classes, labels, "it was fitted on")  # refuses labels of another coding
        theirs |= known
    return np.union1d(labels, list(theirs - ours)) if theirs - ours else labels


@contextmanager
def blame(name: str, place: str) -> Iterator[None]:
    """Name the member and the place in any error, and keep the member's own words."""
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise MemberError(f'Member "{name}" failed {place}: {kind}{error}') from error


def margin_scale(margins: Floats, codes: Ints, weight: Floats) -> float:
    """The one factor that makes the softmax of margins the best probabilities.

    Margins come on any scale: an SVM's are near 1, a perceptron's can be in the thousands.
    Targets are smoothed by one imagined row a class, so that separable data give a finite factor.
    """
    seen = np.isfinite(margins)
    usable = seen[np.arange(len(codes)), codes]
    weight = usable * weight
    top = np.max(margins, axis=1, keepdims=True)
    gaps = np.where(seen, top - margins, 0.0)
    total, spread = weight.sum(), weight @ gaps.sum(axis=1)
    if not spread > 0:
        return 1.0
    targets = (total * np.eye(margins.shape[1])[codes] + 1) * seen * weight[:, None]

    def loss(log_factor: float) -> float:
        logs = log_softmax(np.exp(log_factor) * total / spread * margins, axis=1)
        return -float(targets[seen] @ logs[seen])

    best = minimize_scalar(loss, bounds=(-5.0, 7.0), method="bounded")
    return float(np.exp(best.x) * total / spread)


def take_rows(X: Any, rows: Ints) -> Any:
    """Rows of an array, a sparse matrix, a data frame or a list, in the same kind of container."""
    if len(rows) == count_rows(X) and np.array_equal(rows, np.arange(len(rows))):
        return X
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "column_names") and hasattr(X, "take"):  # an Arrow table
        return X.take(rows)
    if isinstance(X, Sequence):
        return [X[row] for row in rows]
    if sparse.issparse(X) and X.format in ("csr", "csc"):
        return X[rows]
    return indexable(X)[0][rows]


def take_column(X: Any, column: Any) -> Any:
    """A column by its name or position. That of a data frame keeps its type."""
    if hasattr(X, "iloc"):
        return X[column] if isinstance(column, str) else X.iloc[:, column]
    if (names := getattr(X, "column_names", getattr(X, "columns", None))) is not None:
        return X[names[names.index(column) if isinstance(column, str) else column]]
    if sparse.issparse(X):
        return X.tocsr()[:, [operator.index(column)]].toarray().ravel()
    return np.asarray(X, None if hasattr(X, "dtype") else object)[:, column]


def count_rows(X: Any) -> int:
    if hasattr(X, "shape"):
        return int(X.shape[0])
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def is_by_row(key: str, value: Any, n_rows: int) -> bool:
    """Whether an argument of `fit` follows the rows of X. Validation rows may be as many."""
    name = key.rpartition("__")[2]
    if name.startswith("eval_") or name.endswith("_val"):
        return False
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return tuple(shape[:1]) == (n_rows,)


def _watched(sets: Any, classes: Labels, seen: Labels, as_codes: bool) -> Any:
    """A booster's `eval_set`, labelled as its training rows are, less any class they lack."""
    if all(isinstance(each, list | tuple) and len(each) == 2 for each in sets):
        return [_watched_pair(X, y, classes, seen, as_codes) for X, y in sets]
    is_pair = isinstance(sets, tuple) and len(sets) == 2
    return _watched_pair(sets[0], sets[1], classes, seen, as_codes) if is_pair else sets


def _watched_pair(X: Any, y: Any, classes: Labels, seen: Labels, as_codes: bool) -> tuple[Any, Any]:
    values, inverse = np.unique(np.ravel(y), return_inverse=True)
    labels = classes[_positions(values, classes, "its eval_set has")][inverse]
    rows = np.flatnonzero(np.isin(labels, seen))
    return take_rows(X, rows), np.searchsorted(seen, labels[rows]) if as_codes else labels[rows]


def _split_by_group(estimator: Any) -> Iterator[Any]:
    """The member, or the steps of it, that see all of its rows and whose `cv` may need groups."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if hasattr(step, "fit_resample"):
                return
            yield from _split_by_group(step)
    elif not is_frozen(estimator) and hasattr(cv := getattr(estimator, "cv", None), "get_n_splits"):
        is_foreign = not type(cv).__module__.startswith("sklearn.")
        if is_foreign or get_routing_for_object(cv).consumes("split", ["groups"]):
            yield estimator


def _described(name: str, estimator: Any, fallback: Labels, classes: Labels) -> FittedMember:
    known = np.asarray(getattr(estimator, "classes_", fallback))
    columns, method = _positions(known, classes, "it was fitted on"), _best_method(estimator, known)
    return FittedMember(name, estimator, method, known, columns, len(classes))


def _positions(values: Labels, classes: Labels, how: str) -> Ints:
    position = {label: index for index, label in enumerate(classes.tolist())}
    strangers = [value for value in values.tolist() if value not in position]
    if strangers:
        raise InputError(
            f"{how} labels that y does not hold ({', '.join(map(repr, strangers[:5]))}; y has "
            f"{', '.join(map(repr, classes.tolist()[:8]))}). Members must be classifiers of the "
            "same labels as y, spelled or numbered in the same way."
        )
    return np.array([position[value] for value in values.tolist()], dtype=np.intp)


def _best_method(estimator: Any, classes: Labels) -> str:
    if hasattr(estimator, "predict_proba"):
        return "predict_proba"
    # One-against-one margins are per pair of classes, and three pairs would pass for three classes.
    by_pair = len(classes) > 2 and any(
        getattr(part, "decision_function_shape", None) == "ovo" for part in _parts(estimator)
    )
    if hasattr(estimator, "decision_function") and not by_pair:
        return "decision_function"
    return "predict"


def _holds(library: str, estimator: Any) -> bool:
    return any(
        kind.__module__.startswith(f"{library}.")
        for part in _parts(estimator)
        for kind in type(part).__mro__
    )


def _parts(estimator: Any) -> list[Any]:
    """The estimator and everything nested in it."""
    if isinstance(estimator, FrozenEstimator):
        return _parts(estimator.estimator)
    nested = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    return [estimator, *nested.values()]
