"""AutoFusion beside its peers on the prediction banks."""

import time
import warnings

import _banks
import numpy as np
from _peers import ensemble_selection
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from fusewise import Predictions
from fusewise.methods._rules import make_combiner


def ours(name):
    def method(bank):
        classes = range(bank["oof"].shape[2])
        combiner = make_combiner(name).fit(Predictions(bank["oof"], classes=classes), bank["y_oof"])
        return combiner.predict_proba(bank["test"])

    return method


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


def second_level(model, features):
    def method(bank):
        oof, test = (features(bank[part], bank) for part in ("oof", "test"))
        model.fit(oof.reshape(len(oof), -1), bank["y_oof"])
        return model.predict_proba(test.reshape(len(test), -1))

    return method


def probabilities(scores, _):
    return scores[:, :, 1] if scores.shape[2] == 2 else scores


def log_odds(scores, _):
    logs = np.log(scores.clip(1e-3, 1 - 1e-3))
    return logs[:, :, 1] - logs[:, :, 0] if scores.shape[2] == 2 else logs


def log_odds_of_best(scores, bank):
    return log_odds(scores[:, [_banks.best_source(bank)]], bank)


def ridge(features):
    def method(bank):
        grid = {"C": 1 / (len(bank["y_oof"]) * np.logspace(-3, 0, 4))}
        model = LogisticRegression(max_iter=200)
        search = GridSearchCV(model, grid, scoring="neg_log_loss", cv=3)
        return second_level(search, features)(bank)

    return method


METHODS = {
    "Best single source": _banks.best_single,
    "Dempster, discounted by accuracy": ours("plain-dempster"),
    "Mean of probabilities": ours("mean"),
    "AutoGluon EnsembleSelection": autogluon,
    "StackingClassifier's second level": second_level(LogisticRegression(), probabilities),
    "AutoGluon, then temperature": lambda bank: autogluon(bank, tempered=True),
    "Ridge logistic on the best source": ridge(log_odds_of_best),
    "Ridge logistic on log odds": ridge(log_odds),
    **{
        f"fusewise {name}": ours(name)
        for name in ("recalibrated", "monotone", "evidence", "stacking", "auto")
    },
}


def main():
    parser = _banks.parser(__doc__)
    parser.add_argument("--only", default="", help="run the methods whose name holds this text")
    arguments = parser.parse_args()
    banks = _banks.load(arguments.banks)
    baseline = _banks.evaluate(banks, _banks.best_single)
    warnings.simplefilter("ignore")  # the peers warn of rare classes and slow convergence
    for name, method in METHODS.items():
        if arguments.only in name:
            start = time.process_time()
            line = _banks.summary(_banks.evaluate(banks, method), baseline)
            seconds = (time.process_time() - start) / sum(map(len, banks.values()))
            print(f"{name:36}{line}  {seconds:.2f} s a fit", flush=True)


if __name__ == "__main__":
    main()
