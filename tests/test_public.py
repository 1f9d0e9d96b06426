"""The examples of public classes, which doctest misses since they go by their public homes."""

import ast
import doctest
from importlib import import_module
from pathlib import Path

import pytest

import fusewise

SOURCE = Path(fusewise.__file__).parent


def moved_classes():
    for path in sorted(SOURCE.rglob("*.py")):
        module = ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts)
        for node in ast.parse(path.read_text(encoding="utf-8")).body:
            decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
            if any(each.startswith("public(") for each in decorators):
                yield pytest.param(module, node.name, id=node.name)


@pytest.mark.parametrize(("module", "name"), list(moved_classes()))
def test_a_class_is_at_its_home_and_its_examples_run(module, name):
    names = vars(import_module(module))
    assert getattr(import_module(names[name].__module__), name) is names[name]
    examples = doctest.DocTestParser().get_doctest(names[name].__doc__ or "", names, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
