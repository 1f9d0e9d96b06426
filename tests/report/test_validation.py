"""Cut-offs, subgroups and curves: their figures, and how the page and `blend` show them."""

import hashlib
import html
import json
import re
import warnings
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, logit
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

import fusewise
from fusewise import InputError, PoolFusion, compare, report
from fusewise.cli._app import main
from fusewise.evaluation._subgroups import by_absence, by_columns, by_period
from tests.samples import make_scores


def book(n_rows=3000, absent_if_positive=0.3, seed=0):
    """Two calibrated scores, of which "b" goes missing more often in the positive class."""
    rng = np.random.default_rng(seed)
    truth = expit(1.5 * rng.normal(size=n_rows) - 1)
    y = 1 * (rng.random(n_rows) < truth)
    b = np.where(rng.random(n_rows) < np.where(y, absent_if_positive, 0.08), np.nan, truth)
    return {"a": truth, "b": b}, y, rng.choice(["<b>x", "y"], n_rows)


def mean_of(scores, y, **options):
    return compare(scores, y, methods=["mean"], cv=2, **{"details": False} | options)


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page.split("<body>")[1])).split())


@pytest.mark.parametrize("positive", [0, 1])
def test_the_figures_of_a_subgroup_are_those_of_its_rows(positive):
    scores, y, site = book()
    weight = np.random.default_rng(0).integers(0, 3, len(y))
    score = scores["a"] if positive else 1 - scores["a"]
    options = {"sample_weight": weight, "pos_label": positive, "cutoff": {"rate": 0.3}}
    found = mean_of({"a": score}, y, by={"site": site}, **options)
    rows = np.repeat(np.arange(len(y)), weight * (site == "y"))
    member, flagged = y[rows] == positive, score[rows] > found.cutoff.threshold
    group = found.validation.breakdowns[0].subgroups[1]
    assert (group.name, group.rows) == ("y", len(set(rows)))
    assert (group.observed.estimate, group.predicted, group.error) == pytest.approx(
        (member.mean(), score[rows].mean(), (flagged != member).mean())
    )
    assert (group.rate, group.recall, group.false_positive_rate) == pytest.approx(
        (flagged.mean(), flagged[member].mean(), flagged[~member].mean())
    )
    assert group.gini == pytest.approx(2 * roc_auc_score(member, score[rows]) - 1)
    sides = (np.repeat(score, weight * (y == side)) for side in (0, 1))
    assert found.validation.separation.ks == pytest.approx(ks_2samp(*sides).statistic)


def test_a_telling_absence_is_named_under_the_verdict():
    scores, y, site = book()
    found, lacking = mean_of(scores, y, by=site), np.isnan(scores["b"])
    line = (
        f'In rows that lack b ({lacking.sum()} rows), the share of "1" is {y[lacking].mean():.1%}, '
        f"but mean predicts {scores['a'][lacking].mean():.1%}."
    )
    page = report.to_html(found)
    assert words(page).index(line) < words(page).index("Gains")
    assert line in " ".join(str(found).split())
    assert f"b in {lacking.sum()} rows" in words(page)
    assert f"Fusewise {fusewise.__version__} on {date.today()}" in words(page)
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page
    json.loads(found.to_json())


def test_chance_alone_marks_no_subgroup():
    scores, y, _ = book(absent_if_positive=0.08)
    found = mean_of(scores, y, by=np.random.default_rng(0).integers(24, size=len(y)))
    groups = [each for own in found.validation.breakdowns for each in own.subgroups]
    assert len(groups) == 26
    assert not any(each.is_off for each in groups)


