"""Test log loss of monotone fusion and its rivals, on prediction banks and where sources interact.

python benchmarks/monotone_quality.py BANKS
"""

import time
from dataclasses import replace

import _banks
import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from fusewise import IsotonicRegressor, MonotoneFusion


def both_classes(positive):
    return np.column_stack([1 - positive, positive])


def fusion(**options):
    def method(bank):
        return MonotoneFusion(**options).fit(bank["oof"], bank["y_oof"]).predict_proba(bank["test"])

    return method


def blend_alone(bank):
    fitted = MonotoneFusion(widen=1).fit(bank["oof"], bank["y_oof"])
    fitted._model = replace(fitted._model, share=0.0)
    return fitted.predict_proba(bank["test"])


def plain_isotonic(bank):
    model = IsotonicRegressor().fit(bank["oof"][:, :, 1], bank["y_oof"])
    return both_classes(model.predict(bank["test"][:, :, 1]).clip(1e-3, 1 - 1e-3))


def boosting(**options):
    def method(bank):
        rising = [1] * bank["oof"].shape[1]
        model = HistGradientBoostingClassifier(monotonic_cst=rising, random_state=0, **options)
        return model.fit(bank["oof"][:, :, 1], bank["y_oof"]).predict_proba(bank["test"][:, :, 1])

    return method


ANY_CLASSES = {
    "MonotoneFusion": fusion(),
    "  with widen=1": fusion(widen=1),
    "  its blend alone": blend_alone,
    'fit_mode="exact"': fusion(fit_mode="exact"),
}
TWO_CLASSES = {
    **ANY_CLASSES,
    "IsotonicRegressor": plain_isotonic,
    "Monotone boosting": boosting(),
    "  shallow and slow": boosting(max_depth=3, learning_rate=0.05, l2_regularization=1),
}


def interacting(n_rows, seed):
    """Two pairs of sources: a case is likely when both of either pair say so."""
    rng = np.random.default_rng(seed)
    z = 1.5 * rng.standard_normal((n_rows + 5000, 4))
    truth = expit(3 * np.maximum(z[:, :2].min(axis=1), z[:, 2:].min(axis=1)))
    y, scores = (rng.random(len(z)) < truth).astype(int), expit(np.stack([-z, z], axis=2))
    train, test = slice(n_rows), slice(n_rows, None)
    bank = {"oof": scores[train], "y_oof": y[train], "test": scores[test], "y_test": y[test]}
    return {**bank, "truth": both_classes(truth[test])}


def main():
    banks = _banks.load(_banks.parser(__doc__).parse_args().banks)
    binary = {name: splits for name, splits in banks.items() if splits[0]["oof"].shape[2] == 2}
    others = {name: splits for name, splits in banks.items() if name not in binary}
    for title, sets, methods in (("two", binary, TWO_CLASSES), ("more", others, ANY_CLASSES)):
        if sets:
            print(f"\n{len(sets)} sets of {title} classes: log loss against the best single source")
            baseline = _banks.evaluate(sets, _banks.best_single)
            for name, method in {"Best single source": _banks.best_single, **methods}.items():
                print(f"{name:<20}", _banks.summary(_banks.evaluate(sets, method), baseline))
    simulated = {n: [interacting(n, seed) for seed in range(3)] for n in (500, 3000, 30_000)}
    print("\nInteracting sources: log loss after training on", list(simulated), "rows")
    for name, method in {**TWO_CLASSES, "True probabilities": lambda bank: bank["truth"]}.items():
        losses = [loss for loss, _ in _banks.evaluate(simulated, method).values()]
        print(f"{name:<20}", *(f"{loss:.3f}" for loss in losses))
    print("\nCPU seconds to fit MonotoneFusion on 6 sources")
    rng = np.random.default_rng(0)
    for n_rows, n_classes in ((3000, 2), (3000, 7), (30_000, 2), (1_000_000, 2)):
        y = rng.integers(n_classes, size=n_rows)
        common = 2 * np.eye(n_classes)[y] + rng.standard_normal((n_rows, n_classes))
        scores = np.exp(common[:, None] + rng.standard_normal((n_rows, 6, n_classes)))
        scores /= scores.sum(axis=2, keepdims=True)
        start = time.process_time()
        MonotoneFusion().fit(scores, y)
        print(f"{n_rows:>9,} rows, {n_classes} classes: {time.process_time() - start:.2f}")


if __name__ == "__main__":
    main()
