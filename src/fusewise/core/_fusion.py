"""`Fusion`: a Model with all that lies between it and a user's scores. It needs only NumPy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np

from fusewise.core._abilities import Counting, Deciding, Ranged, Reweighable, values_in
from fusewise.core._aim import Aim
from fusewise.core._answer import Answer
from fusewise.core._model import Ability, Model, Takes
from fusewise.core._prior import NewPrior, declared_prior
from fusewise.core._seen import Seen
from fusewise.core._table import methods_with
from fusewise.core._users_rule import ruled
from fusewise.core.audit._repairs import Repairs
from fusewise.data import _checks
from fusewise.data._context import coded_context
from fusewise.data._layout import Layout, as_predictions
from fusewise.data._predictions import Predictions
from fusewise.data._row import with_row_axis
from fusewise.data._scales import ScaleMap, mapped, outside
from fusewise.data.votes._matching import arranged_votes
from fusewise.data.votes._votes import Votes
from fusewise.health._summary import Summary
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.scoring._cutoffs import Cutoff
from fusewise.scoring._thresholds import Cut
from fusewise.tasks._table import require_feature
from fusewise.tasks._task import Task

Title = Callable[[], str]  # what a message calls the method


def _this_model() -> str:
    return "this model"


@dataclass(frozen=True, eq=False)
class Fusion:
    """All that a fit leaves, and all that a model file holds but for the estimator's options.

    `answer` is the one path from a user's input. Its steps are `arranged`, `scores`, `context`,
    `values` and `decided`, for those who have to stop on the way.
    """

    task: Task
    prior: Annotated[Floats, Shaped("values")]  # what to expect before any source is heard
    takes: Takes
    model: Model
    maps: tuple[ScaleMap, ...] = ()
    cut: Cut = field(default_factory=Cut)
    conformity: Annotated[Floats, Shaped("calibrated", 0, 1 + 1e-9)] | None = None  # sorted
    trained_on: int | None = None  # a hash, by which `conformalize` recognises those rows
    reading: dict[str, Any] | None = None  # how `blend` read its files
    summary: Summary | None = None  # of the training rows, for checking new ones
    left_out: Annotated[Bools, Shaped("sources")] | None = None  # `scores` makes these absent
    cutoff: Cutoff | None = None  # what the threshold of `cut` was set for, if by an aim
    used: Annotated[Ints, Shaped("inputs", 0, "sources")] | None = None  # if not every source
    rule: Any = None  # the user's function or estimators, which make one source of all
    repairs: Repairs | None = None  # from the audit; `arranged` makes them
    seen: Seen | None = None  # by which part of the training rows is recognised
    aim: Aim | None = None  # turns the model's values towards the metric
    importance: Annotated[Floats, Shaped("sources", 0, 1 + 1e-9)] | None = None
    new_prior: NewPrior | None = None  # the last step, from `set_prior`

    def __post_init__(self) -> None:
        n_outputs = len(self.layout.classes)
        if self.summary is not None and not self.summary.suits(max(n_outputs, 2)):
            raise ValueError("the summary does not suit the classes")
        if n_outputs != 2 and (self._fitted_maps or self.cut.threshold is not None):
            raise ValueError("a threshold or a fitted scale needs two classes")
        if self.task.has_rivals and (abs(self.prior.sum() - 1) > 1e-6 or self.prior.min() < 0):
            raise ValueError("prior is not a distribution over the classes")
        if self.new_prior is not None and not self.task.has_rivals:
            raise ValueError("a new prior needs classes")
        if not isinstance(self.task, self.model._serves):
            raise ValueError("the model does not suit the task")
        if (scores := self.conformity) is not None and (
            not len(scores) or (np.diff(scores) < 0).any()
        ):
            raise ValueError("conformity is empty or not sorted")

    def answer(self, given: Any, title: Title = _this_model) -> Answer:
        """For scores in any form that users give, or for votes if the model counts them."""
        if (votes := self.votes_in(given)) is not None:
            return Answer(self, votes, None, votes.ids)
        arranged = self.arranged(given)
        return Answer(self, self.scores(arranged, title), self.context(arranged), arranged.ids)

    @property
    def layout(self) -> Layout:
        return self.task.layout

    def able(self, ability: type[Ability]) -> Ability | None:
        """The part of the model that has an ability by source, if there is one."""
        return self.model._able(ability) if self.rule is None else None

    def require(self, ability: type[Ability], option: str) -> Ability:
        """`option` is what the user asked for, in the user's words."""
        if (part := self.able(ability)) is None:
            raise lacking(ability, option, type(self.task))
        return part

    def votes_in(self, given: Any) -> Votes | None:
        """Arranged, if the input is votes and the model counts them."""
        counter = self.model._able(Counting)
        votes = None if counter is None else counter.votes_in(given, self.layout.classes)
        return None if votes is None else arranged_votes(self.layout, votes)

    @property
    def _fitted_maps(self) -> list[ScaleMap]:
        return [each for each in self.maps if len(each.knots)]

    @property
    def on_own_scale(self) -> Bools:
        """The sources that may give any number, although the method takes probabilities."""
        own = np.array([self.takes.raw and scale == "own" for scale in self.layout.scales])
        own[[each.source for each in self._fitted_maps]] = True
        return own

    def arranged(self, scores: Any) -> Predictions:
        """In the order of the fit's sources and outputs, and repaired as in training."""
        given = as_predictions(with_row_axis(scores, self.layout))
        arranged = self.task.arrange(_on_scales_of_training(given, self.task))
        if self.repairs is None:
            return arranged
        arranged, lines = self.repairs.applied(arranged)
        for line in lines:
            say(line)
        return arranged

    def scores(self, arranged: Predictions, title: Title = _this_model) -> Floats:
        """Checked, and on the scale that the model takes."""
        if self.left_out is not None:
            arranged = arranged.take(slice(None))
            arranged.scores = np.where(self.left_out[:, None], np.nan, arranged.scores)
        scores = usable(arranged, self.takes, self.on_own_scale, title)
        # Scores that need no rescaling sum to 1, which saves a pass over them.
        if self.repairs is not None and scores is not arranged.scores:
            _checks.refuse_unsummed(arranged, self.repairs.unsummed(arranged.scores))
        return mapped(scores, self.maps, self.layout.positive)

    def out_of_bounds(self, scores: Floats) -> Bools:
        """Rows × sources: what `scores` would refuse, since it is no probability."""
        is_bounded = ~self.on_own_scale & (not self.takes.any_scale)
        refused = outside(scores).any(axis=2) & is_bounded
        return refused if self.repairs is None else refused | self.repairs.unsummed(scores)

    def blanked(self, scores: Floats, cells: Bools) -> Floats:
        """With those rows × sources absent or, if the model needs them, favouring no class."""
        known = self.layout.known
        blank = np.nan if self.takes.absent else known / known.sum(axis=1, keepdims=True)
        return np.where(cells[:, :, None], blank, scores)

    def without(self, left_out: Bools) -> "Fusion":
        """The fusion that ignores these sources, whatever they say."""
        return replace(self, model=self.model.without(left_out), left_out=left_out)

    def context(self, given: Predictions) -> Floats:
        """Rows × the columns of context that the model takes, which may be none."""
        return coded_context(given.context, self.layout.context, len(given))

    def inputs(self, scores: Floats) -> Floats:
        """The scores that the model sees."""
        if self.rule is not None:
            return ruled(self.rule, self.task.values(scores))[:, None]
        return scores if self.used is None else scores[:, self.used]

    def values(self, scores: Floats, context: Floats | None = None) -> Floats:
        if self.new_prior is not None and (model := self.able(Reweighable)) is not None:
            return model.predict_reweighed(self.inputs(scores), self.new_prior.factors)
        values = self.fitted(scores, context)
        if self.aim is not None:
            values = self.aim.applied(self.task, values, scores)
        return values if self.new_prior is None else self.new_prior.applied(values)

    def fitted(self, scores: Floats, context: Floats | None = None) -> Floats:
        """The model's values, before any `aim` or new prior."""
        shape = len(scores), len(self.prior)
        if len(scores) == 0:
            return np.empty(shape)
        if context is None:  # which is refused, if the model takes any
            context = coded_context(None, self.layout.context, len(scores))
        values = values_in(self.model, self.inputs(scores), context)
        return _as_distributions(values, shape) if self.task.has_rivals else values

    def decided(self, values: Floats) -> np.ndarray:
        """In the form of the truth, under any threshold."""
        if self.new_prior is not None and self.new_prior.voided:
            raise InputError(
                f"The {self.new_prior.voided} held for the old base rate only, so there are no "
                "decisions. Use the probabilities, or set a threshold with set_cutoff."
            )
        if (deciding := self.model._able(Deciding)) is not None:
            return deciding.decided(values)
        return self.cut.decided(values, self.layout.positive)

    def with_cutoff(self, cutoff: Cutoff) -> "Fusion":
        return replace(self.with_cut(Cut(cutoff.threshold)), cutoff=cutoff)

    def with_cut(self, cut: Cut) -> "Fusion":
        new_prior = self.new_prior and replace(self.new_prior, voided=None)
        return replace(self, cut=cut, new_prior=new_prior)

    def decided_for_judging(self, values: Floats) -> np.ndarray:
        """`decided`, or the most probable class where a new prior has voided the threshold."""
        return self.with_cut(self.cut).decided(values)

    @property
    def base_rate(self) -> Floats:
        """`prior`, or the one that has been set since."""
        return self.prior if self.new_prior is None else self.new_prior.shares

    def with_shares(self, shares: Any, option: str) -> "Fusion":
        """Under the base rate that the user gave as `option`."""
        require_feature(self.task, "prior", option)
        if self.takes.unlabelled and self.trained_on is None and not self.able(Counting):
            raise InputError(
                f"{option} needs the base rate of training, but the fit had no labels. Fit with "
                "labels, or give recent scores and labels to set_prior."
            )
        return self.with_prior(declared_prior(shares, self.task.names, self.prior))

    def with_prior(self, prior: NewPrior) -> "Fusion":
        """In the place of any earlier one, and without all that was tuned to the old base rate."""
        if self.cutoff is not None:
            prior = replace(prior, voided="cut-off")
        elif self.cut.threshold is not None or self.cut.boosts is not None:
            prior = replace(prior, voided="tuned threshold")
        elif self.new_prior is not None:
            prior = replace(prior, voided=self.new_prior.voided)
        return replace(self, new_prior=prior, aim=None, cut=Cut(), cutoff=None, conformity=None)

    def count_beyond_range(self, arranged: Predictions) -> Ints:
        """By source: scores that count as the nearest in training."""
        if (ranged := self.able(Ranged)) is None:
            return np.zeros(len(self.layout.sources), int)
        return ranged.beyond_range(arranged.scores).sum(axis=0)


