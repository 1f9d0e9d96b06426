"""One member of an ensemble: fitted on the user's own labels, and read class by class."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn import get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import has_fit_parameter

from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted

Member = tuple[str, Any]


class MemberError(InputError, TypeError):
    """A member failed. Also a TypeError, which is what some members raise on unfit input."""


class FittedMember(NamedTuple):
    """A fitted estimator, and where its answers go among the ensemble's classes."""

    name: str
    estimator: Any
    method: str  # predict_proba, decision_function or predict
    own_classes: Labels
    columns: Ints
    n_classes: int
    margin_scale: float = 1.0

    def respond(self, X: Any) -> Floats:
        """Rows × classes of probabilities, or of margins if that is all the member has."""
        answer = np.asarray(getattr(self.estimator, self.method)(X))
        if self.method == "predict":
            answer = np.eye(len(self.columns))[self._positions(answer.ravel())]
        elif self.method == "decision_function" and answer.size == len(answer):
            answer = answer.reshape(-1, 1) * [-0.5, 0.5]
        if answer.shape[1:] != self.columns.shape:
            raise InputError(
                f"{self.method} gave shape {answer.shape}, not one column for each of its "
                f"{len(self.columns)} classes."
            )
        unknown = -np.inf if self.method == "decision_function" else 0.0
        aligned = np.full((len(answer), self.n_classes), unknown)
        aligned[:, self.columns] = answer
        return aligned

    def predict_proba(self, X: Any) -> Floats:
        if self.method == "decision_function":
            return softmax(self.margin_scale * self.respond(X), axis=1)
        return self.respond(X)

    def _positions(self, predicted: Labels) -> Ints:
        values, inverse = np.unique(predicted, return_inverse=True)
        return _positions(values, self.own_classes, "it predicted")[inverse]


@dataclass(frozen=True)
class Training:
    """What members learn from. `X` is whatever the user gave, and is only ever cut by rows."""

    X: Any
    y: Labels
    classes: Labels
    weight: Floats | None = None

    def features(self, estimator: Any, rows: Ints, train: Ints) -> Any:
        X = take_rows(self.X, rows)
        is_kernel = (
            hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise
        )
        return X[:, train] if is_kernel and len(train) < len(self.y) else X


def fit_member(member: Member, data: Training, rows: Ints) -> FittedMember:
    """Fit a copy of the member on some rows. A frozen member stays as it is."""
    name, estimator = member
    y = data.y[rows]
    if is_frozen(estimator):
        return _described(name, estimator, data.classes, data.classes)
    estimator = clone(estimator)
    weights = {} if data.weight is None else _weight_argument(member, data.weight[rows])
    X = data.features(estimator, rows, rows)
    if _needs_codes(estimator):
        seen, codes = np.unique(y, return_inverse=True)
        estimator.fit(X, codes, **weights)
        fitted = _described(name, estimator, np.arange(len(seen)), np.arange(len(seen)))
        columns = np.searchsorted(data.classes, seen)[fitted.columns]
        return fitted._replace(columns=columns, n_classes=len(data.classes))
    estimator.fit(X, y, **weights)
    return _described(name, estimator, np.unique(y), data.classes)


def is_frozen(estimator: Any) -> bool:
    return isinstance(estimator, FrozenEstimator)


@contextmanager
def blame(name: str, place: str) -> Iterator[None]:
    """Name the member and the place in any error, and keep the member's own words."""
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise MemberError(f'Member "{name}" failed {place}: {kind}{error}') from error


def margin_scale(margins: Floats, codes: Ints, weight: Floats | None) -> float:
    """The one factor that makes the softmax of margins the best probabilities.

    Margins come on any scale: an SVM's are near 1, a perceptron's can be in the thousands.
    Targets are smoothed by one imagined row a class, so that separable data give a finite factor.
    """
    seen = np.isfinite(margins)
    usable = seen[np.arange(len(codes)), codes]
    weight = usable * (1.0 if weight is None else weight)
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


def count_rows(X: Any) -> int:
    if hasattr(X, "shape"):
        return int(X.shape[0])
    return len(X if hasattr(X, "__len__") else np.asarray(X))


def _described(name: str, estimator: Any, fallback: Labels, classes: Labels) -> FittedMember:
    own = np.asarray(getattr(estimator, "classes_", fallback))
    columns = _positions(own, classes, "it was fitted on")
    return FittedMember(name, estimator, _best_method(estimator, own), own, columns, len(classes))


def _positions(values: Labels, classes: Labels, how: str) -> Ints:
    position = {label: index for index, label in enumerate(classes.tolist())}
    strangers = [value for value in values.tolist() if value not in position]
    if strangers:
        raise InputError(
            f"{how} labels that y does not hold ({', '.join(map(repr, strangers[:5]))}; y has "
            f"{', '.join(map(repr, classes.tolist()[:8]))}). Members must be classifiers of the "
            "same labels as y, and y needs a row of each of their classes."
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


def _needs_codes(estimator: Any) -> bool:
    """XGBoost, alone among the usual libraries, takes only the labels 0, 1, 2 … without gaps."""
    return any(
        kind.__module__.startswith("xgboost.")
        for part in _parts(estimator)
        for kind in type(part).__mro__
    )


def _parts(estimator: Any) -> list[Any]:
    """The estimator and everything nested in it."""
    if is_frozen(estimator):
        return _parts(estimator.estimator)
    nested = estimator.get_params(deep=True) if hasattr(estimator, "get_params") else {}
    return [estimator, *nested.values()]


def _weight_argument(member: Member, weight: Floats) -> dict[str, Floats]:
    keyword = _weight_keyword(member[1])
    return {} if keyword is None else {keyword: weight}


def _weight_keyword(estimator: Any) -> str | None:
    """The argument of `fit` through which weights reach the classifier, if there is one."""
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if isinstance(estimator, Pipeline):
        step, inner = estimator.steps[-1]
        keyword = _weight_keyword(inner)
        if keyword is not None and not get_config()["enable_metadata_routing"]:
            return f"{step}__{keyword}"
        return keyword
    # Searches and other wrappers pass their extra arguments on to the estimator inside.
    passes_on = any(has_fit_parameter(estimator, name) for name in ("params", "fit_params"))
    if passes_on and hasattr(estimator, "estimator"):
        return _weight_keyword(estimator.estimator)
    return None


def warn_of_unweighted(members: Sequence[Member]) -> None:
    names = [
        name
        for name, estimator in members
        if not is_frozen(estimator) and _weight_keyword(estimator) is None
    ]
    if names:
        warnings.warn(
            f"These members take no sample weights and are fitted without them: {quoted(names)}. "
            "The other members and the combiner use the weights.",
            FusewiseWarning,
            stacklevel=3,
        )
