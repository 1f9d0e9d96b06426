"""Time and peak memory of `fusewise blend` with its defaults, beside another release's."""

import argparse
from compileall import compile_dir
from pathlib import Path

import numpy as np
import polars as pl
from files_apply import FUSEWISE, measure
from scipy.special import expit, softmax

import fusewise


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


def near_identical(n_rows, n_sources, n_classes=2, seed=0):
    """A large competition: every model has the main signal, and its own mix of faint ones."""
    models, rng = np.random.default_rng(n_sources), np.random.default_rng(seed)
    worth, mixes = models.normal(size=30), models.normal(size=(30, n_sources))
    main, faint = 1.65 * rng.normal(size=n_rows) - 1, rng.normal(size=(n_rows, 30))
    y = 1 * (rng.random(n_rows) < expit(main + 0.03 * faint @ worth))
    logits = main[:, None] + faint @ (0.03 * mixes + 0.01 * worth[:, None])
    logits += rng.normal(size=logits.shape) * models.uniform(0.05, 0.2, n_sources)
    return expit(np.stack([-logits, logits], axis=2)), y


# The scores, their shape, and the metric.
JOBS = {
    "rows": (workload, (250_000, 10, 2), "log_loss"),
    "classes": (workload, (5000, 5, 10), "log_loss"),
    "sources": (near_identical, (300_000, 100, 2), "roc_auc"),
    "thousand": (workload, (5000, 3, 1000), "log_loss"),
}


def write(folder, make, shape):
    """A training and a test file for each source."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, part in enumerate(["oof", "pred"]):
        scores, y = make(*shape, seed)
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
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--against", type=Path, help="the src folder of another release")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for source in filter(None, [Path(fusewise.__file__).parent, options.against]):
        compile_dir(source, quiet=1)  # as an installation does
    for name in options.only:
        folder, (make, shape, metric) = options.folder / name, JOBS[name]
        if not folder.exists():
            write(folder, make, shape)
        files = ["--train", folder / "oof_*.csv", "--test", folder / "pred_*.csv"]
        blend = [*FUSEWISE, "blend", *files, "--metric", metric, "-o", folder / "fused.csv"]
        jobs = {"--no-verdict": [*blend, "--no-verdict"]}
        if name != "thousand":
            jobs["with the verdict"] = blend
            if options.against:
                jobs["the other release"] = ["env", f"PYTHONPATH={options.against}", *blend]
        # In turns, so that a slow spell of the machine meets them all.
        turns = [[measure(command) for command in jobs.values()] for _ in range(options.repeats)]
        for job, (seconds, peak) in zip(jobs, np.min(turns, axis=0), strict=True):
            print(f"{shape!s:18}{job:18}{seconds:7.1f} s{peak:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
