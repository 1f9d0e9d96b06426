"""Which signs, seen on out-of-fold rows, foretell that a source helps on new rows.

For each source of each bank, the real gain is the fall in test log loss when it joins the other
five, as a share of their loss. Signs come from `compare` on the out-of-fold rows alone.
"""

import _banks
import numpy as np
from scipy.stats import spearmanr

import fusewise
from fusewise.core._rules import make_combiner
from fusewise.runtime._jobs import run_tasks

REAL_GAIN = 0.01


def signs(comparison, names):
    """Each sign for each source, turned so that higher should mean more useful."""
    analysis = comparison.source_analysis
    order = [[value.name for value in analysis.sources].index(name) for name in names]
    values = [analysis.sources[place] for place in order]
    alone = {result.name: result.metrics for result in comparison.sources}

    def with_others(matrix):
        return np.array([np.delete(matrix[place], place) for place in order])

    return {
        "loss when removed": [value.loss_when_removed.estimate for value in values],
        "gain when added": [value.gain_when_added.estimate for value in values],
        "defects resolved": [value.defects_resolved for value in values],
        "own ROC AUC": [alone[name]["roc_auc"] for name in names],
        "own log loss, low": [-alone[name]["log_loss"] for name in names],
        "error correlation, low": -with_others(analysis.error_correlation).mean(axis=1),
        "nearest correlation, low": -with_others(analysis.correlation).max(axis=1),
        "disagreement": with_others(analysis.disagreement).mean(axis=1),
    }


def examine(bank, method):
    names = bank["sources"].tolist()
    oof, test = (fusewise.Predictions(bank[part], sources=names) for part in ("oof", "test"))

    def loss(kept):
        fusion = make_combiner(method).fit(oof.select(kept), bank["y_oof"])
        return _banks.log_loss(bank["y_test"], fusion.predict_proba(test.select(kept)))

    comparison = fusewise.compare(oof, bank["y_oof"], methods=["mean"])
    analysis, whole = comparison.source_analysis, loss(names)
    clear = {value.name: value.loss_when_removed.sign > 0 for value in analysis.sources}
    return {
        "signs": signs(comparison, names),
        "real": [1 - whole / loss([other for other in names if other != name]) for name in names],
        "clear": [clear[name] for name in names],
        "subset": (len(analysis.subset), loss(analysis.subset) / whole),
    }


def agreement(seen, real, set_of):
    """The rank correlation within a bank, as a mean over sets with two standard errors."""
    pairs = zip(seen, real, strict=True)
    each = np.array([spearmanr(a, b).statistic if np.ptp(a) and np.ptp(b) else 0 for a, b in pairs])
    by_set = [each[set_of == name].mean() for name in np.unique(set_of)]
    return f"{np.mean(by_set):.2f} ± {2 * np.std(by_set, ddof=1) / len(by_set) ** 0.5:.2f}"


def main():
    parser = _banks.parser(__doc__)
    parser.add_argument("--method", default="evidence", help="the fusion that shows the real gain")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--resume", help="folder of finished runs; empty it when the code changes")
    options = parser.parse_args()
    sets = _banks.load(options.banks)
    banks = [(name, bank) for name in sets if name != _banks.GUARD for bank in sets[name]]
    tasks = [(bank, options.method) for _, bank in banks]
    with fusewise.show_progress():
        found = run_tasks(examine, tasks, n_jobs=options.jobs, resume=options.resume)
    set_of, real = np.array([name for name, _ in banks]), np.array([run["real"] for run in found])

    print(f"{len(banks)} banks of {len(set(set_of))} sets; rank correlation with the real gain")
    print(f"{'sign':26}{'all sources':>16}{'all but the best':>20}")
    weaker = np.array([np.arange(real.shape[1]) != _banks.best_source(bank) for _, bank in banks])
    for sign in found[0]["signs"]:
        seen = np.array([run["signs"][sign] for run in found])
        rest = (values[weaker].reshape(len(banks), -1) for values in (seen, real))
        print(f"{sign:26}{agreement(seen, real, set_of):>16}{agreement(*rest, set_of):>20}")

    clear = np.array([run["clear"] for run in found])
    for name, gains in [("a clear loss when removed", real[clear]), ("the rest", real[~clear])]:
        share = np.mean(gains > REAL_GAIN)
        print(f"{name}: {len(gains)} sources, {share:.0%} gain over {REAL_GAIN:.0%} on test rows")
    sizes, ratios = np.transpose([run["subset"] for run in found])
    print(
        f"the subset to keep: {sizes.mean():.1f} sources, test loss "
        f"{np.exp(np.log(ratios).mean()):.3f} of the whole's, {np.median(ratios):.3f} at the median"
    )


if __name__ == "__main__":
    main()
