"""The options of `blend` in their groups. The command makes its flags and help from these.

From Python a field may also hold an object, such as an estimator where a name is declared.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

if TYPE_CHECKING:
    from fusewise.runtime._jobs import JobOptions


def _check_seed(_: Any, seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise ValueError("A seed is a whole number from 0 to 4294967295.")


Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Seed = Annotated[
    int, Parameter(help="Fixes the folds and every other random choice.", validator=_check_seed)
]
Trust = Annotated[
    Words, Parameter(help="Use these sources whatever the checks find; without names, all of them.")
]
Prior = Annotated[
    Words,
    Parameter(help="A base rate other than that of training, as CLASS=SHARE, such as bad=0.07."),
]
Write = Annotated[
    Literal["probabilities", "labels", "both", "intervals"] | None,
    Parameter(
        help="Write the probabilities (unless a sample submission holds labels), the decided "
        "labels, both under names of their own, or amounts with 90% intervals."
    ),
]
Top = Annotated[int, Parameter(help="Write this many of the most probable labels in one column.")]
EvidenceColumns = Annotated[
    bool,
    Parameter(help="Add ignorance, conflict, plausible classes and novelty (evidence models)."),
]
OnFault = Annotated[
    Literal["auto", "drop", "stop", "warn"],
    Parameter(
        help="If a source has failed: fuse without it if that is safe and else stop; fuse without "
        "it; write nothing; or use it all the same."
    ),
]


@Parameter(name="*", group=Group("Fusing", sort_key=0.1))
@dataclass(frozen=True, kw_only=True)
class Fusing:
    """What is fitted.

    Parameters
    ----------
    method
        One of `fusewise methods`, or package.module:name. By default auto, or mean without
        training files.
    metric
        What to optimise and judge by, such as log_loss (the default for classes), roc_auc, f1,
        qwk, rmse or pinball@0.9, or package.module:name. An unknown name lists them all.
    monotone
        Guarantee that no better score can lower a result.
    decreasing
        Sources whose higher scores make the positive class less likely, such as a credit score.
    source_weights
        Your own weight for each source of a mean, as NAME=WEIGHT.
    max_sources
        Blend at most this many sources. The model then needs no others.
    """

    method: str | None = None
    metric: str | None = None
    monotone: bool = False
    decreasing: Words = None
    source_weights: Words = None
    max_sources: int | None = None
    prior: Prior = None
    trust: Trust = None
    seed: Seed = 0


@Parameter(name="*", group=Group("The verdict", sort_key=0.2))
@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What the folds are asked.

    Parameters
    ----------
    compare
        Other methods to show beside it, or saved models such as yesterday.json.
    cutoff
        Choose the threshold out of fold for one aim: recall=0.9, precision=0.6,
        false_positive_rate=0.05, or rate=0.1 for the share of rows to flag.
    no_verdict
        Fuse and write, but do not judge.
    """

    compare: Words = None
    cutoff: str | None = None
    no_verdict: bool = False


@Parameter(name="*", group=Group("Writing", sort_key=0.3))
@dataclass(frozen=True, kw_only=True)
class Writing:
    """What is written, and where.

    Parameters
    ----------
    output
        Where to write the fused test rows: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    oof
        Where to write the fusion's own out-of-fold predictions, to be a source of another blend.
    save
        Where to write the model, for `apply` and `explain`.
    report
        Where to write the HTML report.
    """

    output: Annotated[Path | None, Parameter(alias="-o")] = None
    write: Write = None
    top: Top = 0
    evidence_columns: EvidenceColumns = False
    on_fault: OnFault = "auto"
    oof: Path | None = None
    save: Path | None = None
    report: Path | None = None

    @property
    def paths(self) -> list[Path | None]:
        return [self.output, self.oof, self.save, self.report]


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

    def options(self) -> "JobOptions":
        return {"n_jobs": self.jobs, "scheduler": self.scheduler, "resume": self.resume}
