"""`trust`: the user's word against a finding that rests on statistics."""

from collections.abc import Iterable, Sequence

from fusewise.runtime._errors import InputError, quoted

Trust = bool | str | Sequence[str] | None


def trusted(trust: Trust, names: Iterable[str]) -> tuple[str, ...]:
    """Those of `names` that `trust` covers: all of them if it is True."""
    names = tuple(names)
    if trust is None or isinstance(trust, bool):
        return names if trust else ()
    if not isinstance(trust, Iterable):
        raise InputError(f"trust is {trust!r}. Give True, or the names of sources.")
    given = [trust] if isinstance(trust, str) else list(trust)
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"trust names {quoted(unknown)}. Choose among {quoted(names)}.")
    return tuple(name for name in names if name in given)
