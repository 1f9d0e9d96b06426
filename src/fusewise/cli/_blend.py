"""`fusewise blend`: from prediction files to a verdict and fused predictions."""

import sys
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fusewise.cli._options import trust_of
from fusewise.files.sources._options import ReadOptions
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._progress import progress
from fusewise.workflows._options import Fusing, Running, Verdict, Writing

Files = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


def blend(
    *,
    train: Files = None,
    labels: Path | None = None,
    test: Files = None,
    json: bool = False,
    fusing: Fusing | None = None,
    verdict: Verdict | None = None,
    writing: Writing | None = None,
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
    json
        Print the outcome as one JSON object, and all else to standard error.
    """
    with progress("Starting"):
        from fusewise.files.tables._writing import print_table
        from fusewise.workflows._blend import blend as run
        from fusewise.workflows._outputs import log_beside

    fusing, writing = fusing or Fusing(), writing or Writing()
    is_kept = writing.output or writing.save
    prints_rows = not (train or is_kept or json)
    log = sys.stderr if prints_rows else log_beside(*writing.paths, json=json)
    options: dict[str, Any] = {}
    for group in (fusing, verdict, writing, reading, running):
        options |= vars(group) if group else {}
    options |= {"trust": trust_of(fusing.trust), "source_weights": _weights(fusing.source_weights)}
    result = run(train=train, labels=labels, test=test, log=log, **options)
    if result.table is not None and prints_rows:
        print_table(result.table)
        print(f"Wrote {len(result.table):,} rows to standard output.", file=log)
    elif result.table is not None and not is_kept:
        print("The fused test rows were not written; add -o fused.csv for that.", file=log)
    if json:
        print(dumps(result.to_dict(), allow_nan=False))


def _weights(pairs: list[str] | None) -> dict[str, float]:
    weights: dict[str, float] = {}
    for pair in pairs or ():
        name, _, weight = pair.rpartition("=")
        with suppress(ValueError):
            if name and name not in weights:
                weights[name] = float(weight)
                continue
        raise InputError(
            f"--source-weights has {quoted([pair])}. Give each source once, as in xgb=3 net=1."
        )
    return weights
