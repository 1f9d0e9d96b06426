"""Seeded problems, and all that a stored estimator answers about them through its public names."""

import numpy as np

from fusewise import Predictions

SOURCES = ["forest", "knn", "svm"]
ATTRIBUTES = [
    "classes_",
    "sources_",
    "class_prior_",
    "n_features_in_",
    "chosen_",
    "summary_",
    "threshold_",
    "weights_",
    "selected_",
    "reliability_",
    "exponents_",
    "confusion_",
    "delta_",
    "widen_",
    "isotonic_share_",
    "overruled_",
    "n_errors_",
    "non_monotonicity_",
    "certificate_",
]


def problem(n_rows, n_classes, seed, *, absent=False, partial=False, raw=False):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    logits = rng.normal(size=(n_rows, 3, n_classes)) + np.eye(n_classes)[y][:, None]
    known = np.ones((3, n_classes), bool)
    known[2, 0] = not partial
    odds = np.exp(logits) * known
    scores = 40 * logits if raw else odds / odds.sum(axis=2, keepdims=True)
    if absent:
        scores[rng.random((n_rows, 3)) < 0.15] = np.nan
    classes = np.array(["ant", "bee", "cow"][:n_classes])
    return Predictions(scores, sources=SOURCES, classes=classes, known=known), classes[y]


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (X.sum(axis=1) + rng.normal(size=n_rows) > 0).astype(int)


def answers(estimator, X):
    """Plain data by name."""
    found = {name: getattr(estimator, name) for name in ATTRIBUTES if hasattr(estimator, name)}
    for name in ("predict", "predict_proba", "decide", "predict_set", "predict_mass", "transform"):
        if hasattr(estimator, name):
            found[name] = getattr(estimator, name)(X)
    if hasattr(estimator, "conformalize"):
        found["covering_sets"] = estimator.predict_set(X, coverage=0.8)
        found |= {f"explain.{name}": values for name, values in estimator.explain(X).items()}
    return {name: _plain(value) for name, value in found.items()}


def _plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(part) for part in value] if isinstance(value, tuple) else value
