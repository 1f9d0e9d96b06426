"""Cutting a tree back: by cost-complexity on held-out rows, or by C4.5's pessimistic errors."""

from typing import Any

import numpy as np

from fusewise.learners.trees._tree import Encoded, Rows, Tree, branch_sizes, descend, divide
from fusewise.runtime._arrays import Floats

# C4.5 interpolates this table instead of computing the normal quantile; its trees depend on that.
_CONFIDENCES = (0.001, 0.005, 0.01, 0.05, 0.10, 0.20, 0.40, 1.00)
_DEVIATES = (3.09, 2.58, 2.33, 1.65, 1.28, 0.84, 0.25, 0.00)
_SIMPLER_TREE_BONUS = 0.1
_ROUNDING = 1e-9


def hold_out(data: Encoded, rows: Rows, fraction: float, random: Any) -> tuple[Rows, Rows]:
    """Rows to grow on and rows to prune on. Each class gives its share, rounded down."""
    y = data.y[rows.at]
    held = np.zeros(len(y), dtype=bool)
    for code in np.unique(y):
        members = random.permutation(np.flatnonzero(y == code))
        held[members[: int(fraction * len(members))]] = True
    return Rows(rows.at[~held], rows.weight[~held]), Rows(rows.at[held], rows.weight[held])


def prune_by_cost(tree: Tree, data: Encoded, held: Rows, z: float) -> None:
    """Keep the smallest weakest-link subtree within z standard errors of the best on `held`."""
    as_leaf = np.array([(node.errors, 0.0, 1.0) for node in tree])  # errors, held errors, leaves
    for index, rows in descend(tree, data.X, held):
        as_leaf[index, 1] = rows.weight[data.y[rows.at] != tree[index].counts.argmax()].sum()
    as_subtree, parent = as_leaf.copy(), {}
    for index, node in reversed(list(enumerate(tree))):
        if node.children:
            as_subtree[index] = as_subtree[node.children].sum(axis=0)
            parent.update(dict.fromkeys(node.children, index))
    is_inner = np.array([bool(node.children) for node in tree])
    collapsed, held_errors = [], [as_subtree[0, 1]]
    while is_inner[0]:
        inner = np.flatnonzero(is_inner)
        cost = (as_leaf[inner, 0] - as_subtree[inner, 0]) / (as_subtree[inner, 2] - 1)
        weakest = int(inner[np.argmax(cost <= cost.min() + _ROUNDING)])
        change = as_leaf[weakest] - as_subtree[weakest]
        below, above = [weakest], [weakest]
        for index in below:
            below.extend(tree[index].children)
        while above[-1]:
            above.append(parent[above[-1]])
        is_inner[below] = False
        as_subtree[above] += change
        collapsed.append(weakest)
        held_errors.append(as_subtree[0, 1])
    n_held = held.weight.sum()
    rates = np.clip(np.array(held_errors) / n_held, 0, 1)
    limit = rates.min() + z * np.sqrt(rates.min() * (1 - rates.min()) / n_held)
    for index in collapsed[: np.flatnonzero(rates <= limit + _ROUNDING)[-1]]:
        tree[index].make_leaf()


def charged_errors(n: float, errors: float, confidence: float) -> float:
    """The errors that C4.5 expects of a leaf with `errors` among its n training rows."""
    if n <= 0:
        return 0.0
    if errors < 1:
        flawless = n * (1 - confidence ** (1 / n))
        extra_at_one = _extra_errors(n, 1.0, confidence) if errors > 0 else 0.0
        return errors + flawless + errors * (extra_at_one - flawless)
    return errors + _extra_errors(n, errors, confidence)


def _extra_errors(n: float, errors: float, confidence: float) -> float:
    e = errors + 0.5
    if e >= n:
        return 0.67 * (n - errors)
    z = float(np.interp(confidence, _CONFIDENCES, _DEVIATES))
    return n * (e + z * z / 2 + z * (e * (1 - e / n) + z * z / 4) ** 0.5) / (n + z * z) - errors


def prune_pessimistically(tree: Tree, data: Encoded, rows: Rows, confidence: float) -> None:
    """From the leaves up, put a leaf or the largest branch in place of a subtree no better."""

    def charge(counts: Floats) -> float:
        n = float(counts.sum())
        return charged_errors(n, n - float(counts.max()), confidence)

    charged = np.zeros(len(tree))
    waiting = [(0, rows, False)]
    while waiting:
        index, rows, children_done = waiting.pop()
        node = tree[index]
        if not children_done:
            node.counts = data.counts(rows)
            charged[index] = charge(node.counts)
            if node.children:
                node.strays, parts = _share(tree, index, data, rows)
                waiting.append((index, rows, True))
                waiting.extend((c, p, False) for c, p in zip(node.children, parts, strict=True))
            continue
        as_leaf, as_subtree = charged[index], charged[node.children].sum()
        largest = max(node.children, key=lambda child: tree[child].counts.sum())
        as_branch = sum(map(charge, _leaf_counts(tree, largest, data, rows)))
        if as_leaf <= min(as_subtree, as_branch) + _SIMPLER_TREE_BONUS:
            node.make_leaf()
        elif as_branch <= as_subtree + _SIMPLER_TREE_BONUS:
            tree[index] = tree[largest]
            waiting.append((index, rows, False))  # it has more rows now, so it is judged again
        else:
            charged[index] = as_subtree


def _share(tree: Tree, index: int, data: Encoded, rows: Rows) -> tuple[Floats, list[Rows]]:
    """The share of each branch among these rows, and the rows of each child."""
    split = tree[index].split
    assert split is not None
    branches = split.branches(data.X[:, split.feature][rows.at])
    sizes = branch_sizes(branches, rows, split.n_branches)
    shares = sizes / sizes.sum()
    return shares, divide(rows, branches, shares)


def _leaf_counts(tree: Tree, top: int, data: Encoded, rows: Rows) -> list[Floats]:
    """The class counts at the leaves under `top`, were it given these rows."""
    counts, waiting = [], [(top, rows)]
    while waiting:
        index, rows = waiting.pop()
        if children := tree[index].children:
            waiting.extend(zip(children, _share(tree, index, data, rows)[1], strict=True))
        else:
            counts.append(data.counts(rows))
    return counts
