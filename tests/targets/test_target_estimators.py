"""The estimators of amounts, grades and several labels, and their comparison."""

import itertools
import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge

import fusewise
from fusewise import FusewiseWarning, InputError, MultiLabelFusion, OrdinalFusion, RegressionFusion
from fusewise.methods.grades._fit import best_cuts
from fusewise.tasks._table import TASKS

FAMILIES = {
    "regression": RegressionFusion,
    "ordinal": OrdinalFusion,
    "multilabel": MultiLabelFusion,
}
every_task = pytest.mark.parametrize("task", FAMILIES)


def problem(task, n_rows=600, seed=0, noise=(0.5, 0.6, 1.0)):
    rng = np.random.default_rng(seed)
    known = rng.normal(size=(n_rows, 1, 4))
    scores = known + rng.normal(size=(n_rows, len(noise), 4)) * np.array(noise)[:, None]
    if task == "multilabel":
        return expit(2 * scores - 1), 1 * (rng.random((n_rows, 4)) < expit(4 * known[:, 0] - 2))
    y = known[:, 0, 0] + 3 + 0.2 * rng.normal(size=n_rows)
    return scores[:, :, 0] + 3, y.round().clip(1, 5).astype(int) if task == "ordinal" else y


def answers(fusion, scores):
    return getattr(fusion, "predict_proba", fusion.predict)(scores)


@every_task
def test_answers_survive_a_file_a_pickle_any_batch_and_any_order(task, tmp_path):
    scores, y = problem(task)
    scores[::7, 1] = scores[5] = np.nan
    fusion = FAMILIES[task]().fit(scores, y)
    whole = answers(fusion, scores)
    assert np.isfinite(whole).all()
    fusewise.save(fusion, tmp_path / "model.json")
    for copy in (fusewise.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fusion))):
        assert type(copy) is type(fusion)
        assert np.array_equal(answers(copy, scores), whole)
        assert np.array_equal(copy.predict(scores), fusion.predict(scores))
    assert all(np.array_equal(answers(fusion, scores[[n]]), whole[[n]]) for n in range(15))
    turned = FAMILIES[task]().fit(scores[::-1, ::-1], y[::-1])
    assert np.allclose(answers(turned, scores[:, ::-1]), whole, atol=1e-3)


def test_a_model_of_another_task_is_a_damaged_file(tmp_path):
    fusewise.save(RegressionFusion().fit(*problem("regression")), path := tmp_path / "model.json")
    content = json.loads(path.read_text()) | {"task": "multilabel", "checksum": None}
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        fusewise.load(path)


@every_task
def test_the_verdict_finds_a_gain_and_claims_none_from_noisy_copies(task):
    found = fusewise.compare(*problem(task, 1000), task=task)
    assert (found.verdict, found.task) == ("fusion_helps", task)
    assert [each.name for each in found.source_analysis.sources][-1] == "source 3"
    assert json.loads(found.to_json())["baselines"][-1]["name"] == "constant"
    found = fusewise.compare(*problem(task, noise=(0, 0.3, 0.3)), task=task, details=False)
    assert found.verdict != "fusion_helps"


