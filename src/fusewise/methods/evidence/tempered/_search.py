"""L-BFGS-B over the named parameters of tempered evidence."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, minimize

from fusewise.methods.evidence.tempered._objective import PRECISION, Parameters
from fusewise.runtime._arrays import Floats

_BOUNDS = {
    "log_odds": (-5.0, 13.8),
    "exponent": (0.0, 100.0),
    "log_emphasis": (-4.0, 9.0),
    "offset": (-1e3, 1e3),
    "log_overlap": (-10.0, 10.0),
    "log_gain": (-4.0, 4.0),
    "absent_offset": (-1e3, 1e3),
}
# Typical second derivatives for one row. They only stretch the axes, which saves steps.
_CURVATURE = {
    "log_odds": 0.001,
    "exponent": 0.1,
    "log_emphasis": 0.02,
    "offset": 0.1,
    "log_overlap": 0.001,
    "log_gain": 0.01,
    "absent_offset": 0.03,
}
_MOST_RUNS, _SLACK = 4, 100
_BY_CLASS = ("log_emphasis", "offset", "log_gain", "absent_offset")


def search(
    objective: Callable[[Parameters], tuple[float, Parameters]],
    start: Parameters,
    free: list[str],
    n_rows: float,
    tolerance: float,
    most_steps: int,
) -> Parameters:
    """Minimise over the `free` parameters; `n_rows` is the total weight in the objective."""
    n_classes = len(start["offset"])
    scales = {}
    for name in free:
        share = 2 / n_classes if name in _BY_CLASS else 1
        scales[name] = np.sqrt(PRECISION[name] + _CURVATURE[name] * share * n_rows)
    sizes = [start[name].size for name in free]
    ends = np.cumsum(sizes).tolist()
    stretch = np.repeat(list(scales.values()), sizes)
    low, high = np.repeat([_BOUNDS[name] for name in free], sizes, axis=0).T

    def packed(values: Parameters) -> Floats:
        return np.concatenate([values[name].ravel() for name in free])

    def unpacked(vector: Floats) -> Parameters:
        flat = vector / stretch
        return start | {
            name: flat[end - size : end].reshape(start[name].shape)
            for name, size, end in zip(free, sizes, ends, strict=True)
        }

    def function(vector: Floats) -> tuple[float, Floats]:
        value, gradient = objective(unpacked(vector))
        return value, packed(gradient) / stretch

    point, low, high = packed(start) * stretch, low * stretch, high * stretch
    for _ in range(_MOST_RUNS):
        options = {"ftol": tolerance, "maxiter": most_steps, "maxcor": 20}
        found = minimize(
            function, point, jac=True, method="L-BFGS-B", bounds=Bounds(low, high), options=options
        )
        # One short step ends a run, even far from the minimum; the gradient tells which it was.
        point, step = found.x, np.clip(found.x - found.jac, low, high) - found.x
        most_steps -= found.nit
        if most_steps <= 0 or step @ step < _SLACK * tolerance * max(found.fun, 1):
            break
    return unpacked(point)
