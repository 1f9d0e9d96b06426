"""Files whose names a command chooses. It replaces only those that it wrote itself."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import check_outputs
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._errors import InputError, quoted

_LEDGER = ".fusewise-written.json"


class _Entry(BaseModel):
    command: str
    origin: str
    sha256: str


_ENTRIES = TypeAdapter(dict[str, _Entry])


class ChosenFiles:
    """The `paths` that a run may write, all in one folder. A file of the user's there is refused.

    A hidden ledger in the folder holds the digest of each file that was written, so one that has
    been edited since is the user's. `origin` tells which earlier files of the command can stay
    beside the new ones: those of the same origin.
    """

    def __init__(
        self,
        command: str,
        paths: Sequence[Path],
        inputs: Iterable[PathLike | None] = (),
        origin: str = "",
    ) -> None:
        self._command, self._paths, self._origin = command, paths, origin
        self._folder = paths[0].parent
        self.removed: list[str] = []
        check_outputs([*self._replaced(), self._folder / _LEDGER], inputs)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """If the block writes any file, the earlier ones that it does not replace are removed."""
        before = {path: _identity(path) for path in self._replaced()}
        try:
            yield
        finally:
            written = [path for path in self._paths if _identity(path) != before[path]]
            if written:
                self._record(written, [path for path in before if path not in written])

    def _replaced(self) -> list[Path]:
        """The run's paths, and the command's earlier files of another origin."""
        ours = {
            path: entry
            for name, entry in self._entries().items()
            if entry.command == self._command
            and (path := self._folder / Path(name).name).is_file()
            and digest(path) == entry.sha256
        }
        if foreign := [path.name for path in self._paths if path.exists() and path not in ours]:
            raise InputError(
                f"{self._folder.absolute()} already holds {quoted(foreign)}, which {self._command} "
                "did not write, or which changed since. Move that, or write to another place."
            )
        stale = [path for path, entry in ours.items() if entry.origin != self._origin]
        return list(dict.fromkeys([*self._paths, *stale]))

    def _record(self, written: list[Path], stale: list[Path]) -> None:
        entries = self._entries()
        for path in stale:
            entries.pop(path.name, None)
            if path.exists():
                path.unlink()
                self.removed.append(path.name)
        for path in written:
            entry = _Entry(command=self._command, origin=self._origin, sha256=digest(path))
            entries[path.name] = entry
        with atomic_write(self._folder / _LEDGER) as file:
            file.write(_ENTRIES.dump_json(entries, indent=1))

    def _entries(self) -> dict[str, _Entry]:
        try:
            return _ENTRIES.validate_json((self._folder / _LEDGER).read_bytes())
        except (OSError, ValidationError):
            return {}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identity(path: Path) -> tuple[int, int] | None:
    """Changes when the file is replaced, even by the same bytes."""
    if not path.exists():
        return None
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
