"""A whole `Fusion` on tensors, and which of its answers SQL and ONNX give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusewise.core._abilities import Additive, Deciding, Graded, Traceable, traced_values
from fusewise.core._explanation import reason_names
from fusewise.core._fusion import Fusion, lacking
from fusewise.export._sources import Forms, input_of, read_sources
from fusewise.runtime._errors import InputError, say
from fusewise.runtime._tensor import NotExportableError, Tensor, absolute, where


class Column(NamedTuple):
    """A column of SQL: one number, or the one of the `labels` that is at that position."""

    value: Tensor
    labels: Sequence[object] | None = None


class Traced:
    """One row's answers as tensors of `given`. They are NaN in a row that Python would refuse."""

    def __init__(self, fusion: Fusion, forms: Forms) -> None:
        self._fusion = fusion
        try:
            self.given = input_of(fusion)
            self._read = scores, present, _ = read_sources(fusion, self.given, forms)
            used = slice(None) if fusion.used is None else fusion.used
            self._inputs = scores[used], present[used]
            if fusion.rule is not None:
                raise NotExportableError
            self._values = traced_values(fusion.model, *self._inputs)
        except NotExportableError as error:
            if error.args:
                raise InputError(f"This model cannot be exported, because of {error}.") from None
            raise lacking(Traceable, "Export", type(fusion.task)) from None
        if fusion.aim is not None:
            self._values = fusion.aim.trace(fusion.task, self._values, scores, present)
        if fusion.new_prior is not None:
            self._values = fusion.new_prior.trace(self._values)
            if fusion.new_prior.voided:
                say(f"The new prior voided the {fusion.new_prior.voided}, so there is no decision.")

    @property
    def names(self) -> list[object]:
        """What the probabilities are of, in the order of `predict_proba`."""
        task = self._fusion.task
        return [task.names[place] for place in task.order]

    def outputs(self) -> dict[str, Tensor]:
        """For ONNX."""
        task, decision = self._fusion.task, self._decision()
        if task.has_chances:
            outputs = {"probabilities": self._values, "decision": decision}
        elif decision is not None and (graded := self._fusion.able(Graded)) is not None:
            is_decided = absolute(decision - task.order) < 0.5
            outputs = {
                "probabilities": graded.traced_proba(*self._inputs)[task.order],
                "decision": where(is_decided, np.arange(len(task.order)), 0).sum(),
                "blended": self._values[0],
            }
        else:
            outputs = {"prediction": self._values[0]}
        return {name: self._checked(value) for name, value in outputs.items() if value is not None}

    def columns(self, n_reasons: int) -> dict[str, Column]:
        """For SQL."""
        task, decision = self._fusion.task, self._decision()
        if len(self.given.shape) > 1:
            raise InputError(
                "SQL takes sources that give one number each: of two classes, a grade or an "
                f"amount. These give {self.given.shape[1]}, so export the model to ONNX."
            )
        number = Column(self._values[task.layout.positive])
        if decision is None:
            columns = {"probability" if task.has_chances else "prediction": number}
        elif task.has_chances:
            columns = {"decision": Column(decision, task.names), "probability": number}
        else:
            columns = {"blended": number, "prediction": Column(decision, task.names)}
        if n_reasons:
            columns |= self._reasons(n_reasons)
        return {name: c._replace(value=self._checked(c.value)) for name, c in columns.items()}

    def _checked(self, value: Tensor) -> Tensor:
        return where(self._read.faults <= 0, value, np.nan)

    def _decision(self) -> Tensor | None:
        """Under the model's thresholds, if it has any."""
        values, cut, positive = self._values, self._fusion.cut, self._fusion.layout.positive
        if (deciding := self._fusion.able(Deciding)) is not None:
            return deciding.traced_decision(values)
        if cut.threshold is not None:
            return where(values[positive] > cut.threshold, positive, 1 - positive)
        if cut.boosts is None:
            return None
        boosted, n_classes = values * cut.boosts, len(cut.boosts)
        return where(boosted >= boosted.max(), np.arange(n_classes), n_classes).min()

    def _points(self) -> Tensor:
        """By source, as `Answer.points`."""
        fusion, positive = self._fusion, self._fusion.layout.positive
        points = fusion.require(Additive, "--reasons").traced_points(*self._inputs)
        if fusion.used is not None:
            points = (points.T @ np.eye(len(fusion.layout.sources))[fusion.used]).T
        if fusion.aim is not None:
            points = fusion.aim.traced_points(fusion.task, points, *self._read[:2])
        if fusion.task.has_rivals:
            return points[:, positive] - points[:, 1 - positive]
        return points[:, 0]

    def _reasons(self, count: int) -> dict[str, Column]:
        """The sources with the most points, as `apply` writes them."""
        sources, points = self._fusion.layout.sources, self._points().named("points")
        places = np.arange(len(sources)) + len(sources) * (1 - self._read.present)
        columns = {}
        for rank in range(1, min(count, len(sources)) + 1):
            most = points.max()
            first = where(points >= most, np.arange(len(sources)), len(sources)).min()
            is_first = absolute(first - np.arange(len(sources))) < 0.5
            place = where(most > 0, where(is_first, places, 0).sum(), np.nan)
            columns[f"reason_{rank}"] = Column(place, reason_names(sources))
            columns[f"points_{rank}"] = Column(where(most > 0, most, np.nan))
            points = where(is_first, 0, points)
        return columns
