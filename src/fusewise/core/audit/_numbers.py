"""The audit of sources that give one number a row, for amounts and grades."""

from dataclasses import replace

import numpy as np

from fusewise.core.audit._camps import UNLABELLED, opposed
from fusewise.core.audit._codes import find_codes
from fusewise.core.audit._findings import STANDARD_ERRORS, Finding, Rows, beyond
from fusewise.core.audit._repairs import Repair, diverged
from fusewise.runtime._arrays import Bools, Floats

_FEWEST_ROWS, _FEW = 30, 0.05  # a source says too little in fewer rows than both of these
_FLAT = 0.1  # of the spread of the truth and of the liveliest source
_FAR = 4  # ranges of the truth
_ABSURD = 1e9  # likewise; no unit is that far from another
_TAIL = 3  # how many times as far out as the last number the next of a real tail may lie
_RELATED = 0.2  # the least correlation that counts, however many rows there are
_OTHER_UNIT = 5
_RIVALS = 3
_EXACT = 0.01  # of the best source's error; no honest blend leaves so little
_LEAD, _BEYOND = 0.6, 0.3  # of an in-sample source: its share of the others' error; a correlation
_MILD_LEAD, _MILDLY_BEYOND = 0.75, 0.25  # likewise, of one that overfits less


def audit_numbers(
    rows: Rows, noun: str, *, on_its_scale: bool, rescales: bool
) -> tuple[list[Finding], Floats | None]:
    """The findings, and sources × (low, high) beyond which a repaired number has diverged.

    The numbers are `on_its_scale` if they foretell the truth itself, and not just its order. The
    method `rescales` if it learns a factor and an offset for each source.
    """
    if rows.truth is None:
        return _without_truth(rows, noun, rescales)
    if np.ptp(rows.truth) == 0:
        return [], None
    findings = find_codes(rows, 0, np.ones(len(rows.sources), bool), are_amounts=True)
    if rows.takes_absent:
        findings += _useless(rows.after(findings), noun)
    rows = rows.after(findings)
    limits = _limits(rows)
    turned = _reversed(_tamed(rows, limits), noun)
    if turned:
        rows = rows.after(turned)
        limits = _limits(rows)
    rows = _tamed(rows, limits)
    findings += turned
    findings += _leaks(rows, noun)
    if on_its_scale:
        findings += _logged(rows) or _other_units(rows, noun, rescales)
    return findings, limits if rows.takes_absent else None


def _without_truth(rows: Rows, noun: str, rescales: bool) -> tuple[list[Finding], Floats | None]:
    """The median of the sources stands in for the truth. Of two, it cannot say which diverged."""
    rows, limits = replace(rows, scores=rows.scores[~np.isnan(rows.scores).all(axis=(1, 2))]), None
    if len(rows.scores) < _FEWEST_ROWS:
        return [], None
    middle = np.nanmedian(rows.scores, axis=1)
    rows, findings = replace(rows, truth=middle), []
    if np.ptp(middle) and rows.takes_absent:
        rows = rows.after(findings := _useless(rows, noun))
    if np.ptp(middle) and len(rows.sources) > 2:
        limits = _limits(rows, learns_unit=False)
        rows = _tamed(rows, limits)
    present = np.maximum((~np.isnan(rows.scores)).sum(axis=0), 1)
    centred = np.nan_to_num(rows.scores - np.nansum(rows.scores, axis=0) / present)
    fault = f"fall where those of the other sources rise. {UNLABELLED} check their sign."
    findings += rows.refusing(opposed(centred.clip(-1e100, 1e100)), fault)
    return findings + ([] if rescales else _other_units(rows, noun, rescales)), limits


def _columns(rows: Rows) -> list[tuple[Floats, Floats]]:
    """Each source's numbers, and the truth, where it is present."""
    assert rows.truth is not None
    values, truth = np.ascontiguousarray(rows.scores[:, :, 0].T), rows.truth[:, 0]
    pairs = zip(values, ~np.isnan(values), strict=True)
    return [(x, truth) if present.all() else (x[present], truth[present]) for x, present in pairs]


def _correlation(x: Floats, y: Floats, least: float = _RELATED) -> float:
    """0 unless it is clear."""
    if len(x) < 2 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return 0.0
    x, y = x / np.abs(x).max(), y - y.mean()
    x -= x.mean()
    found = float(x @ y / (np.sqrt((x @ x) * (y @ y)) or 1.0))
    return found if abs(found) > max(STANDARD_ERRORS / np.sqrt(len(x)), least) else 0.0


def _is_related(x: Floats, y: Floats) -> bool:
    """Either as it is, or but for a few wild numbers."""
    return bool(_correlation(x, y) or _correlation(x.clip(*np.quantile(x, [0.05, 0.95])), y))


def _centre_and_spread(x: Floats) -> tuple[float, float]:
    """Neither is moved by wild numbers in under half of the rows."""
    centre = float(np.median(x))
    distances = np.abs(x[x != centre] - centre)
    return centre, float(np.median(distances)) if 2 * len(distances) >= len(x) else 0.0


