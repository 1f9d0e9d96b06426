"""Out-of-fold answers of the methods, the sources and the baselines, all tuned inside the folds."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fusewise.decisions._thresholds import tune_cut
from fusewise.evaluation._probe import Probe, log_features
from fusewise.evaluation._study import Answers, Study
from fusewise.methods._calibration import on_own_scale
from fusewise.methods._combiner import Combiner
from fusewise.methods._fusion import usable
from fusewise.methods._rules import blaming, is_built_in, make_combiner
from fusewise.methods._sample import Sample
from fusewise.predictions._layout import Layout
from fusewise.predictions._predictions import Predictions
from fusewise.predictions._scales import mapped
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError
from fusewise.runtime._jobs import JobOptions, run_tasks
from fusewise.scoring._folds import Fold
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import BUILT_IN, METRICS

_TUNING_ROWS = 100_000


@dataclass
class Trials:
    """By method: its answers, or the reason why there are none."""

    answers: dict[str, Answers] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def try_methods(
    study: Study, given: Predictions, combiners: Mapping[str, Combiner], jobs: JobOptions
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
                    scores = usable(given, takes, own, combiner._title)[study.sample.position]
                is_same = np.array_equal(scores, study.sample.scores, equal_nan=True)
                by_input[takes] = study.sample if is_same else replace(study.sample, scores=scores)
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


def run_rules(
    function: Callable[..., Any], tasks: list[tuple[Any, ...]], description: str, jobs: JobOptions
) -> list[Any]:
    """Tasks that start with a combiner and end with a metric.

    Those with the user's code in them are never resumed, since that may have changed.
    """
    results: dict[int, Any] = {}
    is_ours = [is_built_in(task[0]) and task[-1] in map(METRICS.get, BUILT_IN) for task in tasks]
    for ours, options in ((True, jobs), (False, jobs | {"resume": None})):
        places = [place for place, own in enumerate(is_ours) if own == ours]
        found = run_tasks(function, [tasks[n] for n in places], description=description, **options)
        results.update(zip(places, found, strict=True))
    return [results[place] for place in range(len(tasks))]


def recalibrated_answers(study: Study, given: Predictions, jobs: JobOptions) -> Answers:
    """The baseline. Its scales are learned inside the folds, as the methods' are."""
    own, sample, layout = on_own_scale(study.layout, labelled=True), study.sample, study.layout
    if own.any():
        scores = np.where(own[:, None], given.scores[sample.position], sample.scores)
        sample = replace(sample, scores=scores)
    name = study.metric.name
    combiner = make_combiner(
        "recalibrated", metric=name if METRICS.get(name) is study.metric else study.metric
    )
    tasks = [(combiner, sample, layout, fold, study.metric) for fold in study.splits.folds]
    return Answers.joined(run_rules(answer_fold, tasks, "Recalibrating the best source", jobs))


def answer_fold(
    combiner: Combiner, sample: Sample, layout: Layout, fold: Fold, metric: Metric
) -> Answers:
    """The probabilities and decisions for a fold's test rows, after a fit on the rest."""
    fusion = clone(combiner)._learned(sample.take(fold[0]), layout, metric)
    return Answers(*fusion.answers(mapped(sample.scores[fold[1]], fusion.maps, layout.positive)))


def _try_fold(*arguments: Any) -> Answers | str:
    try:
        with blaming("It"):  # one method's fault must not cost the others their results
            return answer_fold(*arguments)
    except InputError as error:
        return str(error)


def prior_answers(study: Study) -> Answers:
    """Every row gets the shares of the classes among its fold's training rows."""
    sample, folds = study.sample, []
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
    """Iterate for each source's answers; after that, `best()` is the best one of each fold.

    Where a source is absent it answers with the prior. In `best()` the next best stands in for it,
    and in `best_alone()` none does.
    """

    def __init__(self, study: Study) -> None:
        self.study, self.prior = study, prior_answers(study)
        self._best, self._best_alone = (
            Answers(self.prior.proba.copy(), self.prior.decided.copy()) for _ in range(2)
        )
        self._best_loss, self._best_alone_loss = np.full((2, len(study.tested)), np.inf)
        self._tuning = [study.sample.take(t).thinned(_TUNING_ROWS) for t, _ in study.splits.folds]

    def __iter__(self) -> Iterator[Answers]:
        sample, folds = self.study.sample, self.study.splits.folds
        for source in range(sample.n_sources):
            fits = [
                self._alone(tuning, source, sample.scores[test, source])
                for tuning, (_, test) in zip(self._tuning, folds, strict=True)
            ]
            answers = Answers.joined([answers for answers, _ in fits])
            loss = np.repeat([loss for _, loss in fits], [len(test) for _, test in folds])
            absent = np.isnan(answers.proba[:, 0])
            _copy(self.prior, answers, absent)
            better = ~absent & (loss < self._best_loss)
            _copy(answers, self._best, better)
            self._best_loss[better] = loss[better]
            _copy(answers, self._best_alone, loss < self._best_alone_loss)
            np.minimum(self._best_alone_loss, loss, out=self._best_alone_loss)
            yield answers

    def best(self) -> Answers:
        return self._best

    def best_alone(self) -> Answers:
        return self._best_alone

    def _alone(self, train: Sample, source: int, scores: Floats) -> tuple[Answers, float]:
        """The source's answers for `scores`, and its loss on the training rows."""
        metric, own = self.study.metric, train.scores[:, source]
        answer: np.ndarray = np.where(np.isnan(own), train.prior, own)
        decided = scores.argmax(axis=1)
        if metric.on_labels:
            # The tuning trusts probabilities, so the cut is placed on a calibrated scale.
            known = train.known[[source]]
            features = log_features(own[:, None], known)
            blend = Probe(features, train.y, train.weight).fit([0])
            proba = blend.proba(features)
            cut = tune_cut(proba, train.y, train.weight, self.study.metric, train.positive)
            answer = cut.decided(proba, train.positive)
            decided = cut.decided(blend.proba(log_features(scores[:, None], known)), train.positive)
        loss = metric.loss(train.y, answer, train.weight, self.study.positive)
        return Answers(scores, decided), loss


def _prior(sample: Sample, rows: Ints) -> Floats:
    totals = np.bincount(sample.y[rows], sample.weight[rows], sample.n_classes)
    return totals / totals.sum()


def _copy(source: Answers, target: Answers, rows: np.ndarray) -> None:
    np.copyto(target.proba, source.proba, where=rows[:, None])
    np.copyto(target.decided, source.decided, where=rows)
