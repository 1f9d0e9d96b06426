"""Imports run one way."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fusewise

SOURCE = Path(fusewise.__file__).parent
# Each package may import those before it.
ORDER = [
    "runtime", "belief", "order", "data", "scoring", "tasks", "health", "core", "methods",
    "migrations", "serving", "learners", "ensemble", "evaluation", "export", "files",
    "report", "papers", "workflows", "cli",
]  # fmt: skip
# A pickle has to be converted by the class that it names.
EXCEPTIONS = {
    ("core/_estimator.py", "migrations"),
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def displays_itself(path, name):
    """A result may import the report, though only when it is shown."""
    return name.startswith("fusewise.report.") and "\nfrom fusewise.report" not in path.read_text()


@pytest.mark.parametrize("package", [path.parent.name for path in SOURCE.glob("*/__init__.py")])
def test_a_package_imports_only_those_before_it(package):
    found = {
        (path.relative_to(SOURCE).as_posix(), name.split(".")[1])
        for path in (SOURCE / package).rglob("*.py")
        for name in imported(path)
        if name.startswith("fusewise.") and not displays_itself(path, name)
    }
    allowed = {*ORDER[: ORDER.index(package) + 1], "__version__"}
    assert {pair for pair in found if pair[1] not in allowed} <= EXCEPTIONS


def test_only_public_names_of_dependencies_are_imported():
    names = {name for path in SOURCE.rglob("*.py") for name in imported(path)}
    assert [name for name in names if "._" in name and not name.startswith("fusewise.")] == []


def test_every_public_name_loads():
    names = [getattr(fusewise, name).__name__.rpartition(".")[2] for name in fusewise.__all__]
    assert names == fusewise.__all__


def test_help_loads_neither_numba_nor_scikit_learn():
    script = (
        "import sys; from fusewise.cli._app import COMMANDS, main\n"
        "for command in ('--help', *COMMANDS): assert main([command, '--help']) == 0\n"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "--allow-absent" in done.stdout
