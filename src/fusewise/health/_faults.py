"""Which sources have failed in a batch of rows, and how.

Each source is held against what the others foretell for it, never against training alone: a new
mix of classes moves them all together. A fault must be both large and beyond chance.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fusewise.health._cells import commonest, count_groups, is_hard, spread, to_cells
from fusewise.health._kinds import Agreement, Kinds, agreement, posterior, present_mix
from fusewise.health._mirror import mirrored_together
from fusewise.health._shift import stability
from fusewise.health._summary import FEWEST_ROWS, Summary
from fusewise.runtime._arrays import Floats, Ints

Cause = Literal[
    "absent",
    "stuck",
    "filled",
    "coded",
    "hard",
    "shrunk",
    "beyond",
    "logged",
    "unlogged",
    "units",
    "recalibrated",
    "moved",
    "reversed",
    "mirrored",
    "swapped",
    "contrary",
    "unrelated",
    "weaker",
    "slow",
]

_LEFT = 0.4  # a source that keeps less than this share of its agreement or spread has failed
_WEAKER = 0.6  # and one that keeps less than this is worth a word
_ERRORS = 3.0  # standard errors, beyond which a difference is not chance
_LEAST_AGREEMENT = 0.02  # in nats a row; refitting a model can undo less
_FILLED = 0.15  # the share of rows from which one value may stand for missing ones
_FILLED_EXTREME = 0.02  # likewise, for a value as far out as -1 or 9999 among prices
_SEGMENT = 0.8  # rows chosen by a score reach at most this share of what as many others would
_DRIFT = 0.5  # of a source's spread, by which its mean may move as it is refitted
_MORE_TIES = 4.0  # a refitted model has one value where its folds had several
_MANY_ROWS = 1000  # of training, from which optimism is well measured
_SAME_MIX = 1.2  # the mean growth of the kinds, up to which rows are mixed as in training
_CLEAR_LEAD = 2.0  # the log odds by which one culprit must beat another


class Finding(NamedTuple):
    cause: Cause
    sure: bool = True  # or else the fault may be another source's


def find_faults(
    summary: Summary, scores: Floats, positive: int, known: dict[int, Finding]
) -> dict[int, Finding]:
    """By source. Faults that show in a source itself come first, so that it accuses no other."""
    batch = _Batch(summary, scores, positive)
    found = {k: Finding("absent") for k in range(scores.shape[1]) if batch.is_gone(k)} | known
    enough = summary.judged & (batch.cells.present.sum(axis=0) >= FEWEST_ROWS)
    trusted = [k for k in np.flatnonzero(enough).tolist() if k not in found]
    mirrored = mirrored_together(summary, scores, batch.cells, positive, trusted)
    found |= dict.fromkeys(mirrored, Finding("mirrored"))
    trusted = [k for k in trusted if k not in mirrored]
    outvoted: list[int] = []
    while views := batch.views(trusted):
        new = {k: Finding(cause) for k, view in views.items() if (cause := view.plain_fault())}
        if not new:
            culprits = _culprits(batch, views)
            if not culprits:
                causes = {k: view.lesser_fault() for k, view in views.items()}
                return found | {k: Finding(cause) for k, cause in causes.items() if cause}
            new = {k: Finding(views[k].quarrel(), len(culprits) == 1) for k in culprits}
            if len(culprits) == len(trusted):  # no two agree, so those outvoted may have been right
                found |= {k: found[k]._replace(sure=False) for k in outvoted}
            outvoted += culprits
        found |= new
        trusted = [k for k in trusted if k not in new]
    return found


def _culprits(batch: "_Batch", views: dict[int, "_View"]) -> list[int]:
    """The source whose failure best explains the disagreement, and any that do as well."""
    accused = [k for k, view in views.items() if len(views) > 1 and view.is_at_odds]
    if not accused or len(views) == 2:
        return list(views) if accused else []
    first = max(accused, key=lambda k: views[k].surprise)
    culprits = [first]
    for rival in accused:
        if rival != first and views[rival].surprise > views[first].surprise - _CLEAR_LEAD:
            alone = batch.views([k for k in views if k != rival])[first]
            if not alone.is_at_odds:
                culprits.append(rival)
    return culprits


def too_few(found: float, expected: float, share: float) -> bool:
    """Whether a count is under this share of the expected one, and not by chance."""
    deviance = 2 * (expected - found + found * np.log((found + 1e-9) / (expected + 1e-9)))
    return bool(found < share * expected and deviance > (_ERRORS + 1) ** 2)


def _with_class_shares(scores: Floats, wanted: Floats) -> Floats:
    """Rows × classes, with each class's odds scaled until the classes have these shares."""
    scores = np.maximum(scores, 1e-12)
    for _ in range(10):
        scores = scores * ((wanted + 0.5) / scores.sum(axis=0))
        scores /= scores.sum(axis=1, keepdims=True)
    return scores


