"""`Aim`: the last step of a fit, which turns it towards a metric. It needs only NumPy."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from fusewise.order._rising import rising_exp, rising_log, rising_shares
from fusewise.runtime import _tensor
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._tensor import Tensor
from fusewise.tasks._task import Task

SOFTENING = 1e-6


@dataclass(frozen=True, eq=False)
class Aim:
    """A `level`, plus weights on how far the fit and some sources lie from their usual values.

    All of this is on the scale of `linked`. The fit stands in for a source that is absent. No
    weight is negative and every step is monotone to the last bit, so a guarantee survives.
    """

    metric: str
    level: Annotated[Floats, Shaped("values")]
    fit_weight: Annotated[float, Shaped("", 0)]
    fit_usual: Annotated[Floats, Shaped("values")]
    sources: Annotated[Ints, Shaped("aimed", 0, "sources")]
    weights: Annotated[Floats, Shaped("aimed", 0)]
    usual: Annotated[Floats, Shaped("aimed values")]
    least: Annotated[float, Shaped()] | None = None  # that an amount can be
    softening: Annotated[float, Shaped("", 1e-300, 1)] = SOFTENING

    def applied(self, task: Task, fitted: Floats, scores: Floats) -> Floats:
        """The values that the model `fitted` to these scores, once aimed."""
        total = self._total(task, fitted, scores)
        if task.has_rivals:
            return rising_shares(rising_exp(total.T)).T
        return 1 / (1 + 1 / rising_exp(total)) if task.has_chances else total

    def points(
        self, task: Task, fitted: Floats, scores: Floats, of_fit: Floats
    ) -> tuple[Floats, Floats]:
        """As `Additive.points`, from the model's points for every source."""
        is_absent = np.isnan(scores[:, self.sources, 0])
        points = of_fit * (self.fit_weight + (is_absent * self.weights).sum(axis=1))[:, None, None]
        for source, weight, usual in zip(self.sources, self.weights, self.usual, strict=True):
            apart = linked(task, scores[:, source], self.softening, rising_log) - usual
            points[:, source] += weight * np.nan_to_num(apart)
        return points, self._total(task, fitted, scores) - points.sum(axis=1)

    def trace(self, task: Task, fitted: Tensor, scores: Tensor, present: Tensor) -> Tensor:
        of_fit = linked(task, fitted, self.softening, _tensor.log) - self.fit_usual
        total = self.level + self.fit_weight * of_fit
        if len(self.sources):
            apart = linked(task, scores[self.sources], self.softening, _tensor.log) - self.usual
            apart = _tensor.where(present[self.sources][:, None] > 0, apart, of_fit)
            total = total + apart.T @ self.weights
        total = total.named("aimed")
        if task.has_chances:
            return _tensor.softmax(total) if task.has_rivals else _tensor.sigmoid(total)
        return total if self.least is None else _tensor.maximum(total, self.least)

    def traced_points(self, task: Task, of_fit: Tensor, scores: Tensor, present: Tensor) -> Tensor:
        if not len(self.sources):
            return of_fit * self.fit_weight
        is_there, places = present[self.sources], np.eye(scores.shape[0])[self.sources]
        apart = linked(task, scores[self.sources], self.softening, _tensor.log) - self.usual
        direct = (apart.T * is_there) @ (self.weights[:, None] * places)
        return of_fit * (self.fit_weight + (1 - is_there) @ self.weights) + direct.T

    def folded_in(self, weights: Floats, offset: float) -> tuple[Floats, float]:
        """The weights and offset of a fit that is a weighted sum of all sources, once aimed."""
        weights = self.fit_weight * weights
        weights[self.sources] += self.weights
        of_fit = self.fit_weight * (offset - self.fit_usual)
        return weights, float((self.level + of_fit - self.weights @ self.usual)[0])

    def _total(self, task: Task, fitted: Floats, scores: Floats) -> Floats:
        of_fit = linked(task, fitted, self.softening, rising_log) - self.fit_usual
        total = self.level + self.fit_weight * of_fit
        for source, weight, usual in zip(self.sources, self.weights, self.usual, strict=True):
            apart = linked(task, scores[:, source], self.softening, rising_log) - usual
            total += weight * np.where(np.isnan(apart), of_fit, apart)
        return total if self.least is None else np.maximum(total, self.least)


def linked(task: Task, values: Any, softening: float = SOFTENING, log: Any = np.log) -> Any:
    """Log probabilities of classes, log odds of labels, and other values as they are."""
    if task.has_rivals:
        return log(values + softening)
    return log(values + softening) - log(1 - values + softening) if task.has_chances else values
