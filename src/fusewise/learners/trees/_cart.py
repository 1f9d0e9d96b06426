"""CART as SPSS Modeler sets it up, for the pool of Guz 2011.

scikit-learn's tree cannot stand in: it neither groups categories nor prunes on held-out rows.
"""

from typing import Any

import numpy as np

from fusewise.learners._features import Nominal
from fusewise.learners.trees._classifier import PrunedBinaryTree
from fusewise.learners.trees._discriminant import as_numbers, binary_split
from fusewise.learners.trees._tree import Encoded, Rows, Split, midpoint
from fusewise.runtime._arrays import Floats
from fusewise.runtime._public import public

_LEAST_DECREASE = 1e-4


@public("fusewise.learners")
class CARTClassifier(PrunedBinaryTree):
    """Binary splits by Gini impurity. The parameters are those of `QUESTClassifier`."""

    def __init__(
        self,
        *,
        max_depth: int | None = 5,
        min_parent: float = 0.02,
        min_child: float = 0.01,
        prune_fraction: float = 0.3,
        prune_z: float = 0.0,
        nominal: Nominal = None,
        random_state: Any = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_parent = min_parent
        self.min_child = min_child
        self.prune_fraction = prune_fraction
        self.prune_z = prune_z
        self.nominal = nominal
        self.random_state = random_state

    def _find_split(self, data: Encoded, rows: Rows, total: float) -> Split | None:
        best, most = None, _LEAST_DECREASE * total
        for feature in range(len(data.features)):
            values, known, scores = as_numbers(data, feature, rows)
            distinct, codes = np.unique(values, return_inverse=True)
            if len(distinct) < 2:
                continue
            table = data.crosstab(codes, len(distinct), known)
            decrease = _gini_decrease(table, self.min_child * total)
            if decrease[at := decrease.argmax()] > most:
                best = binary_split(feature, midpoint(distinct[at], distinct[at + 1]), scores)
                most = decrease[at]
        return best


def _gini_decrease(table: Floats, min_size: float) -> Floats:
    """For a cut after each row of a values × classes table, in rows' worth of impurity."""
    left, right = table.cumsum(axis=0)[:-1], table[::-1].cumsum(axis=0)[-2::-1]
    n_left, n_right = left.sum(axis=1), right.sum(axis=1)
    purity = (left**2).sum(axis=1) / n_left + (right**2).sum(axis=1) / n_right
    decrease = purity - (table.sum(axis=0) ** 2).sum() / table.sum()
    return np.where(np.minimum(n_left, n_right) >= min_size, decrease, 0.0)
