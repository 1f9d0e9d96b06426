"""`IsotonicRegressor`: exact isotonic regression on any number of features."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fusewise.data._alignment import ScoredByIndex, aligned
from fusewise.learners._base import Learner
from fusewise.learners._monotone_input import new_points, training_data
from fusewise.order._isotonic import Envelope, corner_rows, isotonic_values, merge_equal
from fusewise.order._ranks import column_ranks
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import public
from fusewise.scoring._weights import check_weights


class Bounds(NamedTuple):
    """The range that monotonicity leaves each row, and the training cases that set it.

    Cases are training rows counted from 0. Where none lies below or above, the case is -1 and
    the bound is the least or the greatest fitted value.
    """

    prediction: Floats
    lower: Floats
    upper: Floats
    case_below: Ints
    case_above: Ints


@public()
class IsotonicRegressor(ScoredByIndex, RegressorMixin, Learner):
    """The monotone function nearest to the targets in weighted least squares, found exactly.

    For targets of 0 and 1 it also has the least log loss. A new row gets the midpoint of the
    largest fitted value below it and the smallest above it, so no rise in a feature ever lowers
    a prediction. Only the order within each feature matters, never its scale.

    Parameters
    ----------
    increasing : bool, list of bool or dict, default=True
        Whether each feature raises the target (True or 1) or lowers it (False or -1). A dict
        goes by feature name, or by position for arrays; features left out are increasing.

    Attributes
    ----------
    levels_ : array
        The distinct fitted values, rising.
    increasing_ : array of features

    Examples
    --------
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> IsotonicRegressor().fit(X, [0, 3, 1, 2]).predict(X)
    array([0. , 2.5, 1. , 2.5])
    """

    def __init__(self, *, increasing: Any = True) -> None:
        self.increasing = increasing

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the targets. Rows of zero weight are left out."""
        self.__dict__.pop("_envelope", None)  # a failed fit must not leave the last one in use
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        points, y = training_data(self, X, y, y_numeric=True)
        if y.dtype.kind not in "biuf" or not np.isfinite(y).all():
            raise InputError("y holds values that are not finite numbers. Give numeric targets.")
        rows, ranks, means, totals, exponent = _distinct_rows(points, y, sample_weight)
        values = np.ldexp(isotonic_values(ranks, means, totals, np.array([0, len(rows)])), exponent)
        corners = corner_rows(ranks, values)
        self.levels_, self._cases = np.unique(values), np.append(rows[corners], -1)
        self._envelope = Envelope(points[self._cases[:-1]], values[corners])
        return self

    def predict(self, X: Any) -> Floats:
        """The fitted value at a training row, and the midpoint of its bounds at any other."""
        points = new_points(self, X)
        return self._envelope.predict(points)

    def explain(self, X: Any) -> Bounds:
        """The bounds on each row's prediction, and the training cases that set them."""
        points = new_points(self, X)
        (lower, below), (upper, above) = self._envelope.below(points), self._envelope.above(points)
        return Bounds(lower / 2 + upper / 2, lower, upper, self._cases[below], self._cases[above])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_envelope")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on data that do not follow the directions
        return tags


def _distinct_rows(
    points: Floats, y: Floats, sample_weight: Any
) -> tuple[Ints, Ints, Floats, Floats, int]:
    """One of each set of equal rows, its ranks, the set's mean and weight, and the means' scale.

    Weights and means are scaled by powers of two, which is exact and keeps every sum in range.
    """
    weights = check_weights(sample_weight, len(y))
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    rows = np.flatnonzero(weights > 0)
    if len(rows) < len(y):
        points, y, weights = points[rows], y[rows], weights[rows]
    y = y.astype(np.float64)
    exponent = np.frexp(np.abs(y).max())[1]
    ranks = column_ranks(points)
    distinct, means, totals = merge_equal(ranks, np.ldexp(y, -exponent, out=y), weights)
    return rows[distinct], ranks[distinct], means, totals, exponent
