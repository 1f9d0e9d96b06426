"""What the audit repairs and refuses among classes and labels, and what it leaves alone."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit
from sklearn.datasets import load_digits, make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import shuffle

import fusewise
from fusewise import (
    AutoFusion,
    EvidenceFusion,
    FusewiseWarning,
    InputError,
    MonotoneFusion,
    MultiLabelFusion,
    PoolFusion,
    Predictions,
    StackedFusion,
    compare,
)
from tests.samples import make_scores, saved_and_loaded

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")

TWO, Y = make_scores(600)
LONE = TWO[:, :, 1]
FOUR, Y4 = make_scores(600, 3, 4)
SHIFTED = [1, 2, 3, 0]


def spoiled(scores, change):
    scores = scores.copy()
    scores[:, 1] = change(scores[:, 1])
    return scores


def fitted_saying(words, fusion, *rows):
    with pytest.warns(FusewiseWarning, match=words) as said:
        fusion.fit(*rows)
    assert len(said) == 1
    return fusion


def bureau_with_codes(*codes):
    scores = np.column_stack([(600 + 60 * logit(LONE[:, 0])).round(), LONE[:, 1]])
    absent = scores.copy()
    scores[::10, 0], absent[::10, 0] = np.resize(codes, 60), np.nan
    return scores, absent


@pytest.mark.parametrize(
    ("sound", "y", "change", "words"),
    [
        (LONE, Y, lambda p: 1 - p, "turned round"),
        (FOUR, Y4, lambda p: 1 - p, "turned round"),
        (FOUR, Y4, lambda p: p[:, SHIFTED], 'order "1", "2", "3" and "0"'),
        (FOUR, Y4, lambda p: p[:, [0, 1, 3, 2]], 'order "0", "1", "3" and "2"'),
    ],
)
def test_one_source_is_repaired_in_one_line_and_so_are_new_rows(sound, y, change, words):
    given = spoiled(sound, change)
    fusion = fitted_saying(f'^"source 2" .*{words}', PoolFusion(), given, y)
    for each in (fusion, saved_and_loaded(fusion), pickle.loads(pickle.dumps(fusion))):
        assert_allclose(each.predict_proba(given), Predictions(sound).scores.mean(axis=1))
    assert not fusion.check(given).faulty
    found = compare(given, y, methods="mean", details=False)
    assert len(found.warnings) == 1
    assert found.score == pytest.approx(compare(sound, y, methods="mean", details=False).score)


@pytest.mark.parametrize("trust", [True, "source 2", ["source 2"]])
def test_a_trusted_source_is_taken_as_it_is(trust):
    given = spoiled(TWO, lambda p: 1 - p)
    for y in (Y, None):
        assert_allclose(PoolFusion(trust=trust).fit(given, y).predict_proba(given), given.mean(1))
    assert compare(given, Y, methods="mean", details=False, trust=trust).warnings == []


def test_trust_in_another_source_or_in_none_changes_nothing():
    given = spoiled(TWO, lambda p: 1 - p)
    fitted_saying("turned round", PoolFusion(trust=["source 1"]), given, Y)
    with pytest.raises(InputError, match='trust names "forest"'):
        PoolFusion(trust=["forest"]).fit(given, Y)


@pytest.mark.parametrize(
    "given", [spoiled(LONE, lambda p: 1 - p), spoiled(FOUR, lambda p: p[:, SHIFTED])]
)
def test_without_labels_a_source_against_the_rest_is_refused(given):
    with pytest.raises(InputError, match=r"\"source 2\".*Without labels.*trust=\['source 2'\]"):
        PoolFusion().fit(given)


def test_columns_that_score_the_first_class_call_for_pos_label():
    labels = np.where(Y, "fraud", "legit")
    with pytest.raises(InputError, match='pos_label="fraud"'):
        PoolFusion().fit(LONE, labels)
    assert PoolFusion(pos_label="fraud").fit(LONE, labels).score(LONE, labels) > 0.8


def test_a_monotone_fit_turns_nothing_round_unasked():
    given = spoiled(LONE, lambda p: 1 - p)
    card = MonotoneFusion(fit_mode="scorecard")
    with pytest.raises(InputError, match=r"increasing=\{'source 2': False\}"):
        card.fit(given, Y)
    fitted_saying("flattens", card.set_params(increasing={"source 2": True}), given, Y)
    assert compare(given, Y, methods="auto", increasing={"source 2": False}, cv=2).warnings == []


@pytest.mark.parametrize("change", [lambda p: 1 - p, lambda p: p[:, SHIFTED]])
def test_a_source_of_several_labels_is_repaired_too(change):
    rng = np.random.default_rng(0)
    marks = rng.integers(2, size=(400, 4))
    sound = expit(2 * marks[:, None] - 1 + rng.normal(size=(400, 3, 4)))
    given = spoiled(sound, change)
    fusion = fitted_saying('"source 2"', MultiLabelFusion(rule="mean"), given, marks)
    assert_allclose(fusion.predict_proba(given), sound.mean(axis=1))


@pytest.mark.parametrize("codes", [[9999], [-1], [9998, 9999], [-9, 9999]])
def test_a_code_counts_as_absent(codes):
    coded, absent = bureau_with_codes(*codes)
    with pytest.warns(FusewiseWarning, match="no probability"):
        right = EvidenceFusion().fit(absent, Y).predict_proba(absent)
    with pytest.warns(FusewiseWarning) as said:
        fusion = EvidenceFusion().fit(coded, Y)
    assert f"{codes[-1]} in 10.0% of the rows" in str(said[0].message)
    assert_allclose(saved_and_loaded(fusion).predict_proba(coded), right)


def test_a_code_is_refused_by_a_method_that_needs_every_source():
    with pytest.raises(InputError, match=r"9999.*needs every source"):
        MonotoneFusion(fit_mode="exact").fit(bureau_with_codes(9999)[0], Y)


@pytest.mark.parametrize(
    ("given", "y"),
    [
        (np.column_stack([bureau_with_codes(9999)[0], 1 - LONE[:, 2]]), Y),
        (spoiled(FOUR, lambda p: p[:, SHIFTED]), Y4),
        (spoiled(FOUR, lambda p: 1 - p), Y4),
    ],
)
def test_an_exported_graph_makes_the_same_repairs(given, y, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    with pytest.warns(FusewiseWarning):
        fusion = EvidenceFusion().fit(given, y)
    fusewise.to_onnx(fusion, tmp_path / "m.onnx")
    session = runtime.InferenceSession(tmp_path / "m.onnx")
    outputs = session.run(None, {session.get_inputs()[0].name: given})
    (proba,) = [each for each in outputs if each.ndim == 2]
    assert_allclose(proba, fusion.predict_proba(given), atol=1e-7)


def test_rows_that_no_longer_sum_to_one_are_refused():
    lost = spoiled(FOUR, lambda p: p * [0, 1, 1, 1])
    with pytest.raises(InputError, match=r'"source 2" at row \d+ sum to .* summed to 1'):
        saved_and_loaded(PoolFusion().fit(FOUR, Y4)).predict(lost)
    with pytest.raises(InputError, match="column were lost"):
        PoolFusion().fit(lost)
    halved = spoiled(FOUR, lambda p: p / 2)
    fusion = fitted_saying("rescaled", PoolFusion(), halved, Y4)
    assert_allclose(fusion.predict_proba(halved), FOUR.mean(axis=1))


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ([HistGradientBoostingClassifier(max_iter=15), LogisticRegression()], "far ahead"),
        (
            [RandomForestClassifier(20, max_features=1, random_state=0), LogisticRegression()],
            "perfectly",
        ),
        (
            [RandomForestClassifier(20, max_features=1, random_state=n) for n in range(2)],
            "perfectly",
        ),
    ],
)
def test_in_sample_scores_are_refused_unless_trusted(models, words):
    X, y = make_classification(2000, flip_y=0.5, class_sep=0.7, random_state=0)
    scores = np.stack([model.fit(X, y).predict_proba(X) for model in models], axis=1)
    with pytest.raises(InputError, match=f'"source 1".*{words}'):
        compare(scores, y, methods="mean")
    assert PoolFusion(trust=True).fit(scores, y).n_features_in_ == 2


def test_a_source_with_the_label_mixed_into_it_is_refused():
    with pytest.raises(InputError, match=r'"source 2".*leaked'):
        PoolFusion().fit(spoiled(LONE, lambda p: 0.65 * p + 0.35 * Y), Y)


def test_a_reversed_source_does_not_make_the_sound_ones_look_leaked():
    strong = spoiled(expit(logit(LONE) + 2 * Y[:, None] - 1), lambda p: 1 - p)
    fitted_saying("turned round", PoolFusion(), strong, Y)


@pytest.mark.parametrize("flipped", [0, 0.05])
@pytest.mark.parametrize("form", [lambda hit: np.where(hit, "closed", "open"), lambda hit: 5 * hit])
def test_context_that_nearly_gives_the_label_is_refused(flipped, form):
    status = form(Y ^ (np.random.default_rng(0).random(600) < flipped))
    with pytest.raises(InputError, match=r'"status" gives away the label.*--trust status'):
        AutoFusion().fit(Predictions(LONE, context={"status": status}), Y)


def test_a_row_number_in_sorted_rows_is_refused_unless_trusted():
    order = np.argsort(Y)
    given = Predictions(LONE[order], context={"row": np.arange(600)})
    with pytest.raises(InputError, match="gives away the label"):
        AutoFusion().fit(given, Y[order])
    assert AutoFusion(trust="row").fit(given, Y[order]).score(given, Y[order]) > 0.9


def test_context_that_only_tells_something_is_used():
    noise = np.random.default_rng(0).normal(size=600)
    assert AutoFusion().fit(Predictions(LONE, context={"age": 2 * Y + noise}), Y).sources_


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -1), slice(100, 160)])
def test_training_rows_are_refused_for_calibration(rows):
    fusion = saved_and_loaded(StackedFusion().fit(LONE, Y))
    with pytest.raises(InputError, match="rows that fit saw"):
        fusion.conformalize(LONE[rows], Y[rows])
    with pytest.raises(InputError, match="rows that fit saw"):
        fusion.set_cutoff(LONE[rows], Y[rows], recall=0.8)
    assert fusion.set_params(trust=True).set_cutoff(LONE[rows], Y[rows], recall=0.8).cutoff_


@pytest.mark.parametrize("digits", [0, 1, 2, 9])
def test_new_rows_pass_however_coarse_their_scores(digits):
    fusion = StackedFusion().fit(LONE.round(digits), Y)
    for seed, n_rows in enumerate([20, 100, 600, 3000], 1):
        scores, y = make_scores(n_rows, seed=seed)
        assert not fusion.set_cutoff(scores[:, :, 1].round(digits), y, rate=1).cutoff_.seen_in_fit


def test_groups_that_given_folds_part_are_made_whole():
    rows = np.arange(600)
    options = {"methods": "stacking", "details": False, "groups": rows // 3}
    parted, whole = (compare(LONE, Y, folds=each % 3, **options) for each in (rows, rows // 3))
    assert "moved into one fold" in parted.warnings[0]
    assert parted.score == pytest.approx(whole.score, rel=0.03)
    with pytest.raises(InputError, match="one group in both"):
        compare(LONE, Y, cv=[(rows[::2], rows[1::2])], **options)


def test_a_cutoff_from_folds_is_refused_for_the_exact_fit():
    with pytest.raises(InputError, match="another scale in every fit"):
        compare(LONE, Y, method="monotone-exact", cutoff={"recall": 0.9})


@pytest.mark.parametrize(("logits", "y"), [(logit(LONE), Y), (np.log(FOUR) + 2, Y4)])
def test_scores_that_name_no_scale_are_on_that_of_training(logits, y):
    fusion = PoolFusion().fit(Predictions(logits, scale="logits"), y)
    for rows in (logits, np.abs(logits) % 1):
        right = fusion.predict_proba(Predictions(rows, scale="logits"))
        assert_array_equal(fusion.predict_proba(rows), right)


def test_probabilities_do_not_pass_for_logits_or_ranks():
    fusion = PoolFusion().fit(Predictions(np.log(FOUR), scale="logits"), Y4)
    with pytest.raises(InputError, match="gave logits in training"):
        fusion.predict(FOUR)
    assert_allclose(fusion.predict_proba(Predictions(FOUR, scale="probabilities")), FOUR.mean(1))
    fusion = PoolFusion().fit(Predictions(LONE.argsort(0).argsort(0), scale="ranks"), Y)
    with pytest.raises(InputError, match="gave ranks in training"):
        fusion.predict(LONE)


def test_noise_and_a_source_that_is_only_strong_or_only_modest_are_left_alone():
    for rng in map(np.random.default_rng, range(10)):
        classes = rng.integers(2, 12)
        for y in (np.arange(200) % classes, None):
            PoolFusion().fit(rng.dirichlet(np.ones(classes), (200, 6)), y)
    strong = spoiled(LONE, lambda p: expit(4 * (4 * (Y - 0.5) + rng.normal(size=600))))
    modest = expit(np.outer(Y - 0.5, [2, 1, 0.5]) + rng.normal(size=(600, 3)))
    for scores in (strong, modest, expit(logit(LONE) / 4)):
        assert compare(scores, Y, methods="mean", details=False).warnings == []


def test_no_bank_is_repaired_or_refused(shared):
    for path in [*shared.glob("predictions/*.0.npz"), *shared.glob("banks/[!t]*/*.npz")]:
        with np.load(path) as bank, warnings.catch_warnings(record=True, action="always") as said:
            step = -(-len(bank["y_oof"]) // 3000)
            PoolFusion().fit(bank["oof"][::step], bank["y_oof"][::step])
        assert [str(each.message) for each in said] == [], path


def held_out_and_own_scores(X, y, models):
    held_out = [cross_val_predict(model, X, y, cv=3, method="predict_proba") for model in models]
    return np.stack(held_out, axis=1), models[0].fit(X, y).predict_proba(X)


def test_an_in_sample_forest_is_refused_on_an_easy_task_too():
    X, y = make_classification(1500, 6, class_sep=2.5, flip_y=0.03, random_state=0)
    forest = ExtraTreesClassifier(15, random_state=0)
    models = [forest, LogisticRegression(), GaussianNB(), LinearDiscriminantAnalysis()]
    scores, in_sample = held_out_and_own_scores(X, y, models)
    PoolFusion().fit(scores, y)
    scores[:, 0] = in_sample
    with pytest.raises(InputError, match=r'"source 1" are right in every row'):
        PoolFusion().fit(scores, y)


def test_an_honest_forest_may_be_far_ahead_and_modest():
    X, digit = load_digits(return_X_y=True)
    X, y = X[::2] / 16, digit[::2] % 2
    models = [RandomForestClassifier(25, random_state=0), LogisticRegression(), GaussianNB()]
    scores, _ = held_out_and_own_scores(X, y, models)
    assert StackedFusion().fit(scores, y).score(scores, y) > 0.93


def test_an_all_but_perfect_source_that_errs_as_it_claims_is_honest():
    rng = np.random.default_rng(0)
    y, strength = rng.integers(2, size=3000), np.array([5.5, 2, 2])
    scores = expit(strength * (strength * (y[:, None] - 0.5) + rng.normal(size=(3000, 3))))
    assert StackedFusion().fit(scores, y).score(scores, y) > 0.99


def test_the_lowest_of_a_few_counts_are_no_codes():
    counts = np.minimum(np.random.default_rng(0).poisson(np.where(Y, 2.0, 0.3)), 6)
    for values in (counts, 6 - counts):
        fitted_saying("no probability", EvidenceFusion(), np.column_stack([values, LONE]), Y)


def test_without_labels_a_stuck_source_counts_for_nothing():
    given = spoiled(LONE, lambda p: 0 * p)
    fusion = fitted_saying('"source 2" gives the same answer', PoolFusion(), given)
    assert_allclose(fusion.predict_proba(given)[:, 1], np.delete(LONE, 1, axis=1).mean(axis=1))


def test_a_rate_on_training_rows_is_refused_only_where_they_are_learned_by_heart():
    assert StackedFusion().fit(LONE, Y).set_cutoff(LONE, rate=0.2).predict(LONE).mean() == 0.2
    forest = fusewise.RuleFusion(RandomForestClassifier(5, random_state=0))
    for fusion in (forest, MonotoneFusion(fit_mode="exact")):
        with pytest.raises(InputError, match="rows that fit saw"):
            fusion.fit(LONE, Y).set_cutoff(LONE, rate=0.2)


@pytest.mark.parametrize("rival", [GaussianNB(), DecisionTreeClassifier(max_depth=3)])
def test_an_honest_forest_beside_one_weak_model_is_no_leak(rival):
    X, y = load_digits(return_X_y=True)
    X, y = shuffle(X, y, n_samples=900, random_state=0)
    scores, in_sample = held_out_and_own_scores(
        X, y, [RandomForestClassifier(40, random_state=0), rival]
    )
    PoolFusion().fit(scores, y)
    scores[:, 0] = in_sample
    with pytest.raises(InputError, match=r'"source 1".*in-sample'):
        PoolFusion().fit(scores, y)
