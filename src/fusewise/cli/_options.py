"""The options that the long commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from fusewise.scoring._metrics import METRICS

MetricName = Annotated[
    str,
    Parameter(help=f"What to optimise and judge by: {', '.join(METRICS)}, or package.module:name."),
]
Pool = Annotated[
    Literal["fast", "guz2011", "kuznetsov2017"], Parameter(help="The models to train.")
]
Seed = Annotated[
    int,
    Parameter(
        help="Fixes the folds and every other random choice.",
        validator=lambda _, seed: _check_seed(seed),
    ),
]


def _check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise ValueError("A seed is a whole number from 0 to 4294967295.")


@Parameter(name="*", group=Group("Long runs", sort_key=2))
@dataclass(frozen=True, kw_only=True)
class Running:
    """Where the work runs.

    Parameters
    ----------
    jobs
        Processes to use; -1 for every core.
    scheduler
        The address of a Dask scheduler to run on.
    resume
        A folder that keeps finished work, so that an interrupted run carries on.
    """

    jobs: int = 1
    scheduler: str | None = None
    resume: Path | None = None

    def options(self) -> dict[str, Any]:
        return {"n_jobs": self.jobs, "scheduler": self.scheduler, "resume": self.resume}
