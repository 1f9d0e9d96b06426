"""`blend`: from prediction files to fused predictions, a model and a verdict."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, TextIO

import polars as pl
from rich.console import Console
from sklearn.base import clone

from fusewise.decisions._cutoffs import one_aim
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._setup import named_rules
from fusewise.files._results import ResultFormat, Write, check_evidence_columns, result_table
from fusewise.files.model._saving import check_storable
from fusewise.files.model._saving import save as save_model
from fusewise.files.sources._filesets import FileSet
from fusewise.files.sources._matching import stored_format
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._predictions import read_blend_input
from fusewise.files.tables._paths import PathLike, at_home, expand, one_file
from fusewise.files.tables._writing import atomic_write, check_table_name, write_table
from fusewise.health._health import Health
from fusewise.methods._combiner import Combiner
from fusewise.methods._fusion import Fusion, Title
from fusewise.methods._rules import as_it_answers, blaming, is_built_in, make_combiner, rule_name
from fusewise.report._terminal import print_comparison
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._progress import task
from fusewise.scoring._metrics import check_metric, get_metric
from fusewise.workflows import _compare
from fusewise.workflows._check import OnFault, check_on_fault, health_of, heeded
from fusewise.workflows._outputs import beyond_range_lines, prepare_outputs, read_options, teller

Paths = PathLike | Iterable[PathLike] | None

_READING = [each.name for each in fields(ReadOptions) if each.name != "any_scale"]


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
    train: Paths = None,
    labels: PathLike | None = None,
    test: Paths = None,
    output: PathLike | None = None,
    method: Any = None,
    metric: Any = "log_loss",
    monotone: bool = False,
    decreasing: str | Sequence[str] | None = None,
    source_weights: Mapping[str, float] | None = None,
    cutoff: str | Mapping[str, float] | None = None,
    compare: Sequence[Any] | Mapping[str, Any] | None = None,
    no_verdict: bool = False,
    write: Write = "probabilities",
    evidence_columns: bool = False,
    on_fault: OnFault = "warn",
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
    train, test : path, pattern or several of them
        Out-of-fold predictions, and the same models' predictions for the rows to fuse.
    labels : path, optional
        The true labels, if they are not a column of the training files.
    output, save, report : path, optional
        Where to write the fused test rows, the model and the HTML report.
    method : str, combiner, function or classifier, optional
        By default "auto", or "mean" with `source_weights` or without training files.
    metric : str, function or Metric, default="log_loss"
    decreasing : source name or several of them, optional
        The sources whose higher scores make the positive class less likely.
    source_weights : dict, optional
        Your own weight for each source, for "mean" or "rank".
    cutoff : dict or str, optional
        An aim as for `set_cutoff`, such as `{"recall": 0.9}` or "recall=0.9", met out of fold.
    compare : list or dict, optional
        Other methods to show beside it; by default "mean" and "greedy".
    on_fault : {"warn", "drop", "stop"}, default="warn"
        If a source has failed in the test rows: only warn, fuse them without it, or raise.
    log : text stream, optional
        Where to say what the command says, such as `sys.stdout`.
    **reading
        The command's options for reading files, such as `target`, `group` and `scale`.

    Returns
    -------
    BlendResult
        With `fusion`, `comparison` and `table`.
    """
    options, say = read_options("blend", reading, _READING), teller(log)
    train, test = (expand(paths) if paths else [] for paths in (train, test))
    labels = labels and one_file(labels)
    output, save, report = (path and at_home(path) for path in (output, save, report))
    if method is None:
        method = "auto" if train and not source_weights else "mean"
    falling = [decreasing] if isinstance(decreasing, str) else list(decreasing or ())
    increasing = dict.fromkeys(falling, False) or True
    settings = {"metric": metric, "random_state": seed, "increasing": increasing}
    name, combiner = _chosen(method, source_weights, monotone, settings)
    if falling and getattr(combiner, "increasing", None) != increasing:
        raise InputError(
            f'The method "{name}" takes no --decreasing. Use it with the method "scorecard", '
            '"monotone", "monotone-exact" or "auto", given by name.'
        )
    others = named_rules(compare or ["mean", "greedy"])
    check_metric(metric)
    for other in others.values():
        make_combiner(other)
    check_evidence_columns(hasattr(combiner, "predict_mass"), evidence_columns)
    _check_request(bool(train), bool(test), output, bool(report or compare), no_verdict)
    if options.by and no_verdict:
        raise InputError("--by shows the verdict's subgroups. Leave out --no-verdict.")
    if cutoff is not None and one_aim(cutoff) and not train:
        raise InputError("--cutoff is chosen on labelled rows. Give them with --train.")
    if not train and not combiner.takes().unlabelled:
        raise InputError(
            f'The method "{name}" learns from labels. Give --train oof_*.csv, or a method that '
            "needs none, such as mean or rank."
        )
    check_on_fault(on_fault, combiner.takes())
    if on_fault != "warn" and not (train and test):
        raise InputError("--on-fault holds test files against training files. Give both.")
    if save:
        check_storable(combiner)
    check_table_name(output)
    prepare_outputs([output, save, report], [*train, labels, *test, options.sample_submission])

    with task("Reading the files"):
        options = replace(options, any_scale=combiner.takes().any_scale)
        known, new = read_blend_input(train, labels, test, options)
    say(*(line for rows in (known, new) if rows for line in rows.lines), "")
    first: Any = known or new
    if new and new.submission:  # refuse one that cannot take the results before the long part
        new.submission.results(new.format.classes, new.format.positive, write)
    for source in falling:
        check_choice("source in --decreasing,", source, first.predictions.sources)
    settings |= {"n_jobs": jobs, "scheduler": scheduler, "resume": resume, "monotone": monotone}
    others = {key: rule for key, rule in others.items() if key != name and not no_verdict}
    rules = {name: combiner if source_weights else method, **others}
    judge = partial(_compared, first, rules, details=bool(report), cutoff=cutoff, **settings)
    comparison = judge() if cutoff is not None else None
    with nullcontext() if is_built_in(combiner) else blaming(f'The method "{name}"'):
        with _noting_warnings() as said:
            fitted = _fitted(combiner, first, metric)
        if comparison and comparison.cutoff:
            fitted._adopt(fitted._fusion.with_cutoff(comparison.cutoff))
        fusion, health = fitted._fusion, None
        if known and new:
            health = health_of(fusion, [new.predictions])
            fusion = heeded(fusion, health, on_fault, say)
        table = _fused(fusion, new, write, evidence_columns, fitted._title) if new else None
    facts, lines = fitted._facts(len(first.predictions))
    say(*lines if known else [f'Fused by "{name}". Without training files there is no verdict.'])
    if fitted.cutoff_:
        facts["cutoff"], is_unused = asdict(fitted.cutoff_), new and write != "labels"
        say(f"{fitted.cutoff_}{' For the decisions, add --write labels.' if is_unused else ''}")
    if new:
        say(
            *beyond_range_lines(fitted.sources_, fitted._fusion.count_beyond_range(new.predictions))
        )
    if save:
        save_model(fitted, save)
        say(f"Saved the model to {save}.")
    if output and table is not None:
        write_table(table, output)
        say(f"Wrote {len(table):,} rows to {output}.")

    comparison = (comparison or judge()) if known and not no_verdict else None
    if comparison:
        if log is not None:
            say("")
            print_comparison(comparison, Console(file=log), said)
        if report:
            _write_report(comparison, report, [*train, labels, save])
            say(f"Wrote the report to {report}.")
    return BlendResult(fitted, comparison, table, health, {"method": name, **facts})


