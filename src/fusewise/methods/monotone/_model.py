"""The fitted forms of monotone fusion. Of two classes only the positive one is scored."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from fusewise.core._abilities import Reweighable
from fusewise.core._explanation import Reason
from fusewise.core._model import Ability
from fusewise.core._table import register
from fusewise.methods.monotone._bags import LEAST_SUPPORT, Bag, bag_proba, mixed
from fusewise.methods.monotone._blend import Blend
from fusewise.methods.monotone._reasons import Cases, way_out
from fusewise.order._boundary import Boundary, squash
from fusewise.order._rising import rising_shares
from fusewise.runtime._arrays import Floats, Ints, Labels, Shaped
from fusewise.runtime._threads import row_runs

_SCORES_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Monotone(Reweighable):
    scored: Annotated[Ints, Shaped("scored", 0, "classes")]
    prior: Annotated[Floats, Shaped("classes", 0, 1)]
    cases: Cases
    bounded: bool = True  # whether the scores are probabilities

    def __post_init__(self) -> None:
        n_classes = len(self.prior)
        if not len(self.scored) == len(set(self.scored)) == n_classes - (n_classes == 2):
            raise ValueError("the scored classes do not fit the classes")
        if self.bounded and (np.abs(self.cases.scores - 0.5) > 0.5).any():
            raise ValueError("the kept cases are not probabilities")

    def of_scored(self, scores: Floats, factors: Floats) -> Floats:
        """From sources × scored classes × rows to scored classes × rows.

        The `factors`, as scored classes × 1, multiply the supports of more than two classes.
        """
        raise NotImplementedError

    def predict(self, scores: Floats) -> Floats:
        return self.predict_reweighed(scores, np.ones(len(self.prior)))

    def _able(self, ability: type[Ability]) -> Ability | None:
        is_safe_outside = ability is Reweighable and len(self.prior) == 2
        return None if is_safe_outside else super()._able(ability)

    def predict_reweighed(self, scores: Floats, factors: Floats) -> Floats:
        proba, scored = np.empty((len(scores), scores.shape[2])), self.scored
        at_once = max(1, _SCORES_AT_ONCE // (scores.shape[1] * len(scored)))
        for rows in row_runs(len(scores), at_once):
            part = scores[rows, :, scored].transpose(1, 2, 0)
            proba[rows, scored] = self.of_scored(part, factors[scored, None]).T
        if len(scored) == 1:
            proba[:, 1 - scored[0]] = 1 - proba[:, scored[0]]
        silent = self.prior * factors
        if np.ptp(factors):
            silent /= silent.sum()
        proba[np.isnan(scores[:, :, 0]).all(axis=1)] = silent
        return proba

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        is_binary = len(classes) == 2
        about = self.scored.repeat(len(scores)) if is_binary else self.predict(scores).argmax(1)
        return {
            **self.cases.around(self.predict, scores, about, classes),
            **way_out(self.predict, scores, classes, self.bounded),
        }


@register("monotone.exact")
@dataclass(frozen=True, eq=False, kw_only=True)
class Exact(Monotone):
    """A boundary for each scored class, and the training rows that they overrule."""

    boundaries: tuple[Boundary, ...]
    overruled: Annotated[Ints, Shaped("overruled", 0)]
    non_monotonicity: Annotated[float, Shaped("", 0, 1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.boundaries) != len(self.scored):
            raise ValueError("the boundaries do not fit the classes")

    def of_scored(self, scores: Floats, factors: Floats) -> Floats:
        margins = [each.margin(scores[:, code].T) for code, each in enumerate(self.boundaries)]
        support = squash(np.array(margins))
        return rising_shares(np.maximum(support * factors, 1e-300)) if len(support) > 1 else support


@register("monotone.isotonic")
@dataclass(frozen=True, eq=False, kw_only=True)
class Isotonic(Monotone):
    """A smooth blend, and bagged isotonic fits that have `share` of the say."""

    blend: Blend
    bags: list[Bag]
    widen: Annotated[float, Shaped("", 0, 1)]
    share: Annotated[float, Shaped("", 0, 1)]
    least_support: Annotated[float, Shaped("", 1e-300, 1)] = LEAST_SUPPORT

    def __post_init__(self) -> None:
        super().__post_init__()
        width = 1 if self.widen == 1 else len(self.blend.weights)
        fits = all(len(fit.points) and fit.points.shape[1] == width for b in self.bags for fit in b)
        if not fits or {len(bag) for bag in self.bags} != {len(self.scored)}:
            raise ValueError("the isotonic fits do not fit the sources and classes")

    def of_scored(self, scores: Floats, factors: Floats) -> Floats:
        log_odds = self.blend.log_odds(scores)
        points = self.blend.widened(log_odds, self.widen)
        isotonic = bag_proba(self.bags, points, self.least_support, factors)
        return mixed(self.blend.proba(log_odds, factors), isotonic, self.share)
