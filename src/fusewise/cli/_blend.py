"""`fusewise blend`: from prediction files to a verdict and fused predictions."""

import sys
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.cli._check import OnFault, Trust, trust_of
from fusewise.cli._options import Running, Seed
from fusewise.cli._reading import EvidenceColumns, Top, Write
from fusewise.files.sources._options import ReadOptions
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._progress import progress

Words = Annotated[list[str] | None, Parameter(consume_multiple=True)]
Files = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


def blend(
    *,
    train: Files = None,
    labels: Path | None = None,
    test: Files = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    method: str | None = None,
    metric: str | None = None,
    monotone: bool = False,
    decreasing: Words = None,
    source_weights: Words = None,
    cutoff: str | None = None,
    compare: Words = None,
    no_verdict: bool = False,
    write: Write = None,
    top: Top = 0,
    evidence_columns: EvidenceColumns = False,
    on_fault: OnFault = "auto",
    trust: Trust = None,
    save: Path | None = None,
    report: Path | None = None,
    json: bool = False,
    seed: Seed = 0,
    reading: ReadOptions | None = None,
    running: Running | None = None,
) -> None:
    """Fuse prediction files, and say whether that beats the best single model.

    Parameters
    ----------
    train
        Out-of-fold predictions: a file for each model, or one wide file.
    labels
        The true labels, if they are not a column of the training files.
    test
        The same models' predictions for the rows to fuse.
    output
        Where to write the fused test rows: .csv, .tsv, .csv.gz, .parquet or .xlsx.
    method
        One of `fusewise methods`, or package.module:name. By default auto, or mean without
        training files.
    metric
        What to optimise and judge by: log_loss (the default), brier, roc_auc, average_precision,
        accuracy, balanced_accuracy, f1, mcc, map@K, accuracy@K, or package.module:name. For
        several labels also macro_f1 or micro_f1; for grades qwk or mae; for amounts rmse, mae, r2.
    monotone
        Guarantee that no better score can lower a result.
    decreasing
        Sources whose higher scores make the positive class less likely, such as a credit score.
    source_weights
        Your own weight for each source of a mean, as NAME=WEIGHT.
    cutoff
        Choose the threshold out of fold for one aim: recall=0.9, precision=0.6,
        false_positive_rate=0.05, or rate=0.1 for the share of rows to flag.
    compare
        Other methods to show beside it.
    no_verdict
        Fuse and write, but do not judge.
    save
        Where to write the model, for `apply` and `explain`.
    report
        Where to write the HTML report.
    json
        Print the outcome as one JSON object, and all else to standard error.
    """
    with progress("Starting"):
        from fusewise.files.tables._writing import print_table
        from fusewise.runtime._atomic import is_stream
        from fusewise.workflows._blend import blend as run

    prints_rows = not (train or output or save or json)
    is_taken = json or prints_rows or any(p and is_stream(p) for p in (output, save, report))
    log, running = sys.stderr if is_taken else sys.stdout, running or Running()
    result = run(
        train=train,
        labels=labels,
        test=test,
        output=output,
        method=method,
        metric=metric,
        monotone=monotone,
        decreasing=decreasing,
        source_weights=_weights(source_weights or []),
        cutoff=cutoff,
        compare=compare,
        no_verdict=no_verdict,
        write=write,
        top=top,
        evidence_columns=evidence_columns,
        on_fault=on_fault,
        trust=trust_of(trust),
        save=save,
        report=report,
        seed=seed,
        log=log,
        **vars(running),
        **vars(reading or ReadOptions()),
    )
    if result.table is not None and prints_rows:
        print_table(result.table)
        print(f"Wrote {len(result.table):,} rows to standard output.", file=log)
    elif result.table is not None and not (output or save):
        print("The fused test rows were not written; add -o fused.csv for that.", file=log)
    if json:
        print(dumps(result.to_dict(), allow_nan=False))


def _weights(pairs: list[str]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for pair in pairs:
        name, _, weight = pair.rpartition("=")
        with suppress(ValueError):
            if name and name not in weights:
                weights[name] = float(weight)
                continue
        raise InputError(
            f"--source-weights has {quoted([pair])}. Give each source once, as in xgb=3 net=1."
        )
    return weights
