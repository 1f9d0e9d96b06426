"""Discount and combine whole arrays of class probabilities."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from fusewise.belief import _closed_forms as closed
from fusewise.belief import _redistribution
from fusewise.belief._intervals import Masses
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._threads import on_threads, row_runs

MAX_PCR5_CHOICES = 200_000
_BLOCK_CELLS = 1 << 15  # a block's masses stay in the processor's cache
_THREAD_ROWS = 1 << 18

_CONFLICT = {"conjunctive": closed.LEAVE_OUT, "dempster": closed.NORMALISE, "yager": closed.IGNORE}
UNITING_RULES = ("disjunctive", "dubois-prade")


def _pcr5(masses: Floats, counts: Ints, out: Floats) -> None:
    same_as_pcr6 = masses.shape[1] <= 2
    (_redistribution.pcr6 if same_as_pcr6 else _redistribution.pcr5)(masses, counts, out)


_KERNELS: dict[str, Callable[[Floats, Ints, Floats], None]] = {
    "conjunctive": lambda m, n, out: closed.conjoin(m, n, out, _CONFLICT["conjunctive"]),
    "dempster": lambda m, n, out: closed.conjoin(m, n, out, _CONFLICT["dempster"]),
    "yager": lambda m, n, out: closed.conjoin(m, n, out, _CONFLICT["yager"]),
    "disjunctive": lambda m, n, out: closed.unite(m, n, out, np.empty_like(out), True),
    "dubois-prade": lambda m, n, out: closed.unite(m, n, out, np.empty_like(out), False),
    "pcr5": _pcr5,
    "pcr6": _redistribution.pcr6,
    "murphy": lambda m, n, out: closed.conjoin_mean(m, n, out, False),
    "deng": lambda m, n, out: closed.conjoin_mean(m, n, out, True),
    "cautious": closed.cautious,
}
RULES = tuple(_KERNELS)


def combine_simple(
    probabilities: ArrayLike, reliability: ArrayLike = 1.0, rule: str = "dempster"
) -> Floats:
    """Discount each source's class probabilities and combine them, row by row.

    A source with reliability r puts mass r·p on each class and 1 - r on the whole frame.

    Parameters
    ----------
    probabilities : array-like of shape (n_rows, n_sources, n_classes)
        A source that is NaN for every class of a row is left out of that row.
    reliability : float or array-like of shape (n_sources,) or (n_rows, n_sources), default=1
        Between 0 (says nothing) and 1 (taken at its word).
    rule : str, default="dempster"
        Any rule of `combine`. With more than two sources "pcr5" has no closed form, and is
        refused when (n_classes + 1) ** n_sources exceeds 200,000.

    Returns
    -------
    ndarray of shape (n_rows, n_classes + 1)
        The mass of each class, then ignorance. Under "conjunctive" a row falls short of 1 by
        its conflict. Under "disjunctive" and "dubois-prade" the last column is the total mass
        of all sets of several classes.

    Examples
    --------
    >>> combine_simple([[[0.9, 0.1], [0.6, 0.4]]], [0.8, 0.5]).round(3)
    array([[0.764, 0.115, 0.12 ]])
    """
    check_choice("rule", rule, RULES)
    proba = _numbers(probabilities, "probabilities")
    if proba.ndim != 3 or proba.shape[1] < 1 or proba.shape[2] < 2:
        raise InputError(
            "probabilities must have the shape rows × sources × classes, with at least one source "
            f"and two classes; got {proba.shape}. Use np.stack(matrices, axis=1)."
        )
    n_rows, n_sources, n_classes = proba.shape
    trust = check_reliability(reliability)
    if trust.shape not in ((), (n_sources,), (n_rows, n_sources)):
        raise InputError(
            f"reliability has the shape {trust.shape}. Give one number, one for each of the "
            f"{n_sources} sources, or one for each row and source."
        )
    check_cost(rule, n_sources, n_classes)
    if rule == "cautious" and (trust == 1).any():
        raise InputError(
            "The cautious rule needs some ignorance in every source, but a reliability is 1. "
            "Use a reliability below 1, such as 0.999999."
        )
    return fuse(proba, np.full(n_sources, trust) if trust.ndim == 0 else trust, rule)


def check_reliability(reliability: ArrayLike) -> Floats:
    values = _numbers(reliability, "reliability")
    outside = ~((values >= 0) & (values <= 1))
    if outside.any():
        raise InputError(
            f"A reliability must lie in [0, 1]; got {values[outside][0]:g}. "
            "Use 0 for a source to ignore and 1 for one to take at its word."
        )
    return values


def check_cost(rule: str, n_sources: int, n_classes: int) -> None:
    if rule == "pcr5" and n_sources > 2 and (n_classes + 1) ** n_sources > MAX_PCR5_CHOICES:
        raise InputError(
            f"pcr5 on {n_sources} sources and {n_classes} classes would visit {n_classes + 1}^"
            f"{n_sources} choices of sets for each row; the limit is {MAX_PCR5_CHOICES:,}. "
            "Use pcr6, which has no such limit, or fewer sources."
        )


def fuse(proba: Floats, reliability: Floats, rule: str) -> Floats:
    """`combine_simple` for arguments whose shapes and options are already checked."""
    n_rows, _, n_classes = proba.shape
    if n_classes == 2 and rule in _CONFLICT and reliability.ndim == 1:
        return _fuse_two_classes(np.ascontiguousarray(proba), np.array(reliability), rule)
    return _fuse_rows(proba, reliability, rule, np.arange(n_rows))


def fuse_masses(proba: Floats, reliability: Floats, rule: str) -> Masses:
    """Belief, plausibility, ignorance and conflict under any rule."""
    conflict = np.maximum(1 - fuse(proba, reliability, "conjunctive").sum(axis=1), 0)
    if rule in UNITING_RULES:
        fused, plausibility = unite(proba, reliability, rule)
    else:
        fused = fuse(proba, reliability, rule)
        plausibility = np.minimum(fused[:, :-1] + fused[:, -1:], 1)
    return Masses(fused[:, :-1], plausibility, fused[:, -1], conflict)


def unite(proba: Floats, reliability: Floats, rule: str) -> tuple[Floats, Floats]:
    """The masses and the plausibilities under a rule whose result is not simple."""
    n_rows, _, n_classes = proba.shape
    out, plausibility = np.empty((n_rows, n_classes + 1)), np.empty((n_rows, n_classes))
    for block, masses, counts in _discounted(proba, reliability, np.arange(n_rows)):
        closed.unite(masses, counts, out[block], plausibility[block], rule == "disjunctive")
    return out, plausibility


def _fuse_two_classes(proba: Floats, reliability: Floats, rule: str) -> Floats:
    out = np.empty((len(proba), 3))

    def conjoin(rows: slice) -> int:
        return closed.conjoin_two_classes(proba[rows], reliability, _CONFLICT[rule], out[rows])

    if any(on_threads(len(proba), conjoin, row_runs(len(proba), _THREAD_ROWS))):
        left = np.flatnonzero(np.isnan(out[:, 0]))
        out[left] = _fuse_rows(proba, reliability, rule, left)
    return out


def _fuse_rows(proba: Floats, reliability: Floats, rule: str, rows: Ints) -> Floats:
    out = np.empty((len(rows), proba.shape[2] + 1))
    for block, masses, counts in _discounted(proba, reliability, rows):
        _KERNELS[rule](masses, counts, out[block])
    undefined = np.isnan(out[:, 0])
    if undefined.any():
        raise InputError(
            f"The sources are in total conflict in row {rows[undefined][0]}: together they rule "
            "out every class, so Dempster's rule is undefined. Use reliabilities below 1, or a "
            "rule such as yager or pcr6."
        )
    return out


def _discounted(
    proba: Floats, reliability: Floats, rows: Ints
) -> Iterator[tuple[slice, Floats, Ints]]:
    """The masses of `rows`, block by block, each with its place among them."""
    _, n_sources, n_classes = proba.shape
    size = max(_BLOCK_CELLS // (n_sources * n_classes), 1)
    for block in row_runs(len(rows), size):
        chosen = rows[block]
        masses = np.empty((len(chosen), n_sources, n_classes + 1))
        counts = np.empty(len(chosen), np.int64)
        trust = reliability[chosen] if reliability.ndim == 2 else np.array([reliability])
        bad = closed.discount_rows(
            np.ascontiguousarray(proba[chosen]), np.ascontiguousarray(trust), masses, counts
        )
        if bad >= 0:
            row, source = chosen[bad // n_sources], bad % n_sources
            raise InputError(
                f"Source {source} in row {row} holds "
                f"{np.array2string(proba[row, source], threshold=8)}, but probabilities must not "
                "be negative and must sum to 1. For an absent source, make every class NaN."
            )
        yield block, masses, counts


def _numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.ma.filled(np.asanyarray(values, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a regular array of numbers: {error}") from error
