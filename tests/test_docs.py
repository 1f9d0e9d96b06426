"""The manual's examples run, and its links and its references are whole."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fusewise
from fusewise.cli._app import COMMANDS, main
from fusewise.core._table import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run[^\n]*-->\n+)?```(\w*)\n(.*?)```", re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def examples(page):
    """Each Python block, and each command of a shell block as a list of arguments."""
    for not_run, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" and not not_run:
            yield code
        elif language == "sh" and not not_run:
            lines = code.replace("\\\n", " ").splitlines()
            yield from (
                shlex.split(line, comments=True)[1:]
                for line in lines
                if line.startswith("fusewise ")
            )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "out"
    assert main(["demo", str(folder)]) == 0
    return folder


def test_the_demo_writes_a_report_with_its_verdict(demo):
    assert "Fusing helps" in (demo / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem
)
def test_examples_run(page, demo, tmp_path, monkeypatch, registry):
    shutil.copytree(demo, tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        if isinstance(example, str):
            exec(compile(example, page.name, "exec"), namespace)
        elif example != ["demo", "out"]:
            assert main(example) == 0, example


@each_page
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"`[^`\n]*`", "", text))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything(capsys):
    for command in COMMANDS:
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z][a-z-]+", capsys.readouterr().out))
    public = [
        name
        for part in (fusewise, fusewise.belief, fusewise.learners, fusewise.report)
        for name in part.__all__
    ]
    for page, names in (("commands", flags), ("api", public), ("choosing-a-method", METHODS)):
        text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
        assert [name for name in names if name not in text] == [], page


def test_a_method_is_one_file_and_one_line_and_a_metric_one_line(demo, tmp_path):
    """In a copy of the package, with the example of docs/extending.md as the file."""
    package = tmp_path / "fusewise"
    shutil.copytree(Path(fusewise.__file__).parent, package, ignore=shutil.ignore_patterns("*.nb?"))
    example = next(code for code in examples(ROOT / "docs/extending.md") if "ByAccuracy" in code)
    classes = example[: example.index("result =")]
    classes = classes.replace('@fusewise.register("by-accuracy")\nclass', "class")
    (package / "methods/_accurate.py").write_text(f"import numpy as np, fusewise\n{classes}")
    metric = 'Metric(lambda y, d: (y != d).mean(), name="errors", needs="labels", '
    metric += "greater_is_better=False),"
    for file, before, line in [
        (
            "core/_table.py",
            '"auto": _for_all(',
            '"by-accuracy": _for_classes("", "fusewise.methods._accurate:ByAccuracy"),',
        ),
        ("scoring/_metrics.py", "_on_labels(_mcc", metric),
    ]:
        text = (package / file).read_text(encoding="utf-8")
        (package / file).write_text(text.replace(before, line + before), encoding="utf-8")

    def run(*arguments):
        command = [sys.executable, "-m", "fusewise", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    options = [
        "--method",
        "by-accuracy",
        "--metric",
        "errors",
        "--save",
        "m.json",
        "-o",
        "a.csv",
        "--json",
    ]
    told = run("blend", "--train", demo / "oof_*", "--test", demo / "pred_*", *options).stdout
    assert (json.loads(told)["method"], json.loads(told)["metric"]) == ("by-accuracy", "errors")
    run("apply", "m.json", demo / "pred_*", "-o", "b.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