def fusion_of(estimator: Any, asker: str) -> Fusion:
    """That of a user's fitted estimator. `asker` is what needs it, in the user's words."""
    if not isinstance(getattr(estimator, "_fusion", None), Fusion):
        raise InputError(
            f"{asker} needs a fitted combiner, and this {type(estimator).__name__} is none. Fit it "
            "first; of a FusionClassifier give its combiner_, and of a Cascade its fusion."
        )
    return estimator._as_fusion()


def lacking(ability: Any, option: str, task: type[Task]) -> InputError:
    """The one refusal of what a method cannot do."""
    methods = methods_with(ability, task)
    remedy = f"Fit with one of the methods {quoted(methods, 5)}, or do" if methods else "Do"
    return InputError(f"{option} needs {ability.described}. {remedy} without it.")


def usable(predictions: Predictions, takes: Takes, own: Bools, title: Title) -> Floats:
    """The scores as a method takes them, but for the sources on a scale of their `own`."""
    if not takes.absent:
        _checks.refuse_absent(predictions, title)
    if not takes.partial:
        _checks.refuse_partial(predictions, title)
    if takes.any_scale:
        return predictions.scores
    bounded = predictions
    if own.any():
        bounded = predictions.take(slice(None))
        bounded.scores = np.where(own[:, None], 0.5, predictions.scores)
    scores = _checks.as_probabilities(bounded)
    scores = _checks.summing_to_one(scores, bounded) if takes.rescale else scores
    return scores if bounded is predictions else np.where(own[:, None], predictions.scores, scores)