def _useless(rows: Rows, noun: str) -> list[Finding]:
    """Sources from which no weight can be learned."""
    assert rows.truth is not None
    truth, faults = rows.truth[:, 0], []
    columns, span, middle = _columns(rows), np.ptp(truth), np.median(truth)
    # Where all sources are seldom heard, as graders may be, none is at fault.
    fewest = max(min(_FEWEST_ROWS, _FEW * max(len(x) for x, _ in columns)), 1)
    spreads = [np.std(x.clip(-1e100, 1e100)) if len(x) else 0.0 for x, _ in columns]
    flat = _FLAT * min(truth.std(), max(spreads))
    for (x, y), deviation in zip(columns, spreads, strict=True):
        if len(x) < fewest:
            faults.append(f"is absent from {1 - len(x) / len(truth):.1%} of the training rows")
            continue
        centre, spread = _centre_and_spread(x)
        size = max(abs(centre - middle), spread) / span
        if np.count_nonzero(x != centre) < fewest and not _is_related(x, y):
            faults.append(f"is {centre:g} in {np.mean(x == centre):.0%} of its training rows")
        elif deviation < flat and _correlation(x, y, least=0) <= 0:
            faults.append(f"hardly moves from {centre:g} in the training rows")
        elif size > _ABSURD or (size > _FAR and not _is_related(x, y)):
            largest = x[np.abs(x).argmax()]
            faults.append(f"has diverged from the {noun}s, as far as {largest:.3g}")
        else:
            faults.append("")
    if all(faults):
        found = f"say nothing of the {noun}s: {rows.name(0)} {faults[0]}. Check the columns."
        return rows.refusing(np.ones(len(faults), bool), found)
    return [
        rows.repairing(Repair(source=k, ignored=True), f"{faults[k]}, so it counts for nothing.")
        for k in rows.doubted(np.array(faults) != "")
    ]


def _limits(rows: Rows, learns_unit: bool = True) -> Floats:
    assert rows.truth is not None
    truth = rows.truth[:, 0]
    usual, span = np.abs(truth - np.median(truth)).mean(), np.ptp(truth)
    largest = np.finfo(float).max
    limits, columns = np.tile([-largest, largest], (len(rows.sources), 1)), _columns(rows)
    for source in rows.doubted(np.array([len(x) > 0 for x, _ in columns])):
        x = columns[source][0].clip(-1e200, 1e200)
        centre, spread = _centre_and_spread(x if learns_unit else truth)
        unit = max(spread / usual, 1.0)
        # Leaving a number out can lower the result, so a monotone fit does it only for absurd ones.
        far = _ABSURD if rows.monotone else _FAR
        reach, distances = far * unit * span, np.abs(x - centre)
        while (further := _TAIL * distances[distances <= reach].max(initial=0)) > reach:
            reach = further
        limits[source] = centre - reach, centre + reach
    return limits


def _tamed(rows: Rows, limits: Floats) -> Rows:
    is_wild = diverged(rows.scores[:, :, 0], limits)[:, :, None]
    return replace(rows, scores=np.where(is_wild, np.nan, rows.scores.clip(-1e100, 1e100)))


def _reversed(rows: Rows, noun: str) -> list[Finding]:
    columns = _columns(rows)
    correlation = np.array([_correlation(x, y) for x, y in columns])
    falls = correlation < 0
    if rows.monotone or not (correlation > 0).any():
        remedy = "the order of --grades (grades=)" if noun == "grade" else "their sign"
        return rows.refusing(falls, f"fall where the {noun} rises. Check {remedy}.")
    return [
        rows.repairing(
            Repair(source=k, pivot=float(columns[k][0].mean() + columns[k][1].mean())),
            f"falls where the {noun} rises, so it is turned round.",
        )
        for k in rows.doubted(falls)
    ]


def _leaks(rows: Rows, noun: str) -> list[Finding]:
    assert rows.truth is not None
    columns, remedy = _columns(rows), "Leave out what is no prediction, with --ignore."
    is_truth = [len(x) >= _FEWEST_ROWS and np.allclose(x, y, 1e-6, 0) for x, y in columns]
    if any(is_truth):
        return rows.refusing(np.array(is_truth), f"are the true {noun} in every row. {remedy}")
    # Sources with many gaps would leave too few complete rows.
    used = np.array([2 * len(x) > len(rows.truth) and np.ptp(x) > 0 for x, _ in columns])
    values = rows.scores[:, used, 0]
    complete = np.flatnonzero(~np.isnan(values).any(axis=1))[: 2000 + 10 * used.sum()]
    values, truth = values[complete], rows.truth[complete, 0]
    if used.sum() < 2 or len(truth) < 2 * used.sum() + _FEWEST_ROWS or np.ptp(truth) == 0:
        return []
    values, truth = _standard(values), _standard(truth)
    errors = np.sqrt(np.maximum(1 - (truth @ values / len(truth)) ** 2, 0))
    suspects = np.zeros(len(used), bool)
    weights = np.linalg.lstsq(values, truth)[0]
    if np.std(truth - values @ weights) < _EXACT * errors.min():
        suspects[used] = np.abs(weights) > _EXACT * errors.min()
        if not set(np.array(rows.sources)[suspects]).isdisjoint(rows.trusted):
            return []
        return rows.refusing(
            suspects,
            f"together give the true {noun} all but exactly, as if one were made from it, like a "
            f"residual. {remedy}",
        )
    suspects[used] = _in_sample(values, truth, errors, _LEAD, _BEYOND, witnesses=1)
    # An honest forest lies beyond a single tree too, so a milder lead needs more witnesses.
    suspects[used] |= _in_sample(values, truth, errors, _MILD_LEAD, _MILDLY_BEYOND, witnesses=2)
    return rows.refusing(
        suspects,
        f"are far ahead of the rest, and the true {noun} lies still further the way they differ, "
        "as with in-sample or leaked scores. A fusion would trust them too much, and do worse on "
        "new rows. Use out-of-fold scores.",
    )


