"""Each class's share of the items, from a random gold sample sharpened by the votes."""

import zlib
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from fusewise.data.votes._gold import Gold
from fusewise.data.votes._votes import Votes
from fusewise.methods.consensus._model import Shares, Survey
from fusewise.runtime._arrays import Floats
from fusewise.runtime._numerics import wilson
from fusewise.scoring._judges import MOST_COLUMNS, Scores, is_unlike, judge_features
from fusewise.scoring._means import estimate_means, interval

_FEW_CLASSES = 20  # with more, each has too little gold for a slope for every source
_CLEARLY = 3.5  # standard errors


class Share(NamedTuple):
    """A class's share of the items, with its interval."""

    estimate: float
    low: float
    high: float


def estimate_shares(votes: Votes, panel: Floats, gold: Gold) -> Shares:
    """`panel` holds probabilities that were fitted without the gold."""
    n_items, n_sources, n_classes = votes.shape
    cast = np.bincount(votes.source, minlength=n_sources)
    busiest = np.argsort(-cast, kind="stable")[: MOST_COLUMNS if n_classes <= _FEW_CLASSES else 0]
    by_source = [np.flatnonzero(votes.source == source) for source in busiest]
    one_system, item = np.zeros(n_items, np.intp), np.arange(n_items)
    found = []
    for code in range(n_classes):
        judges = [Scores(votes.item[at], 1.0 * (votes.label[at] == code)) for at in by_source]
        truth = np.full(n_items, np.nan)
        truth[gold.rows] = gold.y == code
        features = judge_features(judges, n_items, panel[:, code])
        means = estimate_means(features, truth, one_system, item)
        found.append([means.estimate[0], means.size[0]])
    estimate, size = np.transpose(found)
    return Shares(tally(votes), len(gold.rows), estimate, size, looks_picked(panel, gold))


def tally(votes: Votes) -> int:
    """Recognises the same votes again, in any order and without their ids."""
    cells, counts = np.unique(votes.source * len(votes.classes) + votes.label, return_counts=True)
    return zlib.crc32(np.concatenate([cells, counts]).astype("<i8").tobytes())


def looks_picked(panel: Floats, gold: Gold) -> bool:
    """Whether the items with gold differ from the rest in their classes or their clarity."""
    commonest = np.argsort(-panel.sum(axis=0), kind="stable")[:_FEW_CLASSES]
    signs = [panel.max(axis=1), *panel[:, commonest].T]
    has_gold, item = np.zeros(len(panel), bool), np.arange(len(panel))
    has_gold[gold.rows] = True
    return any(is_unlike(sign, has_gold, np.zeros_like(item), item, len(signs)) for sign in signs)


def class_weights(panel: Floats, gold: Gold) -> Floats | None:
    """Weights that undo picking the gold by its class, if that explains how it was picked."""
    n_classes, proba = panel.shape[1], panel[gold.rows]
    counts = np.bincount(gold.y, minlength=n_classes)
    if n_classes > _FEW_CLASSES or not counts.all():
        return None
    by_class = np.column_stack([proba[gold.y == code].mean(axis=0) for code in range(n_classes)])
    shares = np.maximum(nnls(by_class, panel.mean(axis=0))[0], 1 / len(panel))
    weight = (shares / counts)[gold.y] / shares.sum()
    sureness = panel.max(axis=1)
    gap = abs(weight @ sureness[gold.rows] - sureness.mean())
    if gap > _CLEARLY * sureness.std() * np.linalg.norm(weight):
        return None
    return weight * len(weight)


def with_intervals(shares: Shares, confidence: float) -> list[Share]:
    return _rows(
        shares.estimate, *interval(shares.estimate, shares.size, shares.n_gold, confidence)
    )


def survey_shares(survey: Survey, panel: Floats, confidence: float) -> list[Share] | None:
    """None if the gold's probabilities are too far from these for a random sample of them."""
    sureness = panel.max(axis=1)
    gaps = np.append(panel.mean(axis=0) - survey.foreseen, sureness.mean() - survey.sureness)
    spread, share = np.append(panel.std(axis=0), sureness.std()), 1 / survey.size + 1 / len(panel)
    if (np.abs(gaps) > _CLEARLY * spread * share**0.5 + 2 * share).any():
        return None
    estimate = np.clip(survey.seen + survey.slope * gaps[:-1], 0, 1)
    variance = survey.unexplained / survey.size + (1 - survey.unexplained) / len(panel)
    return _rows(estimate, *wilson(estimate, 1 / variance, confidence))


def _rows(estimate: Floats, low: Floats, high: Floats) -> list[Share]:
    # Each class has its own slopes, so the estimates need not quite sum to 1.
    estimate = np.clip(estimate / max(estimate.sum(), 1e-12), low, high)
    return [Share(*row) for row in np.column_stack([estimate, low, high]).tolist()]
