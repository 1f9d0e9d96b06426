"""What a page records of how it was made. Pages are passed on, so it names no one's folders."""

import shlex
from collections.abc import Iterable, Sequence
from hashlib import file_digest
from pathlib import Path

from fusewise.runtime._blocks import Cell, Row, Section, Table
from fusewise.runtime._invocation import invocation
from fusewise.runtime._printable import counted


def record_section(facts: Sequence[Row], files: Iterable[str | Path]) -> Section:
    """The `facts`, then the command, and each file with its size and hash."""
    rows, paths = list(facts), list(dict.fromkeys(map(Path, files)))
    if arguments := invocation():
        shown = [_without_folders(argument, paths) for argument in arguments]
        rows.append(Row(["Command", shlex.join(["fusewise", *shown])]))
    for number, path in enumerate(paths):
        rows.append(Row(["" if number else "Files", Cell(_name(path, paths), _fingerprint(path))]))
    return Section("For the record", [Table([], rows, style="record")], page_only=True)


def _name(path: Path, others: Sequence[Path]) -> str:
    """With just enough folders to tell it from the others."""
    rivals = [other.parts for other in others if other != path]
    depth = 1
    while depth < len(path.parts) and any(each[-depth:] == path.parts[-depth:] for each in rivals):
        depth += 1
    return Path(*path.parts[-depth:]).as_posix()


def _without_folders(argument: str, paths: Sequence[Path]) -> str:
    option, equals, value = (
        argument.partition("=") if argument.startswith("-") else ("", "", argument)
    )
    path = Path(value)
    return f"{option}{equals}{_name(path, paths)}" if path.is_absolute() else argument


def _fingerprint(path: Path) -> str:
    if not path.is_file():  # a pipe cannot be read again
        return ""
    with path.open("rb") as file:
        digest = file_digest(file, "sha256").hexdigest()
    return f"{counted(path.stat().st_size, 'byte')}, SHA-256 {digest}"
