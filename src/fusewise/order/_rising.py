"""Arithmetic that never falls, not even by one ulp.

A library's log and exp may wobble in the last bit, and BLAS sums a row differently according to
its place in the array. Here each step is correctly rounded and monotone, and their order is fixed.
"""

from math import factorial, log

import numpy as np

from fusewise.runtime._arrays import Floats

_LN2 = log(2)
_LOG2_SERIES = [2 / _LN2 / odd for odd in range(17, 0, -2)]
_EXP2_SERIES = [_LN2**power / factorial(power) for power in range(10, -1, -1)]
_LARGEST_POWER = 400  # of two; sums and ratios of such numbers cannot overflow


def _series(coefficients: list[float], x: Floats) -> Floats:
    """Horner's rule, which is monotone where x and the coefficients are not negative."""
    total = np.full(x.shape, coefficients[0])
    for coefficient in coefficients[1:]:
        total *= x
        total += coefficient
    return total


def rising_log(x: Floats) -> Floats:
    """The logarithm of positive numbers, to nine places."""
    mantissa, exponent = np.frexp(x)
    u = (1 - mantissa) / (1 + mantissa)
    return (exponent - np.minimum(u * _series(_LOG2_SERIES, u * u), 1)) * _LN2


def rising_exp(x: Floats) -> Floats:
    """The exponential, to nine digits, held between 2**-400 and 2**400."""
    power = np.clip(x / _LN2, -_LARGEST_POWER, _LARGEST_POWER)
    whole = np.floor(power)
    return np.ldexp(np.minimum(_series(_EXP2_SERIES, power - whole), 2), whole.astype(np.int32))


def rising_sum(terms: Floats, weights: Floats) -> Floats:
    """The sum over the first axis, under weights that are not negative."""
    total = terms[0] * weights[0]
    for term, weight in zip(terms[1:], weights[1:], strict=True):
        total += term * weight
    return total


def rising_shares(support: Floats) -> Floats:
    """Scale positive columns to sum to 1; a share rises with its support and falls with others'.

    The usual own / (own + others) can fall when own rises.
    """
    others = np.zeros_like(support)
    others[1:] = np.cumsum(support[:-1], axis=0)
    others[:-1] += np.cumsum(support[:0:-1], axis=0)[::-1]
    return 1 / (1 + others / support)
