from typing import NamedTuple

import pytest

from fusewise.cli._app import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        code = main([*line.split(), *map(str, more)])
        return Run(code, *capsys.readouterr())

    return call
