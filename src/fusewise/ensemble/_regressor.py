"""`FusionRegressor`: regressors in, one regressor out, with intervals."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from fusewise.core._rules import make_combiner
from fusewise.data._alignment import ScoredByIndex
from fusewise.ensemble._base import FusionEnsemble
from fusewise.ensemble._outputs import Truth, one_value_a_row, settled_truth
from fusewise.health._trust import Trust
from fusewise.runtime._arrays import Floats
from fusewise.runtime._public import public
from fusewise.tasks._amounts import Amounts
from fusewise.tasks._table import refused


@public()
class FusionRegressor(ScoredByIndex, RegressorMixin, FusionEnsemble):
    """Fit regressors, and fuse them by a combiner that learns from their out-of-fold predictions.

    It stands wherever `StackingRegressor` or `VotingRegressor` does, and gives intervals.

    Parameters
    ----------
    estimators : list of (name, estimator)
        The members. Wrap a fitted one in `FrozenEstimator`; it must not have seen these rows.
    combiner : str, RegressionFusion, function or regressor, default="auto"
        A method's name, an estimator such as `RegressionFusion(metric="mae")`, or your own rule.
    cv, n_jobs, random_state, keep_rows, trust
        As for `FusionClassifier`. A number of folds spreads low and high amounts evenly.

    Attributes
    ----------
    combiner_, estimators_, importance_, named_estimators_, oof_predictions_

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> model = FusionRegressor([("ridge", Ridge(0.1)), ("knn", KNeighborsRegressor(20))])
    >>> model.fit(X[3:], y[3:]).predict_interval(X[:3]).shape
    (3, 2)
    """

    _task = Amounts
    set_prior, set_cutoff = refused("prior", "set_prior"), refused("cutoff", "set_cutoff")
    predict_set = refused("sets", "predict_set")

    def __init__(
        self,
        estimators: Any,
        *,
        combiner: Any = "auto",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = 0,
        keep_rows: bool = False,
        trust: Trust = False,
    ) -> None:
        self.estimators = estimators
        self.combiner = combiner
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.keep_rows = keep_rows
        self.trust = trust

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Rows × (low, high), which hold the amount in the share `coverage` of rows, on average.

        They rest on the errors out of fold, or on those of `conformalize`.
        """
        scores = self.predict_members(X)
        return self.combiner_.predict_interval(scores, coverage)

    def conformalize(self, X: Any, y: Any) -> Self:
        """Calibrate `predict_interval` on rows that `fit` did not see, which makes it exact."""
        scores, y = self._held_out(X, "the intervals would cover less than they promise", y=y)
        self.combiner_.conformalize(scores, y)
        return self

    def _unfitted_combiner(self, y: Any = None) -> Any:
        return make_combiner(self.combiner, self._task, random_state=self.random_state)

    def _truth(self, y: Any, n_rows: int, combiner: Any) -> Truth:
        return settled_truth(self._task, one_value_a_row(y, "Fit a model for each target."), n_rows)
