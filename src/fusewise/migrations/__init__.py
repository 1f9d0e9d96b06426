"""What earlier releases stored, converted to today's forms. No other package knows the old ones.

Pickles of 0.1.0 and 0.2.0 name the module of each class. Importing this package lets those modules
that are gone be found. Later pickles name only public classes, so these tables will not grow.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, cast

from fusewise.migrations._holders import Holder, Subclassed, holder

_TREES = ("c45", "cart", "chaid", "quest", "tree")
# Modules whose classes live on elsewhere, under the same names.
_SUCCESSORS = {
    **{f"learners._{name}": f"learners.trees._{name}" for name in _TREES},
    "combiners._auto": "methods.auto._estimator",
    "combiners._evidence": "methods.evidence._estimator",
    "combiners._monotone": "methods.monotone._estimator",
    "combiners._pool": "methods.pools._estimator",
    "combiners._stacked": "methods.stacking._estimator",
    "combiners._vote": "methods.votes._estimator",
    "methods._combiner": "core._combiner",
    "methods._model": "core._model",
    "methods._watch": "serving._watch",
    "predictions._predictions": "data._predictions",
    "predictions.votes._votes": "data.votes._votes",
    "targets.amounts._estimator": "methods.amounts._estimator",
    "targets.grades._estimator": "methods.grades._estimator",
    "targets.labels._estimator": "methods.labels._estimator",
}
# What stands for a class or function that is not just a `Holder`, or where to find that.
_STAND_INS: dict[str, Any] = {
    "FunctionModel": holder("function"),
    "_Classified": holder("classifier"),
    "AmountModel": holder("targets.amounts"),
    "GradeModel": holder("targets.grades"),
    "LabelModel": holder("targets.labels"),
    "SubclassRule": Subclassed,
    "FunctionRule": "fusewise:RuleFusion",
    "ClassifierRule": "fusewise:RuleFusion",
}
_GONE = {
    "combiners._evidence_discounted": ["Discounted"],
    "combiners._evidence_pipeline": ["Pipeline"],
    "combiners._monotone_blend": ["Blend"],
    "combiners._monotone_models": ["ExactModel", "IsotonicModel"],
    "combiners._monotone_reasons": ["Cases"],
    "combiners._stacking": ["Stack"],
    "combiners._tempered": ["Tempered"],
    "decisions._cutoffs": ["Cutoff", "Proportion"],
    "decisions._thresholds": ["Cut"],
    "methods._combiner": ["FunctionModel"],
    "methods._fusion": ["Fusion"],
    "methods._rules": ["Asked", "ClassifierRule", "FunctionRule", "SubclassRule", "_Classified"],
    "predictions._context": ["ContextColumn"],
    "predictions._layout": ["Layout"],
    "predictions._scales": ["ScaleMap"],
    "targets._fusion": ["RuleFusion", "TargetFusion"],
    "targets._own_rule": ["_answers"],
    "targets.amounts._model": ["AmountModel"],
    "targets.amounts._target": ["Amounts"],
    "targets.grades._model": ["GradeModel", "GradePool"],
    "targets.grades._target": ["Grades"],
    "targets.labels._model": ["LabelModel"],
    "targets.labels._target": ["LabelSets"],
}
_PACKAGES = (
    "combiners decisions predictions predictions.votes targets targets.amounts targets.grades "
    "targets.labels"
)
_RETIRED = {f"fusewise.{name}" for name in [*_SUCCESSORS, *_GONE, *_PACKAGES.split()]}


class _RetiredModules:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, cast(Any, self), is_package=True) if name in _RETIRED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix("fusewise.")
        if name in _SUCCESSORS:
            successor = vars(import_module(f"fusewise.{_SUCCESSORS[name]}"))
            vars(module).update({k: v for k, v in successor.items() if isinstance(v, type)})
        for gone in _GONE.get(name, ()):
            stand_in = _STAND_INS.get(gone, Holder)
            vars(module)[gone] = resolve_name(stand_in) if isinstance(stand_in, str) else stand_in


# First, since an upgraded checkout may still have an empty folder by one of these names.
sys.meta_path.insert(0, _RetiredModules())
