"""The three searches of Kuznetsov 2017 on one data set."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusewise.papers._findings import Figures
from fusewise.papers._published import KUZNETSOV
from fusewise.papers._style import BLUE, ORANGE, RED, band, new_figure, standard_error
from fusewise.runtime._arrays import Floats


def search_plots(name: str, figures: Figures, learners: Sequence[str], deltas: Floats) -> Figure:
    figure = new_figure(f"{name}: the three searches, mean and standard error", 10, 7)
    axes = figure.subplot_mosaic([["subsets", "subsets"], ["delta", "weights"]])
    _subsets(axes["subsets"], name, figures, learners)
    _delta(axes["delta"], figures, deltas)
    chosen = figures["grid reliabilities"]
    axes["weights"].bar(learners, chosen.mean(axis=0), yerr=standard_error(chosen), color=BLUE)
    axes["weights"].set(title="Weight grid", ylabel="Chosen reliability", ylim=(0, 1.02))
    figure.legend(*axes["subsets"].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def _subsets(axes: Axes, name: str, figures: Figures, learners: Sequence[str]) -> None:
    keys = [key for key in figures if key.startswith("subset ") and key.split()[1].isupper()]
    auc = np.column_stack([figures[key] for key in keys])
    places = np.arange(len(keys))
    axes.errorbar(places, auc.mean(axis=0), standard_error(auc), fmt="o", color=BLUE, label="ours")
    published = np.array([KUZNETSOV.get((name, key), np.nan) for key in keys])
    if np.isfinite(published).any():
        axes.plot(places, published, "x", color="black", label="published")
    _choices(axes, figures["best subset"], figures["subset out of fold"])
    axes.set_xticks(places, [key.split()[1] for key in keys], rotation=60)
    axes.set(title=f"Subsets, by the initials of {', '.join(learners)}", ylabel="Test AUC")
    axes.grid(alpha=0.3)


def _delta(axes: Axes, figures: Figures, deltas: Floats) -> None:
    gains = figures["delta scan"] - figures["no delta"][:, None]
    band(axes, deltas, gains, BLUE, "ours")
    _choices(
        axes, gains.max(axis=1), figures["delta out of fold"] - figures["no delta out of fold"]
    )
    axes.set(title="Delta rule", xlabel="δ", ylabel="Gain in test accuracy over δ = 0")
    axes.grid(alpha=0.3)


def _choices(axes: Axes, on_test: Floats, out_of_fold: Floats) -> None:
    axes.axhline(on_test.mean(), color=ORANGE, ls=":", label="chosen on test rows (optimistic)")
    axes.axhline(out_of_fold.mean(), color=RED, ls="--", label="chosen out of fold")
