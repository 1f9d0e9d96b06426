"""Names that load on first use, so that a short run imports neither scikit-learn nor Numba."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fusewise.runtime._errors import InputError


def loader(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` gives each name's module, or "" for a subpackage."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return resolve_name(
            f"{package}.{homes[name]}:{name}" if homes[name] else f"{package}.{name}:"
        )

    return load


def imported(place: str, what: str) -> Any:
    """What a user names as "package.module:name". The current folder is searched too, last."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return resolve_name(place)
    except Exception as error:
        raise InputError(
            f'Cannot import the {what} "{place}" ({type(error).__name__}: {error}). Give it as '
            "package.module:name, installed or in the current folder."
        ) from error
