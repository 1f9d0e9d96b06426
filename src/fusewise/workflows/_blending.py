"""The steps of `blend`: read, fit, fuse the test rows, write, and judge."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

import polars as pl

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._rules import chosen_task
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._outcomes import Outcomes
from fusewise.evaluation._setup import Fitting, Judging
from fusewise.files._out_of_fold import out_of_fold_table
from fusewise.files._results import ResultFormat, result_table
from fusewise.files.model._saving import save as save_model
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import FileSet, read_blend_input
from fusewise.files.tables._frames import inputs, one_input
from fusewise.files.tables._writing import check_outputs, check_table_name, write_table
from fusewise.health._health import Health
from fusewise.report._comparison import comparison_document, to_html
from fusewise.report._outcomes import holdout_line
from fusewise.report._terminal import show
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._blocks import Paragraph
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.scoring._cutoffs import one_aim
from fusewise.tasks._table import require_feature
from fusewise.tasks._task import Task
from fusewise.workflows._check import checked
from fusewise.workflows._choice import Choice, Rivals
from fusewise.workflows._compare import Compared
from fusewise.workflows._faults import remedy_for, trusted_sources
from fusewise.workflows._options import Fusing, Running, Verdict, Writing
from fusewise.workflows._outcomes import outcomes_in, were_trained_on
from fusewise.workflows._outputs import beyond_range_lines, line_printer, under_prior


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
    holdout : Outcomes or None
        How the test rows went, if their files have labels.
    """

    fusion: Combiner
    comparison: Comparison | None
    table: pl.DataFrame | None
    health: Health | None
    holdout: Outcomes | None
    _facts: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """What `fusewise blend --json` prints."""
        verdict = self.comparison.to_dict() if self.comparison else {"verdict": None}
        parts = {"health": self.health, "holdout": self.holdout}
        return (
            verdict | self._facts | {name: part.to_dict() for name, part in parts.items() if part}
        )


class Inputs(NamedTuple):
    """Files or frames."""

    train: list[Any]
    labels: Any
    test: list[Any]

    @classmethod
    def of(cls, train: Any, labels: Any, test: Any) -> Self:
        labels = None if labels is None else one_input(labels, "labels")
        return cls(_listed(train, "train"), labels, _listed(test, "test"))


def _listed(given: Any, role: str) -> list[Any]:
    is_empty = given is None or (isinstance(given, str | list | tuple) and not given)
    return [] if is_empty else inputs(given, role)


