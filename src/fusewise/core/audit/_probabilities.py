"""The audit of sources that score classes or labels: first their orientation, and then leaks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from fusewise.core.audit._camps import UNLABELLED, opposed
from fusewise.core.audit._codes import find_codes
from fusewise.core.audit._findings import STANDARD_ERRORS, Finding, Rows, beyond
from fusewise.core.audit._repairs import Repair
from fusewise.runtime._arrays import Bools, Floats, Ints
from fusewise.runtime._printable import listed

_MOST_OUTPUTS = 20
_FEWEST_ROWS = 10  # a smaller class fits some column by chance
_ROWS_TO_BE_STUCK = 100
_PERFECT, _EXTREME = 0.9995, 0.98
_OUTCLASSED = 5  # times as many pairs of rows in the wrong order
_RIVALS, _BEYOND = 3, 0.15
_AS_CLAIMED = 3  # the factor within which an honest source errs as often as it expects to
_SHARED = 0.25  # of the best rival's errors, which all rivals make where the labels are noisy
_LEAKED = (
    "as in-sample or leaked scores do. A fusion would trust them too much, and do worse on new "
    "rows. Use out-of-fold scores, and check that no feature gives the label away."
)
_BACKWARDS = 0.25  # a ROC AUC below any that a specialist has far from its own rows


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What the columns of each source are, and which way its scores are meant to run."""

    names: tuple[str, ...]
    known: Bools  # sources × outputs
    positive: int | None  # of two classes, the one that a lone score is of; else None
    on_own_scale: Bools  # the sources whose scores are any numbers
    calibrated: Bools  # those whose scores claim to be probabilities, as ranks do not
    rises: Bools
    declared: Bools  # those whose direction the user has given


class _Signs(NamedTuple):
    """For each source."""

    area: Floats  # the ROC AUC
    claimed: Floats  # the one that its probabilities expect, if they are right
    rows: Floats  # as many as the smaller side of a class against the rest is worth
    fits_turned: Floats  # 1 if it beats a constant once it is turned round

    @property
    def noise(self) -> Floats:
        return STANDARD_ERRORS * np.sqrt(1 / (12 * self.rows))


def audit_probabilities(rows: Rows, outputs: Outputs) -> list[Finding]:
    if rows.truth is None:
        return _stuck(rows) + _disagreements(rows, outputs)
    findings = []
    if outputs.positive is not None:
        findings += find_codes(rows, outputs.positive, outputs.on_own_scale, are_amounts=False)
    else:
        findings += _permuted(rows, outputs)
    rows = rows.after(findings)
    signs = _signs(rows, outputs)
    turned = _reversed(rows, outputs, signs)
    if any(finding.repair for finding in turned):
        rows = rows.after(turned)
        signs = _signs(rows, outputs)
    return findings + turned + (_leaks(rows, outputs, signs) or _faultless(rows, outputs, signs))


def _signs(rows: Rows, outputs: Outputs) -> _Signs:
    return _Signs(*np.array([_signs_of(rows, outputs, k) for k in range(len(rows.sources))]).T)


def _signs_of(rows: Rows, outputs: Outputs, source: int) -> tuple[float, float, float, float]:
    """In its declared direction, where it is present, and on the classes that it knows."""
    assert rows.truth is not None
    usable = _usable(rows.scores[:, source], rows.truth, outputs.known[source])
    scores, truth, weight = rows.scores[usable, source], rows.truth[usable], rows.weight[usable]
    counts = truth.sum(axis=0)
    varies = (counts > 0) & (counts < len(truth))
    if not varies.any():
        return 0.5, 0.5, 1e-9, False
    judged = np.argsort(-counts * varies, kind="stable")[: min(varies.sum(), _MOST_OUTPUTS)]
    if outputs.positive is not None:
        judged = np.array([outputs.positive])
    scores, truth, counts = scores[:, judged], truth[:, judged], counts[judged]
    scores = scores if outputs.rises[source] else 1 - scores
    pairs = zip(scores.T, truth.T, strict=True)
    area, claimed = np.mean([_areas(score, member, weight) for score, member in pairs], axis=0)
    worth = len(judged) / np.mean(1 / counts + 1 / (len(truth) - counts))
    if not outputs.calibrated[source]:
        return area, 1.0, worth, area < 0.4
    return area, claimed, worth, area < 0.5 and _beats_constant(1 - scores, truth, weight)


