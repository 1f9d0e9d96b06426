"""Times as users give them, turned into whole numbers."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from fusewise.runtime._arrays import Ints
from fusewise.runtime._errors import InputError, quoted
from fusewise.scoring._weights import check_column


def moments_of(times: Any, n_rows: int) -> Ints:
    """Number the distinct times from 0, earliest first. Text holds numbers or ISO 8601 dates."""
    column = check_column("times", times, n_rows)
    if column.dtype.kind in "OUST":
        texts, column = np.unique(np.array(column.tolist(), dtype=str), return_inverse=True)
        column = _parsed([text.strip() for text in texts.tolist()])[column]
    return np.unique(column, return_inverse=True)[1]


def _parsed(texts: list[str]) -> np.ndarray:
    for number in (np.int64, np.float64):  # integers first: floats would round nanoseconds
        try:
            return np.array(texts, dtype=number)
        except (ValueError, OverflowError):
            continue
    return np.array([_date(text) for text in texts], dtype="datetime64[us]")


def _date(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(f"{text}-01" if len(text) == len("2024-03") else text)
    except ValueError:
        raise InputError(
            f"Cannot put the time {quoted([text])} in order. Give all the times as numbers, or "
            "all as dates like 2024-03-31 or 2024-03-31 14:05:00."
        ) from None
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
