"""ConsensusFusion and VoteFusion on votes."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusewise
from fusewise import ConsensusFusion, FusewiseWarning, InputError, VoteFusion, Votes
from fusewise.methods.consensus import _correction
from fusewise.methods.consensus._panel import _Judges
from fusewise.runtime._numerics import wilson

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")


def panel(accuracy, n_items=1000, n_classes=2, gaps=0.0, seed=0):
    """Independent sources as Snorkel's matrix, and the truth."""
    rng, shape = np.random.default_rng(seed), (n_items, len(accuracy))
    y = rng.integers(n_classes, size=n_items)
    wrong = (y[:, None] + rng.integers(1, n_classes, shape)) % n_classes
    labels = np.where(rng.random(shape) < accuracy, y[:, None], wrong)
    return np.where(rng.random(shape) < gaps, -1, labels), y


def votes_of(labels):
    return Votes(labels, abstain=-1)


def accuracy(fusion, votes, y):
    return np.mean(fusion.predict(votes) == y)


def first(y, count):
    return dict(enumerate(y[:count]))


def test_independent_judges_decide_nearly_as_bayes_rule_does():
    rates = np.array([0.95, 0.6, 0.75, 0.7, 0.8])
    labels, y = panel(rates, 10_000)
    exact = (2 * labels - 1) @ np.log(rates / (1 - rates)) > 0
    assert accuracy(ConsensusFusion().fit(labels), labels, y) > np.mean(exact == y) - 0.005


@pytest.mark.parametrize(("n_copies", "slips"), [(4, 0), (4, 0.05), (10, 0.02)])
def test_copies_of_a_poor_judge_count_once(n_copies, slips, tmp_path):
    labels, y = panel([0.88, 0.85, 0.85, 0.6])
    flips = np.random.default_rng(1).random((1000, n_copies)) < slips
    copied = np.hstack([labels[:, :3], labels[:, [3]] ^ flips])
    fusion = ConsensusFusion().fit(copied)
    assert accuracy(fusion, copied, y) > accuracy(ConsensusFusion().fit(labels), labels, y) - 0.01
    fusewise.save(fusion, tmp_path / "model.json")
    loaded = fusewise.load(tmp_path / "model.json")
    assert_array_equal(loaded.predict_proba(copied[:7]), fusion.predict_proba(copied)[:7])


def test_judges_that_agree_by_being_right_are_no_copies():
    labels, y = panel([0.99, 0.99, 0.6, 0.6, 0.6])
    assert accuracy(ConsensusFusion().fit(labels), labels, y) > 0.98


def test_a_constant_judge_changes_nothing():
    labels, _ = panel([0.8, 0.7, 0.75])
    more = np.column_stack([labels, np.ones((1000, 2), int)])
    found, right = (ConsensusFusion().fit(each).predict_proba(each) for each in (more, labels))
    assert_allclose(found, right)


@pytest.mark.parametrize("seed", range(4))
def test_unopposed_votes_of_weak_judges_win(seed):
    labels, _ = panel([0.6] * 5, 3000, gaps=0.25, seed=seed)
    said = ConsensusFusion().fit(votes_of(labels)).predict(votes_of(labels))
    for code in (0, 1):
        unopposed = (labels == code).any(axis=1) & ~(labels == 1 - code).any(axis=1)
        assert (said[unopposed] == code).all()


def test_an_agreeing_vote_never_lowers_the_confidence():
    labels, _ = panel([0.9, 0.8, 0.7], 2000)
    effect = ConsensusFusion().fit(labels).explain(labels).effect
    assert (effect[(labels == labels[:, :1]).all(axis=1)] > 0).all()


@pytest.mark.parametrize("common", [0, 1])
def test_broad_rules_do_as_well_as_the_majority(common):
    rng = np.random.default_rng(3)
    y = np.where(rng.random(3000) < 0.75, common, 1 - common)
    said = np.array([0, 0, 1, 1, 0, 1])
    chance = np.where(y[:, None] == said, [0.3] * 4 + [0.9] * 2, [0.02] * 4 + [0.6] * 2)
    votes = votes_of(np.where(rng.random(chance.shape) < chance, said, -1))
    lead = np.sign(np.diff(votes.counts()).ravel())
    assert accuracy(ConsensusFusion().fit(votes), votes, y) >= np.mean((1 + lead * (2 * y - 1)) / 2)


@pytest.mark.parametrize("grades", [[1, 2, 3, 10, 20], ["bad", "poor", "fair", "good", "best"]])
def test_grades_are_ordered(grades):
    rng = np.random.default_rng(0)
    y = rng.integers(5, size=200)
    said = np.clip(np.round(y[:, None] + rng.normal(0, 0.8, (200, 3))), 0, 4).astype(int)
    said[0] = [1, 3, 2]
    votes = Votes(np.array(grades)[said], classes=grades if grades[0] == "bad" else None)
    found = np.array([grades.index(each) for each in ConsensusFusion().fit(votes).predict(votes)])
    assert found[0] == 2
    assert np.abs(found - y).mean() <= np.abs(np.median(said, axis=1) - y).mean() + 0.02


