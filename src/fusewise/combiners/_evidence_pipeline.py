"""A fitted evidence model with the steps around it: chosen sources, abstention and the prior."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from fusewise.combiners._evidence_inputs import as_evidence, chosen, silent_rows, without
from fusewise.combiners._explanation import Reason
from fusewise.combiners._state import State
from fusewise.combiners._tempered import Tempered
from fusewise.runtime._arrays import Bools, Floats

if TYPE_CHECKING:  # these load Numba, which `TemperedScorer` must do without
    from fusewise.belief._simple import Masses
    from fusewise.combiners._evidence_discounted import Discounted


@dataclass(frozen=True)
class Pipeline:
    """`model` and `known` cover the selected sources only; the methods take all sources."""

    model: Discounted | Tempered
    selected: Bools
    known: Bools
    delta: float
    prior: Floats

    @classmethod
    def restore(
        cls,
        state: State,
        known: Bools,
        prior: Floats,
        restore_model: Callable[[State, int, int], Discounted | Tempered],
    ) -> Self:
        selected = state.bools("selected", (len(known),))
        state.require("selected", selected.any(), "holds no source")
        model = restore_model(state, *known[selected].shape)
        return cls(model, selected, known[selected], state.number("delta", 0, 1), prior)

    def proba(self, scores: Floats) -> Floats:
        return self._proba(self._prepare(scores))

    def masses(self, scores: Floats) -> Masses:
        prepared = self._prepare(scores)
        masses, silent = self.model.masses(prepared), self._silent(prepared)
        for values, vacuous in zip(masses, (0.0, 1.0, 1.0, 0.0), strict=True):
            values[silent] = vacuous
        return masses

    def reasons(self, scores: Floats) -> dict[str, Reason]:
        prepared = self._prepare(scores)
        proba, masses = self._proba(prepared), self.masses(scores)
        rows, predicted = np.arange(len(proba)), proba.argmax(axis=1)
        present = ~np.isnan(prepared[:, :, 0])
        contribution, dissent = np.zeros(present.shape), np.zeros(present.shape)
        for source, reliability in enumerate(self.model.reliability):
            rest = without(prepared, np.arange(present.shape[1]) == source)
            others, own = self._proba(rest), np.nan_to_num(prepared[:, source])
            contribution[:, source] = proba[rows, predicted] - others[rows, predicted]
            clash = ((own.max(axis=1, keepdims=True) - own) * others).sum(axis=1)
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
            **self.model.reasons(prepared),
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

    def widened(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Values by selected source as values by source, with zeros for the others."""
        shape = (*values.shape[:axis], len(self.selected), *values.shape[axis + 1 :])
        wide = np.zeros(shape, values.dtype)
        wide.swapaxes(0, axis)[self.selected] = values.swapaxes(0, axis)
        return wide

    @cached_property
    def _trusted(self) -> Bools:
        return self.model.reliability > 0

    def _prepare(self, scores: Floats) -> Floats:
        tempered = isinstance(self.model, Tempered)
        return as_evidence(chosen(scores, self.selected), self.known, self.delta, tempered)

    def _proba(self, prepared: Floats) -> Floats:
        proba = self.model.proba(prepared)
        proba[np.flatnonzero(self._silent(prepared))] = self.prior
        return proba

    def _silent(self, prepared: Floats) -> Bools:
        if not self._trusted.any():
            return np.ones(len(prepared), bool)
        return silent_rows(chosen(prepared[:, :, :1], self._trusted))
