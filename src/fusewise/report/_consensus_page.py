"""A consensus's summary as one HTML page."""

from fusewise.evaluation.consensus._results import ConsensusSummary, Voter
from fusewise.report import _consensus_text
from fusewise.report._page import render


def consensus_page(summary: ConsensusSummary) -> str:
    return render(
        "consensus.html",
        summary=summary,
        headline=_consensus_text.CONSENSUS_HEADLINES[summary.verdict],
        table_of=lambda source: _table(source, [each.name for each in summary.classes]),
        mistake_of=lambda source: next((c for c in source.confusions if c.vote != c.truth), None),
        text=_consensus_text,
    )


def _table(source: Voter, classes: list[str]) -> dict[str, list[float | None]]:
    """For each true class, the share of the source's votes that went to each class."""
    counts = {(each.truth, each.vote): each.count for each in source.confusions}
    table = {}
    for truth in classes:
        row = [counts.get((truth, vote), 0) for vote in classes]
        table[truth] = [count / sum(row) if any(row) else None for count in row]
    return table
