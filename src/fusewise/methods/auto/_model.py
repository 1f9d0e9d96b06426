"""A weighted average of models, and its corrections."""

from dataclasses import dataclass, replace
from typing import Annotated, Self, cast

import numpy as np

from fusewise.core._abilities import Contextual, Evidential, Reweighable, Traceable, traced_values
from fusewise.core._explanation import Reason
from fusewise.core._model import Ability, Model
from fusewise.core._table import register
from fusewise.methods.auto._corrections import Correction, Gate, Kernel, Standard
from fusewise.methods.evidence._model import Evidence
from fusewise.runtime._arrays import Bools, Floats, Labels, Shaped
from fusewise.runtime._tensor import NotExportableError, Tensor, stack, where
from fusewise.runtime._threads import row_runs

_ROWS_IN_CACHE = 256


@dataclass(frozen=True, eq=False)
class Part:
    name: str
    weight: Annotated[float, Shaped("", 0, 1)]
    model: Model


@register("auto")
@dataclass(frozen=True, eq=False)
class Average(Traceable):
    """Of several parts one is evidence, which alone answers the rows that lack a source."""

    parts: tuple[Part, ...]
    prior: Annotated[Floats, Shaped("classes", 0, 1)]

    def __post_init__(self) -> None:
        if abs(sum(part.weight for part in self.parts) - 1) > 1e-9:
            raise ValueError("the parts do not weigh 1")
        if len(self.parts) > 1 and self._evidence is None:
            raise ValueError("the parts lack evidence")

    @property
    def chosen(self) -> dict[str, float]:
        return {part.name: part.weight for part in self.parts if part.weight}

    @property
    def _evidence(self) -> Evidence | None:
        return next((part.model for part in self.parts if isinstance(part.model, Evidence)), None)

    def _able(self, ability: type[Ability]) -> Ability | None:
        if ability is Reweighable and len(self.parts) == 1:
            return self.parts[0].model._able(ability)
        return cast(Ability, self._evidence) if ability is Evidential else super()._able(ability)

    def predict(self, scores: Floats) -> Floats:
        if len(self.parts) == 1 or self._evidence is None:
            return self.parts[0].model.predict(scores)
        gapped = np.isnan(scores[:, :, 0]).any(axis=1)
        if not gapped.any():
            return self._average(scores)
        proba = np.empty((len(scores), scores.shape[2]))
        proba[gapped] = self._evidence.predict(scores[gapped])
        if not gapped.all():
            proba[~gapped] = self._average(scores[~gapped])
        return proba

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        answers = {}
        for part in self.parts:
            if part.weight or part.model is self._evidence:
                try:
                    answers[part.model] = traced_values(part.model, scores, present)
                except NotExportableError:
                    raise NotExportableError(f'its part "{part.name}"') from None
        terms = [part.weight * answers[part.model] for part in self.parts if part.weight]
        if len(self.parts) == 1 or self._evidence is None:
            return terms[0]
        return where(present.min() > 0, stack(terms).sum(0), answers[self._evidence])

    def without(self, left_out: Bools) -> Self:
        parts = (replace(part, model=part.model.without(left_out)) for part in self.parts)
        return replace(self, parts=tuple(parts))

    def _average(self, scores: Floats) -> Floats:
        terms = [part.weight * part.model.predict(scores) for part in self.parts if part.weight]
        return np.minimum(sum(terms[1:], start=terms[0]), 1.0)

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        if len(self.parts) == 1 or self._evidence is None:
            return self.parts[0].model._reasons(scores, classes)
        gapped = np.isnan(scores[:, :, 0]).any(axis=1)
        reasons = {}
        for part in (part for part in self.parts if part.weight):
            proba = part.model.predict(np.where(np.isnan(scores), self.prior, scores))
            proba[gapped] = np.nan
            meaning = (
                f"the probabilities of {part.name}, which make {part.weight:.0%} of the result"
            )
            reasons[f"from_{part.name.replace('-', '_')}"] = Reason(proba, meaning, ("class",))
        for name, reason in self._evidence._reasons(scores, classes).items():
            reasons[name] = reason._replace(meaning=f"by tempered evidence, {reason.meaning}")
        return reasons


@register("auto.corrected")
@dataclass(frozen=True, eq=False)
class Corrected(Contextual, Traceable):
    """The `base`, corrected by each of the `gates` and then by the `kernel`.

    They have learned nothing about the absence of a source, unless it is one that `may_lack`.
    """

    base: Average
    standard: Standard
    may_lack: Annotated[Bools, Shaped("sources")]
    gates: tuple[Gate, ...] = ()
    kernel: Kernel | None = None

    @property
    def corrections(self) -> tuple[Correction, ...]:
        return self.gates if self.kernel is None else (*self.gates, self.kernel)

    def _able(self, ability: type[Ability]) -> Ability | None:
        return super()._able(ability) or self.base._able(ability)

    def predict(self, scores: Floats) -> Floats:
        if self.gates:
            raise TypeError("This model needs the rows' context.")
        return self.predict_in(scores, np.empty((len(scores), 0)))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        if self.gates:
            raise NotExportableError("its correction for context")
        proba = traced_values(self.base, scores, present)
        if self.kernel is None:
            return proba
        odds = where(present[:, None] > 0, self.standard.trace(scores), 1)
        is_covered = present.max() - (1 - present) @ (1.0 * ~self.may_lack) > 0
        return where(is_covered, self.kernel.trace(proba, odds), proba)

    def without(self, left_out: Bools) -> Self:
        return replace(self, base=self.base.without(left_out), may_lack=self.may_lack & ~left_out)

    def predict_in(self, scores: Floats, context: Floats) -> Floats:
        proba = self.base.predict(scores)
        places = np.flatnonzero(covered(scores, self.may_lack))
        for run in row_runs(len(places), _ROWS_IN_CACHE):
            rows = places[run]
            odds = self.standard.of(scores[rows])
            for correction in self.corrections:
                proba[rows] = correction.applied(proba[rows], odds, context[rows])
        return proba

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        meaning = "the probabilities before their correction; the other reasons are for these"
        uncorrected = Reason(self.base.predict(scores), meaning, ("class",))
        return {"uncorrected": uncorrected, **self.base._reasons(scores, classes)}


def covered(scores: Floats, may_lack: Bools) -> Bools:
    """The rows that corrections apply to: they have a source, and lack only those that may."""
    absent = np.isnan(scores[:, :, 0])
    return np.asarray(~(absent & ~may_lack).any(axis=1) & ~absent.all(axis=1))
