"""The fit aims at the metric, and the metrics that need it to."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn import metrics

import fusewise
from fusewise import (
    AutoFusion,
    FusewiseWarning,
    InputError,
    Metric,
    MultiLabelFusion,
    OrdinalFusion,
    RegressionFusion,
)
from fusewise.tasks._amounts import Amounts
from fusewise.tasks._classes import Classes
from tests.samples import make_scores


def amounts(n_rows, seed=0):
    """A source for the mean, and one for the 90% quantile, which knows how far each row may err."""
    rng = np.random.default_rng(seed)
    middle, spread = rng.uniform(50, 100, n_rows), rng.uniform(0, 10, n_rows)
    scores = np.column_stack([middle, middle + 1.28 * spread]) + rng.normal(0, 0.3, (n_rows, 2))
    return scores, middle + spread * rng.normal(size=n_rows)


def rare(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    z = 1.5 * rng.normal(size=n_rows) - 2.5
    return expit(z[:, None] + rng.normal(size=(n_rows, 3))), 1 * (rng.random(n_rows) < expit(z))


def queries(n_groups, seed=0):
    """One source knows each group's level, and the other only the order within it."""
    rng = np.random.default_rng(seed)
    groups = np.arange(n_groups).repeat(8)
    level, within = rng.uniform(10, 40, n_groups)[groups], rng.normal(size=len(groups))
    scores = np.column_stack([level + rng.normal(size=len(groups)), within + 25])
    return scores, level + within, groups


def pinball(y, answer):
    return np.maximum(0.9 * (y - answer), 0.1 * (answer - y)).mean()


def balanced(y, proba):
    return -(np.log(proba[y == 1]).mean() + np.log(1 - proba[y == 0]).mean()) / 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mape", metrics.mean_absolute_percentage_error),
        (
            "pinball@0.9",
            lambda *rows, **weight: metrics.mean_pinball_loss(*rows, **weight, alpha=0.9),
        ),
    ],
)
def test_metrics_of_amounts_agree_with_scikit_learn(name, expected):
    (scores, y), weight = amounts(50), np.linspace(1, 2, 50)
    found = Amounts.checked_metric(name).score(y[:, None], scores[:, :1], weight)
    assert found == pytest.approx(expected(y, scores[:, 0], sample_weight=weight))


