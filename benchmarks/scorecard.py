"""The scorecard beside the isotonic fit and monotone boosting: log loss, and time.

python benchmarks/scorecard.py [BANKS ...] [--book FILE] [--speed]
"""

import argparse
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import _banks
import numpy as np
import pandas as pd
import polars as pl
from auto_blend import near_identical
from monotone_quality import boosting, fusion, interacting
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import fusewise
from fusewise import MonotoneFusion

METHODS = {
    "Isotonic": fusion(),
    "Scorecard": fusion(fit_mode="scorecard"),
    "Monotone boosting": boosting(early_stopping=True),
}


def on_banks(folder):
    banks = {name: own for name, own in _banks.load(folder).items() if own[0]["oof"].shape[2] == 2}
    results = {name: _banks.evaluate(banks, method) for name, method in METHODS.items()}
    print(f"\n{folder.name}, {len(banks)} sets of two classes: log loss against the isotonic fit")
    for name, own in results.items():
        print(f"{name:<20}", _banks.summary(own, results["Isotonic"]))


def on_interactions():
    simulated = {n: [interacting(n, seed) for seed in range(3)] for n in (500, 3000, 30_000)}
    print("\nInteracting sources: log loss after training on", list(simulated), "rows")
    for name, method in METHODS.items():
        print(
            f"{name:<20}",
            *(f"{loss:.3f}" for loss, _ in _banks.evaluate(simulated, method).values()),
        )


def on_book(path):
    """A table with `bureau` and `points`, which fall with risk, `pd`, and `target`."""
    book, rises = pl.read_csv(path), [-1, 1, -1]
    scores, y = book["bureau", "pd", "points"].to_numpy(), book["target"].to_numpy()
    train, test = slice(20_000), slice(20_000, None)
    absent = np.isnan(scores[test, 0])
    rate = y[test][absent].mean()
    print(f"\nThe loan book: log loss, and the risk without a bureau score ({rate:.1%} are bad)")
    for name, model in {
        "Isotonic": MonotoneFusion(increasing=rises),
        "Scorecard": MonotoneFusion(fit_mode="scorecard", increasing=rises),
        "Monotone boosting": HistGradientBoostingClassifier(monotonic_cst=rises, random_state=0),
    }.items():
        proba = model.fit(scores[train], y[train]).predict_proba(scores[test])
        size = f"{file_size(model) / 1000:,.0f} kB" if isinstance(model, MonotoneFusion) else ""
        loss, risk = _banks.log_loss(y[test], proba), proba[absent, 1].mean()
        print(f"{name:<20} {loss:.4f}  {risk:.1%}  {size}")


def file_size(model):
    with tempfile.TemporaryDirectory() as folder:
        fusewise.save(model, path := Path(folder, "model.json"))
        return path.stat().st_size


def workload(n_rows, n_pairs):
    """Ten probabilities whose log odds add up, but for `n_pairs` pairs that both must be high."""
    rng = np.random.default_rng(0)
    z = rng.standard_normal((n_rows, 10))
    both = np.minimum(z, np.roll(z, 1, axis=1))[:, :n_pairs]
    return expit(z), rng.random(n_rows) < expit(z.sum(axis=1) / 3 + (both + 0.56).sum(axis=1))


def speed():
    card = MonotoneFusion(fit_mode="scorecard").fit(*workload(1000, 1))  # compiles
    booster = HistGradientBoostingClassifier(monotonic_cst=[1] * 10, random_state=0)
    print("\nSeconds to fit 10 sources: the scorecard, and monotone boosting")
    for n_rows, n_pairs in ((1_000_000, 2), (100_000, 0), (100_000, 10), (100_000, 2)):
        scores, y, seconds = *workload(n_rows, n_pairs), []
        for model in (card, booster):
            start = time.perf_counter()
            model.fit(scores, y)
            seconds.append(time.perf_counter() - start)
        title = f"{n_rows:>9,} rows, {n_pairs:>2} pairs ({len(card.pairs_)} kept):"
        print(title, *(f"{each:.2f}" for each in seconds))
    print("\nSeconds to fit 10,000 rows of near-identical sources")
    for n_sources in (20, 200, 1000):
        many, labels = near_identical(10_000, n_sources)
        start = time.perf_counter()
        MonotoneFusion(fit_mode="scorecard").fit(many, labels)
        print(f"{n_sources:>9,} sources: {time.perf_counter() - start:.2f}")
    print("\nMicroseconds for one row: predict_proba, explain, and LogisticRegression")
    names = [f"score {n}" for n in range(10)]
    for kind, table in {
        "pandas": pd.DataFrame(scores, columns=names),
        "Polars": pl.DataFrame(scores, schema=names),
        "NumPy": scores,
    }.items():
        calls = card.predict_proba, card.explain, LogisticRegression().fit(table, y).predict_proba
        runs = (timeit.repeat(partial(call, table[:1]), number=200) for call in calls)
        print(f"{kind:<20}", *(f"{min(run) * 1e6 / 200:.0f}" for run in runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("banks", type=Path, nargs="*", help="folders of prediction banks")
    parser.add_argument("--book", type=Path, help="the loan book")
    parser.add_argument("--speed", action="store_true", help="measure times instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fusewise.FusewiseWarning)
    if arguments.speed:
        return speed()
    for folder in arguments.banks:
        on_banks(folder)
    if arguments.book:
        on_book(arguments.book)
    return on_interactions()


if __name__ == "__main__":
    main()
