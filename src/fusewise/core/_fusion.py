"""`Fusion`: a Model with all that lies between it and a user's scores. It needs only NumPy."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.core._explanation import Explanation, Reason
from fusewise.core._model import Model, Takes
from fusewise.data import _checks
from fusewise.data._context import coded_context
from fusewise.data._layout import Layout, as_predictions
from fusewise.data._predictions import Predictions
from fusewise.data._scales import ScaleMap, mapped, outside
from fusewise.health._summary import Summary
from fusewise.runtime._arrays import Bools, Floats, Ints, Shaped
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted
from fusewise.scoring._cutoffs import Cutoff
from fusewise.scoring._thresholds import Cut

Title = Callable[[], str]  # what a message calls the method


@dataclass(frozen=True, eq=False)
class Fusion:
    """All that a fit leaves, and all that a model file holds but for the estimator's options.

    `scores` brings users' input to the plain array that the other methods take.
    """

    layout: Layout
    prior: Annotated[Floats, Shaped("classes", 0, 1 + 1e-9)]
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

    def __post_init__(self) -> None:
        if self.summary is not None and not self.summary.suits(len(self.prior)):
            raise ValueError("the summary does not suit the classes")
        if len(self.prior) != 2 and (self._fitted_maps or self.cut.threshold is not None):
            raise ValueError("a threshold or a fitted scale needs two classes")
        if abs(self.prior.sum() - 1) > 1e-6:
            raise ValueError("prior is not a distribution over the classes")
        if (scores := self.conformity) is not None and (
            not len(scores) or (np.diff(scores) < 0).any()
        ):
            raise ValueError("conformity is empty or not sorted")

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
        """In the order of the fit's sources and classes."""
        predictions = self.layout.arrange(as_predictions(scores))
        _check_scales(predictions, self.layout)
        return predictions

    def scores(self, arranged: Predictions, title: Title = lambda: "this model") -> Floats:
        """Checked, and on the scale that the model takes."""
        if self.left_out is not None:
            arranged = arranged.take(slice(None))
            arranged.scores = np.where(self.left_out[:, None], np.nan, arranged.scores)
        scores = usable(arranged, self.takes, self.on_own_scale, title)
        return mapped(scores, self.maps, self.layout.positive)

    def out_of_bounds(self, scores: Floats) -> Bools:
        """Rows × sources: what `scores` would refuse, since it is no probability."""
        is_bounded = ~self.on_own_scale & (not self.takes.any_scale)
        return outside(scores).any(axis=2) & is_bounded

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

    def proba(self, scores: Floats, context: Floats | None = None) -> Floats:
        if len(scores) == 0:
            return np.empty((0, scores.shape[2]))
        if context is None:  # which is refused, if the model takes any
            context = coded_context(None, self.layout.context, len(scores))
        answer = self.model._predict_in(scores, context)
        return _as_distributions(answer, (len(scores), scores.shape[2]))

    def with_cutoff(self, cutoff: Cutoff) -> "Fusion":
        return replace(self, cut=Cut(cutoff.threshold), cutoff=cutoff)

    def decided(self, proba: Floats) -> Ints:
        """The class codes under the tuned threshold, if there is one."""
        return self.cut.decided(proba, self.layout.positive)

    def answers(self, scores: Floats, context: Floats | None = None) -> tuple[Floats, Ints]:
        """The probabilities and the decided class codes."""
        proba, own = self.proba(scores, context), self.model._own_decisions(scores)
        return proba, self.decided(proba) if own is None or self.cutoff else own

    def masses(self, scores: Floats) -> Masses:
        assert self.model._evidence is not None
        return self.model._evidence.masses(scores)

    def points(self, scores: Floats, proba: Floats) -> tuple[Floats, Floats] | None:
        """Rows × sources and rows, which add up to log odds; None if the model is no such sum.

        They are those of the positive class or, of more than two, the first against the second.
        """
        if (logits := self.model._points(scores)) is None:
            return None
        (points, base), positive = logits, self.layout.positive
        rows: Any
        if proba.shape[1] == 2:
            rows, first, second = slice(None), positive, 1 - positive
        else:
            rows, (first, second) = np.arange(len(proba)), np.argsort(-proba, kind="stable").T[:2]
        points = points[rows, :, first] - points[rows, :, second]
        base = base[rows, first] - base[rows, second]
        if self.left_out is not None:  # a failed source is no reason for or against anyone
            base = base + points[:, self.left_out].sum(axis=1)
            points = np.where(self.left_out, 0.0, points)
        return points, base

    def count_beyond_range(self, given: Predictions) -> Ints:
        """By source. A model that has a range takes its scores raw."""
        beyond = self.model._beyond_range(self.layout.arrange(given).scores)
        return np.zeros(len(self.layout.sources), int) if beyond is None else beyond.sum(axis=0)

    def explanation(self, scores: Floats, ids: Any, context: Floats | None = None) -> Explanation:
        proba = self.proba(scores, context)
        rows, classes = np.arange(len(scores)), self.layout.classes
        codes = proba.argmax(axis=1)
        positive = quoted([classes[self.layout.positive]])
        shown, meaning = codes, "each source's score for the prediction"
        if self.takes.raw:
            shown, meaning = np.full(len(rows), self.layout.positive), "each source's score"
        elif self.maps:
            meaning += ", as the model takes it"
        reasons = {
            "prediction": Reason(classes[codes], "the most probable class"),
            "probability": Reason(proba, "the fused probability of each class", ("class",)),
            "score": Reason(scores[rows, :, shown], meaning, ("source",)),
        }
        if (points := self.points(scores, proba)) is not None:
            about = positive if len(classes) == 2 else "the prediction against the runner-up"
            meaning = f"what each source adds to the log odds of {about}, against an average case"
            reasons["points"] = Reason(points[0], meaning, ("source",))
            reasons["base_points"] = Reason(points[1], "the log odds before any source's points")
        if (beyond := self.model._beyond_range(scores)) is not None:
            meaning = "whether the score lies beyond those in training, and counts as the nearest"
            reasons["beyond_range"] = Reason(beyond, meaning, ("source",))
        reasons |= self.model._reasons(scores, classes)
        return Explanation(reasons, rows if ids is None else ids, self.layout.sources, classes)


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


def _check_scales(given: Predictions, layout: Layout) -> None:
    declared, bare = given.scale, {}
    for name, trained in zip(layout.sources, layout.scales, strict=True):
        if trained == "own" and name in declared:
            raise InputError(
                f'"{name}" is given as {declared[name]}, but the fit took it on a scale of its '
                "own. Give it as in training, without a scale."
            )
        if trained in ("logits", "ranks") and name not in declared:
            bare[name] = trained
    if bare:
        scale = next(iter(bare.values()))
        warnings.warn(
            f"{quoted(bare)} gave {scale} in training, but these scores name no scale and are "
            f'taken as probabilities. Say which they are: Predictions(scores, scale="{scale}"), '
            'or scale="probabilities".',
            FusewiseWarning,
            stacklevel=4,
        )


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
