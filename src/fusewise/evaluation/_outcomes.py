"""`outcomes`: how a fitted fusion did on new rows, once some of their labels have come."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from fusewise.core._answer import Answer
from fusewise.core._checking import known_truth
from fusewise.core._fusion import Fusion, fusion_of
from fusewise.data._alignment import aligned
from fusewise.data._layout import as_predictions
from fusewise.data.votes._votes import Votes
from fusewise.evaluation._breakdowns import Answered, Subgroup, Subgroups, figures_of, subgroups
from fusewise.evaluation._results import Gain, Interval
from fusewise.evaluation._study import Answers
from fusewise.evaluation._subgroups import by_absence, by_columns
from fusewise.health._cells import levels_of
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._blocks import Document
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._public import public
from fusewise.runtime._reported import Reported
from fusewise.scoring._metric import Metric
from fusewise.scoring._weights import check_column, check_weights
from fusewise.tasks._task import Task

Standing = Literal["better", "no_clear_difference", "worse"]

_STANDINGS: dict[int, Standing] = {1: "better", 0: "no_clear_difference", -1: "worse"}


@dataclass(frozen=True)
class Challenger:
    """Another fusion on the same rows. `gain` is its lead in the metric, paired row by row."""

    verdict: Standing
    score: Interval | None
    gain: Gain | None
    gini_gain: Gain | None
    overall: Subgroup


@public()
@dataclass(frozen=True, repr=False)
class Outcomes(Subgroups, Reported):
    """What `outcomes` found. It prints as tables, and displays as a page in a notebook.

    Attributes
    ----------
    rows, labelled : int
    metric : str
    score : Interval or None
        `estimate`, `low` and `high` of the metric; None if the labels are too alike to have one.
    overall : Subgroup
        `observed`, `predicted`, `loss`, `gini` and, of two classes, the rates of the decisions.
    sources, deciles : list of Subgroup
    breakdowns : list of Breakdown
        The `subgroups` of each column, and the `gaps` between their errors.
    challenger : Challenger or None
        Its `verdict` is "better", "worse" or "no_clear_difference".
    predicted_unlabelled : float or None
        The mean prediction of the other rows, which shows whether the labelled ones are typical.
    """

    rows: int
    labelled: int
    metric: str
    score: Interval | None
    has_cutoff: bool
    sources: list[Subgroup]
    challenger: Challenger | None
    predicted_unlabelled: float | None

    def _document(self) -> Document:
        from fusewise.report._outcomes import outcomes_document

        return outcomes_document(self)


@dataclass(frozen=True, kw_only=True)
class LateLabels:
    """`truth` is that of the `labelled` rows. The other columns cover all rows."""

    labelled: Bools
    truth: np.ndarray
    by: Any = None
    weight: Any = None
    groups: Any = None


def outcomes(
    fusion: Any,
    scores: Any,
    y: Any,
    *,
    by: Any = None,
    compare: Any = None,
    metric: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Outcomes:
    """Loss, Gini, and observed against expected, on rows that the fit did not see.

    Parameters
    ----------
    fusion : fitted estimator
    scores : Predictions, Votes, dict, array or data frame
    y : array of rows
        None or NaN where the label has not come; or a Series of some rows, or gold for votes.
    by : column, dict of columns or data frame, optional
        Months or other subgroups.
    compare : fitted estimator, optional
        A challenger. If it has other sources, `scores` holds those of both, by name.
    metric : str, function or Metric, optional
        By default that of `fusion`.
    sample_weight, groups : array of rows, optional
        The rows of one group count as one observation in the intervals.

    Returns
    -------
    Outcomes
    """
    fitted = fusion_of(fusion, "outcomes")
    by, weight, groups = aligned(scores=scores, by=by, sample_weight=sample_weight, groups=groups)
    ours, challenger = scores, None
    if compare is not None:
        rival = fusion_of(compare, "compare")
        ours, theirs = (_sources_for(each, scores) for each in (fitted, rival))
        challenger = rival.answer(theirs)
    answer = fitted.answer(ours)
    labelled, truth = known_truth(fitted, scores, y, len(answer.scores))
    if compare is not None:
        refuse_seen_rows([(fusion, ours), (compare, theirs)], labelled, truth)
    labels = LateLabels(labelled=labelled, truth=truth, by=by, weight=weight, groups=groups)
    metric = fitted.task.metric(getattr(fusion, "metric", None) if metric is None else metric)
    return outcomes_of(answer, labels, metric, challenger)


def _sources_for(fusion: Fusion, scores: Any) -> Any:
    if (votes := fusion.votes_in(scores)) is not None:
        return votes
    given, wanted = as_predictions(scores), fusion.layout.sources
    return given.select(wanted) if set(wanted) < set(given.sources) else given


def refuse_seen_rows(pair: Sequence[tuple[Any, Any]], labelled: Bools, truth: np.ndarray) -> None:
    """`pair` is the model and the challenger, each with its scores."""
    for title, (estimator, given) in zip(("model", "challenger"), pair, strict=True):
        if estimator.trust is True or not estimator._learns_from_truth():
            continue
        if estimator._was_fitted_on(given.take(np.flatnonzero(labelled)), truth):
            raise InputError(
                f"The {title} was fitted on these rows, which would favour it. Compare the two on "
                "rows that neither has seen."
            )


def outcomes_of(
    answer: Answer, labels: LateLabels, metric: Metric, challenger: Answer | None = None
) -> Outcomes:
    fusion, task, n_rows = answer.fusion, answer.fusion.task, len(answer.scores)
    weight = check_weights(labels.weight, n_rows)
    counted = labels.labelled & (weight > 0)
    if not counted.any():
        raise InputError("No row has both a label and a weight. Give some that do.")
    answers, truth = Answers.of(answer), labels.truth[counted[labels.labelled]]
    rows = Answered(task, metric, truth, answers.take(counted), weight[counted])
    if labels.groups is not None:
        names = check_column("groups", labels.groups, n_rows).astype(str)
        groups = np.unique(names[counted], return_inverse=True)[1]
        rows = replace(rows, clusterings=[groups], groups=groups)
    partings, sources = by_columns(labels.by, n_rows), []
    if not isinstance(answer.scores, Votes):  # a vote is no prediction of a rate
        sources = list(_sources(fusion, answer.scores[counted], rows))
        if (absent := np.isnan(answer.scores[:, :, 0])).any():
            partings.append(by_absence(absent, task.layout.sources))
    if challenger is not None:
        rows = replace(rows, challenger=_in_order(challenger, task).take(counted))
    kept = weight > 0
    partings = [each._replace(codes=each.codes[kept]) for each in partings]
    return Outcomes(
        **vars(subgroups(rows, partings, labels.labelled[kept])),
        rows=n_rows,
        labelled=int(labels.labelled.sum()),
        metric=metric.name,
        score=_score(rows),
        has_cutoff=fusion.cut.threshold is not None,
        sources=sources,
        challenger=_challenger(rows),
        predicted_unlabelled=_mean_prediction(rows, answers, weight * ~labels.labelled),
    )


def _score(rows: Answered) -> Interval | None:
    return rows.score(rows.metric) if rows.has_score(rows.metric) else None


def _mean_prediction(rows: Answered, answers: Answers, weight: Floats) -> float | None:
    if not weight.any():
        return None
    return float(np.average(rows.predictions(answers).mean(axis=1), weights=weight))


def _in_order(answer: Answer, task: Task) -> Answers:
    """A challenger's answers, with its classes or labels in the order of `task`."""
    rival = answer.fusion
    ours, theirs = (list(map(str, each.names)) for each in (task, rival.task))
    if type(rival.task) is not type(task) or sorted(ours) != sorted(theirs):
        kinds = [f"{each.title} {quoted(each.names)}".strip() for each in (rival.task, task)]
        raise InputError(
            f"The challenger predicts {kinds[0]}, and the model {kinds[1]}. Compare models of "
            "the same target."
        )
    if ours == theirs:
        return Answers.of(answer)
    if not task.has_chances:
        raise InputError("The two models order the grades differently. Fit both with one order.")
    decided = rival.decided_for_judging(answer.values)
    order = np.array([theirs.index(name) for name in ours])
    decided = np.argsort(order)[decided] if task.has_rivals else decided[:, order]
    return Answers(answer.values[:, order], decided)


