"""The PCR rules for simple masses, which hand each conflict back to the sets that caused it.

The kernels follow the conventions of `_closed_forms`.
"""

import math

import numpy as np

from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._compile import kernel

# Nodes for an integral over t > 0, with t = exp(x - exp(-x)) so that few are spent near zero.
_STEP = 0.25
_GRID = np.arange(-3.5, 30, _STEP)
_NODES = np.exp(_GRID - np.exp(-_GRID))
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_GRID))
_NEGLIGIBLE = 1e-15


@kernel
def pcr6(masses: Floats, counts: Ints, out: Floats) -> None:
    """PCR6 in time linear in sources × classes.

    A conflict is shared in proportion to m / Σm. Writing 1 / Σm as the integral of exp(-t Σm)
    turns the sum over all choices of sets into a product over sources at each t.
    """
    n_rows, n_sources, width = masses.shape
    last = width - 1
    damped = np.empty((n_sources, width))
    # For each source, products over the other sources: of the damped commonality of each class,
    # of the damped ignorance, and (in the extra column) of all the damped mass.
    factors, others = np.empty((n_sources, width + 1)), np.empty((n_sources, width + 1))
    for row in range(n_rows):
        count = counts[row]
        for c in range(width):
            agreed, neither = 0.0, 1.0
            for source in range(count):
                s, u = masses[row, source, c], masses[row, source, last]
                agreed = agreed * (s + u) + neither * s
                neither *= u
            out[row, c] = agreed if c < last else neither
        for node in range(len(_NODES) if count > 1 else 0):
            t, weight = _NODES[node] / count, _WEIGHTS[node] / count
            for source in range(count):
                factors[source, width] = 0.0
                for c in range(last, -1, -1):
                    mass = masses[row, source, c]
                    damped[source, c] = mass * math.exp(-t * mass)
                    factors[source, c] = damped[source, c] + (c < last) * damped[source, last]
                    factors[source, width] += damped[source, c]
            _products_of_others(factors, count, others)
            for source in range(count):
                agreeing = others[source, last]
                for c in range(width):
                    if c < last:
                        clashing = others[source, width] - others[source, c]
                        agreeing += others[source, c] - others[source, last]
                    else:
                        clashing = others[source, width] - agreeing
                    share = masses[row, source, c] * damped[source, c]
                    out[row, c] += weight * share * max(clashing, 0.0)
            if others[0, width] * factors[0, width] < _NEGLIGIBLE:  # bounds the rest
                break


@kernel
def _products_of_others(factors: Floats, count: int, out: Floats) -> None:
    """Prefix times suffix products, since dividing would fail on zeros."""
    for column in range(factors.shape[1]):
        before, after = 1.0, 1.0
        for source in range(count):
            out[source, column] = before
            before *= factors[source, column]
        for source in range(count - 1, -1, -1):
            out[source, column] *= after
            after *= factors[source, column]


@kernel
def pcr5(masses: Floats, counts: Ints, out: Floats) -> None:
    """PCR5, by visiting all (classes + 1) ** sources choices of one set per source."""
    n_rows, n_sources, width = masses.shape
    last = width - 1
    choice, claims = np.zeros(n_sources, np.int64), np.empty(width)
    for row in range(n_rows):
        count = counts[row]
        for c in range(width):
            out[row, c] = 0.0
        for _ in range(width**count):
            weight, agreed, clash = 1.0, last, False
            for c in range(width):
                claims[c] = -1.0
            for source in range(count):
                c = choice[source]
                weight *= masses[row, source, c]
                claims[c] = abs(claims[c]) * masses[row, source, c]
                clash |= c != last and agreed != last and c != agreed
                agreed = min(agreed, c)
            if not clash:
                out[row, agreed] += weight
            elif weight > 0:
                total = 0.0
                for c in range(width):
                    total += max(claims[c], 0.0)
                weight /= total
                for c in range(width):
                    out[row, c] += weight * max(claims[c], 0.0)
            for source in range(count):
                choice[source] = 0 if choice[source] == last else choice[source] + 1
                if choice[source]:
                    break
