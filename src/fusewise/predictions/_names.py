"""Class names: how two spellings of one label are recognised, and how labels are checked."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Ints, Labels
from fusewise.runtime._errors import InputError, quoted

_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))\.0*")


def class_key(label: object) -> str:
    """The text by which classes are matched, so that 1, 1.0, "1.0" and True are one class."""
    if isinstance(label, bool | np.bool_):
        return str(int(label))
    text = str(label)
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def class_keys(labels: Iterable[object]) -> list[str]:
    return [class_key(label) for label in labels]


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
            f"y is continuous (it holds {quoted(classes, 3)}). Fusewise classifies: give class "
            "labels, not scores or measurements."
        )
    return classes, codes
