"""`compare`: every method and every source on the same folds, and whether fusing helped."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fusewise.core._rules import rule_name
from fusewise.core._sample import Sample
from fusewise.core._suspicions import suspicions
from fusewise.data._context import learn_columns
from fusewise.data._layout import Layout, resolve
from fusewise.data._names import directions, warn_of_indexes
from fusewise.data.votes._gold import labelled_part
from fusewise.data.votes._votes import Votes
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._contestants import Trials, single_answers, try_methods
from fusewise.evaluation._context import best_by_region
from fusewise.evaluation._curves import fitted_curves
from fusewise.evaluation._diagnostics import diagnose, diagnose_target
from fusewise.evaluation._results import Skipped
from fusewise.evaluation._setup import (
    checked_rows,
    chosen_methods,
    named_rules,
    one_seed,
    with_probabilities,
)
from fusewise.evaluation._sources import analyse_sources, rows_to_analyse
from fusewise.evaluation._splits import outer_splits
from fusewise.evaluation._study import Study
from fusewise.evaluation._subgroups import by_columns
from fusewise.evaluation._validation import rated, validate
from fusewise.evaluation._verdict import judge, standings
from fusewise.report._caveats import doubts, fold_words, notes, too_few
from fusewise.report._text import sentence
from fusewise.report._words import baseline_name
from fusewise.runtime._errors import FusewiseWarning, InputError, check_choice, classes_only
from fusewise.runtime._jobs import JobOptions
from fusewise.runtime._printable import listed
from fusewise.runtime._threads import one_blas_thread
from fusewise.scoring._cutoffs import Thresholds, one_aim
from fusewise.scoring._metrics import get_metric
from fusewise.targets._combiner import TargetSample
from fusewise.targets._rules import implied_task, metric_for
from fusewise.targets._table import TARGETS, TASKS
from fusewise.targets._target import Target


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
        By default "log_loss". Or "brier", "roc_auc", "average_precision", "map@3", "accuracy@3",
        "accuracy", "balanced_accuracy", "f1" or "mcc". For the last four, every method, source and
        baseline gets a tuned threshold.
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
    rules = [method, *(methods or {}).values()]
    check_choice("task", task := task or implied_task(metric, *rules) or "classes", TASKS)
    kind = TARGETS.get(task)
    metric = metric_for(task if kind else None, metric)
    for_classes = {"pos_label": pos_label, "by": by, "cutoff": cutoff}
    for_classes["increasing"] = None if increasing is True else increasing
    for name in (name for name, value in for_classes.items() if kind and value is not None):
        raise classes_only(name, task)
    random_state = one_seed(random_state)
    if isinstance(scores, Votes) and y is not None:
        scores, y = labelled_part(scores, y)
    warn_of_indexes(
        scores=scores,
        y=y,
        sample_weight=sample_weight,
        groups=groups,
        folds=folds,
        times=times,
        by=by,
    )
    layout: Layout
    if kind:
        grades = getattr(method, "grades", None) if grades is None else grades
        layout, given, truth, suspected = kind.settle(scores, y, grades)
        judged_by = kind.metric(metric)
    else:
        given, codes, layout = resolve(scores, y, pos_label)
        if codes is None:
            raise InputError("A comparison needs labels, but y is None. Give each row's class.")
        judged_by = get_metric(metric, len(layout.classes))
    aim = None if cutoff is None else one_aim(cutoff, len(layout.classes))
    columns = by_columns(by, len(given))
    if sample_weight is not None and not judged_by.takes_weights:
        raise InputError(
            f'The metric "{judged_by.name}" takes no sample_weight. Give it that parameter, or '
            "leave the weights out."
        )
    settings = {"metric": metric, "random_state": random_state, "increasing": increasing}
    combiners, skipped = chosen_methods(
        methods, method, monotone, task if kind else None, **settings
    )
    rises = directions(increasing, layout.sources, "source")
    with warnings.catch_warnings(record=True, action="always", category=FusewiseWarning) as caught:
        if isinstance(layout, Target):
            sample: Sample = TargetSample.of(layout, given, truth, sample_weight, groups)
            standardised, is_as_given = np.zeros(sample.n_sources, bool), True
        else:
            assert codes is not None
            layout = replace(layout, context=learn_columns(given.context, codes))
            sample = checked_rows(given, codes, layout, sample_weight, groups)
            suspected = suspicions(sample, layout, rises, monotone, wary=True)
            scaled, standardised = with_probabilities(sample, given, layout, monotone, rises)
            sample, is_as_given = scaled, scaled is sample
    changes = [str(each.message) for each in caught if each.category is FusewiseWarning]
    splits = outer_splits(sample, cv, folds, times, random_state)
    study = Study(sample, layout, splits, judged_by, standardised)

    jobs = JobOptions(n_jobs=n_jobs, scheduler=scheduler, resume=resume)
    with one_blas_thread():
        trials = try_methods(study, given, is_as_given, combiners, jobs)
        skipped += [Skipped(name, reason) for name, reason in trials.failures.items()]
        method = _to_judge(None if method is None else rule_name(method), trials, skipped)
        answers = trials.answers[method]
        chosen = aim and Thresholds(rated(study, answers)).choose(*aim)
        in_context = bool(layout.context) and any(
            combiners[n]._takes_context() for n in trials.answers
        )
        singles = single_answers(study, given, in_context, random_state, jobs)
        table = standings(study, trials.answers, singles)
    judged, baseline = table.methods[method], table.baselines[table.baseline]
    verdict, grounds = judge(study, table, method, combiners[method])

    analysed, analysis, diagnostics, regions = study, None, None, None
    shapes, validation = [], None
    if layout.context and sample.n_sources > 1:
        regions = list(best_by_region(study, answers))
    if details:
        if sample.n_sources > 1:
            analysed = study.thinned(rows_to_analyse(sample.n_sources, sample.n_classes))
            analysis = analyse_sources(analysed, jobs)
        single = "in-context" if table.baseline == "in-context" else "recalibrated"
        curves = {
            method: answers,
            baseline_name(single, study.has_gaps): singles[single],
            baseline_name("best-single", study.has_gaps): table.best_source,
        }
    if details and kind:
        diagnostics = diagnose_target(study, curves)
    elif details:
        areas = [each.metrics["roc_auc"] for each in table.sources]
        strongest = np.argsort(np.negative(areas), kind="stable")
        diagnostics = diagnose(study, curves, strongest.tolist())
        shapes = fitted_curves(study, given, combiners[method], strongest)
    if not kind and (details or columns or times is not None or study.has_gaps):
        validation = validate(
            study, answers, singles["recalibrated"], columns, times, chosen, shapes
        )
    return Comparison(
        verdict=verdict,
        sentence=sentence(verdict, grounds, judged, baseline, judged_by.name, too_few(study)),
        method=method,
        metric=judged_by.name,
        greater_is_better=judged_by.greater_is_better,
        score=judged.score,
        gain=judged.gain,
        baseline=table.baseline,
        recalibration_gain=table.recalibration_gain,
        methods=sorted(table.methods.values(), key=lambda each: -each.gain.estimate),
        baselines=list(table.baselines.values()),
        sources=sorted(table.sources, key=lambda each: -each.gain.estimate),
        skipped=skipped,
        rows=len(sample),
        tested_rows=len(study.tested),
        classes=list(map(str, study.target.names if study.target else layout.classes.tolist())),
        folds=fold_words(study),
        warnings=[*suspected, *doubts(study), *changes],
        notes=notes(study, analysed),
        source_analysis=analysis,
        diagnostics=diagnostics,
        stand_ins=study.has_gaps,
        context_gain=table.context_gain,
        regions=regions,
        cutoff=chosen,
        validation=validation,
        task=task,
    )


def _to_judge(method: str | None, trials: Trials, skipped: list[Skipped]) -> str:
    if method in trials.failures:
        raise InputError(f"The method {listed([method])} cannot be used. {trials.failures[method]}")
    if not trials.answers:
        raise InputError(f"No method can be used. {listed([skipped[0].name])}: {skipped[0].reason}")
    return next(iter(trials.answers))