def test_ndcg_agrees_with_scikit_learn_also_in_ties():
    rng = np.random.default_rng(0)
    y, score = rng.integers(3, size=(2, 30, 5)).astype(float)
    y[0], order = 0, rng.permutation(150)
    rows = (each.reshape(-1, 1)[order] for each in (y, score))
    found = Amounts.checked_metric("ndcg@3").score(*rows, groups=order // 5)
    assert found == pytest.approx(metrics.ndcg_score(y, score, k=3))


def test_balanced_log_loss_counts_the_classes_alike():
    scores, y = rare(200)
    proba = np.column_stack([1 - scores[:, 0], scores[:, 0]])
    found = Classes.checked_metric("balanced_log_loss").score(y, proba)
    assert found == pytest.approx(balanced(y, scores[:, 0]))


@pytest.mark.parametrize("metric", ["pinball@0.9", pinball])
def test_a_quantile_is_as_good_as_the_source_that_was_made_for_it(metric):
    fusion, (scores, y) = RegressionFusion(metric=metric).fit(*amounts(2000)), amounts(20_000, 1)
    found = fusion.predict(scores)
    assert pinball(y, found) < 1.01 * pinball(y, scores[:, 1])
    assert (y < found).mean() == pytest.approx(0.9, abs=0.02)
    assert_allclose(scores @ fusion.weights_ + fusion.intercept_, found)


def test_an_absent_source_leaves_the_quantile_and_the_points_right():
    fusion = RegressionFusion(metric="pinball@0.9").fit(*amounts(2000))
    scores, y = amounts(5000, 1)
    scores[:2500, 1] = np.nan
    found, reasons = fusion.predict(scores), fusion.explain(scores)
    assert (y < found)[:2500].mean() == pytest.approx(0.9, abs=0.04)
    assert_allclose(reasons.points.sum(axis=1) + reasons.base_points, found)
    assert np.ptp(reasons.base_points) < 1e-9


@pytest.mark.parametrize("method", ["auto", "stacking", "recalibrated"])
def test_balanced_log_loss_comes_near_the_shift_that_theory_gives(method):
    train, (scores, y) = rare(3000), rare(20_000, 1)
    make = {"auto": AutoFusion, "stacking": fusewise.StackedFusion}.get(
        method, lambda **options: fusewise.StackedFusion(single=True, **options)
    )
    plain = make().fit(*train).predict_proba(scores)[:, 1]
    found = make(metric="balanced_log_loss").fit(*train).predict_proba(scores)[:, 1]
    assert balanced(y, found) < 1.01 * balanced(y, expit(logit(plain) - logit(train[1].mean())))


def test_the_monotone_guarantee_survives_to_the_last_bit():
    def blunt(y, proba):  # it wants the first source, as it is
        return np.abs(proba - scores[:, 0].mean()).mean() + balanced(y, proba)

    scores, y = rare(1000)
    fusion = AutoFusion(monotone=True, metric=Metric(blunt, greater_is_better=False)).fit(scores, y)
    assert fusion._fusion.aim is not None
    steps = np.linspace(0.01, 0.99, 50)[:, None]
    steps = (steps + np.spacing(steps) * np.arange(20)).ravel()
    for source in range(3):
        rows = np.where(np.arange(3) == source, steps[:, None], scores[0])
        assert np.diff(fusion.predict_proba(rows)[:, 1]).min() >= 0


def test_an_aim_is_stored_and_ignores_the_order_of_the_rows(tmp_path):
    scores, y = rare(600)
    fusion = AutoFusion(metric="balanced_log_loss").fit(scores, y)
    fusewise.save(fusion, tmp_path / "model.json")
    backwards = AutoFusion(metric="balanced_log_loss").fit(scores[::-1], y[::-1])
    for other in (
        fusewise.load(tmp_path / "model.json"),
        pickle.loads(pickle.dumps(fusion)),
        backwards,
    ):
        assert_array_equal(other.predict_proba(scores), fusion.predict_proba(scores))
    assert_array_equal(fusion.predict_proba(scores[5:6]), fusion.predict_proba(scores)[5:6])
    assert fusion.predict_proba(scores)[:, 1].mean() > 2 * y.mean()


def test_labels_and_grades_follow_a_metric_of_your_own():
    def costs(y, answer):  # too low an answer costs nine times as much
        return np.where(answer < y, 9 * (y - answer), answer - y).mean()

    rng = np.random.default_rng(0)
    z = rng.normal(size=(1000, 3))
    metric = Metric(costs, greater_is_better=False, needs="labels")
    for make, scores, y in (
        (MultiLabelFusion, expit(z[:, None] + rng.normal(size=(1000, 2, 3))), 1 * (z > 0.5)),
        (OrdinalFusion, z[:, :1] + z[:, 1:] + 3, (z[:, 0] + 3).round().clip(1, 5).astype(int)),
    ):
        aimed, plain = (
            each.fit(scores, y).predict(scores) for each in (make(metric=metric), make())
        )
        assert costs(y, aimed) < 0.75 * costs(y, plain)


def test_a_metric_gets_the_groups_that_it_asks_for():
    def disorder(y, answer, groups):
        order = np.lexsort([answer, groups])
        return np.mean((np.diff(y[order]) < 0) & (np.diff(groups[order]) == 0))

    (scores, y, groups), (new, truth, new_groups) = queries(100), queries(100, 1)
    for metric in ("ndcg@3", disorder):
        found = RegressionFusion(metric=metric).fit(scores, y, groups=groups).predict(new)
        assert disorder(truth, found, new_groups) < 0.15
        with pytest.raises(InputError, match="--group"):
            RegressionFusion(metric=metric).fit(scores, y)
    assert disorder(truth, RegressionFusion().fit(scores, y).predict(new), new_groups) > 0.25
    compared = fusewise.compare(
        scores,
        y,
        task="regression",
        metric="ndcg@3",
        groups=groups,
        cv=2,
        methods=["auto", "mean"],
        details=False,
    )
    assert compared.verdict != "fusion_helps"
    assert compared.sources[0].score == pytest.approx(1)


def test_the_baseline_gets_the_same_help():
    found = fusewise.compare(*amounts(1500), metric="pinball@0.9", methods=["auto"], details=False)
    baselines = {each.name: each.score for each in found.baselines}
    assert baselines["recalibrated"] == pytest.approx(found.score, rel=0.02)
    assert found.verdict == "no_clear_gain"


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda y, answer: 1.0, "scores all answers alike"),
        (lambda y, answer: np.inf if answer.mean() > 76 else pinball(y, answer), "gave inf"),
        (lambda y, answer: float(pinball(y, answer)) / int(answer.mean() < 76), "ZeroDivision"),
    ],
)
def test_a_metric_that_cannot_be_searched_leaves_the_fit_and_says_so(function, cause):
    scores, y = amounts(300)
    with pytest.warns(FusewiseWarning, match=f"not aimed.*{cause}"):
        fusion = RegressionFusion(metric=Metric(function, greater_is_better=False)).fit(scores, y)
    assert_array_equal(fusion.predict(scores), RegressionFusion().fit(scores, y).predict(scores))


