"""Time and peak memory of `fusewise apply`, beside Polars reading and writing the same amount.

Both run as commands of their own, so start-up counts. The last column takes off the time that each
needs for 100 rows. Input files are kept in the folder.
"""

import argparse
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

FUSEWISE = [sys.executable, "-c", "from fusewise.cli._app import main; raise SystemExit(main())"]
POLARS = """
import sys, polars as pl
kind, output, *inputs = sys.argv[1:]
frames = [getattr(pl, "read_" + kind)(path) for path in inputs]
getattr(frames[0][:, :2], "write_" + kind)(output)
"""
SOURCES = ["forest", "boosting", "knn", "svm", "network"]


def rows(start, count):
    rng = np.random.default_rng(start)
    y = rng.integers(0, 2, count)
    logits = (2 * y - 1 + rng.normal(size=count))[:, None] + rng.normal(size=(count, 5))
    frame = pl.DataFrame(1 / (1 + np.exp(-logits)), SOURCES, orient="row")
    ids = "row_" + pl.int_range(start, start + count).cast(pl.String)
    return frame.select(ids.alias("id"), pl.all(), target=y)


def measure(command, code=0):
    """Seconds, and peak resident megabytes."""
    # A child starts with its parent's peak, so a small process stands between.
    launcher = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "_, status, usage = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - start, usage.ru_maxrss); "
        f"sys.exit(os.waitstatus_to_exitcode(status) != {code})"
    )
    printed = subprocess.check_output([sys.executable, "-c", launcher, *map(str, command)])
    seconds, peak = map(float, printed.split())
    return seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def inputs(folder, n_rows, kind, layout):
    groups = {"wide": SOURCES} if layout == "wide" else {name: [name] for name in SOURCES}
    paths = [folder / str(n_rows) / f"{name}.{kind}" for name in groups]
    if not all(path.exists() for path in paths):
        frame = pl.concat(rows(n, min(10**6, n_rows - n)) for n in range(0, n_rows, 10**6))
        for path, columns in zip(paths, groups.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            getattr(frame.select("id", *columns), f"write_{kind}")(path)
    return paths


def main():
    import fusewise

    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="scratch folder; needs 4 GB")
    arguments.add_argument("--rows", type=int, default=10_000_000)
    arguments.add_argument("--formats", nargs="+", default=["parquet", "csv"])
    arguments.add_argument("--layouts", nargs="+", default=["wide", "five"])
    arguments.add_argument("--repeats", type=int, default=3)
    options = arguments.parse_args()
    model, train = options.folder / "model.json", rows(0, 5000)
    fusewise.save(fusewise.EvidenceFusion().fit(train[SOURCES], train["target"]), model)
    print("input         apply s    MB  Polars s    MB  ratio  past start-up")
    for kind, layout in product(options.formats, options.layouts):
        output, best = options.folder / f"fused.{kind}", {}
        for n_rows in (100, options.rows):
            paths = inputs(options.folder, n_rows, kind, layout)
            commands = (
                [*FUSEWISE, "apply", model, *paths, "-o", output],
                [sys.executable, "-c", POLARS, kind, output, *paths],
            )
            runs = np.array([[*map(measure, commands)] for _ in range(options.repeats)])
            best[n_rows], peaks = runs[..., 0].min(axis=0), runs[..., 1].max(axis=0)
        (ours, peer), work = best[options.rows], best[options.rows] - best[100]
        print(
            f"{kind:<8}{layout:<5}{ours:8.2f}{peaks[0]:6.0f}{peer:10.2f}{peaks[1]:6.0f}"
            f"{ours / peer:7.2f}{work[0] / work[1]:15.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
