"""Out-of-fold answers of the methods, the sources and the baselines, all tuned inside the folds."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fusewise.core._calibration import on_own_scale, tuned
from fusewise.core._combiner import Combiner, FunctionModel
from fusewise.core._fusion import Fusion, usable
from fusewise.core._model import Takes
from fusewise.core._rules import blaming, is_built_in
from fusewise.core._sample import Sample
from fusewise.data._layout import Layout
from fusewise.data._predictions import Predictions
from fusewise.data._scales import mapped
from fusewise.evaluation._context import SingleInContext
from fusewise.evaluation._study import Answers, Study
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError
from fusewise.runtime._jobs import JobOptions, run_tasks
from fusewise.scoring._folds import Fold
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import METRICS
from fusewise.scoring._thresholds import tune_cut
from fusewise.targets._rules import make_for


@dataclass
class Trials:
    """By method: its answers, or the reason why there are none."""

    answers: dict[str, Answers] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def try_methods(
    study: Study,
    given: Predictions,
    is_as_given: bool,
    combiners: Mapping[str, Combiner],
    jobs: JobOptions,
) -> Trials:
    """Fit each combiner on each fold of the scores as `given`, which it may scale its own way."""
    trials, samples, by_input = Trials(), {}, {}
    own = on_own_scale(study.layout, labelled=True)
    for name, combiner in combiners.items():
        try:
            with blaming("It"):
                takes = combiner.takes()
            if takes not in by_input:
                with warnings.catch_warnings(action="ignore", category=FusewiseWarning):
                    scores = usable(given, takes, own, combiner._title)
                is_same = is_as_given and scores is given.scores
                by_input[takes] = study.sample if is_same else _with_scores(study.sample, scores)
            samples[name] = by_input[takes]
        except InputError as error:
            trials.failures[name] = str(error)
    folds = study.splits.folds
    tasks = [
        (combiners[name], sample, study.layout, fold, study.metric)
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
    are_ours = [is_built_in(task[0]) and not task[-1]._runs_code for task in tasks]
    cells = max((task[1].scores.size for task in tasks), default=0)
    options: Any
    for ours, options in ((True, {**jobs, "cells": cells}), (False, {**jobs, "resume": None})):
        places = [place for place, own in enumerate(are_ours) if own == ours]
        found = run_tasks(function, [tasks[n] for n in places], description=description, **options)
        results.update(zip(places, found, strict=True))
    return [results[place] for place in range(len(tasks))]


def single_answers(
    study: Study, given: Predictions, in_context: bool, seed: int, jobs: JobOptions
) -> dict[str, Answers]:
    """The baselines that are fitted. They learn scales inside the folds, as the methods do."""
    own, sample, layout = on_own_scale(study.layout, labelled=True), study.sample, study.layout
    if own.any():
        scores = np.where(own[:, None], given.scores[sample.position], sample.scores)
        sample = replace(sample, scores=scores)
    metric = study.metric.name if METRICS.get(study.metric.name) is study.metric else study.metric
    task = study.target.task if study.target else None
    singles = {"recalibrated": make_for("recalibrated", task, metric=metric)}
    if in_context:
        singles["in-context"] = SingleInContext(metric=metric, random_state=seed)
    answers = {}
    for name, combiner in singles.items():
        tasks = [(combiner, sample, layout, fold, study.metric) for fold in study.splits.folds]
        answers[name] = Answers.joined(run_rules(answer_fold, tasks, "Fitting one source", jobs))
    return answers


def _of_target(study: Study, rule: str) -> Any:
    assert study.target
    return make_for(rule, study.target.task, metric=study.metric)


def answer_fold(
    combiner: Combiner, sample: Sample, layout: Layout, fold: Fold, metric: Metric
) -> Answers:
    """The probabilities and decisions for a fold's test rows, after a fit on the rest."""
    train, scores = sample.take(fold[0]), sample.scores.take(fold[1], 0)
    if is_built_in(combiner):  # the user's own may ask its fit about anything
        train = replace(train, may_meet_absence=bool(np.isnan(scores[:, :, 0]).any()))
    fusion = clone(combiner)._learned(train, layout, metric)
    scores = mapped(scores, fusion.maps, layout.positive)
    return Answers(*fusion.answers(scores, sample.context[fold[1]]))