def _challenger(rows: Answered) -> Challenger | None:
    if rows.challenger is None:
        return None
    alone, gain = replace(rows, answers=rows.challenger, challenger=None), rows.gain(rows.metric)
    area = rows.gain(rows.task.metrics["roc_auc"]) if "roc_auc" in rows.task.metrics else None
    return Challenger(
        verdict=_STANDINGS[gain.sign if gain else 0],
        score=_score(alone),
        gain=gain,
        gini_gain=area and Gain(2 * area.estimate, 2 * area.low, 2 * area.high),
        overall=figures_of("challenger", alone),
    )


def _sources(fusion: Fusion, scores: Floats, rows: Answered) -> Iterator[Subgroup]:
    """Each source on the rows that it scores. None is held to be calibrated, so none is off."""
    for source, name in enumerate(fusion.layout.sources):
        present = np.flatnonzero(~np.isnan(scores[:, source, 0]))
        if not len(present):
            continue
        part, values = rows.take(present), fusion.task.values(scores[present])[:, source]
        ranks = values
        if fusion.task.has_rivals and (fusion.takes.raw or fusion.takes.any_scale):
            values, ranks = _on_its_scale(fusion, source, values)
        if values is None:
            continue
        found = figures_of(name, replace(part, answers=Answers(values, part.answers.decided)))
        gini, margin = replace(part, answers=Answers(ranks, part.answers.decided)).gini()
        means = found.observed, found.predicted
        yield Subgroup(
            name, found.rows, *means, is_off=False, gini=gini, gini_margin=margin, loss=found.loss
        )


def _on_its_scale(fusion: Fusion, source: int, scores: Floats) -> tuple[Any, Floats]:
    """Probabilities, if there are any, and ranks, from scores that the model takes as they are.

    A score that is no probability predicts the rate that its band of scores had in training.
    """
    summary, positive = fusion.summary, fusion.layout.positive
    then = summary and summary.references[-1]
    falls = bool(then and then.skill is not None and then.skill[source] < 0)
    if fusion.layout.scales[source] != "own" and not falls:
        return scores, scores
    if then is None or then.hits is None or scores.shape[1] != 2:
        return None, scores
    rates = (then.hits[source] + fusion.prior[positive]) / (then.counts[source] + 1)
    rate = rates[levels_of(scores[:, [positive]], then.edges[[source]])]
    return np.where(np.arange(2) == positive, rate, 1 - rate), -scores if falls else scores
