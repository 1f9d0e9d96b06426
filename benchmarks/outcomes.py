"""Whether labels fail a scorecard when its bad rate has doubled, and only then.

    python benchmarks/outcomes.py loan_book.csv [--method scorecard] [--batches 400]

The model is fitted to the first 20,000 rows, and batches of 1,000 are drawn from the rest. The peer
is the two-sided binomial test of the number of bad rows against the mean prediction, at 1%.
"""

import argparse

import numpy as np
import polars as pl
from scipy.stats import binomtest

import fusewise

SOURCES, FALLING = ["bureau", "pd", "points"], {"bureau": False, "points": False}
METHODS = {
    "scorecard": lambda: fusewise.MonotoneFusion(fit_mode="scorecard", increasing=FALLING),
    "auto": fusewise.AutoFusion,
}
TRAINING_ROWS, BATCH_ROWS = 20_000, 1000


def healthy(y, rng):
    rows = rng.choice(len(y), BATCH_ROWS, replace=False)
    return rows, y[rows].astype(float)


def good_turned_bad(y, rng):
    """The scores are as ever, so only the labels can show it."""
    rows, labels = healthy(y, rng)
    return rows, np.maximum(labels, rng.random(BATCH_ROWS) < y.mean() / (1 - y.mean()))


def more_bad_rows(y, rng):
    """Each class is scored as ever, so the model foresees a part of the rise."""
    n_bad = rng.binomial(BATCH_ROWS, 2 * y.mean())
    parts = [
        rng.choice(np.flatnonzero(y == label), count, replace=False)
        for label, count in enumerate([BATCH_ROWS - n_bad, n_bad])
    ]
    rows = rng.permutation(np.concatenate(parts))
    return rows, y[rows].astype(float)


BATCHES = {
    "healthy": healthy,
    "good rows turned bad": good_turned_bad,
    "more bad rows": more_bad_rows,
}
# Which rows have labels, from their predicted risks.
MATURED = {
    "all": lambda risk, rng: np.ones(len(risk), bool),
    "half": lambda risk, rng: rng.random(len(risk)) < 0.5,
    "riskier half": lambda risk, rng: risk > np.median(risk),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book")
    parser.add_argument("--method", choices=METHODS, default="scorecard")
    parser.add_argument("--batches", type=int, default=400)
    options = parser.parse_args()
    book = pl.read_csv(options.book)
    train, test = book[:TRAINING_ROWS], book[TRAINING_ROWS:]
    fusion = METHODS[options.method]().fit(train[SOURCES], train["target"])
    scores, y = fusewise.Predictions(test[SOURCES]), test["target"].to_numpy()
    risk, rng = fusion.predict_proba(scores)[:, 1], np.random.default_rng(0)
    print("| Batch | Labelled | Failed by `check` | By the binomial test |\n|---|---|---|---|")
    for name, draw in BATCHES.items():
        for matured, pick in MATURED.items():
            failed = []
            for _ in range(options.batches):
                rows, labels = draw(y, rng)
                known = pick(risk[rows], rng)
                health = fusion.check(scores.take(rows), np.where(known, labels, np.nan))
                peer = binomtest(int(labels[known].sum()), known.sum(), risk[rows][known].mean())
                failed.append([health.failed, peer.pvalue < 0.01])
            ours, theirs = np.mean(failed, axis=0)
            print(f"| {name} | {matured} | {ours:.1%} | {theirs:.1%} |", flush=True)


if __name__ == "__main__":
    main()
