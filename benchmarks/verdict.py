"""How often the verdict claims a gain where there can be none, and finds one that is there."""

import argparse
from collections import Counter
from functools import partial

import numpy as np
from _banks import load
from scipy.special import expit, logit

import fusewise
from fusewise.runtime._jobs import run_tasks

VERDICTS = ("fusion_helps", "no_clear_gain", "single_is_better")


def noise(rng):
    """400 rows of 12 sources that know nothing of the label."""
    return rng.random((400, 12)), rng.integers(0, 2, 400)


def copies(rng, rows=1000, others=4, shift=0.0):
    """1,000 rows of one calibrated source, and four copies with noise on its log odds."""
    log_odds = 2 * rng.standard_normal(rows) + shift
    y = rng.random(rows) < expit(log_odds)
    added = np.column_stack([np.zeros(rows), rng.standard_normal((rows, others))])
    return expit(log_odds[:, None] + added), y


def repeated(rng):
    """300 rows of one calibrated source and two noisy copies, each row five times."""
    scores, y = copies(rng, 300, 2)
    return scores.repeat(5, axis=0), y.repeat(5)


def similar(rng):
    """The same, with a little noise on each score, as for five visits of one patient."""
    scores, y = repeated(rng)
    return expit(logit(scores) + rng.normal(0, 0.05, scores.shape)), y


def oversampled(rng):
    """600 such rows, of which the positive eighth appear eight times."""
    scores, y = copies(rng, 600, 2, -3.0)
    return scores.repeat(1 + 7 * y, axis=0), y.repeat(1 + 7 * y)


def context(rng):
    """1,000 such rows from four sites, whose base rates differ in a way that no source knows."""
    site, log_odds = rng.integers(0, 4, 1000), 2 * rng.standard_normal(1000)
    y = rng.random(1000) < expit(log_odds + 1.5 * (site - 1.5))
    scores = expit(log_odds[:, None] + [0, 1, 1] * rng.standard_normal((1000, 3)))
    return fusewise.Predictions(scores, context={"site": site.astype(str)}), y


def rare(rng):
    """1,000 rows of one calibrated source and noisy copies, an eighth of them positive."""
    return copies(rng, shift=-3.0)


def quantile(rng):
    """1,000 amounts, their true 90% quantile, and four noisy copies. For "pinball@0.9"."""
    middle, spread = rng.normal(50, 10, 1000), rng.uniform(1, 8, 1000)
    added = np.column_stack([np.zeros(1000), rng.normal(0, 2, (1000, 4))])
    return (middle + 1.2816 * spread)[:, None] + added, rng.normal(middle, spread)


def views(rng):
    """3,000 rows of five sources that each see the true log odds through their own noise."""
    log_odds = 2 * rng.standard_normal(3000)
    y = rng.random(3000) < expit(log_odds)
    return expit(log_odds[:, None] + rng.standard_normal((3000, 5))), y


def rounded(decimals, rng):
    """The same views as coarse scores or hard votes, whose rows repeat by nature."""
    scores, y = views(rng)
    return scores.round(decimals), y


CASES = {
    **{
        case.__name__: (case, 200)
        for case in (noise, copies, repeated, similar, oversampled, context, rare)
    },
    "quantile": (quantile, 200),
    "views": (views, 20),
    "coarse": (partial(rounded, 1), 20),
    "votes": (partial(rounded, 0), 20),
}


def verdict(case, seed, method, metric):
    scores, y = CASES[case][0](np.random.default_rng(seed))
    return fusewise.compare(scores, y, methods=[method], metric=metric, details=False).verdict


def on_banks(folder, method, metric):
    """The verdict on each bank's out-of-fold rows, and again with its context if it has one."""
    for name, (bank, *_) in load(folder).items():
        line = f"{name:14}"
        for region in [None, bank["context_oof"]] if "context_oof" in bank else [None]:
            context = None if region is None else {"region": region.astype(str)}
            scores = fusewise.Predictions(bank["oof"], context=context)
            found = fusewise.compare(
                scores, bank["y_oof"], methods=[method], metric=metric, details=False
            )
            line += f"{found.verdict:>18} {found.gain.estimate:+.4f}"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=[c for c in CASES if c != "quantile"]
    )
    parser.add_argument("--method", default="auto")
    parser.add_argument("--metric", default="log_loss")
    parser.add_argument("--runs", type=int, help="of each case; by default 200, or 20 with a gain")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--resume", help="folder of finished runs; empty it when the code changes")
    parser.add_argument("--banks", help="judge the prediction banks in this folder instead")
    parser.add_argument("--max-sources", type=int, help="judge auto with at most so many")
    options = parser.parse_args()
    if options.max_sources:
        options.method = fusewise.AutoFusion(metric=options.metric, max_sources=options.max_sources)
    if options.banks:
        on_banks(options.banks, options.method, options.metric)
        return
    print(f"{'case':12}{'runs':>5}" + "".join(f"{name:>18}" for name in VERDICTS))
    for case in options.cases:
        runs = options.runs or CASES[case][1]
        tasks = [(case, seed, options.method, options.metric) for seed in range(runs)]
        with fusewise.show_progress():
            found = Counter(
                run_tasks(
                    verdict, tasks, n_jobs=options.jobs, resume=options.resume, description=case
                )
            )
        print(f"{case:12}{runs:5}" + "".join(f"{found[name]:18}" for name in VERDICTS), flush=True)


if __name__ == "__main__":
    main()
