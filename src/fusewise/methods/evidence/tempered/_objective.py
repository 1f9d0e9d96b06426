"""The penalised loss of tempered evidence, with its analytic gradient."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusewise.methods.evidence.tempered._model import blocks
from fusewise.runtime._arrays import Floats, Ints

# The parameters by name: those of `Tempered`, with the positive ones as logarithms.
Parameters = dict[str, Floats]

# Precisions of Gaussian priors, set against the loss summed over rows.
PRECISION = {
    "log_odds": 0.2,
    "exponent": 5.0,  # about their mean
    "log_emphasis": 5.0,
    "offset": 0.5,
    "log_overlap": 0.1,  # about their mean
    "log_gain": 0.5,
    "absent_offset": 1.0,
}
TOTAL_PRECISION = 5.0  # exponents sum to about 1, or separable data make them run away
LEVEL_PRECISION = 0.1  # of the mean log overlap
TAIL = 10.0  # the squared distance at which a heavy-tailed prior starts to give way


class Block(NamedTuple):
    """Some training rows, which run along the last axis of each array."""

    values: Floats  # sources × classes: the scores less the usual ones, 0 where absent
    absent: Floats | None  # sources: 1 or 0
    truth: Floats  # classes: 1 or 0
    weight: Floats


def make_blocks(scores: Floats, y: Ints, weight: Floats, usual: Floats) -> list[Block]:
    made = []
    for rows in blocks(scores.shape):
        values = np.subtract(scores[rows].transpose(1, 2, 0), usual[:, :, None], order="C")
        absent = np.isnan(values[:, 0])
        truth = np.arange(scores.shape[2])[:, None] == y[rows]
        missing = 1.0 * absent if absent.any() else None
        made.append(Block(np.nan_to_num(values, copy=False), missing, 1.0 * truth, weight[rows]))
    return made


@dataclass
class Objective:
    """The loss summed over `blocks`, plus a penalty for straying from `anchor`."""

    blocks: list[Block]
    usual: Floats
    anchor: Parameters
    copies: Floats  # each source's duplicates, itself included; together they pay one penalty
    loss: str

    def __call__(self, at: Parameters) -> tuple[float, Parameters]:
        value, gradient = self.penalty(at)
        for block in self.blocks:
            value += self._add_block(at, block, gradient)
        return value, gradient

    def penalty(self, at: Parameters) -> tuple[float, Parameters]:
        share, exponent = 1 / self.copies, at["exponent"]
        level = at["log_overlap"].mean()
        steps = {name: at[name] - self.anchor[name] for name in at}
        steps["exponent"] = exponent - share * exponent.sum() / share.sum()
        steps["log_overlap"] -= level
        gradient = {name: PRECISION[name] * step for name, step in steps.items()}
        gradient["log_odds"] *= share
        gradient["exponent"] *= self.copies
        gradient["log_emphasis"] *= share[:, None]
        squares = {name: float(np.vdot(gradient[name], step)) for name, step in steps.items()}
        excess = exponent.sum() - 1
        squares["exponent"] += TOTAL_PRECISION * excess**2
        gradient["exponent"] += TOTAL_PRECISION * excess
        squares["log_overlap"] += LEVEL_PRECISION * level**2
        gradient["log_overlap"] += LEVEL_PRECISION * level / len(exponent) ** 2
        # Heavy tails, since independent or timid sources rightly need far larger values.
        for name in ("exponent", "offset"):
            gradient[name] /= 1 + squares[name] / TAIL
            squares[name] = TAIL * math.log1p(squares[name] / TAIL)
        return sum(squares.values()) / 2, gradient

    def _add_block(self, at: Parameters, block: Block, gradient: Parameters) -> float:
        emphasis = np.exp(at["log_emphasis"])
        scale = at["exponent"][:, None] * emphasis
        factor, usual_doubt = factors(at, block, self.usual)
        evidence = np.log(factor)
        # The evidence moves with the log odds by usual_doubt · (1 - doubt).
        doubt = np.reciprocal(factor, out=factor)
        total = weighed(scale, evidence) + at["offset"][:, None]
        if block.absent is None:
            value, residual = row_loss(total, block, self.loss)
        else:
            handover = Handover(at, evidence, block.absent)
            value, residual = row_loss(total + handover.total, block, self.loss)
            gradient["log_emphasis"] += handover.add_gradient(residual, gradient)
            moves = np.vecdot((1 - doubt) * residual, handover.inherited[:, None])
            gradient["log_odds"] += (handover.gain * usual_doubt * moves).sum(axis=1)
        by_class, pull = residual.sum(axis=1), np.vecdot(evidence, residual)
        gradient["offset"] += by_class
        gradient["exponent"] += (emphasis * pull).sum(axis=1)
        gradient["log_emphasis"] += scale * pull
        moves = by_class - np.vecdot(doubt, residual)
        gradient["log_odds"] += (scale * usual_doubt * moves).sum(axis=1)
        return value


class Handover:
    """What absences add to the total evidence of some rows, and the gradient through that."""

    def __init__(self, at: Parameters, evidence: Floats, absent: Floats) -> None:
        self.evidence, self.absent, self.present = evidence, absent, 1 - absent
        self.overlap = np.exp(at["log_overlap"])
        self.gain = np.exp(at["log_emphasis"] + at["log_gain"])
        self.portion = absent / (1 + self.overlap @ self.present)
        self.left = at["exponent"][:, None] * self.portion
        self.inherited = self.overlap.T @ self.left
        self.total = np.einsum("kc,kn,kcn->cn", self.gain, self.inherited, evidence)
        self.total += at["absent_offset"].T @ absent

    def add_gradient(self, residual: Floats, gradient: Parameters) -> Floats:
        """Add the gradient for the slope `residual` in the total; return the part in log gain."""
        pull = np.einsum("kc,cn,kcn->kn", self.gain, residual, self.evidence)
        back = (self.overlap @ pull) * self.portion
        by_gain = self.gain * np.einsum("kn,cn,kcn->kc", self.inherited, residual, self.evidence)
        by_overlap = self.left @ pull.T - (back * self.left) @ self.present.T
        gradient["absent_offset"] += self.absent @ residual.T
        gradient["exponent"] += back.sum(axis=1)
        gradient["log_gain"] += by_gain
        gradient["log_overlap"] += self.overlap * by_overlap
        return by_gain


def factors(at: Parameters, block: Block, usual: Floats) -> tuple[Floats, Floats]:
    """(1 + odds · score) / (1 + odds · usual), and the reciprocal of that denominator."""
    odds = np.exp(at["log_odds"])[:, None]
    usual_doubt = 1 / (1 + odds * usual)
    factor = block.values * (odds * usual_doubt)[:, :, None]
    factor += 1
    return factor, usual_doubt


def weighed(scale: Floats, evidence: Floats) -> Floats:
    """The sum over sources of `scale`, by source and class, times `evidence`."""
    return (scale.T[:, None] @ evidence.swapaxes(0, 1))[:, 0]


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
