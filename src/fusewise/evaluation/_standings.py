"""The metrics of every method, source and baseline, and their gains over the better baseline."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fusewise.evaluation._contestants import Sources
from fusewise.evaluation._intervals import Scored
from fusewise.evaluation._results import Gain, Result
from fusewise.evaluation._study import Answers, Study
from fusewise.runtime._progress import task
from fusewise.scoring._metrics import BUILT_IN, METRICS


@dataclass(frozen=True)
class Standings:
    """`sources` are in the order given, and `baseline` names what all gains are measured from."""

    methods: dict[str, Result]
    baselines: dict[str, Result]
    sources: list[Result]
    baseline: str
    recalibration_gain: Gain
    gains_over_best_source: dict[str, Gain]
    best_source: Answers


def standings(study: Study, methods: Mapping[str, Answers], recalibrated: Answers) -> Standings:
    sources = Sources(study)
    # The prior differs a little between folds, which a metric on ranks would take for a signal.
    flat = Answers(
        np.full_like(sources.prior.proba, 1 / study.sample.n_classes), sources.prior.decided
    )
    scored = {
        "recalibrated": study.scored(recalibrated),
        "prior": study.scored(flat if study.metric.needs == "ranking" else sources.prior),
    }
    # A registered metric may suit only some problems, so it is shown where it is asked for.
    shown = {name: METRICS[name] for name in BUILT_IN} | {study.metric.name: study.metric}
    baseline = max(scored, key=lambda name: round(scored[name].merit, 12))

    with task("Scoring", len(methods) + study.sample.n_sources + 3) as advance:

        def result(name: str, answers: Answers, own: Scored, ranks: Answers) -> Result:
            metrics = {
                key: study.score(ranks if metric.needs == "ranking" else answers, metric)
                for key, metric in shown.items()
            }
            advance()
            return Result(
                name, metrics[study.metric.name], study.gain(own, scored[baseline]), metrics
            )

        scored_methods = {name: study.scored(each) for name, each in methods.items()}
        fused = {
            name: result(name, each, scored_methods[name], each) for name, each in methods.items()
        }
        alone = [
            result(name, each, study.scored(each), each)
            for name, each in zip(study.layout.sources, sources, strict=True)
        ]
        best, as_given = sources.best(), study.scored(sources.best())
        baselines = [
            result("best-single", best, as_given, best),
            result("recalibrated", recalibrated, scored["recalibrated"], recalibrated),
            result("prior", sources.prior, scored["prior"], flat),
        ]
    return Standings(
        methods=fused,
        baselines={each.name: each for each in baselines},
        sources=alone,
        baseline=baseline,
        recalibration_gain=study.gain(scored["recalibrated"], study.scored(sources.best_alone())),
        gains_over_best_source={
            name: study.gain(each, as_given) for name, each in scored_methods.items()
        },
        best_source=best,
    )