class _Batch:
    def __init__(self, summary: Summary, scores: Floats, positive: int) -> None:
        self.summary, self.scores, self.positive = summary, scores, positive
        self.cells = to_cells(scores, summary.edges, positive)
        self.kinds = Kinds.from_counts(summary.by_kind)
        self.evidence = self.kinds.evidence(self.cells)

    @cached_property
    def narrowed(self) -> Floats:
        """By source, the spread of its leads as a share of that in training."""
        leads = zip(self.cells.lead.T, self.cells.present.T, strict=True)
        now = [lead[present].std() if present.any() else 0 for lead, present in leads]
        then = map(spread, self.summary.counts[:-1], self.summary.centres)
        return (np.array(now) + 1e-12) / (np.array(list(then)) + 1e-12)

    @cached_property
    def drift(self) -> Floats:
        """By source, how far its mean lead is from that in training, in training's spreads."""
        counts, centres = self.summary.counts[:-1], self.summary.centres[:-1]
        then = (counts * centres).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
        now = np.nansum(self.cells.lead, axis=0) / np.maximum(self.cells.present.sum(axis=0), 1)
        return np.abs(now - then) / (np.array(list(map(spread, counts, centres))) + 1e-12)

    def is_gone(self, source: int) -> bool:
        present = self.cells.present[:, source]
        return too_few(present.sum(), (1 - self.summary.absent[source]) * len(present), _WEAKER)

    def views(self, trusted: list[int]) -> dict[int, "_View"]:
        total = self.evidence[trusted].sum(axis=0)
        mix = present_mix(total, self.kinds.mix)
        views = {}
        for k in trusted:
            others = (total - self.evidence[k]).compress(self.cells.present[:, k], axis=1)
            views[k] = _View(self, k, posterior(others, mix), [j for j in trusted if j != k])
        return views


