import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from fusewise import MonotoneClassifier, MonotoneFusion, Predictions
from fusewise.runtime._errors import InputError
from tests.samples import saved_and_loaded

FORMS = [{"fit_mode": "exact"}, {}, {"widen": 0}, {"widen": 1}]


def sample(n_rows, n_classes, seed=0):
    """Four sources, of which one is coarse and one overconfident."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    evidence = 1.5 * np.eye(n_classes)[y][:, None] + rng.normal(size=(n_rows, 4, n_classes))
    evidence[:, 0] = evidence[:, 0].round()
    evidence[:, 1] *= 15
    return softmax(evidence, axis=2), y


def favoured(scores, code, rng):
    """Some scores of one class raised and some others lowered, often by one ulp."""
    step = rng.choice([0, 0, 1e-15, 1e-9, 0.1], size=(len(scores), 1, 1))
    sign = np.where(np.arange(scores.shape[2]) == code, 1, -1)
    moved = np.nextafter(scores + sign * step, sign * np.inf).clip(0, 1)
    return np.where(rng.random(scores.shape) < 0.4, moved, scores)


@pytest.mark.parametrize("options", FORMS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_no_better_score_lowers_a_result(options, n_classes):
    scores, y = sample(400, n_classes)
    fusion, rng = MonotoneFusion(**options).fit(scores, y), np.random.default_rng(1)
    new = np.concatenate([scores] * 4 + [sample(3000, n_classes, 2)[0]])
    if "fit_mode" not in options:
        new[2000:][rng.random((len(new) - 2000, 4)) < 0.3] = np.nan
    before = fusion.predict_proba(new)
    assert before.sum(axis=1) == pytest.approx(1, abs=1e-12)
    for code in range(n_classes):
        rise = fusion.predict_proba(favoured(new, code, rng))[:, code] - before[:, code]
        assert rise.min() == 0 < rise.max()


@pytest.mark.parametrize("options", FORMS)
@pytest.mark.parametrize("n_classes", [2, 9])
def test_a_result_depends_on_neither_other_rows_nor_their_order(options, n_classes):
    scores, y = sample(200, n_classes)
    new = sample(37, n_classes, 1)[0]
    expected = MonotoneFusion(**options).fit(scores, y).predict_proba(new)
    fusion = MonotoneFusion(**options).fit(scores[::-1], y[::-1])
    assert np.array_equal(np.vstack([fusion.predict_proba(row[None]) for row in new]), expected)


@pytest.mark.parametrize("options", FORMS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_exported_state_restores_every_bit(options, n_classes):
    scores, y = sample(150, n_classes)
    fusion, new = MonotoneFusion(**options).fit(scores, y), sample(5, n_classes, 1)[0]
    copy = saved_and_loaded(fusion)
    assert np.array_equal(copy.predict_proba(new), fusion.predict_proba(new))
    assert copy.explain(new).to_table().equals(fusion.explain(new).to_table())


@pytest.mark.parametrize("pos_label", [0, 1])
def test_exact_form_makes_the_fewest_errors_on_any_scale(pos_label):
    scores, y = sample(500, 2)
    scores = scores[:, :, pos_label]
    reference = MonotoneClassifier().fit(scores, y == pos_label)
    for given in (scores, np.log(scores) * [1, 1e6, 1e-6, 3]):
        fusion = MonotoneFusion(fit_mode="exact", pos_label=pos_label).fit(given, y)
        assert fusion.n_errors_ == reference.n_errors_ == fusion.certificate_.flow.sum()
        assert np.array_equal(np.flatnonzero(fusion.predict(given) != y), fusion.overruled_)
        assert (given[fusion.certificate_.positive] <= given[fusion.certificate_.negative]).all()


def test_exact_form_on_a_real_competition(shared):
    files = sorted((shared / "data/wild/mallorn").glob("oof_*.csv"))
    tables = [pl.read_csv(path).sort(pl.first()) for path in files]
    scores = np.column_stack([table.drop("target")[:, -1] for table in tables])
    y = tables[0]["target"].to_numpy()
    fusion = MonotoneFusion(fit_mode="exact").fit(scores, y)
    assert fusion.n_errors_ == (fusion.predict(scores) != y).sum() == 130


def test_isotonic_fits_take_over_where_sources_interact():
    rng = np.random.default_rng(0)
    z = 1.5 * rng.normal(size=(5000, 4))
    y = rng.random(5000) < expit(3 * np.maximum(z[:, :2].min(axis=1), z[:, 2:].min(axis=1)))
    free, flat = (MonotoneFusion(widen=w).fit(expit(z[:2000]), y[:2000]) for w in ("auto", 1))
    losses = [log_loss(y[2000:], each.predict_proba(expit(z[2000:]))) for each in (free, flat)]
    assert free.widen_ == 0
    assert free.isotonic_share_ > 0.5
    assert losses[0] < 0.9 * losses[1]


def test_default_nears_the_true_probabilities_and_ignores_junk():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(4000, 3))
    truth = expit(z[:, 0] + z[:, 1] - 1)
    scores, y = expit(z * [3, 0.5, 1]), rng.random(4000) < truth
    fusion = MonotoneFusion().fit(scores, y)
    assert np.abs(fusion.predict_proba(scores)[:, 1] - truth).mean() < 0.025
    heavy = MonotoneFusion().fit(scores, y, sample_weight=np.where(y, np.e, 1))
    assert np.abs(heavy.predict_proba(scores)[:, 1] - expit(z[:, 0] + z[:, 1])).mean() < 0.03


def test_absent_sources_leave_the_word_to_the_others():
    scores, y = sample(900, 3)
    scores[np.random.default_rng(0).random((900, 4)) < 0.3] = np.nan
    fusion = MonotoneFusion().fit(scores, y)
    new = np.full((2, 4, 3), np.nan)
    new[0, 2] = 0.05, 0.05, 0.9
    proba = fusion.predict_proba(new)
    assert proba[0, 2] > 0.7
    assert np.array_equal(proba[1], fusion.class_prior_)
    assert fusion.explain(new).case_below.tolist() == [None, None]


@pytest.mark.parametrize("options", FORMS[:2])
@pytest.mark.parametrize(
    "scores",
    [[[0.5, 0.4]] * 4, [[0, 0], [0, 0], [1, 1], [1, 1]], [[0.9], [0.8], [0.2], [0.1]]],
    ids=["constant", "separated", "reversed"],
)
def test_degenerate_scores(options, scores):
    scores = np.array(scores, float)
    proba = MonotoneFusion(**options).fit(scores, [0, 0, 1, 1]).predict_proba(scores)[:, 1]
    assert ((proba > 0) & (proba < 1)).all()
    assert np.sign(proba[3] - proba[0]) * np.sign(scores[3, 0] - scores[0, 0]) >= 0


@pytest.mark.parametrize("options", FORMS[:2])
def test_explanation_names_true_bounds_and_least_rises(options):
    scores, y = sample(400, 2)
    ids = [f"case {row}" for row in range(400)]
    fusion = MonotoneFusion(**options, keep_rows=True).fit(Predictions(scores, ids=ids), y)
    new = sample(40, 2, 1)[0][:, :, 1]
    reasons = fusion.explain(new)
    for side, sign in (("below", 1), ("above", -1)):
        rows = np.flatnonzero([case is not None for case in reasons[f"case_{side}"]])
        cases = [ids.index(case) for case in reasons[f"case_{side}"][rows]]
        bound = reasons[f"probability_{side}"][rows]
        assert len(rows) > 20
        assert (sign * (new[rows] - scores[cases, :, 1]) >= 0).all()
        assert np.array_equal(bound, fusion.predict_proba(scores[cases])[:, 1])
        assert (sign * (reasons.probability[rows, 1] - bound) >= 0).all()
        assert (reasons[f"label_{side}"][rows] == y[cases]).all()
    towards = np.where(reasons.runner_up, 1, -1)[:, None]
    alone = np.where([0, 0, 1, 0], reasons.least_rise_alone, 0)
    for rise in (reasons.least_rise[:, None], alone):
        can = np.isfinite(rise).all(axis=1)
        assert can.sum() > 5
        for factor, outcome in ((1.0001, reasons.runner_up), (0.9999, reasons.prediction)):
            moved = (new + towards * rise * factor).clip(0, 1)
            assert (fusion.predict(moved)[can] == outcome[can]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"widen": 1.5}, "from 0 to 1"),
        ({"widen": "wide"}, "from 0 to 1"),
        ({"fit_mode": "fast"}, "Unknown fit_mode"),
        ({"cv": 1}, "at least 2"),
        ({"cv": []}, "no fold"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        MonotoneFusion(**options).fit(*sample(30, 2))
