"""`blend`: from prediction files to fused predictions, a model and a verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO

from fusewise.files._results import Write
from fusewise.files.sources._options import ReadOptions
from fusewise.files.tables._paths import PathLike, at_home
from fusewise.workflows._blending import Blend, BlendResult, Inputs
from fusewise.workflows._faults import OnFault
from fusewise.workflows._options import Fusing, Running, Verdict, Writing


def blend(
    *,
    train: Any = None,
    labels: Any = None,
    test: Any = None,
    output: PathLike | None = None,
    method: Any = None,
    metric: Any = None,
    monotone: bool = False,
    decreasing: str | Sequence[str] | None = None,
    source_weights: Any = None,
    max_sources: int | None = None,
    prior: Any = None,
    cutoff: Any = None,
    compare: Any = None,
    no_verdict: bool = False,
    write: Write | None = None,
    top: int = 0,
    evidence_columns: bool = False,
    on_fault: OnFault = "auto",
    trust: Any = False,
    oof: PathLike | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    resume: PathLike | None = None,
    log: TextIO | None = None,
    **reading: Any,
) -> BlendResult:
    """Fuse prediction files and say whether that helped, as `fusewise blend` does.

    The options are the command's, by the same names. The output and the model are written as soon
    as they are fitted, so an interrupted verdict loses neither. A `cutoff` waits for the folds.

    Parameters
    ----------
    train, test : path, pattern, pandas or Polars frame, or several of them
        Out-of-fold predictions, and the same models' predictions for the rows to fuse.
        A dict gives each frame a name, as a file has.
    labels : path, frame or Series, optional
        The true labels, if they are not a column of the training files.
    output, save, report : path, optional
        Where to write the fused test rows, the model and the HTML report.
    oof : path, optional
        Where to write the fusion's own out-of-fold predictions, as a source for another blend.
    method : str, combiner, function or classifier, optional
        By default "auto", or "mean" with `source_weights` or without training files.
    metric : str, function or Metric, optional
        By default "log_loss", or for the `task` "ordinal" "qwk", and for "regression" "rmse".
    decreasing : source name or several of them, optional
        The sources whose higher scores make the positive class less likely.
    source_weights : dict, optional
        Your own weight for each source, for "mean" or "rank".
    max_sources : int, optional
        Blend at most this many sources, chosen inside the folds. The model needs no others.
    prior : dict, optional
        The base rate in use, as for `set_prior`. The verdict is on the training rows as they are.
    cutoff : dict or str, optional
        An aim as for `set_cutoff`, such as `{"recall": 0.9}` or "recall=0.9", met out of fold.
    compare : list or dict, optional
        Other methods to show beside it; by default "mean" and "greedy". A model file among them is
        refitted on its sources in the same folds, and the gain over it is in `gains_over_saved`.
    on_fault : {"auto", "drop", "stop", "warn"}, default="auto"
        If a source has failed in the test rows, as for `apply`.
    trust : bool, source name or several of them, default=False
        Sources to use whatever the checks find; True for all.
    log : text stream, optional
        Where to say what the command says, such as `sys.stdout`.
    **reading
        The command's options for reading files, such as `task`, `target` and `group`.

    Returns
    -------
    BlendResult
        With `fusion`, `comparison` and `table`.
    """
    fusing = Fusing(
        method=method,
        metric=metric,
        monotone=monotone,
        decreasing=[decreasing] if isinstance(decreasing, str) else list(decreasing or ()),
        source_weights=source_weights,
        max_sources=max_sources,
        prior=prior,
        trust=trust,
        seed=seed,
    )
    writing = Writing(
        output=_path(output),
        write=write,
        top=top,
        evidence_columns=evidence_columns,
        on_fault=on_fault,
        oof=_path(oof),
        save=_path(save),
        report=_path(report),
    )
    return Blend(
        Inputs.of(train, labels, test),
        ReadOptions.of("blend", reading),
        fusing,
        Verdict(compare=compare, cutoff=cutoff, no_verdict=no_verdict),
        writing,
        Running(jobs=jobs, scheduler=scheduler, resume=_path(resume)),
        log,
    ).run()


def _path(path: PathLike | None) -> Path | None:
    return at_home(path) if path else None
