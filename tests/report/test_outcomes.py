"""Outcomes of a fitted fusion, by subgroup and against a challenger, for every task."""

import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit
from scipy.stats import ttest_rel
from sklearn.metrics import log_loss, roc_auc_score

import fusewise
from fusewise import InputError, Predictions, outcomes
from tests.report.test_validation import words
from tests.samples import make_book, make_scores


def two_classes(n_rows, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n_rows, 2))
    y = (rng.random(n_rows) < expit(z.sum(axis=1) - 1 + 2 * shift)).astype(int)
    return {"a": expit(z[:, 0] - 1), "b": expit(z[:, 1] - 1)}, y


def amounts(n_rows, seed, shift=0.0):
    z = np.random.default_rng(seed).normal(size=(n_rows, 3))
    return {"a": 3 + z[:, 0], "b": 3 + z[:, 1]}, 3 + z @ [0.7, 0.7, 0.5] + shift


def grades(n_rows, seed, shift=0.0):
    scores, y = amounts(n_rows, seed, shift)
    return scores, y.round().clip(1, 5).astype(int)


def labels(n_rows, seed, shift=0.0):
    """The shift makes one label commoner and another rarer, which their total would hide."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(2, n_rows, 3))
    odds = z.sum(axis=0) + np.reshape(shift, (-1, 1)) * [2, -2, 0]
    return {"a": expit(z[0]), "b": expit(z[1])}, (rng.random((n_rows, 3)) < expit(odds)).astype(int)


TASKS = {
    "classes": (two_classes, fusewise.StackedFusion),
    "regression": (amounts, fusewise.RegressionFusion),
    "ordinal": (grades, fusewise.OrdinalFusion),
    "multilabel": (labels, fusewise.MultiLabelFusion),
}


@pytest.fixture(scope="module")
def fusion():
    return fusewise.StackedFusion().fit(*two_classes(3000, 0))


def test_the_figures_are_those_of_the_labelled_rows(fusion):
    scores, y = two_classes(1200, 1)
    month, known = np.repeat(["01", "02", "03"], 400), np.arange(1200) < 600
    found = outcomes(fusion, scores, np.where(known, y, np.nan), by={"month": month})
    risk = fusion.predict_proba(scores)[:, 1]
    assert (found.rows, found.labelled) == (1200, 600)
    assert found.score.estimate == pytest.approx(log_loss(y[known], risk[known]))
    assert found.overall.gini == pytest.approx(2 * roc_auc_score(y[known], risk[known]) - 1)
    assert found.predicted_unlabelled == pytest.approx(risk[~known].mean())
    assert found.sources[0].gini == pytest.approx(
        2 * roc_auc_score(y[known], scores["a"][known]) - 1
    )
    (months,) = found.breakdowns
    assert months.unlabelled == {"02": 200, "03": 400}
    assert months.subgroups[1].observed.estimate == pytest.approx(y[400:600].mean())
    assert [each.rows for each in found.deciles] == [60] * 10
    assert found.deciles[0].predicted == pytest.approx(np.sort(risk[known])[-60:].mean())
    assert "600 of 1,200 rows" in str(found)
    assert "03 0 of 400" in " ".join(str(found).split())


@pytest.mark.parametrize(
    "form", [list, pd.Series, pl.Series, lambda y: pd.Series(y, dtype="Int64")]
)
def test_missing_labels_in_any_form(fusion, form):
    scores, y = two_classes(100, 1)
    found = outcomes(fusion, scores, form([None] * 40 + y[40:].tolist()))
    assert (found.labelled, found.overall.observed.estimate) == (60, pytest.approx(y[40:].mean()))
    with pytest.raises(InputError, match="No row has a label"):
        outcomes(fusion, scores, [None] * 100)


@pytest.mark.parametrize("task", TASKS)
def test_only_the_subgroup_that_has_changed_is_off(task):
    make, estimator = TASKS[task]
    site = np.tile(["north", "south", "east", "<b>west"], 400)
    scores, y = make(1600, 1, shift=0.7 * (site == "south"))
    found = outcomes(estimator().fit(*make(3000, 0)), scores, y, by={"site": site})
    assert {each.name for each in found.breakdowns[-1].subgroups if each.is_off} == {"south"}
    assert "Where site is south (400 rows)" in " ".join(str(found).split())
    json.loads(found.to_json())
    compared = fusewise.compare(
        scores, y, task=task, by={"site": site}, methods=["auto"], cv=2, details=False
    )
    assert "Where site is south (400 rows)" in " ".join(str(compared).split())


def test_a_fit_for_the_median_is_not_blamed_for_missing_the_mean():
    scores, y = amounts(2000, 0)
    y = y + np.random.default_rng(1).exponential(3, 2000)
    found = outcomes(fusewise.RegressionFusion(metric="mae").fit(scores, y), scores, y, by=y > 0)
    assert found.overall.predicted < found.overall.observed.low
    assert not found.overall.is_off


def test_intervals_cover_the_truth(fusion):
    truth, covered = outcomes(fusion, *two_classes(100_000, 1)).overall, []
    for seed in range(2, 152):
        found = outcomes(fusion, *two_classes(400, seed)).overall
        is_near = abs(found.gini - truth.gini) <= found.gini_margin
        covered.append([is_near, found.loss.low <= truth.loss.estimate <= found.loss.high])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.045)


def test_a_challenger_is_paired_row_by_row_whatever_its_sources(fusion):
    train, y = two_classes(3000, 0)
    one = fusewise.StackedFusion().fit({"a": train["a"]}, y)
    scores, y = two_classes(800, 1)
    found = outcomes(fusion, scores, y, compare=one).challenger
    ours, theirs = (
        -np.log(proba[np.arange(800), y])
        for proba in (fusion.predict_proba(scores), one.predict_proba({"a": scores["a"]}))
    )
    expected = ttest_rel(ours, theirs).confidence_interval()
    assert found.verdict == "worse"
    assert (found.gain.low, found.gain.high) == pytest.approx(expected, rel=0.01)
    assert outcomes(one, scores, y, compare=fusion).challenger.verdict == "better"
    assert outcomes(fusion, scores, y, compare=fusion).challenger.verdict == "no_clear_difference"
    with pytest.raises(InputError, match="same target"):
        outcomes(fusion, scores, y, compare=fusewise.RegressionFusion().fit(*amounts(100, 0)))


def test_a_challenger_may_name_the_labels_in_another_order():
    scores, y = labels(600, 0)
    named = Predictions(scores, classes=["x", "y", "z"])
    ours = fusewise.MultiLabelFusion().fit(named, y)
    theirs = fusewise.MultiLabelFusion().fit(
        named, pl.DataFrame(y[:, ::-1], schema=["z", "y", "x"])
    )
    scores, y = labels(600, 1)
    named = Predictions(scores, classes=["x", "y", "z"])
    assert outcomes(ours, named, y, compare=theirs).challenger.gain.estimate == pytest.approx(
        0, abs=1e-3
    )


def test_copies_in_a_group_do_not_narrow_the_intervals(fusion):
    scores, y = two_classes(300, 1)
    rows = np.repeat(np.arange(300), 4)
    once = outcomes(fusion, scores, y).overall
    copied = outcomes(fusion, Predictions(scores).take(rows), y[rows], groups=rows).overall
    assert copied.loss.low == pytest.approx(once.loss.low)
    assert copied.gini_margin == pytest.approx(once.gini_margin)


def test_a_source_is_judged_on_its_own_scale():
    card = fusewise.MonotoneFusion(fit_mode="scorecard", increasing={"bureau": False})
    scores, y = make_book(2000, seed=1)
    bureau = outcomes(card.fit(*make_book(3000)), scores, y).sources[0]
    score = scores["bureau"].to_numpy()
    present = ~np.isnan(score)
    assert bureau.rows == present.sum()
    assert bureau.gini == pytest.approx(2 * roc_auc_score(y[present], -score[present]) - 1)
    assert bureau.predicted == pytest.approx(y[present].mean(), abs=0.03)


@pytest.mark.parametrize("n_rows", [1, 2, 40])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_few_rows_of_one_class_give_finite_figures(n_classes, n_rows):
    scores, y = make_scores(200, 3, n_classes)
    mean = fusewise.PoolFusion().fit(scores, y)
    found = outcomes(
        mean,
        scores[y == 0][:n_rows],
        [0] * n_rows,
        by=range(n_rows),
        compare=mean,
        metric="roc_auc",
    )
    assert json.loads(found.to_json())["score"] is None
    assert "too few, or too alike" in " ".join(str(found).split())


def test_unequal_errors_are_shown_though_every_subgroup_is_calibrated(fusion):
    scores, y = two_classes(4000, 1)
    group = np.where(scores["a"] > 0.27, "<i>high", "low")
    found = outcomes(fusion, scores, y, by={"band": group})
    high, low = found.breakdowns[0].subgroups
    page = found.to_html()
    assert "in 2 subgroups. It is clearly and materially off in none." in words(page)
    assert (
        f"The false-positive rate is {high.false_positive_rate:.1%} where band is <i>high, and "
        f"{low.false_positive_rate:.1%} where band is low."
    ) in words(page)
    assert "<i>" not in page
    assert page.count("<img") == 2
    by_lot = outcomes(fusion, scores, y, by=np.arange(4000) % 20)
    assert by_lot.breakdowns[0].gaps == []


def test_check_takes_labels_for_some_rows(fusion):
    scores, y = two_classes(3000, 1, shift=0.5)
    known = np.arange(3000) % 3 == 0
    assert fusion.check(scores, np.where(known, y, np.nan)).result.status == "faulty"
    scores, y = two_classes(3000, 1)
    health = fusion.check(scores, np.where(known, y, np.nan))
    risk = fusion.predict_proba(scores)[:, 1]
    assert (health.rows, health.failed) == (3000, False)
    assert health.result.now.log_loss == pytest.approx(log_loss(y[known], risk[known]))


def test_labels_of_the_hardest_rows_or_of_one_class_fail_nothing(fusion):
    scores, y = two_classes(6000, 1)
    is_hard = abs(fusion.predict_proba(scores)[:, 1] - 0.5) < 0.1
    for known in (is_hard, y == 1):
        health = fusion.check(scores, np.where(known, y, np.nan))
        assert not health.failed
        assert not health.shifted


def test_a_scorecard_can_be_worked_out_from_its_page():
    card = fusewise.MonotoneFusion(fit_mode="scorecard", increasing={"bureau": False})
    scores, y = make_book(4000)
    comparison = fusewise.compare(
        scores,
        y,
        methods=["mean"],
        cv=2,
        details=False,
        random_state=7,
        increasing={"bureau": False},
    )
    page = fusewise.report.to_html(comparison, fusion=card.fit(scores, y))
    text = words(page)
    assert "bureau risk falls with it" in text
    assert "Seed 7" in text
    assert ("pd", "margin") in card.pairs_
    # The first row of each table of points, and the first cell of each pair, are of one case.
    firsts = re.findall(r"with it Score Points \S+ (\S+)|\(across\) [^+]*?absent \S+ (\S+)", text)
    assert len(firsts) == 3 + len(card.pairs_)
    total = float(re.search(r"starts at (\S+),", text)[1]) + sum(float(a or b) for a, b in firsts)
    case = {name: curve.scores[:1] for name, curve in card.curves_.items()}
    assert total == pytest.approx(logit(card.predict_proba(case)[0, 1]), abs=0.004)


def test_a_series_labels_the_rows_that_it_names(fusion):
    scores, y = two_classes(400, 1)
    index = pd.Index(np.arange(400) + 1000)
    frame, some = pd.DataFrame(scores, index), pd.Series(y, index).iloc[::-2]
    gapped = np.where(np.arange(400) % 2, y, np.nan)
    assert outcomes(fusion, frame, some).score == outcomes(fusion, scores, gapped).score
    assert fusion.check(frame, some).result == fusion.check(scores, gapped).result


def test_a_challenger_is_not_judged_on_its_training_rows(fusion):
    scores, y = two_classes(400, 1)
    refitted = fusewise.StackedFusion().fit(scores, y)
    with pytest.raises(InputError, match="challenger was fitted on these rows"):
        outcomes(fusion, scores, y, compare=refitted)
    with pytest.raises(InputError, match="model was fitted on these rows"):
        outcomes(refitted, scores, y, compare=fusion)


def test_sound_grades_are_not_off_at_the_ends_of_their_scale():
    fusion = fusewise.OrdinalFusion().fit(*grades(4000, 0, shift=1))
    assert not any(each.is_off for each in outcomes(fusion, *grades(6000, 1, shift=1)).deciles)


@pytest.mark.parametrize(("trained", "now"), [(0.05, 0.4), (0.5, 0.05)])
def test_a_check_expects_the_base_rate_that_was_set(trained, now):
    def draw(share, seed, skill=1.5):
        rng = np.random.default_rng(seed)
        y = (rng.random(3000) < share).astype(int)
        return expit(skill * (y[:, None] - 0.5) + rng.normal(size=(3000, 3))), y

    fusion = fusewise.StackedFusion().fit(*draw(trained, 0))
    assert fusion.check(*draw(now, 1)).failed
    fusion.set_prior({1: now})
    assert fusion.check(*draw(now, 1)).headline == "No source is faulty"
    assert fusion.check(*draw(trained, 1)).result.cause == "miscalibrated"
    assert fusion.check(*draw(now, 1, skill=0.3)).result.cause == "worse"
