"""Learn reliabilities for the untempered rules: after Kuznetsov (2017) and Liu et al. (2018)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fusewise.core._sample import Sample
from fusewise.methods.evidence._discounted import Discounted, pignistic, simple_rules
from fusewise.methods.evidence._inputs import MAX_RELIABILITY
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError

# The search runs over ln(1 - r), since the loss changes fastest as r nears 1.
_LOG_DOUBT_BOUNDS = (float(np.log(1 - MAX_RELIABILITY)), 0.0)
_WITH_GRADIENT = ("conjunctive", "dempster", "yager")
_NUMERICAL_STEPS = 3_000_000  # of work for one numerical gradient
_MOST_PCR5_CHOICES = 20_000  # the search fuses its rows hundreds of times
_LIU_ROUNDS = 10
_TINY = 1e-300


def fit_reliability(sample: Sample, rule: str, loss: str, accuracy: Floats) -> Floats:
    """Minimise the loss of the fusion. It is not convex, so there are three starts."""
    best_alone = np.where(accuracy == accuracy.max(), accuracy, 0.0)
    starts = [np.log(1 - r) for r in (accuracy, np.full_like(accuracy, 0.5), best_alone)]
    bounds = [_LOG_DOUBT_BOUNDS] * sample.n_sources
    function: Callable[..., Any]
    if rule in _WITH_GRADIENT:
        rule = "dempster" if rule == "conjunctive" else rule
        function, jac = loss_with_gradient, True
    else:
        sample = sample.thinned(_affordable_rows(sample, rule))
        function, jac = _loss, False
        starts = [min(starts, key=lambda start: _loss(start, sample, rule, loss))]
    options = {"ftol": 1e-12, "gtol": 1e-8} if jac else {"eps": 1e-6, "maxiter": 50}
    found = [
        minimize(
            function, start, (sample, rule, loss), "L-BFGS-B", jac, bounds=bounds, options=options
        )
        for start in starts
    ]
    reliability = _reliability(min(found, key=lambda result: result.fun).x)
    return np.where(np.isnan(sample.scores[:, :, 0]).all(axis=0), 0.0, reliability)


def fit_liu(sample: Sample, loss: str, accuracy: Floats) -> Discounted:
    """Fit reliabilities and a confusion matrix together, giving more weight to hard rows."""
    n_sources, n_classes = sample.n_sources, sample.n_classes
    identity = np.eye(n_classes)
    point = np.concatenate([np.log(1 - accuracy), identity.ravel()])
    bounds = [_LOG_DOUBT_BOUNDS] * n_sources + [(1e-6, 1.0)] * n_classes**2
    row_share = sample.weight / len(sample)
    weight, best, best_accuracy = row_share, Discounted("dempster", accuracy, identity), -1.0
    # Reweighting would spoil the calibration for which the log loss is chosen.
    for _ in range(_LIU_ROUNDS if loss == "jousselme" else 1):
        options = {"ftol": 1e-11, "gtol": 1e-8, "maxiter": 300}
        arguments = (sample, weight, loss)
        point = minimize(
            liu_loss, point, arguments, "L-BFGS-B", True, bounds=bounds, options=options
        ).x
        shares = point[n_sources:].reshape(n_classes, n_classes)
        confusion = shares / shares.sum(axis=1, keepdims=True)
        model = Discounted("dempster", _reliability(point[:n_sources]), confusion)
        proba = model.proba(sample.scores)
        wrong = proba.argmax(axis=1) != sample.y
        if row_share @ ~wrong <= best_accuracy:
            break
        best, best_accuracy = model, row_share @ ~wrong
        distance = np.linalg.norm(proba - identity[sample.y], axis=1) / np.sqrt(2)
        weight = weight + wrong * distance * row_share
        weight /= weight.sum()
    return best


def loss_with_gradient(
    log_doubt: Floats, sample: Sample, rule: str, loss: str
) -> tuple[float, Floats]:
    fused, pull_back = _differentiable(sample.scores, _reliability(log_doubt), rule)
    if loss == "jousselme":
        losses, slope = _squared_distances(fused, sample)
    else:
        losses, slope = _log_losses(pignistic(fused), sample)
        slope = _through_pignistic(slope)
    weight = sample.weight / len(sample)
    return float(weight @ losses), pull_back(slope * weight[:, None])


def liu_loss(point: Floats, sample: Sample, weight: Floats, loss: str) -> tuple[float, Floats]:
    """`point` holds ln(1 - r), then the confusion matrix before its rows are scaled to sum to 1."""
    n_sources, n_classes = sample.n_sources, sample.n_classes
    shares = point[n_sources:].reshape(n_classes, n_classes)
    totals = shares.sum(axis=1, keepdims=True)
    confusion = shares / totals
    fused, pull_back = _differentiable(sample.scores, _reliability(point[:n_sources]), "dempster")
    said = pignistic(fused)
    if loss == "jousselme":
        error = said @ confusion - np.eye(n_classes)[sample.y]
        losses = np.sqrt(np.einsum("nc,nc->n", error, error) / 2 + 1e-12)
        slope = error / (2 * losses[:, None])
    else:
        losses, slope = _log_losses(said @ confusion, sample)
    slope *= weight[:, None]
    # One imagined correct row for each class draws the matrix towards the identity.
    value = weight @ losses - np.log(confusion.diagonal()).sum() / len(sample)
    by_cell = said.T @ slope - np.diag(1 / confusion.diagonal()) / len(sample)
    by_share = (by_cell - (by_cell * confusion).sum(axis=1, keepdims=True)) / totals
    by_source = pull_back(_through_pignistic(slope @ confusion.T))
    return value, np.concatenate([by_source, by_share.ravel()])


def _differentiable(
    scores: Floats, reliability: Floats, rule: str
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The fused masses, and the map from a slope in them to the slope in ln(1 - r)."""
    fuse = simple_rules().fuse
    fused = fuse(scores, reliability, rule)
    joint = fused if rule == "dempster" else fuse(scores, reliability, "conjunctive")
    ignorance, contour = joint[:, -1], joint[:, :-1] + joint[:, -1:]
    # How the log commonality of each class moves with ln(1 - r); that of the frame moves by 1.
    doubt = 1 - reliability[:, None]
    moves = np.fmax(doubt * (1 - scores) / (doubt + reliability[:, None] * scores), 0)
    present = ~np.isnan(scores[:, :, 0])

    def pull_back(slope: Floats) -> Floats:
        # Both rules keep the total at 1: Dempster's by rescaling, Yager's through ignorance.
        level = np.einsum("nc,nc->n", slope, fused) if rule == "dempster" else slope[:, -1]
        slope = slope - level[:, None]
        by_frame = (slope[:, -1] - np.einsum("nc->n", slope[:, :-1])) * ignorance
        return np.einsum("nc,nkc->k", slope[:, :-1] * contour, moves) + by_frame @ present

    return fused, pull_back


