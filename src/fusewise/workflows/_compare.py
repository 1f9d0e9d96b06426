"""`compare`: every method and every source on the same folds, and whether fusing helped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusewise.core._aiming import check_truth
from fusewise.core._estimator import FusionEstimator
from fusewise.core._probe import rows_to_analyse
from fusewise.core._rules import chosen_task, rule_name
from fusewise.core.audit._audit import Terms, audited
from fusewise.data._alignment import aligned
from fusewise.data._names import directions
from fusewise.data._predictions import Predictions
from fusewise.data.votes._audit import labelled_part
from fusewise.data.votes._votes import Votes
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._contestants import Trials, single_answers, try_methods
from fusewise.evaluation._context import best_by_region
from fusewise.evaluation._curves import fitted_curves
from fusewise.evaluation._diagnostics import diagnose
from fusewise.evaluation._results import Skipped
from fusewise.evaluation._setup import (
    Fitting,
    Judging,
    Rows,
    chosen_methods,
    named_rules,
    one_seed,
    terms_of,
    with_probabilities,
)
from fusewise.evaluation._sources import analyse_sources
from fusewise.evaluation._splits import outer_splits
from fusewise.evaluation._study import Answers, Study
from fusewise.evaluation._subgroups import by_columns
from fusewise.evaluation._validation import rated, validate
from fusewise.evaluation._verdict import Standings, judge, standings
from fusewise.health._trust import Trust
from fusewise.report._caveats import doubts, fold_words, notes, too_few
from fusewise.report._text import sentence
from fusewise.report._words import baseline_name
from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions
from fusewise.runtime._printable import listed
from fusewise.runtime._threads import one_blas_thread
from fusewise.scoring._cutoffs import Thresholds, one_aim
from fusewise.tasks._classes import Classes
from fusewise.tasks._table import require_feature


def compare(
    scores: Any,
    y: Any,
    *,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    method: Any = None,
    metric: Any = None,
    task: str | None = None,
    grades: Any = None,
    cv: Any = None,
    groups: Any = None,
    folds: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    monotone: bool = False,
    increasing: Any = True,
    by: Any = None,
    cutoff: str | Mapping[str, float] | None = None,
    details: bool = True,
    trust: Trust = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    resume: str | Path | None = None,
) -> Comparison:
    """Cross-validate methods and sources on the same folds, and say whether fusing helps.

    All tuning, and the choice of the best source, happen inside the folds. The verdict sets
    `method` against the better of the recalibrated best source and the class prior; if the scores
    have context, a single source gets it too. Copies of a row stay in one fold and count once.
    The result does not depend on the order of the rows.

    Parameters
    ----------
    scores : Predictions, Votes, dict, array or data frame
        Out-of-fold scores, in any form that a combiner takes.
    y : array of rows
        With `Votes`, also gold labels by id; the other items are left out.
    methods : list, or dict by names of your own, optional
        Names of methods, combiners, functions or scikit-learn classifiers. By default every
        method. One that fails or does not apply is listed in `skipped`.
    method : str, optional
        The method that the verdict is about; it is an error if this one fails. By default "auto"
        if that is among `methods`, and else the first of them that works.
    metric : str, function or Metric, optional
        By default "log_loss". Or "brier", "balanced_log_loss", "roc_auc", "average_precision",
        "map@3", "accuracy@3", "ndcg@10", "accuracy", "balanced_accuracy", "f1" or "mcc". For the
        last four, every method, source and baseline gets a tuned threshold.
    task : {"classes", "multilabel", "ordinal", "regression"}, optional
        For the last three, the input, the metrics and the methods are those of `MultiLabelFusion`,
        `OrdinalFusion` and `RegressionFusion`. One of those, or a metric of its own, implies it.
    grades : sequence, optional
        From lowest to highest, for the task "ordinal".
    cv : int, splitter or list of (train, test) rows, optional
        The number of folds, or the folds themselves, which must test no row twice. By default 5,
        or 2 from 100,000 independent rows with 2,000 of each class.
    groups : array of rows, optional
        Rows of one group stay in one fold, and count as one observation in the intervals.
    folds : array of rows, optional
        Each row's fold.
    times : array of rows, optional
        Numbers, dates or ISO 8601 text. Each fold is then tested on all the rows before it.
    sample_weight : array of rows, optional
    pos_label : label, optional
        The class that a lone column scores; by default the second.
    monotone : bool, default=False
        Of the methods given by name, run those that keep the monotone guarantee.
    increasing : bool, list or dict, default=True
        The sources' directions, as for `MonotoneFusion`, for the named methods that take them.
    by : column, dict of columns or data frame, optional
        Subgroups in which to check the calibration and the errors of `method`.
    cutoff : dict, optional
        An aim as for `set_cutoff`, such as `{"recall": 0.9}`, to be met on the tested rows.
    details : bool, default=True
        Also find which sources matter, and the points of the report's plots.
    random_state : int, default=0
        Seeds the folds and the methods.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.
    n_jobs : int, optional
        The number of fits at a time; -1 for one on every core.
    scheduler : str, optional
        The address of a Dask scheduler to run the fits on.
    resume : path, optional
        A folder that keeps finished fits, so that a second run does only the rest.

    Returns
    -------
    Comparison
    """
    methods = None if methods is None else named_rules(methods)
    fitting = Fitting(
        task=chosen_task(task, metric, method, *(methods or {}).values()) or Classes,
        metric=metric,
        monotone=monotone,
        increasing=increasing,
        pos_label=pos_label,
        grades=getattr(method, "grades", None) if grades is None else grades,
        random_state=one_seed(random_state),
        trust=trust,
    )
    rows = Rows(
        scores=scores,
        y=y,
        sample_weight=sample_weight,
        groups=groups,
        folds=folds,
        times=times,
        by=by,
    )
    judging = Judging(methods=methods, method=method, cv=cv, cutoff=cutoff, details=details)
    jobs = JobOptions(n_jobs=n_jobs, scheduler=scheduler, resume=resume)
    return compare_rows(rows, fitting, judging, jobs).comparison


class Compared(NamedTuple):
    """With the judged method's answers, and the places in the input of the rows that they cover."""

    comparison: Comparison
    answers: Answers
    rows: Ints


