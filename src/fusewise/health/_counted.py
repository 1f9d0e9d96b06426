"""New rows, counted in the cells of training so that the two can be compared."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fusewise.health._cells import (
    count_cells,
    count_levels,
    fit_edges,
    in_bars,
    in_bins,
    tally,
    to_cells,
)
from fusewise.health._health import Figures
from fusewise.health._performance import Performance, is_miscalibrated, is_worse, performance
from fusewise.health._shift import has_moved_far, stability
from fusewise.health._summary import FEWEST_ROWS, Summary, drawn_by_weight, rows_worth, with_result
from fusewise.runtime._arrays import Bools, Floats, Ints

_SKILL_LEFT = 0.4


class NewRate(NamedTuple):
    """By class: its share in training, the one set since, and the factor on its probability."""

    old: Floats
    new: Floats
    factors: Floats


@dataclass(frozen=True)
class Rows:
    """Rows drawn from the `n_rows` to be checked. `given` holds scores as the user knows them."""

    n_rows: int
    places: Ints
    given: Floats
    refused: Bools  # the sources that left [0, 1], where the model needs probabilities
    scores: Floats
    proba: Floats
    y: Ints | None
    are_amounts: bool = False
    are_picked: bool = False  # by their scores, which keeps their calibration but not their loss
    new_rate: NewRate | None = None


@dataclass(frozen=True)
class Counted:
    """Columns are the sources and then the result."""

    summary: Summary | None
    rows: Rows
    positive: int

    def __len__(self) -> int:
        return len(self.rows.scores)

    @property
    def can_judge(self) -> bool:
        return self.summary is not None and len(self) >= FEWEST_ROWS

    @cached_property
    def reference(self) -> Summary:
        """Of the ways to count training, that which these rows are most like."""
        assert self.summary
        return min(self.summary.references, key=lambda then: self._stability(then, -1)[0])

    def is_judged(self, k: int) -> bool:
        if self.summary is None or self._tallies[0][k].sum() < FEWEST_ROWS:
            return False
        return k == len(self.summary.judged) or bool(self.summary.judged[k])

    def stability(self, k: int) -> tuple[float, bool]:
        return self._stability(self.reference, k)

    @cached_property
    def has_result_moved(self) -> bool:
        """Whether the result has shifted, and by enough to change decisions."""
        if (rate := self.rows.new_rate) is not None:  # which is a shift that was foreseen
            return stability(rate.new * len(self), self.rows.proba.sum(axis=0))[1]
        then, (counts, sums, _) = self.reference, self._tallies
        before, after = then.counts[-1], counts[-1]
        if not self.stability(-1)[1]:
            return False
        if self._n_classes > 2:
            favoured = (in_bars(each, self._n_classes) for each in (before, after))
            if stability(*favoured)[1]:
                return True
        return has_moved_far(before, then.centres[-1], after, sums[-1] / np.maximum(after, 1))

    @cached_property
    def in_old_mix(self) -> "Counted":
        """The rows whose loss compares with training's, since loss depends on the base rate.

        Under a new one they are drawn in the old mix of classes, with the answers of before.
        """
        rows, rate, y = self.rows, self.rows.new_rate, self.rows.y
        if rate is None or y is None:
            return self
        weight = rate.old[y] / np.bincount(y)[y] + 1e-12
        drawn = drawn_by_weight(weight, rows_worth(weight))
        support = rows.proba[drawn] / rate.factors
        proba = support / support.sum(axis=1, keepdims=True)
        return replace(self, rows=replace(rows, scores=rows.scores[drawn], proba=proba, y=y[drawn]))

    def result_failure(self) -> str | None:
        """What the labels hold against the result, however training is counted."""
        assert self.summary
        causes = [self._failure(then) for then in self.summary.references]
        return causes[0] if all(causes) else None

    def kept_skill(self, k: int) -> bool | None:
        """Whether a source still goes with the labels; None where that cannot be told."""
        share = self._share_of_skill(k)
        return None if share is None else share > _SKILL_LEFT

    def is_contrary(self, k: int) -> bool:
        """Whether a source clearly goes against the labels."""
        share = self._share_of_skill(k)
        return share is not None and share < -_SKILL_LEFT and not self.rows.are_picked

    def _share_of_skill(self, k: int) -> float | None:
        then, now = self.reference.skill, self._tallies[2]
        if then is None or now is None or abs(then[k]) * np.sqrt(self._tallies[0][k].sum()) < 5:
            return None
        return float(now.skill[k] / then[k])

    def then(self, k: int) -> Figures | None:
        if self.summary is None:
            return None
        old = self.reference if len(self) else self.summary
        return self._figures(k, old.rows, old.counts[k], old.counts[k] * old.centres[k], old)

    def now(self, k: int) -> Figures:
        counts, sums, found = self._tallies
        return self._figures(k, len(self), counts[k], sums[k], found)

    @property
    def _n_classes(self) -> int:
        return self.rows.scores.shape[2]

    @cached_property
    def _tallies(self) -> tuple[Floats, Floats, Performance | None]:
        columns, y = with_result(self.rows.scores, self.rows.proba), self.rows.y
        edges = self.summary.edges if self.summary else fit_edges(columns, self.positive)
        cells, n_cells = to_cells(columns, edges, self.positive), count_cells(self._n_classes)
        labelled = None if y is None else performance(columns, cells, y, n_cells, self.positive)
        return tally(cells, n_cells), tally(cells, n_cells, cells.lead), labelled

    def _stability(self, then: Summary, k: int) -> tuple[float, bool]:
        def with_absent(counts: Floats, n_rows: int) -> Floats:
            return np.append(in_bins(counts, self._n_classes), max(n_rows - counts.sum(), 0))

        now = with_absent(self._tallies[0][k], len(self))
        return stability(with_absent(then.counts[k], then.rows), now)

    def _is_worse(self, then: Summary) -> bool:
        now, y = self._tallies[2], self.rows.y
        if now is None or y is None or then.loss is None or then.skill is None:
            return False
        before = Performance(then.hits, then.loss, then.skill)
        return not self.rows.are_picked and is_worse(before, now, self.rows.proba, y, then.rows)

    def _failure(self, then: Summary) -> str | None:
        proba, y = self.rows.proba, self.rows.y
        if y is None:
            return None
        if self.in_old_mix._is_worse(then):
            return "worse"
        if then.hits is None or self._n_classes > 2:
            return None
        gap = (then.hits[-1].sum() - then.counts[-1] @ then.centres[-1]) / then.rows
        is_off = is_miscalibrated(proba[:, self.positive], y == self.positive, gap, then.rows)
        return "miscalibrated" if is_off else None

    def _figures(
        self, k: int, n_rows: int, counts: Floats, sums: Floats, found: Performance | Summary | None
    ) -> Figures:
        absent = round(max(1 - float(counts.sum()) / n_rows, 0.0), 12)
        figures = Figures(absent, tuple((in_bars(counts, self._n_classes) / n_rows).tolist()))
        if found is None or found.loss is None or not counts.any():
            return figures
        if found.hits is None:
            return replace(figures, rmse=float(found.loss[k]))
        if ((sums < 0) | (sums > counts + 1e-6)).any():
            return figures  # scores on another scale have no log loss
        n_levels = count_levels(self._n_classes)
        rows, said, hits = (
            in_bins(by_cell.reshape(-1, n_levels).sum(axis=0), self._n_classes)
            for by_cell in (counts, sums, found.hits[k])
        )
        return replace(
            figures,
            log_loss=float(found.loss[k]),
            calibration_error=float(np.abs(said - hits).sum() / rows.sum()),
            said=tuple((said[rows > 0] / rows[rows > 0]).tolist()),
            happened=tuple((hits[rows > 0] / rows[rows > 0]).tolist()),
        )
