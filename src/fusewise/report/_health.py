"""A check as a document, which plots training against now."""

from functools import partial

import numpy as np

from fusewise.health._health import Health, SourceHealth
from fusewise.report._style import BLUE, GREY, Axes, axes, legend_above, name_ticks, percent_axis
from fusewise.report._words import shown
from fusewise.runtime._blocks import (
    Block,
    Cell,
    Document,
    Figure,
    Gallery,
    Headline,
    Paragraph,
    Plot,
    Row,
    Section,
    Table,
    Tone,
    aside,
)
from fusewise.runtime._printable import counted

_MOST_PLOTTED = 12
_SIZE = (4.5, 2.6)
# Most urgent first.
_TONES: dict[str, Tone] = {
    "faulty": "bad", "suspect": "bad", "shifted": "unsure", "well": "good", "unjudged": "faint",
}  # fmt: skip
_MEASURES = {
    "absent": ("Absent", ".0%"),
    "log_loss": ("Log loss", ".3f"),
    "calibration_error": ("Calibration error", ".3f"),
    "rmse": ("RMSE", ".4g"),
}


def health_document(health: Health) -> Document:
    ordered = sorted(health.sources.values(), key=lambda each: list(_TONES).index(each.status))
    tone: Tone = "good"
    if health.failed:
        tone = "bad"
    elif health.shifted or health.result.status == "unjudged":
        tone = "unsure"
    lines = [each.reason for each in ordered if each.cause]
    if health.result.status == "faulty":
        lines.insert(0, health.result.reason)
    lines.append(f"{counted(health.rows, 'new row')}, held against those of training.")
    figures = [_figure(each, each.name, health) for each in ordered[:_MOST_PLOTTED]]
    figures.append(_figure(health.result, "The result", health))
    plots: list[Block] = [Gallery([figure for figure in figures if figure.parts])]
    if unplotted := len(ordered[_MOST_PLOTTED:]):
        plots.append(aside(f"{unplotted} more, in no worse health, are in the table only."))
    blocks: list[Block] = [
        *(Paragraph(note, "warning") for note in health.notes),
        _table(health),
        aside(
            "PSI is the population stability index: under 0.1 is commonly read as stable, and "
            "over 0.25 as a large change. A source can fail and keep its spread, as when its rows "
            "are in another order. Arrows lead from training to now."
        ),
        Section("Training against now", plots),
    ]
    return Document(
        Headline(health.headline, tone, lines=lines),
        blocks,
        "A source is faulty when it departs from what the others lead one to expect, and shifted "
        "when it still agrees with them but has moved the result. Bins of two classes are the "
        "deciles of training.",
    )


def _table(health: Health) -> Table:
    every = [*health.sources.values(), health.result]
    measures = [name for name in _MEASURES if any(getattr(each.now, name, 0) for each in every)]
    rows = []
    for each in every:
        changes = [_change(each, name) for name in measures]
        status, psi = Cell(each.status, tone=_TONES[each.status]), shown(each.psi, ".2f")
        is_result = each is health.result
        rows.append(Row([each.name, status, psi, *changes], "judged" if is_result else "plain"))
    return Table(["Source", "Status", "PSI", *(_MEASURES[name][0] for name in measures)], rows)


def _change(source: SourceHealth, measure: str) -> str:
    values = [getattr(when, measure, None) for when in (source.then, source.now)]
    if values == [None, None]:
        return "–"
    return " → ".join(shown(value, _MEASURES[measure][1]) for value in values)


def _figure(source: SourceHealth, title: str, health: Health) -> Figure:
    plots = []
    if source.psi is not None:
        draw = partial(_shares, source, len(health.classes))
        plots.append(Plot("Scores in training and now", draw, _SIZE))
    if source.now and source.now.said:
        plots.append(Plot("Calibration", partial(_calibration, source), _SIZE))
    return Figure(
        Cell(f"{title}: {source.status}", tone=_TONES[source.status]), plots, source.reason
    )


def _shares(source: SourceHealth, n_classes: int, ax: Axes) -> None:
    assert source.then
    assert source.now
    shares = np.array([[*when.shares, when.absent] for when in (source.then, source.now)])
    names = [*source.bins, "absent"]
    used = np.flatnonzero(shares.any(axis=0))
    places = np.arange(len(used))
    bars = [
        axes(ax).bar(places + offset, heights[used], 0.4, color=colour)
        for offset, heights, colour in zip((-0.2, 0.2), shares, (GREY, BLUE), strict=True)
    ]
    name_ticks(ax, [names[k] for k in used])
    percent_axis(ax)
    ax.set(xlabel="Score, up to" if n_classes == 2 else "Favoured class", ylabel="Share of rows")
    legend_above(ax, [bar[0] for bar in bars], ["Training", "Now"])


def _calibration(source: SourceHealth, ax: Axes) -> None:
    axes(ax).plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
    lines = {
        name: ax.plot(when.said, when.happened, "o-", color=colour, markersize=3, clip_on=False)[0]
        for name, when, colour in (("Training", source.then, GREY), ("Now", source.now, BLUE))
        if when and when.said
    }
    ax.set(xlabel="Probability given", ylabel="Share that came true", xlim=(0, 1), ylim=(0, 1))
    legend_above(ax, list(lines.values()), list(lines))
