"""What earlier releases stored, converted to today's forms. No other package knows of it.

A pickle names the module of each class. Importing this package lets the modules that are gone be
found, as stand-ins that hand out today's classes.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

_TREES = ("c45", "cart", "chaid", "quest", "tree")
_SUCCESSORS = {f"fusewise.learners._{name}": f"fusewise.learners.trees._{name}" for name in _TREES}


class _RetiredModules:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, cast(Any, self), is_package=True) if name in _SUCCESSORS else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = import_module(_SUCCESSORS[module.__name__])
        vars(module).update({k: v for k, v in vars(successor).items() if isinstance(v, type)})


sys.meta_path.append(_RetiredModules())
