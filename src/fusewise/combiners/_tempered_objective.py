"""The penalised loss of tempered evidence, with its analytic gradient."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.combiners._tempered import blocks
from fusewise.runtime._arrays import Floats, Ints

# The parameters by name: those of `Tempered`, with the positive ones as logarithms.
Parameters = dict[str, Floats]

USUAL_LOG_ODDS = 4.0  # a reliability of 0.98

# Precisions of Gaussian priors, set against the loss summed over rows.
PRECISION = {
    "log_odds": 0.2,
    "exponent": 5.0,  # about their mean
    "log_emphasis": 5.0,
    "offset": 0.5,
    "log_overlap": 0.5,  # about their mean
    "log_gain": 3.0,
    "absent_offset": 3.0,
}
TOTAL_PRECISION = 3.0  # exponents sum to about 1, or separable data make them run away
LEVEL_PRECISION = 0.1  # of the mean log overlap


class Block(NamedTuple):
    """Some training rows, which run along the last axis of each array."""

    values: Floats  # sources × classes: the scores, 0 where absent
    absent: Floats | None  # sources: 1 or 0
    truth: Floats  # classes: 1 or 0
    weight: Floats


def make_blocks(scores: Floats, y: Ints, weight: Floats) -> list[Block]:
    made = []
    for rows in blocks(scores.shape):
        values = np.array(scores[rows].transpose(1, 2, 0), order="C")
        absent = np.isnan(values[:, 0])
        truth = np.arange(scores.shape[2])[:, None] == y[rows]
        missing = 1.0 * absent if absent.any() else None
        made.append(Block(np.fmax(values, 0, out=values), missing, 1.0 * truth, weight[rows]))
    return made


@dataclass
class Objective:
    """`copies` counts each source's duplicates, itself included; together they pay one penalty."""

    blocks: list[Block]
    copies: Floats
    loss: str

    def __call__(self, at: Parameters) -> tuple[float, Parameters]:
        value, gradient = self.penalty(at)
        for block in self.blocks:
            value += self._add_block(at, block, gradient)
        return value, gradient

    def penalty(self, at: Parameters) -> tuple[float, Parameters]:
        share, exponent = 1 / self.copies, at["exponent"]
        level = at["log_overlap"].mean()
        steps = at | {
            "log_odds": at["log_odds"] - USUAL_LOG_ODDS,
            "exponent": exponent - share * exponent.sum() / share.sum(),
            "log_overlap": at["log_overlap"] - level,
        }
        gradient = {name: PRECISION[name] * step for name, step in steps.items()}
        gradient["log_odds"] *= share
        gradient["exponent"] *= self.copies
        gradient["log_emphasis"] *= share[:, None]
        value = sum(np.vdot(gradient[name], step) for name, step in steps.items())
        excess = exponent.sum() - 1
        gradient["exponent"] += TOTAL_PRECISION * excess
        gradient["log_overlap"] += LEVEL_PRECISION * level / len(exponent) ** 2
        return (value + TOTAL_PRECISION * excess**2 + LEVEL_PRECISION * level**2) / 2, gradient

    def _add_block(self, at: Parameters, block: Block, gradient: Parameters) -> float:
        emphasis = np.exp(at["log_emphasis"])
        factor = block.values * np.exp(at["log_odds"])[:, None, None]
        factor += 1
        evidence = np.log(factor)
        # The slope of the evidence in the log odds is 1 - doubt.
        doubt = np.reciprocal(factor, out=factor)
        if block.absent is None:
            scale = at["exponent"][:, None] * emphasis
            total = (scale.T[:, None] @ evidence.swapaxes(0, 1))[:, 0] + at["offset"][:, None]
            value, residual = row_loss(total, block, self.loss)
            by_class = residual.sum(axis=1)
            pull = emphasis * _dot_rows(evidence, residual)
            gradient["exponent"] += pull.sum(axis=1)
            gradient["log_emphasis"] += at["exponent"][:, None] * pull
            gradient["log_odds"] += (scale * (by_class - _dot_rows(doubt, residual))).sum(axis=1)
            gradient["offset"] += by_class
            return value
        evidence *= emphasis[:, :, None]
        value, residual, exponent = add_with_absences(at, evidence, block, self.loss, gradient)
        pull = exponent[:, None] * residual
        gradient["log_emphasis"] += np.einsum("kcn,kcn->kc", pull, evidence)
        gradient["log_odds"] += (emphasis * np.einsum("kcn,kcn->kc", pull, 1 - doubt)).sum(axis=1)
        return value


def add_with_absences(
    at: Parameters, evidence: Floats, block: Block, loss: str, gradient: Parameters
) -> tuple[float, Floats, Floats]:
    """Add the gradient for given `evidence`; return the loss, its slopes and the exponents."""
    absent = np.zeros(evidence.shape[::2]) if block.absent is None else block.absent
    present, own = 1 - absent, at["exponent"][:, None]
    overlap, gain = np.exp(at["log_overlap"]), np.exp(at["log_gain"])[:, None]
    claims = 1 + overlap @ present
    portion = absent / claims
    left = own * portion
    inherited = gain * (overlap.T @ left)
    exponent = own + inherited
    total = np.einsum("kn,kcn->cn", exponent, evidence)
    total += at["absent_offset"].T @ absent + at["offset"][:, None]
    value, residual = row_loss(total, block, loss)

    pull = np.einsum("cn,kcn->kn", residual, evidence)
    gained = gain * pull
    back = overlap @ gained
    gradient["offset"] += residual.sum(axis=1)
    gradient["absent_offset"] += absent @ residual.T
    gradient["exponent"] += pull.sum(axis=1) + np.vecdot(back, portion)
    gradient["log_gain"] += np.vecdot(pull, inherited)
    gradient["log_overlap"] += overlap * (left @ gained.T - (back * left / claims) @ present.T)
    return value, residual, exponent


def row_loss(total: Floats, block: Block, loss: str) -> tuple[float, Floats]:
    """The loss of softmax(`total`), classes × rows, and its slope in `total`."""
    total -= total.max(axis=0)
    proba = np.exp(total)
    scale = proba.sum(axis=0)
    proba /= scale
    error = proba - block.truth
    if loss == "log_loss":
        losses = np.log(scale) - np.einsum("cn,cn->n", total, block.truth)
        return losses @ block.weight, error * block.weight
    # Four times Jousselme's squared distance: near even odds it curves as the log loss does.
    slope = 4 * proba * (error - np.einsum("cn,cn->n", error, proba))
    return 2 * np.einsum("cn,cn->n", error, error) @ block.weight, slope * block.weight


def _dot_rows(values: Floats, residual: Floats) -> Floats:
    return np.vecdot(values, residual)
