"""Ridge softmax regression on top of given probabilities, for several folds at once.

Single precision halves the time, and its error is far below that of the estimate.
"""

from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from fusewise.runtime._arrays import Bools, Floats, Ints

_STEPS = 10


class Ridge:
    """Each output is a weighted sum of the `basis` (rows × functions).

    The first outputs are added to the classes' log probabilities. Each further one multiplies one
    of the `gated` arrays (classes × rows) first. The penalty on an output's weights w is
    w · `roughness` · w / 2. Weights are laid out as folds × outputs × functions.
    """

    def __init__(
        self, basis: Floats, gated: Floats, roughness: Floats, y: Ints, weight: Floats, near: Floats
    ) -> None:
        """`near` is the probabilities, classes × rows, at which the curvature is taken."""
        self.basis, self.gated = _single(basis), _single(gated)
        self.y, self.weight, self.n_classes = y, _single(weight), len(near)
        means = np.einsum("gcn,cn->gn", gated, near)
        variances = np.einsum("gcn,gcn,cn->gn", gated, gated, near) - means**2
        doubt = near * (1 - near)
        by_row = weight * doubt.sum(axis=0) + 1e-12
        by_output = np.concatenate([doubt * len(near) / (len(near) - 1), variances]) @ weight
        scaled = self.basis * _single(np.sqrt(by_row))[:, None]
        # Along these axes the penalty is round and the loss nearly so, so few steps are needed.
        by_axis, self._axes = eigh((scaled.T @ scaled).astype(float), roughness, check_finite=False)
        self._curvature = np.outer(by_output / by_row.sum(), by_axis).clip(0)
        self._onto_axes = roughness @ self._axes

    def zeros(self, n_folds: int) -> Floats:
        return np.zeros((n_folds, *self._curvature.shape))

    def shift(self, weights: Floats) -> Floats:
        """Folds × classes × rows."""
        outputs = _single(weights.reshape(-1, weights.shape[2])) @ self.basis.T
        outputs = outputs.reshape(*weights.shape[:2], -1)
        shift, gates = outputs[:, : self.n_classes], outputs[:, self.n_classes :]
        return shift + np.einsum("fgn,gcn->fcn", gates, self.gated) if len(self.gated) else shift

    def proba(self, weights: Floats, logs: Floats) -> Floats:
        odds = self.shift(weights)
        odds += logs
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def loss(self, weights: Floats, logs: Floats, trains: Bools) -> tuple[float, Floats]:
        """The summed log loss of the rows that each fold `trains` on, and its gradient."""
        errors, rows = self.proba(weights, logs), np.arange(len(self.y))
        counted = trains * self.weight
        right = errors[:, self.y, rows]
        errors[:, self.y, rows] = right - 1
        errors *= counted[:, None]
        if len(self.gated):
            errors = np.concatenate([errors, np.einsum("fcn,gcn->fgn", errors, self.gated)], axis=1)
        gradient = errors.reshape(-1, len(rows)) @ self.basis
        loss = -(counted * np.log(np.maximum(right, 1e-37))).sum(dtype=float)
        return float(loss), gradient.reshape(weights.shape)

    def solve(self, start: Floats, penalty: float, logs: Floats, trains: Bools) -> Floats:
        """`logs` is folds × classes × rows, and `trains` a mask of folds × rows."""
        unit = 1 / np.sqrt(self._curvature * trains.mean() + penalty)

        def objective(steps: Floats) -> tuple[float, Floats]:
            along = steps.reshape(start.shape) * unit
            loss, gradient = self.loss(along @ self._axes.T, logs, trains)
            gradient = (gradient @ self._axes + penalty * along) * unit
            return loss + penalty * np.square(along).sum() / 2, gradient.ravel()

        options = {"maxiter": _STEPS, "maxcor": 5, "ftol": 1e-4}
        first = (start @ self._onto_axes / unit).ravel()
        found = minimize(objective, first, jac=True, method="L-BFGS-B", options=options)
        return (found.x.reshape(start.shape) * unit) @ self._axes.T


def as_logs(proba: Floats) -> Floats:
    return np.log(np.maximum(_single(proba), 1e-30))


def _single(values: Floats) -> Any:
    return np.ascontiguousarray(values, np.float32)
