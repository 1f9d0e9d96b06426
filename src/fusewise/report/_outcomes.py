"""The outcomes of new rows: as a document, and as part of a check or of a blend's report."""

from dataclasses import replace

from fusewise.evaluation._breakdowns import Subgroup
from fusewise.evaluation._outcomes import Challenger, Outcomes
from fusewise.report._subgroups import (
    against_predicted,
    column_table,
    decile_section,
    gini_cell,
    loss_cell,
    mean_text,
    miscalibrations,
    observed_cell,
    subgroup_section,
    unequal_errors,
)
from fusewise.report._words import interval, metric_title, places_for, signed
from fusewise.runtime._blocks import (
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
from fusewise.runtime._printable import counted

_SOURCES_SHOWN = 12
_STANDINGS = {
    "better": "The challenger is better",
    "no_clear_difference": "The challenger is not clearly different",
    "worse": "The challenger is worse",
}


def outcomes_document(found: Outcomes) -> Document:
    is_off = found.overall.is_off or bool(_miscalibrations(found))
    title = "Predictions are off" if is_off else "No prediction is clearly off"
    if not found.tests_means:
        title = "Outcomes"
    headline = Headline(title, "bad" if is_off else "plain", lines=outcome_lines(found))
    return Document(headline, [*outcome_alarms(found), *outcome_sections(found)])


def with_outcomes(check: Document, found: Outcomes) -> Document:
    """The outcomes go before the check's last section, which is its plots."""
    assert check.headline
    *findings, plots = check.blocks
    headline = replace(check.headline, lines=[*check.headline.lines, *outcome_lines(found)])
    if headline.tone == "good" and (found.overall.is_off or _miscalibrations(found)):
        headline = replace(headline, tone="unsure")
    blocks = [*outcome_alarms(found), *findings, *outcome_sections(found), plots]
    return replace(check, headline=headline, blocks=blocks)


def _summary(found: Outcomes, noun: str) -> str:
    rows = f"the {counted(found.rows, f'labelled {noun}')}"
    if found.labelled < found.rows:
        rows = f"the {found.labelled:,} of {found.rows:,} {noun}s that have labels"
    line = f"In {rows}, {against_predicted(found, found.overall, 'the model')}."
    if score := found.score:
        places = places_for(score)
        line += (
            f" Its {metric_title(found.metric)} is {score.estimate:,.{places}f} "
            f"({score.low:,.{places}f} to {score.high:,.{places}f})."
        )
    return line


def holdout_line(found: Outcomes) -> str:
    return f"Holdout: i{_summary(found, 'test row')[1:]}"


def holdout_section(found: Outcomes) -> Section:
    lead = Paragraph("The labels of the test rows took no part in the fit or in the verdict.")
    figures, *details = outcome_sections(found)
    more = Section("The holdout by subgroup and decile", details, folded=True)
    blocks = [lead, *outcome_alarms(found), *figures.blocks, more]
    return Section("Holdout", blocks, page_only=True)


def outcome_lines(found: Outcomes) -> list[str]:
    """How many rows have labels and how they went, and how any challenger did."""
    lines = [_summary(found, "row")]
    if found.predicted_unlabelled is not None:
        lines.append(
            f"For the other rows it predicts {mean_text(found, found.predicted_unlabelled)}. If "
            "one outcome is known sooner than another, the labelled rows do not stand for them."
        )
    if found.challenger:
        lines.append(_standing(found, found.challenger))
    return lines


def _standing(found: Outcomes, challenger: Challenger) -> str:
    headline, gain = _STANDINGS[challenger.verdict], challenger.gain
    if gain is None or challenger.score is None:
        return f"{headline}: the labels are too few, or too alike, to tell."
    places = places_for(gain)
    line = (
        f"{headline}: its {metric_title(found.metric)} is {challenger.score.estimate:,.{places}f}, "
        f"a gain of {signed(gain.estimate, places)} ({interval(gain, places)})"
    )
    if gini := challenger.gini_gain:
        line += f", and its Gini gains {signed(gini.estimate, 3)} ({interval(gini, 3)})"
    return f"{line}."


def outcome_alarms(found: Outcomes) -> list[Paragraph]:
    """What is off in subgroups. The lines tell of the rows as a whole."""
    off = _miscalibrations(found)
    return [Paragraph(" ".join(off), "alarm", label="Miscalibrated"), unequal_errors(found)]


def _miscalibrations(found: Outcomes) -> list[str]:
    lines = miscalibrations(found, "the model")
    if not found.overall.is_off and (off := [each for each in found.deciles if each.is_off]):
        worst = max(off, key=lambda each: abs(each.predicted - each.observed.estimate))
        lines.append(
            f"It is off in {len(off)} of {len(found.deciles)} deciles: for predictions of "
            f"{worst.name}, {against_predicted(found, worst, 'the model')}."
        )
    return lines


def outcome_sections(found: Outcomes) -> list[Section]:
    blocks: list[Block] = [_table(found)]
    note = (
        f"Observed is the {found.observed}. Intervals and margins are 95%. A source is judged on "
        "the rows that it scores."
    )
    if found.positive is not None:
        note += " A score that is no probability predicts the rate that it had in training."
    blocks.append(aside(note))
    if any(each.kind == "column" for each in found.breakdowns):
        blocks.append(column_table(found))
    sections = [Section("Outcomes", blocks)]
    if found.breakdowns:
        flagging = (
            "by the model's threshold" if found.has_cutoff else "where that class is likelier"
        )
        sections.append(subgroup_section(found, flagging))
    return [*sections, decile_section(found)]


def _table(found: Outcomes) -> Table:
    has_gini = found.overall.gini is not None

    def cells(name: str, each: Subgroup) -> list[str | Cell]:
        means = [observed_cell(found, each.observed), Cell(mean_text(found, each.predicted))]
        figures = [*means, loss_cell(found, each.loss)]
        return [name, f"{each.rows:,}", *figures, *([gini_cell(each)] if has_gini else [])]

    rows = [Row(cells("the model", found.overall), "judged")]
    if found.challenger:
        rows.append(Row(cells("the challenger", found.challenger.overall)))
    best = sorted(found.sources, key=lambda each: each.loss.estimate if each.loss else 0)
    heading = "Sources"
    if len(best) > _SOURCES_SHOWN:
        heading = f"Best {_SOURCES_SHOWN} of {len(best)} sources"
    if best:
        rows.append(Row([heading], "heading"))
    rows += [Row(cells(each.name, each)) for each in best[:_SOURCES_SHOWN]]
    header = ["", "Rows", "Observed", "Predicted", metric_title(found.loss, capital=True)]
    return Table([*header, "Gini"] if has_gini else header, rows, style="dense")
