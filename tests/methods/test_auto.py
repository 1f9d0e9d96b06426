import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import GroupKFold, PredefinedSplit, TimeSeriesSplit

import fusewise
from fusewise import AutoFusion, EvidenceFusion, Predictions, StackedFusion
from fusewise.scoring._metrics import METRICS
from tests.samples import log_loss, make_scores


def rare_positives(n_rows, seed):
    rng = np.random.default_rng(seed)
    z = 1.5 * rng.normal(size=n_rows) - 3.5
    return expit(z[:, None] + rng.normal(size=(n_rows, 3))), (rng.random(n_rows) < expit(z)) * 1


@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_beats_the_best_source_and_the_mean_and_says_how(n_classes):
    scores, y = make_scores(4000, 4, n_classes)
    fitted = AutoFusion().fit(scores[:800], y[:800])
    rivals = [scores[800:, 0], scores[800:].mean(axis=1)]
    assert log_loss(y[800:], fitted.predict_proba(scores[800:])) < 0.95 * min(
        log_loss(y[800:], p) for p in rivals
    )
    assert sum(fitted.chosen_.values()) == pytest.approx(1)
    assert next(iter(fitted.chosen_)) in fitted.summary_
    assert fitted.threshold_ is None


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_improves_on_the_best_source(metric):
    scores, y = make_scores(3400, 3, 3)
    fitted = AutoFusion(metric=metric).fit(scores[:400], y[:400])
    answer = (fitted.decide if METRICS[metric].on_labels else fitted.predict_proba)(scores[400:])
    loss = METRICS[metric].loss
    assert loss(y[400:], np.asarray(answer)) < loss(y[400:], scores[400:, 0])


@pytest.mark.parametrize(
    ("metric", "score"), [("f1", f1_score), ("balanced_accuracy", balanced_accuracy_score)]
)
def test_the_threshold_moves_predict_and_is_saved(metric, score, tmp_path):
    fitted = AutoFusion(metric=metric).fit(*rare_positives(1500, 0))
    new, y = rare_positives(10_000, 1)
    proba = fitted.predict_proba(new)[:, 1]
    assert_array_equal(fitted.decide(new), proba > fitted.threshold_)
    assert_array_equal(fitted.predict(new), fitted.decide(new))
    assert score(y, fitted.predict(new)) > score(y, proba > 0.5) + 0.05
    fusewise.save(fitted, tmp_path / "model.json")
    assert_array_equal(fusewise.load(tmp_path / "model.json").decide(new), fitted.decide(new))


@pytest.mark.parametrize("n_rows", [3000, 24_000])
def test_sources_that_interact_are_corrected(n_rows):
    rng = np.random.default_rng(0)
    z = 1.5 * rng.normal(size=(n_rows + 4000, 4))
    truth = expit(3 * np.maximum(z[:, :2].min(axis=1), z[:, 2:].min(axis=1)))
    scores, y = expit(z), (rng.random(len(z)) < truth).astype(int)
    auto, additive = (
        log_loss(y[n_rows:], each.fit(scores[:n_rows], y[:n_rows]).predict_proba(scores[n_rows:]))
        for each in (AutoFusion(), StackedFusion())
    )
    assert auto < 0.92 * additive


def test_f1_is_that_of_the_positive_label_wherever_it_sorts():
    scores, y = rare_positives(1000, 0)
    fitted = AutoFusion(metric="f1", pos_label="bad").fit(scores, np.where(y, "bad", "good"))
    assert fitted.threshold_ < 0.4
    assert_array_equal(fitted.decide([[0.01] * 3, [0.9] * 3]), ["good", "bad"])


def test_monotone_holds_even_against_a_source_that_points_the_wrong_way():
    scores, y = make_scores(300, 3)
    scores = np.column_stack([scores[:, :2, 1], scores[:, 2, 0]])
    fitted = AutoFusion(monotone=True, metric="f1", trust=True).fit(scores, y)
    for source in range(3):
        for raised in (np.nextafter(scores[:, source], 1), np.sqrt(scores[:, source])):
            higher = scores.copy()
            higher[:, source] = raised
            assert (fitted.predict_proba(higher)[:, 1] >= fitted.predict_proba(scores)[:, 1]).all()
            assert (fitted.decide(higher) >= fitted.decide(scores)).all()


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_rows_with_an_absent_source_are_answered_by_evidence(share):
    scores, y = make_scores(300, 3)
    scores[np.random.default_rng(0).random((300, 3)) < share] = np.nan
    gapped = scores[np.isnan(scores).any(axis=(1, 2))]
    fitted, evidence = AutoFusion().fit(scores, y), EvidenceFusion().fit(scores, y)
    assert_allclose(fitted.predict_proba(gapped), evidence.predict_proba(gapped))
    assert_allclose(fitted.predict_mass(gapped).ignorance, evidence.predict_mass(gapped).ignorance)


def test_weights_decide_which_source_to_trust():
    scores, y = make_scores(400, 1)
    first_half = np.arange(400) < 200
    both = np.column_stack(
        [np.where(half, scores[:, 0, 1], scores[::-1, 0, 1]) for half in (first_half, ~first_half)]
    )
    for weight, expected in ((first_half, 1), (~first_half, 0)):
        assert AutoFusion(trust=True).fit(both, y, weight + 0.01).predict([[0.9, 0.1]]) == [
            expected
        ]


@pytest.mark.parametrize(
    "cv", [3, GroupKFold(3), TimeSeriesSplit(3), PredefinedSplit(np.arange(150) % 2)]
)
def test_any_splitter_serves(cv):
    scores, y = make_scores(150)
    groups = np.arange(150) // 5 if isinstance(cv, int | GroupKFold) else None
    fitted = AutoFusion(cv=cv).fit(scores, y, np.arange(150) > 3, groups)
    assert fitted.score(scores, y) > 0.8


@pytest.mark.parametrize(
    "change",
    [
        lambda scores, y: (scores[:6], y[:6]),
        lambda scores, y: (scores[:20], y[:20]),
        lambda scores, y: (scores[:, :1], y),
        lambda scores, y: (scores[:, [0, 0, 0]], y),
        lambda scores, y: (np.full_like(scores, 0.5), y),
        lambda scores, y: (scores, np.arange(len(y)) < 1),
        lambda scores, y: (scores, np.arange(len(y)) < 2),
    ],
    ids=["6 rows", "20 rows", "one source", "identical", "constant", "class of 1", "class of 2"],
)
def test_awkward_input_does_no_worse_than_the_prior(change):
    scores, y = change(*make_scores(80))
    fitted, y = AutoFusion().fit(scores, y), y.astype(int)
    prior = np.tile(fitted.class_prior_, (len(y), 1))
    assert log_loss(y, fitted.predict_proba(scores)) < log_loss(y, prior) + 0.03


@pytest.mark.parametrize("by_class", [True, False])
def test_two_groups_are_enough(by_class):
    scores, y = make_scores(80)
    groups = y if by_class else np.arange(80) < 40
    assert AutoFusion().fit(scores, y, groups=groups).score(scores, y) > 0.8


def test_a_class_without_training_rows_keeps_its_column():
    scores, y = make_scores(150, 3, 3)
    named = Predictions(scores, classes=["a", "b", "c"])
    fitted = AutoFusion(metric="f1").fit(named[y < 2], np.array(["a", "b"])[y[y < 2]])
    assert fitted.classes_.tolist() == ["a", "b", "c"]
    assert_allclose(fitted.predict_proba(named).sum(axis=1), 1)
