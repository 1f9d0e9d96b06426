"""`StackedFusion`: regularised stacking on log odds, and the recalibrated best source."""

from typing import Any, cast

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Takes
from fusewise.core._sample import Sample
from fusewise.health._trust import Trust
from fusewise.methods.stacking._fit import fit_best_alone, fit_stack
from fusewise.methods.stacking._model import Stack
from fusewise.runtime._public import public
from fusewise.scoring._metric import Metric
from fusewise.scoring._metrics import check_metric, get_metric


@public()
class StackedFusion(Combiner):
    """Logistic regression on the sources' log odds, with penalties that set themselves.

    Weights may be negative, so the result need not be monotone.

    Parameters
    ----------
    single : bool, default=False
        Do not fuse: recalibrate the source that is best once recalibrated. This is the baseline
        that a fusion has to beat. Rows from which that source is absent get the class prior.
    metric : str, function or Metric, default="log_loss"
        What the best source is chosen by. For a metric on labels, such as "f1", it is
        chosen by log loss, and the threshold of `predict` is tuned. The fit minimises log loss.
    pos_label : label, optional
        The class that a lone column scores; by default the second.
    max_sources : int, optional
        Fuse only this many, those that blend best. `sources_` names them, and no others are needed.
    trust : bool or names of sources, default=False
        Take these sources, or all, as they are: the audit neither repairs nor refuses them.

    Attributes
    ----------
    selected_ : array of int
        The positions in `sources_` of the sources in use.
    threshold_ : float or None
        The tuned threshold, for two classes.
    """

    def __init__(
        self,
        *,
        single: bool = False,
        metric: Any = "log_loss",
        pos_label: Any = None,
        max_sources: int | None = None,
        trust: Trust = False,
    ) -> None:
        self.single = single
        self.metric = metric
        self.pos_label = pos_label
        self.max_sources = max_sources
        self.trust = trust

    def takes(self) -> Takes:
        check_metric(self.metric)
        return Takes(absent=bool(self.single), partial=True)

    def learn(self, sample: Sample) -> Stack:
        if self.single:
            return fit_best_alone(sample, get_metric(self.metric, sample.n_classes))
        return fit_stack(sample)

    def _is_aimed(self) -> bool:
        return True

    def _cut_metric(self, n_classes: int) -> Metric:
        return get_metric(self.metric, n_classes)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        return {"selected_": cast(Stack, fusion.model).selected, "threshold_": fusion.cut.threshold}

    def _uses_one_source(self) -> bool:
        return bool(self.single)
