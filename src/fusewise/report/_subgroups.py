"""Observed against predicted, by subgroup and by decile: sentences, tables and plots."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from fusewise.evaluation._breakdowns import Breakdown, Subgroup, Subgroups
from fusewise.evaluation._results import Interval
from fusewise.evaluation._subgroups import NONE_ABSENT, OTHERS
from fusewise.report._style import (
    BLUE,
    GREY,
    RED,
    Axes,
    axes,
    label,
    legend_above,
    name_ticks,
    percent_axis,
)
from fusewise.report._words import gain_cell, metric_title, places_for, shown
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

_MOST_SAID = 3
_ROOM_FOR_BARS = 6  # further columns
_RATES = {"false_positive_rate": "false-positive rate", "miss_rate": "share of cases missed"}


def mean_text(found: Subgroups, value: float) -> str:
    """An observed or predicted mean, with digits enough to show a difference."""
    overall = found.overall
    if found.is_share:
        return f"{value:.{1 if overall.predicted >= 0.02 else 2}%}"
    return f"{value:z,.{places_for(overall.observed)}f}"


def observed_cell(found: Subgroups, observed: Interval) -> Cell:
    low, high = (mean_text(found, end).removesuffix("%") for end in (observed.low, observed.high))
    return Cell(mean_text(found, observed.estimate), f"({low} to {high})")


def gini_cell(each: Subgroup) -> Cell:
    return Cell(shown(each.gini, "z.3f"), f"± {each.gini_margin:.3f}" if each.gini_margin else "")


def loss_cell(found: Subgroups, loss: Interval | None) -> Cell:
    if loss is None or found.overall.loss is None:
        return Cell("–")
    places = places_for(found.overall.loss)
    return Cell(f"{loss.estimate:,.{places}f}", f"± {loss.high - loss.estimate:,.{places}f}")


def miscalibrations(found: Subgroups, who: str) -> list[str]:
    """A sentence for each of the subgroups whose predictions are furthest off."""
    overall = found.overall
    # If all rows are off, a subgroup would only repeat that, unless it is far worse.
    least = 2 * _distance(overall) if overall.is_off else 0
    off = [
        (_place(breakdown, each.name), each)
        for breakdown in found.breakdowns
        for each in breakdown.subgroups
        if each.is_off and _distance(each) > least
    ]
    off.sort(key=lambda pair: -pair[1].rows * _distance(pair[1]) ** 2)
    lines = [
        f"{place} ({counted(each.rows, 'row')}), {against_predicted(found, each, who)}."
        for place, each in off[:_MOST_SAID]
    ]
    if len(off) > _MOST_SAID:
        lines.append(f"It is also off in {counted(len(off) - _MOST_SAID, 'more subgroup')}.")
    return lines


def _distance(each: Subgroup) -> float:
    return abs(each.predicted - each.observed.estimate)


def against_predicted(found: Subgroups, each: Subgroup, who: str) -> str:
    observed = found.observed if each.label is None else f"share of {listed([each.label])}"
    seen, said = (mean_text(found, mean) for mean in (each.observed.estimate, each.predicted))
    return f"the {observed} is {seen}, {'but' if each.is_off else 'and'} {who} predicts {said}"


def _place(breakdown: Breakdown, name: str) -> str:
    name, title = printable(name, 60), printable(breakdown.title, 40)
    if breakdown.kind == "label":
        return "Overall"
    if breakdown.kind == "period":
        return f"In the period {name}"
    if breakdown.kind == "column":
        return f"Where {title} is {'one of the rarer values' if name == OTHERS else name}"
    special = {NONE_ABSENT: "With no source absent", OTHERS: "With rarer patterns of absence"}
    return special.get(name, f"In rows that lack {name}")


def _gaps(breakdown: Breakdown) -> Iterator[str]:
    for gap in breakdown.gaps:
        form = ".1%" if gap.measure in _RATES else ".4g"
        worst, best = (_place(breakdown, name) for name in (gap.worst, gap.best))
        yield (
            f"The {_RATES.get(gap.measure) or metric_title(gap.measure)} is {gap.high:{form}} "
            f"{worst[0].lower()}{worst[1:]}, and {gap.low:{form}} {best[0].lower()}{best[1:]}."
        )


def unequal_errors(found: Subgroups) -> Paragraph:
    """The gaps within the user's columns. Rows that lack a source are bound to fare worse."""
    lines = [line for each in found.breakdowns if each.kind != "absent" for line in _gaps(each)]
    return Paragraph(" ".join(lines), "warning", label="Errors are unequal")


