"""`check` and `novelty` on combiners."""

import json
import warnings

import numpy as np
import pytest

import fusewise
from fusewise import EvidenceFusion, InputError, PoolFusion, StackedFusion
from tests.health.faults import FAULTS, broken, split


@pytest.fixture(scope="module", params=[2, 5])
def fitted(request):
    oof, y, test, y_test = split(n_classes=request.param)
    return EvidenceFusion().fit(oof, y), test, y_test


@pytest.mark.parametrize("fault", FAULTS)
def test_names_the_broken_source_and_the_cause(fitted, fault):
    fusion, test, _ = fitted
    health = fusion.check(broken(test[:300], 0, fault))
    cause = "reversed" if (fault, test.shape[2]) == ("swapped", 2) else fault
    assert (health.faulty, health.suspect) == (("source 1",), ())
    assert health.sources["source 1"].cause == cause
    assert health.sources["source 1"].reason in " ".join(str(health).split())


def test_clean_rows_are_well(fitted):
    fusion, test, _ = fitted
    health = fusion.check(test)
    assert {each.status for each in (*health.sources.values(), health.result)} == {"well"}
    assert health.result.psi < 0.1


@pytest.mark.parametrize("rows", ["mostly one class", "one class", "sorted"])
def test_a_new_mix_of_classes_is_no_fault(fitted, rows):
    fusion, test, y = fitted
    chosen = {
        "mostly one class": (y == 0) | (np.arange(len(y)) % 10 == 0),
        "one class": y == 0,
        "sorted": np.argsort(y),
    }
    health = fusion.check(test[chosen[rows]])
    assert health.faulty + health.suspect == ()
    assert health.shifted == (() if rows == "sorted" else fusion.sources_)


def test_two_faults_at_once(fitted):
    fusion, test, _ = fitted
    health = fusion.check(broken(broken(test, 0, "unrelated"), 1, "swapped"))
    assert health.faulty == ("source 1", "source 2")


def test_a_fault_in_part_of_the_rows_is_placed(fitted):
    fusion, test, _ = fitted
    health = fusion.check(np.concatenate([test[:900], broken(test[900:], 1, "stuck")]))
    assert health.faulty == ("source 2",)
    assert "rows 901 to 1,200" in health.sources["source 2"].reason


def test_every_source_failing(fitted):
    fusion, test, _ = fitted
    stuck = fusion.check(broken(test, range(4), "stuck"))
    assert stuck.faulty == fusion.sources_
    assert "Every source is faulty" in str(stuck)
    shuffled = fusion.check(broken(test, range(4), "unrelated"))
    assert (shuffled.faulty, shuffled.suspect) == ((), fusion.sources_)


@pytest.mark.parametrize("n_rows", [0, 1, 29])
def test_too_few_rows(fitted, n_rows):
    fusion, test, y = fitted
    health = fusion.check(broken(test, 0, "swapped")[:n_rows], y[:n_rows] if n_rows else None)
    assert {each.status for each in health.sources.values()} == {"unjudged"}
    assert "Too few rows" in str(health)
    assert "could not be judged" in (health.to_html() if n_rows == 0 else str(health))


def test_labels_add_loss_and_calibration(fitted):
    fusion, test, y = fitted
    scores = broken(test, 0, "swapped")
    health = fusion.check(scores, y)
    each, result = health.sources["source 1"], health.result
    truth = fusion.predict_proba(scores)[np.arange(len(y)), y]
    assert result.now.log_loss == pytest.approx(-np.log(truth.clip(1e-6)).mean())
    assert each.now.log_loss > 3 * each.then.log_loss
    assert each.now.calibration_error > each.then.calibration_error + 0.3
    assert json.loads(json.dumps(health.to_dict(), allow_nan=False))["faulty"] == ["source 1"]


def test_a_result_whose_loss_has_risen_fails(fitted):
    fusion, test, y = fitted
    assert not fusion.check(test, y).failed
    health = fusion.check(test, y[::-1])
    assert (health.failed, health.faulty, health.result.cause) == (True, (), "worse")
    assert health.result.now.log_loss > 2 * health.result.then.log_loss


