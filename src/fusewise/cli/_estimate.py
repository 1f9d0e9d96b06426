"""`fusewise estimate`: each system's true score, from judges and a little gold."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.cli._consensus import Names
from fusewise.workflows._options import Seed


def estimate(
    table: Path,
    /,
    *,
    gold: Names = None,
    system: str | None = None,
    item: str | None = None,
    opponent: str | None = None,
    judges: Names = None,
    columns: Names = None,
    question: str | None = None,
    scale: tuple[float, float] | None = None,
    positive: str | None = None,
    confidence_level: float = 0.95,
    trust: bool = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    report: Path | None = None,
    to_label: Path | None = None,
    draw: int = 50,
    json: bool = False,
    seed: Seed = 0,
) -> None:
    """Estimate each system's true score from judges and a few human labels, and compare them.

    Parameters
    ----------
    table
        A row for each answer or for each verdict; or the export of a labelling tool or promptfoo.
    gold
        The columns, judges or files that hold people's labels, for answers drawn at random.
    system
        The column that says who answered.
    item
        The column of what was asked, which pairs the systems.
    opponent
        In battles, the column of the other system.
    judges
        The judges; by default every other column of numbers or of the gold's labels.
    columns
        In a long table, the columns of the judge and of its verdict.
    question
        Which of a labelling tool's questions to read.
    scale
        The lowest and the highest score that gold can have.
    positive
        The class whose share is wanted, unless it is like "pass", "yes" or 1.
    confidence_level
        Of the intervals.
    trust
        Take the gold for a random sample, though it does not look like one.
    output
        Where to write each system's estimate and interval.
    report
        Where to write the HTML report.
    to_label
        Where to write a random draw of answers to label. Fill it in, and give it to --gold.
    draw
        How many of each system's answers to draw.
    json
        Print the outcome as one JSON object, and all else to standard error.
    """
    from fusewise.workflows._estimate import estimate as run
    from fusewise.workflows._outputs import log_beside

    found = run(
        table,
        gold=gold,
        system=system,
        item=item,
        opponent=opponent,
        judges=judges,
        columns=columns,
        question=question,
        scale=scale,
        positive=positive,
        confidence_level=confidence_level,
        trust=trust,
        output=output,
        report=report,
        to_label=to_label,
        draw=draw,
        seed=seed,
        log=log_beside(output, report, to_label, json=json),
    )
    if json:
        print(found.to_json())
