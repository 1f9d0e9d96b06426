"""What judges say, as features for `estimate_means`, and whether the gold is a random sample."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._means import centred

NOT_RANDOM = (
    "The gold is no random sample: the judges see its items otherwise than the rest, so an "
    "estimate from it could be far off. Label items drawn at random, and keep picked ones out of "
    "the gold. If it was drawn at random, give trust=True (--trust in the command)."
)

MOST_COLUMNS = 40  # the busiest judges get a slope each; the others only enter the mean
_FALSE_ALARMS = 0.005  # a bound, and far from tight


class Scores(NamedTuple):
    """One judge's numbers, on the distinct rows that it judged."""

    rows: Ints
    values: Floats


def judge_features(judges: Sequence[Scores], n_rows: int, lead: Floats | None = None) -> Floats:
    """The judges' mean, or `lead` in its place, and then the judges at a total variance of 1.

    A missing score counts as the judge's mean, and a judge that never varies is left out.
    """
    varying = [judge for judge in judges if len(judge.values) and np.ptp(judge.values) > 0]
    varying.sort(key=lambda judge: -len(judge.rows))
    busiest = varying[:MOST_COLUMNS]
    features = np.zeros((n_rows, 1 + len(busiest)), order="F")
    columns = features[:, 1:]
    for column, judge in zip(columns.T, busiest, strict=True):
        column[judge.rows] = _standard(judge.values)
    if lead is None:
        # A judge that counts faults runs against the others.
        products = columns.T @ columns
        sides = np.linalg.eigh(products)[1][:, -1] if busiest else np.zeros(0)
        lead = columns @ np.sign(sides * (1 if sides.sum() >= 0 else -1))
        for judge in varying[MOST_COLUMNS:]:
            lead[judge.rows] += _standard(judge.values)
    features[:, 0] = _standard(lead)
    columns /= np.sqrt(max(sum(len(judge.rows) for judge in busiest) / n_rows, 1))
    return features


def _standard(values: Floats) -> Floats:
    deviation = values.std()
    if deviation <= 1e-12 * np.abs(values).max():
        return np.zeros(len(values))
    return (values - values.mean()) / deviation


def looks_picked(features: Floats, has_gold: Bools, system: Ints, item: Ints) -> bool:
    """Whether the rows with gold differ in the judges' mean, its size or their disagreement."""
    lead = features[:, 0]
    signs = [lead, np.abs(lead)]
    if features.shape[1] > 2:
        columns = features[:, 1:]
        unexplained = np.zeros(len(lead))
        for column in columns.T:
            unexplained += (column - lead * (column @ lead / len(lead))) ** 2
        signs.append(np.sqrt(unexplained))
    return any(is_unlike(sign, has_gold, system, item, len(signs)) for sign in signs)


def is_unlike(values: Floats, has_gold: Bools, system: Ints, item: Ints, n_tests: int) -> bool:
    """Whether a random draw would hardly give these values, in one system or in all.

    The draw is taken to be with replacement: gold on most rows cannot be far off, however picked.
    """
    values = centred(np.clip(_standard(values), -3, 3), system)
    n_rows, n_gold = np.bincount(system), np.bincount(system, has_gold)
    sampled = n_gold / np.maximum(n_rows, 1)
    totals = np.bincount(system, values * has_gold).astype(float)
    variances = np.bincount(system, values**2) * sampled
    largest = np.abs(values).max()
    if _is_beyond_chance(totals, variances, largest, 2 * n_tests * len(totals)).any():
        return True
    # Systems that have gold on the same items vary together.
    picked = values[has_gold] - values[has_gold].mean()
    by_item = np.bincount(item[has_gold], picked)
    together = max(by_item @ by_item / max(picked @ picked, 1e-12), 1)
    variance = variances.sum() * together
    return bool(_is_beyond_chance(totals.sum(), variance, largest * together, 2 * n_tests))


def _is_beyond_chance(total: Floats, variance: Floats, largest: float, n_tests: int) -> Bools:
    """By Bernstein's inequality, which holds for rare values and few rows too."""
    surprise = np.log(2 * n_tests / _FALSE_ALARMS)
    return total**2 > 2 * surprise * (variance + largest * np.abs(total) / 3) + 1e-9
