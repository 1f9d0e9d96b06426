"""Hold a batch of rows against the summary of training."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fusewise.health._cells import bar_names, commonest, leads, to_cells
from fusewise.health._counted import Counted, Rows
from fusewise.health._faults import Finding, find_faults
from fusewise.health._health import Health, SourceHealth, Status
from fusewise.health._kinds import Kinds
from fusewise.health._pace import newness, pace_of_others, steps
from fusewise.health._reasons import LIKELY, NO_SUMMARY, SIGNS
from fusewise.health._summary import FEWEST_ROWS, Summary
from fusewise.health._units import in_other_units, out_of_range
from fusewise.runtime._arrays import Bools, Floats
from fusewise.runtime._errors import quoted

_OTHER_ROWS = 1.0  # a stability index at which rows are of another sort, such as one class
_PARTS, _ROWS_A_PART = 4, 250
_PARTIAL = ("weaker", "filled", "coded")  # causes that a part of the rows may show more plainly
_ROWS_TO_BE_SURE = 200
_SLOW = 0.5  # rows are slow when each is worth less than this share of an independent one
# Causes that one long scene can feign.
_OF_A_SCENE = ("stuck", "filled", "shrunk", "recalibrated", "moved", "unrelated", "weaker")
_EVERY_ROW = slice(None)


def check(
    summary: Summary | None,
    rows: Rows,
    sources: tuple[str, ...],
    classes: tuple[str, ...],
    positive: int,
    coarse: Mapping[str, Mapping[str, tuple[str, ...]]],
) -> Health:
    """`coarse` has, by source, the members of each set of classes that it scores."""
    now = Counted(summary, rows, positive)
    found, parts = _findings(now) if now.can_judge else (_plain_faults(now), {})
    every = [
        _judged(now, k, name, found.get(k), parts.get(k, _EVERY_ROW))
        for k, name in enumerate((*sources, "(result)"))
    ]
    if now.can_judge and (cause := now.result_failure()):
        every[-1] = _failed_result(now, every[-1], cause)
    if summary is not None:
        for k, (column, edges) in enumerate(zip(every, summary.edges, strict=True)):
            sets = {key: name for name, keys in coarse.get(column.name, {}).items() for key in keys}
            names = tuple(sets.get(label, label) for label in classes)
            every[k] = replace(column, bins=bar_names(edges, names))
    health = Health(rows.n_rows, classes, dict(zip(sources, every, strict=False)), every[-1], ())
    return replace(health, notes=tuple(_notes(now, health)))


def _plain_faults(now: Counted) -> dict[int, Finding]:
    """Scores that have left their scale."""
    found = dict.fromkeys(np.flatnonzero(now.rows.refused).tolist(), Finding("beyond"))
    if now.summary is None or not len(now):
        return found
    lead = leads(now.rows.given, now.positive)
    found = out_of_range(now.summary, lead) | found
    if now.rows.are_amounts:
        by_reference = [in_other_units(then, lead) for then in now.summary.references]
        for k, finding in by_reference[0].items():
            if k in by_reference[-1] and found.get(k) != Finding("coded"):
                found[k] = finding
    return found


def _findings(now: Counted) -> tuple[dict[int, Finding], dict[int, slice]]:
    """By source, what was found and, if only some rows show it, those rows."""
    scores, plain = now.rows.scores, _plain_faults(now)
    found = _faults_in(now, _EVERY_ROW, plain)
    suspects = {k: now.kept_skill(k) for k, finding in found.items() if not finding.sure}
    if set(suspects.values()) == {True, False}:  # labels settle what the scores cannot
        found = {k: each._replace(sure=True) for k, each in found.items() if not suspects.get(k)}
    if contrary := _contrary(now):
        cleared = [k for k, each in found.items() if each.cause == "reversed" and now.kept_skill(k)]
        found = {k: each for k, each in found.items() if each.sure and k not in cleared}
        found = dict.fromkeys(contrary, Finding("contrary")) | found
    parts: dict[int, slice] = {}
    n_parts = min(len(scores) // _ROWS_A_PART, _PARTS)
    whole = {k for k, finding in found.items() if finding.cause not in (*_PARTIAL, "slow")}
    for number in range(n_parts if n_parts > 1 else 0):
        part = slice(len(scores) * number // n_parts, len(scores) * (number + 1) // n_parts)
        for k, finding in _faults_in(now, part, plain).items():
            if (
                k not in whole
                and finding.sure
                and finding.cause not in (*_PARTIAL, "slow")
                and _is_usual(now, part, k)
                and not _is_sorted(leads(scores[:, k], now.positive))
            ):
                found[k], parts[k] = finding, slice(parts.get(k, part).start, part.stop)
    return found, parts


def _contrary(now: Counted) -> list[int]:
    """The sources that the labels refute. If all are, the labels are the likelier to be wrong."""
    sources = range(now.rows.scores.shape[1])
    contrary = [k for k in sources if now.is_contrary(k)]
    if not contrary or not any(map(now.kept_skill, sources)):
        return []
    are_few_scenes = _are_few_scenes(now, now.rows.scores)
    return [k for k in contrary if not are_few_scenes[k]]


def _are_few_scenes(now: Counted, scores: Floats) -> Bools:
    """By source, whether these rows change too slowly to show what they seem to."""
    assert now.summary
    cells = to_cells(scores, now.summary.edges, now.positive)
    usual = Kinds.from_counts(now.summary.by_kind).usual
    travel = steps(cells, usual, scores.shape[2]).sum(axis=0)
    witnesses = now.summary.judged & (np.fmax.reduce(scores) > np.fmin.reduce(scores)).any(axis=1)
    are_slow = pace_of_others(travel, witnesses) < _SLOW
    return are_slow & (len(scores) * newness(travel, witnesses) < _ROWS_TO_BE_SURE)


def _faults_in(now: Counted, part: slice, plain: dict[int, Finding]) -> dict[int, Finding]:
    """What these rows show. Where they are too few scenes to show it, the cause is "slow"."""
    assert now.summary
    scores = now.rows.scores[part]
    found = find_faults(now.summary, scores, now.positive, plain)
    if not found:
        return found
    are_few_scenes = _are_few_scenes(now, scores)
    unproven = set()
    for k, (cause, sure) in found.items():
        never_moves = cause == "stuck" and part == _EVERY_ROW and len(scores) >= _ROWS_TO_BE_SURE
        may_be_a_scene = (cause in _OF_A_SCENE or not sure) and not never_moves
        if are_few_scenes[k] and may_be_a_scene:
            unproven.add(k)
    suspects = {k for k, finding in found.items() if not finding.sure}
    if unproven & suspects:
        unproven |= suspects
    return found | dict.fromkeys(unproven, Finding("slow"))


def _is_sorted(lead: Floats) -> bool:
    """Whether the rows are in the order of these scores, so that each part has few of them."""
    changes = np.diff(lead[~np.isnan(lead)])
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    return bool(min(rises, falls) < 0.05 * max(rises, falls))


def _is_usual(now: Counted, part: slice, source: int) -> bool:
    """Whether the other sources find these rows ordinary. In a file sorted by class they do not."""
    rows = replace(now.rows, scores=now.rows.scores[part], proba=now.rows.proba[part], y=None)
    counted = replace(now, rows=rows)
    others = [counted.stability(k)[0] for k in range(rows.scores.shape[1]) if k != source]
    return bool(others) and float(np.median(others)) < _OTHER_ROWS


def _judged(now: Counted, k: int, name: str, found: Finding | None, part: slice) -> SourceHealth:
    then = now.then(k)
    if not len(now):
        return SourceHealth(name, "unjudged", None, "There are no rows.", None, then, None)
    figures, is_source = now.now(k), k < now.rows.scores.shape[1]
    psi, is_spread_anew = now.stability(k) if now.can_judge else (None, False)
    given = now.rows.given[part, k] if is_source else now.rows.proba
    lead = leads(given, now.positive)
    heard = given[~np.isnan(lead)]
    status: Status = "well" if now.is_judged(k) else "unjudged"
    cause: str | None = found.cause if found else None
    if cause == "slow":
        status = "unjudged"
    elif cause == "weaker":
        status = "shifted"
    elif found:
        status = "faulty" if found.sure else "suspect"
    elif status == "well" and is_spread_anew and now.has_result_moved:
        status, cause = "shifted", "changed"
    elif not now.summary and len(heard) >= FEWEST_ROWS and (heard == heard[0]).all():
        cause = "constant"
    if cause is None:
        reason = "It is as in training." if status == "well" else "It could not be judged."
        if status == "well" and is_spread_anew:
            reason = "It is spread differently than in training, but the result has hardly moved."
        return SourceHealth(name, status, None, reason, psi, then, figures)
    lead = lead[~np.isnan(lead)] if len(heard) else np.zeros(1)
    usual, copies = commonest(lead)
    if cause == "coded" and now.summary:
        cause, (usual, copies) = "filled", commonest(lead[now.summary.beyond(lead[:, None])[:, k]])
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


def _failed_result(now: Counted, result: SourceHealth, cause: str) -> SourceHealth:
    assert result.now
    is_rmse = result.now.rmse is not None
    before, after = (
        getattr(when, "rmse" if is_rmse else "log_loss")
        for when in (result.then, now.in_old_mix.now(-1))
    )
    sign = SIGNS[cause].format(
        loss=after / max(before, 1e-12),
        measure="RMSE" if is_rmse else "log loss",
        expected=now.rows.proba[:, now.positive].mean(),
        observed=np.mean(now.rows.y == now.positive),
    )
    reason = f"The result {sign}. {LIKELY[cause]}"
    return replace(result, status="faulty", cause=cause, reason=reason)


def _notes(now: Counted, health: Health) -> list[str]:
    if now.summary is None:
        return [f"{NO_SUMMARY} Without one, no fault or shift can be told: fit it again."]
    if not now.can_judge:
        return [f"Too few rows to judge: give at least {FEWEST_ROWS}, or follow them with Watch."]
    notes = [health.doubt] if health.suspect else []
    unseen = [
        name
        for name, each in health.sources.items()
        if each.status == "unjudged" and not each.cause
    ]
    working = len(health.sources) - len(health.faulty) - len(health.suspect) - len(unseen)
    if len(health.faulty) == len(health.sources):
        notes.append("Every source is faulty, so none is left to carry on with.")
    if unseen:
        notes.append(f"{quoted(unseen)} cannot be judged: stuck in training, or in too few rows.")
    if working == 1:
        notes.append(
            "One source has no other to be held against. Stuck scores, hard labels and absences "
            "show in it, but not rows in another order, and a reversed scale looks like a shift."
        )
    if len(now) < _ROWS_TO_BE_SURE:
        notes.append(f"With fewer than {_ROWS_TO_BE_SURE} rows, a fault may go unseen.")
    if len(now) < now.rows.n_rows:
        notes.append(f"The figures are of {len(now):,} rows, drawn evenly from them all.")
    if now.rows.y is not None and now.rows.new_rate:
        notes.append(
            "Loss depends on the base rate, so the result's was judged at that of training."
        )
    if now.rows.y is not None and now.summary.loss is None:
        notes.append("The model was fitted without labels, so it has no loss to compare with.")
    return notes
