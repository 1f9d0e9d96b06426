"""Systems' estimates as a document."""

import math
from collections.abc import Iterator
from typing import Any

from fusewise.evaluation.estimate._results import Estimate
from fusewise.report._words import shown, signed, with_rest_folded
from fusewise.runtime._blocks import (
    Axis,
    Bar,
    Block,
    Cell,
    Document,
    Headline,
    Paragraph,
    Row,
    Section,
    Table,
    aside,
)
from fusewise.runtime._printable import counted, listed, printable
from fusewise.scoring._means import FEWEST_GOLD

_ROWS_SHOWN, _MOST_ROWS = 12, 500
_DRAW = "--to-label FILE writes a random draw to label"

Record = dict[str, Any]


class _Numbers:
    """Shares and win rates in percent, and means to about a thousandth of their scale."""

    def __init__(self, found: Estimate) -> None:
        self.is_share = found.measure != "mean" and found.scale == (0, 1)
        self.places = max(0, 2 - math.floor(math.log10((found.scale[1] - found.scale[0]) / 1.01)))
        self.level = f"{100 * found.confidence_level:g}%"

    def value(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else f"{value:.{self.places}f}"

    def gap(self, gap: float) -> str:
        return signed(100 * gap, 1) if self.is_share else signed(gap, self.places)

    def size(self, gap: float) -> str:
        return self.gap(gap).lstrip("+") + (" points" if self.is_share else "")

    def interval(self, row: Record, prefix: str = "") -> str:
        form = self.gap if "other" in row else self.value
        return f"{form(row[prefix + 'low'])} to {form(row[prefix + 'high'])}"


def estimate_document(found: Estimate) -> Document:
    numbers = _Numbers(found)
    systems = found.means.drop_nulls("estimate").join(found.ranks, "system", maintain_order="left")
    blocks: list[Block] = []
    if len(systems):
        blocks.append(_systems(found, systems.to_dicts(), numbers))
    blocks += _without_estimate(found)
    if len(found.differences):
        blocks.append(_differences(found, numbers))
    if len(found.judges):
        blocks.append(_judges(found, numbers))
    footer = (
        "Each estimate is the mean of a system's gold, corrected by how the judges see those "
        "answers beside all of its answers. It holds however biased the judges are, provided that "
        "the gold was drawn at random. Intervals are for the population that the items came from."
    )
    return Document(_headline(found, systems.to_dicts(), numbers), blocks, footer)


def _measure(found: Estimate) -> str:
    if found.measure == "share":
        return f"share of {listed([str(found.positive)])}"
    return found.measure


def _headline(found: Estimate, systems: list[Record], numbers: _Numbers) -> Headline:
    if not systems:
        reason = (
            f"no system has {FEWEST_GOLD} gold labels, and judges alone may be biased by any "
            f"amount. Name the gold with --gold, or label some answers: {_DRAW}."
        )
        return Headline("No estimate yet", "unsure", reason)
    top, lines = systems[0], list(_setting(found, systems))
    name = printable(top["system"], 40)
    if len(systems) == 1:
        of = f" of {name}" if len(found.means) > 1 else ""
        title = f"The {_measure(found)}{of} is {numbers.value(top['estimate'])}"
        reason = f"its {numbers.level} interval is {numbers.interval(top)}."
        return Headline(title, "plain", reason, lines)
    pair = found.differences.row(0, named=True)
    lead = (
        f"a {_measure(found)} of {numbers.value(top['estimate'])}, which is "
        f"{numbers.size(pair['estimate'])} above that of {printable(pair['other'], 40)} "
        f"({numbers.level} interval {numbers.interval(pair)})."
    )
    if top["worst"] == 1:
        return Headline(f"{name} is clearly highest", "good", f"it has {lead}", lines)
    if pair["clear"]:
        settle = "But a system with a wider interval could be higher."
    elif pair["more_labels"] is None:
        settle = "A gap so small would stay open even if all their answers had gold."
    else:
        settle = f"About {pair['more_labels']:,} more gold labels would settle that gap; {_DRAW}."
    if pair["low"] > 0 and not pair["clear"]:
        settle = f"Among {len(found.differences):,} pairs, such a gap may be chance. {settle}"
    reason = f"{name} leads with {lead}"
    return Headline("No system is clearly highest", "unsure", reason, [settle, *lines])


def _setting(found: Estimate, systems: list[Record]) -> Iterator[str]:
    if len(found.differences) > 1:
        n_clear = found.differences["clear"].sum()
        yield f"Of {len(found.differences):,} differences, {n_clear:,} are clear."
    gold, worth = (sum(each[name] for each in systems) for name in ("gold", "worth"))
    if found.measure == "win rate":  # a battle's label counts for both sides
        gold, worth = gold // 2, worth // 2
    labels, judges = counted(gold, "gold label"), counted(len(found.judges), "judge")
    if not len(found.judges):
        yield f"There are {labels}, and no judges."
    elif worth > 0:
        yield f"Beside {labels}, the verdicts of {judges} were worth {worth:,} more."
    else:
        yield f"Beside {labels}, the verdicts of {judges} added nothing."


def _systems(found: Estimate, systems: list[Record], numbers: _Numbers) -> Section:
    title = _measure(found)
    header = ["System", title[0].upper() + title[1:], f"{numbers.level} interval"]
    header += ["Gold alone", "Gold", "Judges add"]
    if len(systems) > 1:
        header.append("Rank")
    rows = []
    for each in systems:
        cells: list[str | Cell] = [
            printable(each["system"], 40),
            numbers.value(each["estimate"]),
            numbers.interval(each),
            Cell(numbers.interval(each, "gold_"), tone="faint"),
            f"{each['gold']:,} of {each['items']:,}",
            f"{each['worth']:+,}",
        ]
        if len(systems) > 1:
            best, worst = each["best"], each["worst"]
            cells.append(f"{best}" if best == worst else f"{best} to {worst}")
        rows.append(Row(cells, bar=Bar(each["low"], each["high"], dot=each["estimate"])))
    low, high = min(each["low"] for each in systems), max(each["high"] for each in systems)
    margin = 0.05 * (high - low)
    axis = Axis(f"{numbers.value(low)} to {numbers.value(high)}", low - margin, high + margin, 3)
    note = (
        "“Gold alone” is the interval without the judges, and “judges add” is the number of gold "
        "labels that would narrow it as much. A rank's range is what the clear differences allow."
    )
    if found.measure == "mean":
        note += " The gold is taken to run from {:g} to {:g}.".format(*found.scale)
    if found.measure == "win rate":
        note += " A win rate is against the opponents that the system met, and a tie counts a half."
    return Section("Systems", [Table(header, rows, axis=axis), aside(note)])


def _without_estimate(found: Estimate) -> Iterator[Paragraph]:
    lacking = found.means.drop_nulls("reason")
    if 0 < len(lacking) < len(found.means):
        text = (
            f"No estimate for {listed(lacking['system'].to_list())}: a system needs {FEWEST_GOLD} "
            "gold labels of its own, as the judges may favour it more or less than the others."
        )
        yield Paragraph(text, "warning", label="Too little gold")


def _differences(found: Estimate, numbers: _Numbers) -> Section:
    """Neighbours in the ranking come first."""
    order = found.means["system"].to_list()
    place = {name: number for number, name in enumerate(order)}
    pairs = found.differences
    apart = pairs["other"].replace_strict(place) - pairs["system"].replace_strict(place)
    n_neighbours = min(int((apart == 1).sum()), _ROWS_SHOWN)
    if len(pairs) <= _ROWS_SHOWN:
        n_neighbours = len(pairs)
    rows = []
    for pair in pairs.sort(apart, maintain_order=True).head(_MOST_ROWS).to_dicts():
        settle = Cell("clear", tone="good")
        if not pair["clear"]:
            settle = Cell(
                "too close" if pair["more_labels"] is None else f"{pair['more_labels']:,}"
            )
        cells: list[str | Cell] = [
            f"{printable(pair['system'], 30)} − {printable(pair['other'], 30)}",
            numbers.gap(pair["estimate"]),
            numbers.interval(pair),
            Cell(numbers.interval(pair, "gold_"), tone="faint"),
            settle,
        ]
        rows.append(Row(cells))
    difference = "Points" if numbers.is_share else "Difference"
    header = ["Pair", difference, f"{numbers.level} interval", "Gold alone", "Labels to settle"]
    note = (
        "The labels to settle a difference are for both systems together, if it stays as it is "
        "now. It is too close where labelling all their answers would not do."
    )
    if len(pairs) > 1:
        note = (
            f"Each interval is for its own pair. A difference is clear only if it holds after "
            f"allowing for all {len(pairs):,} pairs. {note}"
        )
    leads = _clear_leads(found, order) if len(rows) > n_neighbours else ()
    tables = with_rest_folded(Table(header, rows), n_neighbours, "pair", len(pairs))
    return Section("Differences", [*leads, *tables, aside(note)])


def _clear_leads(found: Estimate, order: list[str]) -> Iterator[Table]:
    """For each system, those below it that it clearly beats."""
    beaten: dict[str, list[str]] = {}
    for system, other in found.differences.filter("clear").select("system", "other").rows():
        beaten.setdefault(system, []).append(other)
    ranked, rows = order[: len(found.ranks)], []
    for system, others in beaten.items():
        start = len(ranked)
        while ranked[start - 1] in others:
            start -= 1
        names = [printable(name, 30) for name in others]
        if (n_last := len(ranked) - start) > 2:
            names[-n_last:] = [f"{names[-n_last]} and all below it"]
        rows.append(Row([printable(system, 40), ", ".join(names)]))
    if rows:
        yield Table(["System", "Is clearly above"], rows, page_only=True)


def _judges(found: Estimate, numbers: _Numbers) -> Section:
    rows = [
        Row(
            [
                printable(judge["judge"], 40),
                f"{judge['coverage']:.0%}",
                f"{judge['gold']:,}",
                shown(judge["correlation"], ".2f"),
                shown(judge["agreement"], ".0%"),
                "–" if judge["bias"] is None else numbers.gap(judge["bias"]),
            ]
        )
        for judge in found.judges.head(_MOST_ROWS).to_dicts()
    ]
    header = ["Judge", "Coverage", "Gold", "Correlation", "Agreement", "Bias"]
    note = (
        "Bias is the judge's mean less that of the gold, on the same answers; the estimates are "
        "free of it. A score agrees if it is within an eighth of the scale. Neither is given for a "
        "judge on another scale."
    )
    tables = with_rest_folded(Table(header, rows), _ROWS_SHOWN, "judge", len(found.judges))
    return Section("Judges against the gold", [*tables, aside(note)])