def _standard(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-300)


def _in_sample(
    values: Floats, truth: Floats, errors: Floats, lead: float, least: float, witnesses: int
) -> Bools:
    """The sources with this `lead`, if the truth lies beyond them as so many rivals see it."""
    ranked = np.argsort(errors, kind="stable")
    steps = np.flatnonzero(errors[ranked[:-1]] < lead * errors[ranked[1:]])
    suspects = np.zeros(len(errors), bool)
    if not len(steps):
        return suspects
    leaders, rivals = np.split(ranked, [steps[0] + 1])
    clear = max(STANDARD_ERRORS / np.sqrt(len(truth)), least)
    for k in leaders:
        seen = [beyond(truth, values[:, k], values[:, r]) > clear for r in rivals[:_RIVALS]]
        suspects[k] = sum(seen) >= witnesses
    return suspects if suspects[leaders].all() else np.zeros_like(suspects)


def _logged(rows: Rows) -> list[Finding]:
    """Every source is on another level than the amounts, and a logarithm brings some to it."""
    columns = [(x, y) for x, y in _columns(rows) if len(x) >= _FEWEST_ROWS and np.ptp(y)]
    if not columns or not all(_is_off_level(x, y) for x, y in columns):
        return []
    with np.errstate(all="ignore"):
        for log in (np.log, np.log1p, np.log10):
            if any(_is_mended(x, y, x, log(y)) for x, y in columns):
                fault = "look like logarithms of the amounts"
            elif any(_is_mended(x, y, log(np.maximum(x, 1e-9)), y) for x, y in columns):
                fault = "are not logged, but the amounts look like their logarithms"
            else:
                continue
            x, y = map(np.concatenate, zip(*columns, strict=True))
            return rows.refusing(
                np.asarray(~np.isnan(rows.scores).all(axis=(0, 2))),
                f"{fault}: the amounts run from {y.min():.4g} to {y.max():.4g}, the predictions "
                f"from {x.min():.4g} to {x.max():.4g}. Put both on the scale on which errors are "
                "judged.",
            )
    return []


def _is_mended(x: Floats, y: Floats, new_x: Floats, new_y: Floats) -> bool:
    """Whether a change of scale closes most of the gap, and makes the source of some use."""
    gap, left = abs(x.mean() - y.mean()), abs(new_x.mean() - new_y.mean())
    # Near 0, a number and the logarithm of 1 more are much the same.
    return bool(left < gap / 4 and gap > 0.75) and _beats_mean(new_x, new_y)


def _beats_mean(x: Floats, y: Floats) -> bool:
    return bool(np.mean((x - y) ** 2) < np.var(y))


def _is_off_level(x: Floats, y: Floats) -> bool:
    gap = abs(x.mean() - y.mean())
    is_clear = gap > STANDARD_ERRORS * np.std(x - y) / np.sqrt(len(x))
    return bool(is_clear and gap > max(abs(x.mean()), abs(y.mean())) / 2 and not _beats_mean(x, y))


def _other_units(rows: Rows, noun: str, rescales: bool) -> list[Finding]:
    suspects = np.array([_is_in_other_units(x, y) for x, y in _columns(rows)])
    found = f"follow the {noun}s, but on another scale, as if in other units or logged."
    if rescales:
        return rows.noting(suspects, f"{found} The fit corrects a factor and an offset.")
    remedy = 'This method takes them as they are: convert them, or fit "auto" to the truth.'
    return rows.refusing(suspects, f"{found} {remedy}")


def _is_in_other_units(x: Floats, y: Floats) -> bool:
    if len(x) < 2 or _beats_mean(x, y) or (correlation := _correlation(x, y)) <= 0:
        return False
    # Noise widens a source's spread and shrinkage narrows it, but neither by this much.
    is_wider = x.std() * correlation > _OTHER_UNIT * y.std()
    is_narrower = x.std() * _OTHER_UNIT < y.std() * correlation
    return bool(is_wider or is_narrower or abs(x.mean() - y.mean()) > _OTHER_UNIT * y.std())
