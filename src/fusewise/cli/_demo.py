"""`fusewise demo`."""

import sys
from pathlib import Path

from fusewise.runtime._progress import progress


def demo(folder: Path = Path("fusewise-demo"), /) -> None:
    """Write example prediction files, blend them and write the report. Needs no network.

    Parameters
    ----------
    folder
        Where to write the files.
    """
    with progress("Starting"):
        from fusewise.workflows._demo import demo as run

    run(folder, sys.stdout)
