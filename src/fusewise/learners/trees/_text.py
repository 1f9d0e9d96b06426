"""A tree as indented text."""

import numpy as np

from fusewise.learners._features import Feature
from fusewise.learners.trees._tree import Node, Split, Tree
from fusewise.runtime._arrays import Labels
from fusewise.runtime._printable import printable


def tree_text(tree: Tree, features: list[Feature], classes: Labels) -> str:
    """One line for each branch; a leaf adds its class, and its training rows and errors."""
    lines = []
    waiting = [(tree[0], "all rows", -1)]
    while waiting:
        node, condition, depth = waiting.pop()
        line = "|   " * depth + condition
        if node.split is None:
            lines.append(f"{line}: {_verdict(node, classes)}")
            continue
        if depth >= 0:
            lines.append(line)
        feature = features[node.split.feature]
        for branch, child in reversed(list(enumerate(node.children))):
            waiting.append((tree[child], _condition(feature, node.split, branch), depth + 1))
    return "\n".join(map(printable, lines))


def _verdict(node: Node, classes: Labels) -> str:
    rows, errors = (f"{n:.1f}".removesuffix(".0") for n in (node.counts.sum(), node.errors))
    return f"{classes[node.counts.argmax()]} ({errors} wrong of {rows})"


def _condition(feature: Feature, split: Split, branch: int) -> str:
    if split.groups is not None and feature.categories is not None:
        values = [feature.categories[code] for code in np.flatnonzero(split.groups == branch)]
        test = f"= {values[0]}" if len(values) == 1 else f"in {{{', '.join(values)}}}"
        condition = f"{feature.name} {test}" if values else ""
    else:
        cuts = [f"{cut:.10g}" for cut in np.asarray(split.cuts)]
        condition = _interval(feature.name, cuts, branch)
    if branch != split.missing:
        return condition
    return f"{condition} or missing" if condition else f"{feature.name} is missing"


def _interval(name: str, cuts: list[str], branch: int) -> str:
    if branch > len(cuts):
        return ""
    if not cuts:
        return f"{name} is known"
    if branch == len(cuts):
        return f"{name} > {cuts[-1]}"
    return f"{cuts[branch - 1]} < {name} <= {cuts[branch]}" if branch else f"{name} <= {cuts[0]}"