@pytest.mark.parametrize("function", [lambda y, answer: 1.0, lambda y, answer: 1 / 0])
@pytest.mark.parametrize("family", [RegressionFusion, AutoFusion])
def test_a_function_without_a_direction_leaves_the_fit_but_gives_no_verdict(function, family):
    scores, y = amounts(300)
    if family is AutoFusion:
        scores, y = make_scores(300)
    with pytest.warns(FusewiseWarning, match="not aimed.*Cannot judge"):
        fusion = family(metric=function).fit(scores, y)
    assert_array_equal(fusion.predict(scores), family().fit(scores, y).predict(scores))
    with pytest.raises(InputError, match="Cannot judge"):
        fusewise.compare(scores, y, method=family(), metric=function)


def test_the_calls_of_a_metric_are_bounded_however_many_sources_there_are():
    def counted(y, answer):
        calls.append(1)
        return pinball(y, answer)

    (scores, y), calls = amounts(500), []
    scores = scores.repeat(75, axis=1) + np.random.default_rng(1).normal(size=(500, 150))
    RegressionFusion(metric=counted).fit(scores, y)
    assert 100 < len(calls) < 1000


@pytest.mark.parametrize(("metric", "amount"), [("rmsle", -1), ("mape", 0)])
def test_amounts_that_a_metric_cannot_judge_are_named(metric, amount):
    scores, y = amounts(300)
    y[[6, 40]] = amount
    for run in (
        RegressionFusion(metric=metric).fit,
        lambda *rows: fusewise.compare(*rows, metric=metric),
    ):
        with pytest.raises(InputError, match=r"2 row\(s\).*rows 7, 41"):
            run(scores, y)


@pytest.mark.parametrize("metric", ["pinball@90", "pinball@0", "pinball", "ndcg@0", "ndcg@K"])
def test_a_metric_with_a_wrong_number_is_refused(metric):
    with pytest.raises(InputError, match="Unknown metric"):
        RegressionFusion(metric=metric).fit(*amounts(30))


def test_more_amounts_than_can_be_blended_are_refused():
    scores, y = amounts(20)
    with pytest.raises(InputError, match="at most 2,000 sources"):
        RegressionFusion().fit(scores.repeat(1001, axis=1), y)
