"""Columns of context that give the label away."""

from collections.abc import Collection, Sequence

import numpy as np

from fusewise.core.audit._findings import Finding
from fusewise.data._context import ContextColumn
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._printable import listed

_FEWEST_TO_TELL = 20
# Shares of the disagreements between rows that chance would bring.
_GIVEAWAY, _NEAR_GIVEAWAY = 0.02, 0.4
_LEAD = 0.75  # of the best source's share


def audit_context(
    context: Floats,
    columns: Sequence[ContextColumn],
    scores: Floats,
    y: Ints,
    trusted: Collection[str] = (),
) -> list[Finding]:
    """Context says whom to believe. A column that foretells more than any source is suspect."""
    findings = []
    for values, column in zip(context.T, columns, strict=True):
        order = np.argsort(values, kind="stable")
        are_alike = (np.diff(values[order]) == 0) | column.is_number
        # Along a number, each class ends somewhere.
        left = _doubt_left(y[order], are_alike, column.is_number * (len(np.unique(y)) - 1))
        if column.name in trusted or left > _NEAR_GIVEAWAY:
            continue
        if left <= _GIVEAWAY or left < _LEAD * _left_by_best_source(scores, y):
            text = (
                f"The context {listed([column.name])} gives away the label: rows that are alike in "
                f"it {'mostly ' if left > _GIVEAWAY else ''}have the same class. It may be filled "
                "in after the outcome, or number rows that are sorted by class. Leave it out."
            )
            findings.append(Finding("refused", (column.name,), text))
    return findings


def _doubt_left(y: Ints, are_alike: Bools, borders: int = 0) -> float:
    """How often alike neighbours differ in class, as a share of how often any two rows do."""
    by_chance = are_alike.sum() * (1 - np.square(np.bincount(y) / len(y)).sum())
    if by_chance < _FEWEST_TO_TELL + borders:
        return 1.0
    return float((np.count_nonzero(np.diff(y)[are_alike]) - borders) / by_chance)


def _left_by_best_source(scores: Floats, y: Ints) -> float:
    orders = (np.lexsort([each.max(axis=1), each.argmax(axis=1)]) for each in scores.swapaxes(0, 1))
    return min(_doubt_left(y[order], np.ones(len(y) - 1, bool)) for order in orders)
