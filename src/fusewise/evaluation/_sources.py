"""Which sources matter: what each adds, how alike they are, and how many are enough."""

from dataclasses import dataclass, replace

import numpy as np

from fusewise.core._probe import QuickBlend, probe_of, task_features
from fusewise.evaluation._diversity import diversity, duplicates
from fusewise.evaluation._intervals import Scored, sign_among
from fusewise.evaluation._results import SizeStep, SourceAnalysis, SourceValue
from fusewise.evaluation._study import Answers, Study
from fusewise.runtime._arrays import Floats
from fusewise.runtime._jobs import JobOptions, run_tasks

_EVERY_SIZE_UP_TO = 12


@dataclass(frozen=True)
class _Blends:
    """One fold's blends. The first three lists have one for each source, the last for each size."""

    best_other: list[QuickBlend]
    with_best_other: list[QuickBlend]
    without: list[QuickBlend]
    growing: list[QuickBlend]


def analyse_sources(study: Study, jobs: JobOptions) -> SourceAnalysis:
    """Refit a quick blend on subsets of two or more sources, inside the study's folds."""
    from fusewise.evaluation._defects import Defects, count_defects  # loads Numba

    task = study.task
    if study.metric.on_labels or not task.has_rivals:  # too coarse, or beyond a quick blend
        study = replace(study, metric=task.smooth)
    sample, folds, names = study.sample, study.splits.folds, study.layout.sources
    truth, sizes = sample.truth, _sizes(sample.n_sources)
    features = task_features(sample)
    tasks = [(features[train], truth[train], sample.weight[train], sizes) for train, _ in folds]
    fits = run_tasks(_fit_blends, tasks, description="Weighing the sources", **jobs)
    groups = [None if sample.groups is None else sample.groups[train] for train, _ in folds]
    held_out = [features[test] for _, test in folds]

    def tested(blends: list[QuickBlend]) -> Scored:
        parts = [blend.proba(rows) for blend, rows in zip(blends, held_out, strict=True)]
        return study.scored(Answers.most_probable(np.concatenate(parts)))

    whole, metric = tested([fit.growing[-1] for fit in fits]), study.metric
    curve, steps = [], {}
    for step, size in enumerate(sizes):
        steps[size] = scored = tested([fit.growing[step] for fit in fits])
        trained = [
            metric.score(y, fit.growing[step].proba(rows), weight, study.positive, among)
            for fit, (rows, y, weight, _), among in zip(fits, tasks, groups, strict=True)
        ]
        test = scored.merit if metric.greater_is_better else -scored.merit
        curve.append(SizeStep(size, float(np.mean(trained)), test, study.gain(scored, whole)))

    probe = probe_of(features, truth, sample.weight)
    order = probe.forward(probe.ranked()[0][0], sizes)[0]
    alike = diversity(sample, order)
    defects = Defects(1, 0, np.zeros(sample.n_sources, int))
    if task.has_rivals:
        defects = count_defects(sample.scores, sample.y, study.judged_classes)
    values = [
        SourceValue(
            name=names[source],
            gain_when_added=study.gain(
                tested([fit.with_best_other[source] for fit in fits]),
                tested([fit.best_other[source] for fit in fits]),
            ),
            loss_when_removed=study.gain(whole, tested([fit.without[source] for fit in fits])),
            defects_resolved=int(defects.resolved[source]),
            defects_resolved_share=float(
                defects.resolved[source] / max(defects.resolved[source] + defects.remaining, 1)
            ),
            duplicate_of=None if original is None else names[order[original]],
        )
        for source, original in zip(order, duplicates(alike.correlation), strict=True)
    ]
    return SourceAnalysis(
        metric=study.metric.name,
        sources=values,
        subset=[value.name for value in values[: _enough(study, steps, values)]],
        size_curve=curve,
        defect_pairs=defects.remaining,
        defect_share=defects.remaining / defects.pairs,
        correlation=alike.correlation.round(4).tolist(),
        error_correlation=alike.error_correlation.round(4).tolist(),
        disagreement=alike.disagreement.round(4).tolist(),
    )


def _sizes(n_sources: int) -> list[int]:
    sizes = [1]
    while sizes[-1] < n_sources:
        last = sizes[-1]
        sizes.append(min(last + 1 if last < _EVERY_SIZE_UP_TO else last * 3 // 2, n_sources))
    return sizes


def _fit_blends(features: Floats, y: np.ndarray, weight: Floats, sizes: list[int]) -> _Blends:
    probe = probe_of(features, y, weight)
    (best, runner_up, *_), alone = probe.ranked()
    others = [runner_up if source == best else best for source in range(probe.n_sources)]
    growing = probe.forward(best, sizes)[1]
    return _Blends(
        [alone[other] for other in others],
        [probe.fit([other, source], alone[other]) for source, other in enumerate(others)],
        probe.without_each(growing[-1]),
        growing,
    )


def _enough(study: Study, steps: dict[int, Scored], values: list[SourceValue]) -> int:
    """The smallest size within one standard error of the best that drops no needed source.

    The best size is the mark, not the last, because a blend of very many sources overfits.
    """
    best = max(steps.values(), key=lambda scored: scored.merit)
    needed = [
        size
        for size, value in enumerate(values, 1)
        if sign_among(value.loss_when_removed, len(values)) > 0
    ]
    gains = {size: study.gain(scored, best) for size, scored in steps.items()}
    close = [size for size, gain in gains.items() if -gain.estimate <= (gain.high - gain.low) / 4]
    return next(size for size in steps if size >= max([close[0], *needed]))
