"""`estimate` beside PPI++ and the gold alone.

    python benchmarks/estimate.py FOLDER [intervals equal speed] [--draws 150]

FOLDER holds the tables of `consensus.py`, and `scores/NAME.csv.gz` with the columns id, system,
prompt and gold (and opponent, for battles), and then one for each judge. Every row has gold.
"""

import argparse
import multiprocessing
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import fusewise
from fusewise.evaluation.estimate._systems import Rows, rows_of
from fusewise.files.votes._judged import read_judged
from fusewise.files.votes._roles import Naming
from fusewise.scoring._judges import looks_picked
from fusewise.scoring._means import FEWEST_GOLD, estimate_means

ITEMS, GOLD_SIZES = 1000, (20, 50, 200)
SCALES = {"lesion_asymmetry": (0, 2), "lesion_color": (1, 6), "pairs": (0, 1)}


def tables(folder):
    """Each task's name, its table with gold in every row, and the gold's scale."""
    for path in sorted(folder.glob("*.votes.csv.gz")):
        name, votes = path.name.split(".")[0], pl.read_csv(path, infer_schema=False)
        gold = pl.read_csv(folder / f"{name}.gold.csv.gz", infer_schema=False)
        is_commonest = (pl.col("label") == gold["label"].mode().min()).cast(pl.Int8)
        gold = gold.select("id", gold=is_commonest)
        yield name, votes.with_columns(is_commonest).join(gold, on="id"), (0, 1)
    for path in sorted(folder.glob("scores/*.csv.gz")):
        name, table = path.name.split(".")[0], pl.read_csv(path, infer_schema_length=None)
        if name.startswith("pairs"):
            yield name, table.drop("prompt"), SCALES["pairs"]
        else:
            yield name, table, SCALES.get(name, (1, 5))
        if name.startswith("summeval"):
            yield f"{name} ≥ 4", table.with_columns(gold=pl.col("gold") >= 4), (0, 1)


def tasks(folder):
    """The judges' features need no gold, so they are made once for each table."""
    for name, table, scale in tables(folder):
        judged = read_judged(table, [], Naming(), question=None, positive=None, scale=scale).judged
        total, count = np.zeros((2, len(judged.gold)))
        for judge in judged.judges.values():
            total[judge.rows] += judge.values
            count[judge.rows] += 1
        mean = np.where(count > 0, total, total.sum() / count.sum()) / np.maximum(count, 1)
        if name.endswith("≥ 4"):
            scale = (1, 5)
        mean = (mean - scale[0]) / (scale[1] - scale[0])
        yield name, rows_of(judged), mean if judged.opponent is None else np.r_[mean, 1 - mean]


def draw(rows, n_gold, random, is_paired):
    """The rows of items drawn with replacement, about 1,000 a system, and what is left of them."""
    by_item = np.argsort(rows.item, kind="stable").reshape(rows.item.max() + 1, -1)
    rounds = (rows.system.max() + 1) / by_item.shape[1]  # a battle serves only two systems
    chosen = by_item[random.integers(len(by_item), size=round(ITEMS * rounds))]
    has_gold = np.broadcast_to(np.arange(len(chosen))[:, None] < n_gold * rounds, chosen.shape)
    if not is_paired and rounds == 1:
        has_gold = random.permuted(has_gold, axis=0)
    item = np.repeat(np.arange(len(chosen)), chosen.shape[1])
    chosen, has_gold = chosen.ravel(), has_gold.ravel()
    enough = np.bincount(rows.system[chosen], has_gold) >= FEWEST_GOLD
    kept = enough[rows.system[chosen]]
    chosen, system = chosen[kept], (np.cumsum(enough) - 1)[rows.system[chosen[kept]]]
    gold = np.where(has_gold[kept], rows.gold[chosen], np.nan)
    return chosen, np.flatnonzero(enough), Rows(rows.features[chosen], gold, system, item[kept])


def ppi_interval(sample, mean):
    from ppi_py import ppi_mean_ci

    ends = []
    for system in range(sample.system.max() + 1):
        gold, guess = sample.gold[sample.system == system], mean[sample.system == system]
        known = ~np.isnan(gold)
        ends.append(np.ravel(ppi_mean_ci(gold[known], guess[known], guess[~known], alpha=0.05)))
    return np.transpose(ends)