def subgroup_section(found: Subgroups, flagging: str) -> Section:
    """`flagging` says how rows are flagged, if there are two classes."""
    count = sum(each.label is None for part in found.breakdowns for each in part.subgroups)
    n_off = sum(each.is_off for part in found.breakdowns for each in part.subgroups)
    measures = f"the {metric_title(found.loss)}"
    if found.positive is not None:
        measures = "the false-positive rate and the share of cases missed"
    calibration = (
        f"Calibration: the {found.observed} was held against the mean prediction in "
        f"{counted(count, 'subgroup')}. It is clearly and materially off in {n_off or 'none'}."
    )
    if not found.tests_means:
        calibration = "Calibration was not tested, since the metric does not aim at the mean."
    gaps = [line for breakdown in found.breakdowns for line in _gaps(breakdown)]
    errors = " ".join(gaps) or "No two differ clearly and materially."
    material = "the rarer outcome's share" if found.is_share else "the truth's standard deviation"
    method = (
        "Clearly means beyond chance, allowing for the number of subgroups. Materially means by a "
        f"tenth of {material}, or for errors by a ratio below four fifths. Where outcomes differ "
        "between subgroups, even a calibrated model has unequal errors."
    )
    if found.positive is not None:
        method += f" Rows are flagged {flagging}."
    blocks: list[Block] = [
        Paragraph(calibration, page_only=True),
        Paragraph(f"Errors: subgroups were compared on {measures}. {errors}", page_only=True),
        _table(found, found.breakdowns, for_page=True),
        aside(method),
        Gallery(list(_figures(found))),
    ]
    return Section("Does it hold for everyone?", blocks)


def column_table(found: Subgroups) -> Table:
    """For text: the subgroups that were asked for."""
    return _table(
        found, [each for each in found.breakdowns if each.kind == "column"], for_page=False
    )


def _table(found: Subgroups, breakdowns: list[Breakdown], for_page: bool) -> Table:
    overall = found.overall
    columns = {metric_title(found.loss, capital=True): lambda each: loss_cell(found, each.loss)}
    if overall.gini is not None:
        columns["Gini"] = gini_cell
    if overall.gain is not None:
        places = places_for(overall.gain)
        columns["Challenger's gain"] = partial(_gain_cell, places)
    rates = {"Flagged": "rate", "Recall": "recall", "False-positive rate": "false_positive_rate"}
    for heading, field in (rates | {"Errors": "error"}).items():
        if for_page and getattr(overall, field) is not None:
            columns[heading] = partial(_rate_cell, field)

    def row(each: Subgroup, unlabelled: int) -> Row:
        name = each.name if each.label is None else f"{each.name}: {each.label}"
        rows = Cell(f"{each.rows:,}", f"of {each.rows + unlabelled:,}" if unlabelled else "")
        return _row(
            found, each, [printable(name, 60), rows], [cell(each) for cell in columns.values()]
        )

    rows = [row(overall, max((sum(b.unlabelled.values()) for b in breakdowns), default=0))]
    for breakdown in breakdowns:
        rows.append(Row([f"By {breakdown.title}"], "heading"))
        waiting = dict(breakdown.unlabelled)
        rows += [row(each, waiting.pop(each.name, 0)) for each in breakdown.subgroups]
        for name, count in waiting.items():
            rows.append(
                Row([printable(name, 60), Cell("0", f"of {count:,}"), *["–"] * (2 + len(columns))])
            )
    header = ["", "Rows", "Observed", "Predicted", *columns]
    return Table(
        header,
        rows,
        axis=_axis(found, rows, 4) if len(columns) <= _ROOM_FOR_BARS else None,
        style="packed",
        page_only=for_page,
        text_only=not for_page,
    )


