"""Tempered evidence: Dempster's rule on sources whose weights of evidence are scaled.

    P(c) ∝ exp(b_c + Σ_k β_k · g_kc · (w_k(p_kc) - w_k(usual_kc)))
    w_k(p) = ln(1 + p · r_k / (1 - r_k))

Arrays here are sources × classes × rows, so that NumPy's inner loops are long. Sums run in a fixed
order, never through BLAS, so that a row's result does not depend on its neighbours by one bit.
"""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.core._explanation import Reason
from fusewise.methods.evidence._inputs import MAX_RELIABILITY
from fusewise.methods.evidence._sets import conjoined
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._numerics import softmax
from fusewise.runtime._tensor import Tensor, log
from fusewise.runtime._threads import row_runs

_BLOCK_CELLS = 1 << 16
_LARGEST = 1e6  # far above what a fit gives, and too small to overflow
_Scales = Annotated[Floats, Shaped("used classes", 0, _LARGEST)]


@dataclass(frozen=True)
class Tempered:
    """A fitted model. The last four arrays act only in rows from which a source is absent."""

    _kind: ClassVar = "tempered"
    takes_sets: ClassVar = True

    reliability: Annotated[Floats, Shaped("used", 0, MAX_RELIABILITY)]  # r
    exponent: Annotated[Floats, Shaped("used", 0, _LARGEST)]  # β
    emphasis: _Scales  # g
    usual: Annotated[Floats, Shaped("used classes", 0, 2)]  # the mean training score
    offset: Annotated[Floats, Shaped("classes", -_LARGEST, _LARGEST)]  # b
    # How well the source in each column stands in for the one in each row.
    overlap: Annotated[Floats, Shaped("used used", 0, _LARGEST)]
    gain: _Scales  # what a unit of inherited exponent is worth
    absent_offset: Annotated[Floats, Shaped("used classes", -_LARGEST, _LARGEST)]
    # In its place for a source that has failed, where real absences told something of the class.
    failed_offset: Annotated[Floats, Shaped("used classes", -_LARGEST, _LARGEST)] | None = None

    def without(self, left_out: Bools) -> Self:
        if self.failed_offset is None:
            return self
        offsets = np.where(left_out[:, None], self.failed_offset, self.absent_offset)
        return replace(self, absent_offset=offsets)

    def proba(self, scores: Floats, sets: Ints | None = None) -> Floats:
        """Normalised plausibility, which is the same whether or not sources score `sets`."""
        out = np.empty((len(scores), scores.shape[2]))
        for block in blocks(scores.shape):
            evidence, offset = self._evidence(scores[block])
            out[block] = softmax(evidence.sum(axis=0) + offset, axis=0).T
        return out

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        """`points` on tensors. With the offset they add up to the logits."""
        odds: Floats = (self.reliability / (1 - self.reliability))[:, None]
        absent = 1 - present
        left = absent * self.exponent / (1 + present @ self.overlap.T)
        exponent = self.exponent[:, None] + self.gain * (left @ self.overlap)[:, None]
        evidence = log(1 + odds * scores) - np.log(1 + odds * self.usual)
        weighed = present[:, None] * exponent * self.emphasis * evidence
        return weighed + absent[:, None] * self.absent_offset

    def masses(self, scores: Floats, sets: Ints | None = None) -> Masses:
        if sets is not None:
            evidence, offset = self._evidence(scores)
            weights = evidence.transpose(2, 0, 1)
            whole = conjoined(weights, sets, np.broadcast_to(offset, evidence.shape[1:]).T)
            return whole.masses()._replace(conflict=conjoined(weights, sets).masses().conflict)
        belief = np.empty((len(scores), scores.shape[2]))
        ignorance, conflict = np.empty(len(scores)), np.empty(len(scores))
        for block in blocks(scores.shape):
            evidence, offset = self._evidence(scores[block])
            total = evidence.sum(axis=0)
            agreement = _log_scale(total) - _in_order(_log_scale(evidence.swapaxes(0, 1)))
            conflict[block] = np.maximum(-np.expm1(agreement), 0)
            total += offset - offset.min(axis=0)
            log_scale = _log_scale(total)
            ignorance[block] = np.exp(-log_scale)
            belief[block] = (np.exp(total - log_scale) * -np.expm1(-total)).T
        return Masses(belief, np.minimum(belief + ignorance[:, None], 1), ignorance, conflict)

    def points(self, scores: Floats) -> Floats:
        """Each source's evidence less that of its usual scores, or what its absence adds."""
        absent = np.isnan(scores)
        usual = self._evidence(np.where(absent, np.nan, self.usual))[0]
        return (self._evidence(scores)[0] - usual).transpose(2, 0, 1) + absent * self.absent_offset

    def reasons(self, scores: Floats) -> dict[str, Reason]:
        evidence, offset = self._evidence(scores)
        return {
            "evidence": Reason(
                evidence.transpose(2, 0, 1),
                "each source's weight of evidence for each class; with the offset they add up "
                "to the log probability, up to a constant",
                ("source", "class"),
            ),
            "offset": Reason(
                np.array(np.broadcast_to(offset - offset.min(axis=0), evidence.shape[1:]).T),
                "the learned weight of evidence for each class that comes from no source",
                ("class",),
            ),
        }

    def _evidence(self, scores: Floats) -> tuple[Floats, Floats]:
        """The scaled weights of evidence, and the offsets."""
        odds = self.reliability / (1 - self.reliability)
        evidence = np.multiply(scores.transpose(1, 2, 0), odds[:, None, None], order="C")
        absent = np.isnan(evidence[:, 0])
        exponent, offset = self.exponent[:, None, None], self.offset[:, None]
        if absent.any():
            np.fmax(evidence, 0, out=evidence)
            exponent, offset = self._without(absent)
        scale = exponent * self.emphasis[:, :, None]
        evidence += 1
        np.log(evidence, out=evidence)
        evidence *= scale
        scale *= np.log(1 + odds[:, None] * self.usual)[:, :, None]
        return evidence, offset - scale.sum(axis=0)

    def _without(self, absent: Bools) -> tuple[Floats, Floats]:
        """An absent source leaves its exponent to those present, as far as they overlap it."""
        present = np.where(absent, 0.0, 1.0)
        claims = 1 + _mixed(self.overlap.T, present)
        inherited = _mixed(self.overlap, absent * self.exponent[:, None] / claims)
        exponent = self.gain[:, :, None] * inherited[:, None]
        exponent += self.exponent[:, None, None]
        exponent *= present[:, None]
        return exponent, self.offset[:, None] + _mixed(self.absent_offset, 1 - present)


def blocks(shape: tuple[int, ...]) -> list[slice]:
    """Runs of rows whose working arrays stay in the processor's cache."""
    return row_runs(shape[0], max(_BLOCK_CELLS // (shape[1] * shape[2]), 64))


def _in_order(terms: Any) -> Floats:
    return reduce(np.add, terms)


def _mixed(matrix: Floats, rows: Floats) -> Floats:
    """`matrix.T @ rows`."""
    return _in_order(line[:, None] * row for line, row in zip(matrix, rows, strict=True))


def _log_scale(evidence: Floats) -> Floats:
    """-ln(ignorance) of the simple mass with these weights of evidence, classes first."""
    top = evidence.max(axis=0)
    return top + np.log(np.exp(-top) - _in_order(np.exp(evidence - top) * np.expm1(-evidence)))
