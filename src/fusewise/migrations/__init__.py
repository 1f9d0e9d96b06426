"""What earlier releases stored, converted to today's forms. No other package knows the old ones.

A pickle names the module of each class. Importing this package lets the modules that are gone be
found, as stand-ins that hand out today's classes, or else plain holders of attributes.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any, cast

_TREES = ("c45", "cart", "chaid", "quest", "tree")
_SUCCESSORS = {
    **{f"learners._{name}": f"learners.trees._{name}" for name in _TREES},
    "combiners._auto": "methods.auto._estimator",
    "combiners._evidence": "methods.evidence._estimator",
    "combiners._monotone": "methods.monotone._estimator",
    "combiners._pool": "methods.pools._estimator",
    "combiners._stacked": "methods.stacking._estimator",
    "combiners._vote": "methods.votes._estimator",
    "decisions._cutoffs": "scoring._cutoffs",
    "decisions._thresholds": "scoring._thresholds",
    "methods._combiner": "core._combiner",
    "methods._fusion": "core._fusion",
    "methods._model": "core._model",
    "methods._watch": "serving._watch",
    "predictions._context": "data._context",
    "predictions._layout": "data._layout",
    "predictions._predictions": "data._predictions",
    "predictions._scales": "data._scales",
}
_HOLDERS = {
    "combiners": [],
    "decisions": [],
    "predictions": [],
    "combiners._evidence_discounted": ["Discounted"],
    "combiners._evidence_pipeline": ["Pipeline"],
    "combiners._monotone_blend": ["Blend"],
    "combiners._monotone_models": ["ExactModel", "IsotonicModel"],
    "combiners._monotone_reasons": ["Cases"],
    "combiners._stacking": ["Stack"],
    "combiners._tempered": ["Tempered"],
}
_RETIRED = {f"fusewise.{name}" for name in [*_SUCCESSORS, *_HOLDERS]}


class _RetiredModules:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, cast(Any, self), is_package=True) if name in _RETIRED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix("fusewise.")
        if name in _HOLDERS:
            vars(module).update(dict.fromkeys(_HOLDERS[name], SimpleNamespace))
        else:
            successor = vars(import_module(f"fusewise.{_SUCCESSORS[name]}"))
            vars(module).update({k: v for k, v in successor.items() if isinstance(v, type)})


# First, since an upgraded checkout may still have an empty folder by one of these names.
sys.meta_path.insert(0, _RetiredModules())
