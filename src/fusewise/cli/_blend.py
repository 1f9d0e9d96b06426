"""`fusewise blend`: from prediction files to a verdict and fused predictions."""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fusewise.cli._options import Metric, Running, Seed
from fusewise.cli._outputs import prepare_outputs
from fusewise.cli._reading import EvidenceColumns, TrainingReading, Write
from fusewise.runtime._errors import InputError
from fusewise.runtime._printable import printable

Files = Annotated[list[Path] | None, Parameter(consume_multiple=True)]


def blend(
    *,
    train: Files = None,
    labels: Path | None = None,
    test: Files = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    method: str | None = None,
    metric: Metric = "log_loss",
    monotone: bool = False,
    compare: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    write: Write = "probabilities",
    evidence_columns: EvidenceColumns = False,
    save: Path | None = None,
    report: Path | None = None,
    json: bool = False,
    seed: Seed = 0,
    reading: TrainingReading | None = None,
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
        One of `fusewise methods`. By default auto, or mean if there are no training files.
    monotone
        Guarantee that no better score can lower a result.
    compare
        Other methods to show beside it.
    save
        Where to write the model, for `apply` and `explain`.
    report
        Where to write the HTML report.
    json
        Print the outcome as one JSON object, and all else to standard error.
    """
    from rich.console import Console

    from fusewise.combiners._methods import make_combiner
    from fusewise.files._model import write_model
    from fusewise.files._results import check_evidence_columns, write_results
    from fusewise.files.sources._predictions import expand, read_blend_input
    from fusewise.files.tables._writing import atomic_write, check_table_name, is_stream
    from fusewise.report._terminal import print_comparison

    train, test = (expand(paths) if paths else [] for paths in (train, test))
    method = method or ("auto" if train else "mean")
    combiner = make_combiner(method, metric=metric, random_state=seed, monotone=monotone)
    for other in compare or ():
        make_combiner(other)
    check_evidence_columns(combiner, evidence_columns)
    _check_request(bool(train), bool(test), output, report or compare)
    if not train and not combiner._takes().unlabelled:
        raise InputError(
            f'The method "{method}" learns from labels. Give --train oof_*.csv, or a method that '
            "needs none, such as mean or rank."
        )
    check_table_name(output)
    prepare_outputs([output, save, report], [*train, labels, *test])
    prints_rows = not (train or output or save or json)
    is_taken = (
        json or prints_rows or any(path and is_stream(path) for path in (output, save, report))
    )
    told = sys.stderr if is_taken else sys.stdout

    def say(*lines: str) -> None:
        print(*map(printable, lines), sep="\n", file=told, flush=True)

    known, new = read_blend_input(train, labels, test, (reading or TrainingReading()).options())
    say(*(line for rows in (known, new) if rows for line in rows.lines), "")
    first: Any = known or new
    combiner.set_params(pos_label=first.format.positive).fit(
        first.predictions, first.labels, first.extras.get("weight"), first.extras.get("group")
    )
    if new:
        combiner._scores(new.predictions)  # refuse unusable test rows before the long part

    outcome: dict[str, Any] = {"verdict": None, "method": method}
    if known:
        settings = {"metric": metric, "monotone": monotone, "random_state": seed}
        settings |= {"details": report is not None, **(running or Running()).options()}
        comparison = _compared(known, method, compare, settings)
        print_comparison(comparison, Console(file=told))
        outcome = comparison.to_dict()
    else:
        say(f'Fused by "{method}". Without training files there is no verdict.')
    facts = _facts(combiner, len(first.predictions))
    say(*facts.pop("lines"))

    if new and (output or prints_rows):
        n_rows = write_results(combiner, new, output, write, evidence_columns)
        say(f"Wrote {n_rows:,} rows to {output or 'standard output'}.")
    elif new and not save:
        say("The fused test rows were not written; add -o fused.csv for that.")
    if save:
        write_model(combiner, save, first.format)
        say(f"Saved the model to {save}.")
    if report:
        from fusewise.report._html import to_html

        page = to_html(comparison)
        with atomic_write(report) as file:
            file.write(page.encode())
        say(f"Wrote the report to {report}.")
    if json:
        print(dumps(outcome | facts, allow_nan=False))


def _check_request(has_train: bool, has_test: bool, output: Path | None, judging: object) -> None:
    if not has_train and not has_test:
        raise InputError("There is no input. Give --train oof_*.csv, --test pred_*.csv, or both.")
    if output and not has_test:
        raise InputError("-o writes the fused test rows. Give their files with --test.")
    if judging and not has_train:
        raise InputError("--report and --compare need labelled rows. Give them with --train.")


def _compared(known: Any, method: str, others: list[str] | None, settings: dict[str, Any]) -> Any:
    from fusewise.evaluation._compare import compare

    return compare(
        known.predictions,
        known.labels,
        method=method,
        methods=list(dict.fromkeys([method, *(others or ["mean", "greedy"])])),
        groups=known.extras.get("group"),
        folds=known.extras.get("fold"),
        times=known.extras.get("time"),
        sample_weight=known.extras.get("weight"),
        pos_label=known.format.positive,
        **settings,
    )


def _facts(combiner: Any, n_rows: int) -> dict[str, Any]:
    """What the final fit has to say for itself, as JSON fields and as `lines` to print."""
    if hasattr(combiner, "chosen_"):
        chosen = {"chosen": combiner.chosen_, "threshold": combiner.threshold_}
        return {**chosen, "lines": [combiner.summary_]}
    if (threshold := getattr(combiner, "threshold_", None)) is not None:
        return {"threshold": threshold, "lines": [f"The tuned threshold is {threshold:.3g}."]}
    if hasattr(combiner, "n_errors_"):
        line = f"The exact fit makes {combiner.n_errors_:,} errors on {n_rows:,} training rows."
        return {"training_errors": combiner.n_errors_, "lines": [line]}
    return {"lines": []}