def test_a_result_that_misses_the_base_rate_fails():
    random = np.random.default_rng(0)
    risk = random.uniform(0.3, 0.5, 6000)
    scores = risk[:, None] + random.normal(0, 0.01, (6000, 3))
    y = random.random(6000) < risk + np.repeat([0, 0.2], 3000)
    health = StackedFusion().fit(scores[:3000], y[:3000]).check(scores[3000:], y[3000:])
    assert (health.failed, health.result.cause) == (True, "miscalibrated")


@pytest.mark.parametrize("source", range(3))
@pytest.mark.parametrize("factor", [8, 1 / 8])
def test_odds_times_a_factor_are_a_new_calibration_and_not_noise(source, factor):
    random = np.random.default_rng(0)
    y, strength = random.integers(2, size=3000), np.array([1.8, 1.2, 1.0])
    odds = np.exp(strength * (strength * (y[:, None] - 0.5) + random.normal(size=(3000, 3))))
    odds[1000:, source] *= factor
    scores = odds / (1 + odds)
    health = EvidenceFusion().fit(scores[:1000], y[:1000]).check(scores[1000:])
    causes = [each.cause for each in health.sources.values()]
    assert causes == ["recalibrated" if k == source else None for k in range(3)]


@pytest.mark.parametrize("weights_restore_the_mix", [True, False])
def test_new_rows_may_be_like_those_of_training_with_their_weights_or_without(
    weights_restore_the_mix, tmp_path
):
    oof, y, test, y_test = split()
    fusion = StackedFusion().fit(oof, y, sample_weight=np.where(y == 1, 1, 9))
    fusewise.save(fusion, tmp_path / "model.json")
    rows = (y_test == 0) | (np.arange(len(y)) % 9 == 0) | (not weights_restore_the_mix)
    health = fusewise.load(tmp_path / "model.json").check(test[rows], y_test[rows])
    assert {each.status for each in (*health.sources.values(), health.result)} == {"well"}
    assert health.result.psi < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_sources_that_agreed_by_chance_in_a_few_groups_are_not_expected_to_again(seed):
    random, patient = np.random.default_rng(seed), np.repeat(np.arange(60), 25)
    odds = random.normal(size=(60, 4))[patient] + random.normal(0, 0.2, (1500, 4))
    y = random.random(1500) < 1 / (1 + np.exp(-odds[:, 0]))
    fusion = PoolFusion().fit(1 / (1 + np.exp(-odds)), y, groups=patient)
    assert not fusion.check(1 / (1 + np.exp(-random.normal(size=(3000, 4))))).failed


def test_two_sources_that_disagree_need_labels():
    oof, y, test, y_test = split(n_sources=2)
    fusion, scores = EvidenceFusion().fit(oof, y), broken(test, 1, "unrelated")
    health = fusion.check(scores)
    assert (health.faulty, health.suspect) == ((), fusion.sources_)
    assert "cannot say which" in " ".join(str(health).split())
    assert fusion.check(scores, y_test).faulty == ("source 2",)
    assert fusion.check(broken(test, 1, "stuck")).faulty == ("source 2",)


@pytest.mark.parametrize("fault", ["unrelated", "swapped", "stuck"])
def test_sources_that_only_ever_gave_labels(fault):
    oof, y, test, _ = split()
    fusion = EvidenceFusion().fit(oof.round(), y)
    assert fusion.check(test.round()).faulty == ()
    assert fusion.check(broken(test[:200].round(), 0, fault)).faulty == ("source 1",)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("fault", ["absent", "stuck"])
def test_a_source_that_did_not_work_in_training_is_not_judged(fault):
    oof, y, test, _ = split()
    fusion = PoolFusion().fit(broken(oof, 0, fault), y)
    assert [each.status for each in fusion.check(test).sources.values()][:2] == ["unjudged", "well"]
    fusewise.Watch(fusion).update(test[:200])


