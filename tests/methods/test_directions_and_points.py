"""Declared directions, and reasons that add up, for every method that has them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusewise
from fusewise import FusewiseWarning, InputError, MonotoneFusion, compare
from fusewise.cli._app import main
from fusewise.core._rules import make_combiner
from tests.samples import make_book, make_scores

pytestmark = pytest.mark.filterwarnings("ignore:.*no probability")
DIRECTED = ["scorecard", "monotone", "monotone-exact", "auto"]


@pytest.mark.parametrize("method", DIRECTED)
@pytest.mark.parametrize(
    "turn", [lambda p: 1 - p, lambda p: 850 - 512 * p], ids=["share", "points"]
)
def test_a_decreasing_source_counts_as_its_mirror_image(method, turn, tmp_path):
    scores, y = make_scores(400)
    given = scores[:, :, 1].copy()
    given[:, 0] = turn(given[:, 0])
    mirror = given * [-1, 1, 1] + [1, 0, 0]
    expected = make_combiner(method, monotone=True).fit(mirror, y).predict_proba(mirror)
    fitted = make_combiner(method, monotone=True, increasing=[False, True, True]).fit(given, y)
    assert np.abs(fitted.predict_proba(given) - expected).mean() < 0.02
    higher = np.column_stack([np.nextafter(given[:, 0], 1e3), given[:, 1:]])
    assert (fitted.predict_proba(higher) <= fitted.predict_proba(given))[:, 1].all()
    fusewise.save(fitted, tmp_path / "model.json")
    assert_array_equal(
        fusewise.load(tmp_path / "model.json").predict_proba(given), fitted.predict_proba(given)
    )


def test_distances_to_many_classes_can_be_declared_decreasing():
    scores, y = make_scores(200, n_classes=3)
    distances = np.concatenate([-np.log(scores[:, :1]), scores[:, 1:]], axis=1)
    turned = MonotoneFusion(fit_mode="exact", increasing={"source 1": False}).fit(distances, y)
    assert (turned.predict(distances) == y).mean() > 0.9


@pytest.mark.parametrize("method", DIRECTED)
def test_a_contradicted_direction_is_warned_of(method):
    with pytest.warns(FusewiseWarning, match='"source 2" are taken to make "1" less likely'):
        make_combiner(method, monotone=True, increasing=[1, -1, 1]).fit(*make_scores(200))


@pytest.mark.parametrize(
    ("increasing", "message"),
    [
        ({"burea": False}, 'sources are "bureau"'),
        ([True], "3 sources"),
        ("no", "needs a direction"),
    ],
)
def test_directions_that_do_not_fit_the_sources_are_refused(increasing, message):
    with pytest.raises(InputError, match=message):
        MonotoneFusion(increasing=increasing).fit(*make_book(100))


def test_a_comparison_passes_the_directions_on():
    book, y = make_book(1000)
    told, untold = (
        compare(book, y, methods=["scorecard"], monotone=True, details=False, increasing=up)
        for up in ({"bureau": False}, {"bureau": True})
    )
    assert told.score < untold.score - 0.01


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_exact_fit_counts_its_defect_pairs(n_classes):
    scores, y = make_scores(150, n_classes=n_classes)
    scores, codes = scores.round(1), [1] if n_classes == 2 else range(3)
    fitted = MonotoneFusion(fit_mode="exact").fit(scores, y)
    pairs = [(scores[y == c, None, :, c] <= scores[y != c, :, c]).all(axis=2).sum() for c in codes]
    assert fitted.n_defect_pairs_ == sum(pairs) > 0
    assert not hasattr(fitted.set_params(fit_mode="isotonic").fit(scores, y), "n_defect_pairs_")


@pytest.mark.parametrize(
    ("method", "n_classes"),
    [("scorecard", 2), *((m, n) for m in ("stacking", "recalibrated", "evidence") for n in (2, 4))],
)
def test_points_add_up_to_the_log_odds(method, n_classes):
    scores, y = make_scores(600, n_classes=n_classes)
    combiner = make_combiner(method)
    if combiner.takes().absent:
        scores[np.random.default_rng(0).random((600, 3)) < 0.3] = np.nan
    reasons = combiner.fit(scores, y).explain(scores)
    low, high = (reasons.probability if n_classes == 2 else np.sort(reasons.probability)[:, -2:]).T
    assert reasons.points.shape == (600, 3)
    assert_allclose(reasons.points.sum(axis=1) + reasons.base_points, np.log(high / low), atol=1e-8)
    assert_array_equal(combiner.explain(scores[7:8]).points, reasons.points[7:8])
    if n_classes == 2:
        assert np.abs(reasons.points.mean(axis=0)).max() < 0.3
        assert np.abs(reasons.base_points).max() < 0.5


def test_apply_writes_the_strongest_adverse_reasons(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    book, y = make_book(1500)
    book.fill_nan(None).with_columns(target=y).write_csv("train.csv")
    new = make_book(50, seed=1)[0].fill_nan(None)
    new[0, "margin"] = 1e4
    new.write_csv("new.csv")
    blend = [
        "blend",
        "--train",
        "train.csv",
        "--no-verdict",
        "--allow-absent",
        "--columns=sources",
        "--save",
        "m.json",
        "--method",
    ]
    apply = ["apply", "m.json", "new.csv", "-o", "out.csv", "--reasons"]
    assert main([*blend, "scorecard", "--decreasing", "bureau"]) == main([*apply, "2"]) == 0
    assert '"margin" lies beyond its training range in 1 row(s)' in capsys.readouterr().out
    written, points = pl.read_csv("out.csv"), fusewise.load("m.json").explain(new).points
    assert written.columns == ["target", "reason_1", "points_1", "reason_2", "points_2"]
    for row, own in zip(written.rows(), points, strict=True):
        adverse = sorted((p for p in zip(own, new.columns, strict=True) if p[0] > 0), reverse=True)
        reasons = [name and name.removesuffix(" (absent)") for name in (row[1], row[3])]
        assert reasons == [*(name for _, name in adverse), None, None][:2]
        assert row[2] == pytest.approx(adverse[0][0] if adverse else None)
    assert main([*apply, "-1"]) == main([*blend, "scorecard", "--decreasing", "burea"]) == 2
    assert main([*blend, "mean", "--decreasing", "bureau"]) == 2
    assert (main([*blend, "mean"]), main([*apply, "2"])) == (0, 2)
    errors = capsys.readouterr().err
    assert "takes no --decreasing" in errors
    assert '"scorecard", "stacking"' in errors
