"""`consensus`: from votes to labels, a model and a verdict."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, TextIO

import polars as pl

from fusewise.data._roles import GOLD_NAMES, named
from fusewise.data.votes._forms import long_columns
from fusewise.data.votes._votes import Votes
from fusewise.evaluation.consensus._results import ConsensusSummary
from fusewise.files.tables._paths import PathLike, at_home, one_file
from fusewise.files.tables._writing import check_outputs, check_table_name, write_table
from fusewise.files.votes._tools import tool_for
from fusewise.files.votes._votes import consensus_table, read_gold, read_votes
from fusewise.report._terminal import show
from fusewise.runtime._progress import progress
from fusewise.workflows._outputs import line_printer, write_report

if TYPE_CHECKING:
    from fusewise.methods.consensus._estimator import ConsensusFusion


@dataclass(frozen=True, repr=False)
class ConsensusResult:
    """What `consensus` made. It prints as the command does, and displays as the report.

    Attributes
    ----------
    fusion : fitted ConsensusFusion
    votes : Votes
    table : Polars data frame
        Each item's label and confidence, as `output` holds them.
    summary : ConsensusSummary
        `verdict`, `sentence` and all that the report shows; `to_dict()` is what `--json` prints.
    """

    fusion: "ConsensusFusion"
    votes: Votes
    table: pl.DataFrame
    summary: ConsensusSummary

    def __repr__(self) -> str:
        return repr(self.summary)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()


def consensus(
    votes: Any,
    *,
    gold: Any = None,
    output: PathLike | None = None,
    rules: Sequence[str] | bool | None = None,
    abstain: Any = None,
    classes: Sequence[Any] | None = None,
    columns: Sequence[str] | None = None,
    question: str | None = None,
    probabilities: bool = False,
    trust: bool = False,
    save: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    log: TextIO | None = None,
) -> ConsensusResult:
    """Fuse votes and say whether that beat a majority vote, as `fusewise consensus` does.

    Parameters
    ----------
    votes : path, Votes, or a table that Votes takes
        Or the export of Label Studio, promptfoo, Mechanical Turk or Toloka.
    gold : path, dict, Series or table, optional
        True labels by id, best of items drawn at random. By default a file's column "gold".
    output, save, report : path, optional
        Where to write the labels, the model and the HTML report.
    rules : list of source names or patterns, or bool, optional
        As for `ConsensusFusion`.
    abstain, classes, columns : optional
        As for `Votes`.
    question : str, optional
        Which of a labelling tool's questions to read.
    probabilities : bool, default=False
        Add every class's probability to the table.
    trust : bool, default=False
        As for `ConsensusFusion`.
    seed : int, default=0
        Fixes the folds of the gold.
    log : text stream, optional
        Where to say what the command says, such as `sys.stdout`.

    Returns
    -------
    ConsensusResult
        With `fusion`, `votes`, `table` and `summary`.
    """
    say = line_printer(log)
    votes_path, gold_path = (
        one_file(given) if isinstance(given, str | os.PathLike) else None for given in (votes, gold)
    )
    output, save, report = (path and at_home(path) for path in (output, save, report))
    check_table_name(output)
    check_outputs([output, save, report], [votes_path, gold_path])

    reading: dict[str, Any] = {"abstain": abstain, "classes": classes, "columns": columns}
    id_name = "id"
    if votes_path or _is_export(votes):
        with progress("Reading the votes"):
            votes, beside, id_name, account = read_votes(votes, question=question, **reading)
        gold = beside if gold is None else gold
        say(account)
    elif not isinstance(votes, Votes) or any(each is not None for each in reading.values()):
        votes, beside = _apart_from_gold(votes, columns)
        gold = beside if gold is None else gold
        votes = Votes(votes, **reading)
    if gold_path or _is_export(gold):
        gold = read_gold(gold, votes, id_name, question)

    # scikit-learn loads only now, so that a bad file is refused at once.
    from fusewise.evaluation.consensus._summary import summarise_consensus
    from fusewise.files.model._saving import save as save_model
    from fusewise.methods.consensus._estimator import ConsensusFusion
    from fusewise.report._consensus import sentence

    fusion = ConsensusFusion(rules=_expanded(rules, votes.sources), trust=trust)
    with progress("Fitting the consensus"):
        votes, known, proba = fusion._fit_votes(votes, gold, question)
    table = consensus_table(votes, proba, id_name, probabilities, known)
    if output:
        write_table(table, output)
        say(f"Wrote {len(table):,} rows to {output}.")
    if save:
        save_model(fusion, save)
        say(f"Saved the model to {save}.")
    model: Any = fusion._fusion.model
    summary = summarise_consensus(model, votes, proba, known, seed, trust)
    summary = replace(summary, sentence=sentence(summary))
    write_report(summary, report, say)
    say("")
    show(summary._document(), log)
    return ConsensusResult(fusion, votes, table, summary)


def _is_export(given: Any) -> bool:
    return tool_for(getattr(given, "columns", ())) is not None


def _apart_from_gold(table: Any, columns: Sequence[str] | None) -> tuple[Any, Any]:
    """A data frame's votes, and its column of true labels, as in a file."""
    cells = {str(name): table[name] for name in getattr(table, "columns", ())}
    roles = long_columns(cells, columns) if cells else []
    found = named(GOLD_NAMES, [name for name in cells if name not in roles])[:1]
    if not found:
        return table, None
    if roles:
        return table, type(table)({"id": cells[roles[0]], "label": cells[found[0]]})
    gold = cells[found[0]].to_list()
    return table[[name for name in table.columns if str(name) != found[0]]], gold


def _expanded(rules: Any, sources: Sequence[str]) -> Any:
    """Patterns as the sources that they match. One that matches none stays, to be refused."""
    if rules is None or isinstance(rules, bool):
        return rules
    names = []
    for pattern in map(str, [rules] if isinstance(rules, str) else rules):
        matches = [] if pattern in sources else [n for n in sources if fnmatchcase(n, pattern)]
        names += matches or [pattern]
    return names
