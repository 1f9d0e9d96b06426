"""Out-of-fold answers of the methods, the sources and the baselines, all tuned inside the folds."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.base import clone

from fusewise.combiners._base import Combiner
from fusewise.combiners._sample import Sample
from fusewise.decisions._thresholds import tune_cut
from fusewise.evaluation._probe import Probe, log_features
from fusewise.evaluation._study import Answers, Study
from fusewise.predictions._layout import Layout
from fusewise.predictions._predictions import Predictions
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import FusewiseWarning, InputError
from fusewise.runtime._jobs import JobOptions, run_tasks
from fusewise.scoring._folds import Fold
from fusewise.scoring._metrics import METRICS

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
    for name, combiner in combiners.items():
        try:
            takes = combiner._takes()
            if takes not in by_input:
                with warnings.catch_warnings(action="ignore", category=FusewiseWarning):
                    scores = combiner._usable(given)[study.sample.position]
                is_same = np.array_equal(scores, study.sample.scores, equal_nan=True)
                by_input[takes] = study.sample if is_same else replace(study.sample, scores=scores)
            samples[name] = by_input[takes]
        except InputError as error:
            trials.failures[name] = str(error)
    folds = study.splits.folds
    tasks = [
        (combiners[name], sample, study.layout, fold)
        for name, sample in samples.items()
        for fold in folds
    ]
    outcomes = run_tasks(_try_fold, tasks, description="Comparing methods", **jobs)
    for name in samples:
        own, outcomes = outcomes[: len(folds)], outcomes[len(folds) :]
        if reasons := [outcome for outcome in own if isinstance(outcome, str)]:
            trials.failures[name] = reasons[0]
        else:
            trials.answers[name] = Answers.joined([o for o in own if isinstance(o, Answers)])
    return trials


def answer_fold(combiner: Combiner, sample: Sample, layout: Layout, fold: Fold) -> Answers:
    """What `predict_proba` and `decide` give for a fold's test rows after a fit on the rest."""
    fitted = clone(combiner)._fit_sample(sample.take(fold[0]), layout)
    proba = fitted._proba(sample.scores[fold[1]])
    if not np.isfinite(proba).all():
        raise FloatingPointError("some of its probabilities are not numbers")
    return Answers(proba, fitted._decided(proba))


def _try_fold(combiner: Combiner, sample: Sample, layout: Layout, fold: Fold) -> Answers | str:
    try:
        return answer_fold(combiner, sample, layout, fold)
    except InputError as error:
        return str(error)
    except Exception as error:  # one method's fault must not cost the others their results
        return f"It failed with {type(error).__name__}: {error}"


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
        metric, own = METRICS[self.study.metric], train.scores[:, source]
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