def _usable(scores: Floats, truth: Floats, known: Bools) -> Bools:
    return ~np.isnan(scores[:, 0]) & ~truth[:, ~known].any(axis=1)


def _areas(score: Floats, member: Floats, weight: Floats) -> list[float]:
    """The ROC AUC by the labels, and by labels drawn as the scores say."""
    level = np.unique(score, return_inverse=True)[1]
    total, areas = np.bincount(level, weight), []
    for share in (member, score.clip(0, 1)):
        inside = np.bincount(level, weight * share)
        outside = total - inside
        pairs = inside.sum() * outside.sum()
        areas.append(inside @ (np.cumsum(outside) - outside / 2) / pairs if pairs > 0 else 0.5)
    return areas


def _beats_constant(scores: Floats, truth: Floats, weight: Floats) -> bool:
    """By the Brier score."""
    share = np.average(truth, axis=0, weights=weight)
    return bool(np.average((scores - truth) ** 2, 0, weight).sum() < share @ (1 - share))


def _reversed(rows: Rows, outputs: Outputs, signs: _Signs) -> list[Finding]:
    is_fixed = outputs.declared | rows.monotone
    # The map of a scale of its own finds the direction, unless that is fixed.
    has_direction = is_fixed | ~outputs.on_own_scale
    falls = (signs.area < 0.5 - signs.noise) & has_direction
    # Far from its own rows a specialist may run backwards, but it is no good turned round.
    # Where no source beats chance, as after a drift, some will be backwards by accident.
    has_sound = (signs.area > 0.5 + signs.noise).any()
    fits_turned = (signs.fits_turned > 0) & (has_sound or 2 * falls.sum() > len(falls))
    is_plain = falls & (fits_turned | (signs.area < _BACKWARDS) | falls.all())
    if not falls.any():
        return []
    found = f"fall where they should rise (ROC AUC {signs.area[falls].max():.3f})."
    findings = []
    for source in rows.doubted(falls & is_fixed):
        is_flattened = rows.monotone or outputs.on_own_scale[source]
        is_meant = outputs.declared[source] and is_flattened
        findings.append(
            _against_direction(rows, outputs, source, is_plain[source] and not is_meant)
        )
    turnable = is_plain & ~is_fixed
    if not has_sound and outputs.positive is not None:
        taken, other = (
            listed([outputs.names[c]]) for c in (outputs.positive, 1 - outputs.positive)
        )
        return findings + rows.refusing(
            turnable,
            f"{found} They are read as scores of {taken}, but seem to score {other}. Give "
            f"pos_label={other} (--positive), or put the columns in the order of the classes.",
        )
    for source in rows.doubted(turnable & outputs.known.all(axis=1)):
        line = f"runs backwards (ROC AUC {signs.area[source]:.3f}), so it is turned round."
        findings.append(rows.repairing(Repair(source=source, pivot=1.0), line))
    is_partial = turnable & ~outputs.known.all(axis=1)
    return findings + rows.refusing(is_partial, f"{found} Check which class each column scores.")


def _against_direction(rows: Rows, outputs: Outputs, source: int, is_refused: bool) -> Finding:
    name, rises = rows.sources[source], bool(outputs.rises[source])
    label = "a class" if outputs.positive is None else listed([outputs.names[outputs.positive]])
    said, seen, change = (
        ("more", "less", "add it to") if rises else ("less", "more", "take it from")
    )
    outcome = "" if is_refused else " The direction is kept, so the fit flattens the source."
    remedy = f"give increasing={ {name: not rises} }, or {change} --decreasing"
    if outputs.positive is None:
        remedy = "give 1 minus its scores"
    return Finding(
        "refused" if is_refused else "noted",
        (name,),
        f"Higher scores of {rows.name(source)} are taken to make {label} {said} likely, but in the "
        f"training rows they make it {seen} likely.{outcome} To turn it round, {remedy}.",
    )