def _try_fold(*arguments: Any) -> Answers | str:
    try:
        with blaming("It"):  # one method's fault must not cost the others their results
            return answer_fold(*arguments)
    except InputError as error:
        return str(error)


def prior_answers(study: Study) -> Answers:
    """Every row gets the shares of the classes among its fold's training rows."""
    sample, folds = study.sample, []
    if study.target:  # the mean of no source is one answer for all rows
        mean = _of_target(study, "mean")
        blank = replace(sample, scores=np.full_like(sample.scores[:, :1], np.nan))
        layout = study.target.of_one_source()
        return Answers.joined(
            [answer_fold(mean, blank, layout, fold, study.metric) for fold in study.splits.folds]
        )
    for train, test in study.splits.folds:
        prior = _prior(sample, train)
        seen = np.flatnonzero(prior)  # one row of each class stands for all of them
        cut = tune_cut(
            np.tile(prior, (len(seen), 1)), seen, prior[seen], study.metric, sample.positive
        )
        proba = np.tile(prior, (len(test), 1))
        folds.append(Answers(proba, cut.decided(proba, sample.positive)))
    return Answers.joined(folds)


class Sources:
    """Iterate for each source's answers; after that, `best` is the best one of each fold.

    Where a source is absent it answers with the prior. In `best` the next best stands in for it,
    and in `best_alone` none does.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.prior = study, prior_answers(study)
        self.best, self.best_alone = (
            Answers(self.prior.proba.copy(), self.prior.decided.copy()) for _ in range(2)
        )

    def __iter__(self) -> Iterator[Answers]:
        sample, folds = self.study.sample, self.study.splits.folds
        best_loss, best_alone_loss = np.full((2, len(self.study.tested)), np.inf)
        for source in range(sample.n_sources):
            alone = replace(sample, scores=sample.scores.take([source], axis=1))
            fits = [self._fit(alone.take(train), alone.scores[test, 0]) for train, test in folds]
            answers = Answers.joined([answers for answers, _ in fits])
            loss = np.repeat([loss for _, loss in fits], [len(test) for _, test in folds])
            absent = np.isnan(answers.proba[:, 0])
            _copy(self.prior, answers, absent)
            better = ~absent & (loss < best_loss)
            _copy(answers, self.best, better)
            best_loss[better] = loss[better]
            _copy(answers, self.best_alone, loss < best_alone_loss)
            np.minimum(best_alone_loss, loss, out=best_alone_loss)
            yield answers

    def _fit(self, train: Sample, scores: Floats) -> tuple[Answers, float]:
        """A source's answers for `scores`, under a cut like a method's, and its training loss."""
        metric, prior = self.study.metric, train.prior
        if target := self.study.target:
            own = _of_target(self.study, "mean")._learned(train, target.of_one_source(), metric)
            answer, decided = own.answers(scores[:, None])
            loss = metric.loss(
                train.truth, own.answers(train.scores)[metric.on_labels], train.weight
            )
            return Answers(np.where(np.isnan(scores[:, :1]), np.nan, answer), decided), loss
        model = FunctionModel(lambda own: np.where(np.isnan(own[:, 0]), prior, own[:, 0]))
        fusion, answer = (
            Fusion(self.study.layout, prior, Takes(), model),
            model.function(train.scores),
        )
        if metric.on_labels:
            fusion = tuned(fusion, train, metric, calibrated=False)
            answer = fusion.decided(answer)
        loss = metric.loss(train.y, answer, train.weight, self.study.positive)
        return Answers(scores, fusion.decided(scores)), loss


def _prior(sample: Sample, rows: Ints) -> Floats:
    totals = np.bincount(sample.y[rows], sample.weight[rows], sample.n_classes)
    return totals / totals.sum()


def _copy(source: Answers, target: Answers, rows: np.ndarray) -> None:
    np.copyto(target.proba, source.proba, where=rows[:, None])
    np.copyto(target.decided.T, source.decided.T, where=rows)
