"""Out-of-fold answers of the methods, the sources and the baselines, all tuned inside the folds."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fusewise.core._answer import Answer
from fusewise.core._calibration import on_own_scale
from fusewise.core._estimator import FusionEstimator
from fusewise.core._fusion import usable
from fusewise.core._rules import blaming, is_built_in, make_combiner
from fusewise.core._sample import Sample
from fusewise.data._predictions import Predictions
from fusewise.data._scales import mapped
from fusewise.evaluation._context import SingleInContext
from fusewise.evaluation._study import Answers, Study
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions, run_tasks
from fusewise.scoring._folds import Fold
from fusewise.scoring._metric import Metric

_MOST_CELLS = 1_000_000  # of test rows that are copied at once


@dataclass
class Trials:
    """By method: its answers, or the reason why there are none."""

    answers: dict[str, Answers] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def try_methods(
    study: Study,
    given: Predictions,
    is_as_given: bool,
    combiners: Mapping[str, FusionEstimator],
    fewer: Mapping[str, tuple[str, ...]],
    jobs: JobOptions,
) -> Trials:
    """Fit each combiner on each fold of the scores as `given`, which it may scale its own way.

    `fewer` names the sources of those that do not get all.
    """
    trials, samples, by_input = Trials(), {}, {}
    unbounded = on_own_scale(study.layout, labelled=True)
    for name, combiner in combiners.items():
        try:
            with blaming("It"):
                takes = combiner.takes()
            if name in fewer:
                places = [given.sources.index(source) for source in fewer[name]]
                scores = usable(
                    given.select(fewer[name]), takes, unbounded[places], combiner._title
                )
                samples[name] = _with_scores(study.sample.of_sources(places), scores)
                continue
            if takes not in by_input:
                scores = usable(given, takes, unbounded, combiner._title)
                is_same = is_as_given and scores is given.scores
                by_input[takes] = study.sample if is_same else _with_scores(study.sample, scores)
            samples[name] = by_input[takes]
        except InputError as error:
            trials.failures[name] = str(error)
    folds = study.splits.folds
    tasks = [
        (combiners[name], sample, fold, study.metric)
        for name, sample in samples.items()
        for fold in folds
    ]
    outcomes = run_rules(_try_fold, tasks, "Comparing methods", jobs)
    for name in samples:
        parts, outcomes = outcomes[: len(folds)], outcomes[len(folds) :]
        if reasons := [outcome for outcome in parts if isinstance(outcome, str)]:
            trials.failures[name] = reasons[0]
        else:
            trials.answers[name] = Answers.joined([o for o in parts if isinstance(o, Answers)])
    return trials


def _with_scores(sample: Sample, given: Floats) -> Sample:
    """The very same sample if the scores are its own, so that memory holds them once."""
    scores = given.take(sample.position, 0)
    is_same = ((scores == sample.scores) | np.isnan(scores)).all()
    return sample if is_same else replace(sample, scores=scores)


def run_rules(
    function: Callable[..., Any], tasks: list[tuple[Any, ...]], description: str, jobs: JobOptions
) -> list[Any]:
    """Tasks that start with a combiner and a sample, and end with a metric.

    The user's code is never resumed, since it may have changed, and never put on threads.
    """
    results: dict[int, Any] = {}
    are_ours = [is_built_in(job[0]) and not job[-1]._runs_code for job in tasks]
    cells = max((job[1].scores.size for job in tasks), default=0)
    options: Any
    for ours, options in ((True, {**jobs, "cells": cells}), (False, {**jobs, "resume": None})):
        places = [place for place, is_ours in enumerate(are_ours) if is_ours == ours]
        found = run_tasks(function, [tasks[n] for n in places], description=description, **options)
        results.update(zip(places, found, strict=True))
    return [results[place] for place in range(len(tasks))]


def single_answers(
    study: Study, given: Predictions, in_context: bool, seed: int, jobs: JobOptions
) -> dict[str, Answers]:
    """The baselines that are fitted. They learn scales inside the folds, as the methods do."""
    unbounded, sample = on_own_scale(study.layout, labelled=True), study.sample
    if unbounded.any():
        scores = np.where(unbounded[:, None], given.scores[sample.position], sample.scores)
        sample = replace(sample, scores=scores)
    singles = {"recalibrated": _baseline(study, "recalibrated")}
    if in_context:
        singles["in-context"] = SingleInContext(
            metric=singles["recalibrated"].metric, random_state=seed
        )
    answers = {}
    for name, combiner in singles.items():
        tasks = [(combiner, sample, fold, study.metric) for fold in study.splits.folds]
        answers[name] = Answers.joined(run_rules(answer_fold, tasks, "Fitting one source", jobs))
    return answers


def _baseline(study: Study, method: str) -> Any:
    """A metric of Fusewise's own goes by its name, so that the fit counts as free of user code."""
    metric = study.metric if study.metric._runs_code else study.metric.name
    return make_combiner(method, type(study.task), metric=metric)