def compare_rows(rows: Rows, fitting: Fitting, judging: Judging, jobs: JobOptions) -> Compared:
    """`compare`, from its options in their groups."""
    combiners, skipped = chosen_methods(judging, fitting)
    judged = next(iter(combiners.values()), None)
    if judging.cutoff is not None and judged is not None and not judged._keeps_its_scale():
        raise InputError(
            "The results of this method are on another scale in every fit, so a cut-off from the "
            'folds would miss its aim. Use "monotone" or "scorecard", or call set_cutoff on '
            "held-out rows."
        )
    prepared = _prepare(rows, fitting, judging, terms_of(combiners.values(), fitting))
    with one_blas_thread():
        contest = _cross_validate(prepared, combiners, skipped, fitting, judging, jobs)
    found = replace(_judge(prepared.study, contest), seed=fitting.random_state)
    found, study = _describe(prepared, contest, found, judging.details, jobs), prepared.study
    return Compared(found, contest.answers, study.sample.position[study.tested])


@dataclass(frozen=True)
class _Prepared:
    study: Study
    given: Predictions
    is_as_given: bool  # whether the study's scores are those of `given`, with no map
    by: Any  # the columns of subgroups
    times: Any
    aim: Any  # of a cut-off
    warnings: list[str]


@dataclass(frozen=True)
class _Contest:
    method: str  # the one that is judged
    combiner: FusionEstimator
    answers: Answers
    singles: dict[str, Answers]
    table: Standings
    skipped: list[Skipped]
    earlier: dict[str, Answers]  # of the saved models


def _prepare(rows: Rows, fitting: Fitting, judging: Judging, terms: Terms) -> _Prepared:
    """Check the input, and split it into folds."""
    if rows.y is None:
        raise InputError("A comparison needs labels, but y is None. Give each row's truth.")
    if judging.cutoff is not None:
        require_feature(fitting.task, "cutoff", "--cutoff")
    scores, y = rows.scores, rows.y
    if isinstance(scores, Votes):
        scores, y = labelled_part(scores, y, bool(fitting.trust))
    y, weight, groups, folds, times, by = aligned(**vars(rows) | {"scores": scores, "y": y})
    task, given, truth = fitting.task.settle(
        scores, y, pos_label=fitting.pos_label, grades=fitting.grades
    )
    assert truth is not None
    metric = task.metric(fitting.metric)
    if weight is not None and not metric.takes_weights:
        raise InputError(
            f'The metric "{metric.name}" takes no sample_weight. Give it that parameter, or '
            "leave the weights out."
        )
    aim = None if judging.cutoff is None else one_aim(judging.cutoff, len(task.names))
    columns = by_columns(by, len(given))
    rises = directions(fitting.increasing, task.layout.sources, "source")
    audit = audited(task, given, truth, weight, groups, terms)
    check_truth(metric, audit.sample)
    sample, standardised, of_maps = with_probabilities(
        audit.sample, audit.given, fitting.monotone, rises
    )
    splits = outer_splits(sample, judging.cv, folds, times, fitting.random_state)
    study = Study(sample, splits, metric, standardised)
    told = [*audit.lines, *doubts(study), *of_maps]
    return _Prepared(study, audit.given, sample is audit.sample, columns, times, aim, told)


