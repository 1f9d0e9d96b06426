"""What a validator asks of the judged method: cut-offs, subgroups, and each source's curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fusewise.core._sample import row_hashes
from fusewise.evaluation._breakdowns import Answered, Subgroups, subgroups
from fusewise.evaluation._curves import FittedCurve
from fusewise.evaluation._study import Answers, Study
from fusewise.evaluation._subgroups import Parting, by_absence, by_period
from fusewise.runtime._arrays import Floats
from fusewise.scoring._cutoffs import Cutoff, RatedRows, Thresholds
from fusewise.scoring._rows import score_levels

_RECALLS = (0.25, 0.5, 0.75, 0.9, 0.95, 0.99)  # unlike rates, these suit a class of any size


@dataclass(frozen=True)
class Separation:
    """Gini is 2 × AUC − 1; KS is the greatest lead of the recall over the false-positive rate."""

    gini: float
    ks: float


@dataclass(frozen=True)
class Validation(Subgroups):
    """Beyond the subgroups, only `absent` is filled unless there are two classes."""

    absent: dict[str, int]
    separation: Separation | None
    baseline_separation: Separation | None
    cutoffs: list[Cutoff]
    curves: list[FittedCurve]


def rated(study: Study, answers: Answers) -> RatedRows:
    """The tested rows, of two classes, with the positive one's probability."""
    score, member = _tied(study, answers.values[:, study.positive]), study.y == study.positive
    return RatedRows(score, member, study.weight, study._clusterings)


def _tied(study: Study, score: Floats) -> Floats:
    """Equal rows get their mean. The folds' models part them, but no threshold on one model can."""
    if study.layout.context:
        return score
    hashes = row_hashes(study.sample.scores[study.tested], np.zeros(len(score), np.intp))[1]
    _, first, equal, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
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
    positive, sources = study.positive, study.layout.sources
    absent = np.isnan(study.sample.scores[:, :, 0])
    tested = study.sample.position[study.tested]
    partings = [by_absence(absent[study.tested], sources)] if absent[study.tested].any() else []
    partings += [column._replace(codes=column.codes[tested]) for column in columns]
    if times is not None:
        partings.append(by_period(times, study.sample.given_rows, tested))
    if cutoff:
        flagged = rated(study, answers).score > cutoff.threshold
        answers = replace(answers, decided=np.where(flagged, positive, 1 - positive))
    answered = Answered(
        study.task,
        study.metric,
        study.y,
        answers,
        study.weight,
        study._clusterings,
        groups=study.groups,
    )
    validation = Validation(
        **vars(subgroups(answered, partings)),
        absent=dict(zip(sources, absent.sum(axis=0).tolist(), strict=True)),
        separation=None,
        baseline_separation=None,
        cutoffs=[],
        curves=curves,
    )
    if positive < 0:
        return validation
    thresholds = Thresholds(rated(study, answers))
    cutoffs = [*(thresholds.meeting("recall", recall) for recall in _RECALLS), cutoff]
    distinct = {each.threshold: each for each in cutoffs if each}
    return replace(
        validation,
        separation=_separation(study, answers),
        baseline_separation=_separation(study, baseline),
        cutoffs=[distinct[threshold] for threshold in sorted(distinct, reverse=True)],
    )


def _separation(study: Study, answers: Answers) -> Separation | None:
    member = study.y == study.positive
    if member.all() or not member.any():
        return None
    sides = score_levels(member, answers.values[:, study.positive], study.weight)[1:]
    recall, fallout = (np.append(0, np.cumsum(side)) / side.sum() for side in sides)
    return Separation(float(2 * np.trapezoid(recall, fallout) - 1), float(max(recall - fallout)))