def _permuted(rows: Rows, outputs: Outputs) -> list[Finding]:
    assert rows.truth is not None
    findings = []
    for source in rows.doubted(outputs.rises):
        known = outputs.known[source]
        usable = _usable(rows.scores[:, source], rows.truth, known)
        match = fitting_columns(rows.scores[usable, source][:, known], rows.truth[usable][:, known])
        if match is None:
            continue
        order = np.arange(len(known))
        order[known] = np.flatnonzero(known)[match.columns]
        shown = listed([outputs.names[output] for output in np.argsort(order)], 12)
        if match.is_sure and not rows.monotone:
            line = (
                f"has its columns in the order {shown}, by the labels, so they are read that way."
            )
            findings.append(rows.repairing(Repair(source=source, order=order), line))
        else:
            findings += rows.refusing(
                np.arange(len(rows.sources)) == source,
                f"seem to have their columns in another order, such as {shown}. Name them, as in "
                "Predictions(scores, classes=...), or reorder them.",
            )
    return findings


class _Match(NamedTuple):
    columns: Ints  # the one that fits each output
    is_sure: bool


def fitting_columns(scores: Floats, truth: Floats) -> _Match | None:
    """The best match of columns to outputs by correlation, if it is plainly not the given one."""
    if len(scores) < 2 * _FEWEST_ROWS:
        return None
    counts, centred = truth.sum(axis=0), scores - scores.mean(axis=0)
    spread = np.outer(counts * (1 - counts / len(truth)), (centred**2).sum(axis=0))
    fit = csr_array(truth.T) @ centred / np.sqrt(spread + 1e-12)
    noise = STANDARD_ERRORS / np.sqrt(len(truth))
    places = np.arange(len(fit))
    columns = linear_sum_assignment(fit + np.eye(len(fit)) * noise / 4, maximize=True)[1]
    if -fit.trace() > fit[places, columns].sum():  # reversed, which is another finding
        return None
    gained, moved = fit[places, columns], columns != places
    is_clear = gained > noise + (counts < _FEWEST_ROWS) / 4
    # Columns trade places in cycles. Two classes may be much alike, and a specialist takes one for
    # another, so most columns of a cycle must fit clearly, and several times better.
    cycle = connected_components(csr_array((np.ones(len(fit)), (places, columns))))[1]
    size, clear, found, given = (
        np.bincount(cycle, each)[cycle] for each in (None, is_clear, gained, fit.diagonal().clip(0))
    )
    is_plain = moved & (3 * clear > 2 * size) & (found > 3 * given + noise * size / 2)
    if counts[is_plain].sum() < 2 * _FEWEST_ROWS:
        return None
    is_sure = is_plain & is_clear & (fit.argmax(axis=0)[columns] == places)
    # In a wider shuffle, a column that seems to be in place may only have found no better one.
    is_doubtful = np.where(moved, ~is_sure, ~is_clear & (moved.sum() > 2))
    return _Match(columns, is_doubtful.sum() <= 1)  # one output gets the column that is left


def _stuck(rows: Rows) -> list[Finding]:
    """Without labels, no fit learns to do without a source such as a sample submission."""
    varies = (np.fmax.reduce(rows.scores) > np.fmin.reduce(rows.scores)).any(axis=1)
    is_heard = (~np.isnan(rows.scores[:, :, 0])).sum(axis=0) >= _ROWS_TO_BE_STUCK
    if not (rows.takes_absent and varies.any()):
        return []
    line = "gives the same answer in every row, so it counts for nothing."
    stuck = rows.doubted(is_heard & ~varies)
    return [rows.repairing(Repair(source=source, ignored=True), line) for source in stuck]


