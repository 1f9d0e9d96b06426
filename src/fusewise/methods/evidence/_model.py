"""A fitted evidence model with the steps around it: chosen sources, abstention and the prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Self, cast

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.core._abilities import Additive, Evidential, Traceable
from fusewise.core._explanation import Reason
from fusewise.core._model import Ability
from fusewise.core._table import register
from fusewise.methods.evidence._discounted import Discounted
from fusewise.methods.evidence._inputs import as_evidence, chosen, silent_rows, without
from fusewise.methods.evidence.tempered._model import Tempered
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels, Shaped
from fusewise.runtime._tensor import NotExportableError, Tensor, softmax, where


@register("evidence")
@dataclass(frozen=True, eq=False)
class Evidence(Additive, Evidential, Traceable):
    """`known` and `rule` cover the selected sources only; the methods take all sources."""

    selected: Annotated[Bools, Shaped("sources")]
    known: Annotated[Bools, Shaped("used classes")]
    rule: Discounted | Tempered
    delta: Annotated[float, Shaped("", 0, 1)]
    prior: Annotated[Floats, Shaped("classes", 0, 1)]
    blocks: Annotated[Ints, Shaped("used classes", 0, "classes")] | None = None  # if any is coarse

    def __post_init__(self) -> None:
        if not 0 < self.selected.sum() == len(self.known) == self.known.any(axis=1).sum():
            raise ValueError("the selected sources do not fit the rule")
        if self.blocks is not None and not self.rule.takes_sets:
            raise ValueError("the rule takes no coarse sources")

    def _able(self, ability: type[Ability]) -> Ability | None:
        if ability is Additive and not isinstance(self.rule, Tempered):
            return None
        return super()._able(ability)

    def predict(self, scores: Floats) -> Floats:
        return self._proba(self._prepare(scores))

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        points, is_heard = self._traced_parts(scores, present)
        logits = cast(Tempered, self.rule).offset + points.sum(0)
        return where(is_heard, softmax(logits.named("logit")), self.prior)

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        points, is_heard = self._traced_parts(scores, present)
        return (where(is_heard, points, 0).T @ np.eye(len(self.selected))[self.selected]).T

    def without(self, left_out: Bools) -> Self:
        if not isinstance(self.rule, Tempered):
            return self
        return replace(self, rule=self.rule.without(left_out[self.selected]))

    def masses(self, scores: Floats) -> Masses:
        prepared = self._prepare(scores)
        masses, silent = self.rule.masses(prepared, self.blocks), self._silent(prepared)
        for values, vacuous in zip(masses, (0.0, 1.0, 1.0, 0.0), strict=True):
            values[silent] = vacuous
        return masses

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        prepared = self._prepare(scores)
        proba, masses = self._proba(prepared), self.masses(scores)
        rows, predicted = np.arange(len(proba)), proba.argmax(axis=1)
        present = ~np.isnan(prepared[:, :, 0])
        contribution, dissent = np.zeros(present.shape), np.zeros(present.shape)
        for source, reliability in enumerate(self.rule.reliability):
            rest = without(prepared, np.arange(present.shape[1]) == source)
            others, said = self._proba(rest), np.nan_to_num(prepared[:, source])
            contribution[:, source] = proba[rows, predicted] - others[rows, predicted]
            clash = ((said.max(axis=1, keepdims=True) - said) * others).sum(axis=1)
            dissent[:, source] = reliability * clash * ~self._silent(rest)
        reasons = {
            "used": Reason(present, "whether the source took part in this row", ("source",)),
            "contribution": Reason(
                contribution,
                "how much the prediction's probability would fall without the source",
                ("source",),
            ),
            "dissent": Reason(
                dissent,
                "how far the source conflicts with the fusion of the others, from 0 to 1",
                ("source",),
            ),
            "conflict": Reason(masses.conflict, "the mass on which the sources contradict"),
            "ignorance": Reason(masses.ignorance, "the mass committed to no single class"),
            **self.rule.reasons(prepared),
        }
        if "offset" in reasons:
            log_prior = np.log(np.maximum(self.prior, np.finfo(float).tiny))
            reasons["offset"].values[self._silent(prepared)] = log_prior - log_prior.min()
        return {
            name: reason._replace(values=self.widened(reason.values, axis=1))
            if "source" in reason.by
            else reason
            for name, reason in reasons.items()
        }

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        assert isinstance(self.rule, Tempered)
        prepared = self._prepare(scores)
        points, silent = self.rule.points(prepared), self._silent(prepared)
        points[silent] = 0
        base = np.where(silent[:, None], np.log(self.prior.clip(1e-300)), self.rule.offset)
        return self.widened(points, axis=1), base

    def widened(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Values by selected source as values by source, with zeros for the others."""
        shape = (*values.shape[:axis], len(self.selected), *values.shape[axis + 1 :])
        wide = np.zeros(shape, values.dtype)
        wide.swapaxes(0, axis)[self.selected] = values.swapaxes(0, axis)
        return wide

    @cached_property
    def _trusted(self) -> Bools:
        return self.rule.reliability > 0

    def _prepare(self, scores: Floats) -> Floats:
        tempered = isinstance(self.rule, Tempered)
        return as_evidence(
            chosen(scores, self.selected), self.known, self.delta, tempered, self.blocks
        )

    def _traced_parts(self, scores: Tensor, present: Tensor) -> tuple[Tensor, Tensor]:
        """The selected sources' points, and whether any of them is heard."""
        if not isinstance(self.rule, Tempered):
            raise NotExportableError
        selected, known = np.flatnonzero(self.selected), self.known * 1.0
        scores, present = scores[selected], present[selected]
        if self.delta:
            is_top = where(scores >= scores.max()[:, None], 1, 0)
            lead = where(is_top.sum() > 1, 0, scores.max() - (scores * (1 - is_top)).max())
            present = where(lead < self.delta, 0, present)
        scores = known * scores + (1 - known) * scores.max()[:, None]
        return self.rule.traced_points(scores, present), present @ (1.0 * self._trusted) > 0

    def _proba(self, prepared: Floats) -> Floats:
        proba = self.rule.proba(prepared, self.blocks)
        proba[np.flatnonzero(self._silent(prepared))] = self.prior
        return proba

    def _silent(self, prepared: Floats) -> Bools:
        if not self._trusted.any():
            return np.ones(len(prepared), bool)
        return silent_rows(chosen(prepared[:, :, :1], self._trusted))
