"""ConsensusFusion beside the majority vote and crowd-kit's Dawid-Skene.

    python benchmarks/consensus.py FOLDER [quality gold verdict classes speed]

FOLDER holds `NAME.votes.csv.gz` (id, source, label) and `NAME.gold.csv.gz` (id, label) for each
table, and `imagenet.npz` with the labels of some networks (`test`) and the truth (`y_test`).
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

from fusewise import ConsensusFusion, FusewiseWarning, Votes, consensus
from fusewise.evaluation.consensus._verdict import credit


def tables(folder):
    """Each table's name, frame and votes, and its items' true classes, with -1 for unknown."""
    for path in sorted(folder.glob("*.votes.csv.gz")):
        name, frame = path.name.split(".")[0], pd.read_csv(path)
        votes = Votes(frame)
        gold = pd.read_csv(folder / f"{name}.gold.csv.gz", index_col="id")["label"]
        yield name, frame, votes, pd.Index(votes.classes).get_indexer(gold.reindex(votes.ids))


def scores(proba, y):
    """Accuracy, with a tie's credit shared, and log loss."""
    proba, y = proba[y >= 0], y[y >= 0]
    return credit(proba, y).mean(), -np.log(np.maximum(proba[np.arange(len(y)), y], 1e-6)).mean()


def majority(votes):
    """With one smoothing vote, or its log loss would be the clipping's."""
    return (votes.counts() + 1 / len(votes.classes)) / (votes.sizes + 1)[:, None]


def dawid_skene():
    from crowdkit.aggregation import DawidSkene

    return DawidSkene()


def for_crowd_kit(frame):
    return frame.rename(columns={"id": "task", "source": "worker"})


def draw(votes, y, size, random):
    rows = random.choice(np.flatnonzero(y >= 0), size, replace=False)
    return rows, dict(zip(votes.ids[rows], votes.classes[y[rows]], strict=True))


def show(title, rows, columns):
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    table.loc["mean"] = table.mean()
    print(f"\n{title}\n{table.round(3).to_string()}", flush=True)


def quality(folder):
    rows = {}
    for name, frame, votes, y in tables(folder):
        theirs = dawid_skene().fit_predict_proba(for_crowd_kit(frame))
        theirs = theirs.reindex(index=votes.ids, columns=votes.classes).to_numpy()
        ours = ConsensusFusion().fit(votes).predict_proba(votes)
        accuracy, loss = zip(*(scores(p, y) for p in (ours, majority(votes), theirs)), strict=True)
        rows[name] = [*accuracy, *loss, (1 - accuracy[0]) / (1 - accuracy[1])]
    columns = [f"{what} {who}" for what in ("acc", "loss") for who in ("ours", "majority", "DS")]
    show("Without gold", rows, [*columns, "errors ÷ majority's"])


def gold(folder, draws=20):
    rows, random = {}, np.random.default_rng(0)
    for name, _, votes, y in tables(folder):
        found = []
        for _ in range(draws):
            known, labels = draw(votes, y, 50, random)
            others = np.where(np.isin(np.arange(len(y)), known), -1, y)
            ours = ConsensusFusion().fit(votes, labels).predict_proba(votes)
            found.append([*scores(ours, others), *scores(majority(votes), others)])
        rows[name] = np.mean(found, axis=0)
    show("With 50 gold labels, on the other items", rows, ["acc", "loss", "majority", "its loss"])


def simulated(random, n_items, accuracy, n_classes):
    """Labels of independent sources, with `accuracy` for each cell or column, and the truth."""
    y = random.integers(n_classes, size=n_items)
    shape = (n_items, np.shape(accuracy)[-1])
    wrong = (y[:, None] + random.integers(1, n_classes, shape)) % n_classes
    return np.where(random.random(shape) < accuracy, y[:, None], wrong), y


def verdict(_, panels=100):
    rows, random = {}, np.random.default_rng(0)
    for n_judges, n_classes, n_gold in [(3, 2, 50), (5, 2, 50), (6, 3, 100), (7, 2, 300)]:
        found = []
        for _ in range(panels):
            labels, y = simulated(random, 500, [0.75] * n_judges, n_classes)
            summary = consensus(labels, gold=dict(enumerate(y[:n_gold]))).summary
            found.append([summary.verdict == "fusion_helps", summary.scores[1].gain.sign > 0])
        rows[f"{n_judges} judges, {n_classes} classes, {n_gold} gold"] = np.mean(found, axis=0)
    show("False claims among equal, independent judges", rows, ["helps", "beats majority"])


def measured(work, *arguments):
    """Seconds and accuracy as `work` gives them, and the peak memory of a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, accuracy, peak = pool.submit(with_peak, work, *arguments).result()
    return f"{seconds:6.2f} s  {peak:5.0f} MB  accuracy {accuracy:.4f}"


def with_peak(work, *arguments):
    return *work(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def imagenet(folder, who):
    bank, start = np.load(folder / "imagenet.npz"), time.perf_counter()
    votes = Votes(bank["test"])
    proba = ConsensusFusion().fit(votes).predict_proba(votes) if who == "ours" else votes.counts()
    seconds = time.perf_counter() - start
    return seconds, credit(proba, np.searchsorted(votes.classes, bank["y_test"])).mean()


def classes(folder):
    print("\n1,000 classes")
    for who in ("ours", "majority"):
        print(f"{who:12}{measured(imagenet, folder, who)}", flush=True)


def million(who, each, n_classes, worst):
    """A million shuffled rows, with `each` of 5,000 workers on an item."""
    random, n_items = np.random.default_rng(0), 1_000_000 // each
    workers = random.integers(1, 5000 // each, (n_items, each)).cumsum(axis=1)
    workers = (workers + random.integers(5000, size=(n_items, 1))) % 5000
    labels, y = simulated(random, n_items, random.uniform(worst, 0.9, 5000)[workers], n_classes)
    columns = {"id": np.repeat(np.arange(n_items), each), "source": workers, "label": labels}
    frame = pd.DataFrame({name: column.ravel() for name, column in columns.items()})
    frame = for_crowd_kit(frame.sample(frac=1, random_state=0))
    model = dawid_skene() if who == "Dawid-Skene" else ConsensusFusion()
    given, start = Votes(frame) if who == "ours, Votes" else frame, time.perf_counter()
    model.fit(given)
    seconds = time.perf_counter() - start
    if who == "Dawid-Skene":
        return seconds, np.mean(model.labels_.sort_index() == y)
    return seconds, np.mean(model.predict(frame) == y[Votes(frame).ids])


def speed(_):
    for each, n_classes, worst in [(5, 4, 0.4), (10, 2, 0.6)]:
        print(f"\nA million votes from 5,000 sources, {each} an item, {n_classes} classes")
        for who in ("ours, Votes", "ours, frame", "Dawid-Skene") * 2:
            print(f"{who:12}{measured(million, who, each, n_classes, worst)}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, gold, verdict, classes, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FusewiseWarning)
    for name in arguments.parts or parts:
        parts[name](arguments.folder)
