"""Evidence as published: discount each source by its reliability, then apply a rule."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from fusewise.belief._simple import UNITING_RULES, Masses, fuse, fuse_masses, unite
from fusewise.combiners._evidence_inputs import MAX_RELIABILITY
from fusewise.combiners._explanation import Reason
from fusewise.combiners._state import State
from fusewise.runtime._arrays import Floats

_FAINT = 1e-12


@dataclass(frozen=True)
class Discounted:
    """A fitted model. `confusion[a, b]` is the chance of class b when the fusion says a."""

    rule: str
    reliability: Floats
    confusion: Floats | None = None

    def proba(self, scores: Floats) -> Floats:
        if self.rule in UNITING_RULES:
            plausibility = unite(scores, self.reliability, self.rule)[1]
            return plausibility / plausibility.sum(axis=1, keepdims=True)
        # The pignistic transform normalises, which turns the conjunctive rule into Dempster's.
        rule = "dempster" if self.rule == "conjunctive" else self.rule
        fused = fuse(scores, self.reliability, rule)
        proba = pignistic(fused)
        if rule == "yager" and (faint := fused[:, -1] > 1 - _FAINT).any():
            # Rounding would tie the classes, which Dempster's rule ranks in the same order.
            ranking = pignistic(fuse(scores[faint], self.reliability, "dempster"))
            proba[faint] = (1 - _FAINT) / scores.shape[2] + _FAINT * ranking
        return proba if self.confusion is None else _corrected(proba, self.confusion)

    def masses(self, scores: Floats) -> Masses:
        masses = fuse_masses(scores, self.reliability, self.rule)
        if self.confusion is None:
            return masses
        # Keep the ignorance that the matrix spreads evenly; the rest becomes belief.
        ignorance = masses.ignorance * self.confusion.sum(axis=0).min()
        belief = np.maximum(self.proba(scores) - ignorance[:, None] / scores.shape[2], 0)
        plausibility = np.minimum(belief + ignorance[:, None], 1)
        return Masses(belief, plausibility, ignorance, masses.conflict)

    def reasons(self, scores: Floats) -> dict[str, Reason]:
        odds = self.reliability / (1 - self.reliability)
        evidence = np.log1p(np.nan_to_num(scores) * odds[:, None])
        meaning = "each source's weight of evidence for each class, ln(1 + mass / ignorance)"
        return {"evidence": Reason(evidence, meaning, ("source", "class"))}

    def export(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "rule"}

    @classmethod
    def restore(cls, state: State, n_sources: int, n_classes: int, rule: str) -> Self:
        reliability = state.floats("reliability", (n_sources,), 0, MAX_RELIABILITY)
        if not state.has("confusion"):
            return cls(rule, reliability)
        confusion = state.floats("confusion", (n_classes, n_classes), 0, 1)
        state.require("confusion", np.allclose(confusion.sum(axis=1), 1), "does not sum to 1")
        return cls(rule, reliability, confusion)


def pignistic(fused: Floats) -> Floats:
    """Share the ignorance in the last column equally among the classes."""
    n_classes = fused.shape[1] - 1
    if n_classes > 2:
        return fused[:, :-1] + fused[:, -1:] / n_classes
    proba, half = np.empty((len(fused), 2)), fused[:, 2] / 2
    for c in range(2):  # NumPy is slow along an axis of two
        np.add(fused[:, c], half, out=proba[:, c])
    return proba


def _corrected(proba: Floats, confusion: Floats) -> Floats:
    # Not a matrix product, whose rounding would depend on the number of rows.
    corrected = np.zeros_like(proba)
    for said, chances in zip(proba.T, confusion, strict=True):
        corrected += said[:, None] * chances
    return corrected
