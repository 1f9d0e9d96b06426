"""How every method, source and baseline stands against the best baseline, and the verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from fusewise.core._estimator import FusionEstimator
from fusewise.evaluation._contestants import Sources
from fusewise.evaluation._intervals import Scored
from fusewise.evaluation._results import Gain, Result, Verdict, verdict_on
from fusewise.evaluation._study import Answers, Study
from fusewise.runtime._progress import progress
from fusewise.runtime._threads import on_threads
from fusewise.scoring._metrics import ranking_scores

NotFused = Literal["uses_one", "one_source", "one_varies", "none_varies", "all_same"]
Grounds = Literal["too_few", "loss", "chance", "as_given", "gain"] | NotFused

_FEWEST_ROWS_TO_JUDGE = 5


@dataclass(frozen=True)
class Standings:
    """`sources` are in the order given, and `baseline` names what all gains are measured from."""

    methods: dict[str, Result]
    baselines: dict[str, Result]
    sources: list[Result]
    baseline: str
    recalibration_gain: Gain
    context_gain: Gain | None
    gains_over_best_source: dict[str, Gain]
    best_source: Answers


def standings(
    study: Study, methods: Mapping[str, Answers], singles: Mapping[str, Answers]
) -> Standings:
    """`singles` are the fitted baselines: "recalibrated", and with context "in-context".

    The first of the `methods` is the one to be judged.
    """
    table = _standings(study, methods, singles, None)
    # Recalibrating can hurt. Where that plainly matters, the source as given is the baseline.
    as_given, judged = table.baselines["best-single"].gain, next(iter(methods))
    loses_to_it = table.gains_over_best_source[judged].sign < 0
    if as_given.sign > 0 or (as_given.estimate > 0 and loses_to_it):
        return _standings(study, methods, singles, table.best_source)
    return table


def _standings(
    study: Study,
    methods: Mapping[str, Answers],
    singles: Mapping[str, Answers],
    best_source: Answers | None,
) -> Standings:
    """Against the best source's answers if they are given, or else the best other baseline."""
    sources = Sources(study)
    # The prior differs a little between folds, which a metric on ranks would take for a signal.
    flat = Answers(
        np.full_like(sources.prior.values, 1 / study.sample.n_classes), sources.prior.decided
    )
    scored = {name: study.scored(each) for name, each in singles.items()}
    prior = "prior" if study.task.has_rivals else "constant"
    scored[prior] = study.scored(flat if study.metric.needs == "ranking" else sources.prior)
    baseline = max(scored, key=lambda name: round(scored[name].merit, 12))
    if best_source is not None:
        baseline, scored["best-single"] = "best-single", study.scored(best_source)
    # A registered metric may suit only some problems, so it is shown where it is asked for.
    shown = {**study.task.metrics, study.metric.name: study.metric}

    with progress("Scoring", len(methods) + study.sample.n_sources + len(scored) + 1) as advance:

        def result(name: str, answers: Answers, merit: Scored | None, ranks: Answers) -> Result:
            known = {}
            if study.task.has_rivals:
                known = ranking_scores(study.y, ranks.values, study.weight, study.positive)
            if merit is None:
                is_ours = not study.metric._runs_code  # a user's may have the name of one of ours
                merit = study.scored(answers, known.get(study.metric.name) if is_ours else None)
            known[study.metric.name] = (
                merit.merit if study.metric.greater_is_better else -merit.merit
            )
            metrics = {
                key: known[key]
                if key in known
                else study.score(ranks if metric.needs == "ranking" else answers, metric)
                for key, metric in shown.items()
            }
            advance()
            return Result(
                name, metrics[study.metric.name], study.gain(merit, scored[baseline]), metrics
            )

        def plainly(named: tuple[str, Answers]) -> Result:
            return result(*named, None, named[1])

        each_of: Any = partial(
            on_threads, 0 if study.metric._runs_code else study.sample.scores.size
        )
        alone = each_of(plainly, zip(study.layout.sources, sources, strict=True))
        as_given = study.scored(sources.best)
        merits = {name: study.scored(each) for name, each in methods.items()}
        rows = [
            *((name, each, merits[name], each) for name, each in methods.items()),
            ("best-single", sources.best, as_given, sources.best),
            *((name, each, scored[name], each) for name, each in singles.items()),
            (prior, sources.prior, scored[prior], flat),
        ]
        results = each_of(lambda row: result(*row), rows)
    recalibrated, in_context = scored["recalibrated"], scored.get("in-context")
    return Standings(
        methods={each.name: each for each in results[: len(methods)]},
        baselines={each.name: each for each in results[len(methods) :]},
        sources=alone,
        baseline=baseline,
        recalibration_gain=study.gain(recalibrated, study.scored(sources.best_alone)),
        context_gain=study.gain(in_context, recalibrated) if in_context else None,
        gains_over_best_source={name: study.gain(each, as_given) for name, each in merits.items()},
        best_source=sources.best,
    )


def judge(
    study: Study, table: Standings, name: str, combiner: FusionEstimator
) -> tuple[Verdict, Grounds]:
    verdict = verdict_on(table.methods[name].gain)
    if study.second_class[1] < _FEWEST_ROWS_TO_JUDGE:
        return "no_clear_gain", "too_few"
    if verdict == "single_is_better":
        return verdict, "loss"
    uses_one = combiner._uses_one_source() or combiner.max_sources == 1
    if reason := "uses_one" if uses_one else _nothing_to_fuse(study):
        return "no_clear_gain", reason
    if verdict == "no_clear_gain":
        return verdict, "chance"
    # Recalibrating can hurt, and a gain over a baseline that it hurt is not fusion's.
    as_given_is_best = table.baselines["best-single"].gain.estimate > 0
    if as_given_is_best and table.gains_over_best_source[name].sign <= 0:
        return "no_clear_gain", "as_given"
    return verdict, "gain"


def _nothing_to_fuse(study: Study) -> NotFused | None:
    scores, sources = study.sample.scores, np.flatnonzero(study.varying)
    if study.sample.n_sources == 1:
        return "one_source"
    if len(sources) < 2:
        return "one_varies" if len(sources) else "none_varies"
    first = scores[:, sources[0]]
    same = (np.allclose(scores[:, other], first, 0, 1e-9, True) for other in sources[1:])
    return "all_same" if all(same) else None