@pytest.mark.parametrize(
    ("task", "name", "twin"),
    [
        ("regression", "rmse", metrics.root_mean_squared_error),
        ("regression", "mae", metrics.mean_absolute_error),
        ("regression", "r2", metrics.r2_score),
        ("ordinal", "qwk", lambda *a, **k: metrics.cohen_kappa_score(*a, weights="quadratic", **k)),
        ("ordinal", "accuracy", metrics.accuracy_score),
        ("multilabel", "roc_auc", metrics.roc_auc_score),
        ("multilabel", "macro_f1", lambda *a, **k: metrics.f1_score(*a, average="macro", **k)),
        ("multilabel", "micro_f1", lambda *a, **k: metrics.f1_score(*a, average="micro", **k)),
    ],
)
def test_metrics_match_scikit_learn_and_influences_are_their_slopes(task, name, twin):
    scores, y = problem(task, 200)
    metric, weight = TASKS[task].metrics[name], np.linspace(0.5, 2, len(y))
    answer = scores[:, 0]
    if metric.on_labels:
        answer = (answer + 0.4).round().clip(1, 5) if task == "ordinal" else answer.round()
    rows = y.reshape(len(y), -1) * 1.0, answer.reshape(len(y), -1)
    score = metric.score(*rows, weight)
    assert score == pytest.approx(twin(y, answer, sample_weight=weight))
    nudged = weight * (1 + 1e-5 * (np.arange(len(y)) == 3))
    slope = (metric.score(*rows, nudged) - score) / 1e-5
    assert metric.influences(*rows, weight, 1, [])[0][3] == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("metric", ["qwk", "mae", "accuracy"])
def test_the_cut_points_are_the_best_of_all(metric):
    table, worth = np.random.default_rng(1).random((7, 3)) ** 3, np.array([1.0, 2, 4])
    table += np.repeat(np.eye(3), [2, 3, 2], axis=0) / 3
    y = np.tile(worth, 7)[:, None]

    def loss(cuts):
        decided = np.repeat(worth[np.searchsorted(cuts, np.arange(7), side="right")], 3)
        return TASKS["ordinal"].metrics[metric].loss(y, decided[:, None], table.ravel())

    least = min(map(loss, itertools.combinations_with_replacement(range(8), 2)))
    assert loss(best_cuts(table, worth, metric)) == pytest.approx(least)


def test_no_higher_prediction_lowers_a_monotone_result():
    scores, y = problem("regression")
    scores[:, 2] = 2 * scores[:, 0] - y + np.random.default_rng(1).normal(0, 0.3, len(y))
    scores[::5, 0] = np.nan
    assert RegressionFusion().fit(scores, y).weights_.min() < -0.1
    fusion = RegressionFusion(monotone=True).fit(scores, y)
    for step in np.eye(3):
        assert (fusion.predict(scores + step) >= fusion.predict(scores)).all()


def test_copies_and_constants_get_tame_weights():
    scores, y = problem("regression")
    copies = scores[:, :1] + np.random.default_rng(1).normal(0, 1e-4, (len(y), 10))
    fusion = RegressionFusion().fit(np.column_stack([copies, scores[:, 0], y * 0 + 7]), y)
    assert np.abs(fusion.weights_).max() < 1


def test_intervals_cover_and_widen_without_a_source():
    (scores, y), (new, truth) = problem("regression", 2000), problem("regression", 5000, seed=1)
    fusion = RegressionFusion().fit(scores, y)
    lacking = np.where([True, False, False], np.nan, new)
    for rows in (new, lacking, new * np.nan):
        low, high = fusion.predict_interval(rows, 0.9).T
        assert 0.87 < np.mean((low < truth) & (truth < high)) < 0.95
    fusion.conformalize(new[:5], truth[:5])
    with pytest.raises(InputError, match="cannot promise"):
        fusion.predict_interval(new, 0.9)


def test_mae_aims_at_the_median():
    scores, y = problem("regression", 3000, noise=(0.01, 0.01))
    y = y + np.random.default_rng(1).exponential(2, len(y))
    fusion = RegressionFusion(metric="mae").fit(scores, y)
    assert np.mean(fusion.predict(scores) > y) == pytest.approx(0.5, abs=0.02)


def test_a_wild_amount_is_named_and_moves_nothing():
    scores, y = problem("regression")
    clean = RegressionFusion().fit(scores, y).predict(scores)
    y[17] = 1e7
    with pytest.warns(FusewiseWarning, match="first: row 18"):
        assert np.allclose(RegressionFusion().fit(scores, y).predict(scores), clean, atol=0.05)


