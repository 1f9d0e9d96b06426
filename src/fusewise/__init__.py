"""Fuse several classifiers' predictions into a better decision, and learn whether that helped."""

from typing import TYPE_CHECKING

from fusewise import released as released  # lets old pickles find their modules
from fusewise.runtime._lazy import loader

if TYPE_CHECKING:
    from fusewise.ensemble._classifier import FusionClassifier as FusionClassifier
    from fusewise.evaluation._comparison import Comparison as Comparison
    from fusewise.evaluation._ranks import rank_tests as rank_tests
    from fusewise.files.model._saving import load as load
    from fusewise.files.model._saving import save as save
    from fusewise.files.sources._predictions import read_predictions as read_predictions
    from fusewise.health._health import Health as Health
    from fusewise.learners._isotonic import IsotonicRegressor as IsotonicRegressor
    from fusewise.learners._monotone import MonotoneClassifier as MonotoneClassifier
    from fusewise.methods._combiner import Combiner as Combiner
    from fusewise.methods._explanation import Explanation as Explanation
    from fusewise.methods._model import Model as Model
    from fusewise.methods._model import Takes as Takes
    from fusewise.methods._table import register as register
    from fusewise.methods._watch import Watch as Watch
    from fusewise.methods.auto._estimator import AutoFusion as AutoFusion
    from fusewise.methods.consensus._estimator import ConsensusFusion as ConsensusFusion
    from fusewise.methods.evidence._estimator import EvidenceFusion as EvidenceFusion
    from fusewise.methods.monotone._estimator import MonotoneFusion as MonotoneFusion
    from fusewise.methods.pools._estimator import PoolFusion as PoolFusion
    from fusewise.methods.stacking._estimator import StackedFusion as StackedFusion
    from fusewise.methods.votes._estimator import VoteFusion as VoteFusion
    from fusewise.predictions._predictions import Predictions as Predictions
    from fusewise.predictions.votes._votes import Votes as Votes
    from fusewise.runtime._errors import FusewiseWarning as FusewiseWarning
    from fusewise.runtime._errors import InputError as InputError
    from fusewise.runtime._progress import show_progress as show_progress
    from fusewise.scoring._metric import Metric as Metric
    from fusewise.targets.amounts._estimator import RegressionFusion as RegressionFusion
    from fusewise.targets.grades._estimator import OrdinalFusion as OrdinalFusion
    from fusewise.targets.labels._estimator import MultiLabelFusion as MultiLabelFusion
    from fusewise.workflows._apply import apply as apply
    from fusewise.workflows._blend import BlendResult as BlendResult
    from fusewise.workflows._blend import blend as blend
    from fusewise.workflows._compare import compare as compare
    from fusewise.workflows._consensus import ConsensusResult as ConsensusResult
    from fusewise.workflows._consensus import consensus as consensus
    from fusewise.workflows._export import to_onnx as to_onnx
    from fusewise.workflows._export import to_sql as to_sql

__version__ = "0.2.0"

# Names load on first use, so that `fusewise --help` imports neither Numba nor scikit-learn.
_HOMES = {
    "AutoFusion": "methods.auto._estimator",
    "BlendResult": "workflows._blend",
    "Combiner": "methods._combiner",
    "Comparison": "evaluation._comparison",
    "ConsensusFusion": "methods.consensus._estimator",
    "ConsensusResult": "workflows._consensus",
    "EvidenceFusion": "methods.evidence._estimator",
    "Explanation": "methods._explanation",
    "FusewiseWarning": "runtime._errors",
    "FusionClassifier": "ensemble._classifier",
    "Health": "health._health",
    "InputError": "runtime._errors",
    "IsotonicRegressor": "learners._isotonic",
    "Metric": "scoring._metric",
    "Model": "methods._model",
    "MonotoneClassifier": "learners._monotone",
    "MonotoneFusion": "methods.monotone._estimator",
    "MultiLabelFusion": "targets.labels._estimator",
    "OrdinalFusion": "targets.grades._estimator",
    "PoolFusion": "methods.pools._estimator",
    "Predictions": "predictions._predictions",
    "RegressionFusion": "targets.amounts._estimator",
    "StackedFusion": "methods.stacking._estimator",
    "Takes": "methods._model",
    "VoteFusion": "methods.votes._estimator",
    "Votes": "predictions.votes._votes",
    "Watch": "methods._watch",
    "apply": "workflows._apply",
    "blend": "workflows._blend",
    "compare": "workflows._compare",
    "consensus": "workflows._consensus",
    "load": "files.model._saving",
    "rank_tests": "evaluation._ranks",
    "read_predictions": "files.sources._predictions",
    "register": "methods._table",
    "save": "files.model._saving",
    "show_progress": "runtime._progress",
    "to_onnx": "workflows._export",
    "to_sql": "workflows._export",
}
_PACKAGES = dict.fromkeys(("belief", "learners", "report"), "")

__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES | _PACKAGES)


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
