"""`blend`: from prediction files to fused predictions, a model and a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import polars as pl

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion, Title
from fusewise.core._rules import chosen_task
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._setup import Fitting, Judging
from fusewise.files._results import ResultFormat, Write, result_table
from fusewise.files.model._saving import save as save_model
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import FileSet, read_blend_input
from fusewise.files.tables._frames import inputs, one_input
from fusewise.files.tables._paths import PathLike, at_home
from fusewise.files.tables._writing import check_outputs, check_table_name, write_table
from fusewise.health._health import Health
from fusewise.health._trust import Trust
from fusewise.report._comparison import comparison_document, to_html
from fusewise.report._terminal import show
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._blocks import Paragraph
from fusewise.runtime._errors import InputError
from fusewise.runtime._jobs import JobOptions
from fusewise.runtime._progress import progress
from fusewise.scoring._cutoffs import one_aim
from fusewise.tasks._table import require_feature
from fusewise.workflows._check import checked
from fusewise.workflows._choice import Choice
from fusewise.workflows._faults import OnFault, remedy_for, trusted_sources
from fusewise.workflows._outputs import beyond_range_lines, teller


@dataclass(frozen=True)
class BlendResult:
    """What `blend` made.

    Attributes
    ----------
    fusion : fitted combiner
    comparison : Comparison or None
        The verdict; None without training files, or with `no_verdict`.
    table : Polars data frame or None
        The fused test rows, as `output` holds them.
    health : Health or None
        The check of the test rows against the training rows.
    """

    fusion: Combiner
    comparison: Comparison | None
    table: pl.DataFrame | None
    health: Health | None
    _facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """What `fusewise blend --json` prints."""
        verdict = self.comparison.to_dict() if self.comparison else {"verdict": None}
        return verdict | self._facts | ({"health": self.health.to_dict()} if self.health else {})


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
    source_weights: Mapping[str, float] | None = None,
    cutoff: str | Mapping[str, float] | None = None,
    compare: Sequence[Any] | Mapping[str, Any] | None = None,
    no_verdict: bool = False,
    write: Write | None = None,
    top: int = 0,
    evidence_columns: bool = False,
    on_fault: OnFault = "auto",
    trust: Trust = False,
    save: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    jobs: int | None = 1,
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
    method : str, combiner, function or classifier, optional
        By default "auto", or "mean" with `source_weights` or without training files.
    metric : str, function or Metric, optional
        By default "log_loss", or for the `task` "ordinal" "qwk", and for "regression" "rmse".
    decreasing : source name or several of them, optional
        The sources whose higher scores make the positive class less likely.
    source_weights : dict, optional
        Your own weight for each source, for "mean" or "rank".
    cutoff : dict or str, optional
        An aim as for `set_cutoff`, such as `{"recall": 0.9}` or "recall=0.9", met out of fold.
    compare : list or dict, optional
        Other methods to show beside it; by default "mean" and "greedy".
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
    options, say = ReadOptions.of("blend", reading), teller(log)
    train, test = _inputs(train, "train"), _inputs(test, "test")
    labels = None if labels is None else one_input(labels, "labels")
    output, save, report = (path and at_home(path) for path in (output, save, report))
    _check_files(
        {"--train": train, "--test": test, "--no-verdict": no_verdict, "-o": output},
        {"--report": report, "--compare": compare, "--by": options.by, "--cutoff": cutoff},
        on_fault,
    )
    method = ("auto" if train and not source_weights else "mean") if method is None else method

    falling = [decreasing] if isinstance(decreasing, str) else list(decreasing or ())

    def choice_for(options: ReadOptions) -> Choice:
        options.check()
        fitting = Fitting(
            task=options.kind,
            metric=metric,
            monotone=monotone,
            increasing=dict.fromkeys(falling, False) or True,
            grades=options.grades or None,
            random_state=seed,
            trust=trust,
        )
        if cutoff:
            require_feature(fitting.task, "cutoff", "--cutoff")
        choice = Choice.of(method, fitting, source_weights, compare)
        choice.check(bool(train), evidence_columns, on_fault, bool(save))
        return choice

    if task := chosen_task(options.task, metric, method):
        options = replace(options, task=task.name)  # type: ignore[arg-type]
    choice = choice_for(options)
    check_table_name(output)
    check_outputs([output, save, report], [*train, labels, *test, options.sample_submission])
    with progress("Reading the files"):
        any_scale = choice.combiner.takes().any_scale
        known, new = read_blend_input(train, labels, test, options, any_scale, falling)
    if known and known.schema.options.task != options.task:  # the labels can only be amounts
        choice = choice_for(known.schema.options)
    say(*(line for rows in (known, new) if rows for line in rows.lines), "")
    first: Any = known or new
    if new:
        form = ResultFormat.of(new.schema, write, evidence_columns, top=top)
    lacks_labels = new and form.write not in ("labels", "both")
    choice.check_sources(first.predictions.sources)
    running = JobOptions(n_jobs=jobs, scheduler=scheduler, resume=Path(resume) if resume else None)
    judging = Judging(cutoff=cutoff, details=bool(report))
    judge = partial(choice.compared, first, no_verdict, judging, running)

    comparison = None if cutoff is None else judge()
    with choice.blamed():
        fitted = choice.fitted(first, comparison.cutoff if comparison else None)
    account = [b for b in fitted._account(len(first.predictions)) if isinstance(b, Paragraph)]
    facts = {name: fact for paragraph in account for name, fact in paragraph.facts.items()}
    if known:
        say(*(paragraph.text for paragraph in account if paragraph.text))
    else:
        say(f'Fused by "{choice.name}". Without training files there is no verdict.')
    if fitted._fusion.cutoff:
        facts["cutoff"], is_unused = asdict(fitted.cutoff_), lacks_labels
        say(f"{fitted.cutoff_}{' For the decisions, add --write labels.' if is_unused else ''}")
    if lacks_labels and "grades" in choice.fitting.task.features:
        say("For the grades under the tuned cut points, add --write labels.")
    table = health = None
    if new:
        with choice.blamed():
            fusion = fitted._fusion
            if known:
                checker, sound = checked(fusion, [new.predictions]), trusted_sources(fusion, trust)
                remedy = remedy_for(checker, on_fault, sound)
                fusion, health = remedy.fusion, remedy.health
                remedy.tell(say)
            table = _fused(fusion, new, form, fitted._title)
        say(
            *beyond_range_lines(fusion, fusion.count_beyond_range(fusion.arranged(new.predictions)))
        )
    if save:
        save_model(fitted, save)
        say(f"Saved the model to {save}.")
    if output and table is not None:
        write_table(table, output)
        say(f"Wrote {len(table):,} rows to {output}.")

    comparison = (comparison or judge()) if known and not no_verdict else None
    if comparison:
        say("")
        show(comparison_document(comparison, said=[*fitted._said, str(fitted._fusion.cutoff)]), log)
    if comparison and report:
        paths = [each for each in (*train, labels, save) if isinstance(each, Path)]
        page = to_html(comparison, fusion=fitted, files=paths)
        with atomic_write(report) as file:
            file.write(page.encode())
        say(f"Wrote the report to {report}.")
    return BlendResult(fitted, comparison, table, health, {"method": choice.name, **facts})


def _inputs(given: Any, role: str) -> list[Any]:
    is_empty = given is None or (isinstance(given, str | list | tuple) and not given)
    return [] if is_empty else inputs(given, role)


def _check_files(given: dict[str, Any], judging: dict[str, Any], on_fault: OnFault) -> None:
    """Refuse options that lack their files. Those for `judging` need labelled rows."""
    if not given["--train"] and not given["--test"]:
        raise InputError("There is no input. Give --train oof_*.csv, --test pred_*.csv, or both.")
    if given["-o"] and not given["--test"]:
        raise InputError("-o writes the fused test rows. Give their files with --test.")
    if on_fault in ("drop", "stop") and not (given["--train"] and given["--test"]):
        raise InputError("--on-fault holds test files against training files. Give both.")
    for option in filter(judging.get, judging):
        if not given["--train"]:
            raise InputError(f"{option} needs labelled rows. Give them with --train.")
        if given["--no-verdict"] and option != "--cutoff":
            raise InputError(f"{option} shows the verdict. Leave out --no-verdict.")
    if judging["--cutoff"] is not None:
        one_aim(judging["--cutoff"])


def _fused(fusion: Fusion, rows: FileSet, form: ResultFormat, title: Title) -> pl.DataFrame:
    ids = rows.predictions.ids
    cells = None if ids is None else pl.Series(ids, dtype=pl.String)
    with progress("Fusing the test rows"):
        return result_table(fusion.answer(rows.predictions, title), cells, form)
