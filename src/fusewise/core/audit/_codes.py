"""Codes among scores, such as 9999 for "no file"."""

from collections.abc import Iterator

import numpy as np

from fusewise.core.audit._findings import STANDARD_ERRORS, Finding, Rows
from fusewise.core.audit._repairs import Repair
from fusewise.runtime._arrays import Bools, Floats

_FEWEST_ROWS = 5
_MOST_CODES = 4  # at one end, as -7, -8 and -9
_FEWEST_SCORES = 5  # distinct ones; a source with fewer has gaps by nature
_SPIKE = 10  # times the rows of a usual score
_GAP, _WIDE_GAP = 0.2, 3.0  # times the range of the real scores


def find_codes(rows: Rows, column: int, suspects: Bools, are_amounts: bool) -> list[Finding]:
    """A code is a repeated value whose rows belie it. Most lie far beyond the real scores."""
    assert rows.truth is not None
    findings = []
    for source in rows.doubted(suspects):
        present = ~np.isnan(rows.scores[:, source, column])
        values, truth = rows.scores[present, source, column], rows.truth[present, column]
        if not (codes := _codes(values, truth, are_amounts)):
            continue
        shown = " or ".join(f"{code:g}" for code in codes)
        share = rows.weight[present] @ np.isin(values, codes) / rows.weight.sum()
        found = f"{shown} in {share:.1%} of the rows, which looks like a code and not a score."
        if rows.takes_absent:
            repair = Repair(source=source, codes=codes, column=column)
            findings.append(rows.repairing(repair, f"is {found} There it counts as absent."))
        else:
            remedy = 'This method needs every source in every row: use "auto", or replace the code.'
            is_it = np.arange(len(rows.sources)) == source
            findings += rows.refusing(is_it, f"are {found} {remedy}")
    return findings


def _codes(values: Floats, truth: Floats, are_amounts: bool) -> tuple[float, ...]:
    distinct, counts = np.unique(values, return_counts=True)
    codes: list[float] = []
    for low, high in _ends(distinct, counts):
        real = (values >= distinct[low]) & (values <= distinct[high])
        ends = [distinct[:low], distinct[high + 1 :]]
        codes = [
            code
            for end in ends
            if len(end) and _are_codes(np.isin(values, end), real, values, truth, are_amounts)
            for code in end.tolist()
        ]
        if codes:
            return tuple(codes)
    commonest = distinct[counts.argmax()] if len(distinct) > 4 * _FEWEST_SCORES else np.nan
    is_spike = commonest % 1 == 0 and counts.max() >= _SPIKE * np.median(counts)
    return (float(commonest),) if is_spike and _says_nothing(commonest, values, truth) else ()


def _says_nothing(value: float, values: Floats, truth: Floats) -> bool:
    """Whether the rows with this value are about average, and clearly unlike their neighbours."""
    coded, others = truth[values == value], values != value
    order = np.argsort(np.abs(values[others] - value), kind="stable")
    near = truth[others][order[: len(order) // 5]]
    usual, error = truth.mean(), truth.std() * np.sqrt(1 / len(coded) + 1 / len(near))
    is_average = abs(coded.mean() - usual) < abs(near.mean() - usual) / 2
    return bool(is_average and abs(coded.mean() - near.mean()) > STANDARD_ERRORS * error)


def _ends(distinct: Floats, counts: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first and last real scores, for each way to part repeated values from them by gaps."""
    last = len(distinct) - 1
    for low in range(_MOST_CODES, -1, -1):
        for high in range(last - _MOST_CODES, last + 1):
            if high - low + 1 < _FEWEST_SCORES:
                continue
            # Counts have few values, each a large step from the next.
            gap = (distinct[high] - distinct[low]) * max(_GAP, 1.5 / (high - low))
            is_parted = [
                low == 0 or _are_apart(counts[:low], distinct[low] - distinct[low - 1], gap),
                high == last
                or _are_apart(counts[:high:-1], distinct[high + 1] - distinct[high], gap),
            ]
            if all(is_parted) and high - low < last:
                yield low, high


def _are_apart(counts: np.ndarray, gap: float, least: float) -> bool:
    """`counts` run from the end inwards."""
    return bool(gap > least and counts.max() >= _FEWEST_ROWS and counts[-1] > 1)


def _are_codes(coded: Bools, real: Bools, values: Floats, truth: Floats, are_amounts: bool) -> bool:
    scores, outcomes = values[real], truth[real]
    low, high = scores.min(), scores.max()
    edge = high if values[coded][0] > high else low
    distance = np.abs(values[coded] - edge).min()
    if (values[coded] % 1).any() and distance < _WIDE_GAP * (high - low):  # as a tree's last leaf
        return False
    if not are_amounts:
        among_probabilities = low >= 0 and high <= 1
        if among_probabilities or distance > _WIDE_GAP * (high - low):
            return True
    nearest = np.argsort(np.abs(scores - edge), kind="stable")[: len(scores) // 5 + 1]
    outwards = np.sign(outcomes[nearest].mean() - outcomes.mean())
    beyond = outwards * (truth[coded].mean() - outcomes[nearest].mean())
    error = truth.std() * np.sqrt(1 / coded.sum() + 1 / len(nearest))
    if not are_amounts:
        return bool(beyond < -STANDARD_ERRORS / 2 * error)
    # A real prediction that far out would have its amounts out there too.
    rise, run = (abs(each[nearest].mean() - each.mean()) for each in (outcomes, scores))
    slope = rise / run
    foretold = slope * abs(values[coded].mean() - scores[nearest].mean())
    is_wild = distance > _WIDE_GAP * max(high - low, np.ptp(truth))
    return bool(is_wild or beyond < min(foretold / 4, foretold - STANDARD_ERRORS * error))
