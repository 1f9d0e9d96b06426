"""Checking labels, and the options that give a value for each source."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted


def check_distinct(what: str, names: Iterable[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"The {what} {quoted(repeated)} is given twice. Give each its own name.")


def as_labels(values: Any) -> Labels:
    """An array of labels, with a plain dtype wherever the values share one type."""
    labels = np.asarray(values)
    if labels.dtype.kind in "OT":
        listed = labels.tolist()
        if labels.ndim == 1 and len(set(map(type, listed))) == 1:
            return np.array(listed)
    return labels


def encode_labels(y: Any, n_rows: int) -> tuple[Labels, Ints]:
    """The distinct labels in sorted order, and each row's place among them."""
    labels = as_labels(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = as_labels(labels[:, 0])
    if labels.shape != (n_rows,):
        raise InputError(
            f"y has shape {labels.shape}, but the scores have {n_rows:,} rows. "
            "Give one label for each row."
        )
    if labels.dtype.kind == "O":
        missing = np.isin(labels.astype(str), ["None", "nan", "<NA>", "NaT"])
    else:
        missing = labels != labels
    if missing.any():
        raise InputError(
            f"y has no label in {missing.sum():,} rows (first: row {missing.argmax() + 1:,}). "
            "Fill them in, or leave those rows out."
        )
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise InputError("y mixes text and numbers. Give every label the same type.") from None
    if classes.dtype.kind == "f" and (classes != np.round(classes)).any():
        raise InputError(
            f"y is continuous (it holds {quoted(classes, 3)}). Give class labels or, for amounts, "
            'use RegressionFusion or task="regression".'
        )
    return classes, codes


def by_source(option: str, given: Any, sources: Sequence[str]) -> Floats:
    """A number for each source, from one for all, a sequence in order, or a dict by name."""
    if isinstance(given, Mapping) or hasattr(given, "to_dict"):
        named = {str(name): value for name, value in given.items()}
        if set(named) != set(sources):
            raise InputError(
                f"{option} names {quoted(named)}, but the sources are {quoted(sources)}. "
                "Give a number for each source."
            )
        given = [named[name] for name in sources]
    try:
        values = np.ma.filled(np.asanyarray(given, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{option} must be a regular array of numbers: {error}") from error
    if values.shape not in ((), (len(sources),)):
        raise InputError(
            f"{option} has the shape {values.shape}, but there are {len(sources)} sources. "
            "Give one number, or one for each source."
        )
    return np.broadcast_to(values, len(sources)).copy()


def directions(increasing: Any, names: Sequence[Any], what: str) -> Bools:
    """Whether each of `names` raises the result, from one value, a list, or a dict by name."""
    if hasattr(increasing, "items"):
        given, keys = {str(name): up for name, up in increasing.items()}, list(map(str, names))
        if unknown := [name for name in given if name not in keys]:
            raise InputError(
                f"increasing names {quoted(unknown)}, but the {what}s are {quoted(names)}."
            )
        increasing = [given.get(name, True) for name in keys]
    rises = np.array(increasing)
    # Elsewhere 0 means "unconstrained", so it is refused and not read as False.
    if rises.dtype.kind in "if" and (np.abs(rises) == 1).all():
        rises = rises > 0
    if rises.dtype != bool:
        raise InputError(
            f"increasing is {increasing!r}. Every {what} needs a direction: give True or 1 for "
            "one that raises the result, and False or -1 for one that lowers it."
        )
    if rises.shape not in ((), (len(names),)):
        raise InputError(
            f"increasing has {rises.size} values, but X has {len(names)} {what}s. "
            f"Give one for each {what}, or one for all."
        )
    return np.broadcast_to(rises, len(names)).copy()


def source_shares(weights: Any, sources: Sequence[str]) -> Floats:
    """The user's weights for a mean, by name or in order, scaled to sum to 1. None is equal."""
    given = by_source("weights", 1 if weights is None else weights, sources)
    if not (np.isfinite(given).all() and (given >= 0).all() and given.any()):
        raise InputError(
            f"The weights are {quoted(given)}. Give finite ones, none negative and not all 0."
        )
    return given / given.sum()
