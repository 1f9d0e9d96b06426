"""The one parser of dates and times."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

HOW_TO_WRITE = "Write all times as numbers, or all as dates with the year first: 2024-03-31 18:00."

_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})(?P<gap>[-/.])(?P<month>\d\d?)(?:(?P=gap)(?P<day>\d\d?)\.?)?"
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[AP]M)?)?"
    r" ?(?:Z|UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)?(?: UTC)?"
)


def parse_times(texts: Iterable[str]) -> np.ndarray:
    """Moments in UTC, with NaT for a text that is no date with the year first."""
    return np.array([_moment(text.strip().upper()) for text in texts], dtype="datetime64[us]")


def _moment(text: str) -> datetime | None:
    for spell in (str, _as_iso):
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(spell(text))
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def _as_iso(text: str) -> str:
    parts = _YEAR_FIRST.fullmatch(text)
    if parts is None or (parts["gap"] == "." and not parts["day"]):  # 2024.5 is a number
        raise ValueError(text)
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "PM" else 0)
    day = f"{parts['year']}-{int(parts['month']):02}-{int(parts['day'] or 1):02}"
    return f"{day}T{hour:02}{parts['rest'] or ':00'}{parts['offset'] or ''}"
