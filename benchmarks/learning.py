"""What `Watch` gains from labels that come late, beside a sliding refit and river.

    python benchmarks/learning.py drift DRIFT [--delay 100] [--no-peers]
    python benchmarks/learning.py steady FOLDER...
    python benchmarks/learning.py amounts electricity.csv.gz
    python benchmarks/learning.py persist SEQUENCES
    python benchmarks/learning.py speed DRIFT

Each figure is the loss over that of the frozen `auto`: log loss, or RMSE for amounts.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from _banks import GUARD, load, log_loss
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import fusewise

STEP = 10  # rows at a call; no label comes sooner than its delay
WINDOW, REFIT_EVERY = 2000, 200
N_TRAINING, N_ROWS = 5000, 20_000
# A column and its first row. Victoria's columns are constant in the earlier ones.
AMOUNTS = [("nswprice", 0), ("nswdemand", 0), ("vicdemand", 18_000), ("transfer", 18_000)]


def learned(fusion, scores, y, delay, is_labelled=None, step=STEP, **options):
    watch, answers = fusewise.Watch(fusion, learn=True, **{"faults": False} | options), []
    for start in range(0, len(y), step):
        due = np.arange(max(start - delay - step + 1, 0), max(start - delay + 1, 0))
        due = due if is_labelled is None else due[is_labelled[due]]
        watch.learn(y[due], ids=due)
        answers.append(watch.update(scores[start : start + step]))
    return np.concatenate(answers)


def refitted(make, answer, frozen, known, y_known, scores, y, delay):
    """Fitted again on the last rows that have labels, which at first are those of training."""
    rows, truth, answers = np.concatenate([known, scores]), np.append(y_known, y), frozen.copy()
    for start in range(REFIT_EVERY, len(y), REFIT_EVERY):
        end = len(known) + max(start - delay + 1, 0)
        window, part = slice(max(end - WINDOW, 0), end), slice(start, start + REFIT_EVERY)
        try:
            fusion = make().fit(rows[window], truth[window])
        except fusewise.InputError:  # the window has one class, say
            continue
        if frozen.ndim == 1 or len(fusion.classes_) == frozen.shape[1]:
            answers[part] = getattr(fusion, answer)(scores[part])
    return answers


def by_river(known, y_known, scores, y, delay):
    """Its logistic or softmax regression on the log odds, first run over the training rows."""
    from river import linear_model

    n_classes = scores.shape[2]
    logs = np.log(np.concatenate([known, scores]) + 0.01)
    if n_classes == 2:
        model, odds = linear_model.LogisticRegression(), logs[:, :, 1] - logs[:, :, 0]
    else:
        model, odds = linear_model.SoftmaxRegression(), logs - logs.mean(axis=2, keepdims=True)
    rows = [dict(enumerate(row)) for row in odds.reshape(len(odds), -1).tolist()]
    truth, answers = np.append(y_known, y).tolist(), []
    for row, label in zip(rows, y_known.tolist(), strict=False):
        model.learn_one(row, label)
    for row in range(len(known), len(rows)):
        if row - delay >= len(known):
            model.learn_one(rows[row - delay], truth[row - delay])
        proba = model.predict_proba_one(rows[row])
        answers.append([proba.get(code, 0.0) for code in range(n_classes)])
    return np.array(answers)


def fitted(folders):
    for folder in folders:
        for name, (bank, *_) in load(folder).items():
            if name != GUARD:
                fusion = fusewise.AutoFusion().fit(bank["oof"], bank["y_oof"])
                yield name, fusion, bank, fusion.predict_proba(bank["test"])


def show(ratios):
    table = pl.DataFrame([{"set": name, **found} for name, found in ratios.items()])
    with pl.Config(float_precision=3, tbl_rows=-1):
        print(table)
    for column in table.drop("set"):
        print(f"{column.name}: {np.exp(column.log().mean()):.3f}, worst {column.max():.3f}")


def drift(options):
    ratios, delay = {}, options.delay
    for name, fusion, bank, frozen in fitted(options.paths):
        rows = bank["test"], bank["y_test"], delay
        answers = {
            "Watch": learned(fusion, *rows),
            "with faults": learned(fusion, *rows, faults=True),
        }
        if not options.no_peers:
            known = bank["oof"], bank["y_oof"]
            refit = fusewise.StackedFusion, "predict_proba", frozen
            answers |= {"refit": refitted(*refit, *known, *rows), "river": by_river(*known, *rows)}
        loss = log_loss(bank["y_test"], frozen)
        ratios[name] = {way: log_loss(bank["y_test"], each) / loss for way, each in answers.items()}
    show(ratios)


def steady(options):
    """Shuffled rows, with every label or with only those of the frozen fusion's errors."""
    ratios = {}
    for number, (name, fusion, bank, frozen) in enumerate(fitted(options.paths)):
        order = np.random.default_rng(0).permutation(len(frozen))
        scores, y, frozen = bank["test"][order], bank["y_test"][order], frozen[order]
        chosen = {"all labels": None, "errors only": frozen.argmax(axis=1) != y}
        ratios[f"{number} {name}"] = {
            case: log_loss(y, learned(fusion, scores, y, options.delay, rows)) / log_loss(y, frozen)
            for case, rows in chosen.items()
        }
    show(ratios)


