"""A consensus's summary as sentences and rows, and in the terminal."""

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from fusewise.evaluation._results import Gain
from fusewise.evaluation.consensus._results import ConsensusSummary, Voter
from fusewise.evaluation.consensus._verdict import FEWEST_TO_JUDGE
from fusewise.report._words import HEADLINES, signed
from fusewise.runtime._printable import counted, listed, printable

Rows = list[list[str]]

CONSENSUS_HEADLINES = HEADLINES | {
    "majority_is_better": "Better to take the majority vote",
    "not_verified": "Nothing was verified",
}
# The kind of each verdict, for its colour.
TONES = {"not_verified": "no_clear_gain", "majority_is_better": "single_is_better"}
_STYLES = {"fusion_helps": "green", "no_clear_gain": "yellow", "single_is_better": "red"}
_ROWS_PRINTED = 12


def sentence(summary: ConsensusSummary) -> str:
    headline = CONSENSUS_HEADLINES[summary.verdict]
    if not summary.scores:
        cause = "the gold has one class only" if summary.gold else "there are no gold labels"
        return (
            f"{headline}: {cause}, so these labels may be no better than a majority vote. Label 50 "
            "or more items drawn at random, and give them as gold."
        )
    fused, majority, best = summary.scores
    if summary.verdict == "fusion_helps":
        ending = "gains too large to put down to chance"
    elif summary.verdict != "no_clear_gain":
        ending = "a loss too large to put down to chance"
    elif summary.gold < FEWEST_TO_JUDGE:
        ending = f"but {summary.gold} gold labels are too few to tell"
    elif sum(source.votes > 0 for source in summary.sources) < 2:
        ending = "and one source alone is not a fusion"
    elif majority.gain.sign or best.gain.sign:
        clear, unclear = (majority, best) if majority.gain.sign else (best, majority)
        ending = f"clearly above the {clear.name} but within chance of the {unclear.name}"
    else:
        ending = "differences that chance could explain"
    return (
        f"{headline}: accuracy is {fused.accuracy:.1%} with the consensus, {majority.accuracy:.1%} "
        f"with the majority vote and {best.accuracy:.1%} with the best source, {ending}."
    )


def points(gain: Gain) -> list[str]:
    """A gain in accuracy and its interval, in percentage points."""
    estimate, low, high = (signed(100 * each, 1) for each in (gain.estimate, gain.low, gain.high))
    return [estimate, f"{low} to {high}"]


def score_rows(summary: ConsensusSummary) -> Rows:
    rows = [["On unseen gold", "accuracy", "the consensus gains", "95% interval"]]
    for each in summary.scores:
        rows.append(
            [each.name, f"{each.accuracy:.1%}", *(points(each.gain) if rows[1:] else ["", ""])]
        )
    return rows


def class_rows(summary: ConsensusSummary, limit: int) -> Rows:
    """The largest classes, in their own order."""
    rows = [["Class", "items labelled so", *["true share", "95% interval"] * bool(summary.gold)]]
    largest = {each.name for each in sorted(summary.classes, key=lambda c: -c.items)[:limit]}
    for each in summary.classes:
        if each.name in largest:
            items = f"{each.items:,} ({each.items / summary.items:.1%})"
            share = (
                [f"{each.share:.1%}", f"{each.low:.1%} to {each.high:.1%}"] if summary.gold else []
            )
            rows.append([printable(each.name, 32), items, *share])
    if more := len(summary.classes) - len(largest):
        rows.append([f"and {more:,} more"])
    return rows


def on_gold(source: Voter) -> str:
    if source.gold_accuracy is None:
        return ""
    return f"{source.gold_accuracy:.0%} of {source.gold_votes:,}"


def setting(summary: ConsensusSummary) -> str:
    rules = sum(source.is_rule for source in summary.sources)
    return (
        f"{counted(summary.votes, 'vote')} on {counted(summary.items, 'item')} from "
        f"{counted(len(summary.sources), 'source')}"
        + (f" ({rules:,} read as {'a rule' if rules == 1 else 'rules'})" if rules else "")
        + f", with {counted(summary.gold, 'gold label') if summary.gold else 'no gold labels'}."
    )


def copies(summary: ConsensusSummary) -> list[str]:
    found = summary.near_copies
    if len(found) > 2:
        return [f"{listed([copy.name for copy in found], 4)} nearly copy other sources."]
    return [f"{listed([copy.name])} nearly copies {listed([copy.original])}." for copy in found]


def print_consensus(summary: ConsensusSummary, console: Console) -> None:
    """Print the tables, then the verdict: the last lines are those that stay on the screen."""
    verdict = Text(summary.sentence, "bold")
    style = _STYLES[TONES.get(summary.verdict, summary.verdict)]
    verdict.stylize(style, 0, len(CONSENSUS_HEADLINES[summary.verdict]))
    parts: list[RenderableType] = [_grid(class_rows(summary, _ROWS_PRINTED)), Text()]
    if summary.scores:
        parts += [_grid(score_rows(summary)), Text()]
    parts += [Text(setting(summary), "dim"), verdict, *map(Text, copies(summary))]
    parts += [Text.assemble(("Warning: ", "bold yellow"), line) for line in summary.warnings]
    console.print(Group(*parts), width=min(console.width, 100))


def _grid(rows: Rows) -> Table:
    grid = Table.grid(padding=(0, 2))
    for number in range(len(rows[0])):
        grid.add_column(justify="right" if number else "left", overflow="fold")
    for number, cells in enumerate(rows):
        grid.add_row(*map(Text, cells), style=None if number else "dim")
    return grid
