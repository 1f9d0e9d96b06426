"""Sums of votes or scores, and their shares, which pools and votes have in common."""

import numpy as np

from fusewise.runtime._arrays import Floats

TIE = 1e-12


def tally(votes: Floats, authority: Floats) -> Floats:
    """Sum source by source, so that a row's rounding never depends on the other rows."""
    support = np.zeros((len(votes), votes.shape[2]))
    for source in np.flatnonzero(authority):
        support += authority[source] * votes[:, source]
    return support


def shares(support: Floats, otherwise: Floats, tie: float = TIE) -> Floats:
    """Rows scaled to sum to 1, with near ties made exact; `otherwise` where there is no support."""
    support = np.where(support.any(axis=1, keepdims=True), support, otherwise)
    top = support.max(axis=1, keepdims=True)
    support = np.where(support >= top * (1 - tie), top, support)
    return support / support.sum(axis=1, keepdims=True)
