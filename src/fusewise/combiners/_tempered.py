"""Tempered evidence: Dempster's rule on sources whose weights of evidence are scaled.

    P(c) ∝ exp(b_c + Σ_k β_k · g_kc · (w_k(p_kc) - w_k(usual_kc)))
    w_k(p) = ln(1 + p · r_k / (1 - r_k))

Arrays here are sources × classes × rows, so that NumPy's inner loops are long. Sums run in a fixed
order, never through BLAS, so that a row's result does not depend on its neighbours by one bit.
"""

from dataclasses import asdict, dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fusewise.combiners._evidence_inputs import MAX_RELIABILITY
from fusewise.combiners._explanation import Reason
from fusewise.combiners._state import State
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._threads import row_runs

if TYPE_CHECKING:
    from fusewise.belief._simple import Masses

_BLOCK_CELLS = 1 << 16
_LARGEST = 1e6  # far above what a fit gives, and too small to overflow


@dataclass(frozen=True)
class Tempered:
    """A fitted model. The last three arrays act only in rows from which a source is absent."""

    reliability: Floats  # r, by source
    exponent: Floats  # β, by source
    emphasis: Floats  # g, by source and class
    usual: Floats  # the mean training score, by source and class
    offset: Floats  # b, by class
    overlap: Floats  # how well the source in each column stands in for the one in each row
    gain: Floats  # by source and class, what a unit of inherited exponent is worth
    absent_offset: Floats  # by source and class

    def proba(self, scores: Floats) -> Floats:
        out = np.empty((len(scores), scores.shape[2]))
        for block in blocks(scores.shape):
            evidence, offset = self._evidence(scores[block])
            total = evidence.sum(axis=0)
            total += offset
            total -= total.max(axis=0)
            np.exp(total, out=total)
            np.divide(total, _in_order(total), out=out[block].T)
        return out

    def masses(self, scores: Floats) -> "Masses":
        from fusewise.belief._simple import Masses  # loads Numba, which `proba` does without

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

    def export(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restore(cls, state: State, n_sources: int, n_classes: int) -> Self:
        return cls(
            state.floats("reliability", (n_sources,), 0, MAX_RELIABILITY),
            state.floats("exponent", (n_sources,), 0, _LARGEST),
            state.floats("emphasis", (n_sources, n_classes), 0, _LARGEST),
            state.floats("usual", (n_sources, n_classes), 0, 2),
            state.floats("offset", (n_classes,), -_LARGEST, _LARGEST),
            state.floats("overlap", (n_sources, n_sources), 0, _LARGEST),
            state.floats("gain", (n_sources, n_classes), 0, _LARGEST),
            state.floats("absent_offset", (n_sources, n_classes), -_LARGEST, _LARGEST),
        )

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
