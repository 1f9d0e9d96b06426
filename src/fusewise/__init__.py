"""Fuse several classifiers' predictions into a better decision, and learn whether that helped."""

from typing import TYPE_CHECKING

from fusewise import released as released  # lets old pickles find their modules
from fusewise.runtime._lazy import loader

if TYPE_CHECKING:
    from fusewise.combiners._auto import AutoFusion as AutoFusion
    from fusewise.combiners._evidence import EvidenceFusion as EvidenceFusion
    from fusewise.combiners._explanation import Explanation as Explanation
    from fusewise.combiners._monotone import MonotoneFusion as MonotoneFusion
    from fusewise.combiners._pool import PoolFusion as PoolFusion
    from fusewise.combiners._stacked import StackedFusion as StackedFusion
    from fusewise.combiners._vote import VoteFusion as VoteFusion
    from fusewise.ensemble._classifier import FusionClassifier as FusionClassifier
    from fusewise.evaluation._compare import compare as compare
    from fusewise.evaluation._comparison import Comparison as Comparison
    from fusewise.files._model import load as load
    from fusewise.files._model import save as save
    from fusewise.files.sources._predictions import read_predictions as read_predictions
    from fusewise.learners._isotonic import IsotonicRegressor as IsotonicRegressor
    from fusewise.learners._monotone import MonotoneClassifier as MonotoneClassifier
    from fusewise.predictions._predictions import Predictions as Predictions
    from fusewise.runtime._errors import FusewiseWarning as FusewiseWarning
    from fusewise.runtime._errors import InputError as InputError
    from fusewise.runtime._progress import show_progress as show_progress

__version__ = "0.2.0"

# Names load on first use, so that `fusewise --help` imports neither Numba nor scikit-learn.
_HOMES = {
    "AutoFusion": "combiners._auto",
    "Comparison": "evaluation._comparison",
    "EvidenceFusion": "combiners._evidence",
    "Explanation": "combiners._explanation",
    "FusewiseWarning": "runtime._errors",
    "FusionClassifier": "ensemble._classifier",
    "InputError": "runtime._errors",
    "IsotonicRegressor": "learners._isotonic",
    "MonotoneClassifier": "learners._monotone",
    "MonotoneFusion": "combiners._monotone",
    "PoolFusion": "combiners._pool",
    "Predictions": "predictions._predictions",
    "StackedFusion": "combiners._stacked",
    "VoteFusion": "combiners._vote",
    "compare": "evaluation._compare",
    "load": "files._model",
    "read_predictions": "files.sources._predictions",
    "save": "files._model",
    "show_progress": "runtime._progress",
}
_PACKAGES = dict.fromkeys(("belief", "learners", "report"), "")

__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES | _PACKAGES)


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
