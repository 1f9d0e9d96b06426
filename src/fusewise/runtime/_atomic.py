"""Writing a file so that it appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

_HELD_IN_MEMORY = 2**25  # bytes


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout, which must be written to and never replaced."""
    redirected = str(path).startswith(("/dev/std", "/dev/fd/"))
    return redirected or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A binary file that takes the place of `path` only when the block ends well.

    A pipe too gets nothing before then. Missing folders are made. After a kill,
    a hidden file ending in .partial may be left.
    """
    path = Path(os.path.expanduser(path))  # noqa: PTH111  Path's own raises for an unknown user
    if is_stream(path):
        with path.open("ab") as stream, SpooledTemporaryFile(_HELD_IN_MEMORY) as held:
            yield held
            held.seek(0)
            shutil.copyfileobj(held, stream)
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename not in (None, str(partial)):
            raise
        reason = error.strerror or str(error)
        raise OSError(f"{path} was not written: {reason}. Any earlier file is intact.") from error
    finally:
        if partial.exists():
            partial.unlink()