def test_gold_that_was_picked_by_class_does_not_shift_the_labels():
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(4000) < 0.1)
    labels = np.where(rng.random((4000, 4)) < 0.8, y[:, None], 1 - y[:, None])
    gold = pd.Series(y).groupby(y).head(150)
    with pytest.warns(FusewiseWarning, match="picked by class"):
        fusion = ConsensusFusion().fit(labels, gold)
    assert abs(fusion.predict_proba(labels)[:, 1].mean() - 0.1) < 0.03
    assert ConsensusFusion(trust=True).fit(labels, gold).predict_proba(labels)[:, 1].mean() > 0.2
    with pytest.raises(InputError, match="no random sample"):
        fusion.share(labels)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (lambda y: 1 * (y > 2), "one scale"),
        (lambda y: y - 1, "one scale"),
        (lambda y: y % 5 + 1, "alike"),
    ],
)
def test_gold_on_another_scale_is_refused(written, message):
    labels, y = panel([0.9] * 3, 400, 5)
    with pytest.raises(InputError, match=message):
        ConsensusFusion().fit(labels + 1, first(written(y + 1), 100))


def test_votes_that_never_meet_or_lack_the_abstention_are_refused():
    alone = {"id": range(60), "source": [*"abc"] * 20, "label": [0, 1] * 30}
    with pytest.raises(InputError, match="nothing to fuse"):
        ConsensusFusion().fit(alone)
    with pytest.raises(InputError, match='No vote is "skip"'):
        ConsensusFusion().fit(Votes(panel([0.8] * 3)[0], abstain="skip"))


def test_mistakes_that_judges_share_lower_the_confidence():
    labels, y = panel([0.9] * 8)
    hard = np.arange(1000) % 3 == 0
    labels[hard] = panel([0.7] * 8, seed=1)[0][hard]  # they agree, but on chance
    proba = ConsensusFusion().fit(labels).predict_proba(labels)
    assert abs(proba.max(axis=1).mean() - np.mean(proba.argmax(axis=1) == y)) < 0.1


def test_the_error_correlation_is_that_of_every_pair_of_votes():
    votes = votes_of(panel([0.8, 0.7, 0.6, 0.9], 30, 3, gaps=0.2)[0])
    votes = votes.take(votes.sizes > 1)
    truth = np.random.default_rng(0).dirichlet(np.ones(3), len(votes))
    cast = list(zip(votes.item, votes.source, votes.label, strict=True))
    joint = own = 0
    for (i, a, x), (j, b, z) in itertools.permutations(cast, 2):
        for k in range(3 * (i == j)):
            mine = [[(truth[n, k], v == k) for n, m, v in cast if m == s] for s in (a, b)]
            rates = [np.average([hit for _, hit in m], weights=[w for w, _ in m]) for m in mine]
            joint += truth[i, k] * ((x == k) - rates[0]) * ((z == k) - rates[1])
            own += truth[i, k] * ((x == k) - rates[0]) ** 2
    judges = _Judges(votes, np.zeros(4, bool), np.zeros((0, 3, 3)))
    assert_allclose(judges.error_correlation(truth), joint / own)


def test_the_stored_correction_is_the_optimum_of_its_objective(monkeypatch):
    labels, y = panel([0.8, 0.7, 0.6], 200, 3, gaps=0.1)
    votes, seen = votes_of(labels[(labels >= 0).any(axis=1)]), {}
    y = y[(labels >= 0).any(axis=1)]
    minimize = _correction.minimize

    def watched(objective, start, **options):
        point, step = np.random.default_rng(0).normal(size=(2, len(start))) / 3
        rise = objective(point + 1e-6 * step)[0] - objective(point - 1e-6 * step)[0]
        assert_allclose(objective(point)[1] @ step, rise / 2e-6, rtol=1e-5)
        seen["best"] = minimize(objective, start, **options)
        return seen["best"]

    monkeypatch.setattr(_correction, "minimize", watched)
    proba = ConsensusFusion().fit(votes, first(y, 60)).predict_proba(votes)
    penalty = seen["best"].x @ seen["best"].x / (2 * _correction._DEVIATION**2)
    assert_allclose(penalty - np.log(proba[np.arange(60), y[:60]]).sum(), seen["best"].fun)


