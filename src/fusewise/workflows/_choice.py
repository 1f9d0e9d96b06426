"""`Choice`: the method that a blend was asked for, fitted and judged under the same settings."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.base import clone

from fusewise.core._combiner import Combiner
from fusewise.core._rules import as_it_answers, blaming, is_built_in, rule_name
from fusewise.evaluation._comparison import Comparison
from fusewise.evaluation._setup import named_rules
from fusewise.files._results import check_evidence_columns
from fusewise.files.model._saving import check_storable
from fusewise.files.sources._filesets import FileSet
from fusewise.files.sources._matching import stored_format
from fusewise.files.sources._options import ReadOptions
from fusewise.runtime._errors import InputError, check_choice, classes_only
from fusewise.runtime._progress import progress
from fusewise.scoring._cutoffs import Cutoff
from fusewise.scoring._metrics import get_metric
from fusewise.targets._rules import implied_task, make_for, metric_for
from fusewise.workflows import _compare
from fusewise.workflows._check import OnFault, check_on_fault


@dataclass(frozen=True)
class Choice:
    """`rules` are those to compare, its own first; `settings` go to each that is given by name."""

    name: str
    combiner: Combiner
    rules: dict[str, Any]
    settings: dict[str, Any]
    falling: list[str]

    @classmethod
    def of(
        cls,
        method: Any,
        metric: Any,
        seed: int,
        monotone: bool,
        decreasing: str | Sequence[str] | None,
        weights: Mapping[str, float] | None,
        others: Any,
        reading: ReadOptions,
    ) -> Self:
        task, grades = reading.task if reading.has_target else None, reading.grades or None
        metric = metric_for(task, metric)
        if task and (decreasing or weights):
            raise classes_only("--decreasing" if decreasing else "--source-weights", task)
        falling = [decreasing] if isinstance(decreasing, str) else list(decreasing or ())
        increasing = dict.fromkeys(falling, False) or True
        settings = {
            "metric": metric,
            "random_state": seed,
            "monotone": monotone,
            "increasing": increasing,
        }
        settings |= {"task": task, "grades": grades} if task else {}
        name, combiner = rule_name(method), make_for(method, **settings)
        if falling and getattr(combiner, "increasing", None) != increasing:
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
        for key, rule in named_rules(others or ["mean"] + ["greedy"] * (not task)).items():
            make_for(rules.setdefault(key, rule), task)
        return cls(name, combiner, rules, settings, falling)

    def check(self, labelled: bool, evidence_columns: bool, on_fault: OnFault, saved: bool) -> None:
        """Refuse, before any work, what the method cannot do."""
        takes = self.combiner.takes()
        if task := implied_task(None, self.combiner):
            if evidence_columns:
                raise classes_only("--evidence-columns", task)
            if not labelled:
                raise InputError(f"The task {task} needs training files. Give --train oof_*.csv.")
        check_evidence_columns(hasattr(self.combiner, "predict_mass"), evidence_columns)
        if not labelled and not takes.unlabelled:
            raise InputError(
                f'The method "{self.name}" learns from labels. Give --train oof_*.csv, or a method '
                "that needs none, such as mean or rank."
            )
        check_on_fault(on_fault, takes)
        if saved:
            check_storable(self.combiner)

    def check_sources(self, sources: Sequence[str]) -> None:
        for source in self.falling:
            check_choice("source in --decreasing,", source, sources)

    def blamed(self) -> AbstractContextManager[None]:
        """A fault in the user's own code becomes a message that names it."""
        return nullcontext() if is_built_in(self.combiner) else blaming(f'The method "{self.name}"')

    def fitted(self, rows: FileSet, cutoff: Cutoff | None) -> Combiner:
        """With the threshold that the verdict judges, and the way that its files were read."""
        combiner = as_it_answers(clone(self.combiner))
        if combiner.pos_label is None and not rows.format.task:
            combiner.pos_label = rows.format.positive
        metric = self.settings["metric"]
        judged_by = None if rows.format.task else get_metric(metric, rows.predictions.shape[2])
        with progress("Fitting the fusion"):
            weight, groups = rows.extras.get("weight"), rows.extras.get("group")
            combiner._fit_for(rows.predictions, rows.labels, weight, groups, judged_by)
        fusion = combiner._fusion.with_cutoff(cutoff) if cutoff else combiner._fusion
        return combiner._adopt(replace(fusion, reading=stored_format(rows.format, fusion.layout)))

    def compared(self, rows: FileSet, alone: bool, **options: Any) -> Comparison:
        return _compare.compare(
            rows.predictions,
            rows.labels,
            method=self.name,
            methods={self.name: self.rules[self.name]} if alone else self.rules,
            groups=rows.extras.get("group"),
            folds=rows.extras.get("fold"),
            times=rows.extras.get("time"),
            sample_weight=rows.extras.get("weight"),
            by=rows.by,
            pos_label=None if rows.format.task else rows.format.positive,
            **self.settings,
            **options,
        )
