"""A consensus's summary as a document."""

from collections.abc import Iterator

from fusewise.evaluation.consensus._results import ConsensusSummary, Voter
from fusewise.evaluation.consensus._verdict import FEWEST_TO_JUDGE
from fusewise.report._words import (
    HEADLINES,
    gain_cells,
    in_points,
    verdict_headline,
    with_rest_folded,
)
from fusewise.runtime._blocks import (
    Block,
    Cell,
    Document,
    Figure,
    Gallery,
    Paragraph,
    Row,
    Section,
    Table,
)
from fusewise.runtime._printable import counted, listed, printable

_MOST_CLASSES, _MOST_CONFUSED = 20, 8
_SOURCES_SHOWN, _MOST_SOURCES = 15, 500


def sentence(summary: ConsensusSummary) -> str:
    headline = HEADLINES[summary.verdict]
    if not summary.scores:
        cause = "the gold has one class only" if summary.gold else "there are no gold labels"
        if summary.looks_picked:
            cause = "the gold is no random sample of the items"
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
        f"with the majority vote and {best.accuracy:.1%} with the best source "
        f"({listed([str(summary.best_source)])}), {ending}."
    )


def consensus_document(summary: ConsensusSummary) -> Document:
    blocks: list[Block] = [_scores(summary)] if summary.scores else []
    blocks += [_classes(summary), _sources(summary), *_confusions(summary), _near_copies(summary)]
    if summary.label_next:
        blocks.append(_label_next(summary))
    return Document(
        verdict_headline(summary.verdict, summary.sentence, [_setting(summary)]), blocks
    )


def _setting(summary: ConsensusSummary) -> str:
    rules = sum(source.is_rule for source in summary.sources)
    return (
        f"{counted(summary.votes, 'vote')} on {counted(summary.items, 'item')} from "
        f"{counted(len(summary.sources), 'source')}"
        + (f" ({rules:,} read as {'a rule' if rules == 1 else 'rules'})" if rules else "")
        + f", with {counted(summary.gold, 'gold label') if summary.gold else 'no gold labels'}."
    )


def _scores(summary: ConsensusSummary) -> Section:
    fused, *others = summary.scores
    rows = [Row([fused.name, f"{fused.accuracy:.1%}", "", ""], "judged")]
    for each in others:
        rows.append(Row([each.name, f"{each.accuracy:.1%}", *gain_cells(in_points(each.gain), 1)]))
    lead = (
        "Each gold label was predicted from the votes and the other gold. The best source was "
        "chosen the same way; where it did not vote, the next best stands in. A tie counts as a "
        "draw by lot."
    )
    table = Table(["On unseen gold", "Accuracy", "The consensus gains", "95% interval"], rows)
    return Section("Against the gold", [Paragraph(lead, page_only=True), table])


def _classes(summary: ConsensusSummary) -> Section:
    """The largest classes, in their own order."""
    header, rows = ["Class", "Items labelled so"], []
    lead = (
        "These counts carry every bias that the sources share. A class's true share needs gold, "
        "drawn at random."
    )
    has_shares = summary.classes[0].share is not None
    if has_shares:
        header += ["True share", "95% interval"]
        lead = (
            "The true share comes from the gold, sharpened by the votes. Its interval holds "
            "however biased the sources are, provided that the gold was drawn at random."
        )
    largest = sorted(summary.classes, key=lambda each: -each.items)[:_MOST_CLASSES]
    for each in sorted(largest, key=summary.classes.index):
        cells = [printable(each.name, 32), f"{each.items:,} ({each.items / summary.items:.1%})"]
        if has_shares:
            cells += [f"{each.share:.1%}", f"{each.low:.1%} to {each.high:.1%}"]
        rows.append(Row(cells))
    if more := len(summary.classes) - len(largest):
        rows.append(Row([f"and {more:,} more"]))
    return Section("Classes", [Paragraph(lead, page_only=True), Table(header, rows)])


