"""From probabilities to labels, under the costs of mistakes."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted

_TIE = 1e-12


def cost_matrix(costs: Any, classes: Labels) -> Floats:
    """Costs as true class × decided class. Pairs that a dict leaves out cost 1 if wrong."""
    matrix = 1 - np.eye(len(classes))
    names = classes.tolist()
    try:
        if hasattr(costs, "iloc"):
            costs = costs.stack().to_dict()
        if isinstance(costs, Mapping):
            for (truth, decided), cost in costs.items():
                matrix[names.index(truth), names.index(decided)] = cost
        elif costs is not None:
            matrix = np.array(costs, dtype=np.float64)
        usable = matrix.shape == (len(names), len(names)) and np.isfinite(matrix).all()
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise InputError(
            f"costs must be a {len(names)} × {len(names)} matrix of finite numbers, true class × "
            f"decided class, or a dict from (true, decided) to a cost. The classes are "
            f"{quoted(names)}."
        )
    return matrix


def cheapest(proba: Floats, costs: Floats, reject_cost: float | None) -> tuple[Ints, Bools]:
    """The class of least expected cost, and the rows where rejecting costs strictly less."""
    if reject_cost is not None and not (isinstance(reject_cost, Real) and reject_cost >= 0):
        raise InputError(f"reject_cost is {reject_cost!r}. Give a number that is not negative.")
    expected = np.einsum("nt,td->nd", proba, costs)
    least, tie = expected.min(axis=1), _TIE * np.abs(costs).max()
    decided = (expected <= least[:, None] + tie).argmax(axis=1)
    return decided, least > (np.inf if reject_cost is None else reject_cost + tie)
