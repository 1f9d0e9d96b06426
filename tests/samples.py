"""Seeded scores for tests."""

from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from scipy.special import expit, softmax

import fusewise
from fusewise.core._sample import make_sample
from fusewise.tasks._classes import Classes


def make_scores(n_rows=120, n_sources=3, n_classes=2, seed=0):
    """Probabilities of sources that share some noise and differ in skill, and the labels."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    signal = np.eye(n_classes)[y][:, None] * np.linspace(1.8, 0.9, n_sources)[:, None]
    noise = rng.normal(size=(n_rows, n_sources, n_classes)) + 0.5 * rng.normal(
        size=(n_rows, 1, n_classes)
    )
    return softmax(signal + noise, axis=2), y


def log_loss(y, proba):
    return -np.log(proba[np.arange(len(y)), y].clip(1e-6)).mean()


def saved_and_loaded(combiner):
    with TemporaryDirectory() as folder:
        fusewise.save(combiner, f"{folder}/model.json")
        return fusewise.load(f"{folder}/model.json")


def make_book(n_rows, seed=0):
    """A lender's scores and labels. `bureau` falls with risk, and is mostly absent for bad rows."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(3, n_rows))
    y = (rng.random(n_rows) < expit(z[0] + 2 * z[1:].min(axis=0))).astype(int)
    bureau = (600 - 70 * z[0]).round().clip(300, 850)
    bureau[rng.random(n_rows) < 0.05 + 0.2 * y] = np.nan
    return pl.DataFrame({"bureau": bureau, "pd": expit(z[1] - 1), "margin": 2 * z[2]}), y


def named_problem(n_rows, n_classes, seed):
    """A dict of three sources' probabilities, and labels that are words."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    odds = np.exp(rng.normal(size=(n_rows, 3, n_classes)) + np.eye(n_classes)[y][:, None])
    scores = odds / odds.sum(axis=2, keepdims=True)
    classes = np.array(["ant", "bee", "cow"][:n_classes])
    return dict(zip(["forest", "knn", "svm"], scores.swapaxes(0, 1), strict=True)), classes[y]


def sample_of(scores, y, weight=None, groups=None, ids=None):
    """The training rows as a method's `learn` gets them, for tests of kernels."""
    given = fusewise.Predictions(scores, ids=ids, classes=range(scores.shape[2]))
    return make_sample(*Classes.settle(given, y), weight, groups)
