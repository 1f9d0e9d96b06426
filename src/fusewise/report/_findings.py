"""What the subgroups show, in sentences."""

from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._subgroups import NONE_ABSENT, OTHERS
from fusewise.evaluation._validation import Breakdown, Subgroup
from fusewise.runtime._printable import counted, listed, printable

_MOST_SAID = 3


def miscalibrations(comparison: Comparison) -> list[str]:
    """A sentence for each of the subgroups whose probabilities are furthest off."""
    if (found := comparison.validation) is None:
        return []
    off = [
        (_place(breakdown, each), each)
        for breakdown in found.breakdowns
        for each in breakdown.subgroups
        if each.is_off and each.rows < found.overall.rows
    ]
    off.sort(key=lambda pair: -pair[1].rows * (pair[1].predicted - pair[1].observed.estimate) ** 2)
    if found.overall.is_off and found.breakdowns:  # then the subgroups would only repeat it
        off = [("Overall", found.overall)]
    lines = []
    for place, each in off[:_MOST_SAID]:
        seen, said = each.observed.estimate, each.predicted
        digits = 0 if abs(seen - said) >= 0.03 else 1 if abs(seen - said) >= 0.003 else 2
        outcome = (
            "get the right class" if found.positive is None else "are " + listed([found.positive])
        )
        lines.append(
            f"{place} ({counted(each.rows, 'row')}), {seen:.{digits}%} {outcome}, but "
            f"{printable(comparison.method)} predicts {said:.{digits}%}."
        )
    if len(off) > _MOST_SAID:
        lines.append(
            f"Probabilities are also off in {counted(len(off) - _MOST_SAID, 'more subgroup')}."
        )
    gaps = [each for own in found.breakdowns if own.kind == "absent" for each in own.subgroups]
    is_cause = any(each.is_off for each in gaps) and not found.overall.is_off
    if is_cause and found.positive is not None and comparison.method != "scorecard":
        lines.append('If an absence says something in itself, the method "scorecard" learns that.')
    return lines


def _place(breakdown: Breakdown, subgroup: Subgroup) -> str:
    name, title = printable(subgroup.name, 60), printable(breakdown.title, 40)
    if breakdown.kind == "period":
        return f"In the period {name}"
    if breakdown.kind == "column":
        return f"Where {title} is {'one of the rarer values' if name == OTHERS else name}"
    special = {NONE_ABSENT: "With no source absent", OTHERS: "With rarer patterns of absence"}
    return special.get(name, f"In rows that lack {name}")
