"""The errors and warnings that a user can act on."""

import inspect
import warnings
from collections.abc import Collection, Iterable
from itertools import islice


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""


class FusewiseWarning(UserWarning):
    """Says how input was repaired, or notes something that leaves the result right."""


def say(line: str) -> None:
    """Tell the user of a repair or a note, as a warning on the line that called Fusewise."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fusewise."):
        frame, level = frame.f_back, level + 1
    warnings.warn(line, FusewiseWarning, stacklevel=level)


def quoted(values: Iterable[object], limit: int = 8) -> str:
    """List values for a message, cut short after `limit` of them."""
    first = [str(value) for value in islice(values, limit + 1)]
    shown = [f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"' for text in first[:limit]]
    return ", ".join([*shown, "…"] if len(first) > limit else shown)


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse an option that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"Unknown {name} {value!r}. Choose one of {quoted(choices, 60)}.")