def test_many_classes_set_accuracy_against_confidence():
    scores, y = make_scores(300, 3, 4)
    found = mean_of(scores, y, times=np.arange(300) // 100)
    proba, (periods,) = scores.mean(axis=1)[200:], found.validation.breakdowns
    assert [each.name for each in periods.subgroups] == ["1", "2"]
    last = periods.subgroups[1]
    assert last.observed.estimate == pytest.approx((proba.argmax(axis=1) == y[200:]).mean())
    assert last.predicted == pytest.approx(proba.max(axis=1).mean())
    assert "Where to cut" not in report.to_html(found)
    with pytest.raises(InputError, match="parts two classes"):
        mean_of(scores, y, cutoff="rate=0.1")


def test_many_values_make_few_subgroups():
    days = np.datetime64("2025-01-01") + np.arange(100)
    months = ["2025-01", "2025-02", "2025-03", "2025-04"]
    ages = np.append(np.arange(99.0), np.nan)
    towns = ["big"] * 50 + [f"t{number}" for number in range(50)]
    day, age, town = by_columns({"day": days, "age": ages, "town": towns}, 100)
    for parting in (day, by_period(days, 100, np.arange(100))):
        assert parting.names[:4] == months
        assert np.bincount(parting.codes).tolist() == [31, 28, 31, 10]
    assert [age.names[code] for code in age.codes[[0, 98, 99]]] == [
        "0 to 19",
        "79 to 98",
        "(empty)",
    ]
    assert [town.names[code] for code in town.codes[[0, 50, 59]]] == ["big", "t0", "all others"]
    for written in (["Dec 2024", "Jan 2025", "Feb 2025"], ["2025/9/1", "2025/10/1", "2025/11/1"]):
        (parting,) = by_columns(written[::-1], 3)
        assert (parting.names[:3], parting.codes.tolist()) == (written, [2, 1, 0])
    assert by_columns([f"{day:%d %b %Y}" for day in days.tolist()], 100)[0].names[:4] == months
    assert by_period(["10", "9", "100"], 3, np.arange(3)).names == ["9", "10", "100"]
    absent = np.repeat(np.eye(12, dtype=bool), np.arange(1, 13), axis=0)
    patterns = by_absence(absent, list("abcdefghijkl"))
    assert patterns.names == [*"lkjihgfe", "all others"]
    assert np.bincount(patterns.codes).tolist() == [12, 11, 10, 9, 8, 7, 6, 5, 10]
    with pytest.raises(InputError, match='"age" is not a column of 7 rows'):
        by_columns({"age": ages}, 7)


def test_a_curve_is_what_the_rule_does_with_that_score():
    def rule(scores):
        odds = logit(scores[:, :, 1]) @ [2.0, -0.5]
        return expit(np.column_stack([-odds, odds]))

    scores, y = make_scores(200, 2)
    given = {"a": scores[:, 0, 1].clip(0.1, 0.9), "b": scores[:, 1, 1].clip(0.1, 0.9)}
    found = compare(given, y, methods=[rule], cv=2)
    curves = {each.source: each for each in found.validation.curves}
    for name, slope in {"a": 2, "b": -0.5}.items():
        expected = slope * (logit(curves[name].scores) - logit(given[name]).mean())
        assert curves[name].points == pytest.approx(expected, abs=1e-4)
    line = report.plot_fitted_curve(found, Figure().add_subplot(), source="b").lines[1]
    assert list(line.get_ydata()) == curves["b"].points
    with pytest.raises(InputError, match='no curve for "c"'):
        report.plot_fitted_curve(found, source="c")


def test_a_cutoff_on_votes_promises_what_one_model_can_do():
    scores, y = make_scores(900)
    votes = 0.1 + 0.8 * (scores[:, :, 1] > 0.5)
    proba = fusewise.StackedFusion().fit(votes, y).predict_proba(votes)[:, 1]
    for rate in (0.3, 0.4, 0.5):
        with warnings.catch_warnings(action="ignore"):  # of the ties
            found = compare(votes, y, methods=["stacking"], cutoff={"rate": rate}, details=False)
        assert (proba > found.cutoff.threshold).mean() == pytest.approx(found.cutoff.rate.estimate)


def test_set_cutoff_needs_no_labels_for_a_rate_and_knows_the_training_rows():
    scores, y, _ = book(500)
    fusion = PoolFusion().fit(scores, y)
    assert fusion.set_cutoff(scores, rate=0.1).decide(scores).sum() == 50
    assert "that the fit saw" in str(fusion.set_cutoff(scores, y, recall=0.9).cutoff_)
    assert not fusion.set_cutoff(*book(500, seed=1)[:2], recall=0.9).cutoff_.seen_in_fit
    with pytest.raises(InputError, match="needs labels"):
        fusion.set_cutoff(scores, recall=0.9)


def test_blend_chooses_the_cutoff_out_of_fold_stores_it_and_records_its_files(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    scores, y, site = book(400, absent_if_positive=0)
    table = pl.DataFrame({"id": range(400), "a": scores["a"], "c": book(400, seed=1)[0]["a"]})
    table.write_csv("test.csv")
    month = pl.Series([f"2025-0{row % 3 + 1}" for row in range(400)])
    table.with_columns(target=y, site=site, month=month).write_csv("train.csv")
    line = "blend --train train.csv --test test.csv --method stacking --write labels -o a.csv"
    line += " --by site --time month --save m.json --cutoff"
    assert main([*line.split(), "rate=0"]) != 0
    assert "ask for rate=0.0038" in " ".join(capsys.readouterr().err.split())
    assert not Path("a.csv").exists()
    assert main([*line.split(), "recall=0.9", "--json", "--report", "r.html"]) == 0
    found, stored = json.loads(capsys.readouterr().out), fusewise.load("m.json")
    given = table.drop("id")
    assert found["cutoff"]["threshold"] == found["threshold"] == stored.cutoff_.threshold
    assert 0.9 <= stored.cutoff_.recall.estimate < 0.91
    flagged = stored.predict_proba(given)[:, 1] > stored.cutoff_.threshold
    assert pl.read_csv("a.csv")["target"].to_list() == (1 * flagged).tolist()
    assert main(["apply", "m.json", "test.csv", "--write", "labels", "-o", "b.csv"]) == 0
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    assert stored.set_cutoff(given * 0.9, y, recall=0.9).cutoff_.threshold != found["threshold"]
    page = Path("r.html").read_text(encoding="utf-8")
    for name in ("train.csv", "m.json"):
        assert hashlib.sha256(Path(name).read_bytes()).hexdigest() in page
    assert re.search("By site .* By period 2025-02 .* 2025-03 ", words(page))