def _cross_validate(
    prepared: _Prepared,
    combiners: dict[str, FusionEstimator],
    skipped: list[Skipped],
    fitting: Fitting,
    judging: Judging,
    jobs: JobOptions,
) -> _Contest:
    """Fit the methods and the baselines in every fold, and score them beside the sources."""
    study, given = prepared.study, prepared.given
    trials = try_methods(study, given, prepared.is_as_given, combiners, judging.earlier, jobs)
    skipped += [Skipped(name, reason) for name, reason in trials.failures.items()]
    method = _to_judge(
        None if judging.method is None else rule_name(judging.method), trials, skipped
    )
    any_in_context = any(combiners[name]._takes_context() for name in trials.answers)
    in_context = bool(study.layout.context) and any_in_context
    singles = single_answers(study, given, in_context, fitting.random_state, jobs)
    table = standings(study, trials.answers, singles)
    earlier = {name: each for name, each in trials.answers.items() if name in judging.earlier}
    answers = trials.answers[method]
    return _Contest(method, combiners[method], answers, singles, table, skipped, earlier)


def _judge(study: Study, contest: _Contest) -> Comparison:
    """The verdict, with the table that it rests on."""
    table, metric = contest.table, study.metric
    judged, baseline = table.methods[contest.method], table.baselines[table.baseline]
    verdict, grounds = judge(study, table, contest.method, contest.combiner)
    return Comparison(
        verdict=verdict,
        sentence=sentence(verdict, grounds, judged, baseline, metric.name, too_few(study)),
        method=contest.method,
        metric=metric.name,
        greater_is_better=metric.greater_is_better,
        score=judged.score,
        gain=judged.gain,
        baseline=table.baseline,
        recalibration_gain=table.recalibration_gain,
        methods=sorted(table.methods.values(), key=lambda each: -each.gain.estimate),
        baselines=list(table.baselines.values()),
        sources=sorted(table.sources, key=lambda each: -each.gain.estimate),
        skipped=contest.skipped,
        rows=len(study.sample),
        tested_rows=len(study.tested),
        classes=list(map(str, study.task.names)),
        folds=fold_words(study),
        warnings=[],
        notes=notes(study, study),
        source_analysis=None,
        diagnostics=None,
        stand_ins=study.has_gaps,
        context_gain=table.context_gain,
        task=study.task.name,
        gains_over_saved={
            name: study.gain(study.scored(contest.answers), study.scored(answers))
            for name, answers in contest.earlier.items()
        },
    )


def _describe(
    prepared: _Prepared, contest: _Contest, found: Comparison, details: bool, jobs: JobOptions
) -> Comparison:
    """Add the cut-off, the regions and subgroups and, with `details`, what the report plots."""
    study, answers, table = prepared.study, contest.answers, contest.table
    n_sources, shapes = study.sample.n_sources, []
    cutoff = prepared.aim and Thresholds(rated(study, answers)).choose(*prepared.aim)
    found = replace(found, warnings=prepared.warnings, cutoff=cutoff)
    if study.layout.context and n_sources > 1:
        found = replace(found, regions=list(best_by_region(study, answers)))
    if details and n_sources > 1:
        analysed = study.thinned(rows_to_analyse(n_sources, study.sample.n_classes))
        analysis = analyse_sources(analysed, jobs)
        found = replace(found, source_analysis=analysis, notes=notes(study, analysed))
    if details:
        single = "in-context" if table.baseline == "in-context" else "recalibrated"
        curves = {
            contest.method: answers,
            baseline_name(single, study.has_gaps): contest.singles[single],
            baseline_name("best-single", study.has_gaps): table.best_source,
        }
        areas = [each.metrics.get("roc_auc", 0) for each in table.sources]
        strongest = np.argsort(np.negative(areas), kind="stable")
        found = replace(found, diagnostics=diagnose(study, curves, strongest.tolist()))
        shapes = fitted_curves(study, prepared.given, contest.combiner, strongest)
    if details or prepared.by or prepared.times is not None or study.has_gaps:
        single_answer = contest.singles["recalibrated"]
        validation = validate(
            study, answers, single_answer, prepared.by, prepared.times, cutoff, shapes
        )
        found = replace(found, validation=validation)
    return found


def _to_judge(method: str | None, trials: Trials, skipped: list[Skipped]) -> str:
    if method in trials.failures:
        raise InputError(f"The method {listed([method])} cannot be used. {trials.failures[method]}")
    if not trials.answers:
        raise InputError(f"No method can be used. {listed([skipped[0].name])}: {skipped[0].reason}")
    return next(iter(trials.answers))
