"""AutoFusion beside its peers, on folders of prediction banks of different kinds."""

import argparse
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import _banks
import numpy as np
from _peers import ensemble_selection
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

PARTS, PART_ROWS = 5, 2000


def ours(name, bank, **options):
    import fusewise  # only now, since another release may have been put on the path

    def given(part):
        more = {"context": bank[f"context_{part}"].astype(str)} if "in_context" in bank else {}
        return fusewise.Predictions(bank[part], classes=range(bank[part].shape[2]), **more)

    fitted = getattr(fusewise, name)(**options).fit(given("oof"), bank["y_oof"])
    return fitted.predict_proba(given("test"))


def put_first(folder):
    sys.path.insert(0, str(folder))


def autogluon(bank, tempered=False):
    weights = ensemble_selection(bank["oof"], bank["y_oof"])
    oof, test = (np.einsum("nkc,k->nc", bank[part], weights) for part in ("oof", "test"))
    if not tempered:
        return test

    def scaled(proba, power):
        return softmax(power * np.log(proba.clip(1e-6)), axis=1)

    best = minimize_scalar(
        lambda t: _banks.log_loss(bank["y_oof"], scaled(oof, t)), bounds=(0.1, 10)
    )
    return scaled(test, best.x)


def columns(bank, part, log_odds=True):
    scores = np.log(bank[part].clip(1e-3, 1 - 1e-3)) if log_odds else bank[part]
    if scores.shape[2] == 2:
        scores = scores[:, :, 1] - log_odds * scores[:, :, 0]
    flat = scores.reshape(len(scores), -1)
    if "in_context" not in bank:
        return flat
    return np.hstack([flat, bank[f"context_{part}"][:, None] == np.unique(bank["context_oof"])])


def second_level(model, bank, log_odds=True):
    model.fit(columns(bank, "oof", log_odds), bank["y_oof"])
    return model.predict_proba(columns(bank, "test", log_odds))


def ridge(bank):
    grid = {"C": 1 / (len(bank["y_oof"]) * np.logspace(-3, 0, 4))}
    search = GridSearchCV(LogisticRegression(max_iter=200), grid, scoring="neg_log_loss", cv=3)
    return second_level(search, bank)


def boosted(bank):
    """Small trees, with as many rounds as three folds find best."""
    import lightgbm

    options = {"objective": "multiclass", "num_class": bank["oof"].shape[2], "verbose": -1}
    options |= {"num_leaves": 8, "learning_rate": 0.1, "lambda_l2": 1, "max_bin": 63}
    options |= {"feature_fraction": min(1, 30 / columns(bank, "oof").shape[1])}
    rows = lightgbm.Dataset(columns(bank, "oof"), bank["y_oof"], params=options)
    stop = [lightgbm.early_stopping(10, verbose=False)]
    rounds = len(
        lightgbm.cv(options, rows, 300, nfold=3, callbacks=stop)["valid multi_logloss-mean"]
    )
    return lightgbm.train(options, rows, rounds).predict(columns(bank, "test"))


METHODS = {
    "auto": partial(ours, "AutoFusion"),
    "stacking": partial(ours, "StackedFusion"),
    "evidence": partial(ours, "EvidenceFusion"),
    "monotone": partial(ours, "MonotoneFusion"),
    "recalibrated": partial(ours, "StackedFusion", single=True),
    "LightGBM": boosted,
    "logit-stacking": ridge,
    "StackingClassifier": partial(second_level, LogisticRegression(), log_odds=False),
    "AutoGluon-tempered": partial(autogluon, tempered=True),
    "AutoGluon": autogluon,
    "mean": lambda bank: bank["test"].mean(axis=1),
}


def kinds(folders):
    """Each folder's banks, and the same with their context if they have one."""
    for folder in folders:
        banks = _banks.load(folder)
        yield folder.name, banks
        if all("context_oof" in splits[0] for splits in banks.values()):
            told = {name: [b | {"in_context": True} for b in own] for name, own in banks.items()}
            yield f"{folder.name}, with context", told


def auc_on_parts(bank, method):
    """The mean test AUC after fits to disjoint parts of the training rows."""
    parts = np.arange(PARTS * PART_ROWS).reshape(PARTS, -1)
    found = [method(bank | {key: bank[key][rows] for key in ("oof", "y_oof")}) for rows in parts]
    return np.mean([roc_auc_score(bank["y_test"], proba[:, 1]) for proba in found])


def show(banks, methods, by_set):
    baseline = _banks.evaluate(banks, _banks.best_single)
    for name, method in methods.items():
        start = time.perf_counter()
        results = _banks.evaluate(banks, method)
        seconds = time.perf_counter() - start
        print(f"  {name:20}{_banks.summary(results, baseline)}  {seconds:.1f} s", flush=True)
        if by_set:
            print("   ", *(f" {key} {loss:.4f}" for key, (loss, _) in results.items()))
        for key, (bank, *_) in banks.items():
            if bank["oof"].shape[2] == 2 and len(bank["oof"]) >= PARTS * PART_ROWS:
                print(f"     AUC on parts of {key}: {auc_on_parts(bank, method):.5f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each holds banks of one kind")
    parser.add_argument("--only", nargs="*", choices=METHODS, default=METHODS)
    parser.add_argument("--by-set", action="store_true", help="also print each set's log loss")
    parser.add_argument("--against", type=Path, help="the src folder of another release")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # the peers warn of rare classes and slow convergence
    with ProcessPoolExecutor(1, get_context("spawn"), put_first, [options.against]) as other:
        for title, banks in kinds(options.folders):
            methods = {name: METHODS[name] for name in options.only}
            if options.against and "context" not in title:
                methods["the other auto"] = lambda b: other.submit(ours, "AutoFusion", b).result()
            print(title)
            show(banks, methods, options.by_set)


if __name__ == "__main__":
    main()