def intervals(folder, draws):
    found, random = {}, np.random.default_rng(0)
    for name, rows, mean in tasks(folder):
        truths, figures = np.bincount(rows.system, rows.gold) / np.bincount(rows.system), []
        for n_gold in GOLD_SIZES:
            for number in range(draws if len(truths) == 1 else draws // 5):
                chosen, systems, sample = draw(rows, n_gold, random, is_paired=number % 2)
                truth, means = truths[systems], estimate_means(*sample)
                alone = estimate_means(sample.features[:, :0], *sample[1:]).interval(0.95)
                row = []
                for low, high in (means.interval(0.95), ppi_interval(sample, mean[chosen])):
                    row += [np.mean(high - low) / np.mean(np.diff(alone, axis=0))]
                    row += [np.mean((low <= truth) & (truth <= high))]
                error, n_pairs = means.estimate - truth, len(truth) * (len(truth) - 1) / 2
                misses = np.sum(error[:, None] - error > means.lower_reach(0.95) + 1e-12)
                refused = looks_picked(sample.features, ~np.isnan(sample.gold), *sample[2:])
                figures.append([*row, 1 - misses / n_pairs if n_pairs else np.nan, refused])
        found[name] = np.mean(figures, axis=0)
    columns = ["width", "coverage", "PPI++ width", "PPI++ coverage", "differences", "refused"]
    table = pd.DataFrame.from_dict(found, orient="index", columns=columns)
    table.loc["mean"], table.loc["least"] = table.mean(), table.min()
    print(f"\nWidth over that of the gold alone, and coverage\n{table.round(3).to_string()}")


def equal(folder, draws):
    """Each prompt's answers are dealt out among the systems, which makes them equal."""
    random, called = np.random.default_rng(0), []
    for name, rows, _ in tasks(folder):
        for n_gold in GOLD_SIZES if name.startswith("summeval") else ():
            for number in range(draws // 10):
                _, systems, sample = draw(rows, n_gold, random, is_paired=number % 2)
                places = np.arange(len(sample.gold)).reshape(-1, len(systems))
                if number % 2:
                    system = sample.system[random.permuted(places, axis=1).ravel()]
                else:
                    system = random.permuted(sample.system.reshape(places.shape), axis=1).ravel()
                if np.bincount(system, ~np.isnan(sample.gold)).min() < FEWEST_GOLD:
                    continue
                means = estimate_means(*sample._replace(system=system))
                gaps = means.estimate[:, None] - means.estimate
                n_pairs = len(systems) * (len(systems) - 1) / 2
                apart = np.sum(gaps > means.lower_reach(0.95) + 1e-12) / n_pairs
                called.append([apart, means.beats(0.95).any()])
    pairs, panels = np.mean(called, axis=0)
    print(f"\nEqual systems: {pairs:.1%} of intervals exclude 0; any clear in {panels:.1%} of runs")


def large(kind, n_systems=100, n_prompts=10_000, n_judges=10):
    random, n_rows = np.random.default_rng(0), n_systems * n_prompts
    system, prompt = np.divmod(np.arange(n_rows), n_prompts)
    worth = system / n_systems + random.normal(size=n_prompts)[prompt] + random.normal(size=n_rows)
    columns = {"system": system, "prompt": prompt}
    columns["gold"] = pl.Series(np.where(prompt < 50, worth > 0, np.nan), nan_to_null=True)
    for judge in range(n_judges):
        score = worth + random.normal(size=n_rows)
        columns[f"judge {judge}"] = score if kind == "scores" else score > 0
    table = pl.DataFrame(columns)
    start, processor = time.perf_counter(), time.process_time()
    fusewise.estimate(table)
    seconds = time.perf_counter() - start, time.process_time() - processor
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def speed(*_):
    print("\n100 systems × 10,000 prompts × 10 judges, from a data frame")
    for kind in ("scores", "labels"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            seconds, processor, peak = pool.submit(large, kind).result()
        print(f"{kind:8}{seconds:5.1f} s ({processor:.1f} s of CPU) {peak:5.0f} MB", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (intervals, equal, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument("--draws", type=int, default=150)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fusewise.FusewiseWarning)
    for name in arguments.parts or parts:
        parts[name](arguments.folder, arguments.draws)
