"""Support vector machines with probabilities, one of which chooses its own kernel."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fusewise.learners._base import TableClassifier, check_count
from fusewise.learners._encoder import TableEncoder
from fusewise.learners._features import Nominal
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import public

Kernel = dict[str, Any]

_FOLDS = 3
_PENALTIES = (1.0, 10.0)


@public("fusewise.learners")
class PlattSVM(TableClassifier):
    """scikit-learn's default SVM on features in [0, 1], with Platt's probabilities."""

    def __init__(self, *, nominal: Nominal = None, random_state: Any = 0) -> None:
        self.nominal = nominal
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table. Rows of weight 0 are left out."""
        self.encoder_ = TableEncoder(nominal=self.nominal)
        values = self.encoder_.fit_transform(X)
        codes, weight = self._learn_classes(X, values, y, sample_weight)
        values, codes, weight = values[weight > 0], codes[weight > 0], weight[weight > 0]
        if len(np.unique(codes)) < 2:
            raise InputError("An SVM cannot learn from one class. Add rows of another class.")
        random = check_random_state(self.random_state)
        svm = SVC(**self._settings(values, codes, weight, random))
        self.model_ = CalibratedClassifierCV(svm, cv=_folds(codes, random), ensemble=False)
        self.model_.fit(values, codes, sample_weight=weight)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        check_is_fitted(self)
        values = self.encoder_.transform(X)
        proba = np.zeros((len(values), len(self.classes_)))
        proba[:, self.model_.classes_] = self.model_.predict_proba(values)
        return proba

    @property
    def n_features_in_(self) -> int:
        return self.encoder_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self.encoder_.feature_names_in_

    def _settings(self, X: Floats, y: Ints, weight: Floats, random: Any) -> Kernel:
        return {}


@public("fusewise.learners")
class AutoKernelSVM(PlattSVM):
    """A support vector machine that chooses its kernel and penalty by cross-validation.

    Numbers are scaled to [0, 1] and categories one-hot encoded, which gives M columns. The
    candidates are the linear kernel, RBF with gamma 0.1, 3/M and 6/M, and (x·x'/M + 1)³, each
    with penalty 1 and 10. The first with the best 3-fold accuracy is fitted to all rows, and a
    sigmoid on its out-of-fold decision values gives the probabilities.

    Parameters
    ----------
    max_search_rows : int, default=2000
        Candidates are compared on a stratified sample of about this many rows.
    nominal : list of int or str, optional
        Numeric columns to read as categories. Text and categorical columns always are.
    random_state : int, RandomState or None, default=0
        Draws the sample and the folds.

    Attributes
    ----------
    best_params_ : dict
        The chosen arguments of `sklearn.svm.SVC`.
    candidates_ : list of (dict, float)
        Every candidate with its cross-validated accuracy.
    """

    def __init__(
        self, *, max_search_rows: int = 2000, nominal: Nominal = None, random_state: Any = 0
    ) -> None:
        self.max_search_rows = max_search_rows
        self.nominal = nominal
        self.random_state = random_state

    def _settings(self, X: Floats, y: Ints, weight: Floats, random: Any) -> Kernel:
        check_count("max_search_rows", self.max_search_rows, 10)
        rows = _sample(y, self.max_search_rows, random)
        self.candidates_ = list(_score_candidates(X[rows], y[rows], weight[rows], random))
        self.best_params_ = max(self.candidates_, key=lambda candidate: candidate[1])[0]
        return self.best_params_


def _score_candidates(
    X: Floats, y: Ints, weight: Floats, random: Any
) -> Iterator[tuple[Kernel, float]]:
    width = X.shape[1]
    kernels: list[tuple[str, Kernel]] = [
        ("linear", {}),
        *(("rbf", {"gamma": gamma}) for gamma in (0.1, 3 / width, 6 / width)),
        ("poly", {"degree": 3, "gamma": 1 / width, "coef0": 1.0}),
    ]
    folds = _folds(y, random)
    for name, options in kernels:
        # One matrix product serves six fits, and is far quicker than libsvm's own kernel loop.
        gram = pairwise_kernels(X, metric=name, **options)
        right = np.zeros((len(_PENALTIES), len(y)), dtype=bool)
        for train, held in folds:
            columns = gram.take(train, axis=1)
            within, across = columns[train], columns[held]
            for penalty, hits in zip(_PENALTIES, right, strict=True):
                svm = SVC(kernel="precomputed", C=penalty).fit(within, y[train], weight[train])
                hits[held] = svm.predict(across) == y[held]
        for penalty, hits in zip(_PENALTIES, right, strict=True):
            accuracy = float(np.average(hits, weights=weight))
            yield {"kernel": name, **options, "C": penalty}, accuracy


def _by_class(y: Ints, random: Any) -> Ints:
    """Rows sorted by class, and shuffled within each."""
    return np.lexsort((random.permutation(len(y)), y))


def _sample(y: Ints, size: int, random: Any) -> Ints:
    """A stratified sample that holds every class."""
    order = _by_class(y, random)
    evenly = np.linspace(0, len(y) - 1, min(size, len(y))).round().astype(np.intp)
    return np.union1d(order[evenly], order[np.unique(y[order], return_index=True)[1]])


def _folds(y: Ints, random: Any) -> list[tuple[Ints, Ints]]:
    """Stratified folds that all train on every class: a class's only row is never withheld."""
    fold = np.argsort(_by_class(y, random)) % _FOLDS
    alone = np.bincount(y)[y] == 1
    return [
        (np.flatnonzero((fold != k) | alone), np.flatnonzero(fold == k)) for k in np.unique(fold)
    ]
