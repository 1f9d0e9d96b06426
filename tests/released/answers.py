"""Seeded problems, and all that a stored estimator answers about them through its public names."""

from contextlib import suppress

import numpy as np

import fusewise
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
    "interaction_",
    "context_",
    "thresholds_",
    "intercept_",
    "cuts_",
    "grades_",
    "importance_",
]
METHODS = ["predict", "predict_proba", "predict_interval", "decide", "predict_set", "predict_mass"]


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


def regional_problem(n_rows, seed):
    """Each source is good at one site, and noise at the others."""
    rng = np.random.default_rng(seed)
    y, site = rng.permutation(n_rows) % 2, rng.integers(3, size=n_rows)
    signal = np.where(site[:, None] == np.arange(3), 4 * y[:, None] - 2, 0)
    lone = 1 / (1 + np.exp(-signal - rng.normal(size=(n_rows, 3)) * np.where(signal, 1, 0.7)))
    return Predictions(lone, sources=SOURCES, context={"site": np.array([*"xyz"])[site]}), y


def interacting_problem(n_rows, seed):
    lone = np.random.default_rng(seed).random((n_rows, 3))
    return Predictions(lone, sources=SOURCES), 1 * ((lone[:, 0] > 0.5) == (lone[:, 1] > 0.5))


def coarse_problem(n_rows, seed):
    scores, y = problem(n_rows, 3, seed)
    merged = np.insert(scores.scores, 3, 0, axis=2)
    merged[:, 0, 3], merged[:, 0, :2] = merged[:, 0, :2].sum(axis=1), 0
    known = np.array([[0, 0, 1, 1], [1, 1, 1, 0], [1, 1, 1, 0]], bool)
    names = {"sources": SOURCES, "classes": [*scores.classes, "insect"], "known": known}
    return Predictions(merged, coarse={"insect": ["ant", "bee"]}, **names), y


def reversed_problem(n_rows, seed):
    scores, y = problem(n_rows, 2, seed)
    scores.scores[:, 1] = scores.scores[:, 1, ::-1].copy()
    return scores, y


def skewed_problem(n_rows, seed):
    scores, y = problem(4 * n_rows, 2, seed)
    rows = np.flatnonzero((y == "ant") | (np.arange(len(y)) % 4 == 0))[:n_rows]
    return scores.take(rows), y[rows]


def votes_problem(n_rows, seed):
    scores, y = problem(n_rows, 3, seed)
    said = dict(zip(SOURCES, scores.classes[scores.scores.argmax(axis=2).T], strict=True))
    return fusewise.Votes(said), dict(enumerate(y[:20].tolist()))


def amounts_problem(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(3, size=n_rows)
    scores = y[:, None] + rng.normal(size=(n_rows, 3))
    scores[::5, 1] = np.nan
    return dict(zip(SOURCES, scores.T, strict=True)), y


def grades_problem(n_rows, seed):
    scores, y = amounts_problem(n_rows, seed)
    return scores, y.round().clip(2, 4).astype(int)


def labels_problem(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = 1 * (rng.random((n_rows, 4)) < 0.3)
    return {name: 1 / (1 + np.exp(1 - 2 * y + rng.normal(size=y.shape))) for name in SOURCES}, y


def any_problem(n_rows, seed, kind=None, **shape):
    return globals()[f"{kind}_problem" if kind else "problem"](n_rows, seed=seed, **shape)


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, (X.sum(axis=1) + rng.normal(size=n_rows) > 0).astype(int)


def answers(estimator, X):
    """Plain data by name."""
    found = {name: getattr(estimator, name) for name in ATTRIBUTES if hasattr(estimator, name)}
    for name in (*METHODS, "transform"):
        if hasattr(estimator, name):
            found[name] = getattr(estimator, name)(X)
    if hasattr(estimator, "predict_set"):
        found["covering_sets"] = estimator.predict_set(X, coverage=0.8)
        found |= {f"explain.{name}": values for name, values in estimator.explain(X).items()}
    with suppress(AttributeError, fusewise.InputError):  # without a summary of training
        found["novelty"] = estimator.novelty(X)
    return {name: _plain(value) for name, value in found.items()}


def watch_answers(watch):
    """Labels for rows that wait, and then new rows."""
    watch.learn(problem(90, 2, 1)[1][60:], ids=range(60, 90))
    return [_plain(watch.update(problem(6, 2, 2)[0], ids=range(90, 96))), _plain(watch.gain)]


def cascade_answers(cascade):
    result = cascade.replay(problem(40, 2, 2)[0])
    return [_plain(result.labels), _plain(result.cost)]


def _plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(part) for part in value] if isinstance(value, tuple) else value
