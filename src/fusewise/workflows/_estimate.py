"""`estimate`: from judges and a little gold to each system's score, and which is better."""

import os
from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from fusewise.evaluation.estimate._results import Estimate
from fusewise.evaluation.estimate._systems import draw_to_label, estimate_systems
from fusewise.files.tables._paths import PathLike, at_home
from fusewise.files.tables._writing import (
    check_outputs,
    check_table_name,
    write_table,
)
from fusewise.files.votes._judged import read_judged
from fusewise.files.votes._roles import Naming
from fusewise.report._terminal import show
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.scoring._means import check_confidence
from fusewise.workflows._outputs import line_printer, write_report


def estimate(
    table: Any,
    *,
    gold: Any = None,
    system: str | None = None,
    item: str | None = None,
    opponent: str | None = None,
    judges: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    question: str | None = None,
    scale: Sequence[float] | None = None,
    positive: Any = None,
    confidence_level: float = 0.95,
    trust: bool = False,
    output: PathLike | None = None,
    report: PathLike | None = None,
    to_label: PathLike | None = None,
    draw: int = 50,
    seed: int = 0,
    log: TextIO | None = None,
) -> Estimate:
    """Estimate each system's true mean, share or win rate, as `fusewise estimate` does.

    The gold must be a random sample of each system's answers. The judges then narrow its interval,
    and however biased they are, they cannot move it off the truth.

    Parameters
    ----------
    table : path or data frame
        A row for each answer with a column for each judge, or a row for each verdict. Judges give
        labels, scores or probabilities, on any scale. Or the export of a labelling tool.
    gold : name, path, data frame, or a list of them, optional
        People's labels, empty in most rows: a column, a judge of a long table, or a table with the
        same system and item columns. By default, the columns called like "gold" or "human".
    system, item, opponent : column names, optional
        Who answered; what was asked, which pairs the systems; and in battles, the other system.
    judges : list of names, optional
        By default, every other column of numbers or of the gold's labels.
    columns : two names, optional
        The columns of the judge and of its verdict, in a long table.
    question : str, optional
        Which of a labelling tool's questions to read.
    scale : (low, high), optional
        The range that gold can have. By default 0 to 1, or the usual one up to 5, 10 or 100.
    positive : label, optional
        The class whose share is wanted; by default one like "pass", "yes" or 1.
    confidence_level : float, default=0.95
    trust : bool, default=False
        Take the gold for a random sample, though it does not look like one.
    output, report : path, optional
        Where to write the table of means, and the HTML report.
    to_label : path, optional
        Where to write `draw` random answers of each system that lack gold. Fill in its column
        "gold", and give the file as gold. `seed` fixes the draw.
    log : text stream, optional
        Where to say what the command says, such as `sys.stdout`.

    Returns
    -------
    Estimate
        With the data frames `means`, `differences`, `ranks` and `judges`.
    """
    say = line_printer(log)
    check_confidence(confidence_level)
    if not isinstance(draw, Integral) or draw < 1:
        raise InputError(f"draw is {draw!r}. Give the number of answers to label for each system.")
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed is {seed!r}. Give a whole number, 0 or more.")
    golds = list(gold) if isinstance(gold, list | tuple) else [gold]
    golds = [each for each in golds if each is not None]
    names = [each for each in golds if isinstance(each, str) and not _is_file(each)]
    files = [each for each in golds if not isinstance(each, str) or _is_file(each)]
    output, report, to_label = (path and at_home(path) for path in (output, report, to_label))
    check_table_name(output)
    check_table_name(to_label)
    paths = [each for each in (table, *files) if isinstance(each, str | os.PathLike)]
    check_outputs([output, report, to_label], paths)
    if to_label and Path(to_label).is_file():
        raise InputError(f"{to_label} exists, and may hold labels by now. Choose another name.")

    judges = [judges] if isinstance(judges, str) else judges
    naming = Naming(names, system, item, opponent, judges, columns)
    with progress("Reading the verdicts"):
        judged, shown, account = read_judged(
            table, files, naming, question=question, positive=positive, scale=scale
        )
    say(account)
    if to_label:
        drawn = shown[draw_to_label(judged, draw, seed)]
        write_table(drawn.with_columns(gold=pl.lit(None, pl.String)), to_label)
        say(f"Wrote {len(drawn):,} rows to label, drawn at random, to {to_label}.")
    with progress("Estimating"):
        found = estimate_systems(judged, confidence_level, trust)
    if output:
        write_table(found.means, output)
        say(f"Wrote the estimates to {output}.")
    write_report(found, report, say)
    say("")
    show(found._document(), log)
    return found


def _is_file(name: str) -> bool:
    return os.path.isfile(at_home(name))  # noqa: PTH113 (a name may be too long for a path)
