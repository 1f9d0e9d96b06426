"""Time and peak memory of `fusewise blend` as the rows grow, of reading, and of a refusal."""

import argparse
import sys
from pathlib import Path

from files_apply import FUSEWISE, SOURCES, measure, rows

READ = """
import sys
from fusewise import read_predictions
read_predictions(sys.argv[2], like=read_predictions(sys.argv[1], return_labels=True)[0])
"""


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="scratch folder")
    arguments.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    arguments.add_argument("--methods", nargs="*", default=["evidence", "auto"])
    options = arguments.parse_args()
    print("     rows  job         seconds     MB")
    options.folder.mkdir(parents=True, exist_ok=True)
    (wide := options.folder / "wide.csv").write_text("id,p\n" + "1," * 1_499_999 + "1\n")
    seconds, peak = measure([*FUSEWISE, "blend", "--test", wide], code=2)
    print(f"{1:9,}  {'too wide':<10}{seconds:9.1f}{peak:7.0f}", flush=True)
    for n_rows in options.rows:
        folder = options.folder / f"blend-{n_rows}"
        folder.mkdir(parents=True, exist_ok=True)
        train, test = rows(0, n_rows), rows(n_rows, n_rows)
        for seed, name in enumerate(SOURCES):
            for frame, part in (
                (train[["id", "target", name]], "oof"),
                (test[["id", name]], "pred"),
            ):
                shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
                shuffled.write_csv(folder / f"{part}_{name}.csv")
        oof, pred = folder / "oof_*.csv", folder / "pred_*.csv"
        blend = [*FUSEWISE, "blend", "--train", oof, "--test", pred, "-o", folder / "fused.csv"]
        jobs = {"reading": [sys.executable, "-c", READ, oof, pred]}
        jobs |= {method: [*blend, "--method", method] for method in options.methods}
        for job, command in jobs.items():
            seconds, peak = measure(command)
            print(f"{n_rows:9,}  {job:<10}{seconds:9.1f}{peak:7.0f}", flush=True)


if __name__ == "__main__":
    main()
