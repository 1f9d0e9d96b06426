"""A comparison as a document."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._outcomes import Outcomes
from fusewise.evaluation._results import SourceAnalysis, SourceValue
from fusewise.report import _plots, _source_plots, _text
from fusewise.report._outcomes import holdout_line, holdout_section
from fusewise.report._page import as_page
from fusewise.report._record import record_section
from fusewise.report._validation import validation_alarms, validation_sections
from fusewise.report._words import (
    decimals,
    gain_axis,
    gain_bar,
    gain_cell,
    gain_cells,
    metric_title,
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
    Plot,
    Row,
    Section,
    Table,
    aside,
    warning,
)
from fusewise.runtime._printable import counted, listed
from fusewise.tasks._table import find_task


def to_html(
    comparison: Comparison,
    *,
    fusion: Any = None,
    holdout: Outcomes | None = None,
    files: Iterable[str | Path] = (),
) -> str:
    """The report as one self-contained page.

    Parameters
    ----------
    comparison : Comparison
        Without `details`, the page holds the verdict and the tables only.
    fusion : fitted estimator, optional
        Adds what it learned, such as a scorecard's points.
    holdout : Outcomes, optional
        How it did on rows that it never saw.
    files : paths, optional
        Files to record on the page, each with its size and SHA-256 hash.

    Returns
    -------
    str
        Write it to a file as UTF-8.
    """
    fit = () if fusion is None else fusion._account(comparison.rows)
    return as_page(comparison_document(comparison, fit=fit, holdout=holdout, files=files))


def comparison_document(
    comparison: Comparison,
    *,
    fit: Sequence[Block] = (),
    holdout: Outcomes | None = None,
    files: Iterable[str | Path] = (),
    said: Collection[str] = (),
) -> Document:
    """What was `said` already is left out, and warnings among it are only pointed to."""
    lines = [*_text.against_saved(comparison), _text.recalibration(comparison)]
    if comparison.cutoff and str(comparison.cutoff) not in said:
        lines.append(str(comparison.cutoff))
    warnings = [warning(line) for line in comparison.warnings if line not in said]
    if len(warnings) < len(comparison.warnings):
        warnings.append(Paragraph("Read these figures with the warnings above in mind.", "warning"))
    blocks: list[Block] = [*validation_alarms(comparison), *warnings, _gains(comparison)]
    if holdout:
        lines.append(holdout_line(holdout))
        blocks.append(holdout_section(holdout))
    if any(not isinstance(block, Paragraph) or block.text for block in fit):
        blocks.append(Section("What was fitted", fit, page_only=True))
    if comparison.source_analysis:
        blocks.append(_sources(comparison, comparison.source_analysis))
    blocks += validation_sections(comparison)
    if comparison.regions:
        blocks.append(_regions(comparison))
    more = [*_closer_look(comparison), _every_metric(comparison)]
    blocks += [
        Section("More plots, and every metric", more, folded=True),
        _record(comparison, files),
    ]
    return Document(
        verdict_headline(comparison.verdict, comparison.sentence, lines),
        blocks,
        "Methods were fitted and tuned, and the best source was chosen, without the rows they were "
        "tested on. The verdict is about the method asked for, since the top of a table is partly "
        "luck.",
    )


def _gains(comparison: Comparison) -> Section:
    places, sections, rows = decimals(comparison.gain), _text.sections(comparison), []
    for heading, entries in sections.items():
        rows.append(Row([heading], "heading"))
        for name, result, role in entries:
            gain = ["baseline", ""] if role == "baseline" else gain_cells(result.gain, places)
            cells = [name, f"{result.score:z.{places}f}", *gain]
            rows.append(
                Row(cells, "judged" if role == "judged" else "plain", gain_bar(result.gain))
            )
    gains = [entry.result.gain for entries in sections.values() for entry in entries]
    header = ["", metric_title(comparison.metric, capital=True), "Gain", "95% interval"]
    remarks = [f"Skipped {method.name}: {method.reason}" for method in comparison.skipped]
    return Section(
        "Gains",
        [
            Paragraph(_text.setting(comparison), "note"),
            Table(header, rows, axis=gain_axis(gains, comparison.gain)),
            aside("Bars are 95% intervals; a gain is clear where its bar misses the line."),
            *(Paragraph(line, "note") for line in remarks + comparison.notes),
        ],
    )


def _sources(comparison: Comparison, analysis: SourceAnalysis) -> Section:
    has_defects = find_task(comparison.task).has_rivals
    header = ["Source", "Gain when added", "Loss when removed"]
    method = (
        f"Differences are in the {metric_title(analysis.metric)} of a simple blend on test rows, "
        "when a source is added to the best other one, or removed from all of them."
    )
    if has_defects:
        header.append("Others' mistakes that it corrects")
        method += (
            " The last column takes the pairs of rows that every other source ranks the wrong way "
            "round, and gives the share that this one ranks rightly. All the sources together "
            f"misrank {analysis.defect_share:.2%} of pairs, and no monotone rule can mend those."
        )

    def row(value: SourceValue) -> Row:
        note = "" if value.duplicate_of is None else f"nearly duplicates {value.duplicate_of}"
        name = Cell(value.name, note, tag="keep" if value.name in analysis.subset else "")
        cells = [name, gain_cell(value.gain_when_added), gain_cell(value.loss_when_removed)]
        if has_defects:
            pairs = counted(value.defects_resolved, "pair")
            cells.append(Cell(f"{value.defects_resolved_share:.0%}", pairs))
        return Row(cells)

    table = Table(header, list(map(row, analysis.sources)), style="stacked", page_only=True)
    advice = Paragraph(" ".join(_text.advice(analysis)))
    tables = with_rest_folded(table, _text.SOURCES_SHOWN, "source")
    return Section("Which sources matter", [advice, *tables, aside(method)])


def _regions(comparison: Comparison) -> Section:
    regions = comparison.regions or []
    blocks: list[Block] = [Paragraph(" ".join(_text.where_best(comparison)))]
    for context in dict.fromkeys(region.context for region in regions):
        rows = [
            Row(
                [
                    Cell(_text.region_name(region), counted(region.rows, "row")),
                    Cell(f"{region.score:.4f}", region.source),
                    gain_cell(region.lead),
                    f"{region.fused:.4f}",
                ]
            )
            for region in regions
            if region.context == context
        ]
        header = [context, "Best source", "Its lead over the next", f"With {comparison.method}"]
        blocks.append(Table(header, rows, style="stacked", page_only=True))
    method = (
        f"Figures are the {metric_title(regions[0].metric)} on test rows, of the sources as given. "
        "The best is picked after the fact, which flatters it. Of each column, the largest parts "
        "are shown."
    )
    return Section("Where each source is best", [*blocks, aside(method)])


def _closer_look(comparison: Comparison) -> Iterator[Section]:
    found = comparison.diagnostics
    if found is None:
        return
    # Each plot with its title, the points that it needs, and its caption.
    plots: list[tuple[Callable[..., object], str, object, str]] = [
        (_plots.plot_residuals, "Residuals", found.residuals,
         "Dots are a sample of the rows, and lines the means of tenths. Above zero, predictions "
         "are too low."),
        (_plots.plot_calibration, "Calibration", found.calibration,
         "On the diagonal, probabilities mean what they say. Below it they are too high."),
        (_plots.plot_roc, "ROC curve", found.roc, "Higher is better, and the diagonal is chance."),
        (_plots.plot_precision_recall, "Precision and recall", found.precision_recall,
         f"Higher is better. The flat line is the share of the class, {found.focus_share:.1%}."),
        (_source_plots.plot_sources, "What each source is worth", comparison.source_analysis,
         "A source that gains when added but costs nothing when removed has a stand-in among the "
         "others."),
        (_source_plots.plot_diversity, "How alike their errors are", comparison.source_analysis,
         "The correlation between the errors of two sources. Near 1, they make the same mistakes."),
        (_plots.plot_conflict, "Errors where the sources disagree", found.conflict,
         "Conflict is the chance that two sources, each drawing a class from its probabilities, "
         "draw different ones. If errors rise with it, it marks the rows to check by hand."),
        (_source_plots.plot_size_curve, "How many sources are enough", comparison.source_analysis,
         "Sources join in order of promise. The band is the 95% interval of the difference from "
         "all sources. Where only the training rows improve, further sources overfit."),
    ]  # fmt: skip
    if boundary := found.boundary:
        caption = (
            "The two strongest sources, with a sample of each class, in which a rare one looks "
            "more common than it is. The best monotone rule on them makes "
            f"{counted(boundary.errors, 'error')} in the {counted(boundary.rows, 'row')} it was "
            "fitted to; expect more on new rows."
        )
        plots.append((_plots.plot_boundary, "The monotone boundary", boundary, caption))
    figures = [
        Figure(title, [Plot(title, partial(plot, comparison))], caption)
        for plot, title, points, caption in plots
        if points
    ]
    focus = ""
    if found.calibration and len(comparison.classes) > 2:
        focus = (
            f"The curves set {listed([found.focus])}, which is missed most often, against the rest."
        )
    yield Section("A closer look", [Paragraph(focus), Gallery(figures)])


def _every_metric(comparison: Comparison) -> Section:
    rows = []
    for heading, entries in _text.sections(comparison).items():
        rows.append(Row([heading], "heading"))
        for name, result, role in entries:
            cells = [name, *(f"{score:.4f}" for score in result.metrics.values())]
            rows.append(Row(cells, "judged" if role == "judged" else "plain"))
    header = ["", *(metric_title(name, capital=True) for name in comparison.methods[0].metrics)]
    tuned = metric_title(comparison.metric)
    lead = Paragraph(f"All of them score the same answers, which were tuned for {tuned} only.")
    return Section("Every metric", [lead, Table(header, rows, style="dense")])


def _record(comparison: Comparison, files: Iterable[str | Path]) -> Section:
    size = f"{counted(comparison.rows, 'row')} and {counted(len(comparison.sources), 'source')}"
    rows = [Row(["Method", f"{comparison.method}, on {size}"])]
    if comparison.validation:
        absences = "; ".join(
            f"{source} in {counted(count, 'row')} ({count / comparison.rows:.1%})"
            for source, count in comparison.validation.absent.items()
            if count
        )
        rows.append(Row(["Absent scores", absences or "none"]))
    rows.append(Row(["Seed", str(comparison.seed)]))
    return record_section(rows, files)