def test_rare_large_amounts_that_the_sources_foresee_count_in_full():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0, 0.01, 20_000)
    y = 1000.0 * (rng.random(len(chance)) < chance)
    scores = 1000 * chance[:, None] * rng.lognormal(0, 0.2, (len(y), 2))
    with pytest.warns(FusewiseWarning, match="whole numbers"):
        fusion = RegressionFusion().fit(scores, y)
    assert fusion.predict(scores).mean() == pytest.approx(y.mean(), 0.1)


def test_bad_amounts_are_named():
    scores, y = problem("regression")
    for given, truth, cause in [
        (scores, np.exp(y), "look like logarithms of the amounts"),
        (np.expm1(scores), y, "amounts look like their logarithms"),
        (scores, np.append(y[1:], np.inf), "row 600 is inf"),
        (scores, y * 0, "same amount"),
        (np.stack([scores, scores], axis=2), y, "one prediction a row"),
    ]:
        with pytest.raises(InputError, match=cause):
            RegressionFusion().fit(given, truth)
    with pytest.warns(FusewiseWarning, match="whole numbers"):
        RegressionFusion().fit(scores, y.round())
    with pytest.warns(FusewiseWarning, match="other units"):
        assert RegressionFusion().fit(scores, y * 1000).score(scores, y * 1000) > 0.8


def test_grades_as_words_with_a_gap_and_from_probabilities():
    scores, y = problem("ordinal")
    plain, words = (
        OrdinalFusion().fit(scores, y),
        np.array(["", "bad", "poor", "ok", "good", "top"]),
    )
    with pytest.raises(InputError, match="no order"):
        OrdinalFusion().fit(scores, words[y])
    worded = OrdinalFusion(grades=words[1:]).fit(scores - 1, words[y])
    assert np.array_equal(worded.predict(scores - 1), words[plain.predict(scores)])
    proba = plain.predict_proba(np.sort(scores[:, :1], axis=0).repeat(3, axis=1))
    assert np.allclose(proba.sum(axis=1), 1)
    assert (np.diff(proba.cumsum(axis=1), axis=0) < 1e-12).all()
    with pytest.warns(FusewiseWarning, match="have a gap"):
        fusion = OrdinalFusion().fit(scores[y != 3], y[y != 3])
    assert set(fusion.predict(scores)) == {1, 2, 4, 5}
    shares = softmax(-((scores[:, :, None] - np.arange(1, 6)) ** 2), axis=2)
    assert np.mean(OrdinalFusion().fit(shares, y).predict(shares) == plain.predict(scores)) > 0.9


def torn(n_rows, seed):
    """Sources that are often torn between the two ends, which their expected grade hides."""
    rng = np.random.default_rng(seed)
    known = rng.normal(0, 2, (n_rows, 1, 4))
    y = (known[:, 0] + rng.gumbel(size=(n_rows, 4))).argmax(axis=1)
    return softmax(known + rng.normal(0, 0.7, (n_rows, 3, 4)), axis=2), y


def test_probabilities_of_grades_beat_each_source_and_survive_a_file(tmp_path):
    (scores, y), (new, truth) = torn(1500, 0), torn(1500, 1)
    scores[::9, 0] = np.nan
    fusion = OrdinalFusion().fit(scores, y)
    alone = min(metrics.log_loss(truth, own) for own in new.swapaxes(0, 1))
    assert metrics.log_loss(truth, fusion.predict_proba(new)) < alone - 0.03
    fusewise.save(fusion, tmp_path / "model.json")
    whole, loaded = fusion.predict_proba(scores), fusewise.load(tmp_path / "model.json")
    assert all(np.array_equal(loaded.predict_proba(scores[[n]]), whole[[n]]) for n in range(10))
    frames = {f"m{k}": pl.DataFrame(new[:, k], schema=list("0123"))[:, ::-1] for k in range(3)}
    assert np.allclose(fusion.predict_proba(frames), fusion.predict_proba(new))
    with pytest.raises(InputError, match="a probability for each"):
        fusion.predict(new[:, :, 0])
    rising, order = OrdinalFusion(monotone=True).fit(scores, y), np.argsort(new[:, 0] @ range(4))
    assert (np.diff(rising.predict(new[order, :1].repeat(3, axis=1))) >= 0).all()


