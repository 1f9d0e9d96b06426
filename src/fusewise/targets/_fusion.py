"""What the models of all targets share, and their `Fusion`. They need only NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NoReturn

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.core._model import Model
from fusewise.data._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._errors import classes_only
from fusewise.targets._target import Target


class TargetModel(Model):
    """`predict` goes from `Target.inputs`, of the used sources, to rows × columns."""

    task: ClassVar[str]

    @property
    def n_sources(self) -> int:
        raise NotImplementedError

    def decided(self, answer: Floats) -> Floats:
        return answer

    def as_scores(self, inputs: Floats) -> Floats:
        """The answers in the form of one source's scores."""
        answer = self.predict(inputs)
        return answer if answer.shape[1] > 1 else np.hstack([1 - answer, answer])

    def columns(self, inputs: Floats, target: Target, write: str) -> dict[Any, np.ndarray]:
        """The results by the name of their column; "" takes that of the training labels."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class TargetFusion(Fusion):
    """The `Fusion` of a `Target`. Its model sees the sources that are `used`."""

    layout: Target
    model: TargetModel
    used: Annotated[Ints, Shaped("used", 0, "sources")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        inputs = self.inputs(np.full((1, *self.layout.known.shape), 0.5))
        if self.model.task != self.layout.task or self.model.n_sources != inputs.shape[1]:
            raise ValueError("the model does not suit the task and the sources")
        self.model.columns(inputs, self.layout, "probabilities")  # fails for other grades

    def inputs(self, scores: Floats) -> Floats:
        inputs = self.layout.inputs(scores)
        return inputs if self.used is None else inputs[:, self.used]

    def proba(self, scores: Floats, context: Floats | None = None) -> Floats:
        return self.model.as_scores(self.inputs(scores))

    def answers(self, scores: Floats, context: Floats | None = None) -> tuple[Floats, Any]:
        answer = self.model.predict(self.inputs(scores))
        return answer, self.model.decided(answer)

    def count_beyond_range(self, given: Predictions) -> Ints:
        """Amounts have no bounds, so a wild one is passed on to the result."""
        if self.summary is None or self.layout.task != "regression":
            return np.zeros(len(self.layout.sources), int)
        (low, high), values = self.summary.reach.T, self.layout.arrange(given).scores[:, :, 1]
        return np.sum((values < 2 * low - high) | (values > 2 * high - low), axis=0)

    def explanation(self, scores: Floats, ids: Any, context: Floats | None = None) -> NoReturn:
        raise classes_only("explain", self.layout.task)


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleFusion(TargetFusion):
    """The user's `rule` makes one source of all. It is code, so no file can hold it."""

    rule: Callable[[Floats], Floats]

    def inputs(self, scores: Floats) -> Floats:
        return self.rule(self.layout.values(scores))[:, None]


def logistic(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -700)))
