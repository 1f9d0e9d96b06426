"""`cascade`: fitting one to a saved model and files of its sources."""

from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from fusewise.core._fusion import Fusion
from fusewise.files.model import _saving
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import read_files
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._frames import inputs
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import check_outputs
from fusewise.files.votes._votes import read_new_votes, reads_votes
from fusewise.report._terminal import show
from fusewise.runtime._errors import InputError, quoted
from fusewise.serving.cascade._cascade import Cascade
from fusewise.workflows._outputs import line_printer, write_report


def cascade_files(
    model: PathLike,
    files: Iterable[PathLike],
    *,
    cost: Sequence[str],
    tolerance: float,
    class_tolerance: float | None,
    save: PathLike | None,
    report: PathLike | None,
    labels: PathLike | None,
    options: ReadOptions,
    log: TextIO | None,
) -> Cascade:
    """What `fusewise cascade` does. The model may be a cascade, which is then fitted afresh."""
    paths, say = inputs(files), line_printer(log)
    check_outputs([save, report], [model, *paths, labels])
    loaded = _saving.load(model)
    combiner = loaded.fusion if isinstance(loaded, Cascade) else loaded
    cascade = Cascade(
        combiner, cost=_costs(cost), tolerance=tolerance, class_tolerance=class_tolerance
    )
    fusion = cascade._checked_options()[0]
    scores, y, groups, lines = _read(fusion, paths, labels, options)
    say(*lines, "")
    cascade._fit(scores, y, groups)
    show(cascade._document(), log)
    if save:
        _saving.save(cascade, save)
        say(f"Saved the cascade to {save}.")
    write_report(cascade, report, say)
    return cascade


def _costs(pairs: Sequence[str]) -> dict[str, float]:
    costs = {}
    for pair in pairs:
        name, _, number = map(str.strip, pair.rpartition("="))
        if name in costs:
            raise InputError(f"--cost names {quoted([name])} twice. Name each source once.")
        try:
            costs[name] = float(number if name else "")
        except ValueError:
            raise InputError(
                f"--cost has {quoted([pair])}. Write NAME=COST, as in --cost small=0.5 large=20."
            ) from None
    return costs


def _read(
    fusion: Fusion, paths: Any, labels: PathLike | None, options: ReadOptions
) -> tuple[Any, Any, Any, list[str]]:
    """Scores or votes, any labels and groups, and lines on how they were read."""
    if not reads_votes(fusion):
        rows = read_files(paths, options, Schema.of(fusion), labels, truth="if given")
        return rows.predictions, rows.labels, rows.extras.get("group"), rows.lines
    if options != ReadOptions():
        raise InputError("This model fuses votes, and takes no option for reading files.")
    votes, gold, _, account = read_new_votes(fusion, paths, labels)
    return votes, gold, None, [account]
