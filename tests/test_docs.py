"""The manual's examples run, and its links and its references are whole."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import fusewise
from fusewise.cli._app import COMMANDS, main
from fusewise.methods._table import METHODS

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
