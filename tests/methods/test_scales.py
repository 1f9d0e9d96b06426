"""A source's scale is settled in fit, stored, and applied alike everywhere."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from scipy.stats import rankdata

import fusewise
from fusewise import FusewiseWarning, InputError, PoolFusion, Predictions, StackedFusion
from fusewise.data._scales import ScaleMap, from_ranks
from tests.samples import log_loss, make_scores, saved_and_loaded

SCORES, Y = make_scores(600)
P = SCORES[:, :, 1]
NAMES = ["a", "b", "c"]


def write(path, values, y=None):
    columns = dict(zip(NAMES, values.T, strict=True)) | ({} if y is None else {"target": y})
    pl.DataFrame({"id": range(len(values)), **columns}).write_csv(path)
    return path


def test_logits_give_one_number_by_every_way(tmp_path):
    train, row = write(tmp_path / "t.csv", logit(P), Y), np.array([[0.9, 0.8, 0.7]])
    model, again, out = tmp_path / "m.json", tmp_path / "again.json", tmp_path / "out.csv"
    fusewise.blend(train=train, scale="logits", method="stacking", save=model, no_verdict=True)
    fusewise.save(loaded := fusewise.load(model), again)
    expected = StackedFusion().fit(P, Y).predict_proba(expit(row))[0, 1]
    for path in (model, again):
        fusewise.apply(path, write(tmp_path / "row.csv", row), output=out)
        assert pl.read_csv(out)["target"][0] == pytest.approx(expected)
    for given in (
        Predictions(row, scale="logits"),
        fusewise.read_predictions(tmp_path / "row.csv", like=loaded),
    ):
        assert loaded.predict_proba(given)[0, 1] == pytest.approx(expected)
    assert loaded.predict_proba(row)[0, 1] == pytest.approx(expected)


def test_scales_are_declared_by_source_and_for_any_number_of_classes():
    scores = make_scores(20, 2, 3)[0]
    given = Predictions({"a": np.log(scores[:, 0]) + 5, "b": scores[:, 1]}, scale={"a": "logits"})
    assert_allclose(given.scores, scores)
    assert given.select(["b", "a"]).scale == Predictions(given, scale={"a": "logits"}).scale
    for scale, cause in (({"z": "logits"}, "Unknown source"), ("odds", "Unknown scale")):
        with pytest.raises(InputError, match=cause):
            Predictions(P, scale=scale)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("ties", ["average", "min", "max", "dense", "ordinal"])
def test_ranks_of_every_usual_kind_are_shares_of_their_rows(ties, first):
    coarse = P[:, :1].round(2)
    shares = from_ranks(rankdata(coarse, ties, axis=0) - 1.0 + first)
    assert_allclose(shares, rankdata(coarse, axis=0) / 601, atol=0.03)


def test_other_numbers_are_refused_as_ranks(tmp_path):
    points = (300 + 550 * P).round()
    with pytest.raises(InputError, match="not ranks"):
        Predictions(points, scale="ranks")
    with pytest.raises(InputError, match="not ranks"):
        fusewise.blend(train=write(tmp_path / "t.csv", points, Y), scale="ranks")


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize(
    ("rescale", "way"),
    [
        (lambda p: 850 - 550 * p, "a decreasing"),
        (logit, "an increasing"),
        (lambda p: np.exp(6 * logit(p)), "an increasing"),
        (lambda p: -1e200 * p, "a decreasing"),
    ],
)
def test_any_scale_in_either_direction_does_as_well_as_probabilities(rescale, way, pos_label):
    lone = SCORES[:, :, pos_label]
    given = np.column_stack([rescale(lone[:, 0]), lone[:, 1:]])
    with pytest.warns(FusewiseWarning, match=f'"source 1".*{way} map.*--ignore'):
        fusion = StackedFusion(pos_label=pos_label).fit(given, Y)
    proba = fusion.predict_proba(given)
    assert log_loss(Y, proba) < 1.03 * log_loss(Y, StackedFusion().fit(P, Y).predict_proba(P))
    assert_array_equal(saved_and_loaded(fusion).predict_proba(given), proba)
    assert_array_equal(fusion.predict_proba(given[:1]), proba[:1])
    with pytest.raises(InputError, match=r'"source 2".* is 7, outside'):
        fusion.predict_proba([[0.5, 7, 0.5]])
    with pytest.raises(InputError, match="scale of its own"):
        fusion.predict_proba(Predictions(given, scale="logits"))


def test_monotone_methods_reverse_nothing():
    backwards = np.column_stack([1 - P[:, 0], P[:, 1]])
    with pytest.warns(FusewiseWarning, match="flat map"):
        fusion = fusewise.MonotoneFusion(trust=True).fit(backwards * [100, 1], Y)
    rising = fusion.predict_proba(np.column_stack([np.linspace(-50, 150, 99), np.full(99, 0.5)]))
    assert (np.diff(rising[:, 1]) >= 0).all()


def test_a_stray_value_among_probabilities_is_named():
    given = P.copy()
    given[4, 1] = 7
    with pytest.warns(FusewiseWarning, match="Only 1 row.*row 5 with 7"):
        PoolFusion().fit(given, Y)
    with pytest.raises(InputError, match="outside"):
        PoolFusion().fit(given)


def test_a_map_never_falls_by_one_ulp():
    rng = np.random.default_rng(0)
    scale = ScaleMap(0, True, np.sort(rng.normal(size=30)), np.sort(rng.normal(0, 5, 30)))
    near = scale.knots[:, None] + np.spacing(scale.knots)[:, None] * np.arange(-20, 21)
    values = np.sort([-1e308, -9, *near.ravel(), 9, 1e308])
    assert (np.diff(scale.proba(values)) >= 0).all()


@pytest.mark.parametrize("labelled", [False, True])
def test_rank_fuses_files_on_any_scale(tmp_path, labelled):
    train = write(tmp_path / "t.csv", logit(P), Y) if labelled else None
    result = fusewise.blend(train=train, test=write(tmp_path / "u.csv", logit(P)), method="rank")
    assert_allclose(result.table[:, 1], (rankdata(P, axis=0).mean(axis=1) - 0.5) / 600)


def test_a_loan_book_goes_in_as_it_is(shared, tmp_path):
    book = pl.read_csv(shared / "data/extra/loan_book.csv.gz")
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    book[:20_000].select("bureau", "points", "pd", "target").write_csv(train)
    book[20_000:].select("bureau", "points", "pd").write_csv(test)
    options = {"train": train, "test": test, "allow_absent": True, "no_verdict": True}
    with pytest.raises(InputError, match="not ranks"):
        fusewise.blend(scale="ranks", **options)
    with pytest.warns(FusewiseWarning, match="decreasing"):
        risk = (
            fusewise.blend(method="evidence", columns="sources", **options).table["target"].mean()
        )
    assert risk == pytest.approx(book["target"][20_000:].mean(), abs=0.015)
