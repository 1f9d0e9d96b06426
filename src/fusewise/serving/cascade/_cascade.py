"""`Cascade`: a fusion's decisions, from only as many sources as each row needs."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NoReturn, Self

import numpy as np

from fusewise.core._checking import known_truth
from fusewise.core._document import PICKLE_FORMAT
from fusewise.core._fields import plain
from fusewise.core._fusion import Fusion, fusion_of
from fusewise.data._alignment import aligned
from fusewise.data._context import as_context, coded_context
from fusewise.data._layout import as_predictions
from fusewise.runtime._arrays import Floats, Labels
from fusewise.runtime._blocks import Document
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.runtime._public import public
from fusewise.runtime._reported import Reported
from fusewise.scoring._weights import codes_of
from fusewise.serving.cascade._fit import fit_plan
from fusewise.serving.cascade._input import (
    Asker,
    checked_costs,
    checked_tolerance,
    recorded,
)
from fusewise.serving.cascade._plan import NO_PROBABILITIES, Hear, Plan, restored_plan, walk
from fusewise.serving.cascade._results import CascadeAudit, CascadeResult
from fusewise.serving.cascade._words import promise, shortfall
from fusewise.tasks._table import require_feature


@public()
class Cascade(Reported):
    """Ask a fusion's sources one after another, and stop once its decision is all but sure.

    It needs no labels. Print it for the order, the cost and the promise, which holds with 90%
    confidence on new rows like those of the fit. `to_html()` gives its report.

    Parameters
    ----------
    fusion : fitted Combiner
        Of classes or votes. The cascade follows its `predict` as it is at `fit`, cut-off and all.
    cost : dict or list
        What it costs to ask each source about one row, in any unit.
    tolerance : float, default=0.02
        The share of decisions that may differ from the fusion's.
    class_tolerance : float or None, default=0.1
        The same among the rows that the fusion gives any one class. None promises nothing of it.

    Attributes
    ----------
    order_ : tuple of str
        The sources as they are asked. One that the fusion ignores is never asked.
    reach_ : dict
        The share of rows that each is asked about.
    cost_ : float
        A row's mean cost, as a share of asking every source.
    promise_ : str

    Examples
    --------
    >>> from fusewise import PoolFusion
    >>> rng = np.random.default_rng(0)
    >>> small = rng.beta(0.2, 0.2, 2000)
    >>> scores = {"small": small, "large": (small + rng.uniform(size=2000)) / 2}
    >>> cascade = Cascade(PoolFusion().fit(scores), cost={"small": 1, "large": 20}).fit(scores)
    >>> cascade.order_, cascade.cost_ < 0.2
    (('small', 'large'), True)
    """

    _plan: Plan | None = None
    _combiner: Any = None  # the fusion as it was at the fit

    def __init__(
        self,
        fusion: Any,
        *,
        cost: Any,
        tolerance: float = 0.02,
        class_tolerance: float | None = 0.1,
    ) -> None:
        self.fusion = fusion
        self.cost = cost
        self.tolerance = tolerance
        self.class_tolerance = class_tolerance

    def fit(self, scores: Any, y: Any = None, *, groups: Any = None) -> Self:
        """Learn from every source's scores or votes on rows like those to come; 1,000 do well.

        Labels `y`, of some rows or all, change nothing but the report, which then has accuracies.
        Rows of one of the `groups` count as one.
        """
        self._fit(scores, y, groups)
        fusion, plan = self._fitted()
        if (line := shortfall(plan, fusion.layout.classes)) is not None:
            say(line)
        return self

    def run(
        self,
        ask: Mapping[str, Callable[[Any], Any]],
        items: Any,
        *,
        context: Any = None,
        audit: float = 0.0,
        random_state: Any = None,
    ) -> CascadeResult:
        """Decide the `items`, calling each source at most once, on those that still need it.

        Parameters
        ----------
        ask : dict
            From each source's name to a function from a batch of items to its scores or votes,
            as in the fit, with None or NaN where it has none. One that raises is passed over.
        items : list, array or data frame
        context : data frame or dict of columns, optional
            For a fusion that takes it.
        audit : float, default=0
            Put this random share of the rows to every source, to see whether the promise still
            holds. That adds to their cost, and changes no label.
        random_state : int, optional
            Fixes which rows those are.
        """
        fusion, plan = self._fitted()
        asker = Asker(fusion, plan, ask, items)
        if fusion.layout.context and context is None:
            names = quoted(column.name for column in fusion.layout.context)
            raise InputError(f"The fusion takes the context {names}. Give it as context=.")
        (context,) = aligned(items=items, context=context)
        coded = coded_context(as_context(context, len(asker)), fusion.layout.context, len(asker))
        result = self._decided(asker, coded, audit, random_state)
        if asker.errors and np.array_equal(result.asked, result.absent):
            name, error = next(iter(asker.errors.items()))
            raise InputError(
                f"No source answered, so nothing can be decided. {quoted([name])} raised {error!r}."
            ) from error
        for name, error in asker.errors.items():
            count = result.absent[:, result.sources.index(name)].sum()
            say(f"{quoted([name])} raised {error!r}, and was passed over in {count:,} row(s).")
        return result

    def replay(self, scores: Any, *, audit: float = 0.0, random_state: Any = None) -> CascadeResult:
        """What `run` would give, from recorded scores or votes. `audit=1` checks every row."""
        rows = recorded(self._fitted()[0], scores)
        return replace(self._decided(rows.hear, rows.context, audit, random_state), ids=rows.ids)

    def predict(self, scores: Any) -> Labels:
        """The labels of `replay`."""
        return self.replay(scores).labels

    def predict_proba(self, scores: Any) -> NoReturn:
        """Refused: a stage foretells the fusion's decision, and knows no class's probability."""
        raise InputError(f"{NO_PROBABILITIES} For those, give the fusion every source's scores.")

    @property
    def order_(self) -> tuple[str, ...]:
        fusion, plan = self._fitted()
        return tuple(fusion.layout.sources[source] for source in plan.stages.order)

    @property
    def reach_(self) -> dict[str, float]:
        return dict(zip(self.order_, self._fitted()[1].reach.tolist(), strict=True))

    @property
    def cost_(self) -> float:
        return self._fitted()[1].cost_share

    @property
    def promise_(self) -> str:
        fusion, plan = self._fitted()
        return promise(plan, fusion.layout.classes)

    def to_dict(self) -> dict[str, Any]:
        """The figures that it prints, as plain data."""
        from fusewise.report._cascade import cascade_figures

        fusion, plan = self._fitted()
        return cascade_figures(plan, fusion.layout)

    def __repr__(self) -> str:
        if self._plan is None:
            return f"Cascade({self.fusion!r}, cost={self.cost!r}, tolerance={self.tolerance!r})"
        return super().__repr__()

    def _repr_html_(self) -> Any:
        return None if self._plan is None else super()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        """The options, and the fit as plain data."""
        return {
            "_format": PICKLE_FORMAT,
            "fusion": self.fusion if self._plan is None else self._combiner,
            "cost": self.cost,
            "tolerance": self.tolerance,
            "class_tolerance": self.class_tolerance,
            "_plan": plain(self._plan, keeps_objects=True),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in state.items() if name[0] != "_"})
        if state["_plan"] is not None:
            self._combiner = copy.copy(self.fusion)
            self._plan = restored_plan(state["_plan"], self.fusion._fusion, for_pickle=True)

    @classmethod
    def _of(cls, combiner: Any, plan: Plan) -> Self:
        """The fitted cascade that a model file holds."""
        cost = dict(zip(combiner.sources_, plan.stages.costs.tolist(), strict=True))
        cascade = cls(
            combiner, cost=cost, tolerance=plan.tolerance, class_tolerance=plan.class_tolerance
        )
        cascade._combiner, cascade._plan = copy.copy(combiner), plan
        return cascade

    def _checked_options(self) -> tuple[Fusion, Floats, float, float | None]:
        fusion = fusion_of(self.fusion, "A cascade")
        require_feature(fusion.task, "cascade", "A cascade")
        costs = checked_costs(self.cost, fusion.layout)
        tolerance = checked_tolerance("tolerance", self.tolerance)
        by_class = self.class_tolerance
        by_class = None if by_class is None else checked_tolerance("class_tolerance", by_class)
        return fusion, costs, tolerance, by_class

    def _fit(self, scores: Any, y: Any, groups: Any) -> None:
        self._plan = None
        fusion, costs, tolerance, by_class = self._checked_options()
        rows = recorded(fusion, scores)
        if np.isnan(rows.scores).all():
            raise InputError("There are no scores to learn from. Give rows that every source saw.")
        (groups,) = aligned(scores=scores, groups=groups)
        groups = None if groups is None else codes_of("groups", groups, len(rows.scores))
        truth = np.full(len(rows.scores), -1)
        if y is not None:
            labelled, known = known_truth(fusion, scores, y, len(truth))
            truth[labelled] = known
        plan = fit_plan(fusion, rows, costs, tolerance, by_class, truth, groups)
        if rows.votes is not None:
            plan = replace(plan, hears_votes=True, abstain=rows.votes._abstain)
        if plan.accuracy is not None:
            given = as_predictions(scores) if rows.votes is None else rows.votes
            seen = self.fusion._was_fitted_on(given.take(np.flatnonzero(labelled)), known)
            plan = replace(plan, accuracy=replace(plan.accuracy, seen_in_fit=bool(seen)))
        elif y is not None:
            say("The labels are too few to measure accuracy, so the report leaves it out.")
        self._combiner, self._plan = copy.copy(self.fusion), plan

    def _fitted(self) -> tuple[Fusion, Plan]:
        if self._plan is None:
            raise _NotFittedError("This cascade is not fitted. Call fit(scores) first.")
        return self._combiner._fusion, self._plan

    def _decided(self, hear: Hear, context: Floats, audit: Any, random_state: Any) -> CascadeResult:
        if not (isinstance(audit, Real) and 0 <= float(audit) <= 1):
            raise InputError(f"audit is {audit!r}. Give a share of the rows, such as 0.02.")
        fusion, plan = self._fitted()
        classes, checked = fusion.layout.classes, None
        audited = np.random.default_rng(random_state).random(len(context)) < float(audit)
        walked = walk(plan, fusion, hear, context, audited=audited)
        if audit:
            theirs, ours = walked.fused[audited], walked.decided[audited]
            rows = np.bincount(theirs, minlength=len(classes))
            changed = np.bincount(theirs[theirs != ours], minlength=len(classes))
            checked = CascadeAudit(classes, rows, changed, plan.tolerance, plan.class_tolerance)
            if checked.holds is False:
                say("The cascade's promise no longer holds. Print the audit, and fit it again.")
        labels, cost = fusion.task.spelled(walked.decided), plan.stages.cost_of(walked.asked)
        return CascadeResult(
            labels, cost, fusion.layout.sources, walked.asked, walked.absent, checked
        )

    def _document(self) -> Document:
        from fusewise.report._cascade import cascade_document

        fusion, plan = self._fitted()
        return cascade_document(plan, fusion)


class _NotFittedError(InputError, AttributeError):
    """As in scikit-learn, so that `hasattr` of a fitted attribute is False before a fit."""
