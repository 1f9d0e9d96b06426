"""A cascade, and the audit of its promise, as documents."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusewise.core._fusion import Fusion
from fusewise.data._layout import Layout
from fusewise.evaluation._results import Gain
from fusewise.report._style import BLUE, GREEN, GREY, ORANGE, Axes, axes, label, percent_axis
from fusewise.report._words import gain_cell, in_points, share_cell
from fusewise.runtime._arrays import Floats
from fusewise.runtime._blocks import (
    Axis,
    Bar,
    Block,
    Document,
    Figure,
    Gallery,
    Headline,
    Paragraph,
    Plot,
    Row,
    Section,
    Table,
    aside,
    warning,
)
from fusewise.runtime._numerics import wilson
from fusewise.runtime._printable import counted, listed
from fusewise.serving.cascade._plan import Accuracy, Plan, Rival
from fusewise.serving.cascade._promise import rows_needed
from fusewise.serving.cascade._results import CascadeAudit
from fusewise.serving.cascade._words import percent, promise, shortfall

_MOST_CLASSES, _MOST_LINES = 12, 4
_NOTABLY_MORE = 0.25
_METHOD = (
    "Half of the rows chose the order, and taught each stage to foretell the fusion's decision. "
    "The figures are from the other half, on which exact binomial tests chose when to stop. They "
    "say nothing of rows that are unlike these: audit a share of the rows in use."
)


def cascade_figures(plan: Plan, layout: Layout) -> dict[str, Any]:
    curve, stages = plan.curve, plan.stages
    order, classes = [layout.sources[k] for k in stages.order], map(str, layout.classes.tolist())
    figures = {
        "order": order,
        "reach": dict(zip(order, plan.reach.tolist(), strict=True)),
        "cost": plan.cost_share,
        "tolerance": plan.tolerance,
        "class_tolerance": plan.class_tolerance,
        "promise": promise(plan, layout.classes),
        "shortfall": shortfall(plan, layout.classes),
        "tested_rows": int(curve.rows.sum()),
        "changed": float(curve.changed_share[plan.chosen]),
        "changed_by_class": dict(
            zip(classes, curve.changed_by_class[plan.chosen].tolist(), strict=True)
        ),
    }
    if (accuracy := plan.accuracy) is not None:
        figures["accuracy"] = float(accuracy.by_price[plan.chosen])
        figures["fusion_accuracy"] = float(accuracy.by_price[0])
        for name, rival in (("best_source", accuracy.single), ("best_subset", accuracy.subset)):
            figures[name] = {
                "sources": [layout.sources[source] for source in rival.sources],
                "cost": _share(plan, rival),
                "accuracy": rival.accuracy,
                "better_buy": _is_better_buy(plan, rival),
            }
    return figures


def cascade_document(plan: Plan, fusion: Fusion) -> Document:
    layout, lacking = fusion.layout, shortfall(plan, fusion.layout.classes)
    blocks: list[Block] = [] if lacking is None else [warning(lacking)]
    blocks.append(Section("The order of the sources", [_order(plan, layout)]))
    if plan.curve.rows.any():
        blocks.append(Section("Cost against changed decisions", list(_changes(plan, layout))))
    if plan.accuracy is not None:
        blocks.append(Section("Accuracy", list(_accuracies(plan, plan.accuracy, fusion))))
    return Document(_headline(plan, layout), blocks, _METHOD)


def _headline(plan: Plan, layout: Layout) -> Headline:
    lines = [promise(plan, layout.classes), *_swollen(plan, layout), *_buys(plan, layout)]
    share = plan.cost_share
    if share > 1 - 1e-9:
        reason = "no earlier stop could be certified that costs less."
        return Headline("The cascade saves nothing", "unsure", reason, lines)
    is_beaten = any(_is_better_buy(plan, rival) for _, rival in _rivals(plan))
    return Headline(
        f"The cascade costs {percent(share)} of asking every source",
        "unsure" if is_beaten else "good",
        f"{plan.mean_cost:.3g} a row, against {plan.stages.costs.sum():.3g}.",
        lines,
    )


def _swollen(plan: Plan, layout: Layout) -> Iterator[str]:
    """A few changes among common rows can multiply the alarms of a rare class."""
    theirs, ours = plan.curve.rows, plan.curve.given[plan.chosen]
    is_swollen = ours - theirs > np.maximum(_NOTABLY_MORE * theirs, 2 * np.sqrt(theirs + 1))
    for code in np.flatnonzero(is_swollen)[:_MOST_LINES]:
        yield (
            f"It gives {listed([str(layout.classes[code])])} to {ours[code]:,} of the held-out "
            f"rows, where the fusion gives it to {theirs[code]:,}. A lower tolerance narrows that."
        )


def _order(plan: Plan, layout: Layout) -> Table:
    costs, order = plan.stages.costs, plan.stages.order.tolist()
    reach = dict(zip(order, plan.reach, strict=True))
    reach |= {source: 0.0 for source in range(len(costs)) if source not in reach}
    rows = [
        Row(
            [layout.sources[k], f"{costs[k]:.4g}", f"{share:.1%}", f"{share * costs[k]:.3g}"],
            bar=Bar(0, share, tone="plain"),
        )
        for k, share in reach.items()
    ]
    header = ["Source, in order", "Cost", "Rows asked", "Spent a row"]
    return Table(header, rows, axis=Axis("", 0, 1, after=3))


def _changes(plan: Plan, layout: Layout) -> Iterator[Block]:
    curve, chosen = plan.curve, plan.chosen
    if len(plan.stages.stacks):
        in_all = Plot("Changed decisions by cost", partial(_plot_changes, plan))
        by_class = Plot("The same for each class", partial(_plot_classes, plan, layout))
        caption = "Each point of a line is a rule for stopping. The dot is the one in use."
        yield Gallery(
            [
                Figure("All rows", [in_all], caption),
                Figure("By the fusion's class", [by_class], "The classes that change most."),
            ]
        )
    if chosen == 0:
        return
    total, limit = curve.rows.sum(), plan.class_tolerance
    changed = f"{curve.changed_share[chosen]:.1%}"
    rows = [Row(["All", f"{total:,}", changed, percent(plan.tolerance), f"{total:,}"], "judged")]
    shown = np.sort(np.argsort(-curve.changed_by_class[chosen], kind="stable")[:_MOST_CLASSES])
    for code in shown:
        cells = [
            str(layout.classes[code]),
            f"{curve.rows[code]:,}",
            f"{curve.changed_by_class[chosen, code]:.1%}" if curve.rows[code] else "–",
            "–" if limit is None or curve.is_rare(limit)[code] else percent(limit),
            f"{curve.given[chosen, code]:,}",
        ]
        rows.append(Row(cells))
    header = ["Class", "By the fusion", "Changed", "Tolerance", "By the cascade"]
    yield Table(header, rows, title="Decisions on held-out rows")
    if len(shown) < len(layout.classes):
        yield Paragraph(f"These {len(shown)} of {len(layout.classes)} classes change most.", "note")


def _accuracies(plan: Plan, accuracy: Accuracy, fusion: Fusion) -> Iterator[Block]:
    layout, ours = fusion.layout, accuracy.by_price[plan.chosen]
    rows = [
        Row(
            ["The cascade", percent(plan.cost_share), f"{ours:.1%}", ""],
            "judged",
        ),
        Row(["The fusion", "100%", f"{accuracy.by_price[0]:.1%}", ""]),
    ]
    for title, rival in _rivals(plan):
        lead = gain_cell(in_points(Gain(_lead(plan, rival), rival.lead_low, rival.lead_high)), 1)
        rows.append(Row([title, percent(_share(plan, rival)), f"{rival.accuracy:.1%}", lead]))
    yield Table(["", "Cost", "Accuracy", "Points ahead of the cascade"], rows)
    note = (
        f"The best source is {_names(accuracy.single, layout)}, and the best subset within the "
        f"cascade's cost is {_names(accuracy.subset, layout)}. Each is stacked on half of the "
        f"labels, and all are judged on {counted(accuracy.rows, 'other row')}."
    )
    if fusion.cut.threshold is not None:
        note += " Each flags about as many rows as the fusion does under its threshold."
    if accuracy.seen_in_fit:
        note += " The fusion learned from these labels, which may flatter it and the cascade."
    yield Paragraph(note, "note")
    plot = Plot("Accuracy by cost", partial(_plot_accuracy, plan, accuracy), (9, 3.4))
    yield Gallery([Figure("", [plot])], width=40)
    yield aside("The promise is about the fusion's decisions. Nothing is promised of accuracy.")


def _rivals(plan: Plan) -> list[tuple[str, Rival]]:
    if plan.accuracy is None:
        return []
    return [
        ("Best single source", plan.accuracy.single),
        ("Best fixed subset", plan.accuracy.subset),
    ]


def _share(plan: Plan, rival: Rival) -> float:
    return plan.stages.share_of(plan.stages.costs[rival.sources].sum())


def _lead(plan: Plan, rival: Rival) -> float:
    assert plan.accuracy is not None
    return float(rival.accuracy - plan.accuracy.by_price[plan.chosen])


def _is_better_buy(plan: Plan, rival: Rival) -> bool:
    """Whether it is no worse in cost or accuracy, and better in one."""
    saving = round(plan.cost_share - _share(plan, rival), 9)
    lead = round(_lead(plan, rival), 9)
    return min(saving, lead) >= 0 and max(saving, lead) > 0


def _buys(plan: Plan, layout: Layout) -> Iterator[str]:
    rivals = {frozenset(rival.sources.tolist()): rival for _, rival in _rivals(plan)}
    for rival in rivals.values():
        always, points = f"Always asking {_names(rival, layout)}", f"{100 * _lead(plan, rival):.1f}"
        cost = f"costs {percent(_share(plan, rival))} of asking every source"
        if _is_better_buy(plan, rival):
            doubt = "" if rival.lead_low > 0 else ", though that is within chance"
            yield f"{always} is the better buy: it {cost}, and is {points} points ahead{doubt}."
        elif rival.lead_low > 0:
            yield f"{always} is {points} points more accurate, but {cost}."


def _names(rival: Rival, layout: Layout) -> str:
    return listed([layout.sources[source] for source in rival.sources])


def _cost_axis(plan: Plan, ax: Axes, title: str) -> Floats:
    """Set up a plot, and give each price's share of the full cost."""
    axes(ax).set(xlabel="Cost, as a share of asking every source", ylabel=title, xlim=(-0.02, 1.02))
    ax.xaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    percent_axis(ax)
    return np.array([*map(plan.stages.share_of, plan.curve.mean_cost(plan.stages.spent))])


