"""Arithmetic that several methods share. It needs only NumPy."""

import numpy as np

from fusewise.runtime._arrays import Floats


def softmax_by_row(logits: Floats) -> Floats:
    """Probabilities from logits, both as classes × rows."""
    odds = np.exp(logits - logits.max(axis=0))
    return odds / sum(odds)  # in a fixed order, however many rows there are
