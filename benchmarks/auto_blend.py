"""Time and peak memory of `fusewise blend` with its defaults, beside another release's."""

import argparse
from compileall import compile_dir
from pathlib import Path

import numpy as np
import polars as pl
from files_apply import FUSEWISE, measure
from scipy.special import softmax

import fusewise

SHAPES = {"rows": (250_000, 10, 2), "classes": (5000, 5, 10), "thousand": (5000, 3, 1000)}


def workload(n_rows, n_sources, n_classes, seed=0):
    """Sources that differ in skill and share half of their noise."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    logits = rng.normal(size=(n_rows, n_sources, n_classes))
    logits += rng.normal(size=(n_rows, 1, n_classes))
    logits[np.arange(n_rows), :, y] += np.linspace(1.2, 0.8, n_sources) * (
        1 + np.log(n_classes) / 2
    )
    return softmax(logits, axis=2), y


def write(folder, shape):
    """A training and a test file for each source."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, part in enumerate(["oof", "pred"]):
        scores, y = workload(*shape, seed)
        for source, own in enumerate(scores.swapaxes(0, 1)):
            table = {"id": np.arange(len(y)) + seed * len(y)} | ({} if seed else {"target": y})
            table |= (
                {"p": own[:, 1]}
                if shape[2] == 2
                else dict(zip(map(str, range(shape[2])), own.T, strict=True))
            )
            pl.DataFrame(table).write_csv(folder / f"{part}_m{source}.csv", float_precision=7)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="scratch folder")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--against", type=Path, help="the src folder of another release")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for source in filter(None, [Path(fusewise.__file__).parent, options.against]):
        compile_dir(source, quiet=1)  # as an installation does
    for name in options.only:
        folder = options.folder / name
        if not folder.exists():
            write(folder, SHAPES[name])
        files = ["--train", folder / "oof_*.csv", "--test", folder / "pred_*.csv"]
        blend = [*FUSEWISE, "blend", *files, "-o", folder / "fused.csv"]
        jobs = {"--no-verdict": [*blend, "--no-verdict"]}
        if name != "thousand":
            jobs["with the verdict"] = blend
            if options.against:
                jobs["the other release"] = ["env", f"PYTHONPATH={options.against}", *blend]
        for job, command in jobs.items():
            seconds, peak = min(measure(command) for _ in range(options.repeats))
            print(f"{SHAPES[name]!s:18}{job:18}{seconds:7.1f} s{peak:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
