"""`Choice`: the method that a blend was asked for, fitted and judged under the same settings."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fusewise.core._abilities import Evidential
from fusewise.core._estimator import FusionEstimator
from fusewise.core._fusion import lacking
from fusewise.core._rules import blaming, is_built_in, rule_name
from fusewise.core._table import method_names
from fusewise.evaluation._setup import Fitting, Judging, Rows, named_rules
from fusewise.files.model._saving import check_storable, load
from fusewise.files.sources._reading import FileSet
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.runtime._jobs import JobOptions
from fusewise.runtime._progress import progress
from fusewise.scoring._cutoffs import Cutoff
from fusewise.workflows import _compare
from fusewise.workflows._faults import OnFault, check_on_fault
from fusewise.workflows._options import Fusing

_USUAL_RIVALS = ("mean", "greedy")


@dataclass(frozen=True)
class Rivals:
    """What --compare names: methods, and saved models by the names of their files."""

    methods: dict[str, Any]
    saved: dict[str, FusionEstimator]

    @classmethod
    def of(cls, given: Any) -> Self:
        if isinstance(given, str | PathLike):
            given = [given]
        if not isinstance(given, Mapping):
            given = named_rules([str(rule) if _is_file(rule) else rule for rule in given or ()])
        methods, saved = {}, {}
        for name, rule in given.items():
            if not _is_file(rule):
                methods[name] = rule
                continue
            if name == rule and Path(name).name not in saved:  # reports show no folders
                name = Path(name).name
            saved[name] = load(rule)
            if not isinstance(saved[name], FusionEstimator):
                raise InputError(f"{rule} holds no fusion. Give a model from `blend --save`.")
        return cls(methods, saved)


def _is_file(rule: Any) -> bool:
    return isinstance(rule, PathLike) or (isinstance(rule, str) and rule.lower().endswith(".json"))


@dataclass(frozen=True)
class Choice:
    """`rules` are those to compare, its own first."""

    name: str
    combiner: Any
    rules: dict[str, Any]
    saved: dict[str, FusionEstimator]
    fitting: Fitting

    @classmethod
    def of(cls, method: Any, fitting: Fitting, fusing: Fusing, rivals: Rivals) -> Self:
        name, combiner = rule_name(method), fitting.make(method, fitting.monotone)
        is_turned = fitting.increasing is not True
        if is_turned and getattr(combiner, "increasing", None) != fitting.increasing:
            raise InputError(
                f'The method "{name}" takes no --decreasing. Use it with the method "scorecard", '
                '"monotone", "monotone-exact" or "auto", given by name.'
            )
        options = combiner.get_params(deep=False)
        if fusing.source_weights:
            if "weights" not in options:
                raise InputError(
                    f'The method "{name}" takes no --source-weights. Use "mean" or "rank".'
                )
            name, method = f"weighted-{name}", combiner.set_params(weights=fusing.source_weights)
        if fusing.max_sources is not None:
            if "max_sources" not in options:
                raise InputError(
                    f'The method "{name}" takes no --max-sources. Use "auto", "stacking" or a '
                    "monotone method."
                )
            method = combiner.set_params(max_sources=fusing.max_sources)
        usual = {each: each for each in _USUAL_RIVALS if each in method_names(fitting.task)}
        rules = {name: method}
        for key, rule in (rivals.methods or usual).items():
            fitting.make(rules.setdefault(key, rule), False)
        for key, model in rivals.saved.items():
            if model._task is not fitting.task:
                raise InputError(
                    f"{key} fuses {model._task.title}, but this blend fuses {fitting.task.title}. "
                    "Compare with a model of the same task."
                )
        return cls(name, combiner, rules, rivals.saved, fitting)

    def check(self, labelled: bool, evidence_columns: bool, on_fault: OnFault, saved: bool) -> None:
        """Refuse, before any work, what the method cannot do."""
        takes = self.combiner.takes()
        if evidence_columns and not hasattr(self.combiner, "predict_mass"):
            raise lacking(Evidential, "--evidence-columns", self.fitting.task)
        if not labelled and not takes.unlabelled:
            raise InputError(
                f'The method "{self.name}" learns from labels. Give --train oof_*.csv, or a method '
                "that needs none, such as mean or rank."
            )
        check_on_fault(on_fault, takes)
        if saved:
            check_storable(self.combiner)

    def check_sources(self, sources: tuple[str, ...]) -> None:
        falling = () if self.fitting.increasing is True else self.fitting.increasing
        for source in falling:
            check_choice("source in --decreasing,", source, sources)
        for name, model in self.saved.items():
            if missing := [source for source in model.sources_ if source not in sources]:
                raise InputError(
                    f"{name} fuses {quoted(missing)}, which the training files lack, so it cannot "
                    "be refitted. Add those sources, or set the two side by side on labelled rows "
                    "with `fusewise check --compare`."
                )

    def blamed(self) -> AbstractContextManager[None]:
        """A fault in the user's own code becomes a message that names it."""
        return nullcontext() if is_built_in(self.combiner) else blaming(f'The method "{self.name}"')

    def fitted(self, rows: FileSet, cutoff: Cutoff | None) -> Any:
        """With the threshold that the verdict judges, and the way that its files were read."""
        combiner, fitting = clone(self.combiner), self._for(rows)
        if combiner.pos_label is None and fitting.pos_label is not None:
            combiner.pos_label = fitting.pos_label
        if fitting.trust:
            combiner.trust = fitting.trust
        with progress("Fitting the fusion"):
            weight, groups = rows.extras.get("weight"), rows.extras.get("group")
            combiner._fit_for(rows.predictions, rows.labels, weight, groups, fitting.metric)
        fusion = combiner._fusion.with_cutoff(cutoff) if cutoff else combiner._fusion
        return combiner._adopt(replace(fusion, reading=rows.schema.stored(fusion.layout.sources)))

    def compared(
        self, rows: FileSet, alone: bool, judging: Judging, jobs: JobOptions
    ) -> _compare.Compared:
        given = Rows(
            scores=rows.predictions,
            y=rows.labels,
            groups=rows.extras.get("group"),
            folds=rows.extras.get("fold"),
            times=rows.extras.get("time"),
            sample_weight=rows.extras.get("weight"),
            by=rows.by,
        )
        methods = {self.name: self.rules[self.name]}
        if not alone:
            methods = self.rules | {name: _unfitted(model) for name, model in self.saved.items()}
        earlier = {name: model.sources_ for name, model in self.saved.items()}
        judging = replace(judging, method=self.name, methods=methods, earlier=earlier)
        return _compare.compare_rows(given, self._for(rows), judging, jobs)

    def _for(self, rows: FileSet) -> Fitting:
        """With the positive class that the files showed."""
        if "positive" not in self.fitting.task.features:
            return self.fitting
        return replace(self.fitting, pos_label=rows.schema.positive)


def _unfitted(model: FusionEstimator) -> FusionEstimator:
    """With its options, for just the sources that it kept."""
    again, layout = clone(model), model._fusion.layout
    if layout.offered and hasattr(again, "increasing"):
        falling = np.array(layout.sources)[~model._rises(layout)].tolist()
        again.increasing = dict.fromkeys(falling, False) or True
    return again
