"""The sentences of a comparison, and the rows that its tables and plots share."""

from typing import NamedTuple

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._intervals import sign_among
from fusewise.evaluation._results import Region, Result, SourceAnalysis, Verdict
from fusewise.evaluation._verdict import Grounds
from fusewise.report._words import (
    BASELINE_PHRASES,
    HEADLINES,
    baseline_name,
    decimals,
    interval,
    metric_title,
    signed,
)
from fusewise.runtime._printable import counted, listed, printable

SOURCES_SHOWN = 12


class Entry(NamedTuple):
    """A result with the name that it is shown under, and its role: judged, baseline or other."""

    label: str
    result: Result
    role: str = "other"


def sections(comparison: Comparison) -> dict[str, list[Entry]]:
    """The rows of the table of gains under their headings, with the best of the sources."""
    sources = comparison.sources[:SOURCES_SHOWN]
    heading = "Sources"
    if len(sources) < len(comparison.sources):
        heading = f"Best {len(sources)} of {len(comparison.sources)} sources"
    return {
        "Fusion": [
            Entry(each.name, each, "judged" if each.name == comparison.method else "other")
            for each in comparison.methods
        ],
        "No fusion": [
            Entry(
                baseline_name(each.name, comparison.stand_ins),
                each,
                "baseline" if each.name == comparison.baseline else "other",
            )
            for each in comparison.baselines
        ],
        heading: [Entry(each.name, each) for each in sources],
    }


def sentence(
    verdict: Verdict,
    grounds: Grounds,
    method: Result,
    baseline: Result,
    metric: str,
    too_few: str,
) -> str:
    """The verdict in words."""
    ending = {
        "too_few": f"but {too_few}",
        "loss": "a loss too large to put down to chance",
        "uses_one": "and this method uses one source only",
        "one_source": "and there is only one source",
        "one_varies": "and only one source varies",
        "none_varies": "and no source varies",
        "all_same": "and the sources are copies of one another",
        "chance": "a difference that chance could explain",
        "as_given": "but the best source does about as well left as it is",
        "gain": "a gain too large to put down to chance",
    }[grounds]
    places = decimals(method.gain)
    return (
        f"{HEADLINES[verdict]}: {metric_title(metric)} is {method.score:.{places}f} with "
        f"{printable(method.name)} and {baseline.score:.{places}f} with "
        f"{BASELINE_PHRASES[baseline.name]}, {ending}."
    )


def setting(comparison: Comparison) -> str:
    better = "Higher" if comparison.greater_is_better else "Lower"
    return (
        f"{counted(comparison.rows, 'row')} in {comparison.folds}. "
        f"{better} {metric_title(comparison.metric)} is better; a positive gain is an improvement "
        f"on {BASELINE_PHRASES[comparison.baseline]}."
    )


def recalibration(comparison: Comparison) -> str:
    """What the best source gains with no fusion at all."""
    recalibrated, gain = comparison.baselines[1].score, comparison.recalibration_gain
    # Not the score of "best-single", in which other sources stand in for an absent one.
    before = recalibrated - (gain.estimate if comparison.greater_is_better else -gain.estimate)
    places = decimals(comparison.gain)
    remark = {1: "a clear gain", 0: "which is within noise", -1: "a clear loss"}
    source = "the best source, on its own," if comparison.stand_ins else "the best source"
    words = (
        f"Recalibration alone takes {source} from {before:z.{places}f} to "
        f"{recalibrated:.{places}f}, {remark[gain.sign]}."
    )
    if comparison.context_gain is None:
        return words
    return (
        f"{words} The context then takes a single source to "
        f"{comparison.baselines[2].score:.{places}f}, {remark[comparison.context_gain.sign]}."
    )


def against_saved(comparison: Comparison) -> list[str]:
    lines = []
    for name, gain in comparison.gains_over_saved.items():
        places = decimals(gain)
        outcome = {1: "better", 0: "not clearly different", -1: "worse"}[gain.sign]
        lines.append(
            f"Against {listed([name])}, refitted in the same folds, this blend is {outcome}: a "
            f"gain of {signed(gain.estimate, places)} (95% interval {interval(gain, places)})."
        )
    return lines


def region_name(region: Region) -> str:
    if region.span is not None:
        low, high = (f"{end:.6g}" for end in region.span)
        return low if low == high else f"{low} to {high}"
    return "other or missing" if region.category is None else region.category or "missing"


def where_best(comparison: Comparison) -> list[str]:
    """A sentence for each column of context."""
    lines, regions = [], comparison.regions or []
    for context in dict.fromkeys(region.context for region in regions):
        parts = [region for region in regions if region.context == context]
        leaders: dict[str, list[str]] = {}
        for region in (region for region in parts if region.lead.sign > 0):
            leaders.setdefault(region.source, []).append(region_name(region))
        found = [f"{listed([source])} for {listed(names, 4)}" for source, names in leaders.items()]
        told = f"the clearly best source is {'; '.join(found)}"
        if not found:
            told = "no source is clearly best"
        elif len({region.source for region in parts}) == 1:
            told = f"{listed([parts[0].source])} is best throughout"
        lines.append(f"By {listed([context])}, {told}.")
    return lines


def advice(analysis: SourceAnalysis) -> list[str]:
    """Which sources to keep, in a few sentences."""
    values, subset = analysis.sources, analysis.subset
    if len(subset) == len(values):
        lines = ["Keep every source: each smaller blend did worse."]
    else:
        together = "on its own it comes" if len(subset) == 1 else "together they come"
        whole = "both" if len(values) == 2 else f"all {len(values)}"
        lines = [f"Keep {listed(subset)}: {together} within noise of {whole} sources."]
    signs = {value.name: sign_among(value.loss_when_removed, len(values)) for value in values}
    if len(subset) > 1 and (needed := [name for name, sign in signs.items() if sign > 0]):
        which = "" if len(needed) == 1 else "any one of "
        lines.append(f"The blend is clearly worse without {which}{listed(needed)}.")
    if harmful := [name for name, sign in signs.items() if sign < 0]:
        which = "" if len(harmful) == 1 else "any one of "
        lines.append(f"The blend is clearly better without {which}{listed(harmful)}.")
    copies = [(value.name, value.duplicate_of) for value in values if value.duplicate_of]
    if len(copies) > 2:
        lines.append(f"{listed([name for name, _ in copies], 4)} nearly duplicate other sources.")
    else:
        lines += [f"{listed([name])} nearly duplicates {listed([of])}." for name, of in copies]
    return lines
