"""The options that only commands have, and several share."""

from typing import Annotated, Literal

from cyclopts import Parameter

from fusewise.scoring._metrics import METRICS

MetricName = Annotated[
    str,
    Parameter(help=f"What to optimise and judge by: {', '.join(METRICS)}, or package.module:name."),
]
Pool = Annotated[
    Literal["fast", "guz2011", "kuznetsov2017"], Parameter(help="The models to train.")
]


def trust_of(names: list[str] | None) -> bool | list[str]:
    """A bare --trust covers every source."""
    return False if names is None else names or True
