"""What a Model may be able to do beside `predict`. Features ask for these, and not for methods."""

from typing import Any, ClassVar

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.core._model import Model
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._tensor import NotExportableError, Tensor


class Traceable(Model):
    described: ClassVar[str] = "a model that can be written as arithmetic"

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        """`predict` on tensors, which serves SQL and ONNX alike. Keep the two alike.

        `scores` is sources × outputs, and holds harmless numbers where `present`, by source, is 0.
        """
        raise NotExportableError


def traced_values(model: Model, scores: Tensor, present: Tensor) -> Tensor:
    if not isinstance(model, Traceable):
        raise NotExportableError
    return model.trace(scores, present)


class Additive(Model):
    described: ClassVar[str] = "a model whose points add up"

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        """Logits or amounts as a sum: rows × sources × columns, and an average case's rest."""
        raise NotImplementedError

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        """Sources × columns."""
        raise NotExportableError


class Evidential(Model):
    described: ClassVar[str] = "an evidence model"

    def masses(self, scores: Floats) -> Masses:
        raise NotImplementedError


class Contextual(Model):
    def predict_in(self, scores: Floats, context: Floats) -> Floats:
        """`predict`, given each row's coded context; see `FusionEstimator._takes_context`."""
        raise NotImplementedError


def values_in(model: Model, scores: Floats, context: Floats) -> Floats:
    """Any model's values, given the context if it takes one."""
    contextual = model._able(Contextual)
    return model.predict(scores) if contextual is None else contextual.predict_in(scores, context)


class Reweighable(Model):
    """A new prior goes inside it, since scaling its probabilities could break its guarantee."""

    def predict_reweighed(self, scores: Floats, factors: Floats) -> Floats:
        """`predict` with each class's support multiplied by its factor."""
        raise NotImplementedError


class Ranged(Model):
    def beyond_range(self, scores: Floats) -> Bools:
        """Rows × sources: the scores that count as the nearest one in training."""
        raise NotImplementedError


class Deciding(Model):
    """It holds its own thresholds. Other models of classes leave that to the fusion's `Cut`."""

    def decided(self, values: Floats) -> np.ndarray:
        raise NotImplementedError

    def traced_decision(self, values: Tensor) -> Tensor | None:
        """A grade's position or each label's 0 or 1; None if the values are the answer."""
        return None


class Graded(Deciding):
    """Its values are scores, so the probabilities come apart from them."""

    def proba(self, scores: Floats) -> Floats:
        raise NotImplementedError

    def traced_proba(self, scores: Tensor, present: Tensor) -> Tensor:
        raise NotExportableError


class Bracketing(Model):
    def interval(self, scores: Floats, coverage: Any) -> Floats:
        """Rows × (low, high)."""
        raise NotImplementedError


class Counting(Model):
    """Its `predict` and `_reasons` take sparse `Votes` as well as scores."""

    def votes_in(self, given: Any, classes: Labels) -> Votes | None:
        """The input as `Votes`, or None if it is scores."""
        return given if isinstance(given, Votes) else None
