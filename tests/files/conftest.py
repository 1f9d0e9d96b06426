import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import read_blend_input
from fusewise.files.tables._frames import inputs


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in an empty current folder. In text, a bar with spaces ends a line."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = (content.replace(" | ", "\n") + "\n").encode()
        if isinstance(content, dict):
            pl.DataFrame(content).write_csv(name)
        elif isinstance(content, list):
            Path(name).write_text("".join(json.dumps(record) + "\n" for record in content))
        elif isinstance(content, np.ndarray):
            np.save(name, content)
        else:
            Path(name).write_bytes(content)
        return name

    return write


@pytest.fixture
def blend():
    """Read training and test files as the command does."""

    def blend(train, test=(), labels=None, **options):
        train, test = (inputs(given) if given else [] for given in (train, test))
        return read_blend_input(train, labels, test, ReadOptions.of("blend", options))

    return blend


@pytest.fixture
def run(capsys):
    """Run the command; give its exit code and all that it printed."""
    from fusewise.cli._app import main

    def run(line):
        code = main(line.split())
        return code, "".join(capsys.readouterr())

    return run