def _on_scales_of_training(given: Predictions, task: Task) -> Predictions:
    """Scores that name no scale are on the one that their source had in training."""
    scales = task.layout.scales
    if not given.scale and not {"logits", "ranks"} & set(scales):
        return given
    given = task.layout.with_sources(given)
    return given._as_trained(scales, are_rivals=task.has_rivals or not task.has_chances)


def _as_distributions(answer: Any, shape: tuple[int, int]) -> Floats:
    """A model's answer, checked, with each row scaled to sum to 1 unless it does."""
    proba = np.asarray(answer, dtype=np.float64)
    if proba.shape != shape:
        raise InputError(
            f"The rule gave the shape {proba.shape}, not {shape}. Let it give rows × classes."
        )
    totals = proba @ np.ones(shape[1])
    if proba.min() >= 0 and totals.min() > 1 - 1e-6 and totals.max() < 1 + 1e-6:
        return proba
    wrong = ~((proba >= 0).all(axis=1) & (totals > 0) & np.isfinite(totals))
    if wrong.any():
        shown = np.array2string(proba[wrong.argmax()], threshold=8, precision=3)
        raise InputError(
            f"The rule gave {shown} for a row, and {wrong.sum():,} of {len(proba):,} are unusable. "
            "Let it give each class a finite number, none negative and not all 0; an absent "
            "source comes as NaN."
        )
    totals = proba.sum(axis=1, keepdims=True)
    return proba / np.where(np.abs(totals - 1) < 1e-6, 1.0, totals)