def _line(plan: Plan, ax: Axes, costs: Floats, values: Floats, colour: str, name: str) -> None:
    ax.plot(costs, values, color=colour, label=name)
    ax.plot(costs[plan.chosen], values[plan.chosen], "o", color=colour, clip_on=False, zorder=3)


def _limit(ax: Axes, tolerance: float | None, highest: float) -> None:
    """Show the tolerance, and enough above it to see how the curves go on."""
    if tolerance is not None:
        ax.axhline(tolerance, color=GREY, linestyle="--", linewidth=1, label="tolerance")
        ax.set_ylim(top=min(max(highest, tolerance), 4 * tolerance) * 1.1)
    ax.set_ylim(bottom=0)
    ax.legend(fontsize="small", loc="upper right", edgecolor="none", framealpha=1)


def _plot_changes(plan: Plan, ax: Axes) -> None:
    costs = _cost_axis(plan, ax, "Decisions changed")
    _line(plan, ax, costs, plan.curve.changed_share, BLUE, "cascade")
    _limit(ax, plan.tolerance, plan.curve.changed_share.max())


def _plot_classes(plan: Plan, layout: Layout, ax: Axes) -> None:
    costs, changed = _cost_axis(plan, ax, "Decisions changed"), plan.curve.changed_by_class
    ranked = np.lexsort([-changed.mean(axis=0), -changed[plan.chosen]])
    shown = [code for code in ranked if plan.curve.rows[code]][:_MOST_LINES]
    for code, colour in zip(shown, (BLUE, ORANGE, GREEN, GREY), strict=False):
        _line(plan, ax, costs, changed[:, code], colour, f" {label(str(layout.classes[code]))}")
    _limit(ax, plan.class_tolerance, changed[:, shown].max())