@every_task
def test_rules_and_metrics_of_ones_own_are_judged_like_ours(task):
    scores, y = problem(task)
    top, name, twin = {
        "regression": (Ridge(), "mae", metrics.mean_absolute_error),
        "ordinal": (Ridge(), "qwk", partial(metrics.cohen_kappa_score, weights="quadratic")),
        "multilabel": (
            LogisticRegression(),
            "macro_f1",
            partial(metrics.f1_score, average="macro"),
        ),
    }[task]
    methods = {"mean": "mean", "mine": lambda own: own.mean(axis=1), "top": top}
    methods["broken"] = lambda own: own[:, 0] * np.nan
    ours, theirs = (
        fusewise.compare(scores, y, task=task, methods=methods, metric=metric, details=False)
        for metric in (name, twin)
    )
    scored = {each.name: each.score for each in theirs.methods}
    assert scored["mine"] == pytest.approx(scored["mean"], abs=1e-3)
    assert scored["mean"] == pytest.approx(ours.score)
    assert scored["top"] == pytest.approx(scored["mean"], rel=0.2)
    assert theirs.greater_is_better == ours.greater_is_better
    assert theirs.gain.high - theirs.gain.low == pytest.approx(ours.gain.high - ours.gain.low, 0.4)
    assert "must give" in theirs.skipped[0].reason


def test_a_subclass_is_never_judged_as_its_parent_and_no_rule_is_saved_as_ours(tmp_path):
    class Zero(RegressionFusion):
        def predict(self, scores):
            return np.zeros(len(scores))

    scores, y = problem("regression")
    with pytest.raises(InputError, match="Move the rule into learn"):
        fusewise.compare(scores, y, methods=[Zero()], details=False)
    for fusion in (Zero(), RegressionFusion(rule=Ridge())):
        with pytest.raises(InputError, match="learn"):
            fusewise.save(fusion.fit(scores, y), tmp_path / "model.json")
    with pytest.raises(InputError, match="conformalize"):
        fusion.predict_interval(scores)
    assert np.ptp(fusion.conformalize(scores + 0.1, y).predict_interval(scores), axis=1).all()


def test_logits_of_labels_are_not_taken_for_rival_classes():
    scores, y = problem("multilabel")
    with pytest.raises(InputError, match="expit"):
        MultiLabelFusion().fit(fusewise.Predictions(logit(scores), scale="logits"), y)


def test_labels_match_by_name_as_columns_or_as_lists():
    scores, y = problem("multilabel")
    names, plain = list("dbca"), MultiLabelFusion().fit(scores, y).predict_proba(scores)
    frames = {f"m{k}": pl.DataFrame(scores[:, k], schema=names) for k in range(3)}
    for truth in (y, [[n for n, mark in zip(names, row, strict=True) if mark] for row in y]):
        assert np.allclose(MultiLabelFusion().fit(frames, truth).predict_proba(frames), plain)
    fusion = MultiLabelFusion().fit(frames, pl.DataFrame(y, schema=names).select(*"abcd"))
    assert np.allclose(fusion.predict_proba(frames), plain[:, [3, 1, 2, 0]])


def test_a_label_without_a_row_borrows_from_the_others():
    scores, y = problem("multilabel")
    scores[:, :, 3], y[:, 3] = scores[:, :, 3] / 200, 0
    with pytest.warns(FusewiseWarning, match='No row has the label "3"'):
        fusion = MultiLabelFusion(metric="macro_f1").fit(scores, y)
    assert not fusion.predict(scores)[:, 3].any()
    assert fusion.predict(np.full((1, 3, 4), 0.99)).all()