def _chosen(
    method: Any, weights: Mapping[str, float] | None, monotone: bool, settings: dict[str, Any]
) -> tuple[str, Combiner]:
    name, combiner = rule_name(method), make_combiner(method, monotone=monotone, **settings)
    if not weights:
        return name, combiner
    if "weights" not in combiner.get_params(deep=False):
        raise InputError(f'The method "{name}" takes no --source-weights. Use "mean" or "rank".')
    return f"weighted-{name}", combiner.set_params(weights=weights)


def _check_request(
    has_train: bool, has_test: bool, output: object, judging: bool, no_verdict: bool
) -> None:
    if not has_train and not has_test:
        raise InputError("There is no input. Give --train oof_*.csv, --test pred_*.csv, or both.")
    if output and not has_test:
        raise InputError("-o writes the fused test rows. Give their files with --test.")
    if judging and not has_train:
        raise InputError("--report and --compare need labelled rows. Give them with --train.")
    if judging and no_verdict:
        raise InputError("--report and --compare show the verdict. Leave out --no-verdict.")


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """The warnings that are shown meanwhile, which the verdict then need not repeat."""
    said, show = [], warnings.showwarning

    def note(message: Warning | str, *place: Any) -> None:
        said.append(str(message))
        show(message, *place)

    warnings.showwarning = note  # type: ignore[assignment]
    try:
        yield said
    finally:
        warnings.showwarning = show


def _fitted(combiner: Combiner, rows: FileSet, metric: Any) -> Combiner:
    """With the threshold that the verdict will judge, and the way that its files were read."""
    combiner = as_it_answers(clone(combiner))
    if combiner.pos_label is None:
        combiner.pos_label = rows.format.positive
    judged_by = get_metric(metric, rows.predictions.shape[2])
    with task("Fitting the fusion"):
        weight, groups = rows.extras.get("weight"), rows.extras.get("group")
        combiner._fit_for(rows.predictions, rows.labels, weight, groups, judged_by)
    fusion = combiner._fusion
    return combiner._adopt(replace(fusion, reading=stored_format(rows.format, fusion.layout)))


def _fused(
    fusion: Fusion, rows: FileSet, write: Write, evidence_columns: bool, title: Title
) -> pl.DataFrame:
    ids = rows.predictions.ids
    form = ResultFormat(rows.id_name, rows.format.target, write, evidence_columns, rows.submission)
    cells = None if ids is None else pl.Series(ids, dtype=pl.String)
    with task("Fusing the test rows"):
        return result_table(fusion, rows.predictions, cells, form, title)


def _compared(known: FileSet, rules: dict[str, Any], **settings: Any) -> Comparison:
    return _compare.compare(
        known.predictions,
        known.labels,
        method=next(iter(rules)),
        methods=rules,
        groups=known.extras.get("group"),
        folds=known.extras.get("fold"),
        times=known.extras.get("time"),
        sample_weight=known.extras.get("weight"),
        by=known.by,
        pos_label=known.format.positive,
        **settings,
    )


def _write_report(comparison: Comparison, path: PathLike, files: list[Any]) -> None:
    from fusewise.report._html import to_html  # loads Matplotlib

    page = to_html(comparison, files=filter(None, files))
    with atomic_write(path) as file:
        file.write(page.encode())