def _plot_accuracy(plan: Plan, accuracy: Accuracy, ax: Axes) -> None:
    _line(plan, ax, _cost_axis(plan, ax, "Accuracy"), accuracy.by_price, BLUE, "cascade")
    for (title, rival), colour, marker in zip(_rivals(plan), (ORANGE, GREEN), "s^", strict=True):
        ax.plot(_share(plan, rival), rival.accuracy, marker, color=colour, label=title.lower())
    others = [k for k in range(len(accuracy.by_source)) if k not in accuracy.single.sources]
    costs = [plan.stages.share_of(plan.stages.costs[source]) for source in others]
    ax.plot(costs, accuracy.by_source[others], ".", color=GREY, label="other sources")
    ax.legend(frameon=False, fontsize="small", loc="lower right")


def audit_document(audit: CascadeAudit) -> Document:
    names = ["All", *map(str, audit.classes.tolist())]
    counts = np.column_stack([audit.rows, audit.changed])
    counts, broken = np.vstack([counts.sum(axis=0), counts]), audit.broken
    rows = []
    for place, (n_rows, changed) in enumerate(counts.tolist()):
        limit = audit.class_tolerance if place else audit.tolerance
        if n_rows and limit is not None and (broken[place] or place <= _MOST_CLASSES):
            share = share_cell(changed / n_rows, *map(float, wilson(changed / n_rows, n_rows)))
            share = replace(share, tone="bad" if broken[place] else "plain")
            rows.append(Row([names[place], f"{n_rows:,}", share, percent(limit)]))
    table = Table(["The fusion's class", "Audited rows", "Changed", "Tolerance"], rows)
    return Document(_audit_headline(audit), [table] if rows else [])


def _audit_headline(audit: CascadeAudit) -> Headline:
    found = f"{audit.changed.sum():,} of {counted(audit.rows.sum(), 'audited decision')} changed"
    if audit.holds is None:
        needed = rows_needed(audit.tolerance)
        return Headline("Too few rows to tell", "unsure", f"{found}, and it takes {needed:,}.")
    if audit.holds:
        reason = f"{found}, which is within the tolerances or within chance of them."
        return Headline("No sign that the promise has broken", "good", reason)
    where = "in all"
    if not audit.broken[0]:
        where = f"in the class {listed([str(name) for name in audit.classes[audit.broken[1:]]])}"
    reason = f"{found}, too many {where}. Fit the cascade again, on recent rows."
    return Headline("The promise no longer holds", "bad", reason)
