"""Held-out scores on metrics that the fit has to be aimed at, beside blends made by hand."""

import warnings
from pathlib import Path

import _banks
import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from fusewise import AutoFusion, FusewiseWarning, RegressionFusion


def balanced_log_loss(y, proba):
    losses = -np.log(proba[np.arange(len(y)), y].clip(1e-6))
    return np.mean([losses[y == code].mean() for code in np.unique(y)])


# By the end of a bank's name: the metric's name, and the metric written out.
OF_AMOUNTS = {
    "pinball": ("pinball@0.9", lambda y, a: np.maximum(0.9 * (y - a), 0.1 * (a - y)).mean()),
    "mape": ("mape", lambda y, a: np.abs(a / y - 1).mean()),
    "rmsle": ("rmsle", lambda y, a: np.square(np.log1p(a.clip(0)) - np.log1p(y)).mean() ** 0.5),
}


def by_hand(bank, loss):
    """The test loss of the best source, of the mean, and of weights searched on the metric."""
    train, test = (np.moveaxis(bank[part], 1, -1) for part in ("oof", "test"))
    alone = np.eye(train.shape[-1])
    best = min(alone, key=lambda weights: loss(bank["y_oof"], train @ weights))
    found = minimize(
        lambda at: loss(bank["y_oof"], train @ softmax(at)), best, method="Nelder-Mead"
    )
    return [loss(bank["y_test"], test @ w) for w in (best, alone.mean(axis=0), softmax(found.x))]


def show(name, losses):
    ratio = losses[0] / min(losses[1:])
    print(f"{name:24}", *(f"{loss:9.4f}" for loss in losses), f"{ratio:9.3f}", flush=True)


def main():
    parser = _banks.parser(__doc__)
    parser.add_argument("--amounts", type=Path, help="folder of price_METRIC.0.npz")
    options = parser.parse_args()
    warnings.simplefilter("ignore", FusewiseWarning)
    print(f"{'':24}", *(f"{name:>9}" for name in ("auto", "best", "mean", "searched", "ratio")))
    for ending, (metric, loss) in OF_AMOUNTS.items() if options.amounts else ():
        bank = np.load(options.amounts / f"price_{ending}.0.npz")
        fused = (
            RegressionFusion(metric=metric).fit(bank["oof"], bank["y_oof"]).predict(bank["test"])
        )
        show(metric, [loss(bank["y_test"], fused), *by_hand(bank, loss)])
    table = []
    for name, (bank, *_) in _banks.load(options.banks).items():
        if bank["oof"].shape[2] == 2:
            fusion = AutoFusion(metric="balanced_log_loss").fit(bank["oof"], bank["y_oof"])
            ours = balanced_log_loss(bank["y_test"], fusion.predict_proba(bank["test"]))
            table.append([ours, *by_hand(bank, balanced_log_loss)])
            show(name, table[-1])
    show("balanced_log_loss, mean", np.mean(table, axis=0))


if __name__ == "__main__":
    main()
