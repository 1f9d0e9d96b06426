"""`MonotoneClassifier`: the monotone classifier with provably the fewest training errors."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from fusewise.data._alignment import ScoredByIndex, aligned
from fusewise.learners._base import Learner
from fusewise.learners._monotone_input import class_levels, new_points, training_data, weigh_classes
from fusewise.order._bound import error_bound
from fusewise.order._boundary import Boundary, squash
from fusewise.order._change import least_step
from fusewise.order._exact import BoundaryRows, RankedPoints, certificate
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError
from fusewise.runtime._public import public
from fusewise.scoring._weights import check_weights

_FAR = 1e300


class Reasons(NamedTuple):
    """Why each row got its class. Cases are training rows counted from 0, or -1 for none.

    Attributes
    ----------
    prediction : array of rows
    case_below : array of rows
        A case that the row is at least as high as, and that forces its class to be this high.
    case_above : array of rows
        A case that the row is at most as high as, and that forces its class to be this low.
    change_together : array of rows × features
        The least move of all features at once, by equal distances, that raises the class. For a
        row of the highest class ever predicted, the move that lowers it. Infinite if none does.
    change_alone : array of rows × features
        The same for each feature moved on its own.
    """

    prediction: Labels
    case_below: Ints
    case_above: Ints
    change_together: Floats
    change_alone: Floats


@public()
class MonotoneClassifier(ScoredByIndex, ClassifierMixin, Learner):
    """The monotone classifier with the fewest training errors (Guz 2011), found exactly.

    No rise in a feature ever lowers the class. Among equally good classifiers it takes the one
    that is lowest on every training row, so the order of the rows does not matter. A new row
    goes to the side whose boundary is nearer.

    Parameters
    ----------
    increasing : bool, list of bool or dict, default=True
        Whether each feature raises the class (True or 1) or lowers it (False or -1). A dict
        goes by feature name, or by position for arrays; features left out are increasing.
    class_weight : dict or "balanced", optional
        The cost of an error on a row of each class. It multiplies `sample_weight`.
    class_order : list, optional
        The classes from lowest to highest; needed for more than two. The fit then minimises the
        absolute error in class steps, and there are no probabilities or margins. A class without
        rows is passed over.
    rescale : bool, default=True
        Measure distances to the boundaries in standard deviations of each feature's distinct
        values. False uses the features' own units. Training rows get the same class either way.

    Attributes
    ----------
    overruled_ : array
        The training rows, counted from 0, whose labels the fit rejects: the minimum cover of the
        defect pairs, and the first place to look for wrong labels.
    n_errors_ : int
        Their number.
    cost_ : float
        What the fit minimises: their weights, times the class steps by which each is moved.
    non_monotonicity_ : float
        `cost_` as a share of the weight of all rows.
    certificate_ : named tuple of arrays `positive`, `negative`, `flow` and `step`
        Defect pairs whose flows add up to `cost_`, which proves that no fit costs less. Without
        weights it is a maximum matching for each step between classes.
    boundaries_ : list of named tuples of arrays `upper` and `lower`
        For each step, the training rows that are minimal above it and maximal below it.
    classes_, increasing_ : arrays

    Examples
    --------
    >>> model = MonotoneClassifier().fit([[1], [2], [3], [4], [5], [6]], [0, 1, 0, 0, 1, 1])
    >>> model.overruled_, model.predict([[2], [4.6]])
    (array([1]), array([0, 1]))
    """

    def __init__(
        self,
        *,
        increasing: Any = True,
        class_weight: Any = None,
        class_order: Any = None,
        rescale: bool = True,
    ) -> None:
        self.increasing = increasing
        self.class_weight = class_weight
        self.class_order = class_order
        self.rescale = rescale

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the cheapest monotone labelling of the rows. Rows of zero weight are left out."""
        self.__dict__.pop("_boundaries", None)  # a failed fit must not leave the last one in use
        if not isinstance(self.rescale, bool | np.bool_):
            raise InputError(f"rescale is {self.rescale!r}. Give True or False.")
        y, sample_weight = aligned(X=X, y=y, sample_weight=sample_weight)
        points, y = training_data(self, X, y)
        self.classes_, self._rising, levels = class_levels(y, self.class_order)
        weights = check_weights(sample_weight, len(y))
        weights = weigh_classes(self, self._rising, levels, weights)
        rows = np.flatnonzero(weights > 0)
        if len(rows) < len(y):
            points, levels, weights = points[rows], levels[rows], weights[rows]
        ranked = RankedPoints(points, self.rescale)
        # The lowest optimal cuts of successive steps are nested by themselves.
        fits = [ranked.cut(levels > step, weights) for step in range(len(self.classes_) - 1)]
        moved = sum((fit.upper for fit in fits), -levels)
        wrong = np.flatnonzero(moved != 0)
        self.overruled_, self.n_errors_ = rows[wrong], len(wrong)
        self.cost_ = float((weights[wrong] * np.abs(moved[wrong])).sum())
        self.non_monotonicity_ = self.cost_ / float(weights.sum())
        self.certificate_ = certificate(fits, rows)
        self.boundaries_ = [BoundaryRows(*(rows[side] for side in fit.rows)) for fit in fits]
        self._boundaries = [fit.boundary for fit in fits]
        return self

    def predict(self, X: Any) -> Labels:
        """The class of each row; one that is equally far from both sides gets the lower class."""
        levels = self._levels(new_points(self, X))
        return self._rising[levels]

    @available_if(lambda self: self.class_order is None)
    def decision_function(self, X: Any) -> Floats:
        """The distance to the lower set less that to the upper set; positive for `classes_[1]`."""
        points = new_points(self, X)
        return self._boundaries[0].margin(points)

    @available_if(lambda self: self.class_order is None)
    def predict_proba(self, X: Any) -> Floats:
        """The margin squashed into [0, 1]. It ranks rows, but is not calibrated."""
        positive = squash(self.decision_function(X))
        return np.column_stack([1 - positive, positive])

    def explain(self, X: Any) -> Reasons:
        """The training cases that bound each row, and the least change that alters its class."""
        points = new_points(self, X)
        levels = self._levels(points)
        below, above = np.full((2, len(points)), -1)
        together, alone = np.full((2, *points.shape), np.inf)
        highest = sum(len(cases.upper) > 0 for cases in self.boundaries_)
        for step in range(len(self._boundaries)):
            boundary, cases = self._boundaries[step], self.boundaries_[step]
            over, under = levels == step + 1, levels == step
            below[over] = _touching(*boundary.to_upper(points[over]), cases.upper)
            above[under] = _touching(*boundary.to_lower(points[under]), cases.lower)
            if step < highest:
                together[under], alone[under] = _changes(boundary, points[under], 1)
            if step + 1 == highest:
                together[over], alone[over] = _changes(boundary, points[over], -1)
        signs = np.where(self.increasing_, 1, -1)
        return Reasons(self._rising[levels], below, above, together * signs, alone * signs)

    def error_bound(self, X: Any, y: Any, train_size: float = 0.8) -> float:
        """A bound on the test error, averaged over every split of these rows; needs no `fit`.

        It holds for two classes without weights, and is loose. `train_size` is a share of the
        rows, or their number.
        """
        model = clone(self).fit(X, y)
        if len(model.classes_) > 2 or self.class_weight is not None:
            raise InputError("The bound holds only for two classes without class_weight.")
        points, y = training_data(model, X, *aligned(X=X, y=y))
        return error_bound(points, y == model._rising[1], model.n_errors_, train_size)

    def _levels(self, points: Floats) -> Ints:
        return np.sum([boundary.margin(points) > 0 for boundary in self._boundaries], axis=0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_boundaries")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.class_order is not None
        tags.classifier_tags.poor_score = True  # on data that do not follow the directions
        return tags


def _touching(distance: Floats, nearest: Ints, cases: Ints) -> Ints:
    return np.where(distance == 0, np.append(cases, -1)[nearest], -1)


def _changes(boundary: Boundary, points: Floats, sign: int) -> tuple[Floats, Floats]:
    def along(direction: Floats) -> Floats:
        def crosses(rows: Ints, steps: Floats) -> Bools:
            return (boundary.margin(points[rows] + steps[:, None] * direction) > 0) == (sign > 0)

        return least_step(crosses, len(points), _FAR)

    units = sign * (boundary.rates.min() / boundary.rates)
    alone = [sign * along(sign * axis) for axis in np.eye(len(units))]
    return along(units)[:, None] * units, np.column_stack(alone)