@every_task
def test_check_finds_a_stuck_source_and_no_other(task):
    fusion, new = FAMILIES[task]().fit(*problem(task)), problem(task, seed=1)[0]
    health = fusion.check(new, truth := problem(task, seed=1)[1])
    assert not health.faulty
    error = np.sqrt(np.mean((new[:, 0] - truth) ** 2))
    assert health.sources["source 1"].now.rmse == pytest.approx(error)
    assert health.sources["source 1"].then.rmse == pytest.approx(error, rel=0.15)
    new[:, 1] = new[0, 1]
    assert list(fusion.check(new).faulty) == ["source 2"]


def test_what_serves_classes_only_says_so():
    scores, y = problem("regression")
    fusion = RegressionFusion().fit(scores, y)
    for refused in (
        lambda: fusewise.compare(scores, y, metric="rmse", cutoff="recall=0.9"),
        lambda: fusewise.compare(scores, y, metric="rmse", pos_label=1),
        lambda: fusion.fit(fusewise.Predictions(scores, context={"site": y > 3}), y),
    ):
        with pytest.raises(InputError, match="plain classes only"):
            refused()
    with pytest.raises(InputError, match="Name one with --task"):
        fusewise.compare(scores, y, metric="mae")


def test_metrics_of_the_top_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=300)
    scores = softmax(rng.normal(size=(300, 2, 5)) + np.eye(5)[y][:, None], axis=2)
    ranks = 1 + (np.argsort(-scores.mean(axis=1)) == y[:, None]).argmax(axis=1)
    for name, rows in (("map@3", (ranks <= 3) / ranks), ("accuracy@2", ranks <= 2)):
        found = fusewise.compare(scores, y, methods=["mean"], metric=name, details=False)
        assert found.score == pytest.approx(rows.mean())


@every_task
def test_copies_of_a_row_count_once(task):
    scores, y = problem(task, 200)
    found = fusewise.compare(scores.repeat(3, 0), y.repeat(3, 0), task=task, details=False)
    assert "400 of the 600 rows repeat" in found.notes[0]


def test_rows_of_marks_are_never_read_as_the_labels_0_and_1():
    scores, y = problem("multilabel")
    expected = MultiLabelFusion().fit(scores, y).predict_proba(scores)
    for column in (pl.Series(y.tolist()), pd.Series(list(y))):
        assert (MultiLabelFusion().fit(scores, column).predict_proba(scores) == expected).all()
    for wrong in (y[:, :3], 2 * y):
        with pytest.raises(InputError, match="a 0 or a 1 for each of the 4 labels"):
            MultiLabelFusion().fit(scores, wrong)


def test_the_truth_among_the_sources_is_followed_if_trusted():
    scores, y = problem("regression")
    fusion = RegressionFusion(trust=True).fit(np.c_[scores, y, y], y)
    assert fusion.predict(np.c_[scores, y, y]) == pytest.approx(y, abs=1e-4)


def test_weak_sources_on_a_log_scale_are_noticed():
    rng = np.random.default_rng(0)
    scores = rng.normal(-4, 0.7, (2000, 1)) + rng.normal(0, 0.1, (2000, 3))
    logged = scores.mean(axis=1) + rng.normal(0, 0.9, 2000)
    with pytest.raises(InputError, match="look like logarithms"):
        RegressionFusion().fit(scores, np.exp(logged))
    with pytest.warns(FusewiseWarning, match="other units or logged"):
        RegressionFusion().fit(scores, 1000 * np.exp(logged))


