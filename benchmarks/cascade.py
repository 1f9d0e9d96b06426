"""What a cascade saves, how it compares at equal cost, whether its promise holds, and its speed.

    python benchmarks/cascade.py PRICED_BANKS --rare BANK.npz...

The banks of the folder also hold each source's `cost`. Those given with --rare have a rare second
class, and their sources are taken to cost the same.
"""

import time
from itertools import combinations, permutations, product
from pathlib import Path

import _banks
import numpy as np
from scipy.special import softmax

from fusewise import AutoFusion, Cascade, StackedFusion
from fusewise.serving.cascade._fit import fit_stages
from fusewise.serving.cascade._promise import certified, trace

TOLERANCE, CLASS_TOLERANCE = 0.02, 0.1
DRAWS_A_FIT = 40


def best_subset(bank, budget):
    """Test accuracy of stacking on the affordable subset with the least training log loss."""
    cost, n_sources = bank["cost"], len(bank["cost"])
    sizes = range(1, n_sources + 1)
    subsets = [list(each) for size in sizes for each in combinations(range(n_sources), size)]
    # Stacking silences a useless source, so only subsets with no room for another are tried.
    full = [
        subset
        for subset in subsets
        if 0 <= budget - cost[subset].sum() < np.delete(cost, subset).min(initial=np.inf)
    ]
    found = []
    for subset in full:
        stack = StackedFusion().fit(bank["oof"][:, subset], bank["y_oof"])
        loss = _banks.log_loss(bank["y_oof"], stack.predict_proba(bank["oof"][:, subset]))
        found.append((loss, stack.score(bank["test"][:, subset], bank["y_test"])))
    return min(found)[1]


def by_confidence(bank, budget):
    """Test accuracy of the best chain of three sources, each of which answers if it is sure enough.

    The chain and its two thresholds are tuned on the training labels, within the budget.
    """
    cost = bank["cost"]

    def outcome(part, chain, firsts, seconds):
        """Accuracy and cost, as first thresholds × second thresholds."""
        scores, y = bank[part][:, chain], bank[f"y_{part}"]
        sure, right = scores.max(axis=2).T, (scores.argmax(axis=2) == y[:, None]).T * 1.0
        to_second, to_third = sure[0] < firsts[:, None], (sure[1] < seconds[:, None]).T * 1.0

        def mean(first, second, third):
            total = first.sum() + (to_second @ second)[:, None] + (to_second * third) @ to_third
            return total / len(y)

        return mean(right[0], *np.diff(right, axis=0)), mean(
            *np.outer(cost[chain], np.ones(len(y)))
        )

    levels = np.quantile(bank["oof"].max(axis=2), np.linspace(0, 1, 41), axis=0).T
    levels[:, 0], levels[:, -1] = -np.inf, np.inf
    found = []
    for chain in map(list, permutations(range(len(cost)), 3)):
        accuracy, spent = outcome("oof", chain, *levels[chain[:2]])
        accuracy[spent > budget] = 0
        first, second = np.unravel_index(accuracy.argmax(), accuracy.shape)
        found.append((accuracy.max(), chain, levels[chain[0], [first]], levels[chain[1], [second]]))
    return outcome("test", *max(found, key=lambda each: each[0])[1:])[0].item()


def savings(bank, fusion):
    cascade = Cascade(fusion, cost=bank["cost"], tolerance=TOLERANCE).fit(bank["oof"])
    result, decided, y = cascade.replay(bank["test"]), fusion.predict(bank["test"]), bank["y_test"]
    budget, total = result.cost.mean(), bank["cost"].sum()
    best = (bank["oof"].argmax(axis=2) == bank["y_oof"][:, None]).mean(axis=0).argmax()
    return {
        "cost": budget / total,
        "changed": np.mean(result.labels != decided),
        "fusion": np.mean(decided == y),
        "cascade": np.mean(result.labels == y),
        "subset": best_subset(bank, budget),
        "threshold": by_confidence(bank, budget),
        "single": np.mean(bank["test"][:, best].argmax(axis=1) == y),
        "its cost": bank["cost"][best] / total,
    }


