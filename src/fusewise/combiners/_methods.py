"""The table of methods. A line here reaches the command, comparisons and the shared tests."""

from dataclasses import dataclass, field
from typing import Any

from fusewise.combiners._auto import AutoFusion
from fusewise.combiners._base import Combiner
from fusewise.combiners._evidence import EvidenceFusion
from fusewise.combiners._monotone import MonotoneFusion
from fusewise.combiners._pool import PoolFusion
from fusewise.combiners._stacked import StackedFusion
from fusewise.combiners._vote import VoteFusion
from fusewise.runtime._errors import InputError, check_choice

# The names under which model files store the estimators.
FAMILIES: dict[str, type[Combiner]] = {
    "auto": AutoFusion,
    "evidence": EvidenceFusion,
    "monotone": MonotoneFusion,
    "stacked": StackedFusion,
    "pool": PoolFusion,
    "vote": VoteFusion,
}


@dataclass(frozen=True)
class Method:
    """`monotone` says that no better score can lower the result."""

    family: type[Combiner]
    summary: str
    options: dict[str, Any] = field(default_factory=dict)
    monotone: bool = False


def _pool(rule: str, summary: str) -> tuple[str, Method]:
    return rule, Method(PoolFusion, summary, {"rule": rule})


def _vote(weighting: str, weight: str) -> tuple[str, Method]:
    summary = f"Each source votes for its best class, with {weight}."
    return f"{weighting}-vote", Method(VoteFusion, summary, {"weighting": weighting})


def _plain(rule: str, name: str) -> tuple[str, Method]:
    options = {"rule": rule, "reliability": "accuracy"}
    return f"plain-{rule}", Method(EvidenceFusion, f"{name}, discounted by accuracy.", options)


METHODS: dict[str, Method] = dict(
    [
        ("auto", Method(AutoFusion, "An average of the strong methods, tuned to the metric.")),
        ("evidence", Method(EvidenceFusion, "Dempster's rule, with shared evidence counted once.")),
        ("monotone", Method(MonotoneFusion, "No better score can lower it.", monotone=True)),
        (
            "monotone-exact",
            Method(
                MonotoneFusion,
                "The monotone rule with the fewest training errors.",
                {"fit_mode": "exact"},
                monotone=True,
            ),
        ),
        ("stacking", Method(StackedFusion, "Regularised logistic regression on log odds.")),
        (
            "recalibrated",
            Method(StackedFusion, "No fusion: the best source, recalibrated.", {"single": True}),
        ),
        _pool("greedy", "A weighted mean, found by ensemble selection."),
        _pool("best-single", "No fusion: the best source as it is."),
        _pool("mean", "The mean probability."),
        _pool("median", "The median probability."),
        _pool("max", "The highest probability of each class."),
        _pool("min", "The lowest probability of each class."),
        _pool("product", "The product of the probabilities."),
        _pool("rank", "The mean rank, for scores on any scale."),
        _vote("plurality", "equal weights"),
        _vote("accuracy", "its accuracy as weight"),
        _vote("rescaled", "its accuracy above chance as weight"),
        _vote("best-worst", "weights from 0 for the worst to 1 for the best"),
        _vote("quadratic-best-worst", "best-worst weights squared"),
        _vote("weighted-majority", "the log odds of its accuracy as weight"),
        _plain("dempster", "Dempster's rule"),
        _plain("yager", "Yager's rule"),
        _plain("conjunctive", "The conjunctive rule"),
        _plain("disjunctive", "The disjunctive rule"),
        _plain("dubois-prade", "The rule of Dubois and Prade"),
        _plain("pcr5", "Proportional conflict redistribution 5"),
        _plain("pcr6", "Proportional conflict redistribution 6"),
        _plain("murphy", "Murphy's average"),
        _plain("deng", "Deng's weighted average"),
        _plain("cautious", "Denoeux's cautious rule"),
    ]
)


def make_combiner(
    name: str,
    *,
    metric: str = "log_loss",
    random_state: Any = 0,
    pos_label: Any = None,
    monotone: bool = False,
) -> Combiner:
    """The method's estimator, with whichever of these settings it has."""
    check_choice("method", name, METHODS)
    method = METHODS[name]
    combiner = method.family(**method.options)
    own = combiner.get_params()
    if monotone and not method.monotone and "monotone" not in own:
        raise InputError(
            f'The method "{name}" makes no monotone guarantee. Use "auto", "monotone" or '
            '"monotone-exact" with it.'
        )
    settings = {
        "metric": metric,
        "random_state": random_state,
        "pos_label": pos_label,
        "monotone": monotone,
    }
    return combiner.set_params(**{key: value for key, value in settings.items() if key in own})