def test_the_order_of_grades_is_taken_from_the_column_or_doubted():
    scores, y = problem("ordinal")
    words = np.array(["poor", "fair", "good", "great", "best"])
    named, expected = words[y - 1], OrdinalFusion().fit(scores, y).predict(scores)
    for column in (
        pd.Series(pd.Categorical(named, words, True)),
        pl.Series(named, dtype=pl.Enum(words)),
    ):
        assert (OrdinalFusion().fit(scores, column).predict(scores) == words[expected - 1]).all()
    with pytest.raises(InputError, match="fall where the grade rises"):
        OrdinalFusion(grades=words[::-1], monotone=True).fit(scores, named)
    with pytest.raises(InputError, match='in the order "poor", "fair", "good"'):
        OrdinalFusion(grades=words[[0, 2, 1, 3, 4]]).fit(scores, named)
    proba, codes = torn(600, 0)
    with pytest.raises(InputError, match="alphabetical"):
        OrdinalFusion(grades=words[:4]).fit(proba[:, :, np.argsort(words[:4])], words[codes])


@every_task
def test_a_mean_takes_weights_and_needs_no_truth(task):
    scores, options = problem(task)[0], {"grades": range(1, 6)} if task == "ordinal" else {}
    scores[0, 0] = np.nan
    fusion = FAMILIES[task](rule="mean", weights=[3, 1, 0], **options).fit(scores)
    mean = np.concatenate([scores[:1, 1], 0.75 * scores[1:, 0] + 0.25 * scores[1:, 1]])
    if task == "ordinal":
        assert np.array_equal(fusion.predict(scores), mean.round().clip(1, 5))
    else:
        assert np.allclose(answers(fusion, scores), mean)
    with pytest.raises(InputError, match='Only the rule "mean"'):
        FAMILIES[task](weights=[3, 1, 0]).fit(*problem(task))


def test_intervals_grow_with_prices_and_stay_above_zero():
    rng = np.random.default_rng(0)
    worth = rng.lognormal(5, 1.2, 12_000)
    y, scores = (
        worth * rng.lognormal(0, 0.3, 12_000),
        worth[:, None] * rng.lognormal(0, 0.1, (12_000, 3)),
    )
    fusion = RegressionFusion().fit(scores[:2000], y[:2000])
    low, high = fusion.predict_interval(scores[2000:]).T
    covered = (low <= y[2000:]) & (y[2000:] <= high)
    assert low.min() >= 0
    for third in np.array_split(np.argsort(worth[2000:]), 3):
        assert 0.84 < covered[third].mean() < 0.96


def test_intervals_stay_even_where_errors_are():
    scores, y = problem("regression", 2000)
    widths = np.diff(RegressionFusion().fit(scores + 9, y + 9).predict_interval(scores + 9))
    assert np.ptp(widths) < 1e-9


def test_amounts_far_from_zero_may_pass_it():
    scores, y = problem("regression", 500)
    far = 10 * y.std() - y.mean()
    fusion = RegressionFusion().fit(scores + far, y + far)
    assert fusion.predict_interval(scores - 2 * far).max() < 0


def test_a_mean_without_labels_learns_its_intervals_from_conformalize():
    rng = np.random.default_rng(0)
    y = rng.lognormal(0, 1, 1000)
    scores = y[:, None] * rng.lognormal(0, 0.5, (1000, 2))
    fusion = RegressionFusion(rule="mean").fit(scores)
    with pytest.raises(InputError, match="First call conformalize"):
        fusion.predict_interval(scores)
    small, large = fusion.conformalize(scores, y).predict_interval([[0.01, 0.01], [9, 9]])
    assert small[0] >= 0
    assert np.ptp(large) > 10 * np.ptp(small)


@pytest.mark.parametrize("ends", [(1, 5), (0, 100)])
def test_intervals_keep_to_the_ends_of_ratings_and_percentages(ends):
    rng = np.random.default_rng(0)
    y = rng.integers(1, 6, 500) if ends == (1, 5) else rng.uniform(*ends, 500)
    scores = y[:, None] + rng.normal(0, y.std() / 2, (500, 2))
    found = RegressionFusion().fit(scores, y).predict_interval(scores)
    assert (found.min(), found.max()) == ends
