"""The chance that each source has failed, row by row: a hidden Markov model for each source.

A source is well, or in one of a few states of failure. Each row's evidence about it comes from
the other sources, each as far as it is still believed, and counts as far as the row is new.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fusewise.health._cells import Cells, is_hard, levels_of, to_cells
from fusewise.health._kinds import Kinds
from fusewise.health._pace import newness, steps, usual_step
from fusewise.health._summary import Summary
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._threads import row_runs

_WELL, _STUCK, _HARD, _ABSENT, _UNRELATED, _CONTRARY, _SHRUNK = range(7)
_PLAIN = slice(_STUCK, _UNRELATED)  # these show in the source itself; the rest need witnesses
_CAUSES = ("well", "stuck", "hard", "absent", *["unrelated"] * 3)
_N_STATES = len(_CAUSES)

_AT_START = 0.05  # a feed is more often set up wrongly than it fails in any one row
_FAILS, _RECOVERS = 1e-4, 1e-3  # the chances in a row
_SHRINKAGE = 4.0  # stands for any large change of scale
_MOST_ALLOWED = 0.3  # in nats a row
_BLUR = 0.2  # the share of rows in which a fault does not look as it should
# Real sensors hold a reading, or drop out, for a few rows, so each such row may count only so much.
_MOST_ODDS, _REPEAT_ODDS = 3.0, 10.0
_LEAVE_OUT, _TAKE_BACK = 0.99, 0.1
_LONG_RUN = 50  # of rows, before a doubt about all sources is worth a word
_FADE = 0.99  # the pace of the rows is that of about the last hundred
_HEAD_START = 1.5  # steps, so that the first few rows do not look slow by chance
# By state, the nats that a slow scene must show before it counts. A hard scene often makes a sound
# source look unrelated or shrunk, and seldom contrary.
_SCENE_ALLOWANCE = np.array([0, 0, 0, 0, 2, 0.5, 2])
_PATIENCE = 2  # a hold is no sign until it is this many times the longest that the source has ended
_IMPOSSIBLE = 1e-9
_MOSTLY_HARD = 0.9


class Change(NamedTuple):
    """A source left out or taken back ("well"), or news of several; see `change_message`."""

    row: int
    sources: tuple[int, ...]
    cause: str


@dataclass
class FilterState:
    """All that is carried from one row to the next."""

    belief: Floats  # sources × states
    last: Floats  # the last row's scores
    out: Bools
    doubted: Bools
    travel: Floats  # fading sums of `steps`
    held: Ints  # the rows for which each source has repeated itself
    longest_hold: Ints  # sources × cells, of the holds that ended with the source in use
    rows: int = 0
    repeats: int = 0  # of the whole row
    quarrels: int = 0  # rows for which a disagreement has had no culprit

    def plain(self) -> dict[str, Any]:
        values = vars(self) | {"last": np.where(np.isnan(self.last), None, self.last)}  # type: ignore[call-overload]
        return {name: np.asarray(value).tolist() for name, value in values.items()}

    def resumed(self, plain: dict[str, Any]) -> "FilterState":
        """The state that `plain` stored, if it has the shapes of this one."""
        values: dict[str, Any] = {}
        for name, fresh in vars(self).items():
            found = np.array(plain[name], np.asarray(fresh).dtype)
            if found.shape != np.shape(fresh) or (name != "last" and not (found >= 0).all()):
                raise ValueError(f"{name} does not suit this model")
            values[name] = found if found.ndim else int(found)
        if not np.allclose(values["belief"].sum(axis=1), 1):
            raise ValueError("belief does not sum to 1")
        return FilterState(**values)


class _Row(NamedTuple):
    """What a row shows of each source, whatever is believed of it."""

    odds: Floats  # sources × states × kinds: the cell's chance, over its chance in any row
    fails: Floats  # sources × 1: the chance of entering each state of failure
    weight: Floats  # sources × states: how far the row's evidence counts
    allowance: Floats  # and the nats that are taken from it
    same: Bools  # as in the last row
    last_cell: Ints
    is_repeat: bool  # no source says anything new


@dataclass
class Filter:
    summary: Summary
    n_classes: int
    positive: int
    lags: bool = False  # a row's chances are those before it
    state: FilterState = field(init=False)

    def __post_init__(self) -> None:
        kinds = Kinds.from_counts(self.summary.by_kind)
        n_sources = len(kinds.usual)
        self._mix, self._usual = np.log(kinds.mix), kinds.usual
        self._judged, self._sources = self.summary.judged, np.arange(n_sources)
        self._was_soft = (kinds.usual * self.summary.hard[:-1]).sum(axis=1) < _MOSTLY_HARD
        self._odds = _odds_by_state(self.summary, kinds, self.n_classes)
        self.state = FilterState(
            belief=np.tile(_spread(_AT_START), (n_sources, 1)),
            last=np.full((n_sources, self.n_classes), np.nan),
            out=np.zeros(n_sources, bool),
            doubted=np.zeros(n_sources, bool),
            travel=np.outer([_HEAD_START, 0], usual_step(kinds.usual, self.n_classes)),
            held=np.zeros(n_sources, int),
            longest_hold=np.zeros(kinds.usual.shape, int),
        )

    def update(self, scores: Floats) -> tuple[Floats, list[Change]]:
        """Rows × sources: how far to do without each source. And what changed on the way."""
        state, chances, changes = self.state, np.empty(scores.shape[:2]), list[Change]()
        for run in row_runs(len(scores), 1 + 2**20 // self._odds[:, 0].size):
            for place, row in enumerate(self._rows(scores[run]), run.start):
                state.rows += 1
                if self.lags:
                    chances[place] = np.where(state.out, 1.0, self._blame()[0])
                is_habit = self._follow_holds(row)
                # A scene that stands still says the same again, which is no further evidence.
                state.repeats = state.repeats + 1 if row.is_repeat else 0
                if not row.is_repeat:
                    self._learn(row, is_habit)
                settled = self._settle(changes)
                if not self.lags:
                    chances[place] = settled
        return chances, changes

    def _rows(self, scores: Floats) -> Iterator[_Row]:
        with_last = np.concatenate([self.state.last[None], scores])
        self.state.last = scores[-1].copy()
        cells = to_cells(with_last, self.summary.edges, self.positive)
        present, same = cells.present[1:], (with_last[1:] == with_last[:-1]).all(axis=2)
        odds = self._row_odds(cells.take(slice(1, None)), same)
        travel = steps(cells, self._usual, self.n_classes)
        for row in travel:
            row += _FADE * self.state.travel
            self.state.travel = row.copy()
        new = newness(travel, self._judged)[:, :, None]
        # However slow the scene, an absence counts in full, as does a row that rules a state out.
        in_full = odds[:, :, :, 0] <= _IMPOSSIBLE
        in_full[:, :, _ABSENT] = True
        weight = np.where(in_full, 1, new)
        allowance = weight * (1 - weight) * _SCENE_ALLOWANCE
        fails = new * (_FAILS / (_N_STATES - 1))
        repeats = (same | ~present).all(axis=1) & same.any(axis=1)
        return map(_Row, odds, fails, weight, allowance, same, cells.cell, repeats)

    def _row_odds(self, cells: Cells, same: Bools) -> Floats:
        summary, at = self.summary, (self._sources, cells.cell)
        odds = self._odds[at]
        stuck = np.minimum(1 / np.maximum(self._usual[at] * summary.ties[at], 1e-9), _REPEAT_ODDS)
        hard = np.minimum(1 / np.maximum(summary.hard[at], 1e-9), _MOST_ODDS)
        looks_hard = is_hard(cells.lead) & self._was_soft
        odds[:, :, _HARD] *= np.where(looks_hard, hard, 0)[:, :, None]
        # A reading that is held says little that is new, unless such a repeat is common anyway.
        held = same & (stuck == _REPEAT_ODDS)
        odds[held] = odds[held].clip(1 / _MOST_ODDS, 1)
        odds[:, :, _STUCK] = np.where(same, stuck, 0)[:, :, None]
        odds[~cells.present] = 1
        odds[:, ~self._judged] = (np.arange(_N_STATES) == _WELL)[:, None]
        gone = 1 / np.maximum(summary.absent[:-1], 1 / _MOST_ODDS)
        odds[:, :, _ABSENT] = np.where(cells.present | ~self._judged, 0, gone)[:, :, None]
        return np.maximum(odds, _IMPOSSIBLE, out=odds)

    def _follow_holds(self, row: _Row) -> Bools:
        """The sources that hold their reading, but for no longer than they are known to."""
        state, at = self.state, (self._sources, row.last_cell)
        if not (row.same.any() or state.held.any()):
            return row.same
        longest = np.maximum(state.longest_hold[at], state.held * ~(row.same | state.out))
        state.longest_hold[at], state.held = longest, (state.held + 1) * row.same
        return row.same & (state.held <= _PATIENCE * longest)

    def _learn(self, row: _Row, is_habit: Bools) -> None:
        belief = self.state.belief
        moved = belief[:, :1] * row.fails - belief[:, 1:] * _RECOVERS
        belief[:, 1:] += moved
        belief[:, _WELL] -= moved.sum(axis=1)

        heard = np.log((belief[:, :, None] * row.odds).sum(axis=1))
        others = heard.sum(axis=0) + self._mix - heard
        kinds = np.exp(others - others.max(axis=1, keepdims=True))
        likelihood = np.log((row.odds * kinds[:, None]).sum(axis=2))
        evidence = row.weight * (likelihood - likelihood[:, :1]) - row.allowance
        evidence[is_habit, _STUCK] = 0
        belief *= np.exp(evidence)
        belief /= belief.sum(axis=1, keepdims=True)

    def _blame(self) -> tuple[Floats, Floats | None]:
        """The chances of a fault; and of a disagreement, if too few are left to blame it."""
        state = self.state
        failed, plainly = 1 - state.belief[:, _WELL], state.belief[:, _PLAIN].sum(axis=1)
        # It takes two sources that agree to blame a third.
        if np.count_nonzero(self._judged & ~state.out & (plainly < 0.5)) > 2:
            return failed, None
        return np.where(state.out, failed, plainly), failed - plainly

    def _settle(self, changes: list[Change]) -> Floats:
        state, (chance, unblamed) = self.state, self._blame()
        is_calm = not (state.repeats or state.quarrels or (state.out | state.doubted).any())
        if is_calm and unblamed is None and chance.max() <= _LEAVE_OUT:
            return chance  # as in most rows
        for source in np.flatnonzero(state.out & (chance < _TAKE_BACK)).tolist():
            state.out[source] = False
            changes.append(Change(state.rows, (source,), "well"))
        worst = int(np.where(state.out, 0, chance).argmax())
        if chance[worst] > _LEAVE_OUT and not state.out[worst]:
            state.out[worst] = True
            cause = _CAUSES[1 + state.belief[worst, 1:].argmax()]
            changes.append(Change(state.rows, (worst,), cause))
            if state.out.all():
                changes.append(Change(state.rows, (), "none left"))

        kept = self._judged & ~state.out
        bar = _TAKE_BACK if state.doubted.any() else 0.5
        blamed = unblamed is not None and kept.sum() == 2 and unblamed[kept].max() > bar
        state.quarrels = state.quarrels + 1 if blamed else 0
        doubt = max(state.quarrels, state.repeats) >= _LONG_RUN
        if doubt and not state.doubted.any() and kept.any():
            cause = "quarrel" if state.quarrels >= _LONG_RUN else "frozen"
            changes.append(Change(state.rows, tuple(np.flatnonzero(kept).tolist()), cause))
        state.doubted = kept & doubt
        return np.where(state.out, 1.0, chance)


def _spread(chance: float) -> Floats:
    return np.array([1 - chance, *[chance / (_N_STATES - 1)] * (_N_STATES - 1)])


def _odds_by_state(summary: Summary, kinds: Kinds, n_classes: int) -> Floats:
    """Sources × cells × states × kinds, from where each fault takes the rows of each cell."""
    n_sources, n_cells, _ = kinds.chance.shape
    n_levels, centres, cell = summary.edges.shape[1] + 1, summary.centres[:-1], np.arange(n_cells)
    usual = kinds.usual[:, :, None]

    def moved(to: Ints) -> Floats:
        chance = np.zeros(kinds.chance.shape)
        np.add.at(chance, (np.arange(n_sources)[:, None], to), kinds.chance)
        return chance

    if n_classes == 2:
        leads = centres.round(), 1 - centres, centres / _SHRINKAGE
        hard, contrary, shrunk = (moved(levels_of(lead.T, summary.edges).T) for lead in leads)
        # A score that is no probability is mirrored about its median.
        is_raw = (summary.reach[:, 0] < 0) | (summary.reach[:, 1] > 1)
        contrary[is_raw] = kinds.chance[is_raw, ::-1]
    else:
        lowest = cell - cell % n_levels
        hard = moved(lowest + levels_of(np.ones((1, n_sources)), summary.edges).T)
        shrunk = moved(lowest)
        steps = range(n_levels, n_cells, n_levels)
        contrary = np.mean([np.roll(kinds.chance, step, axis=1) for step in steps], axis=0)

    odds = np.ones((n_sources, n_cells, _N_STATES, len(kinds.mix)))
    # Tables from few rows fit new rows worse than they promise, which must not add up to a fault.
    allowance = np.exp(np.minimum(summary.optimism, _MOST_ALLOWED))[:, None, None]
    odds[:, :, _WELL] = allowance * kinds.chance / usual
    for state, chance in ((_HARD, hard), (_CONTRARY, contrary), (_SHRUNK, shrunk)):
        odds[:, :, state] = (1 - _BLUR) * chance / usual + _BLUR
    return odds
