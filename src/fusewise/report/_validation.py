"""The sections of a comparison that a validator reads: subgroups, cut-offs and curves."""

from collections.abc import Iterator
from functools import partial

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._validation import Validation
from fusewise.report._source_plots import plot_fitted_curve
from fusewise.report._subgroups import (
    against_predicted,
    decile_section,
    miscalibrations,
    subgroup_section,
    unequal_errors,
)
from fusewise.report._words import share_cell
from fusewise.runtime._blocks import (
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
from fusewise.runtime._printable import listed


def validation_sections(comparison: Comparison) -> Iterator[Section]:
    found = comparison.validation
    if found is None:
        return
    if found.breakdowns:
        flagging = "by the chosen cut-off" if comparison.cutoff else "as the method decides"
        yield subgroup_section(found, flagging)
    yield decile_section(found)
    if found.separation:
        yield _cutoffs(comparison, found)
    if found.curves:
        yield _curves(comparison, found)


def _cutoffs(comparison: Comparison, found: Validation) -> Section:
    ours, theirs = found.separation, found.baseline_separation
    assert ours
    assert theirs
    gini = f"{ours.gini:.3f}"
    if margin := found.overall.gini_margin:
        gini += f" (95% interval {ours.gini - margin:.3f} to {min(ours.gini + margin, 1):.3f})"
    lead = (
        f"With {comparison.method}, Gini is {gini} and KS {ours.ks:.3f}; the recalibrated best "
        f"source has {theirs.gini:.3f} and {theirs.ks:.3f}. Both are 0 for guessing and 1 where "
        "the classes are parted perfectly."
    )
    rows = []
    for each in found.cutoffs:
        is_chosen = each == comparison.cutoff
        threshold = Cell(f"{each.threshold:.6g}", tag="chosen" if is_chosen else "")
        shares = (each.rate, each.recall, each.false_positive_rate, each.precision)
        cells = [share_cell(s.estimate, s.low, s.high) if s else Cell("–") for s in shares]
        rows.append(Row([threshold, *cells], "judged" if is_chosen else "plain"))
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


def validation_alarms(comparison: Comparison) -> list[Paragraph]:
    """What the subgroups hold against the method."""
    found = comparison.validation
    if found is None or not found.breakdowns:
        return []
    lines = miscalibrations(found, comparison.method)
    if found.overall.is_off:
        lines.insert(0, f"Overall, {against_predicted(found, found.overall, comparison.method)}.")
    gaps = [each for part in found.breakdowns if part.kind == "absent" for each in part.subgroups]
    is_cause = any(each.is_off for each in gaps) and not found.overall.is_off
    if is_cause and found.positive is not None and comparison.method != "scorecard":
        lines.append('If an absence says something in itself, the method "scorecard" learns that.')
    return [Paragraph(" ".join(lines), "alarm", label="Miscalibrated"), unequal_errors(found)]
