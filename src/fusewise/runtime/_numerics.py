"""Arithmetic that several methods share. It needs only NumPy."""

from functools import reduce
from statistics import NormalDist

import numpy as np

from fusewise.runtime._arrays import Floats

_SHORT_AXIS = 16  # NumPy is slow along one


def logistic(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -700)))


def softmax(logits: Floats, axis: int = -1) -> Floats:
    """Probabilities along `axis`. A row's sum has the same order however many rows there are."""
    odds = np.exp(logits - _across(np.maximum, logits, axis))
    odds /= _across(np.add, odds, axis)
    return odds


def _across(operation: np.ufunc, table: Floats, axis: int) -> Floats:
    if axis == -1 and table.shape[-1] > _SHORT_AXIS:
        return operation.reduce(np.ascontiguousarray(table), axis=-1, keepdims=True)
    return np.swapaxes(reduce(operation, table.swapaxes(0, axis))[None], 0, axis)


def wilson(
    share: Floats | float, size: Floats | float, confidence: float = 0.95
) -> tuple[Floats, Floats]:
    """Wilson's interval for a share among `size` independent items."""
    pull = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / size
    centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - half) / (1 + pull), (centre + half) / (1 + pull)
    return np.clip(low, 0, share), np.clip(high, share, 1)