def _disagreements(rows: Rows, outputs: Outputs) -> list[Finding]:
    """Without labels, the sources can only show that one of two sides is wrong."""
    is_judged = outputs.known.all(axis=1)
    is_judged &= np.fmax.reduce(rows.scores, axis=0, initial=-np.inf).max(axis=1) > -np.inf
    if is_judged.sum() < 2:
        return []
    scores = rows.scores[:, is_judged].clip(-1e100, 1e100)
    centred = np.nan_to_num(scores - np.nanmean(scores, axis=0))
    centred *= np.where(outputs.rises[is_judged], 1, -1)[:, None]
    suspects = np.zeros(len(rows.sources), bool)
    if outputs.positive is not None:
        suspects[is_judged] = opposed(centred[:, :, [outputs.positive]])
        fault = "move against those of the other sources, as if they scored the other class"
    else:
        suspects[is_judged] = _culprits(centred) | opposed(centred)
        fault = "go against those of the other sources, as if their columns were in another order"
    remedy = "let every source have a column for each class, named after it"
    return rows.refusing(suspects, f"{fault}. {UNLABELLED} {remedy}.")


def _culprits(centred: Floats) -> Bools:
    """One source in another order can make the others look so too, unless it is set aside."""
    suspects = _misplaced(centred)
    for source in np.flatnonzero(suspects)[:_MOST_OUTPUTS]:
        if len(suspects) > 2 and not _misplaced(np.delete(centred, source, axis=1)).any():
            return np.arange(len(suspects)) == source
    return suspects


def _misplaced(centred: Floats) -> Bools:
    """Sources whose columns are in another order, by the class that the others favour."""
    total, suspects = centred.sum(axis=1), []
    for scores in centred.swapaxes(0, 1):
        favoured = (total - scores).argmax(axis=1)[:, None] == np.arange(centred.shape[2])
        suspects.append(fitting_columns(scores, favoured.astype(float)) is not None)
    return np.array(suspects)


def _leaks(rows: Rows, outputs: Outputs, signs: _Signs) -> list[Finding]:
    """The best sources, if they lead by far and are perfect or righter than they claim."""
    area = np.where(outputs.on_own_scale, np.maximum(signs.area, 1 - signs.area), signs.area)
    claimed = signs.claimed
    chance = np.sqrt(np.abs(claimed * (1 - claimed)) / (2 * signs.rows))
    is_righter = area - claimed > np.maximum(3 * chance, 0.02).clip((1 - claimed) / 5)
    beats_chance = area > 0.5 + signs.noise
    ranked = np.lexsort([-area, ~beats_chance])
    for count in range(beats_chance.sum(), 0, -1):
        if not _look_in_sample(count, area[ranked], is_righter[ranked] & beats_chance[ranked]):
            continue
        leaders, rest = ranked[:count], ranked[count:]
        if not is_righter[leaders].any() and _err_as_claimed(rows, leaders):
            continue
        is_perfect = area[leaders].min() >= _PERFECT
        # Honest sources may be strong and modest too, as forests are. Only a few that are in a
        # class of their own are suspect without the further sign of having seen the truth.
        left = (1 - area[rest].max(initial=0.5)) / _OUTCLASSED
        stands_out = area[leaders].min() >= max(_EXTREME, 1 - left) and len(leaders) <= len(rest)
        # One rival, or rivals that overrate themselves, may just be poor models of an easy task.
        rivals = rest[:_RIVALS]
        is_noisy = len(rivals) > 1 and _err_as_claimed(rows, rivals)
        is_plain = (is_perfect or stands_out) and (
            is_noisy or _one_hardly_errs(rows, leaders, outputs)
        )
        if len(rest) and not (is_plain or _overshot(rows, leaders, rivals)):
            continue
        if not len(rest) and not _one_hardly_errs(rows, leaders[is_righter[leaders]], outputs):
            continue
        sign = "separate the classes almost perfectly"
        if not len(rest):
            leaders = leaders[area[leaders] >= _PERFECT]
        if len(rest) and not is_perfect:
            sign = (
                f"are far ahead of the rest (ROC AUC {area[leaders].min():.3f} against "
                f"{area[rest].max():.3f}) and righter than their own probabilities claim"
            )
        return rows.refusing(np.isin(np.arange(len(area)), leaders), f"{sign}, {_LEAKED}")
    return []


