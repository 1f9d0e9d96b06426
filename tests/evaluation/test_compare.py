import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import f1_score, log_loss, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fusewise import AutoFusion, InputError, PoolFusion, Predictions, StackedFusion, blend, compare
from fusewise.core._table import METHODS
from fusewise.scoring._metrics import METRICS
from tests.evaluation.workloads import class_views, views


def quick(scores, y, **options):
    return compare(scores, y, **{"methods": ["mean"], "details": False, "cv": 3, **options})


def by_name(results):
    return {result.name: result for result in results}


def test_scores_are_those_of_cross_validation_through_the_public_methods():
    (scores, y), folds = views(), np.arange(400) % 3
    found = quick(scores, y, methods=["greedy"], folds=folds)
    for result, combiner in [
        (found.methods[0], PoolFusion(rule="greedy")),
        (found.baselines[0], PoolFusion(rule="best-single")),
        (found.baselines[1], StackedFusion(single=True)),
    ]:
        proba = cross_val_predict(
            combiner, scores, y, cv=PredefinedSplit(folds), method="predict_proba"
        )
        assert result.score == pytest.approx(log_loss(y, proba))
        assert result.metrics["roc_auc"] == pytest.approx(roc_auc_score(y, proba[:, 1]))
    assert found.gain.estimate == pytest.approx(found.baselines[1].score - found.score)


@pytest.mark.parametrize("n_absent", [0, 40])
def test_auto_is_judged_by_its_full_fit_also_where_only_one_fold_lacks_a_source(n_absent):
    (scores, y), folds = views(), np.arange(400) % 3
    scores = np.array(scores)
    scores[np.flatnonzero(folds == 0)[:n_absent], 0] = np.nan
    proba = cross_val_predict(
        AutoFusion(), scores, y, cv=PredefinedSplit(folds), method="predict_proba"
    )
    found = quick(scores, y, methods=["auto"], folds=folds)
    assert found.score == pytest.approx(log_loss(y, proba), rel=1e-9)


def test_metrics_on_labels_judge_decide_for_the_positive_class():
    (scores, y), folds = views(), np.arange(400) % 2
    labels, decided = np.where(y, "fraud", "ok"), np.empty(400, object)
    for test in (folds == 0, folds == 1):
        fusion = StackedFusion(metric="f1", pos_label="fraud").fit(scores[~test], labels[~test])
        decided[test] = fusion.decide(scores[test])
    found = quick(scores, labels, methods=["stacking"], metric="f1", folds=folds, pos_label="fraud")
    assert found.score == pytest.approx(f1_score(labels, decided.astype(str), pos_label="fraud"))


def test_a_tuned_threshold_is_no_gain_from_fusion():
    rng = np.random.default_rng(0)
    risk = expit(1.3 * rng.standard_normal(1500) - 3.5)
    y, scores = rng.random(1500) < risk, np.column_stack([risk / 3, rng.random(1500)])
    found = quick(scores, y, methods=["stacking"], metric="f1")
    assert f1_score(y, scores[:, 0] > 0.5) == 0
    assert min(found.baselines[0].score, found.baselines[1].score, found.sources[0].score) > 0.2
    assert found.baselines[2].score == pytest.approx(f1_score(y, np.ones(1500, bool)))
    assert found.verdict == "no_clear_gain"


def rare_risks(rows=3000):
    rng = np.random.default_rng(0)
    log_odds = 1.5 * rng.standard_normal(rows) - 3.2
    y = 1 * (rng.random(rows) < expit(log_odds))
    return expit(log_odds[:, None] + 0.1 * rng.standard_normal((rows, 3))), y


def test_methods_and_sources_that_rank_alike_tie_in_f1():
    scores, y = rare_risks()
    found = quick(scores, y, methods=["auto", "mean", "median"], metric="f1")
    tuned = [each.score for each in [*found.methods, *found.sources, *found.baselines[:2]]]
    assert np.ptp(tuned) < 0.03
    assert min(tuned) > f1_score(y, scores.mean(axis=1) > 0.5) + 0.1
    alone = quick(scores[:, :1], y, metric="f1")
    assert alone.score == alone.sources[0].score


def test_blend_writes_labels_by_a_tuned_threshold_and_a_pool_by_itself_does_not(tmp_path):
    scores, y = rare_risks()
    table = pl.DataFrame(scores, list("abc"))
    table.with_columns(target=y).write_csv(tmp_path / "oof.csv")
    table.write_csv(tmp_path / "pred.csv")
    files = {"train": tmp_path / "oof.csv", "test": tmp_path / "pred.csv"}
    done = blend(**files, method="mean", metric="f1", write="labels", compare=["mean"])
    labels, threshold = done.table["target"].cast(int).to_numpy(), done.to_dict()["threshold"]
    assert np.array_equal(labels, scores.mean(axis=1) > threshold)
    assert f1_score(y, labels) == pytest.approx(done.comparison.score, abs=0.02)
    decided = PoolFusion(metric="f1").fit(scores, y).decide(scores)
    assert np.array_equal(decided, scores.mean(axis=1) > 0.5)


def test_the_best_source_is_chosen_without_the_rows_it_is_tested_on():
    (scores, y), first = views(sources=2), np.arange(400) < 200
    scores[first, 0] = scores[~first, 1] = 0.5
    assert quick(scores, y, folds=first).baselines[0].score == pytest.approx(np.log(2))


