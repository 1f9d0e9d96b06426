"""What every command does about its outputs before any work."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path


def prepare_outputs(outputs: Sequence[Path | None], inputs: Iterable[Path | None]) -> None:
    """Check the outputs. Where no temporary folder is writable, let an output's folder serve.

    Call it before importing anything that draws.
    """
    from fusewise.files.tables._writing import check_outputs, is_stream, nearest_folder

    check_outputs(outputs, inputs)
    files = [path for path in outputs if path and not is_stream(path)]
    try:
        tempfile.gettempdir()
    except FileNotFoundError:  # Matplotlib will not start without one
        if files:
            tempfile.tempdir = str(nearest_folder(files[0]))
