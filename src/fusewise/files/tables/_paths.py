"""Paths as users type them, whether or not a shell has expanded them."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from fusewise.runtime._errors import InputError, quoted

PathLike = str | os.PathLike[str]


def at_home(path: PathLike) -> Path:
    """The path with a leading ~ expanded. Unlike pathlib, this lets a name such as ~old.csv be."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def expand(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that paths and patterns name."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    found = [match for path in given for match in _matches(path)]
    if not found:
        raise InputError("No files are given. Check the pattern and the current folder.")
    check_once(found)
    return found


def check_once(paths: Iterable[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice, and would count twice. Give each file once.")
        seen.add(path.resolve())


def one_file(path: PathLike) -> Path:
    """The file that a path or pattern names, which must be readable and not empty."""
    found, *more = _matches(path)
    if more:
        raise InputError(f"{path} matches {quoted([found, *more], 3)}. Name one file.")
    if found.is_dir():
        raise InputError(f"{found} is a folder. Name the files in it, such as {found / '*.csv'}.")
    if not found.exists():
        problem = "matches no file" if "*" in str(found) else "does not exist"
        raise InputError(f"{found} {problem}. Check the name and the current folder.")
    if not found.is_file():
        raise InputError(f"{found} is a pipe or a device. Save the data to a file first.")
    if not os.access(found, os.R_OK):
        raise InputError(f"{found} cannot be read. Check its permissions.")
    if not found.stat().st_size:
        raise InputError(f"{found} is empty. Export it again.")
    return found


def _matches(given: PathLike) -> list[Path]:
    path = Path(given) if os.path.lexists(given) else at_home(given)
    if os.path.lexists(path):
        return [path]
    # Brackets are as likely to be part of a folder's name as of a pattern.
    for pattern in (str(path), str(path).replace("[", "[[]")):
        if matches := sorted(glob.glob(pattern)):  # noqa: PTH207
            return [Path(match) for match in matches]
    return [path]