def test_gold_finds_the_good_judge_among_copies_of_a_poor_one():
    labels, y = panel([0.92, 0.6])
    labels = labels[:, [0, 1, 1, 1]]
    assert accuracy(ConsensusFusion().fit(labels), labels, y) < 0.65
    assert accuracy(ConsensusFusion().fit(labels, first(y, 80)), labels, y) > 0.9


def test_gold_of_one_class_changes_nothing():
    labels, y = panel([0.8, 0.7, 0.75])
    with pytest.warns(FusewiseWarning, match='All gold labels are "1"'):
        fusion = ConsensusFusion().fit(labels, dict.fromkeys(np.flatnonzero(y)[:50], 1))
    assert_allclose(
        fusion.predict_proba(labels), ConsensusFusion().fit(labels).predict_proba(labels)
    )


def test_gold_teaches_a_class_that_nobody_votes_for():
    labels, y = panel([0.97] * 4)
    y[::4], labels[::4] = 2, [0, 1, 1, 0]
    with pytest.warns(FusewiseWarning, match="nobody voted for"):
        fusion = ConsensusFusion().fit(labels, first(y, 200))
    assert accuracy(fusion, labels, y) > 0.95


def rules(y, count, seed=2):
    fires = np.where(y[:, None] == np.arange(count) % 2, 0.3, 0.04)
    return np.where(
        np.random.default_rng(seed).random(fires.shape) < fires, np.arange(count) % 2, -1
    )


def test_rules_combine_by_dempsters_rule():
    votes = votes_of(rules(np.arange(400) % 2, 6))
    fusion = ConsensusFusion().fit(votes)
    assert fusion.rules_ == votes.sources
    alone = np.flatnonzero(votes.sizes[votes.item] == 1)[0]
    mass = 0.9 * (1 - np.mean(np.bincount(votes.source)[votes.source[alone]] / 400))
    found = fusion.predict_proba(votes)
    assert_allclose(found[votes.item[alone], votes.label[alone]], mass + (1 - mass) / 2, atol=0.01)
    assert_allclose(found[votes.sizes == 0], 0.5, atol=0.01)


@pytest.mark.parametrize(("n_rules", "declared"), [(8, True), (30, True), (30, False)])
def test_rules_mixed_with_judges_do_as_well_as_the_majority(n_rules, declared):
    labels, y = panel([0.85] * 3)
    votes = votes_of(np.hstack([labels, rules(y, n_rules)]))
    fusion = ConsensusFusion(rules=range(3, 3 + n_rules) if declared else None).fit(votes)
    assert fusion.rules_ == votes.sources[3:]
    assert accuracy(fusion, votes, y) >= accuracy(VoteFusion().fit(votes), votes, y) - 0.005


def test_many_classes_need_no_tables():
    labels, y = panel([0.95, 0.5, 0.5, 0.4], 1500, 300)
    fusion = ConsensusFusion().fit(labels, first(y, 30))
    assert (
        accuracy(fusion, labels, y)
        > 0.93
        > accuracy(VoteFusion().fit(Votes(labels)), Votes(labels), y)
    )


@pytest.mark.parametrize("make", [ConsensusFusion, lambda: VoteFusion(weighting="accuracy")])
@pytest.mark.parametrize("n_items", [40, 400])
def test_new_items_and_sources_score_alike_in_any_batch_and_after_saving(make, n_items, tmp_path):
    labels, y = panel([0.9, 0.7, 0.6, 0.8, 0.8], n_items, 3, gaps=0.3)
    fusion = make().fit(votes_of(labels[:, :4]), first(y, 30))
    new = votes_of(labels)
    proba = fusion.predict_proba(new)
    fusewise.save(fusion, tmp_path / "model.json")
    assert_array_equal(fusewise.load(tmp_path / "model.json").predict_proba(new), proba)
    for row in np.flatnonzero((labels[:, :4] >= 0).any(axis=1))[:10]:
        own = {f"source {m + 1}": [labels[row, m]] for m in range(4, -1, -1) if labels[row, m] >= 0}
        assert_array_equal(fusion.predict_proba(Votes(own)), proba[[row]])
    with pytest.warns(FusewiseWarning, match="average one"):
        assert fusion.predict(Votes({"stranger": [2, 0, 1]})).tolist() == [2, 0, 1]
    with pytest.raises(InputError, match='hold "7"'):
        fusion.predict(Votes({"source 1": [7]}))


