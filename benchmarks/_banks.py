"""Prediction banks, and the figure by which combiners are judged on them.

A bank is `NAME.SPLIT.npz` with the arrays `oof` and `test` (rows × sources × classes), `y_oof`,
`y_test` and `sources`, and perhaps a category for each row in `context_oof` and `context_test`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

# Nearly separable, so its ratio swings wildly: it only guards against overconfidence.
GUARD = "banknote"


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("banks", type=Path, help="folder of NAME.SPLIT.npz prediction banks")
    return arguments


def read(path):
    with np.load(path) as arrays:
        bank = dict(arrays)
    for part in ("oof", "test"):
        bank[part] = bank[part] / bank[part].sum(axis=2, keepdims=True, dtype=float)
    return bank


def load(folder):
    """Map each data set's name to the list of its splits."""
    banks = defaultdict(list)
    for path in sorted(Path(folder).glob("*.npz")):
        banks[path.name.split(".")[0]].append(read(path))
    if not banks:
        raise SystemExit(f"{folder} holds no prediction banks.")
    return dict(banks)


def log_loss(y, proba):
    return -np.log(np.clip(proba[np.arange(len(y)), y], 1e-6, 1)).mean()


def best_source(bank):
    losses = [log_loss(bank["y_oof"], source) for source in bank["oof"].swapaxes(0, 1)]
    return int(np.argmin(losses))


def best_single(bank):
    return bank["test"][:, best_source(bank)]


def evaluate(banks, method):
    """Each set's mean test log loss and error rate under `method(bank) -> test probabilities`."""
    results = {}
    for name, splits in banks.items():
        scored = [(bank["y_test"], method(bank)) for bank in splits]
        results[name] = np.mean(
            [(log_loss(y, proba), (proba.argmax(axis=1) != y).mean()) for y, proba in scored],
            axis=0,
        )
    return results


def summary(results, baseline):
    """One line: the geometric mean of the loss ratios, the worst set, errors and the guard."""
    ratios = {name: results[name][0] / baseline[name][0] for name in results if name != GUARD}
    worst = max(ratios, key=ratios.get)
    line = (
        f"{np.exp(np.mean(np.log(list(ratios.values())))):.3f}  "
        f"worst {ratios[worst]:.3f} ({worst})  "
        f"errors {np.mean([results[name][1] for name in ratios]):.2%}"
    )
    return f"{line}  {GUARD} loss {results[GUARD][0]:.4f}" if GUARD in results else line
