"""What the two monotone estimators check: features, directions, classes and their weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from fusewise.data._names import directions
from fusewise.runtime._arrays import Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted


def training_data(estimator: Any, X: Any, y: Any, **checks: Any) -> tuple[Floats, Any]:
    """Features turned so that more is higher in each, and targets. Sets `increasing_`."""
    X, y = _validated(estimator, X, y, **checks)
    names = getattr(estimator, "feature_names_in_", range(X.shape[1]))
    estimator.increasing_ = directions(estimator.increasing, list(names), "feature")
    return _oriented(estimator, X), y


def new_points(estimator: Any, X: Any) -> Floats:
    """New features, turned as in training."""
    check_is_fitted(estimator)
    return _oriented(estimator, _validated(estimator, X, reset=False))


def _validated(estimator: Any, *data: Any, **checks: Any) -> Any:
    try:
        return validate_data(estimator, *data, dtype=np.float64, ensure_all_finite=False, **checks)
    except ValueError as error:
        raise InputError(str(error)) from None


def _oriented(estimator: Any, X: Floats) -> Floats:
    if not np.isfinite(X).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        names = getattr(estimator, "feature_names_in_", None)
        name = f"column {column + 1}" if names is None else quoted([names[column]])
        raise InputError(
            f"X is {'NaN' if np.isnan(X[row, column]) else 'infinite'} in row {row + 1:,}, {name}. "
            "Rows are ordered by finite values only: impute or clip it, or leave the row out."
        )
    return X if estimator.increasing_.all() else X * np.where(estimator.increasing_, 1.0, -1.0)


def class_levels(y: Labels, class_order: Any) -> tuple[Labels, Labels, Ints]:
    """The classes sorted, the classes from low to high, and each row's place among the latter."""
    try:
        classes = np.unique(y)
    except TypeError:
        raise InputError("y mixes labels of different types, or has missing ones.") from None
    kind = type_of_target(classes[:20], input_name="y")
    if kind not in ("binary", "multiclass") and (class_order is None or kind == "unknown"):
        raise InputError(
            f"Unknown label type: {kind}. Give class labels, or use IsotonicRegressor for numbers."
        )
    if len(classes) < 2:
        raise InputError(f"y has one class only, {quoted(classes)}. Give rows of at least two.")
    if class_order is None:
        if len(classes) > 2:
            raise InputError(
                f"Only binary classification is supported without class_order, and y has "
                f"{len(classes):,} classes. Give class_order, from the lowest to the highest."
            )
        return classes, classes, (y == classes[1]).view(np.int8)
    if isinstance(class_order, str | set | frozenset) or not np.iterable(class_order):
        raise InputError(f"class_order is {class_order!r}. Give a list, from low to high.")
    order, labels = list(class_order), classes.tolist()
    if repeated := [label for place, label in enumerate(order) if label in order[:place]]:
        raise InputError(f"class_order repeats {quoted(repeated)}. Name each class once.")
    if missing := [label for label in labels if label not in order]:
        raise InputError(
            f"class_order misses {', '.join(map(repr, missing[:8]))}, which y holds. "
            "Name every class, from the lowest to the highest."
        )
    rising = np.argsort([order.index(label) for label in labels])
    return classes, classes[rising], np.argsort(rising)[np.searchsorted(classes, y)]


def weigh_classes(estimator: Any, classes: Labels, levels: Ints, weights: Floats) -> Floats:
    """Row weights times the weight of each row's class; `classes` is indexed by `levels`."""
    class_weight, class_order = estimator.class_weight, estimator.class_order
    if class_weight is None:
        return weights
    labels = classes.tolist()
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(levels, weights, len(labels))
        costs = weights.sum() / len(labels) / np.where(totals > 0, totals, np.inf)
    elif isinstance(class_weight, Mapping):
        named = labels if class_order is None else list(class_order)
        if unknown := [label for label in class_weight if label not in named]:
            raise InputError(
                f"class_weight names {unknown[0]!r}, but the classes are "
                f"{', '.join(map(repr, labels[:8]))}."
            )
        costs = np.array([class_weight.get(label, 1.0) for label in labels])
        if costs.dtype.kind not in "iuf" or not (np.isfinite(costs) & (costs >= 0)).all():
            raise InputError(f"class_weight is {class_weight!r}. Give finite numbers, at least 0.")
    else:
        raise InputError(f'class_weight is {class_weight!r}. Give a dict, "balanced" or None.')
    weights = weights * costs[levels]
    if not weights.any():
        raise InputError("Every row's weight is zero under class_weight. Give a class some weight.")
    return weights