def test_sets_decisions_and_reasons():
    labels, y = panel([0.8, 0.7, 0.6], 2000, 3, gaps=0.2)
    votes = votes_of(labels)
    fusion = ConsensusFusion().fit(votes, first(y, 100))
    proba = fusion.predict_proba(votes)
    assert_array_equal(fusion.decide(votes, reject_cost=0.3).mask, proba.max(axis=1) < 0.7)
    with pytest.raises(InputError, match="rows that fit saw"):
        fusion.conformalize(votes, first(y, 100))
    fusion.conformalize(votes, pd.Series(y)[100:800])
    assert fusion.predict_set(votes, 0.9)[np.arange(800, 2000), y[800:]].mean() > 0.88
    reasons, without = fusion.explain(votes[:50]), labels[:50].copy()
    without[:, 1] = -1
    change = (proba[:50] - fusion.predict_proba(without))[np.arange(50), reasons.prediction]
    assert_allclose(reasons.effect[:, 1], change)
    assert_array_equal(reasons.vote.filled(-1), labels[:50])


@pytest.mark.parametrize("weighting", ["plurality", "weighted-majority"])
def test_a_vote_on_votes_is_the_vote_on_their_scores(weighting):
    labels, y = panel([0.9, 0.7, 0.6, 0.8], 200, 3, gaps=0.1)
    votes = votes_of(labels)
    scores = fusewise.Predictions(votes)
    sparse, dense = (VoteFusion(weighting=weighting).fit(given, y) for given in (votes, scores))
    assert_allclose(sparse.predict_proba(votes), dense.predict_proba(scores))


def test_compare_takes_votes_with_some_gold():
    labels, y = panel([0.9, 0.7, 0.6, 0.8], 300, gaps=0.1)
    methods = ["consensus", "plurality-vote"]
    found = fusewise.compare(votes_of(labels), first(y, 150), methods=methods, details=False)
    assert (found.rows, found.methods[0].name) == (150, "consensus")


def test_shares_cover_the_truth_under_biased_judges_and_are_narrower():
    labels, y = panel([0.95] * 3, 3000)
    labels[(y == 0) & (np.arange(3000) % 5 == 0)] = 1
    fusion, votes, rng = ConsensusFusion().fit(labels), Votes(labels), np.random.default_rng(0)
    assert fusion.predict(votes).mean() > y.mean() + 0.08
    draws = [pd.Series(y).sample(100, random_state=rng) for _ in range(100)]
    _, low, high = np.array([fusion.share(votes, gold)[1] for gold in draws]).T
    assert np.mean((low <= y.mean()) & (y.mean() <= high)) >= 0.93
    assert np.mean(high - low) < 0.75 * np.ptp(wilson(y.mean(), 100))
    assert ConsensusFusion().fit(votes, draws[0]).share(votes) == fusion.share(votes, draws[0])
    with pytest.raises(InputError, match="without gold"):
        fusion.share(votes)
    unsure = np.argsort(fusion.predict_proba(votes).max(axis=1))[:100]
    with pytest.raises(InputError, match="no random sample"):
        fusion.share(votes, pd.Series(y)[unsure])


def test_a_share_never_borrows_the_gold_of_other_items():
    labels, y = panel([0.8] * 3)
    votes, gold = Votes(labels), pd.Series(y)[::5]
    fusion = ConsensusFusion().fit(votes, gold)
    assert fusion.share(votes[::-1]) == fusion.share(votes)
    with pytest.raises(InputError, match="gold of theirs"):
        fusion.share(votes[:500])
    assert fusion.share(votes[:500], gold) == fusion.share(votes[:500], gold[:100])


@pytest.mark.parametrize("n_sources", [1, 2])
def test_one_or_two_sources_need_gold_and_are_not_certain(n_sources):
    labels, y = panel([0.8] * n_sources)
    with pytest.raises(InputError, match="three sources"):
        ConsensusFusion().fit(labels)
    proba = ConsensusFusion().fit(labels, first(y, 200)).predict_proba(labels)
    assert abs(proba.max(axis=1).mean() - 0.8) < 0.06


def test_swapped_ids_and_sources_are_refused():
    labels, y = panel([0.8] * 5, 200)
    for table in (labels, rules(y, 6)):
        with pytest.raises(InputError, match="look swapped"):
            VoteFusion().fit(votes_of(table.T))
    ConsensusFusion().fit(panel([0.8] * 200, 5)[0])  # a crowd on a few items is not


def test_real_tables_reach_the_targets(shared):
    found = []
    for path in sorted((shared / "votes").glob("*.votes.csv.gz")):
        votes = Votes(pd.read_csv(path))
        gold = pd.read_csv(str(path).replace(".votes.", ".gold."), index_col="id")["label"]
        fusion = ConsensusFusion().fit(votes)
        proba = pd.DataFrame(fusion.predict_proba(votes), votes.ids, votes.classes).loc[gold.index]
        own = proba.to_numpy()[np.arange(len(gold)), proba.columns.get_indexer(gold)]
        found.append([np.mean(proba.idxmax(axis=1) == gold), -np.log(own).mean()])
    right, loss = np.mean(found, axis=0)
    assert right >= 0.77
    assert loss <= 0.6
