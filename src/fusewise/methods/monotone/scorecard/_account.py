"""A scorecard in words and tables: its directions, its points and its pairs."""

from collections.abc import Sequence

import numpy as np

from fusewise.core._prior import NewPrior
from fusewise.data._layout import Layout
from fusewise.methods.monotone.scorecard._model import PointsCurve, Scorecard
from fusewise.runtime._arrays import Floats
from fusewise.runtime._blocks import (
    Block,
    Cell,
    Figure,
    Gallery,
    Paragraph,
    Row,
    Section,
    Table,
    aside,
)
from fusewise.runtime._printable import listed

_SCORES_OF_A_PAIR = 5


def scorecard_blocks(card: Scorecard, layout: Layout, prior: NewPrior | None) -> list[Block]:
    sources, curves = layout.sources, card.curves()
    pairs = [(sources[first], sources[second]) for first, second in card.pairs]
    kept = "; ".join(" with ".join(pair) for pair in pairs) or "none"
    summary = f"The scorecard has a curve for each source. Pairs kept: {kept}."
    base = card.points(np.zeros((1, len(sources), 2)))[1][0, card.positive]
    if prior is not None:
        base += np.log(prior.factors[card.positive] / prior.factors[1 - card.positive])
    reading = (
        f"Points are log odds of {listed([str(layout.classes[card.positive])])}. A case starts at "
        f"{base:.4f}, and gets each source's points and each kept pair's. Points run straight "
        "between the scores listed, and flat beyond them. Each direction was declared before the "
        "fit, and holds for every case."
    )
    tables = [_points(card, source, name, curves[source]) for source, name in enumerate(sources)]
    blocks: list[Block] = [Paragraph(reading), Gallery(tables, 13)]
    if pairs:
        grids = [_pair(card, pair, sources, curves) for pair in card.pairs.tolist()]
        note = "What a pair adds to its two sources' points, at some of their scores."
        blocks += [Gallery(grids, 24), aside(note)]
    return [Paragraph(summary, facts={"pairs": pairs}), Section("", blocks, page_only=True)]


def _points(card: Scorecard, source: int, name: str, curve: PointsCurve) -> Figure:
    scores = _distinct_texts(curve.scores)
    rows = [
        Row([text, f"{points:+z.3f}"]) for text, points in zip(scores, curve.points, strict=True)
    ]
    rows.append(Row(["absent", f"{curve.absent + card.silent_shifts[source]:+z.3f}"]))
    direction = "rises" if card.source_curves[source].rises else "falls"
    table = Table(["Score", "Points"], rows, style="dense")
    return Figure(Cell(name, f"risk {direction} with it"), [table])


def _pair(
    card: Scorecard, pair: list[int], sources: Sequence[str], curves: list[PointsCurve]
) -> Figure:
    (down, down_points), (across, across_points) = (_some(curves[source]) for source in pair)
    scores = np.full((len(down), len(across), len(sources)), np.nan)
    scores[:, :, pair[0]], scores[:, :, pair[1]] = down[:, None], across
    alone = card.without(~np.isin(np.arange(len(sources)), pair))
    together = alone.source_points(scores.reshape(-1, len(sources))).sum(axis=1)
    added = together.reshape(len(down), -1) - down_points[:, None] - across_points
    largest = np.abs(added).max() or 1.0
    rows = [
        Row([text, *(Cell(f"{points:+z.3f}", shade=-points / largest) for points in line)])
        for text, line in zip(_distinct_texts(down), added, strict=True)
    ]
    table = Table(["", *_distinct_texts(across)], rows, style="grid")
    return Figure(f"{sources[pair[0]]} (down) with {sources[pair[1]]} (across)", [table])


def _some(curve: PointsCurve) -> tuple[Floats, Floats]:
    """A few of its scores and then absence, with their points."""
    places = np.unique(np.linspace(0, len(curve.scores) - 1, _SCORES_OF_A_PAIR).round().astype(int))
    return np.append(curve.scores[places], np.nan), np.append(curve.points[places], curve.absent)


def _distinct_texts(scores: Floats) -> list[str]:
    """With four digits, or as many more as tell them apart."""
    for digits in range(4, 18):
        texts = ["absent" if np.isnan(score) else f"{score:z.{digits}g}" for score in scores]
        if len(set(texts)) == len(texts):
            break
    return texts
