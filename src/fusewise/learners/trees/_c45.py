"""C4.5 (Quinlan 1993): gain ratio, shared missing values and pessimistic pruning."""

import math

import numpy as np

from fusewise.learners._base import check_count, check_range
from fusewise.learners._features import Nominal
from fusewise.learners.trees._classifier import TreeClassifier
from fusewise.learners.trees._gain import score_tests
from fusewise.learners.trees._pruning import prune_pessimistically
from fusewise.learners.trees._tree import NO_BRANCH, Encoded, Rows, Split, Tree, grow, midpoint
from fusewise.runtime._arrays import Floats
from fusewise.runtime._public import public

_NO_GAIN = 1e-9


@public("fusewise.learners")
class C45Classifier(TreeClassifier):
    """A C4.5 decision tree, with C5.0's cost of a cut and its least gain on large tables.

    A nominal feature gets one branch for each value. A row with no branch, because its value
    is missing or new, goes down all of them in proportion to their sizes. C5.0's global
    pruning, grouping of values, winnowing and boosting are left out.

    Parameters
    ----------
    max_depth : int, optional
        Levels below the root; unlimited by default.
    min_cases : int, default=2
        At least two branches of a test must have this many rows.
    confidence : float or None, default=0.25
        Smaller values prune more; None leaves the tree unpruned.
    nominal : list of int or str, optional
        Numeric columns to read as categories. Text and categorical columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    n_leaves_ : int
    """

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_cases: int = 2,
        confidence: float | None = 0.25,
        nominal: Nominal = None,
    ) -> None:
        self.max_depth = max_depth
        self.min_cases = min_cases
        self.confidence = confidence
        self.nominal = nominal

    def _build(self, data: Encoded, rows: Rows) -> Tree:
        check_count("min_cases", self.min_cases, 1)
        if self.confidence is not None:
            check_range("confidence", self.confidence, 0.001, 1, ends="[)")
        sizes = np.array([-1 if f.categories is None else len(f.categories) for f in data.features])
        largeness = float(np.clip((rows.weight.sum() / data.n_classes - 500) / 500, 0, 1))

        def find_split(rows: Rows) -> Split | None:
            y, least = data.y[rows.at], float(self.min_cases)
            scores = score_tests(data.X.T, sizes, rows.at, y, rows.weight, data.n_classes, least)
            best = choose_test(scores[:, 0], scores[:, 1], rows.weight.sum(), largeness)
            if best is None:
                return None
            if sizes[best] < 0:
                return Split(best, 2, cuts=np.array([midpoint(*scores[best, 2:])]))
            present = np.unique(data.known(best, rows)[0]).astype(np.intp)
            groups = np.full(sizes[best] + 1, NO_BRANCH)
            groups[present] = np.arange(len(present))
            return Split(best, len(present), groups=groups)

        tree = grow(data, rows, find_split, self.max_depth, share_strays=True)
        if self.confidence is not None:
            prune_pessimistically(tree, data, rows, self.confidence)
        return tree

    def _pseudo_counts(self) -> Floats:
        return self.tree_[0].counts / self.tree_[0].counts.sum()


def choose_test(gain: Floats, split_info: Floats, n: float, largeness: float) -> int | None:
    """The best gain ratio among tests with enough gain.

    Enough is the mean gain on a small table and the cost of naming a test on a large one.
    """
    useful = np.flatnonzero(gain > _NO_GAIN)
    if not len(useful):
        return None
    floor = (1 - largeness) * gain[useful].mean() + 0.9 * largeness * math.log2(len(useful)) / n
    enough = useful[gain[useful] >= floor - _NO_GAIN]
    if not len(enough):
        return None
    return int(enough[(gain[enough] / split_info[enough]).round(10).argmax()])