@dataclass(frozen=True)
class Blend:
    """One run of `blend`, a step at a time."""

    inputs: Inputs
    reading: ReadOptions
    fusing: Fusing
    verdict: Verdict
    writing: Writing
    running: Running
    log: TextIO | None

    def run(self) -> BlendResult:
        self._check_options()
        choice, known, new = self._read()
        form = new and self._form(new)
        compared = None
        if known and self.verdict.cutoff is not None:
            compared = self._cross_validate(choice, known)
        fitted, facts = self._fit(choice, known or new, compared)
        table = health = holdout = None
        if new and form:
            with choice.blamed():
                fusion, table, health = self._fuse(fitted, new, form)
        self._write(fitted, table)
        if new and new.late:
            holdout = self._holdout(fitted, fusion, new)
        del new  # the folds need the memory
        if known and not compared and (self.writing.oof or not self.verdict.no_verdict):
            compared = self._cross_validate(choice, known)
        if known and compared and self.writing.oof:
            self._write_out_of_fold(fitted, known, compared)
        comparison = compared.comparison if compared and not self.verdict.no_verdict else None
        if comparison:
            self._tell_verdict(comparison, fitted, holdout)
        elif holdout:
            self._say(holdout_line(holdout))
        facts = {"method": choice.name, **facts}
        return BlendResult(fitted, comparison, table, health, holdout, facts)

    def _say(self, *lines: str) -> None:
        line_printer(self.log)(*lines)

    def _check_options(self) -> None:
        """Refuse options that lack their files."""
        train, test, writing, verdict = (
            self.inputs.train,
            self.inputs.test,
            self.writing,
            self.verdict,
        )
        if not train and not test:
            raise InputError(
                "There is no input. Give --train oof_*.csv, --test pred_*.csv, or both."
            )
        if writing.output and not test:
            raise InputError("-o writes the fused test rows. Give their files with --test.")
        if writing.on_fault in ("drop", "stop") and not (train and test):
            raise InputError("--on-fault holds test files against training files. Give both.")
        shown = {"--report": writing.report, "--compare": verdict.compare, "--by": self.reading.by}
        unshown = {"--cutoff": verdict.cutoff, "--oof": writing.oof, "--prior": self.fusing.prior}
        for option, value in (shown | unshown).items():
            if value and not train:
                raise InputError(f"{option} needs labelled rows. Give them with --train.")
            if value and verdict.no_verdict and option in shown:
                raise InputError(f"{option} shows the verdict. Leave out --no-verdict.")
        if verdict.cutoff is not None:
            one_aim(verdict.cutoff)
        if verdict.cutoff is not None and self.fusing.prior is not None:
            raise InputError(
                "--cutoff is chosen at the base rate of training, which --prior leaves. In its "
                "place, give the rows a --weight that restores the true rate."
            )

    def _read(self) -> tuple[Choice, Any, Any]:
        """The method, and the training and test rows. All that can be is refused before reading."""
        (train, labels, test), fusing, reading = self.inputs, self.fusing, self.reading
        rivals = Rivals.of(self.verdict.compare)
        if task := chosen_task(reading.task, fusing.metric, fusing.method):
            reading = replace(reading, task=task.name)  # type: ignore[arg-type]
        choice = self._choice(reading, replace(rivals, saved={}))
        for path in (self.writing.output, self.writing.oof):
            check_table_name(path)
        check_outputs(self.writing.paths, [*train, labels, *test, reading.sample_submission])
        with progress("Reading the files"):
            any_scale, falling = choice.combiner.takes().any_scale, fusing.decreasing or ()
            known, new = read_blend_input(train, labels, test, reading, any_scale, falling)
        if known and task and self.reading.task is None:
            _refuse_plain_classes(task, known.labels, fusing.metric)
        first: Any = known or new
        choice = self._choice(first.schema.options if known else reading, rivals)  # with its task
        self._say(*(line for rows in (known, new) if rows for line in rows.lines), "")
        choice.check_sources(first.predictions.sources)
        return choice, known, new

    def _choice(self, reading: ReadOptions, rivals: Rivals) -> Choice:
        reading.check()
        fusing, writing, is_labelled = self.fusing, self.writing, bool(self.inputs.train)
        fitting = Fitting(
            task=reading.kind,
            metric=fusing.metric,
            monotone=fusing.monotone,
            increasing=dict.fromkeys(fusing.decreasing or (), False) or True,
            grades=reading.grades or None,
            random_state=fusing.seed,
            trust=fusing.trust or False,
        )
        if self.verdict.cutoff:
            require_feature(fitting.task, "cutoff", "--cutoff")
        usual = "auto" if is_labelled and not fusing.source_weights else "mean"
        choice = Choice.of(
            usual if fusing.method is None else fusing.method, fitting, fusing, rivals
        )
        choice.check(is_labelled, writing.evidence_columns, writing.on_fault, bool(writing.save))
        return choice

    def _form(self, new: FileSet) -> ResultFormat:
        writing = self.writing
        return ResultFormat.of(new.schema, writing.write, writing.evidence_columns, top=writing.top)

    def _cross_validate(self, choice: Choice, known: FileSet) -> Compared:
        judging = Judging(cutoff=self.verdict.cutoff, details=bool(self.writing.report))
        return choice.compared(known, self.verdict.no_verdict, judging, self.running.options())

    def _fit(
        self, choice: Choice, rows: FileSet, compared: Compared | None
    ) -> tuple[Any, dict[str, Any]]:
        """The estimator, and what is said of it as fields of the JSON."""
        with choice.blamed():
            fitted = choice.fitted(rows, compared.comparison.cutoff if compared else None)
        fitted._adopt(under_prior(fitted._fusion, self.fusing.prior, self._say))
        account = [b for b in fitted._account(len(rows.predictions)) if isinstance(b, Paragraph)]
        facts = {name: fact for paragraph in account for name, fact in paragraph.facts.items()}
        if self.inputs.train:
            self._say(*(paragraph.text for paragraph in account if paragraph.text))
        else:
            self._say(f'Fused by "{choice.name}". Without training files there is no verdict.')
        if cutoff := fitted._fusion.cutoff:
            facts["cutoff"] = asdict(cutoff)
            self._say(str(cutoff))
        return fitted, facts

    def _fuse(
        self, fitted: Any, new: FileSet, form: ResultFormat
    ) -> tuple[Fusion, pl.DataFrame, Health | None]:
        """The fusion without any source that has failed in the test rows, and those rows."""
        fusion, given, health = fitted._fusion, new.predictions, None
        if form.write not in ("labels", "both") and fusion.cutoff:
            self._say("For the decisions, add --write labels.")
        if form.write not in ("labels", "both") and "grades" in fusion.task.features:
            self._say("For the grades under the tuned cut points, add --write labels.")
        if self.inputs.train:
            sound = trusted_sources(fusion, self.fusing.trust)
            remedy = remedy_for(checked(fusion, [given]), self.writing.on_fault, sound)
            fusion, health = remedy.fusion, remedy.health
            remedy.tell(self._say)
        ids = None if given.ids is None else pl.Series(given.ids, dtype=pl.String)
        with progress("Fusing the test rows"):
            table = result_table(fusion.answer(given, fitted._title), ids, form)
        self._say(*beyond_range_lines(fusion, fusion.count_beyond_range(fusion.arranged(given))))
        return fusion, table, health

    def _holdout(self, fitted: Any, fusion: Fusion, new: FileSet) -> Outcomes | None:
        if were_trained_on(fitted, new):
            self._say("The test rows were trained on, so they are no holdout.")
            return None
        with progress("Judging the holdout"):
            return outcomes_in(fusion, new, self.fusing.metric)

    def _write(self, fitted: Any, table: pl.DataFrame | None) -> None:
        if path := self.writing.save:
            save_model(fitted, path)
            self._say(f"Saved the model to {path}.")
        if (path := self.writing.output) and table is not None:
            write_table(table, path)
            self._say(f"Wrote {len(table):,} rows to {path}.")

    def _write_out_of_fold(self, fitted: Any, known: FileSet, compared: Compared) -> None:
        answers, path = compared.answers, self.writing.oof
        assert path is not None
        values = answers.values if answers.proba is None else answers.proba
        table = out_of_fold_table(known, fitted._fusion.task, values, compared.rows)
        write_table(table, path)
        self._say(f"Wrote {len(compared.rows):,} out-of-fold predictions to {path}.")
        if untested := len(table) - len(compared.rows):
            self._say(f"No fold tests {untested:,} more rows. Blend that file with --allow-absent.")

    def _tell_verdict(self, comparison: Comparison, fitted: Any, holdout: Outcomes | None) -> None:
        self._say("")
        said = [*fitted._said, str(fitted._fusion.cutoff)]
        show(comparison_document(comparison, holdout=holdout, said=said), self.log)
        if path := self.writing.report:
            tested = self.inputs.test if holdout else []
            given = (*self.inputs.train, self.inputs.labels, *tested, self.writing.save)
            files = [each for each in given if isinstance(each, Path)]
            page = to_html(comparison, fusion=fitted, holdout=holdout, files=files)
            with atomic_write(path) as file:
                file.write(page.encode())
            self._say(f"Wrote the report to {path}.")


def _refuse_plain_classes(task: type[Task], truth: Any, metric: Any) -> None:
    """Competitions with one class a row name their metric macro F1 too."""
    if metric and task.has_chances and not task.has_rivals and (truth.sum(axis=1) == 1).all():
        raise InputError(
            "This metric is for several labels a row, but every row has exactly one. For classes, "
            "macro F1 is --metric f1, and micro F1 is --metric accuracy. If a new row may have "
            "several labels or none, pass --task multilabel."
        )
