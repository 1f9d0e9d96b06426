"""Hold a batch of rows against the summary of training."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusewise.health._cells import (
    bar_names,
    commonest,
    count_cells,
    count_levels,
    fit_edges,
    in_bars,
    in_bins,
    leads,
    tally,
    to_cells,
)
from fusewise.health._faults import Finding, find_faults, out_of_range
from fusewise.health._health import Figures, Health, SourceHealth, Status
from fusewise.health._outcomes import Outcomes, outcomes
from fusewise.health._reasons import LIKELY, NO_SUMMARY, SIGNS
from fusewise.health._summary import FEWEST_ROWS, Summary, with_result
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._errors import quoted

_SHIFT = 0.1  # of the stability index, by convention
_OTHER_ROWS = 1.0  # an index at which rows are of another sort altogether, such as one class
_PARTS, _ROWS_A_PART = 4, 250
_PARTIAL = ("weaker", "filled")  # causes that a part of the rows may show more plainly
_ROWS_TO_BE_SURE = 200
_SKILL_LEFT = 0.4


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


def check(
    summary: Summary | None,
    rows: Rows,
    sources: tuple[str, ...],
    classes: tuple[str, ...],
    positive: int,
    coarse: Mapping[str, Mapping[str, tuple[str, ...]]],
) -> Health:
    """`coarse` has, by source, the members of each set of classes that it scores."""
    now = _Counted(summary, rows, positive)
    found, parts = _findings(now) if now.can_judge else (_refused(rows), {})
    every = [
        _judged(now, k, name, found.get(k), parts.get(k, slice(None)))
        for k, name in enumerate((*sources, "(result)"))
    ]
    if summary is not None:
        for k, (own, edges) in enumerate(zip(every, summary.edges, strict=True)):
            sets = {key: name for name, keys in coarse.get(own.name, {}).items() for key in keys}
            every[k] = replace(own, bins=bar_names(edges, tuple(sets.get(c, c) for c in classes)))
    health = Health(rows.n_rows, classes, dict(zip(sources, every, strict=False)), every[-1], ())
    return replace(health, notes=tuple(_notes(now, health)))


def stability(then: Floats, now: Floats) -> tuple[float, bool]:
    """The population stability index of two sets of counts, and whether it shows a shift."""
    used = then + now > 0
    before, after = ((own[used] + 0.5) / (own[used] + 0.5).sum() for own in (then, now))
    psi = float((after - before) @ np.log(after / before))
    # By chance alone it is this much times a chi-squared variable.
    unit, freedom = 1 / then.sum() + 1 / now.sum(), used.sum() - 1
    return psi, bool(psi - unit * freedom > max(_SHIFT, 4 * unit * np.sqrt(2 * freedom)))


@dataclass(frozen=True)
class _Counted:
    summary: Summary | None
    rows: Rows
    positive: int

    @property
    def can_judge(self) -> bool:
        return self.summary is not None and len(self.rows.scores) >= FEWEST_ROWS

    @cached_property
    def _tallies(self) -> tuple[Floats, Floats, Outcomes | None]:
        columns, y = with_result(self.rows.scores, self.rows.proba), self.rows.y
        edges = self.summary.edges if self.summary else fit_edges(columns, self.positive)
        cells, n_cells = to_cells(columns, edges, self.positive), count_cells(columns.shape[2])
        labelled = None if y is None else outcomes(columns, cells, y, n_cells, self.positive)
        return tally(cells, n_cells), tally(cells, n_cells, cells.lead), labelled

    def is_judged(self, k: int) -> bool:
        if self.summary is None or self._tallies[0][k].sum() < FEWEST_ROWS:
            return False
        return k == len(self.summary.judged) or bool(self.summary.judged[k])

    def stability(self, k: int) -> tuple[float, bool]:
        assert self.summary
        pairs = (self.summary.counts[k], self.summary.rows), (self._tallies[0][k], len(self))
        then, now = (np.append(self._binned(own), max(n - own.sum(), 0)) for own, n in pairs)
        return stability(then, now)

    def kept_skill(self, k: int) -> bool | None:
        """Whether a source still goes with the labels; None where that cannot be told."""
        then, now = self.summary.skill if self.summary else None, self._tallies[2]
        if then is None or now is None or then[k] * np.sqrt(self._tallies[0][k].sum()) < 5:
            return None
        return bool(now.skill[k] > _SKILL_LEFT * then[k])

    def then(self, k: int) -> Figures | None:
        if (old := self.summary) is None:
            return None
        return self._figures(k, old.rows, old.counts[k], old.counts[k] * old.centres[k], old)

    def now(self, k: int) -> Figures:
        counts, sums, found = self._tallies
        return self._figures(k, len(self), counts[k], sums[k], found)

    def __len__(self) -> int:
        return len(self.rows.scores)

    def _binned(self, counts: Floats) -> Floats:
        return in_bins(counts, self.rows.scores.shape[2])

    def _figures(
        self, k: int, n_rows: int, counts: Floats, sums: Floats, found: Outcomes | Summary | None
    ) -> Figures:
        absent = max(1 - float(counts.sum()) / n_rows, 0.0)
        figures = Figures(
            absent, tuple((in_bars(counts, self.rows.scores.shape[2]) / n_rows).tolist())
        )
        if found is None or found.loss is None or not counts.any():
            return figures
        if found.hits is None:
            return replace(figures, rmse=float(found.loss[k]))
        if ((sums < 0) | (sums > counts + 1e-6)).any():
            return figures  # scores on another scale have no log loss
        n_levels = count_levels(self.rows.scores.shape[2])
        rows, said, hits = (
            self._binned(own.reshape(-1, n_levels).sum(axis=0))
            for own in (counts, sums, found.hits[k])
        )
        return replace(
            figures,
            log_loss=float(found.loss[k]),
            calibration_error=float(np.abs(said - hits).sum() / rows.sum()),
            said=tuple((said[rows > 0] / rows[rows > 0]).tolist()),
            happened=tuple((hits[rows > 0] / rows[rows > 0]).tolist()),
        )


def _findings(now: _Counted) -> tuple[dict[int, Finding], dict[int, slice]]:
    """By source, what was found and, if only some rows show it, those rows."""
    assert now.summary
    scores = now.rows.scores
    plain = out_of_range(now.summary, leads(now.rows.given, now.positive)) | _refused(now.rows)
    found = find_faults(now.summary, scores, now.positive, plain)
    suspects = {k: now.kept_skill(k) for k, own in found.items() if not own.sure}
    if set(suspects.values()) == {True, False}:  # labels settle what the scores cannot
        found = {k: own._replace(sure=True) for k, own in found.items() if not suspects.get(k)}
    parts: dict[int, slice] = {}
    n_parts = min(len(scores) // _ROWS_A_PART, _PARTS)
    whole = {k for k, own in found.items() if own.cause not in _PARTIAL}
    for number in range(n_parts if n_parts > 1 else 0):
        part = slice(len(scores) * number // n_parts, len(scores) * (number + 1) // n_parts)
        for k, own in find_faults(now.summary, scores[part], now.positive, plain).items():
            if (
                k not in whole
                and own.sure
                and own.cause not in _PARTIAL
                and _is_usual(now, part, k)
                and not _is_sorted(leads(scores[:, k], now.positive))
            ):
                found[k], parts[k] = own, slice(parts.get(k, part).start, part.stop)
    return found, parts


def _refused(rows: Rows) -> dict[int, Finding]:
    return dict.fromkeys(np.flatnonzero(rows.refused).tolist(), Finding("beyond"))


def _is_sorted(lead: Floats) -> bool:
    """Whether the rows are in the order of these scores, so that each part has few of them."""
    steps = np.diff(lead[~np.isnan(lead)])
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(min(rises, falls) < 0.05 * max(rises, falls))


def _is_usual(now: _Counted, part: slice, source: int) -> bool:
    """Whether the other sources find these rows ordinary. In a file sorted by class they do not."""
    rows = replace(now.rows, scores=now.rows.scores[part], proba=now.rows.proba[part], y=None)
    counted = replace(now, rows=rows)
    others = [counted.stability(k)[0] for k in range(rows.scores.shape[1]) if k != source]
    return bool(others) and float(np.median(others)) < _OTHER_ROWS


def _judged(now: _Counted, k: int, name: str, found: Finding | None, part: slice) -> SourceHealth:
    then = now.then(k)
    if not len(now):
        return SourceHealth(name, "unjudged", None, "There are no rows.", None, then, None)
    figures, is_source = now.now(k), k < now.rows.scores.shape[1]
    psi, shifted = now.stability(k) if now.can_judge else (None, False)
    given = now.rows.given[part, k] if is_source else now.rows.proba
    lead = leads(given, now.positive)
    heard = given[~np.isnan(lead)]
    status: Status = "well" if now.is_judged(k) else "unjudged"
    cause: str | None = None
    if found and found.cause != "weaker":
        status, cause = "faulty" if found.sure else "suspect", found.cause
    elif found or (shifted and status == "well"):
        status, cause = "shifted", "weaker" if found else "changed"
    elif not now.summary and len(heard) >= FEWEST_ROWS and (heard == heard[0]).all():
        cause = "constant"
    if cause is None:
        reason = "It is as in training." if status == "well" else "It could not be judged."
        return SourceHealth(name, status, None, reason, psi, then, figures)
    lead = lead[~np.isnan(lead)] if len(heard) else np.zeros(1)
    usual, copies = commonest(lead)
    if cause == "filled" and now.summary and (far := now.summary.beyond(lead[:, None])[:, k]).any():
        usual, copies = commonest(lead[far])
    sign = SIGNS[cause].format(
        absent=1 - len(heard) / len(given),
        absent_then=then.absent if then else 0,
        usual=usual,
        share=copies / len(lead),
        low=lead.min(),
        high=lead.max(),
        psi=psi,
    )
    if part.stop:
        first, last = now.rows.places[part][[0, -1]] + 1
        sign += f", somewhere in rows {first:,} to {last:,}"
    reason = f"{quoted([name])} {sign}. {LIKELY[cause]}" if is_source else f"The result {sign}."
    return SourceHealth(name, status, cause, reason, psi, then, figures)


def _notes(now: _Counted, health: Health) -> list[str]:
    if now.summary is None:
        return [f"{NO_SUMMARY} Without one, no fault or shift can be told: fit it again."]
    if not now.can_judge:
        return [f"Too few rows to judge: give at least {FEWEST_ROWS}, or follow them with Watch."]
    notes = [health.doubt] if health.suspect else []
    unjudged = [name for name, own in health.sources.items() if own.status == "unjudged"]
    working = len(health.sources) - len(health.faulty) - len(health.suspect) - len(unjudged)
    if len(health.faulty) == len(health.sources):
        notes.append("Every source is faulty, so none is left to carry on with.")
    if unjudged:
        notes.append(f"{quoted(unjudged)} cannot be judged: stuck in training, or in too few rows.")
    if working == 1:
        notes.append(
            "One source has no other to be held against. Stuck scores, hard labels and absences "
            "show in it, but not rows in another order, and a reversed scale looks like a shift."
        )
    if len(now) < _ROWS_TO_BE_SURE:
        notes.append(f"With fewer than {_ROWS_TO_BE_SURE} rows, a fault may go unseen.")
    if len(now) < now.rows.n_rows:
        notes.append(f"The figures are of {len(now):,} rows, drawn evenly from them all.")
    if now.rows.y is not None and now.summary.loss is None:
        notes.append("The model was fitted without labels, so it has no loss to compare with.")
    return notes