def promises(bank, fusion, n_draws):
    """For each draw: whether any part of the promise broke, its cost, and the second class's loss.

    The test rows are the population. A draw takes as many of them, with replacement, as a fit would
    certify on, and its promise is held against the whole population. The promise must hold whatever
    the stages are, so each fit of those, to half of the training rows, serves several draws.
    """
    rng, n_classes, found = np.random.default_rng(0), bank["oof"].shape[2], []
    n_rows = len(bank["oof"]) // 2
    for _ in range(n_draws // DRAWS_A_FIT):
        scores = bank["oof"][rng.permutation(len(bank["oof"]))[:n_rows]]
        stages = fit_stages(fusion._fusion, scores, fusion.predict(scores), bank["cost"])
        guesses, prices = stages.offers(bank["test"], fusion.predict(bank["test"]))
        truth = trace(guesses, prices, n_classes)
        for rows in rng.integers(len(guesses), size=(DRAWS_A_FIT, n_rows)):
            curve = trace(guesses[rows], prices[rows], n_classes)
            chosen = certified(curve, TOLERANCE, CLASS_TOLERANCE)
            lost = truth.changed_by_class[chosen]
            breaks_class = (lost[~curve.is_rare(CLASS_TOLERANCE)] > CLASS_TOLERANCE).any()
            cost = stages.share_of(truth.mean_cost(stages.spent)[chosen])
            found.append((truth.changed_share[chosen] > TOLERANCE or breaks_class, cost, lost[1]))
    return np.array(found).T


def speed(n_classes):
    """A fit to 10,000 rows of ten sources, in stacking fits to the same rows."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=10_000)
    shared = 2 * np.eye(n_classes)[y] + rng.normal(size=(10_000, n_classes))
    noise = rng.normal(size=(10_000, 10, n_classes)) * np.linspace(2, 0.5, 10)[:, None]
    scores = softmax(shared[:, None] + noise, axis=2)
    fusion = AutoFusion().fit(scores, y)

    def seconds(fit):
        start = time.process_time()
        fit()
        return time.process_time() - start

    stacking = min(seconds(lambda: StackedFusion().fit(scores, y)) for _ in range(3))
    cascade = seconds(lambda: Cascade(fusion, cost=np.geomspace(1, 30, 10)).fit(scores))
    return cascade, cascade / stacking


def main():
    parser = _banks.parser(__doc__)
    parser.add_argument("--rare", type=Path, nargs="*", default=[], help="banks with a rare class")
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args()

    table = []
    for name, (bank, *_) in _banks.load(arguments.banks).items():
        fusion = AutoFusion().fit(bank["oof"], bank["y_oof"])
        table.append(savings(bank, fusion))
        table[-1]["broken"] = promises(bank, fusion, arguments.draws)[0].mean()
        if len(table) == 1:
            print(f"{'':16}", *(f"{column:>9}" for column in table[0]))
        print(f"{name:16}", *(f"{value:9.4f}" for value in table[-1].values()), flush=True)
    columns = {column: np.array([row[column] for row in table]) for column in table[0]}
    means = [np.exp(np.log(v).mean()) if "cost" in k else v.mean() for k, v in columns.items()]
    print(f"{'mean':16}", *(f"{value:9.4f}" for value in means), "(geometric for costs)\n")

    for path, rate in product(arguments.rare, (None, 0.05)):
        bank = _banks.read(path)
        bank["cost"] = np.ones(bank["oof"].shape[1])
        fusion = AutoFusion().fit(bank["oof"], bank["y_oof"])
        if rate:
            fusion.set_cutoff(bank["oof"], rate=rate)
        result = Cascade(fusion, cost=bank["cost"]).fit(bank["oof"]).replay(bank["test"])
        missed = np.mean(result.labels[fusion.predict(bank["test"]) == 1] != 1)
        rule = f"flagging {rate:.0%}" if rate else "no cut-off"
        broken, cost, lost = promises(bank, fusion, arguments.draws)
        print(
            f"{path.parent.name}/{path.stem}, {rule}: "
            f"cost {result.cost.mean() / bank['cost'].sum():.3f}, flagged cases lost {missed:.1%}. "
            f"In the draws: cost {cost.mean():.3f}, lost {lost.mean():.1%}, "
            f"broken {broken.mean():.1%}."
        )

    for n_classes in (2, 4):
        seconds, fits = speed(n_classes)
        print(f"Ten sources, {n_classes} classes: {seconds:.1f} s, or {fits:.0f} stacking fits.")


if __name__ == "__main__":
    main()