@dataclass(frozen=True)
class _View:
    """One source in the rows that have it, with their kinds as the other sources see them."""

    batch: _Batch
    source: int
    kinds: Floats
    others: list[int]

    def plain_fault(self) -> Cause | None:
        if self._stuck():
            return "stuck"
        summary, lead = self.batch.summary, self._lead
        soft = self._expected @ (1 - summary.hard[self.source])
        if too_few((~is_hard(lead)).sum(), soft, 0.02):
            return "hard"
        if self._filled():
            return "filled"
        if self._mirrored():
            return "reversed"
        return "shrunk" if self._shrunk() and not self._is_a_segment else None

    def quarrel(self) -> Cause:
        if self._mended():
            return "reversed" if self.batch.scores.shape[2] == 2 else "swapped"
        if self._keeps_its_order():
            return "recalibrated"
        return "unrelated" if self.lost else "moved"

    def lesser_fault(self) -> Cause | None:
        """Of a source that still agrees with the others."""
        has_witnesses = len(self.others) > 1
        if has_witnesses and (self.weaker or self._moves_alone()) and self._keeps_its_order():
            return "recalibrated"
        return "weaker" if self.weaker else None

    @property
    def is_at_odds(self) -> bool:
        return self.lost or self.moved or self._swaps_a_few()

    @property
    def lost(self) -> bool:
        return self._keeps_under(_LEFT)

    @property
    def weaker(self) -> bool:
        return self._keeps_under(_WEAKER)

    @property
    def moved(self) -> bool:
        """Whether its mean is further from the one foretold than its scores spread."""
        gap = abs(
            self._centres[self._cell].mean() - np.average(self._centres, weights=self._expected)
        )
        width = spread(self.batch.summary.counts[self.source], self._centres)
        is_far = gap > max(width, spread(self._expected, self._centres)) + 1e-9
        return bool(is_far) and not self._is_a_segment

    @property
    def surprise(self) -> float:
        return self._agreement.surprise

    def _keeps_under(self, share: float) -> bool:
        found, promised = self._agreement.found, self._promised
        limit = min(share * promised, promised - _ERRORS * self._agreement.error)
        return promised > _LEAST_AGREEMENT and found < limit and not self._is_a_segment

    @cached_property
    def _is_a_segment(self) -> bool:
        """Whether the rows may have been chosen by this source's score, as subprime ones are.

        It then narrows, and says little within them. But the others are where it foretells.
        """
        counts = self.batch.summary.counts[self.source]
        shares = counts / counts.sum()
        by_chance = shares @ (1 - (1 - shares) ** len(self._cell))
        if not self.others or shares[np.unique(self._cell)].sum() > _SEGMENT * by_chance:
            return False
        support, error = self._support()
        return support > max(_ERRORS * error, _LEFT * self._promised)

    def _moves_alone(self) -> bool:
        """Whether its mean has moved far, to a mix of rows that the others do not see."""
        drift = self.batch.drift
        if drift[self.source] < max(_DRIFT, drift[self.others].max() / _LEFT):
            return False
        support, error = self._support()
        return support < -_ERRORS * error

    def _support(self) -> tuple[float, float]:
        """How much likelier the others' cells are in the mix of rows that this source sees, than in
        that of training: the mean in nats, and its standard error."""
        batch, rows = self.batch, self.batch.cells.present[:, self.source]
        others = posterior(batch.evidence[self.others].sum(axis=0)[:, rows], batch.kinds.mix)
        alone = posterior(batch.evidence[self.source][:, rows], batch.kinds.mix)
        gains = np.log((alone.mean(axis=1) / batch.kinds.mix) @ others)
        return float(gains.mean()), float(gains.std() / np.sqrt(len(gains)))

    def _stuck(self) -> bool:
        # Hard labels of many classes have one lead too, but in several cells.
        n_rows, by_cell = len(self._cell), np.bincount(self._cell)
        if by_cell[cell := by_cell.argmax()] < 0.9 * n_rows:
            return False
        copies = commonest(self._lead)[1]
        same = self._expected[cell] * np.sqrt(self.batch.summary.ties[self.source, cell])
        return too_few(n_rows - copies, n_rows - same, 0.05)

    def _filled(self) -> bool:
        """Whether one value is far commoner than any was, in rows that otherwise differ."""
        if not self.others:
            return False
        value, copies = commonest(self._lead)
        low, high = self.batch.summary.edges[self.source, [0, -1]]
        is_extreme = self.batch.scores.shape[2] == 2 and not low <= value <= high
        share = _FILLED_EXTREME if is_extreme else _FILLED
        alike = self._expected * np.sqrt(self.batch.summary.ties[self.source])
        expected = alike.reshape(count_groups(self.batch.scores.shape[2]), -1).sum(axis=0).max()
        if copies < max(share * len(self._cell), _MORE_TIES * expected, FEWEST_ROWS / 2):
            return False
        # A value that the others see coming, such as a tree's large leaf, is a real answer.
        same = self._lead == value
        chance = self._foretold[self._cell[same.argmax()]]
        if same.all() or chance[same].mean() > 2 * chance[~same].mean():
            return False
        leads = self.batch.cells.lead
        beside = leads[leads[:, self.source] == value].T[self.others]
        return bool(np.median([commonest(lead)[1] for lead in beside]) < copies / 2)

    def _shrunk(self) -> bool:
        """Whether it alone has narrowed, and never goes where the others often expect it."""
        narrowed, others = self.batch.narrowed[self.source], self.batch.narrowed[self.others]
        if narrowed >= _LEFT or (self.others and narrowed >= _LEFT * np.median(others)):
            return False
        width = spread(self.batch.summary.counts[self.source], self._centres)
        if self.batch.scores.shape[2] > 2:
            # A source that is always sure, as a tree is, varies in its class and not in its lead.
            width = max(width, float(np.nanstd(self.batch.scores[:, self.source])))
        gaps = np.abs(self._centres - self._centres.clip(self._lead.min(), self._lead.max()))
        chance = (gaps > width / 2) @ self._foretold
        return too_few(0, chance[chance > 0.25].sum(), 1)

    def _mirrored(self) -> bool:
        """Whether its two scores are spread as in training, and agree, only once they are swapped.

        That shows even against weak witnesses, which could not say who is at odds with whom.
        """
        found, error = self._agreement.found, self._agreement.error
        if self.batch.scores.shape[2] > 2 or not self.others or found > -_ERRORS * error:
            return False
        then = self.batch.summary.counts[self.source]
        as_given, swapped = (
            stability(then, np.bincount(cell, minlength=len(then)))[1]
            for cell in (self._cell, self._reordered_cell)
        )
        return as_given and not swapped and self._reordered.found > _ERRORS * error

    def _mended(self) -> bool:
        """Whether another order of its classes brings the agreement back."""
        mended = self._reordered
        return mended.found > max(_WEAKER * self._promised, self._agreement.found, mended.error)

    def _swaps_a_few(self) -> bool:
        """Two of many classes may trade places, and leave most of the agreement standing."""
        order, places = self._best_order, np.arange(self.batch.scores.shape[2])
        if len(order) == 2 or (order == places).all() or (np.sort(order) != places).any():
            return False
        regained = self._reordered.found - self._agreement.found
        return regained > _ERRORS * self._agreement.error and self._mended()

    @cached_property
    def _best_order(self) -> Ints:
        """For each class, the column that goes best with the others' scores of it."""
        if self.batch.scores.shape[2] == 2:
            return np.array([1, 0])
        rows = self.batch.scores[self.batch.cells.present[:, self.source]]
        others = np.nansum(rows[:, self.others], axis=1)
        return ((others - others.mean(axis=0)).T @ rows[:, self.source]).argmax(axis=1)

    @cached_property
    def _reordered(self) -> Agreement:
        return agreement(self._foretold, self._reordered_cell)

    @cached_property
    def _reordered_cell(self) -> Ints:
        batch = self.batch
        scores = batch.scores[batch.cells.present[:, self.source], self.source]
        edges = batch.summary.edges[self.source, None]
        return to_cells(scores[:, None, self._best_order], edges, batch.positive).cell[:, 0]

    def _keeps_its_order(self) -> bool:
        """Whether it agrees again once its scores, in their order, are spread as foretold."""
        scores = self.batch.scores[self.batch.cells.present[:, self.source], self.source]
        expected = self._expected.reshape(count_groups(scores.shape[1]), -1)
        lead, group = self._lead, np.zeros(len(scores), int)
        if len(expected) > 1:
            scores = _with_class_shares(scores, np.resize(expected.sum(axis=1), scores.shape[1]))
            lead, group = scores.max(axis=1), scores.argmax(axis=1) % len(expected)
        ordered, by_level = np.sort(lead), expected.sum(axis=0)
        rank = (np.searchsorted(ordered, lead) + np.searchsorted(ordered, lead, "right")) / 2
        cell = group * len(by_level) + np.searchsorted(by_level.cumsum()[:-1], rank)
        found = agreement(self._foretold, cell).found
        if not self.weaker:
            return self._promised > _LEAST_AGREEMENT and found > _WEAKER * self._promised
        regained = found - self._agreement.found
        return found > _WEAKER * self._promised and regained > _LEFT / 2 * self._promised

    @cached_property
    def _centres(self) -> Floats:
        """A cell that training left empty takes the nearest score seen."""
        summary, k = self.batch.summary, self.source
        edges = np.resize(np.append(summary.edges[k], summary.edges[k, -1]), len(summary.counts[k]))
        return np.where(summary.counts[k] > 0, summary.centres[k], edges)

    @cached_property
    def _lead(self) -> Floats:
        return self.batch.cells.lead[self.batch.cells.present[:, self.source], self.source]

    @cached_property
    def _cell(self) -> Ints:
        return self.batch.cells.cell[self.batch.cells.present[:, self.source], self.source]

    @cached_property
    def _foretold(self) -> Floats:
        return self.batch.kinds.chance[self.source] @ self.kinds

    @cached_property
    def _expected(self) -> Floats:
        """The number of rows foretold for each cell that training filled."""
        filled = self.batch.summary.counts[self.source] > 0
        rows = filled * (self.batch.kinds.chance[self.source] @ self.kinds.sum(axis=1))
        return rows * len(self._cell) / rows.sum()

    @cached_property
    def _agreement(self) -> Agreement:
        return agreement(self._foretold, self._cell)

    @property
    def _promised(self) -> float:
        # The kinds that were rare in training are the least well known, so they overpromise most.
        # A lone witness cannot show that they grew: it may be reversed.
        growth = (self.kinds.mean(axis=1) / self.batch.kinds.mix).mean() if self.others[1:] else 1
        optimism = self.batch.summary.optimism[self.source] * max(float(growth), 1.0)
        promised = self._agreement.expected - optimism
        # Optimism was measured on half of training, which doubles it. Half is given back where
        # it is well known, something is promised anyway, and no agreement at all is left.
        is_well_known = self.batch.summary.rows >= _MANY_ROWS and growth < _SAME_MIX
        has_none = self._agreement.found < _ERRORS * self._agreement.error
        if is_well_known and promised > 0 and has_none:
            promised += self.batch.summary.optimism[self.source] / 2
        return promised
