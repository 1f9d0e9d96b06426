"""`Choice`: the method that a blend was asked for, fitted and judged under the same settings."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.base import clone

from fusewise.core._abilities import Evidential
from fusewise.core._fusion import lacking
from fusewise.core._rules import blaming, is_built_in, rule_name
from fusewise.core._table import method_names
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._setup import Fitting, Judging, Rows, named_rules
from fusewise.files.model._saving import check_storable
from fusewise.files.sources._reading import FileSet
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._jobs import JobOptions
from fusewise.runtime._progress import progress
from fusewise.scoring._cutoffs import Cutoff
from fusewise.workflows import _compare
from fusewise.workflows._faults import OnFault, check_on_fault

_USUAL_RIVALS = ("mean", "greedy")


@dataclass(frozen=True)
class Choice:
    """`rules` are those to compare, its own first."""

    name: str
    combiner: Any
    rules: dict[str, Any]
    fitting: Fitting

    @classmethod
    def of(
        cls, method: Any, fitting: Fitting, weights: Mapping[str, float] | None, others: Any
    ) -> Self:
        name, combiner = rule_name(method), fitting.make(method, fitting.monotone)
        is_turned = fitting.increasing is not True
        if is_turned and getattr(combiner, "increasing", None) != fitting.increasing:
            raise InputError(
                f'The method "{name}" takes no --decreasing. Use it with the method "scorecard", '
                '"monotone", "monotone-exact" or "auto", given by name.'
            )
        if weights and "weights" not in combiner.get_params(deep=False):
            raise InputError(
                f'The method "{name}" takes no --source-weights. Use "mean" or "rank".'
            )
        if weights:
            name, method = f"weighted-{name}", combiner.set_params(weights=weights)
        rules = {name: method}
        usual = [each for each in _USUAL_RIVALS if each in method_names(fitting.task)]
        for key, rule in named_rules(others or usual).items():
            fitting.make(rules.setdefault(key, rule), False)
        return cls(name, combiner, rules, fitting)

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
    ) -> Comparison:
        given = Rows(
            scores=rows.predictions,
            y=rows.labels,
            groups=rows.extras.get("group"),
            folds=rows.extras.get("fold"),
            times=rows.extras.get("time"),
            sample_weight=rows.extras.get("weight"),
            by=rows.by,
        )
        methods = {self.name: self.rules[self.name]} if alone else self.rules
        judging = replace(judging, method=self.name, methods=methods)
        return _compare.compare_rows(given, self._for(rows), judging, jobs)

    def _for(self, rows: FileSet) -> Fitting:
        """With the positive class that the files showed."""
        if "positive" not in self.fitting.task.features:
            return self.fitting
        return replace(self.fitting, pos_label=rows.schema.positive)