def answer_fold(combiner: FusionEstimator, sample: Sample, fold: Fold, metric: Metric) -> Answers:
    """The values and decisions for a fold's test rows, after a fit on the rest."""
    fusion = clone(combiner)._learned(sample.take(fold[0]), metric)

    def answered(rows: Ints) -> Answers:
        scores = sample.scores.take(rows, 0)
        if fusion.layout.offered:
            scores = scores[:, fusion.layout.kept]
        scores = mapped(scores, fusion.maps, sample.positive)
        return Answers.of(Answer(fusion, scores, sample.context[rows]))

    n_parts = 1 + len(fold[1]) * sample.n_sources * sample.n_classes // _MOST_CELLS
    return Answers.joined([answered(rows) for rows in np.array_split(fold[1], n_parts)])


def _try_fold(*arguments: Any) -> Answers | str:
    try:
        with blaming("It"):  # one method's fault must not cost the others their results
            return answer_fold(*arguments)
    except InputError as error:
        return str(error)


def prior_answers(study: Study) -> Answers:
    """One answer for all rows of a fold: the mean of no source."""
    alone, mean = _alone(study.sample, 0), _baseline(study, "mean")
    blank = replace(alone, scores=np.full_like(alone.scores, np.nan))
    folds = study.splits.folds
    return Answers.joined([answer_fold(mean, blank, fold, study.metric) for fold in folds])


def _alone(sample: Sample, source: int) -> Sample:
    """The rows of one source, on the scale that the study gave it and with no context."""
    alone = sample.of_sources([source])
    layout = replace(alone.task.layout, scales=("probabilities",), coarse={})
    return replace(alone, task=replace(alone.task, layout=layout))


class Sources:
    """Iterate for each source's answers; after that, `best` is the best one of each fold.

    Where a source is absent it answers with the prior. In `best` the next best stands in for it,
    and in `best_alone` none does.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.prior = study, prior_answers(study)
        self.best, self.best_alone = (
            Answers(self.prior.values.copy(), self.prior.decided.copy()) for _ in range(2)
        )

    def __iter__(self) -> Iterator[Answers]:
        sample, folds = self.study.sample, self.study.splits.folds
        best_loss, best_alone_loss = np.full((2, len(self.study.tested)), np.inf)
        for source in range(sample.n_sources):
            alone = _alone(sample, source)
            fits = [self._fit(alone.take(train), alone.scores[test]) for train, test in folds]
            answers = Answers.joined([answers for answers, _ in fits])
            loss = np.repeat([loss for _, loss in fits], [len(test) for _, test in folds])
            absent = np.isnan(answers.values[:, 0])
            _copy(self.prior, answers, absent)
            better = ~absent & (loss < best_loss)
            _copy(answers, self.best, better)
            best_loss[better] = loss[better]
            _copy(answers, self.best_alone, loss < best_alone_loss)
            np.minimum(best_alone_loss, loss, out=best_alone_loss)
            yield answers

    def _fit(self, train: Sample, scores: Floats) -> tuple[Answers, float]:
        """A source's answers for `scores`, under a cut like a method's, and its training loss."""
        metric = self.study.metric
        fusion = _baseline(self.study, "mean")._learned(train, metric)
        known = train.task.values(train.scores)[:, 0]
        known = np.where(np.isnan(known), fusion.prior, known)
        judged = fusion.decided(known) if metric.on_labels else known
        loss = metric.loss(train.truth, judged, train.weight, self.study.positive, train.groups)
        values = train.task.values(scores)[:, 0]
        return Answers(values, fusion.decided(values)), loss


def _copy(source: Answers, target: Answers, rows: np.ndarray) -> None:
    if rows.any():
        np.copyto(target.values, source.values, where=rows[:, None])
        np.copyto(target.decided.T, source.decided.T, where=rows)
