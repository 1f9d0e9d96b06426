"""The versions that `make test-floors` installs are the oldest that the package allows."""

import re
import tomllib
from pathlib import Path

from packaging.version import Version

ROOT = Path(__file__).parents[1]


def versions(lines, sign):
    found = (re.fullmatch(rf"([\w-]+)(?:\[.*\])?{sign}([\d.]+)", line) for line in lines)
    return {match[1]: Version(match[2]) for match in found if match}


def test_every_floor_is_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    required = [*project["dependencies"], *extras["dask"], *extras["export"], *extras["papers"]]
    floors = versions(required, ">=")
    assert len(floors) == len(required)
    assert versions((ROOT / "floors.txt").read_text().splitlines(), "==") == floors