def _mistakes(rows: Rows, sources: Ints | slice = slice(None)) -> Bools:
    """Rows × sources × outputs: scores on the wrong side of a half."""
    assert rows.truth is not None
    return np.abs(rows.scores[:, sources] - rows.truth[:, None]) > 0.5


def _one_hardly_errs(rows: Rows, leaders: Ints, outputs: Outputs) -> bool:
    """Whether one has next to none of a constant answer's mistakes.

    On an easy task an honest source ranks the rows almost as well as a leaked one, but still errs.
    """
    assert rows.truth is not None
    counts = rows.truth.sum(axis=0)
    by_constant = np.minimum(counts, len(rows.truth) - counts).sum()
    # Only probabilities have a wrong side of a half.
    has_sides = (outputs.calibrated & outputs.rises)[leaders]
    made = _mistakes(rows, leaders).sum(axis=(0, 2)) * has_sides
    return bool(made.min() <= (1 - _EXTREME) * by_constant)


def _err_as_claimed(rows: Rows, sources: Ints) -> bool:
    scores = rows.scores[:, sources]
    expected = np.nansum(np.minimum(scores, 1 - scores), axis=(0, 2))
    made = _mistakes(rows, sources).sum(axis=(0, 2))
    return bool(((made * _AS_CLAIMED > expected) & (made < _AS_CLAIMED * expected)).all())


def _faultless(rows: Rows, outputs: Outputs, signs: _Signs) -> list[Finding]:
    """On an easy task no source leads by far. But rows that fool all others should fool it too."""
    is_judged = outputs.calibrated & outputs.rises & (signs.area > 0.5 + signs.noise)
    is_judged &= ~np.isnan(rows.scores[:, :, 0]).any(axis=0) & outputs.known.all(axis=1)
    is_wrong = np.asarray(_mistakes(rows).any(axis=2))
    is_faultless = is_judged & ~is_wrong.any(axis=0)
    by_rival = is_wrong[:, is_judged & ~is_faultless]
    if by_rival.shape[1] < _RIVALS:
        return []
    fewest, shared = by_rival.sum(axis=0).min(), by_rival.all(axis=1).sum()
    if fewest < _FEWEST_ROWS or shared < _SHARED * fewest:
        return []
    sign = f"are right in every row, even the {shared:,} in which all other sources err"
    return rows.refusing(is_faultless, f"{sign}, {_LEAKED}")


def _overshot(rows: Rows, leaders: Ints, rivals: Ints) -> bool:
    """Whether the truth lies beyond every leader, as seen from one of the rivals."""
    assert rows.truth is not None

    def centred(values: Floats) -> Floats:
        means = np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)
        return np.nan_to_num(values - means).ravel()

    truth, others = centred(rows.truth), [centred(rows.scores[:, rival]) for rival in rivals]
    clear = max(STANDARD_ERRORS / np.sqrt(len(rows.truth)), _BEYOND)
    return all(
        any(beyond(truth, centred(rows.scores[:, leader]), other) > clear for other in others)
        for leader in leaders
    )


def _look_in_sample(count: int, area: Floats, is_righter: Bools) -> bool:
    """Of the first `count` sources, best first."""
    is_perfect = area[:count] >= _PERFECT
    if not (is_righter[:count] | is_perfect).all():
        return False
    if count == len(area):
        return bool(is_perfect.any() and is_righter.any())
    ahead, behind = area[count - 1], area[count:].max()
    if ahead - behind < np.clip(2 * (1 - ahead), 0.02, 0.12):
        return False
    if is_perfect.all():  # as most sources are on an easy task
        return bool(is_righter[:count].any()) or 2 * count <= len(area)
    return not is_righter[count]  # if the next is as modest, that tells nothing
