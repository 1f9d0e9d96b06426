"""Named sets of learners, each of which takes a table with text columns and empty cells."""

from collections.abc import Callable
from typing import Any

from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from fusewise.learners._encoder import TableEncoder
from fusewise.learners._svm import AutoKernelSVM, PlattSVM
from fusewise.learners.trees._c45 import C45Classifier
from fusewise.learners.trees._cart import CARTClassifier
from fusewise.learners.trees._chaid import CHAIDClassifier
from fusewise.learners.trees._quest import QUESTClassifier
from fusewise.runtime._errors import InputError, check_choice

Pool = list[tuple[str, Any]]


def make_pool(name: str = "fast", *, amounts: bool = False, random_state: int | None = 0) -> Pool:
    """Unfitted learners for `FusionClassifier`, each ready for text columns and missing values.

    Parameters
    ----------
    name : {"fast", "guz2011", "kuznetsov2017"}, default="fast"
        "fast" holds gradient boosting, extremely randomised trees, logistic regression and
        nearest neighbours. The others hold the eight and the five learners of those papers.
    amounts : bool, default=False
        Give regressors of the "fast" kinds instead, for `FusionRegressor`.
    random_state : int or None, default=0
        The seed of every learner that has one.

    Returns
    -------
    list of (str, estimator)
    """
    check_choice("pool", name, POOLS)
    if amounts and name != "fast":
        raise InputError(f'The pool "{name}" predicts classes. For amounts, use "fast".')
    return _fast_regressors(random_state) if amounts else POOLS[name](random_state)


def _encoded(model: Any, scale: str = "range") -> Pipeline:
    return Pipeline([("encode", TableEncoder(scale=scale)), ("model", model)])


def _fast(seed: int | None) -> Pool:
    # Its own early stopping would refuse a large table in which some class has a single row.
    boosting = HistGradientBoostingClassifier(
        l2_regularization=1.0, early_stopping=False, random_state=seed
    )
    return [
        ("boosting", _encoded(boosting)),
        ("forest", _encoded(ExtraTreesClassifier(min_samples_leaf=2, random_state=seed))),
        ("logistic", _encoded(LogisticRegression(max_iter=1000), "standard")),
        ("knn", _encoded(KNeighborsClassifier(15), "standard")),
    ]


def _fast_regressors(seed: int | None) -> Pool:
    boosting = HistGradientBoostingRegressor(l2_regularization=1.0, random_state=seed)
    return [
        ("boosting", _encoded(boosting)),
        ("forest", _encoded(ExtraTreesRegressor(min_samples_leaf=2, random_state=seed))),
        ("ridge", _encoded(RidgeCV(), "standard")),
        ("knn", _encoded(KNeighborsRegressor(15), "standard")),
    ]


def _guz(seed: int | None) -> Pool:
    perceptron = MLPClassifier(
        (10,), learning_rate_init=0.01, tol=1e-3, max_iter=1000, random_state=seed
    )
    return [
        ("c45", C45Classifier()),
        ("cart", CARTClassifier(random_state=seed)),
        ("quest", QUESTClassifier(random_state=seed)),
        ("chaid", CHAIDClassifier()),
        ("logistic", _encoded(LogisticRegression(max_iter=1000), "standard")),
        ("perceptron", _encoded(perceptron, "standard")),
        ("knn", _encoded(KNeighborsClassifier(5))),
        ("svm", AutoKernelSVM(random_state=seed)),
    ]


def _kuznetsov(seed: int | None) -> Pool:
    return [
        ("knn", _encoded(KNeighborsClassifier(15))),
        ("logistic", _encoded(LogisticRegression(max_iter=1000))),
        ("forest", _encoded(RandomForestClassifier(random_state=seed))),
        ("svm", PlattSVM(random_state=seed)),
        ("bayes", _encoded(GaussianNB())),
    ]


POOLS: dict[str, Callable[[int | None], Pool]] = {
    "fast": _fast,
    "guz2011": _guz,
    "kuznetsov2017": _kuznetsov,
}
