"""A user's function or scikit-learn estimator as a rule for labels, grades or amounts."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from fusewise.data._scales import outside
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError


def fitted_rule(rule: Any, values: Floats, y: Floats, weight: Floats) -> Callable[[Floats], Floats]:
    """From rows × sources × columns to rows × columns. An estimator is fitted for each column."""
    if not hasattr(rule, "fit"):
        return partial(_answers, rule)
    options = {"sample_weight": weight} if np.ptp(weight) else {}
    columns = zip(np.moveaxis(values, 2, 0), y.T, strict=True)
    return partial(_answers, [clone(rule).fit(*own, **options) for own in columns])


def _answers(rule: Any, values: Floats) -> Floats:
    is_lone = values.shape[2] == 1
    if callable(rule):
        answer = rule((values[:, :, 0] if is_lone else values).copy())
    elif is_lone:
        answer = rule[0].predict(values[:, :, 0])
    else:
        answer = np.transpose(
            [own.predict_proba(values[:, :, k])[:, 1] for k, own in enumerate(rule)]
        )
    answer, shape = np.asarray(answer, float), values.shape[::2]
    answer = answer[:, None] if answer.ndim == 1 else answer
    if (
        answer.shape != shape
        or not np.isfinite(answer).all()
        or (not is_lone and outside(answer).any())
    ):
        wanted = "a finite number" if is_lone else f"{shape[1]} probabilities"
        raise InputError(
            f"The rule must give {wanted} for each of the {shape[0]:,} rows, but gave "
            f"{np.array2string(answer.squeeze(), threshold=6, precision=3)}. An absent source "
            "comes as NaN."
        )
    return answer
