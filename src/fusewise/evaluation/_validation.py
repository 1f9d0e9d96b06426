"""What a validator asks of the judged method: cut-offs, subgroups, and each source's curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusewise.core._sample import row_hashes
from fusewise.evaluation._curves import FittedCurve
from fusewise.evaluation._study import Answers, Study
from fusewise.evaluation._subgroups import Parting, by_absence, by_period
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.scoring._cutoffs import Cutoff, Proportion, RatedRows, Thresholds
from fusewise.scoring._rows import score_levels

_RECALLS = (0.25, 0.5, 0.75, 0.9, 0.95, 0.99)  # unlike rates, these suit a class of any size
_MATERIAL = 0.1  # of the rarer outcome's share; with many rows, any gap is beyond chance


@dataclass(frozen=True)
class Separation:
    """Gini is 2 × AUC − 1; KS is the greatest lead of the recall over the false-positive rate."""

    gini: float
    ks: float


@dataclass(frozen=True)
class Subgroup:
    """`observed` is the share of the positive class, and `predicted` its mean probability.

    Of more than two classes they are the share of rows whose most probable class is right, and
    that class's mean probability. `is_off` where they differ materially, and by more than chance
    would explain among all the subgroups.
    """

    name: str
    rows: int
    observed: Proportion
    predicted: float
    is_off: bool
    error: float
    gini: float | None
    rate: float | None
    recall: float | None
    false_positive_rate: float | None


@dataclass(frozen=True)
class Breakdown:
    """The subgroups of one `kind`: "absent", "period" or "column"."""

    kind: str
    title: str
    subgroups: list[Subgroup]


@dataclass(frozen=True)
class Validation:
    """Of more than two classes, only `absent`, `overall` and `breakdowns` are filled."""

    positive: str | None
    absent: dict[str, int]
    overall: Subgroup
    breakdowns: list[Breakdown]
    separation: Separation | None
    baseline_separation: Separation | None
    cutoffs: list[Cutoff]
    curves: list[FittedCurve]


def rated(study: Study, answers: Answers) -> RatedRows:
    """The tested rows with the positive class's probability, or else the most probable one's."""
    if study.positive >= 0:
        score, member = answers.values[:, study.positive], study.y == study.positive
        score = _tied(study, score)
    else:
        score, member = answers.values.max(axis=1), study.y == answers.values.argmax(axis=1)
    return RatedRows(score, member, study.weight, study._clusterings)


def _tied(study: Study, score: Floats) -> Floats:
    """Equal rows get their mean. The folds' models part them, but no threshold on one model can."""
    if study.layout.context:
        return score
    hashes = row_hashes(study.sample.scores[study.tested], np.zeros(len(score), np.intp))[1]
    _, first, equal, counts = np.unique(hashes, True, True, True)
    return (score[first] + np.bincount(equal, score - score[first][equal]) / counts)[equal]


def validate(
    study: Study,
    answers: Answers,
    baseline: Answers,
    columns: Sequence[Parting],
    times: Any,
    cutoff: Cutoff | None,
    curves: list[FittedCurve],
) -> Validation:
    """`columns` and `times` cover the rows as given. Any `cutoff` overrules the decisions."""
    rows, positive, sources = rated(study, answers), study.positive, study.layout.sources
    absent = np.isnan(study.sample.scores[:, :, 0])
    tested = study.sample.position[study.tested]
    partings = [by_absence(absent[study.tested], sources)] if absent[study.tested].any() else []
    partings += [column._replace(codes=column.codes[tested]) for column in columns]
    if times is not None:
        partings.append(by_period(times, study.sample.given_rows, tested))
    decided = answers.decided
    if cutoff:
        decided = np.where(rows.score > cutoff.threshold, positive, 1 - positive)
    wrong, flagged = decided != study.y, decided == positive
    tests = 1 + sum(len(np.unique(parting.codes)) for parting in partings)

    def subgroup(name: str, inside: Ints) -> Subgroup:
        own = flagged[inside] if positive >= 0 else None
        return _subgroup(name, rows.take(inside), wrong[inside], own, tests)

    breakdowns = []
    for kind, title, codes, names in partings:
        found = [subgroup(names[code], np.flatnonzero(codes == code)) for code in np.unique(codes)]
        breakdowns.append(Breakdown(kind, title, found))
    counts = dict(zip(sources, absent.sum(axis=0).tolist(), strict=True))
    overall = subgroup("all rows", np.arange(len(wrong)))
    validation = Validation(None, counts, overall, breakdowns, None, None, [], curves)
    if positive < 0:
        return validation
    thresholds = Thresholds(rows)
    cutoffs = [*(thresholds.meeting("recall", recall) for recall in _RECALLS), cutoff]
    distinct = {each.threshold: each for each in cutoffs if each}
    return replace(
        validation,
        positive=str(study.layout.classes[positive]),
        separation=_separation(rows),
        baseline_separation=_separation(rated(study, baseline)),
        cutoffs=[distinct[threshold] for threshold in sorted(distinct, reverse=True)],
    )


def _subgroup(
    name: str, rows: RatedRows, wrong: Bools, flagged: Bools | None, tests: int
) -> Subgroup:
    assert rows.member is not None
    observed, among_many = rows.share(rows.member), rows.share(rows.member, tests=tests)
    assert observed is not None
    assert among_many is not None
    predicted, error = (float(np.average(own, weights=rows.weight)) for own in (rows.score, wrong))
    is_material = abs(predicted - observed.estimate) > _MATERIAL * min(predicted, 1 - predicted)
    # Wilson's interval is too narrow for a rare outcome, so a gap must also be of several rows.
    is_several = abs(predicted - observed.estimate) * len(wrong) >= 5
    is_off = is_material and is_several and not among_many.low <= predicted <= among_many.high
    gini = rate = recall = fallout = None
    if flagged is not None:
        shares = (rows.share(flagged, among) for among in (None, rows.member, ~rows.member))
        rate, recall, fallout = (None if each is None else each.estimate for each in shares)
        gini = separation.gini if (separation := _separation(rows)) else None
    return Subgroup(
        name, len(wrong), observed, predicted, is_off, error, gini, rate, recall, fallout
    )


def _separation(rows: RatedRows) -> Separation | None:
    assert rows.member is not None
    if rows.member.all() or not rows.member.any():
        return None
    sides = score_levels(rows.member, rows.score, rows.weight)[1:]
    recall, fallout = (np.append(0, np.cumsum(side)) / side.sum() for side in sides)
    return Separation(float(2 * np.trapezoid(recall, fallout) - 1), float(max(recall - fallout)))
