"""How well failed sources are noticed, and done without.

    python benchmarks/health.py watch VIEWS BANKS [--method auto]
    python benchmarks/health.py check VIEWS BANKS [--method auto]
    python benchmarks/health.py streams DRIFT SEQUENCES [--method auto]
    python benchmarks/health.py healthy FOLDER... [--method auto]
    python benchmarks/health.py novelty mfeat.csv.gz
    python benchmarks/health.py speed FOLDER

The source that is broken is the one whose absence costs most in training. Of each set in the
folders of prediction banks, only the first split is used.
"""

import argparse
import time
import warnings
from collections import defaultdict
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import polars as pl
from _banks import GUARD, load, log_loss
from evidence_sensors import view_scores
from files_apply import SOURCES, inputs, rows
from sklearn.metrics import roc_auc_score

import fusewise
from fusewise.core._checking import Checker
from fusewise.workflows._faults import remedy_for

METHODS = {"evidence": fusewise.EvidenceFusion, "auto": fusewise.AutoFusion}
FAULTS = {
    "shuffled": lambda rows, rng: rng.permutation(rows),
    "swapped": lambda rows, rng: np.roll(rows, 1, axis=1),
    "stuck": lambda rows, rng: rows[rng.integers(len(rows))],
}
BATCH_ROWS, BATCHES = 200, 20


def fitted(folder, method):
    """Each set's name, its fusion, its test rows, and its sources from the most needed down."""
    for name, (bank, *_) in load(folder).items():
        if name != GUARD:
            oof, y = bank["oof"], bank["y_oof"]
            fusion = METHODS[method]().fit(oof, y)
            losses = [
                log_loss(y, fusion.predict_proba(absent(oof, k))) for k in range(oof.shape[1])
            ]
            yield name, fusion, bank["test"], bank["y_test"], np.argsort(losses)[::-1]


def absent(scores, sources, part=slice(None)):
    scores = scores.copy()
    scores[part, sources] = np.nan
    return scores


def broken(scores, source, fault, rng, part=slice(None)):
    scores = scores.copy()
    scores[part, source] = FAULTS[fault](scores[part, source], rng)
    return scores


