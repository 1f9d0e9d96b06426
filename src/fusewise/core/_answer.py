"""`Answer`: all that a fusion says of some rows. Each part is worked out when it is asked for."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fusewise.belief._intervals import Masses
from fusewise.core._abilities import Additive, Bracketing, Evidential, Graded, Ranged
from fusewise.core._explanation import Explanation, Reason
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Floats, Labels
from fusewise.runtime._errors import InputError
from fusewise.tasks._table import require_feature

if TYPE_CHECKING:
    from fusewise.core._fusion import Fusion

_MOST_VOTES_EXPLAINED = 30_000_000  # items × sources


@dataclass(frozen=True, eq=False)
class Answer:
    """`scores` are checked and on the model's scale, or are arranged `Votes`."""

    fusion: "Fusion"
    scores: Any
    context: Floats | None = None
    ids: Labels | None = None

    @cached_property
    def values(self) -> Floats:
        """Rows × columns: probabilities of classes or labels, a grade's score, or an amount."""
        return self.fusion.values(self.scores, self.context)

    @cached_property
    def decided(self) -> np.ndarray:
        """In the form of the truth, under any threshold."""
        return self.fusion.decided(self.values)

    @property
    def prediction(self) -> Labels:
        """The decisions as the user spells them."""
        return self.fusion.task.spelled(self.decided)

    @cached_property
    def proba(self) -> Floats:
        """Rows × the task's `names`."""
        graded = self.fusion.model._able(Graded)
        return self.values if graded is None else graded.proba(self.fusion.inputs(self.scores))

    @property
    def as_source(self) -> Floats:
        """In the form of one source's scores."""
        return self.proba if len(self.fusion.layout.classes) > 1 else self.values

    def masses(self, option: str = "predict_mass") -> Masses:
        return self.fusion.require(Evidential, option).masses(self.scores)

    def interval(self, coverage: Any, option: str = "An interval") -> Floats:
        require_feature(self.fusion.task, "intervals", option)
        model = self.fusion.model._able(Bracketing)
        assert model is not None
        return model.interval(self.fusion.inputs(self.scores), coverage)

    def points(self, option: str = "points") -> tuple[Floats, Floats]:
        """By source, and the rest, which add up to what the task's `points_meaning` says."""
        fusion = self.fusion
        points, base = fusion.require(Additive, option).points(fusion.inputs(self.scores))
        if fusion.used is not None:
            of_used, points = points, np.zeros((*self.scores.shape[:2], *points.shape[2:]))
            points[:, fusion.used] = of_used
        if fusion.aim is not None:
            fitted = fusion.fitted(self.scores, self.context)
            points, base = fusion.aim.points(fusion.task, fitted, self.scores, points)
        if fusion.new_prior is not None:
            base = base + np.log(fusion.new_prior.factors)
        points, base = fusion.task.contrast(points, base, self.values)
        if fusion.left_out is not None:  # a failed source is no reason for or against anyone
            base = base + points[:, fusion.left_out].sum(axis=1)
            points[:, fusion.left_out] = 0
        return points, base

    def explanation(self) -> Explanation:
        task, n_rows = self.fusion.task, len(self.scores)
        if n_rows == 0:
            raise InputError("There are no rows to explain. Give at least one.")
        names, sources = np.array(task.names), list(task.layout.sources)
        reasons = self._outcome()
        if len(names):
            meaning = f"the fused probability of each {task.noun}"
            reasons["probability"] = Reason(self.proba, meaning, ("class",))
        if isinstance(self.scores, Votes):
            sources, of_sources = self._reasons_of_votes(names)
        else:
            of_sources = self._reasons_of_scores(names)
        ids = np.arange(n_rows) if self.ids is None else self.ids
        return Explanation(reasons | of_sources, ids, sources, names)

    def _outcome(self) -> dict[str, Reason]:
        """The reasons for classes are those of the likeliest, which a threshold may overrule."""
        task, cut = self.fusion.task, self.fusion.cut
        if not task.has_rivals:
            by: Any = ("class",) if self.prediction.ndim == 2 else ()
            return {"prediction": Reason(self.prediction, f"the predicted {task.noun}", by)}
        likeliest = task.spelled(self.values.argmax(axis=1))
        reasons = {"prediction": Reason(likeliest, "the most probable class")}
        if cut.threshold is not None or cut.boosts is not None:
            reasons["decision"] = Reason(self.prediction, "the class under the threshold")
        return reasons

    def _reasons_of_scores(self, names: Labels) -> dict[str, Reason]:
        fusion, reasons = self.fusion, {"score": self._shown_scores()}
        if fusion.model._able(Graded) is not None:
            meaning = "the blended score, from which the grade follows"
            reasons["blended"] = Reason(self.values[:, 0], meaning)
        if fusion.able(Additive) is not None:
            (points, base), total = self.points(), fusion.task.points_meaning
            by: Any = ("class",) if base.ndim == 2 else ()
            meaning = f"what each source adds to {total}, against an average case"
            reasons["points"] = Reason(points, meaning, ("source", *by))
            reasons["base_points"] = Reason(base, f"{total} before any source's points", by)
        if (ranged := fusion.able(Ranged)) is not None:
            meaning = "whether the score lies beyond those in training, and counts as the nearest"
            reasons["beyond_range"] = Reason(ranged.beyond_range(self.scores), meaning, ("source",))
        if fusion.aim is not None and fusion.task.has_chances:
            meaning = "the probabilities before they are aimed at the metric"
            fitted = fusion.fitted(self.scores, self.context)
            reasons["unaimed"] = Reason(fitted, meaning, ("class",))
        return reasons | fusion.model._reasons(fusion.inputs(self.scores), names)

    def _shown_scores(self) -> Reason:
        fusion, meaning = self.fusion, "each source's score"
        values = fusion.task.values(self.scores)
        if fusion.takes.raw or values.shape[2] == 1:
            shown = values[:, :, min(fusion.layout.positive, values.shape[2] - 1)]
        elif fusion.task.has_rivals:
            shown = values[np.arange(len(values)), :, self.values.argmax(axis=1)]
            meaning += " for the prediction"
            if fusion.maps:
                meaning += ", as the model takes it"
        else:
            return Reason(values, meaning, ("source", "class"))
        return Reason(shown, meaning, ("source",))

    def _reasons_of_votes(self, classes: Labels) -> tuple[list[str], dict[str, Reason]]:
        """The sources that cast any of these votes, and their reasons."""
        votes = self.scores
        n_items, n_sources, _ = votes.shape
        if n_items * n_sources > _MOST_VOTES_EXPLAINED:
            raise InputError(
                f"There are {n_items:,} items × {n_sources:,} sources to explain. Give at most "
                f"{_MOST_VOTES_EXPLAINED // n_sources:,} items, as with votes.take(rows)."
            )
        voters = np.unique(votes.source)
        reasons = {
            name: reason._replace(values=reason.values[:, voters])
            for name, reason in self.fusion.model._reasons(votes, classes).items()
        }
        return [votes.sources[voter] for voter in voters], reasons
