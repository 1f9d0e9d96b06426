"""The sections of a comparison that a validator reads: subgroups, cut-offs and curves."""

from collections.abc import Iterator
from functools import partial

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._subgroups import NONE_ABSENT, OTHERS
from fusewise.evaluation._validation import Breakdown, Subgroup, Validation
from fusewise.report._source_plots import plot_fitted_curve
from fusewise.report._words import shown
from fusewise.runtime._blocks import (
    Axis,
    Bar,
    Block,
    Cell,
    Figure,
    Gallery,
    Paragraph,
    Plot,
    Row,
    Section,
    Table,
    aside,
)
from fusewise.runtime._printable import counted, listed, printable
from fusewise.scoring._cutoffs import Proportion

_MOST_SAID = 3


def validation_sections(comparison: Comparison) -> Iterator[Section]:
    found = comparison.validation
    if found and found.breakdowns:
        yield _subgroups(comparison, found)
    if found and found.separation:
        yield _cutoffs(comparison, found)
    if found and found.curves:
        yield _curves(comparison, found)


def _share(share: Proportion) -> Cell:
    return Cell(f"{share.estimate:.1%}", f"({100 * share.low:.1f} to {100 * share.high:.1f})")


def _subgroups(comparison: Comparison, found: Validation) -> Section:
    has_two = found.positive is not None

    def row(each: Subgroup) -> Row:
        side = "too low" if each.predicted < each.observed.estimate else "too high"
        predicted = Cell(f"{each.predicted:.1%}", tag=side if each.is_off else "")
        cells: list[str | Cell] = [printable(each.name, 60), f"{each.rows:,}"]
        cells += [_share(each.observed), predicted]
        if has_two:
            rates = (each.rate, each.recall, each.false_positive_rate)
            cells += [shown(each.gini, ".2f"), *(shown(rate, ".1%") for rate in rates)]
        bar = Bar(each.observed.low, each.observed.high, mark=each.predicted)
        return Row([*cells, f"{each.error:.1%}"], "off" if each.is_off else "plain", bar)

    rows = [row(found.overall)]
    for breakdown in found.breakdowns:
        rows += [Row([f"By {breakdown.title}"], "heading"), *map(row, breakdown.subgroups)]
    top = 1.04 * max(max(each.bar.high, each.bar.mark or 0) for each in rows if each.bar)
    header = ["", "Rows", "Observed, and its interval", "Predicted"]
    lead = "How often the most probable class is right"
    method = (
        "A subgroup is marked where its gap is beyond chance, allowing for the number of "
        "subgroups, and over a tenth of the rarer outcome's share."
    )
    if found.positive is not None:
        header += ["Gini", "Flagged", "Recall", "False-positive rate"]
        lead = f"The share of {listed([found.positive])}"
        how = "by the chosen cut-off" if comparison.cutoff else "as the method decides"
        method = f"Rows are flagged {how}. {method}"
    lead += " in each subgroup, beside its mean probability."
    if not miscalibrations(comparison):
        lead += " No subgroup is clearly and materially off."
    axis = Axis("— observed · ◆ predicted", 0, top, after=4)
    table = Table([*header, "Errors"], rows, axis=axis, style="dense")
    blocks: list[Block] = [Paragraph(lead), table, aside(method)]
    return Section("Does it hold for everyone?", blocks, page_only=True)


def _cutoffs(comparison: Comparison, found: Validation) -> Section:
    ours, theirs = found.separation, found.baseline_separation
    assert ours
    assert theirs
    lead = (
        f"With {comparison.method}, Gini is {ours.gini:.3f} and KS {ours.ks:.3f}; the recalibrated "
        f"best source has {theirs.gini:.3f} and {theirs.ks:.3f}. Both are 0 for guessing and 1 "
        "where the classes are parted perfectly."
    )
    rows = []
    for each in found.cutoffs:
        is_chosen = each == comparison.cutoff
        threshold = Cell(f"{each.threshold:.6g}", tag="chosen" if is_chosen else "")
        shares = (each.rate, each.recall, each.false_positive_rate, each.precision)
        cells = [threshold, *(_share(share) if share else Cell("–") for share in shares)]
        rows.append(Row(cells, "judged" if is_chosen else "plain"))
    flag = f"Flag as {listed([found.positive or ''])} above"
    header = [flag, "Rows flagged", "Recall", "False-positive rate", "Precision"]
    terms = aside(
        "Recall is the share of that class which is flagged, the false-positive rate the share of "
        "the other, and precision the share of flags that are right. Intervals are 95%."
    )
    table: list[Block] = [Table(header, rows, style="dense"), terms] if rows else []
    return Section("Where to cut", [Paragraph(lead), *table], page_only=True)


def _curves(comparison: Comparison, found: Validation) -> Section:
    lead = (
        f"The log odds of {listed([found.positive or ''])} that a score adds to an average case, "
        "with the other sources left as they are."
    )
    if len(found.curves) < len(comparison.sources):
        lead += f" These are {len(found.curves)} of the {len(comparison.sources)} sources."
    figures = []
    for curve in found.curves:
        draw = partial(plot_fitted_curve, comparison, source=curve.source)
        figures.append(Figure("", [Plot(f"The fitted curve of {curve.source}", draw, (3.0, 2.3))]))
    return Section("What each score does", [Paragraph(lead), Gallery(figures, 15)], page_only=True)


def miscalibrations(comparison: Comparison) -> list[str]:
    """A sentence for each of the subgroups whose probabilities are furthest off."""
    if (found := comparison.validation) is None:
        return []
    off = [
        (_place(breakdown, each), each)
        for breakdown in found.breakdowns
        for each in breakdown.subgroups
        if each.is_off and each.rows < found.overall.rows
    ]
    off.sort(key=lambda pair: -pair[1].rows * (pair[1].predicted - pair[1].observed.estimate) ** 2)
    if found.overall.is_off and found.breakdowns:  # then the subgroups would only repeat it
        off = [("Overall", found.overall)]
    lines = []
    for place, each in off[:_MOST_SAID]:
        seen, said = each.observed.estimate, each.predicted
        digits = 0 if abs(seen - said) >= 0.03 else 1 if abs(seen - said) >= 0.003 else 2
        outcome = (
            "get the right class" if found.positive is None else "are " + listed([found.positive])
        )
        lines.append(
            f"{place} ({counted(each.rows, 'row')}), {seen:.{digits}%} {outcome}, but "
            f"{printable(comparison.method)} predicts {said:.{digits}%}."
        )
    if len(off) > _MOST_SAID:
        lines.append(
            f"Probabilities are also off in {counted(len(off) - _MOST_SAID, 'more subgroup')}."
        )
    gaps = [each for part in found.breakdowns if part.kind == "absent" for each in part.subgroups]
    is_cause = any(each.is_off for each in gaps) and not found.overall.is_off
    if is_cause and found.positive is not None and comparison.method != "scorecard":
        lines.append('If an absence says something in itself, the method "scorecard" learns that.')
    return lines


def _place(breakdown: Breakdown, subgroup: Subgroup) -> str:
    name, title = printable(subgroup.name, 60), printable(breakdown.title, 40)
    if breakdown.kind == "period":
        return f"In the period {name}"
    if breakdown.kind == "column":
        return f"Where {title} is {'one of the rarer values' if name == OTHERS else name}"
    special = {NONE_ABSENT: "With no source absent", OTHERS: "With rarer patterns of absence"}
    return special.get(name, f"In rows that lack {name}")
