"""Evidence as published: discount each source by its reliability, then apply a rule."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Annotated, ClassVar

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.core._explanation import Reason
from fusewise.methods.evidence._inputs import MAX_RELIABILITY
from fusewise.methods.evidence._sets import SET_RULES, conjoined
from fusewise.order._rising import rising_sum
from fusewise.runtime._arrays import Floats, Ints, Shaped
from fusewise.runtime._errors import check_choice


@dataclass(frozen=True)
class Discounted:
    """A fitted model. `confusion[a, b]` is the chance of class b when the fusion says a."""

    _kind: ClassVar = "discounted"

    rule: str
    reliability: Annotated[Floats, Shaped("used", 0, MAX_RELIABILITY)]
    confusion: Annotated[Floats, Shaped("classes classes", 0, 1)] | None = None
    faint: Annotated[float, Shaped("", 0, 1)] = 1e-12

    def __post_init__(self) -> None:
        check_choice("rule", self.rule, simple_rules().RULES)
        if self.confusion is not None and not np.allclose(self.confusion.sum(axis=1), 1):
            raise ValueError("the confusion matrix does not sum to 1")

    @property
    def takes_sets(self) -> bool:
        return self.rule in SET_RULES and self.confusion is None

    def proba(self, scores: Floats, sets: Ints | None = None) -> Floats:
        if sets is not None:
            joined = conjoined(self._weights(scores), sets)
            kept = np.maximum(np.exp(joined.log_kept), self.faint) if self.rule == "yager" else 1
            return (kept * joined.pignistic().T + (1 - kept) / scores.shape[2]).T
        if self.rule in simple_rules().UNITING_RULES:
            plausibility = simple_rules().unite(scores, self.reliability, self.rule)[1]
            return plausibility / plausibility.sum(axis=1, keepdims=True)
        simple_rules().check_cost(self.rule, *scores.shape[1:])
        # The pignistic transform normalises, which turns the conjunctive rule into Dempster's.
        rule = "dempster" if self.rule == "conjunctive" else self.rule
        fused = simple_rules().fuse(scores, self.reliability, rule)
        proba = pignistic(fused)
        if rule == "yager" and (faint := fused[:, -1] > 1 - self.faint).any():
            # Rounding would tie the classes, which Dempster's rule ranks in the same order.
            ranking = pignistic(simple_rules().fuse(scores[faint], self.reliability, "dempster"))
            proba[faint] = (1 - self.faint) / scores.shape[2] + self.faint * ranking
        # Not a matrix product, whose rounding would depend on the number of rows.
        return proba if self.confusion is None else rising_sum(proba.T[:, :, None], self.confusion)

    def masses(self, scores: Floats, sets: Ints | None = None) -> Masses:
        if sets is not None:
            belief, plausibility, ignorance, conflict = conjoined(
                self._weights(scores), sets
            ).masses()
            kept = np.ones(len(scores)) if self.rule == "dempster" else 1 - conflict
            moved = conflict * (self.rule == "yager")
            plausibility = kept[:, None] * plausibility + moved[:, None]
            return Masses(kept[:, None] * belief, plausibility, kept * ignorance + moved, conflict)
        masses = simple_rules().fuse_masses(scores, self.reliability, self.rule)
        if self.confusion is None:
            return masses
        # Keep the ignorance that the matrix spreads evenly; the rest becomes belief.
        ignorance = masses.ignorance * self.confusion.sum(axis=0).min()
        belief = np.maximum(self.proba(scores) - ignorance[:, None] / scores.shape[2], 0)
        plausibility = np.minimum(belief + ignorance[:, None], 1)
        return Masses(belief, plausibility, ignorance, masses.conflict)

    def reasons(self, scores: Floats) -> dict[str, Reason]:
        meaning = "each source's weight of evidence for each class, ln(1 + mass / ignorance)"
        return {"evidence": Reason(self._weights(scores), meaning, ("source", "class"))}

    def _weights(self, scores: Floats) -> Floats:
        odds = self.reliability / (1 - self.reliability)
        return np.log1p(np.nan_to_num(scores) * odds[:, None])


def simple_rules() -> ModuleType:
    """The compiled rules, which load Numba. Tempered evidence does without them."""
    return import_module("fusewise.belief._simple")


def pignistic(fused: Floats) -> Floats:
    """Share the ignorance in the last column equally among the classes."""
    n_classes = fused.shape[1] - 1
    if n_classes > 2:
        return fused[:, :-1] + fused[:, -1:] / n_classes
    proba, half = np.empty((len(fused), 2)), fused[:, 2] / 2
    for c in range(2):  # NumPy is slow along an axis of two
        np.add(fused[:, c], half, out=proba[:, c])
    return proba