def amount_stream(table, column, first, is_shuffled):
    """Four regressors of one column from the others: training scores and truth, then the rest."""
    rows = table.slice(first, N_ROWS)
    rows = rows.sample(fraction=1, shuffle=True, seed=0) if is_shuffled else rows
    X, y = rows.drop(column, "date", "target").to_numpy(), rows[column].to_numpy()
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-3)
    models = [
        Ridge(),
        KNeighborsRegressor(20),
        DecisionTreeRegressor(min_samples_leaf=20, random_state=0),
        HistGradientBoostingRegressor(max_iter=30, random_state=0),
    ]
    early = X[:N_TRAINING], y[:N_TRAINING]
    known = np.column_stack([cross_val_predict(model, *early, cv=3) for model in models])
    scores = np.column_stack([model.fit(*early).predict(X[N_TRAINING:]) for model in models])
    return known, y[:N_TRAINING], scores, y[N_TRAINING:]


def amounts(options):
    table = pl.read_csv(options.paths[0], infer_schema_length=None)
    for is_shuffled in (False, True):
        ratios = {}
        for column, first in AMOUNTS:
            known, y_known, scores, y = amount_stream(table, column, first, is_shuffled)
            fusion = fusewise.RegressionFusion().fit(known, y_known)
            frozen, rows = fusion.predict(scores), (scores, y, options.delay)
            answers = {"Watch": learned(fusion, *rows)}
            answers["with faults"] = learned(fusion, *rows, faults=True)
            if not is_shuffled:
                refit = fusewise.RegressionFusion, "predict", frozen
                answers["refit"] = refitted(*refit, known, y_known, *rows)
            error = np.linalg.norm(frozen - y)
            ratios[column] = {
                way: np.linalg.norm(each - y) / error for way, each in answers.items()
            }
        print("shuffled" if is_shuffled else "in time order")
        show(ratios)


def with_memory(fusion, bank, part):
    """The sources and two running means of their fusion, and each row's recording."""
    scores = bank[part]
    recording = bank.get(f"sequence_{part}", np.zeros(len(scores)))
    proba = pl.DataFrame(fusion.predict_proba(scores))
    means = [pl.all().ewm_mean(alpha=alpha).over(pl.Series(recording)) for alpha in (0.4, 0.05)]
    memory = np.stack([proba.select(mean).to_numpy() for mean in means], axis=1)
    return np.concatenate([scores, memory], axis=1), recording


def persist(options):
    """The sensor guide's recipe for classes that last."""
    ratios = {}
    for name, fusion, bank, frozen in fitted(options.paths):
        known, recording = with_memory(fusion, bank, "oof")
        n_recordings, y = len(np.unique(recording)), bank["y_test"]
        groups = recording if n_recordings > 2 else None
        lasting = fusewise.AutoFusion(trust=True).fit(known, bank["y_oof"], groups=groups)
        proba = lasting.predict_proba(with_memory(fusion, bank, "test")[0])
        ratios[f"{name} ({n_recordings})"] = {"recipe": log_loss(y, proba) / log_loss(y, frozen)}
    show(ratios)


def speed(options):
    """CPU time with learning over that without, as the least of three runs."""
    for name, fusion, bank, _ in fitted(options.paths):
        for step, n_rows in ((100, 4000), (1, 400)):
            scores, y, seconds = bank["test"][:n_rows], bank["y_test"][:n_rows], ([], [])
            for _ in range(3):
                start, watch = time.process_time(), fusewise.Watch(fusion)
                for first in range(0, len(y), step):
                    watch.update(scores[first : first + step])
                seconds[0].append(time.process_time() - start)
                start = time.process_time()
                learned(fusion, scores, y, options.delay, step=step, faults=True)
                seconds[1].append(time.process_time() - start)
            plain, learning = map(min, seconds)
            rate = f"{len(y) / plain:,.0f} rows a second"
            print(f"{name}, {step} a call: {rate}; learning × {learning / plain:.2f}")


def main():
    jobs = {job.__name__: job for job in (drift, steady, amounts, persist, speed)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("job", choices=jobs)
    arguments.add_argument("paths", type=Path, nargs="+")
    arguments.add_argument("--delay", type=int, default=100)
    arguments.add_argument("--no-peers", action="store_true")
    options = arguments.parse_args()
    warnings.simplefilter("ignore", fusewise.FusewiseWarning)
    jobs[options.job](options)


if __name__ == "__main__":
    main()