@pytest.mark.parametrize("metric", METRICS)
def test_every_metric_gives_strict_json_whatever_the_order_of_rows(metric):
    (scores, y), order = class_views(120, 2), np.random.default_rng(0).permutation(120)
    given, weight = Predictions(scores, ids=np.arange(120)), 1.0 + np.arange(120) % 3
    found = quick(given, y, metric=metric, sample_weight=weight, details=True)
    again = quick(given[order], y[order], metric=metric, sample_weight=weight[order], details=True)
    assert json.loads(found.to_json()) == again.to_dict()
    assert next(iter(found.to_dict())) == "verdict"
    assert found.methods[0].gain.estimate > found.baselines[2].gain.estimate


def test_rows_of_zero_weight_are_as_good_as_gone():
    (scores, y), kept = views(), np.arange(400) % 4 > 0
    assert quick(scores, y, sample_weight=kept).to_dict() == quick(scores[kept], y[kept]).to_dict()


def test_groups_of_copied_rows_do_not_narrow_the_interval():
    scores, y = views(150)
    once = quick(scores, y).gain
    copied = quick(scores.repeat(9, axis=0), y.repeat(9), groups=np.arange(150).repeat(9)).gain
    assert copied.high - copied.low == pytest.approx(once.high - once.low, rel=0.35)


def test_every_method_runs_on_twenty_rows():
    found = compare(*views(20), cv=2)
    assert found.method == "auto"
    assert set(by_name(found.methods)) == set(METHODS) - {"recalibrated", "best-single"}


class Broken(PoolFusion):
    def learn(self, sample):
        raise ZeroDivisionError("no luck")


def test_a_method_that_fails_or_does_not_apply_is_listed_and_the_rest_go_on():
    scores, y = class_views()
    methods = {"broken": Broken(), "mean": "mean", "ranks": PoolFusion(rule="rank")}
    found = quick(np.log(scores), y, methods=methods)
    assert found.method == "ranks"
    assert "outside [0, 1]" in by_name(found.skipped)["mean"].reason
    assert "not probabilities" in found.warnings[0]
    assert "ZeroDivisionError: no luck" in str(quick(scores, y, methods=methods))


def test_sources_on_scales_of_their_own_keep_their_order():
    scores, y = views()
    found = quick(logit(scores) * [1, -50, 1], y, methods=["mean"])
    assert "a decreasing map" in found.warnings[1]
    for source in (0, 1):
        area = by_name(found.sources)[f"source {source + 1}"].metrics["roc_auc"]
        assert area == pytest.approx(roc_auc_score(y, scores[:, source]))


def test_monotone_leaves_out_methods_without_the_guarantee():
    found = quick(*views(100), methods=["mean", "monotone-exact"], monotone=True)
    assert (found.method, found.skipped[0].name) == ("monotone-exact", "mean")


def test_the_next_best_source_stands_in_for_an_absent_one():
    scores, y = views(noise=np.array([0, 3]), sources=2)
    scores[:40, 0] = np.nan
    found = quick(scores, y)
    expected = log_loss(y, np.where(np.isnan(scores[:, 0]), scores[:, 1], scores[:, 0]))
    assert found.baselines[0].score == pytest.approx(expected)


@pytest.mark.parametrize(("metric", "direction"), [("log_loss", -1), ("roc_auc", 1)])
def test_recalibration_is_not_blamed_for_the_work_of_stand_ins(metric, direction):
    scores, y = views(noise=np.array([0, 0.5]), sources=2)
    scores[::5, 0] = scores[1::2, 1] = np.nan
    found = quick(scores, y, metric=metric)
    alone, recalibrated = found.sources[0].score, found.baselines[1].score
    assert found.baselines[0].score != pytest.approx(alone)
    assert found.recalibration_gain.estimate == pytest.approx(direction * (recalibrated - alone))
    words = " ".join(str(found).split())
    assert f"best source, on its own, from {alone:.4f} to {recalibrated:.4f}" in words
    assert f"best available source {found.baselines[0].score:.4f}" in words
    assert "as given" not in words


def test_a_resumed_comparison_fits_nothing_again(tmp_path):
    first = quick(*views(100), resume=tmp_path, details=True)
    stored = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert quick(*views(100), resume=tmp_path, details=True) == first
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == stored != {}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"methods": ["meen"]}, "Unknown method 'meen'"),
        ({"method": "meen"}, "Unknown method 'meen'"),
        ({"methods": []}, "no method"),
        ({"methods": [PoolFusion(), PoolFusion()]}, "Name each"),
        ({"methods": {"it": Broken()}}, "No method can be used.*no luck"),
        ({"methods": {"it": Broken(), "mean": "mean"}, "method": "it"}, "cannot be used.*no luck"),
        ({"method": "mean", "monotone": True}, "no monotone guarantee"),
        ({"metric": "auc"}, "Unknown metric"),
        ({"groups": [1, 2]}, "one value for each row"),
        ({"y": None}, "needs labels"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_options_are_refused(options, cause):
    scores, y = views(60)
    with pytest.raises(InputError, match=cause):
        quick(scores, **{"y": y, **options})