def _loss(log_doubt: Floats, sample: Sample, rule: str, loss: str) -> float:
    reliability = _reliability(log_doubt)
    if loss == "jousselme":
        fused = simple_rules().fuse(sample.scores, reliability, rule)
        losses = _squared_distances(fused, sample)[0]
    else:
        losses = _log_losses(Discounted(rule, reliability).proba(sample.scores), sample)[0]
    return float(sample.weight @ losses / len(sample))


def _log_losses(proba: Floats, sample: Sample) -> tuple[Floats, Floats]:
    rows, slope = np.arange(len(proba)), np.zeros_like(proba)
    truth = np.maximum(proba[rows, sample.y], _TINY)
    slope[rows, sample.y] = -1 / truth
    return -np.log(truth), slope


def _squared_distances(fused: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """Jousselme's squared distance from simple masses to the truth, and its slope."""
    error = fused.copy()
    error[np.arange(len(fused)), sample.y] -= 1
    slope = error * np.append(np.ones(sample.n_classes), 1 - 2 / sample.n_classes)
    return np.einsum("nc,nc->n", error, slope) / 2, slope


def _through_pignistic(slope: Floats) -> Floats:
    return np.column_stack([slope, np.einsum("nc->n", slope) / slope.shape[1]])


def _reliability(log_doubt: Floats) -> Floats:
    return np.minimum(np.abs(np.expm1(log_doubt)), MAX_RELIABILITY)


def _affordable_rows(sample: Sample, rule: str) -> int:
    n_sources, width = sample.n_sources, sample.n_classes + 1
    steps = n_sources * width * (20 if rule in ("pcr5", "pcr6") else 1)
    if rule == "pcr5" and n_sources > 2:
        steps = width**n_sources
        if steps > _MOST_PCR5_CHOICES:
            raise InputError(
                f"Learning reliabilities for pcr5 would visit {width}^{n_sources} choices of sets "
                f"for each row; the limit is {_MOST_PCR5_CHOICES:,}. Use pcr6, or "
                'reliability="accuracy".'
            )
    return max(_NUMERICAL_STEPS // (n_sources * steps), 300)
