"""`FusionEstimator`: the scikit-learn estimator around a method, for every kind of target."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from fusewise.core._aiming import aimed, check_truth, is_searched
from fusewise.core._answer import Answer
from fusewise.core._calibration import fit_maps, map_lines, on_own_scale
from fusewise.core._checking import Checker, health_with_labels, known_truth, with_summary
from fusewise.core._document import PICKLE_FORMAT, from_document, to_document
from fusewise.core._explanation import Explanation
from fusewise.core._fusion import Fusion, usable
from fusewise.core._importance import importance
from fusewise.core._model import Model, Takes
from fusewise.core._sample import Sample, row_hashes
from fusewise.core._seen import Seen, telling_part
from fusewise.core._selection import with_best_sources
from fusewise.core._table import register
from fusewise.core.audit._audit import Terms, audited
from fusewise.data._alignment import aligned
from fusewise.data._layout import Layout
from fusewise.data._names import directions
from fusewise.data._scales import mapped
from fusewise.health._health import Health
from fusewise.health._trust import Trust
from fusewise.migrations._pickles import current_state
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._blocks import Block, Paragraph
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._printable import heaviest_first, listed, printable
from fusewise.runtime._public import is_ours
from fusewise.scoring._metric import Metric, UnclearMetricError
from fusewise.tasks._task import Task

_ANSWERING = ("fit", "predict", "predict_proba", "decide")


class FusionEstimator(BaseEstimator):
    """Fitting, checking, explaining and storing. A method adds `takes` and `learn`."""

    _task: ClassVar[type[Task]]
    _fusion: Fusion
    pos_label: Any = None  # for an estimator that has no such option
    trust: Trust = False
    max_sources: int | None = None
    sources_: tuple[str, ...]
    _said: tuple[str, ...] = ()  # the repairs and notes of the last fit

    # scikit-learn would take every argument but X and y for metadata to be routed.
    __metadata_request__fit: ClassVar = {"scores": UNUSED}
    __metadata_request__predict: ClassVar = {"scores": UNUSED}

    def takes(self) -> Takes:
        """Check the options, and say what input they allow; by default complete probabilities."""
        return Takes()

    def learn(self, sample: Sample) -> Model | Callable[[Floats], Floats]:
        """From training rows to a `Model`, or to any function like a Model's `predict`.

        `sample` has `scores` (rows × sources × classes), `y` (each row's place in `classes_`),
        `weight`, `groups`, `prior`, and `folds(cv, random_state)`. Leave it unchanged.
        """
        raise InputError(f"{type(self).__name__} has no rule. Give it a learn(self, sample).")

    def fit(
        self, scores: Any, y: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn from out-of-fold scores. Rows of one of the `groups` stay together in a search."""
        try:
            return self._fit_for(scores, y, sample_weight, groups)
        except UnclearMetricError as error:
            say(f"The fit is not aimed at the metric. {error}")
        unaimed = clone(self).set_params(metric=None)._fit_for(scores, y, sample_weight, groups)
        self._forget()
        return self._adopt(unaimed._fusion)

    def predict(self, scores: Any) -> Labels:
        """Each row's decision, under any tuned threshold or cut-off."""
        if not is_ours(getattr(type(self), "predict_proba", FusionEstimator)):
            self._refuse_overrides()  # or these decisions would not follow those probabilities
        return self._answer(scores).prediction

    def explain(self, scores: Any) -> Explanation:
        """The reasons for each row's result."""
        return self._as_fusion().answer(scores, self._title).explanation()

    def check(self, scores: Any, y: Any = None) -> Health:
        """Say whether each source is well, shifted or faulty in these rows, and why.

        About 200 rows are enough. With their truth it adds the loss against that in training;
        `y` is None or NaN in rows that have none yet.
        """
        fusion = self._as_fusion()
        arranged = fusion.arranged(scores)
        if y is None:
            checker = Checker(fusion, thorough=True)
            checker.add(arranged)
            return checker.health()
        return health_with_labels(fusion, arranged, *known_truth(fusion, scores, y, len(arranged)))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fusion")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.dict = True
        with suppress(InputError):  # a wrong option is for `fit` to refuse
            tags.input_tags.allow_nan = self.takes().absent
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The options, and the fit as plain data. Fitted attributes are worked out again."""
        state = dict(super().__getstate__())
        state.pop("_said", None)  # which may name rows
        fusion, document = state.pop("_fusion", None), None
        if fusion is not None:
            derived = self._all_attributes(fusion)
            state = {name: value for name, value in state.items() if name not in derived}
            document = to_document(fusion, for_pickle=True)
        return state | {"_format": PICKLE_FORMAT, "_document": document}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = current_state(type(self), state)
        document = state.pop("_document")
        del state["_format"]
        super().__setstate__(state)
        if document is not None:
            self._adopt(from_document(document, for_pickle=True))

    # What Fusewise's own estimators may add to `takes` and `learn`.

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        """The fitted attributes, after a fit and after loading."""
        return {}

    def _account(self, n_rows: int) -> list[Block]:
        """What the fit on so many rows has learned, for `blend` to say and its report to show."""
        fusion, blocks = self._fusion, list[Block]()
        if offered := fusion.layout.offered:
            text = f"Of {len(offered):,} sources it keeps {listed(self.sources_)}."
            blocks.append(Paragraph(text, facts={"kept": list(self.sources_)}))
        if fusion.importance is not None:
            shares = dict(zip(self.sources_, fusion.importance.tolist(), strict=True))
            text = f"How much each source counts: {heaviest_first(shares, '.0%')}."
            blocks.append(Paragraph(text, facts={"importance": shares}))
        if fusion.aim is not None:
            text = f"The fit is aimed at {printable(fusion.aim.metric)}."
            blocks.append(Paragraph(text, facts={"aimed_at": fusion.aim.metric}))
        return blocks

    def _takes_context(self) -> bool:
        """Whether `learn` reads `sample.context`, and gives a `Contextual` model."""
        return False

    def _uses_one_source(self) -> bool:
        return False

    def _most_sources(self) -> float:
        return np.inf

    def _is_aimed(self) -> bool:
        """Whether its fit gets an `Aim`. A rule that users ask for by its formula does not."""
        return False

    def _keeps_its_scale(self) -> bool:
        """Whether a threshold that suits the fits on folds also suits the fit on all rows."""
        return True

    @property
    def _runs_code(self) -> bool:
        """Whether it only wraps a rule of the user's."""
        return False

    # The steps of a fit, which comparisons also take.

    def _fit_for(
        self, scores: Any, y: Any, sample_weight: Any, groups: Any, metric: Any = None
    ) -> Self:
        """`fit`, with a threshold for the `metric` that it will be judged by."""
        takes = self.takes()
        if y is None and not takes.unlabelled:
            raise InputError(
                f"{self._title()} learns from labels, so it requires y to be passed, but the "
                'target y is None. Give labels, or use a rule that needs none, like "mean".'
            )
        y, sample_weight, groups = aligned(
            scores=scores, y=y, sample_weight=sample_weight, groups=groups
        )
        grades = getattr(self, "grades", None)
        task, given, truth = self._task.settle(scores, y, pos_label=self.pos_label, grades=grades)
        if self.max_sources is None and len(given.sources) > self._most_sources():
            raise InputError(
                f"{self._title()} takes at most {self._most_sources():,} sources, and there are "
                f"{len(given.sources):,}. Leave some out, or choose with --max-sources."
            )
        audit = audited(task, given, truth, sample_weight, groups, self._terms())
        sample, lines = audit.sample, audit.lines
        scores = usable(audit.given, takes, on_own_scale(task.layout, sample.labelled), self._title)
        if scores is not audit.given.scores:
            sample = replace(sample, scores=scores.take(sample.position, 0))
        if sample.labelled and not np.ptp(sample.truth, axis=0).any():
            raise InputError(
                f"The rows of positive weight have one {task.noun} only. Give weight to rows that "
                "differ."
            )
        if given.context and not self._takes_context():
            lines.append(
                f"{self._title()} does not use the context {quoted(given.context)}. Leave it out, "
                'or use "auto" without monotone.'
            )
        judged_by = None if metric is None else task.metric(metric)
        check_truth(judged_by or task.metric(getattr(self, "metric", None)), sample)
        self._forget()
        fusion = self._learned(sample, judged_by)
        given, repairs, layout = audit.given, audit.repairs, fusion.layout
        if layout.offered:
            sample, given = sample.keeping(layout.kept), given.select(layout.sources)
            repairs = repairs.of_sources(layout.kept)
        self._said = (*lines, *map_lines(fusion.maps, sample, layout, self._rises(layout)))
        for line in self._said:
            say(line)
        fusion = replace(with_summary(fusion, sample), repairs=repairs)
        if not (takes.unlabelled and self._runs_code):
            fusion = replace(fusion, importance=importance(fusion, sample))
        if truth is not None:
            seen = Seen.of(_hashes(given.scores))
            fusion = replace(fusion, trained_on=_fingerprint(given.scores, truth), seen=seen)
        return self._adopt(fusion)

    def _terms(self) -> Terms:
        """On which its training rows are audited."""
        takes = self.takes()
        return Terms(
            trust=self.trust,
            increasing=getattr(self, "increasing", True),
            monotone=takes.monotone,
            takes_absent=takes.absent and not self._runs_code,
            takes_context=self._takes_context(),
            rescales_rows=takes.rescale and not takes.any_scale,
        )

    def _forget(self) -> None:
        """A fit that fails must not leave parts of an earlier one in use."""
        if hasattr(self, "_fusion"):
            for name in [name for name in vars(self) if name.endswith("_") or name == "_fusion"]:
                delattr(self, name)

    def _learned(self, sample: Sample, metric: Metric | None = None) -> Fusion:
        """Scales, model, threshold and aim, from checked rows. `metric` is what judges it."""
        aim = sample.task.metric(getattr(self, "metric", metric))
        sample = with_best_sources(sample, self.max_sources, aim, self._rises(sample.task.layout))
        self.__dict__.update(self._names(sample.task, sample.prior))
        layout, takes = sample.task.layout, self.takes()
        maps = fit_maps(sample, on_own_scale(layout, sample.labelled), takes, self._rises(layout))
        if maps:
            sample = replace(sample, scores=mapped(sample.scores, maps, layout.positive))
        if layout.coarse:
            sample = replace(sample, blocks=layout.blocks)
        fusion = self._tuned(replace(self._fused(sample), maps=maps), sample, metric)
        return self._aimed(fusion, sample, metric) if self._is_aimed() else fusion

    def _aimed(self, fusion: Fusion, sample: Sample, metric: Metric | None) -> Fusion:
        if hasattr(self, "metric"):
            metric = sample.task.metric(self.metric)
        if metric is None or not is_searched(metric, sample):
            return fusion
        return aimed(fusion, sample, metric, with_sources=not self._uses_one_source())

    def _fused(self, sample: Sample) -> Fusion:
        model = self.learn(sample)
        if not isinstance(model, Model):
            if not callable(model):
                raise InputError(
                    f"{type(self).__name__}.learn gave a {type(model).__name__}. Let it return a "
                    "Model, or a function from rows × sources × classes to rows × classes."
                )
            model = FunctionModel(model)
        return Fusion(sample.task, sample.prior, self.takes(), model)

    def _tuned(self, fusion: Fusion, sample: Sample, metric: Metric | None) -> Fusion:
        """With the threshold for a metric, unless the model holds its own."""
        return fusion

    def _rises(self, layout: Layout) -> Bools:
        """Each source's declared direction, for an estimator that has the option `increasing`."""
        increasing = getattr(self, "increasing", True)
        return directions(increasing, layout.offered or layout.sources, "source")[layout.kept]

    def _adopt(self, fusion: Fusion) -> Self:
        self.__dict__.update(self._all_attributes(fusion), _fusion=fusion)
        return self

    def _all_attributes(self, fusion: Fusion) -> dict[str, Any]:
        names = self._names(fusion.task, fusion.base_rate) | {"importance_": fusion.importance}
        return names | self._attributes(fusion)

    def _names(self, task: Task, prior: Floats) -> dict[str, Any]:
        """The fitted attributes that `learn` can already read."""
        layout = task.layout
        return {"sources_": layout.sources, "n_features_in_": len(layout.offered or layout.sources)}

    # Using the fit.

    def _answer(self, scores: Any) -> Answer:
        check_is_fitted(self)
        return self._fusion.answer(scores, self._title)

    def _as_fusion(self) -> Fusion:
        """What gives this estimator's answers, for work that goes round its public methods."""
        self._refuse_overrides()
        check_is_fitted(self)
        return self._fusion

    def _refuse_overrides(self) -> None:
        """Comparisons, files and checks work on Models, so they would judge the parent class."""
        for name in _ANSWERING:
            if hasattr(type(self), name) and not is_ours(getattr(type(self), name)):
                raise InputError(
                    f"{type(self).__name__} has a {name} of its own, which comparisons, files and "
                    "checks would miss. Move the rule into learn(self, sample), and return a "
                    "Model or a function from there."
                )

    def _check_held_out(self, scores: Any, truth: np.ndarray | None, harm: str) -> bool:
        """Refuse the training rows, unless that does no `harm`. Returns whether these are they."""
        is_seen = self._was_fitted_on(scores, truth)
        if is_seen and self.trust is not True and self._learns_from_truth():
            raise InputError(
                f"These are rows that fit saw, so {harm}. Give rows that were held out of the fit. "
                "If all is as it should be, give trust=True."
            )
        return is_seen

    def _learns_from_truth(self) -> bool:
        return not self._fusion.takes.unlabelled

    def _was_fitted_on(self, scores: Any, truth: np.ndarray | None) -> bool:
        """Whether these are the training rows, or many of them are among those."""
        fusion = self._fusion
        given = fusion.arranged(scores).scores
        if fusion.seen is not None and fusion.seen.holds_many(_hashes(given)):
            return True
        return truth is not None and _fingerprint(given, truth) == fusion.trained_on

    def _title(self) -> str:
        return " ".join(repr(self).split())


@register("function")
@dataclass(frozen=True)
class FunctionModel(Model):
    """Any function in the place of a Model. It is code, so no file can hold it."""

    function: Any

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise ValueError("its rule is no function")

    def predict(self, scores: Floats) -> Floats:
        return self.function(scores.copy())  # it may well sort them in place


def _hashes(scores: Floats) -> np.ndarray:
    return row_hashes(telling_part(scores), np.zeros(len(scores), np.intp))[0]


def _fingerprint(scores: Floats, truth: np.ndarray) -> int:
    """Recognises the same rows again, from the first few."""
    return int(row_hashes(scores[:1000], truth[:1000])[1].sum()) + len(truth)
