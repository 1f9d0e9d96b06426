"""A user's code, named on the command line."""

import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fusewise.runtime._errors import InputError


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