def _sources(summary: ConsensusSummary) -> Section:
    def row(source: Voter) -> Row:
        cells = [
            Cell(printable(source.name, 60), tag="rule" if source.is_rule else ""),
            Cell(f"{source.coverage:.1%}", counted(source.votes, "vote")),
        ]
        if summary.gold:
            right = source.gold_accuracy
            cells.append(Cell("" if right is None else f"{right:.0%} of {source.gold_votes:,}"))
        estimate = Cell(f"{source.estimated_accuracy:.0%}" if source.votes else "", tone="faint")
        return Row([*cells, estimate, _commonest_mistake(source)])

    accuracy = ["Accuracy, estimated without gold"]
    if summary.gold:
        accuracy = ["Right on the gold", "Accuracy, estimated"]
    rows = list(map(row, summary.sources[:_MOST_SOURCES]))
    header = ["Source", "Coverage", *accuracy, "Commonest mistake"]
    table = Table(header, rows, style="stacked")
    lead = Paragraph(
        "Estimated accuracy is how far the consensus believes a source's votes. It rewards "
        "agreeing with the others, so it is not verified: where most sources share a mistake, it "
        "can rank them backwards."
    )
    tables = with_rest_folded(table, _SOURCES_SHOWN, "source", len(summary.sources))
    return Section("Sources", [lead, *tables], page_only=True)


def _commonest_mistake(source: Voter) -> Cell:
    mistake = next((each for each in source.confusions if each.vote != each.truth), None)
    if mistake is None:
        return Cell("")
    truth = "gold" if source.confusions_on_gold else "consensus"
    return Cell(
        f"“{printable(mistake.vote, 24)}” in place of “{printable(mistake.truth, 24)}”",
        f"{counted(mistake.count, 'time')}, against the {truth}",
    )


def _confusions(summary: ConsensusSummary) -> Iterator[Section]:
    classes = [each.name for each in summary.classes]
    judges = [source for source in summary.sources if source.votes and not source.is_rule]
    if judges and len(classes) <= _MOST_CONFUSED:
        lead = "Each row is a class, and shows in percent how the source voted on its items."
        figures = [_confusion(source, classes) for source in judges[:_SOURCES_SHOWN]]
        gallery = Gallery(figures, 7 + 2.6 * len(classes))
        yield Section("Confusions", [Paragraph(lead), gallery], page_only=True)


def _confusion(source: Voter, classes: list[str]) -> Figure:
    counts = {(each.truth, each.vote): each.count for each in source.confusions}
    rows = []
    for truth in classes:
        total, cells = sum(counts.get((truth, vote), 0) for vote in classes), [Cell(truth)]
        for vote in classes:
            share = counts.get((truth, vote), 0) / max(total, 1)
            text = f"{100 * share:.0f}" if total else "–"
            cells.append(Cell(text, shade=share if vote == truth else -share))
        rows.append(Row(cells))
    caption = "Against the consensus; not verified"
    if source.confusions_on_gold:
        caption = f"Against {counted(source.gold_votes, 'gold label')}"
    table = Table(["voted →", *classes], rows, style="grid")
    return Figure(printable(source.name, 40), [table], caption)


def _near_copies(summary: ConsensusSummary) -> Section:
    found = summary.near_copies
    if not found:
        return Section("Near copies", [Paragraph("None was found.")], page_only=True)
    lines = [f"{listed([copy.name])} nearly copies {listed([copy.original])}." for copy in found]
    if len(found) > 2:
        lines = [f"{listed([copy.name for copy in found], 4)} nearly copy other sources."]
    advice = (
        "Copies count as one source, so that a poor one cannot outvote the good. Sources that may "
        "well agree by being right count apart."
    )
    rows = []
    for copy in found:
        same = Cell(f"{copy.agreement:.1%}", f"of {counted(copy.items, 'item')}")
        count = "as one" if copy.counts_once else "apart"
        rows.append(Row([printable(copy.name, 60), printable(copy.original, 60), same, count]))
    table = Table(["Source", "Nearly copies", "Same vote", "They count"], rows, page_only=True)
    paragraphs = [Paragraph(" ".join(lines)), Paragraph(advice, page_only=True)]
    return Section("Near copies", [*paragraphs, table])


def _label_next(summary: ConsensusSummary) -> Section:
    rows = []
    for item in summary.label_next:
        votes = ", ".join(f"{n} for “{printable(label, 24)}”" for label, n in item.votes.items())
        names = [printable(item.id, 60), printable(item.label, 32)]
        rows.append(Row([*names, f"{item.confidence:.0%}", votes or "none"]))
    lead = Paragraph(
        "The consensus is least sure of these items, so their labels correct the most mistakes. "
        "They are not a random sample, so with them as gold there is no verdict and no share."
    )
    table = Table(["Id", "Label", "Confidence", "Votes"], rows)
    return Section("Label these next", [lead, table], page_only=True)