@pytest.mark.parametrize(("value", "share"), [(0, 0.2), (0.5, 0.66), (0, 0.9)])
def test_missing_scores_that_were_filled_in(value, share):
    oof, y, test, _ = split()
    fusion, filled, copied = EvidenceFusion().fit(oof, y), test[:300].copy(), test[:300].copy()
    rows = np.random.default_rng(0).random(300) < share
    filled[rows, 0], copied[rows] = [1 - value, value], test[0]
    health = fusion.check(filled)
    assert (health.faulty, health.sources["source 1"].cause) == (("source 1",), "filled")
    assert "filled" not in [each.cause for each in fusion.check(copied).sources.values()]


def book(n_rows, seed):
    """Three scores that agree only loosely, one of them raw and often absent."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    z = random.normal(size=(n_rows, 3)) + 1.5 * (y[:, None] - 0.5)
    bureau = np.where(random.random(n_rows) < 0.1, np.nan, (600 - 60 * z[:, 0]).round())
    return np.column_stack([bureau, 1 / (1 + np.exp(-z[:, 1:]))]), y


@pytest.fixture(scope="module", params=["scorecard", "evidence"])
def lender(request):
    card = fusewise.MonotoneFusion(fit_mode="scorecard", increasing=[False, True, True])
    with warnings.catch_warnings(action="ignore"):
        return (card if request.param == "scorecard" else EvidenceFusion()).fit(*book(3000, 0))


def test_rows_sorted_or_chosen_by_one_score_are_no_fault(lender):
    new = book(4000, 1)[0]
    for rows in (np.argsort(new[:, 0]), np.argsort(-new[:, 1]), new[:, 0] < 560, new[:, 1] < 0.3):
        health = lender.check(new[rows])
        assert health.faulty + health.suspect == ()


@pytest.mark.parametrize(
    ("change", "cause", "words"),
    [
        (lambda raw: np.nan_to_num(raw, nan=-999), "filled", "-999, in 10%"),
        (lambda raw: raw * 10, "beyond", "far outside its range"),
    ],
)
def test_a_raw_score_that_leaves_its_range(lender, change, cause, words):
    new = book(4000, 1)[0]
    new[:, 0] = change(new[:, 0])
    health = lender.check(new)
    assert (health.faulty, health.sources["source 1"].cause) == (("source 1",), cause)
    assert words in health.sources["source 1"].reason


def test_percentages_are_a_fault_to_check_drop_and_watch_and_else_refused(lender, tmp_path):
    new, files = book(300, 1)[0], {"files": tmp_path / "new.csv", "output": tmp_path / "out.csv"}
    new[:, 1] *= 100
    np.savetxt(files["files"], new, delimiter=",", header="a,b,c", comments="")
    assert lender.check(new).faulty == ("source 2",)
    with pytest.warns(fusewise.FusewiseWarning) as caught:
        watched = fusewise.Watch(lender).update(new)
    assert "outside [0, 1]" in str(caught[0].message)
    with pytest.warns(fusewise.FusewiseWarning, match="left out"):
        fusewise.apply(lender, **files, allow_absent=True, on_fault="drop")
    dropped = np.loadtxt(files["output"], skiprows=1)
    assert np.corrcoef(dropped, watched[:, 1])[0, 1] > 0.99
    with pytest.raises(InputError, match="outside"):
        fusewise.apply(lender, **files, allow_absent=True)
    with pytest.raises(InputError, match="outside"):
        lender.predict_proba(new)


def test_a_reject_cost_keeps_the_cutoff():
    oof, y, test, y_test = split()
    fusion = EvidenceFusion().fit(oof, y).set_cutoff(test, y_test, rate=0.1)
    assert fusion.decide(test, reject_cost=0.2).data.tolist() == fusion.decide(test).tolist()


def test_a_state_of_other_sources_is_refused():
    oof, y, _, _ = split()
    first, second = (
        EvidenceFusion().fit(fusewise.Predictions(oof, sources=list(names)), y)
        for names in ("abcd", "dcba")
    )
    with pytest.raises(InputError, match='its sources are "a", "b"'):
        fusewise.Watch(second, state=fusewise.Watch(first).state)


def test_one_source():
    oof, y, test, _ = split(n_sources=1)
    fusion = EvidenceFusion().fit(oof, y)
    assert fusion.check(broken(test, 0, "stuck")).faulty == ("source 1",)
    health = fusion.check(broken(test, 0, "unrelated"))
    assert health.faulty == ()
    assert "no other to be held against" in str(health)


@pytest.mark.parametrize("rule", [PoolFusion(), PoolFusion(rule="rank"), StackedFusion()])
def test_any_combiner_checks_and_keeps_that_in_its_file(rule, tmp_path):
    oof, y, test, _ = split()
    fusion = rule.fit(oof, None if rule.takes().unlabelled else y)
    fusewise.save(fusion, tmp_path / "model.json")
    loaded, scores = fusewise.load(tmp_path / "model.json"), broken(test, 2, "unrelated")
    assert fusion.check(scores).faulty == ("source 3",)
    assert loaded.check(scores) == fusion.check(scores)
    assert np.array_equal(loaded.novelty(test), fusion.novelty(test))


def test_a_source_on_its_own_scale_is_told_of_in_that_scale():
    oof, y, test, _ = split()
    oof, test = oof[:, :, 1].copy(), test[:, :, 1].copy()
    oof[:, 0], test[:, 0] = 850 - 550 * oof[:, 0], 999
    with pytest.warns(fusewise.FusewiseWarning):
        fusion = EvidenceFusion().fit(oof, y)
    assert "the same answer, 999," in fusion.check(test).sources["source 1"].reason


@pytest.mark.parametrize("unit", [1, 1e297])
def test_raw_points_are_checked_but_have_no_log_loss(unit):
    oof, y, test, y_test = split()
    oof[:, 0], test[:, 0] = (unit * (300 + 550 * each[:, 0]) for each in (oof, test))
    fusion = fusewise.MonotoneFusion(fit_mode="scorecard").fit(oof[:, :, 1], y)
    health = fusion.check(broken(test, 1, "unrelated")[:, :, 1], y_test)
    assert health.faulty == ("source 2",)
    assert [each.now.log_loss is None for each in health.sources.values()][:2] == [True, False]
    with pytest.raises(InputError, match="needs probabilities"):
        fusion.novelty(test[:, :, 1])


def test_many_classes_keep_the_summary_small():
    oof, y, test, _ = split(n_classes=40)
    fusion = PoolFusion().fit(oof, y)
    assert fusion._fusion.summary.by_kind.shape == (4, 36, 24)
    assert fusion.check(test).faulty == ()
    assert fusion.check(broken(test, 0, "swapped")).faulty == ("source 1",)


def test_a_model_without_a_summary_says_so():
    oof, y, test, y_test = split()
    fusion = EvidenceFusion().fit(oof[:20], y[:20])
    health = fusion.check(broken(test, 0, "stuck"), y_test)
    assert (health.faulty, health.sources["source 1"].cause) == ((), "constant")
    assert health.result.now.log_loss > 0
    assert "no summary" in str(health)
    with pytest.raises(InputError, match="no summary"):
        fusion.novelty(test)


def test_novelty_is_a_share_of_training_rows_whatever_is_absent():
    oof, y, test, _ = split(n_classes=5)
    fusion = EvidenceFusion().fit(oof, y)
    for absent in ([], [1], [1, 2]):
        novelty = fusion.novelty(broken(test, absent, "absent"))
        assert (novelty > 0.95).mean() == pytest.approx(0.05, abs=0.03)
    assert np.median(fusion.novelty(broken(test, range(4), "unrelated"))) > 0.95
    assert np.median(fusion.novelty(oof)) == pytest.approx(0.5, abs=0.01)
    alone = [fusion.novelty(test[[row]])[0] for row in range(20)]
    assert alone == fusion.novelty(test)[:20].tolist()
    assert not fusion.novelty(broken(test, range(4), "absent")).any()


def test_names_stay_text_in_the_page():
    oof, y, test, y_test = split(n_sources=3)
    names = ["<script>x</script>", "$a^$", "b\x1b[2J"]
    fusion = PoolFusion().fit(dict(zip(names, oof.swapaxes(0, 1), strict=True)), y)
    health = fusion.check(broken(test, 0, "stuck"), y_test)
    page = health.to_html()
    assert (page.count("<img"), "<script>" in page) == (8, False)
    assert "\x1b" not in page + str(health)


def one_strong_source(n_rows, seed, share):
    random = np.random.default_rng(seed)
    y, skill = (random.random(n_rows) < share).astype(int), np.array([2, 1, 0.5])
    seen = skill * (y[:, None] - 0.5) + random.normal(size=(n_rows, 3))
    return 1 / (1 + (1 - share) / share * np.exp(-skill * seen)), y


@pytest.mark.parametrize("seed", range(3))
def test_a_reversed_source_is_named_though_its_witnesses_are_weak(seed):
    for share, n_labels in ((0.3, 0), (0.5, 900), (0.5, 600)):
        fusion = StackedFusion().fit(*one_strong_source(800, seed, share))
        scores, y = one_strong_source(900, seed + 10, share)
        scores[:, 0] = 1 - scores[:, 0]
        y = np.where(np.arange(900) < n_labels, y, np.nan) if n_labels else None
        assert "source 1" in fusion.check(scores, y).faulty


def test_a_rise_in_the_base_rate_accuses_no_weak_source():
    strengths = np.array([2, 1.2, 0.5])

    def rows(rate, seed):
        rng = np.random.default_rng(seed)
        y = 1 * (rng.random(2000) < rate)
        odds = strengths * (strengths * (y[:, None] - 0.5) + rng.normal(size=(3, 2000)).T)
        return 1 / (1 + np.exp(3 - odds)), y

    for seed in range(12):
        assert PoolFusion().fit(*rows(0.05, seed)).check(rows(0.4, seed + 50)[0]).faulty == ()


def test_a_tree_that_is_refitted_to_be_sure_has_not_shrunk():
    oof, y, test, _ = split(n_classes=5)
    sure = np.where(np.arange(len(oof)) % 3, 0.99, 0.95)[:, None]
    oof, test = oof.copy(), test.copy()
    for scores, share in ((oof, sure), (test, 0.99)):
        scores[:, 0] = share * np.eye(5)[scores[:, 0].argmax(axis=1)] + (1 - share) / 5
    fusion = PoolFusion().fit(oof, y)
    test[::50, 0] = 0.995 * test[::50, 0].round() + 0.001
    assert fusion.check(test).sources["source 1"].cause != "shrunk"


def rare_rows(rate, seed, strengths=(1.8, 1.2, 1.0)):
    """Scores that are calibrated where a tenth of the rows are positive."""
    rng, strengths = np.random.default_rng(seed), np.array(strengths)
    y = 1 * (rng.random(2000) < rate)
    odds = strengths * (strengths * (y[:, None] - 0.5) + rng.normal(size=(2000, 3)))
    return 1 / (1 + 9 * np.exp(-odds)), y


@pytest.mark.parametrize("count", [2, 3])
def test_sources_that_are_reversed_together_do_not_vouch_for_each_other(count):
    fusion, new = PoolFusion().fit(*rare_rows(0.1, 0)), rare_rows(0.1, 1)[0]
    new[:, :count] = 1 - new[:, :count]
    assert fusion.check(new).faulty == fusion.sources_[:count]


@pytest.mark.parametrize("strengths", [(1.8, 1.2, 1.0), (5, 4, 4)])
@pytest.mark.parametrize("rate", [0.9, 1])
def test_the_opposite_base_rate_is_no_reversal(rate, strengths):
    fusion = PoolFusion().fit(*rare_rows(0.1, 0, strengths))
    assert fusion.check(rare_rows(rate, 1, strengths)[0]).faulty == ()


def test_a_shuffled_source_is_mostly_named_by_weak_witnesses():
    named = 0
    for seed in range(10):
        fusion, new = PoolFusion().fit(*rare_rows(0.15, seed)), rare_rows(0.15, seed + 50)[0]
        new[:, 0] = new[::-1, 0].copy()
        named += fusion.check(new).faulty == ("source 1",)
    assert named >= 8