def cases(scores, needed, rng):
    """By name, what arrives and what would be given by someone who knew."""
    first, second = needed[:2]
    part = slice(len(scores) // 2, len(scores) * 3 // 4)
    found = {name: (broken(scores, first, name, rng), absent(scores, first)) for name in FAULTS}
    found["no fault"] = scores, scores
    found["comes, goes"] = broken(scores, first, "shuffled", rng, part), absent(scores, first, part)
    both = broken(found["shuffled"][0], second, "swapped", rng)
    found["two at once"] = both, absent(scores, [first, second])
    return found


def watch(options):
    for folder in options.paths:
        ratios, alarms = {}, 0
        for name, fusion, scores, y, needed in fitted(folder, options.method):
            ratios[name], every = [], cases(scores, needed, np.random.default_rng(0))
            for case, (given, known) in every.items():
                with warnings.catch_warnings(record=True) as said:
                    warnings.simplefilter("always")
                    answers = fusewise.Watch(fusion).update(given), fusion.predict_proba(given)
                alarms += len(said) * (case == "no fault")
                least = log_loss(y, fusion.predict_proba(known))
                ratios[name].append([log_loss(y, proba) / least for proba in answers])
        table = np.array(list(ratios.values()))
        print(f"{folder.name}: {len(ratios)} sets, {alarms} messages without a fault")
        for case, found in zip(every, table.swapaxes(0, 1), strict=True):
            watched, plain = np.exp(np.log(found).mean(axis=0))
            worst = f"{found[:, 0].max():.2f} ({list(ratios)[found[:, 0].argmax()]})"
            print(f"  {case:<12} Watch {watched:.3f}  plain {plain:.2f}  worst {worst}")


def applied(fusion, scores):
    """What `apply` does by default: its probabilities, or None if it stops, and its check."""
    fitted = fusion._as_fusion()
    checker = Checker(fitted)
    checker.add(fitted.arranged(scores))
    try:
        remedy = remedy_for(checker, "auto", ())
    except fusewise.InputError:
        return None, checker.health()
    return remedy.fusion.answer(scores).values, remedy.health


def show(title, ratios, gains_count=True):
    values = np.array(list(ratios.values()))
    mean = np.exp(np.log(values if gains_count else np.maximum(values, 1)).mean())
    worst = ", ".join(f"{name} {ratios[name]:.2f}" for name in sorted(ratios, key=ratios.get)[-3:])
    print(f"  {title:<20}{mean:.3f} over {len(values)}; worst {worst}")


def streams(options):
    """Rows in time order, against the unwatched fusion. Without a fault a gain counts as 1."""
    warnings.simplefilter("ignore")
    ratios, stopped = defaultdict(dict), []
    for folder in options.paths:
        banks = load(folder)
        for name, fusion, scores, y, needed in fitted(folder, options.method):
            half, rng = slice(len(y) // 2, None), np.random.default_rng(0)
            faulty = {fault: broken(scores, needed[0], fault, rng, half) for fault in FAULTS}
            for case, given in {"no fault": scores, **faulty}.items():
                watched, plain = fusewise.Watch(fusion).update(given), fusion.predict_proba(given)
                ratios[f"Watch, {case}"][name] = log_loss(y, watched) / log_loss(y, plain)
            numbers = banks[name][0].get("sequence_test", np.empty(0))
            parts = [("apply, recordings", f"{name}/{k}", numbers == k) for k in np.unique(numbers)]
            for case, title, part in [("apply, whole sets", name, slice(None)), *parts]:
                if (proba := applied(fusion, scores[part])[0]) is None:
                    stopped.append(title)
                else:
                    plain = fusion.predict_proba(scores[part])
                    ratios[case][title] = log_loss(y[part], proba) / log_loss(y[part], plain)
    for case, found in ratios.items():
        show(case, found, gains_count=case.endswith(tuple(FAULTS)))
    print(f"  apply stopped on {stopped}")


def healthy(options):
    """What `apply` does by default on every split of banks that have no fault."""
    warnings.simplefilter("ignore")
    found, n_banks = {"stopped": [], "a source left out": [], "called shifted": []}, 0
    for folder in options.paths:
        for name, splits in load(folder).items():
            for bank in splits:
                fusion = METHODS[options.method]().fit(bank["oof"], bank["y_oof"])
                proba, health = applied(fusion, bank["test"])
                outcomes = proba is None, health.faulty, health.shifted
                for names, has_happened in zip(found.values(), outcomes, strict=True):
                    if has_happened:
                        names.append(f"{folder.name}/{name}")
                n_banks += 1
    for outcome, names in found.items():
        print(f"{outcome}: {len(names)} of {n_banks} {names}")


def batch(y, factor, rng):
    """Rows in which the rarest of two classes, or half of more, are `factor` times as common."""
    shares = np.bincount(y) / len(y)
    moved = shares == shares.min() if len(shares) == 2 else rng.permutation(len(shares)) % 2 == 0
    share = shares[moved].sum()
    wanted = min(share * factor, 0.95)
    chance = np.where(moved[y], wanted / share, (1 - wanted) / (1 - share))
    if factor == 1:
        return rng.permutation(len(y))[:BATCH_ROWS]
    return rng.choice(len(y), BATCH_ROWS, p=chance / chance.sum())


def check(options):
    for folder in options.paths:
        counts = {}
        for _, fusion, scores, y, needed in fitted(folder, options.method):
            rng, name = np.random.default_rng(0), fusion.sources_[needed[0]]
            for _ in range(BATCHES):
                for fault in FAULTS:
                    health = fusion.check(broken(scores[batch(y, 1, rng)], needed[0], fault, rng))
                    counts.setdefault(f"named, {fault}", []).append(health.faulty == (name,))
                for factor in (1, 0.5, 2):
                    health = fusion.check(scores[batch(y, factor, rng)])
                    alarm = bool(health.faulty or health.suspect)
                    counts.setdefault(f"false alarm, shares × {factor}", []).append(alarm)
        print(folder.name)
        for case, found in sorted(counts.items()):
            print(f"  {case:<28}{sum(found):4} of {len(found)}")


def novelty(options):
    table, found = pl.read_csv(options.paths[0], infer_schema_length=None), []
    for digit in range(10):
        oof, y_train, scores, y = view_scores(table, unseen=digit)
        fusion = METHODS[options.method]().fit(oof, y_train)
        odd = fusion.novelty(scores)
        rivals = fusion.predict_mass(scores).conflict, -fusion.predict_proba(scores).max(axis=1)
        areas = [roc_auc_score(y == digit, values) for values in (odd, *rivals)]
        found.append([*areas, (odd[y != digit] > 0.95).mean(), (odd[y == digit] > 0.95).mean()])
    print(
        "AUROC: novelty {:.3f}, conflict {:.3f}, highest probability {:.3f}. Above 0.95: {:.1%} of "
        "known rows, {:.1%} of new ones".format(*np.mean(found, axis=0))
    )


def speed(options):
    """`apply` with and without checking, in one process, so that start-up hides nothing."""
    folder, train = options.paths[0], rows(0, 5000)
    paths = inputs(folder, options.rows, "parquet", "wide")
    fusion = fusewise.EvidenceFusion().fit(train[SOURCES], train["target"])
    watched, new = fusewise.Watch(fusion), rows(1, 20_000)[SOURCES]
    start = time.perf_counter()
    watched.update(new)
    print(f"Watch: {len(new) / (time.perf_counter() - start):,.0f} rows a second")
    fusewise.save(fusion, folder / "model.json")

    def passed(checker, *_):
        return Mock(fusion=checker.fusion)

    skipped = {
        "Checker": lambda fitted: Mock(fusion=fitted, add=lambda rows: rows),
        "remedy_for": passed,
    }
    seconds = {True: [], False: []}
    for checks in list(seconds) * 11:
        start = time.perf_counter()
        with nullcontext() if checks else patch.multiple("fusewise.workflows._apply", **skipped):
            fusewise.apply(folder / "model.json", paths, output=folder / "fused.parquet")
        seconds[checks].append(time.perf_counter() - start)
    checked, unchecked = map(np.median, seconds.values())
    print(f"apply: {checked:.3f} s checked, {unchecked:.3f} s not, ratio {checked / unchecked:.3f}")


def main():
    jobs = {job.__name__: job for job in (watch, streams, healthy, check, novelty, speed)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("job", choices=jobs)
    arguments.add_argument("paths", type=Path, nargs="+")
    arguments.add_argument("--method", choices=METHODS, default="evidence")
    arguments.add_argument("--rows", type=int, default=4_000_000)
    options = arguments.parse_args()
    jobs[options.job](options)


if __name__ == "__main__":
    main()
