"""A user's function or estimators as the rule for labels, grades or amounts."""

from typing import Any

import numpy as np

from fusewise.data._scales import outside
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError


def ruled(rule: Any, values: Floats) -> Floats:
    """From rows × sources × columns to rows × columns, by a function or an estimator a column."""
    is_lone = values.shape[2] == 1
    if callable(rule):
        answer = rule((values[:, :, 0] if is_lone else values).copy())
    elif is_lone:
        answer = rule[0].predict(values[:, :, 0])
    else:
        columns = [each.predict_proba(values[:, :, k])[:, 1] for k, each in enumerate(rule)]
        answer = np.transpose(columns)
    answer, shape = np.asarray(answer, float), values.shape[::2]
    answer = answer[:, None] if answer.ndim == 1 else answer
    is_usable = np.isfinite(answer) if is_lone else np.isfinite(answer) & ~outside(answer)
    if answer.shape != shape or not is_usable.all():
        wanted = "a finite number" if is_lone else f"{shape[1]} probabilities"
        raise InputError(
            f"The rule must give {wanted} for each of the {shape[0]:,} rows, but gave "
            f"{np.array2string(answer.squeeze(), threshold=6, precision=3)}. An absent source "
            "comes as NaN."
        )
    return answer
