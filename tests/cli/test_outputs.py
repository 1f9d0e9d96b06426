"""The commands where nothing but the output folder is writable."""

import os
import subprocess
import sys

import numpy as np
import polars as pl

ONLY_THE_OUTPUT_FOLDER = """
import sys, tempfile
from fusewise.cli._app import main

def gettempdir():
    if tempfile.tempdir is None:
        raise FileNotFoundError("No usable temporary directory found")
    return tempfile.tempdir

tempfile.tempdir, tempfile.gettempdir = None, gettempdir
sys.exit(main(sys.argv[1:]))
"""


def test_the_report_needs_no_home_and_no_temporary_folder(tmp_path):
    y = np.arange(60) % 2
    scores = (y[:, None] + 2 * np.random.default_rng(0).random((60, 2))) / 3
    train, out = tmp_path / "train.csv", tmp_path / "out"
    pl.DataFrame({"target": y, "a": scores[:, 0], "b": scores[:, 1]}).write_csv(train)
    out.mkdir()
    arguments = ["blend", "--train", train, "--method", "mean", "--report", out / "report.html"]
    subprocess.run(
        [sys.executable, "-c", ONLY_THE_OUTPUT_FOLDER, *arguments],
        env={**os.environ, "MPLCONFIGDIR": str(train / "not a folder")},
        check=True,
    )
    assert [path.name for path in out.iterdir()] == ["report.html"]
