"""`AutoFusion`: the default."""

from dataclasses import replace
from typing import Any, cast

from sklearn.utils.metaestimators import available_if

from fusewise.belief._intervals import Masses
from fusewise.core._combiner import Combiner
from fusewise.core._estimator import FusionEstimator
from fusewise.core._fusion import Fusion
from fusewise.core._model import Model, Takes
from fusewise.core._sample import Sample
from fusewise.data._context import ContextColumn
from fusewise.health._trust import Trust
from fusewise.methods.auto._fit import fit_auto
from fusewise.methods.auto._model import Average, Corrected, Part
from fusewise.runtime._blocks import Block, Paragraph
from fusewise.runtime._printable import listed
from fusewise.runtime._progress import progress
from fusewise.runtime._public import public
from fusewise.runtime._threads import one_blas_thread
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import check_metric, get_metric


@public()
class AutoFusion(Combiner):
    """The default: stacking, drawn towards a weighted mean where rows are few, and corrected.

    One correction is for sources that interact, and there is one for each column of
    `Predictions(context=)`. Each is kept only where the folds show a gain. Tempered evidence
    takes the place of stacking in the rows from which a source is absent.

    Parameters
    ----------
    metric : str, function or Metric, default="log_loss"
        "log_loss", "brier", "balanced_log_loss", "roc_auc", "average_precision", "ndcg@10",
        "accuracy", "balanced_accuracy", "f1" or "mcc". The last four tune the threshold.
    monotone : bool, default=False
        Keep the guarantee of `MonotoneFusion`, which is then the whole model.
    increasing : bool, list or dict, default=True
        The sources' directions, as for `MonotoneFusion`.
    cv : int, splitter or list of (train, test) rows, default=5
        The folds that weigh the parts, on at most 10,000 rows.
    random_state : int, default=0
    pos_label : label, optional
        The class that a lone column scores; by default the second.
    max_sources : int, optional
        Fuse only this many, those that blend best. `sources_` names them, and no others are needed.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.

    Attributes
    ----------
    chosen_ : dict
        The name and weight of each method in the average, heaviest first.
    interaction_ : bool
        Whether the average is corrected for sources that interact.
    context_ : tuple of str
        The columns of context that it is corrected for.
    summary_ : str
        The same in a sentence, with the threshold.
    threshold_ : float or None
        The tuned threshold, for two classes.
    """

    chosen_: dict[str, float]
    interaction_: bool
    context_: tuple[str, ...]
    summary_: str
    threshold_: float | None

    def __init__(
        self,
        *,
        metric: Any = "log_loss",
        monotone: bool = False,
        increasing: Any = True,
        cv: Any = 5,
        random_state: Any = 0,
        pos_label: Any = None,
        max_sources: int | None = None,
        trust: Trust = False,
    ) -> None:
        self.metric = metric
        self.monotone = monotone
        self.increasing = increasing
        self.cv = cv
        self.random_state = random_state
        self.pos_label = pos_label
        self.max_sources = max_sources
        self.trust = trust

    @available_if(lambda self: not self.monotone)
    def predict_mass(self, scores: Any) -> Masses:
        """The belief, plausibility, ignorance and conflict of the tempered evidence inside."""
        return self._answer(scores).masses()

    def takes(self) -> Takes:
        check_metric(self.metric)
        return self._monotone().takes() if self.monotone else Takes(absent=True, partial=True)

    def learn(self, sample: Sample) -> Model:
        with progress("Fitting the fusion"), one_blas_thread():
            if not self.monotone:
                return fit_auto(sample, self.cv, self.random_state)
            model = self._monotone().learn(sample)
        return Average((Part("monotone", 1.0, model),), sample.prior)

    def _fused(self, sample: Sample) -> Fusion:
        """Keeps no value of a column of context that is not used, which may be a person's id."""
        fusion = super()._fused(sample)
        used = {gate.name for gate in getattr(fusion.model, "gates", ())}
        columns = tuple(
            column if column.name in used else ContextColumn(column.name, categories=())
            for column in fusion.layout.context
        )
        layout = replace(fusion.layout, context=columns)
        return replace(fusion, task=replace(fusion.task, layout=layout))

    def _monotone(self) -> Any:
        from fusewise.methods.monotone._estimator import MonotoneFusion  # loads Numba

        return MonotoneFusion(random_state=self.random_state)

    def _takes_context(self) -> bool:
        return not self.monotone

    def _is_aimed(self) -> bool:
        return True

    def _cut_metric(self, n_classes: int) -> Metric:
        return get_metric(self.metric, n_classes)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        model, interaction, context = fusion.model, False, []
        if isinstance(model, Corrected):
            interaction = model.kernel is not None
            context = list(dict.fromkeys(gate.name for gate in model.gates))
            model = model.base
        chosen, threshold = cast(Average, model).chosen, fusion.cut.threshold
        summary = "Auto chose " + ", ".join(f"{w:.0%} {name}" for name, w in chosen.items())
        causes = ["interaction"] * interaction + ([listed(context)] if context else [])
        if causes:
            summary += f", corrected for {' and for '.join(causes)}"
        if threshold is not None and not fusion.cutoff:
            metric = self._cut_metric(2)  # a file keeps no metric that is a function
            summary += f", and a threshold of {threshold:.3g}"
            summary += f" for {metric.name}" * metric.on_labels
        if unused := [own.name for own in fusion.layout.context if own.name not in context]:
            summary += f". The folds showed no gain from {listed(unused)}"
        return {
            "chosen_": chosen,
            "interaction_": interaction,
            "context_": tuple(context),
            "threshold_": threshold,
            "summary_": f"{summary}.",
        }

    def _account(self, n_rows: int) -> list[Block]:
        facts: dict[str, Any] = {"chosen": self.chosen_, "threshold": self.threshold_}
        facts |= {"interaction": self.interaction_, "context": list(self.context_)}
        return [Paragraph(self.summary_, facts=facts), *FusionEstimator._account(self, n_rows)]
