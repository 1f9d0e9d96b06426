"""`check`: whether a saved model and its sources still work."""

from collections.abc import Callable, Iterable

from fusewise.core._checking import Checker
from fusewise.core._fusion import Fusion
from fusewise.data._predictions import Predictions
from fusewise.files.model._opening import open_model
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import Stream, read_files
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._frames import inputs
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import check_outputs
from fusewise.files.votes._votes import reads_votes
from fusewise.health._health import Health
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress

Say = Callable[..., None]


def check_files(
    model: PathLike,
    files: Iterable[PathLike],
    labels: PathLike | None,
    report: PathLike | None,
    options: ReadOptions,
    say: Say,
) -> Health:
    """What `fusewise check` does. Files are streamed, unless they must be joined with labels."""
    paths = inputs(files)
    check_outputs([report], [model, *paths, labels])
    fusion = open_model(model)[0]
    if reads_votes(fusion):
        raise InputError(
            "This model fuses votes, and holds no summary to check them against. To see how each "
            "source does now, run fusewise consensus on the new votes, with --report."
        )
    like = Schema.of(fusion)  # read with any_scale, as scores that left [0, 1] are a finding
    if labels is None:
        stream = Stream(paths, like, options, any_scale=True)
        say(*stream.lines, "")
        health = checked(fusion, (scores for _, scores in stream), thorough=True).health()
    else:
        rows = read_files(paths, options, like, labels, any_scale=True)
        say(*rows.lines, "")
        y = fusion.task.encode(rows.labels, len(rows.predictions))
        health = checked(fusion, [rows.predictions], thorough=True).health(y)
    if report:
        page = health.to_html()
        with atomic_write(report) as file:
            file.write(page.encode())
    return health


def checked(fusion: Fusion, parts: Iterable[Predictions], thorough: bool = False) -> Checker:
    """A checker that has seen these rows, as the reader gives them."""
    checker = Checker(fusion, thorough)
    with progress("Checking rows") as advance:
        for scores in parts:
            checker.add(fusion.arranged(scores))
            advance(len(scores))
    return checker
