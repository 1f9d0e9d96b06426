"""`fusewise watch`: rows in time order, a run at a time."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.files.sources._options import Reading


def watch(
    model: Path,
    files: list[Path] | None = None,
    /,
    *,
    state: Path | None = None,
    labels: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    delay: int | None = None,
    random_labels: bool = False,
    max_waiting: int | None = None,
    no_faults: bool = False,
    no_learn: bool = False,
    reading: Reading | None = None,
) -> None:
    """Fuse rows in time order: do without failed sources, and learn from late labels.

    Parameters
    ----------
    model
        A model file from `blend --save`.
    files
        The next rows of the model's sources: a file for each, or one wide file.
    state
        The file that links one run to the next. The first run makes it.
    labels
        A file with the true labels of any rows so far, by id.
    output
        Where to write the fused rows.
    delay
        Replay these rows with each label this many rows late, and say whether learning helps.
    random_labels
        The labelled rows are a random sample, so no label need wait for those of earlier rows.
    max_waiting
        The most rows that wait for labels; by default 100,000.
    no_faults
        Leave no source out.
    no_learn
        Only follow faults, and keep no ids in the state.
    """
    from fusewise.workflows._outputs import line_printer, log_beside
    from fusewise.workflows._watch import watch_files

    say = line_printer(log_beside(output))
    settings = {
        "faults": not no_faults,
        "learn": not no_learn,
        "random_labels": random_labels,
        "max_waiting": max_waiting,
    }
    options = (reading or Reading()).options()
    watch_files(model, files or [], state, labels, delay, output, settings, options, say)
