"""Whether fusing helped, as a code and as one sentence."""

from fusewise.evaluation._comparison import Verdict
from fusewise.evaluation._standings import Standings
from fusewise.evaluation._words import BASELINE_PHRASES, METRIC_NAMES, decimals, printable

HEADLINES = {
    "fusion_helps": "Fusing helps",
    "no_clear_gain": "No clear gain from fusing",
    "single_is_better": "Better not to fuse",
}


def judge(
    table: Standings, name: str, metric: str, not_fused: str | None, too_few: str | None
) -> tuple[Verdict, str]:
    """`not_fused` says why no gain could be fusion's, `too_few` why no interval holds."""
    method, baseline = table.methods[name], table.baselines[table.baseline]
    # Recalibrating can hurt, and a gain over a baseline that it hurt is not fusion's.
    as_given_is_best = table.baselines["best-single"].gain.estimate > 0
    verdict: Verdict = "no_clear_gain"
    if too_few:
        ending = f"but {too_few}"
    elif method.gain.sign < 0:
        verdict, ending = "single_is_better", "a loss too large to put down to chance"
    elif not_fused:
        ending = f"and {not_fused}"
    elif method.gain.sign == 0:
        ending = "a difference that chance could explain"
    elif as_given_is_best and table.gains_over_best_source[name].sign <= 0:
        ending = "but the best source does about as well left as it is"
    else:
        verdict, ending = "fusion_helps", "a gain too large to put down to chance"
    places = decimals(method.gain)
    return verdict, (
        f"{HEADLINES[verdict]}: {METRIC_NAMES[metric]} is {method.score:.{places}f} with "
        f"{printable(method.name)} and {baseline.score:.{places}f} with "
        f"{BASELINE_PHRASES[baseline.name]}, {ending}."
    )
