"""Corrections to a frozen answer, learned a row at a time at three rates, and their mixture.

Expert 0 is the frozen answer. Each other adds a linear function of the row's features to it: to
its logarithms for classes, and to the amount itself, in units of its usual error, for amounts.
"""

import math

import numpy as np

from fusewise.runtime._arrays import Floats
from fusewise.runtime._compile import kernel

FIRST_MIX = np.array([3, 1, 1, 1]) / 6
N_EXPERTS = len(FIRST_MIX)
SMALLEST = 1e-6  # added to a probability before its logarithm

_RATES = np.array([0.003, 0.03, 0.3])
_AMOUNT_PACE = 1 / 6  # squared error has a steeper gradient than log loss
_FAR = 3.0  # in recent errors; a wilder amount counts as one this far off
_FEWEST_ERRORS, _MOST_ERRORS = 20, 500  # over which recent errors are averaged
_LEAST_STEP = 0.01  # of the mix
_RETURN = 1e-4  # of the mix to its start, so that no expert is lost for good


@kernel
def issue(frozen: Floats, features: Floats, slopes: Floats, mix: Floats) -> Floats:
    """Rows × (each expert, then their mixture) × outputs. One output is an amount."""
    issued = np.zeros((len(frozen), N_EXPERTS + 1, frozen.shape[1]))
    for row in range(len(frozen)):
        for output in range(frozen.shape[1]):
            issued[row, 0, output] = frozen[row, output]
        for expert in range(1, N_EXPERTS):
            _correct(frozen[row], features[row], slopes[expert - 1], issued[row, expert])
        for expert in range(N_EXPERTS):
            for output in range(frozen.shape[1]):
                issued[row, -1, output] += mix[expert] * issued[row, expert, output]
    return issued


@kernel
def absorb(
    issued: Floats,
    features: Floats,
    truth: Floats,
    slopes: Floats,
    mix: Floats,
    n_before: int,
    variance: float,
) -> float:
    """Move `slopes` and `mix` by these rows in turn. Gives the recent variance of amounts."""
    is_amount = issued.shape[2] == 1
    answer, likelihood = np.empty(issued.shape[2]), np.empty(N_EXPERTS)
    for row in range(len(truth)):
        x, y, n_seen = features[row], truth[row], n_before + row + 1
        far, length = _FAR * math.sqrt(variance), _dot(x, x)
        for expert in range(N_EXPERTS - 1):
            _correct(issued[row, 0], x, slopes[expert], answer)
            for output in range(len(answer)):
                if is_amount:
                    error = min(max(y - answer[0], -far), far) * _AMOUNT_PACE / length
                else:
                    error = (output == y) - answer[output]
                for feature in range(len(x)):
                    slopes[expert, output, feature] += _RATES[expert] * error * x[feature]

        # Experts are judged by what they said at the time, not by what they would say now.
        if is_amount:
            missed = (y - issued[row, -1, 0]) ** 2
            variance += (missed - variance) / min(n_seen + _FEWEST_ERRORS, _MOST_ERRORS)
            width = max(variance, missed / _FAR**2, SMALLEST)
        for expert in range(N_EXPERTS):
            if is_amount:
                further = (y - issued[row, expert, 0]) ** 2 - missed
                likelihood[expert] = math.exp(-further / (2 * width)) + SMALLEST
            else:
                likelihood[expert] = issued[row, expert, int(y)] + SMALLEST
        step, mean = max(_LEAST_STEP, 1 / math.sqrt(n_seen + 4)), _dot(mix, likelihood)
        for expert in range(N_EXPERTS):
            moved = mix[expert] * (1 - step + step * likelihood[expert] / mean)
            mix[expert] = (1 - _RETURN) * moved + _RETURN * FIRST_MIX[expert]
    return variance


@kernel
def add_losses(issued: Floats, truth: Floats, sums: Floats) -> None:
    """Add to `sums` the losses of the frozen answers and of the mixture's."""
    for row in range(len(truth)):
        for side in range(2):
            answer = issued[row, side * N_EXPERTS]
            if len(answer) == 1:
                sums[side] += (answer[0] - truth[row]) ** 2
            else:
                sums[side] -= math.log(max(answer[int(truth[row])], SMALLEST))


@kernel
def _correct(frozen: Floats, x: Floats, slopes: Floats, answer: Floats) -> None:
    highest, total = -math.inf, 0.0
    for output in range(len(frozen)):
        answer[output] = _dot(slopes[output], x)
        highest = max(highest, answer[output])
    if len(frozen) == 1:
        answer[0] += frozen[0]
        return
    for output in range(len(frozen)):
        answer[output] = (frozen[output] + SMALLEST) * math.exp(answer[output] - highest)
        total += answer[output]
    for output in range(len(frozen)):
        answer[output] /= total


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for place in range(len(first)):
        total += first[place] * second[place]
    return total
