"""`fusewise consensus`: from votes to labels, confidences and a verdict."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.workflows._options import Seed

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


def consensus(
    votes: Path,
    /,
    *,
    gold: Path | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    rules: Names = None,
    abstain: Names = None,
    classes: Names = None,
    columns: Names = None,
    question: str | None = None,
    probabilities: bool = False,
    trust: bool = False,
    save: Path | None = None,
    report: Path | None = None,
    json: bool = False,
    seed: Seed = 0,
) -> None:
    """Fuse the labels of judges, workers or rules, with few true labels or none.

    Parameters
    ----------
    votes
        One vote a row, in the columns id, source and label; a column for each source; or the
        export of Label Studio, promptfoo, Mechanical Turk or Toloka.
    gold
        True labels for some of the ids, best drawn at random. Without them nothing is verified.
    output
        Where to write each item's label and confidence: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    rules
        The sources that are labelling rules; patterns such as "lf_*" will do.
    abstain
        Labels that mean no vote, such as -1.
    classes
        All the classes; any other label is refused.
    columns
        The id, source and label columns, if they are called something else.
    question
        Which of a labelling tool's questions to read.
    probabilities
        Also write the probability of every class.
    trust
        Overrule the refusals that rest on statistics, and take the gold for a random sample.
    save
        Where to write the model, for `apply` and `explain`.
    report
        Where to write the HTML report.
    json
        Print the outcome as one JSON object, and all else to standard error.
    """
    from fusewise.workflows._consensus import consensus as run
    from fusewise.workflows._outputs import log_beside

    log = log_beside(output, save, report, json=json)
    result = run(
        votes,
        gold=gold,
        output=output,
        rules=rules,
        abstain=abstain,
        classes=classes,
        columns=columns,
        question=question,
        probabilities=probabilities,
        trust=trust,
        save=save,
        report=report,
        seed=seed,
        log=log,
    )
    if json:
        print(result.summary.to_json())
    elif not output:
        print("The labels were not written; add -o labels.csv for that.", file=log)
