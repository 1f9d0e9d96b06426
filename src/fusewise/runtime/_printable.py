"""Users' text, made safe to print."""

import unicodedata
from collections.abc import Sequence

_HIDDEN = ("Cc", "Cs", "Cn", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI")


def printable(text: str, width: int | None = None) -> str:
    """Spell out the characters that would steer a terminal, and shorten the middle to fit."""
    shown = "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _HIDDEN or unicodedata.bidirectional(char) in _REORDERING
        else char
        for char in text
    )
    if width is None or len(shown) <= width:
        return shown
    return f"{shown[: (width - 1) // 2]}…{shown[-(width // 2) :]}"


def listed(names: Sequence[str], limit: int = 6) -> str:
    shown = [f'"{printable(name, 40)}"' for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"{len(names) - limit} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def heaviest_first(figures: dict[str, float], form: str, limit: int = 8) -> str:
    """Names with their figures, cut short after the `limit` largest."""
    pairs = sorted(figures.items(), key=lambda pair: -abs(pair[1]))
    shown = [f"{printable(name, 40)} {figure:{form}}" for name, figure in pairs[:limit]]
    if len(pairs) > limit:
        shown.append(f"and {len(pairs) - limit:,} more")
    return ", ".join(shown)