def _gain_cell(places: int, each: Subgroup) -> Cell:
    if each.gain is None:
        return Cell("–")
    margin = f"± {each.gain.high - each.gain.estimate:,.{places}f}"
    return replace(gain_cell(each.gain, places), note=margin)


def _rate_cell(field: str, each: Subgroup) -> Cell:
    return Cell(shown(getattr(each, field), ".1%"))


def _row(found: Subgroups, each: Subgroup, before: list[str | Cell], after: list[Cell]) -> Row:
    side = "too low" if each.predicted < each.observed.estimate else "too high"
    predicted = Cell(mean_text(found, each.predicted), tag=side if each.is_off else "")
    bar = Bar(each.observed.low, each.observed.high, mark=each.predicted)
    cells = [*before, observed_cell(found, each.observed), predicted, *after]
    return Row(cells, "off" if each.is_off else "plain", bar)


def _axis(found: Subgroups, rows: list[Row], after: int) -> Axis:
    ends = [
        end for row in rows if row.bar for end in (row.bar.low, row.bar.high, row.bar.mark or 0)
    ]
    low, high = 0 if found.is_share else min(ends), max(ends)
    margin = 0.04 * (high - low)
    return Axis(
        "—\N{NBSP}observed ◆\N{NBSP}predicted",
        low - (0 if found.is_share else margin),
        high + margin,
        after,
    )


def decile_section(found: Subgroups) -> Section:
    header = ["Predictions", "Rows", "Observed", "Predicted"]
    cases = np.cumsum([each.rows * each.observed.estimate for each in found.deciles])
    has_cases = found.positive is not None and cases[-1] > 0
    if has_cases:
        header.append("Cases down to here")
    rows = [
        _row(
            found,
            each,
            [each.name, f"{each.rows:,}"],
            [Cell(f"{count / cases[-1]:.1%}")] if has_cases else [],
        )
        for each, count in zip(found.deciles, cases, strict=True)
    ]
    lead = f"The {found.observed} in each tenth of the rows, with its 95% interval."
    table = Table(header, rows, axis=_axis(found, rows, 4), style="dense")
    return Section("Deciles", [Paragraph(lead), table], page_only=True)


def _figures(found: Subgroups) -> Iterator[Figure]:
    for breakdown in found.breakdowns:
        parts = [each for each in breakdown.subgroups if each.label is None]
        if breakdown.kind in ("column", "period") and len(parts) > 1:
            title = f"by {printable(breakdown.title, 40)}"
            for name, draw in (("Observed and predicted", _plot_means), ("Loss", _plot_losses)):
                plot = Plot(f"{name} {title}", partial(draw, found, parts), (4.5, 2.9))
                yield Figure(plot.description, [plot])


def _plot_means(found: Subgroups, parts: list[Subgroup], ax: Axes) -> None:
    observed = _plot_intervals(axes(ax), parts, [each.observed for each in parts])
    colours = [RED if each.is_off else BLUE for each in parts]
    beside = np.arange(len(parts)) + min(0.025 * len(parts), 0.35)
    ax.scatter(beside, [each.predicted for each in parts], 20, colours, marker="D")
    if found.is_share:
        percent_axis(ax)
    ax.set_ylabel(label(found.observed[0].upper() + found.observed[1:], 32))
    legend_above(ax, [observed, *ax.plot([], [], "D", color=BLUE, ms=5)], ["Observed", "Predicted"])


def _plot_losses(found: Subgroups, parts: list[Subgroup], ax: Axes) -> None:
    _plot_intervals(axes(ax), parts, [each.loss for each in parts if each.loss])
    ax.set_ylabel(metric_title(found.loss, capital=True))


def _plot_intervals(ax: Axes, parts: list[Subgroup], intervals: list[Interval]) -> object:
    places = range(len(parts))
    ax.vlines(places, [each.low for each in intervals], [each.high for each in intervals], GREY)
    name_ticks(ax, [each.name for each in parts])
    ax.set_xlim(-0.5, len(parts) - 0.5)
    return ax.plot(places, [each.estimate for each in intervals], "o", color=GREY, ms=4)[0]
