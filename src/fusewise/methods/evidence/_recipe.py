"""From the options of `EvidenceFusion` to a fitted model."""

from dataclasses import dataclass, replace

import numpy as np

from fusewise.core._sample import Sample
from fusewise.methods.evidence._discounted import Discounted
from fusewise.methods.evidence._inputs import MAX_RELIABILITY, as_evidence, chosen, gathered
from fusewise.methods.evidence._model import Evidence
from fusewise.methods.evidence._reliability import fit_liu, fit_reliability
from fusewise.methods.evidence.tempered._fit import fit_tempered
from fusewise.methods.evidence.tempered._model import Tempered
from fusewise.runtime._arrays import Bools, Floats


@dataclass(frozen=True)
class Recipe:
    """The checked options that say how a model is fitted."""

    rule: str
    reliability: str | Floats
    temper: bool
    loss: str

    @property
    def optimises(self) -> bool:
        return self.temper or (isinstance(self.reliability, str) and self.reliability != "accuracy")

    def fit(self, sample: Sample, selected: Bools, delta: float) -> Evidence:
        known, prior = sample.known[selected], sample.prior
        blocks = None if sample.blocks is None else sample.blocks[selected]
        sample = replace(sample, scores=chosen(sample.scores, selected), known=known, blocks=blocks)
        method = self.reliability if isinstance(self.reliability, str) else "given"
        fixed: Floats | None
        if not isinstance(self.reliability, str):
            fixed = self.reliability[selected]
        else:
            fixed = None if self.temper and method == "learn" else accuracies(sample)
        model: Discounted | Tempered
        if self.optimises:
            # The search for untempered reliabilities takes probabilities, so sets stay spread.
            sets = blocks if self.temper else None
            scores = as_evidence(sample.scores, known, delta, self.temper, sets)
            sample = replace(sample, scores=scores)
        if self.temper or fixed is None:
            model = fit_tempered(sample, self.loss, fixed)
        elif method == "learn":
            model = Discounted(self.rule, fit_reliability(sample, self.rule, self.loss, fixed))
        elif method == "liu":
            model = fit_liu(sample, self.loss, fixed)
        else:
            model = Discounted(self.rule, fixed)
        return Evidence(selected, known, model, delta, prior, blocks)


def accuracies(sample: Sample) -> Floats:
    """Each source's accuracy where it is present and knows the true class; 0 if that is nowhere."""
    judged = ~np.isnan(sample.scores[:, :, 0]) & sample.known.T[sample.y]
    truth = sample.y[:, None] if sample.blocks is None else sample.blocks.T[sample.y]
    right = judged & (gathered(sample.scores, sample.blocks).argmax(axis=2) == truth)
    totals = sample.weight @ judged
    return np.minimum(sample.weight @ right / np.where(totals > 0, totals, 1), MAX_RELIABILITY)
