"""Whether fusing helped, and on what grounds."""

from typing import Literal

from fusewise.evaluation._comparison import Verdict
from fusewise.evaluation._standings import Standings

Grounds = Literal["too_few", "loss", "not_fused", "chance", "as_given", "gain"]


def judge(table: Standings, name: str, is_fused: bool, has_rows: bool) -> tuple[Verdict, Grounds]:
    """Unless `is_fused`, no gain could be fusion's; unless it `has_rows`, no interval holds."""
    sign = table.methods[name].gain.sign
    if not has_rows:
        return "no_clear_gain", "too_few"
    if sign < 0:
        return "single_is_better", "loss"
    if not is_fused:
        return "no_clear_gain", "not_fused"
    if sign == 0:
        return "no_clear_gain", "chance"
    # Recalibrating can hurt, and a gain over a baseline that it hurt is not fusion's.
    as_given_is_best = table.baselines["best-single"].gain.estimate > 0
    if as_given_is_best and table.gains_over_best_source[name].sign <= 0:
        return "no_clear_gain", "as_given"
    return "fusion_helps", "gain"
