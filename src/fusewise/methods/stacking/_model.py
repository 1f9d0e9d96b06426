"""A softmax over features of the sources' probabilities."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from fusewise.core._abilities import Additive, Traceable
from fusewise.core._explanation import Reason
from fusewise.core._table import register
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels, Shaped
from fusewise.runtime._numerics import softmax
from fusewise.runtime._tensor import Tensor, log, where
from fusewise.runtime._tensor import softmax as traced_softmax
from fusewise.runtime._threads import runs_in_cache


@dataclass(frozen=True)
class Term:
    """A kind of feature: p itself, log(p + softening), or that less log(p + against).

    Its weights are "shared" by the classes or each class's "own". Read "across" classes, it is
    averaged over the sources, and each class weighs that of every class.
    """

    role: Literal["shared", "own", "across"]
    softening: Annotated[float, Shaped("", 1e-300, 1)] | None = None
    against: Annotated[float, Shaped("", 1e-300, 1)] | None = None

    def of(self, p: Floats) -> Floats:
        if self.softening is None:
            return p
        soft = p + self.softening
        return np.log(soft if self.against is None else soft / (p + self.against))

    def trace(self, p: Tensor) -> Tensor:
        if self.softening is None:
            return p
        soft = p + self.softening
        return log(soft if self.against is None else soft / (p + self.against))


@register("stacking")
@dataclass(frozen=True, eq=False)
class Stack(Additive, Traceable):
    """For each class, the weights of the `selected` sources' features, and last an offset.

    A stack of one source gives the `prior` where that source is absent.
    """

    selected: Annotated[Ints, Shaped("used", 0, "sources")]
    known: Annotated[Bools, Shaped("used classes")]
    terms: tuple[Term, ...]
    weights: Annotated[Floats, Shaped("classes features", -1e6, 1e6)]
    prior: Annotated[Floats, Shaped("classes", 0, 1)]
    # The mean training scores, against which points count. Without them the prior serves.
    usual: Annotated[Floats, Shaped("used classes", 0, 1 + 1e-9)] | None = None

    def __post_init__(self) -> None:
        width = len(columns(self.terms, *self.known.shape)[0])
        if (
            width != self.weights.shape[1]
            or not len(self.known)
            or not self.known.any(axis=1).all()
        ):
            raise ValueError("the stack's weights do not fit its terms")

    def predict(self, scores: Floats) -> Floats:
        proba = np.empty((len(scores), scores.shape[2]))
        for rows in runs_in_cache(len(scores), self.weights.size):
            proba[rows] = softmax(self._logits(scores[rows]).T, axis=0).T
        if len(self.selected) == 1:
            proba[np.isnan(scores[:, self.selected[0], 0])] = self.prior
        return proba

    def trace(self, scores: Tensor, present: Tensor) -> Tensor:
        proba = traced_softmax(
            (self.weights[:, -1] + self._by_source(scores[self.selected]).sum()).named("logit")
        )
        if len(self.selected) == 1:
            return where(present[self.selected[0]] > 0, proba, self.prior)
        return proba

    def traced_points(self, scores: Tensor, present: Tensor) -> Tensor:
        usual = np.broadcast_to(self.prior if self.usual is None else self.usual, self.known.shape)
        points = self._by_source(scores[self.selected]) - self._by_source(usual)
        return (points * present[self.selected] @ np.eye(scores.shape[0])[self.selected]).T

    def _by_source(self, used: Any) -> Any:
        """Classes × the `used` sources: their parts of one row's logits, as tensors or an array."""
        known, start, total = self.known.T * 1.0, 0, 0.0
        n_classes, n_used = known.shape
        for term in self.terms:
            values = term.trace(used.T) if isinstance(used, Tensor) else term.of(used.T)
            width = n_classes if term.role == "across" else n_used
            weights = self.weights[:, start : start + width]
            if term.role == "across":
                total = total + ((values - values.sum(0) / n_classes).T @ (weights.T / n_used)).T
            else:
                values = known * values + (1 - known) * ((known * values).sum(0) / known.sum(0))
                total = total + weights * values
            start += width
        return total

    def _reasons(self, scores: Floats, classes: Labels) -> dict[str, Reason]:
        parts, source = self._parts(scores), columns(self.terms, *self.known.shape)[0]
        pulls = np.zeros_like(scores)
        for place, selected in enumerate(self.selected):
            pulls[:, selected] = parts[source == place].sum(axis=0).T
        pulls = np.nan_to_num(pulls - pulls.mean(axis=2, keepdims=True))
        meaning = "how far each source's own terms move each class's log probability"
        return {"pull": Reason(pulls, meaning, ("source", "class"))}

    def points(self, scores: Floats) -> tuple[Floats, Floats]:
        usual = np.zeros((1, *scores.shape[1:]))
        usual[0, self.selected] = self.prior if self.usual is None else self.usual
        # No term mixes sources, so each can be moved alone from its usual scores to its own.
        base, points = self._logits(usual), np.zeros(scores.shape)
        for source in self.selected:
            moved = np.where(np.arange(scores.shape[1])[:, None] == source, scores, usual)
            points[:, source] = self._logits(moved) - base
        is_silent = np.isnan(points).any(axis=1)
        return np.nan_to_num(points), np.where(is_silent, np.log(self.prior.clip(1e-300)), base)

    def _logits(self, scores: Floats) -> Floats:
        # Summed feature by feature. BLAS's rounding depends on where a row stands among others.
        return self._parts(scores).sum(axis=0).T

    def _parts(self, scores: Floats) -> Floats:
        parts = features(scores.take(self.selected, axis=1), self.known, self.terms)
        parts *= self.weights.T[:, :, None]
        return parts


def columns(terms: tuple[Term, ...], n_sources: int, n_classes: int) -> tuple[Ints, Ints, Ints]:
    """Each feature's source and term, one past the last for none, and its weight's places."""
    source, number, shared = [], [], []
    for place, term in enumerate(terms):
        sources = [n_sources] * n_classes if term.role == "across" else list(range(n_sources))
        source += sources
        number += [place] * len(sources)
        shared += [term.role == "shared"] * len(sources)
    is_own = ~np.array([*shared, False])
    counts = np.where(is_own, n_classes, 1)
    places = np.cumsum(counts) - counts + is_own * np.arange(n_classes)[:, None]
    return np.array([*source, n_sources]), np.array([*number, len(terms)]), places


def features(scores: Floats, known: Bools, terms: tuple[Term, ...]) -> Floats:
    """Features × classes × rows. A class that a source does not know gets its row's mean."""
    layout = np.ascontiguousarray(scores.transpose(1, 2, 0))
    n_classes, n_rows = layout.shape[1:]
    parts = []
    for term in terms:
        values = term.of(layout)
        if term.role == "across":
            values = values.mean(axis=0)
            values = values - sum(values) / n_classes
            values = np.broadcast_to(values[:, None], (n_classes, n_classes, n_rows))
        elif not known.all():
            speaks = known[:, :, None]
            means = sum((values * speaks).swapaxes(0, 1)) / speaks.sum(axis=1)
            values = np.where(speaks, values, means[:, None])
        parts.append(values)
    parts.append(np.ones((1, n_classes, n_rows), layout.dtype))
    return np.concatenate(
        parts, out=np.empty((sum(map(len, parts)), n_classes, n_rows), layout.dtype)
    )
