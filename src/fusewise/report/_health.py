"""A check as one HTML page, which plots training against now."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fusewise.health._health import Health, SourceHealth
from fusewise.report._page import picture, render
from fusewise.report._style import BLUE, GREY, axes, label, legend_above

_MOST_PLOTTED = 12
_URGENCY = ("faulty", "suspect", "shifted", "well", "unjudged")
_SIZE = (4.5, 2.6)


def health_page(health: Health) -> str:
    ordered = sorted(health.sources.values(), key=lambda own: _URGENCY.index(own.status))
    shown = [*ordered[:_MOST_PLOTTED], health.result]
    n_classes = len(health.classes)
    return render(
        "health.html",
        health=health,
        unplotted=len(ordered[_MOST_PLOTTED:]),
        sections=[
            (
                own,
                own.psi is not None and picture(partial(_shares, own, n_classes), _SIZE),
                own.now and own.now.said and picture(partial(_calibration, own), _SIZE),
            )
            for own in shown
        ],
    )


def _shares(own: SourceHealth, n_classes: int, ax: Axes) -> None:
    assert own.then
    assert own.now
    shares = np.array([[*when.shares, when.absent] for when in (own.then, own.now)])
    names = [*own.bins, "absent"]
    used = np.flatnonzero(shares.any(axis=0))
    places = np.arange(len(used))
    bars = [
        axes(ax).bar(places + offset, heights[used], 0.4, color=colour)
        for offset, heights, colour in zip((-0.2, 0.2), shares, (GREY, BLUE), strict=True)
    ]
    ax.set_xticks(places, [label(names[k], 14) for k in used], rotation=45, ha="right")
    ax.tick_params(axis="x", labelsize="small")
    ax.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    ax.set(xlabel="Score, up to" if n_classes == 2 else "Favoured class", ylabel="Share of rows")
    legend_above(ax, [bar[0] for bar in bars], ["Training", "Now"])


def _calibration(own: SourceHealth, ax: Axes) -> None:
    axes(ax).plot([0, 1], [0, 1], color=GREY, linewidth=0.6, linestyle=":")
    lines = {
        name: ax.plot(when.said, when.happened, "o-", color=colour, markersize=3, clip_on=False)[0]
        for name, when, colour in (("Training", own.then, GREY), ("Now", own.now, BLUE))
        if when and when.said
    }
    ax.set(xlabel="Probability given", ylabel="Share that came true", xlim=(0, 1), ylim=(0, 1))
    legend_above(ax, list(lines.values()), list(lines))
