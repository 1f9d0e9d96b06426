"""`Cascade` through its public methods."""

import copy
import json
import pickle
import pickletools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax

import fusewise
from fusewise import (
    AutoFusion,
    Cascade,
    ConsensusFusion,
    EvidenceFusion,
    FusewiseWarning,
    InputError,
    MonotoneFusion,
    PoolFusion,
    Predictions,
    RuleFusion,
    StackedFusion,
    VoteFusion,
    Votes,
)

COST = {"large": 20, "small": 1, "middle": 4}
SKILL = {"large": 3.0, "small": 2.2, "middle": 2.5}


def draw(n_rows, seed=0, share=0.5):
    """Three calibrated sources that err independently."""
    rng = np.random.default_rng(seed)
    y = (rng.random(n_rows) < share).astype(int)
    margins = {k: skill * (y - 0.5) + rng.normal(size=n_rows) for k, skill in SKILL.items()}
    return {k: expit(SKILL[k] * margins[k] + logit(share)) for k in SKILL}, y


def draw_classes(n_rows, seed=0, shares=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    marks = np.eye(len(shares))[y]
    logits = {k: s * (s * marks + rng.normal(size=marks.shape)) for k, s in SKILL.items()}
    return {k: softmax(each + np.log(shares), axis=1) for k, each in logits.items()}, y


def take(scores, rows):
    return {name: column[rows] for name, column in scores.items()}


def askers(scores):
    """Functions of row numbers."""
    return {name: (lambda rows, column=column: column[rows]) for name, column in scores.items()}


def assert_same(one, other):
    for name in ("labels", "cost", "asked", "absent"):
        assert_array_equal(getattr(one, name), getattr(other, name))


@pytest.fixture(scope="module")
def fusion():
    return StackedFusion().fit(*draw(2000))


@pytest.fixture(scope="module")
def cascade(fusion):
    return Cascade(fusion, cost=COST).fit(draw(2000, 1)[0])


@pytest.fixture(scope="module")
def new():
    return draw(5000, 2)[0]


def test_it_keeps_the_decisions_for_a_part_of_the_cost(cascade, fusion, new):
    result = cascade.replay(new)
    assert cascade.order_ == ("small", "middle", "large")
    assert 0 < np.mean(result.labels != fusion.predict(new)) <= 0.02
    assert set(result.cost) == {1, 5, 25}
    assert result.cost.mean() / 25 == pytest.approx(cascade.cost_, abs=0.03)
    assert cascade.cost_ < 0.35
    assert_allclose(result.asked.mean(axis=0), [cascade.reach_[k] for k in COST], atol=0.05)
    printed = " ".join(repr(cascade).split())
    assert "at most 2% of its decisions" in printed
    assert "at most 10% within each" in printed
    assert printed.index("small") < printed.index("middle") < printed.index("large")


def test_run_equals_replay_and_asks_only_the_rows_in_need(cascade, new):
    calls = []

    def counting(name):
        return lambda rows: calls.append((name, rows)) or new[name][rows]

    result = cascade.run({name: counting(name) for name in COST}, range(5000))
    assert_same(result, cascade.replay(new))
    assert [name for name, _ in calls] == ["small", "middle", "large"]
    for name, rows in calls:
        assert_array_equal(rows, np.flatnonzero(result.asked[:, result.sources.index(name)]))
    assert sum(COST[name] * len(rows) for name, rows in calls) == result.cost.sum()

    calls.clear()
    cascade.run({name: counting(name) for name in COST}, np.flatnonzero(result.cost == 1))
    assert [name for name, _ in calls] == ["small"]
    assert len(cascade.run({name: counting(name) for name in COST}, []).labels) == 0
    assert len(calls) == 1


def test_a_row_is_decided_alike_in_any_batch(cascade, new):
    alone = [cascade.run(askers(new), [row]) for row in range(60)]
    together = cascade.replay(take(new, slice(60)))
    assert_array_equal([each.labels[0] for each in alone], together.labels)
    assert_array_equal([each.cost[0] for each in alone], together.cost)


def test_items_may_be_frames_and_answers_go_by_their_index(cascade, new):
    expected = cascade.replay(new)
    frame = pd.DataFrame(new, index=np.random.default_rng(0).permutation(5000) + 7)
    by_name = {name: (lambda batch, name=name: batch[name]) for name in COST}
    assert_same(cascade.run(by_name, frame), expected)
    assert_same(cascade.run(by_name, pl.DataFrame(new)), expected)
    with pytest.warns(FusewiseWarning, match="by their index"):
        result = cascade.run(by_name | {"middle": lambda b: b["middle"].sort_index()}, frame)
    assert_same(result, expected)


def test_a_source_that_raises_is_passed_over_like_an_absent_one(new):
    fusion = EvidenceFusion().fit(*draw(1000))
    cascade = Cascade(fusion, cost=COST).fit(draw(1000, 1)[0])
    with pytest.warns(FusewiseWarning, match='"middle" raised ZeroDivisionError'):
        result = cascade.run(askers(new) | {"middle": lambda rows: 1 / 0}, range(5000))
    without = new | {"middle": np.full(5000, np.nan)}
    assert_same(result, cascade.replay(without))
    assert_same(
        result, cascade.run(askers(new) | {"middle": lambda r: [None] * len(r)}, range(5000))
    )
    hit = result.absent.any(axis=1)
    assert result.passed_over == np.sum(cascade.replay(new).cost > 1) > 0
    # The stages never met that absence, so those rows go on to the fusion.
    assert_array_equal(result.labels[hit], fusion.predict(without)[hit])


def test_a_fusion_that_needs_every_source_does_without_one():
    scores, y = draw(6000, share=0.05)
    cascade = Cascade(PoolFusion().fit(scores), cost=COST).fit(scores)
    result = cascade.replay(scores | {"small": np.full(6000, np.nan)})
    assert result.passed_over == 6000
    assert np.mean(result.labels == y) > 0.97


def test_nothing_is_decided_if_every_source_raises(cascade):
    with pytest.raises(InputError, match=r"No source answered.*ZeroDivisionError"):
        cascade.run(dict.fromkeys(COST, lambda rows: 1 / 0), range(5))


@pytest.mark.parametrize("aim", [{"rate": 0.1}, {"recall": 0.99}])
def test_it_follows_a_cut_off_and_keeps_the_rare_class(aim):
    fusion = StackedFusion().fit(*draw(3000, share=0.02))
    fusion.set_cutoff(*draw(6000, 1, share=0.02), **aim)
    cascade = Cascade(fusion, cost=COST).fit(draw(8000, 2, share=0.02)[0])
    scores = draw(30_000, 3, share=0.02)[0]
    ours, theirs = cascade.predict(scores), fusion.predict(scores)
    assert np.mean(ours != theirs) <= 0.022
    assert ours[theirs == 1].mean() >= 0.9
    assert cascade.cost_ < 0.8
    fusion.set_cutoff(scores, rate=0.5)
    assert_array_equal(cascade.predict(scores), ours)


def on_own_scales(scores):
    return scores | {"small": 600 - 20 * logit(scores["small"]), "large": logit(scores["large"])}


def with_gaps(scores):
    return scores | {"small": np.where(scores["large"] * 1e6 % 1 < 0.3, np.nan, scores["small"])}


def with_codes(scores):
    points = 600 + 20 * logit(scores["small"])
    return scores | {"small": np.where(scores["large"] * 1e6 % 1 < 0.1, 9999, points)}


@pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")
@pytest.mark.parametrize(
    ("combiner", "form"),
    [
        (AutoFusion(), with_gaps),
        (AutoFusion(), on_own_scales),
        (AutoFusion(), with_codes),
        (AutoFusion(), lambda scores: scores | {"small": 1 - scores["small"]}),
        (AutoFusion(), lambda scores: scores | {"middle": np.full(len(scores["small"]), 0.3)}),
        (MonotoneFusion(fit_mode="scorecard", increasing={"small": False}), on_own_scales),
        (PoolFusion(rule="rank"), lambda scores: scores | {"small": logit(scores["small"])}),
        (StackedFusion(metric="f1"), dict),
        (StackedFusion(pos_label=0), lambda scores: {k: 1 - v for k, v in scores.items()}),
        (RuleFusion(lambda scores: np.median(scores, axis=1)), dict),
    ],
)
def test_it_follows_any_fusion(combiner, form, new):
    scores, y = draw(2000)
    fusion = combiner.fit(form(scores), y)
    cascade, new = Cascade(fusion, cost=COST).fit(form(scores)), form(new)
    result = cascade.replay(new)
    assert np.mean(result.labels != fusion.predict(new)) <= 0.022
    assert result.cost.mean() < 15
    assert_same(cascade.run(askers(new), range(5000)), result)


@pytest.mark.parametrize("named", [True, False])
def test_a_source_that_the_fusion_did_not_keep_is_never_asked(named):
    scores, y = draw(1000)
    given = scores if named else np.column_stack(list(scores.values()))
    fusion = StackedFusion(max_sources=2).fit(given, y)
    cascade = Cascade(fusion, cost=COST if named else list(COST.values())).fit(given)
    assert sorted(cascade.order_) == sorted(fusion.sources_)
    ask = dict(zip(Predictions(given).sources, askers(scores).values(), strict=True))
    assert_same(cascade.run(ask, range(1000)), cascade.replay(given))


def test_it_takes_logits_as_in_training():
    scores, y = draw_classes(1500)
    logits = {name: np.log(each) + 3 for name, each in scores.items()}
    given = Predictions(logits, scale="logits")
    cascade = Cascade(StackedFusion().fit(given, y), cost=COST).fit(given)
    assert_same(cascade.run(askers(logits), range(1500)), cascade.replay(given))


def test_sources_may_name_their_classes_and_know_only_some():
    scores, y = draw_classes(1500)
    classes = np.array(["cat", "car", "truck"])
    frames = {name: pd.DataFrame(each, columns=classes) for name, each in scores.items()}
    frames["small"] = pd.DataFrame(
        {"vehicle": 1 - scores["small"][:, 0], "cat": scores["small"][:, 0]}
    )
    frames["middle"] = frames["middle"][["truck", "cat"]].div(1 - scores["middle"][:, 1], axis=0)
    given = Predictions(frames, coarse={"vehicle": ["car", "truck"]})
    cascade = Cascade(EvidenceFusion().fit(given, classes[y]), cost=COST).fit(given)
    result = cascade.run({name: frame.take for name, frame in frames.items()}, range(1500))
    assert_same(result, cascade.replay(given))
    assert set(result.labels) == set(classes)
    assert cascade.cost_ < 0.8


def test_a_source_among_scores_may_answer_with_labels():
    scores, y = draw_classes(1000)
    labels = scores["small"].argmax(axis=1)
    scores["small"] = np.eye(3)[labels]
    cascade = Cascade(StackedFusion().fit(scores, y), cost=COST).fit(scores)
    assert_same(
        cascade.run(askers(scores | {"small": labels}), range(1000)), cascade.replay(scores)
    )


def test_it_gives_the_fusion_its_context():
    scores, y = draw(3000)
    site = np.where(np.arange(3000) % 2, "north", "south")
    scores["large"] = np.where(site == "north", scores["large"], scores["large"][::-1])
    given = Predictions(scores, context={"site": site})
    fusion = AutoFusion().fit(given, y)
    cascade = Cascade(fusion, cost=COST).fit(given)
    result = cascade.run(askers(scores), range(3000), context={"site": site})
    assert_same(result, cascade.replay(given))
    last = result.asked.all(axis=1)
    assert last.any()
    assert_array_equal(result.labels[last], fusion.predict(given)[last])
    with pytest.raises(InputError, match="context="):
        cascade.run(askers(scores), range(3000))


@pytest.mark.parametrize("combiner", [ConsensusFusion(), VoteFusion()])
def test_votes(combiner, tmp_path):
    rng = np.random.default_rng(0)
    words, y = np.array(["bad", "fair", "good", "skip"]), rng.integers(3, size=3000)
    cast = np.where(rng.random((5, 3000)) < 0.9, y, rng.integers(4, size=(5, 3000)))
    table = {f"judge {number}": words[each] for number, each in enumerate(cast)}
    votes = Votes(table, abstain="skip")
    fusion = combiner.fit(votes)
    gold = dict(zip(votes.ids[:500].tolist(), words[y].tolist(), strict=False))
    fusewise.save(Cascade(fusion, cost=[1] * 5).fit(votes, gold), tmp_path / "c.json")
    cascade = fusewise.load(tmp_path / "c.json")
    result = cascade.replay(votes)
    assert np.mean(result.labels != fusion.predict(votes)) <= 0.02
    assert cascade.cost_ < 0.5
    assert cascade.to_dict()["accuracy"] > 0.95
    assert_same(cascade.run(askers(table), range(3000)), result)
    silent = np.flatnonzero(table[cascade.order_[0]] == "skip")[:1]
    assert_array_equal(cascade.run(askers(table), silent).labels, result.labels[silent])
    with pytest.raises(InputError, match='source "stranger"'):
        cascade.replay(Votes(table | {"stranger": words[y]}, abstain="skip"))


def test_the_order_of_rows_and_their_labels_change_nothing(fusion, cascade):
    scores, y = draw(2000, 1)
    rows = np.random.default_rng(0).permutation(2000)
    shuffled = Cascade(fusion, cost=COST).fit(take(scores, rows), y[rows]).to_dict()
    assert shuffled == Cascade(fusion, cost=COST).fit(scores, y).to_dict()
    assert shuffled.items() > cascade.to_dict().items()


@pytest.mark.parametrize("n_rows", [1, 2, 30, 226])
def test_too_few_rows_claim_nothing(fusion, new, n_rows):
    with pytest.warns(FusewiseWarning, match="114 rows to test on.* 228 in all"):
        cascade = Cascade(fusion, cost=COST).fit(draw(n_rows)[0])
    assert cascade.cost_ == 1
    assert "confidence" not in repr(cascade)
    assert "saves nothing" in cascade.to_html()
    assert_array_equal(cascade.predict(new), fusion.predict(new))


@pytest.mark.parametrize("decimals", [2, 12])
def test_copies_count_once(fusion, decimals):
    scores = {name: column.round(decimals) for name, column in draw(150)[0].items()}
    with pytest.warns(FusewiseWarning, match="these give 7[2-5] to test on"):
        Cascade(fusion, cost=COST).fit(take(scores, np.arange(3000) % 150))


def test_groups_count_once(fusion):
    with pytest.warns(FusewiseWarning, match="these give 50 to test on"):
        Cascade(fusion, cost=COST).fit(draw(2000)[0], groups=np.arange(2000) // 20)
    assert Cascade(fusion, cost=COST).fit(draw(2000)[0], groups=np.arange(2000) // 2).cost_ < 0.5


def test_a_case_that_recurs_is_not_given_up(fusion, cascade, new):
    lost = take(new, np.flatnonzero(cascade.predict(new) != fusion.predict(new))[[0] * 300])
    scores = {name: np.append(column, lost[name]) for name, column in draw(2000, 1)[0].items()}
    refitted = Cascade(fusion, cost=COST).fit(scores)
    assert_array_equal(refitted.predict(lost), fusion.predict(lost))


def test_a_class_too_rare_to_certify_is_named():
    scores, _ = draw_classes(2000, shares=(0.6, 0.39, 0.01))
    fusion = PoolFusion().fit(scores)
    with pytest.warns(FusewiseWarning, match='class "2", so nothing is promised.* 22 rows'):
        cascade = Cascade(fusion, cost=COST).fit(scores)
    assert 'classes but "2"' in cascade.promise_
    assert cascade.to_dict()["changed_by_class"]["2"] == 0
    assert cascade.cost_ < 0.5


def test_too_few_positives_make_it_ask_everything_unless_classes_are_waived():
    scores, _ = draw(2000, share=0.01)
    fusion = PoolFusion().fit(scores)
    with pytest.warns(FusewiseWarning, match='class "1", so every source is asked'):
        assert Cascade(fusion, cost=COST).fit(scores).cost_ == 1
    waived = Cascade(fusion, cost=COST, class_tolerance=None).fit(scores)
    assert waived.cost_ < 0.2
    assert "class" not in waived.promise_


def test_free_sources_come_first_and_are_always_asked(fusion, new):
    cascade = Cascade(fusion, cost={"large": 5, "small": 0, "middle": 0}).fit(new)
    assert cascade.reach_["small"] == cascade.reach_["middle"] == 1
    assert cascade.reach_["large"] == pytest.approx(cascade.cost_)
    assert cascade.cost_ < 0.2
    free = Cascade(fusion, cost=dict.fromkeys(COST, 0)).fit(new)
    assert_array_equal(free.predict(new), fusion.predict(new))


def test_one_source_and_many():
    rng = np.random.default_rng(0)
    scores = expit(3 * rng.normal(size=(600, 1)) + rng.normal(size=(600, 30)))
    assert Cascade(PoolFusion().fit(scores[:, :1]), cost=[2]).fit(scores[:, :1]).cost_ == 1
    fusion = PoolFusion().fit(scores)
    cascade = Cascade(fusion, cost=np.ones(30)).fit(scores)
    assert len(set(cascade.order_)) == 30
    assert cascade.cost_ < 0.3
    assert np.mean(cascade.predict(scores) != fusion.predict(scores)) <= 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": {"large": 1, "small": 1}}, 'no cost for "middle"'),
        ({"cost": COST | {"smal": 1}}, 'cost for "smal", which is no source'),
        *[({"cost": COST | {"small": bad}}, "finite") for bad in (-1, np.nan, np.inf, None, "1")],
        *[({"cost": bad}, "each of the 3 sources") for bad in (None, 3, [1, 2])],
        *[({"tolerance": bad}, "tolerance is") for bad in (0, 1, 2, -0.1, np.nan, "2%", None)],
        ({"class_tolerance": 10}, "class_tolerance is 10"),
    ],
)
def test_bad_options_are_refused(fusion, new, options, message):
    with pytest.raises(InputError, match=message):
        Cascade(fusion, **{"cost": COST, **options}).fit(new)


def test_bad_use_is_refused(cascade, fusion, new):
    amounts = fusewise.RegressionFusion(rule="mean").fit(new)
    ask, rows = askers(new), range(50)
    for call, message in [
        (lambda: Cascade(StackedFusion(), cost=COST).fit(new), "fitted combiner"),
        (lambda: Cascade(amounts, cost=COST).fit(new), "plain classes only"),
        (lambda: Cascade(fusion, cost=COST).fit(take(new, slice(0))), "no scores"),
        (lambda: Cascade(fusion, cost=COST).replay(new), "not fitted"),
        (lambda: cascade.predict_proba(new), "no probabilities"),
        (lambda: cascade.replay(new, audit=5), "audit is 5"),
        (lambda: cascade.run({"small": ask["small"]}, rows), 'no function for "middle"'),
        (lambda: cascade.run(new, rows), "is no function"),
        (lambda: cascade.run(ask, "one text"), "items is a str"),
        (lambda: cascade.run(ask | {"small": lambda r: [0.5]}, rows), "1 answers for 50"),
        (lambda: cascade.run(ask | {"small": lambda r: [[0, 1], [1]]}, [0, 1]), "unequal length"),
        (lambda: cascade.run(ask | {"small": lambda r: None}, rows), "gave a NoneType"),
        (lambda: cascade.run(ask | {"small": lambda r: [7] * 50}, rows), r"outside \[0, 1\]"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_an_audit_finds_a_stale_promise(cascade, new):
    result = cascade.run(askers(new), range(5000), audit=0.1, random_state=0)
    plain = cascade.replay(new)
    assert result.audit.holds is True
    assert 400 < result.audit.rows.sum() < 600
    assert 0 < np.sum(result.cost > plain.cost) <= result.audit.rows.sum()
    assert_array_equal(result.labels, plain.labels)
    assert plain.audit is None

    drifted = new | {"small": new["small"][::-1]}
    with pytest.warns(FusewiseWarning, match="no longer holds"):
        audit = cascade.run(askers(drifted), range(5000), audit=0.05, random_state=0).audit
    assert audit.holds is False
    assert "no longer holds" in repr(audit)
    assert json.loads(audit.to_json())["holds"] is False

    small = cascade.replay(take(new, slice(60)), audit=1).audit
    assert small.holds is None
    assert (small + cascade.replay(take(new, slice(60, 120)), audit=1).audit).holds is True


def test_an_audit_sees_a_lost_class_behind_a_kept_total():
    scores, y = draw(8000, share=0.012)
    cascade = Cascade(StackedFusion().fit(scores, y), cost=COST).fit(scores)
    with pytest.warns(FusewiseWarning, match="no longer holds"):
        audit = cascade.replay(
            scores | dict.fromkeys(["small", "middle"], np.full(8000, 1e-5)), audit=1
        ).audit
    assert audit.changed.sum() < 0.02 * 8000
    assert 'in the class "1"' in " ".join(repr(audit).split())


def test_the_report_says_when_one_source_is_the_better_buy():
    scores, y = draw(3000)
    scores["large"] = np.random.default_rng(5).beta(0.3, 0.3, 3000)  # which misleads the mean
    cascade = Cascade(PoolFusion().fit(scores), cost=COST).fit(scores, y)
    figures = cascade.to_dict()
    assert figures["best_source"]["sources"] == ["middle"]
    assert figures["best_subset"]["better_buy"]
    assert figures["best_subset"]["cost"] <= figures["cost"]
    page = cascade.to_html()
    assert "is the better buy" in page
    assert "By the fusion" in page


def test_the_report_calls_no_rival_better_that_is_not(fusion):
    cascade = Cascade(fusion, cost=COST).fit(*draw(3000, 1))
    assert cascade.to_dict()["best_source"]["sources"] == ["large"]
    assert "better buy" not in repr(cascade)
    assert "flatter" not in repr(cascade)
    assert "flatter" in repr(Cascade(fusion, cost=COST).fit(*draw(2000)))


def test_it_is_stored_as_plain_data(fusion, new, tmp_path):
    cascade = Cascade(fusion, cost=COST).fit(*draw(1000, 1))
    fusewise.save(cascade, tmp_path / "cascade.json")
    pickled = pickle.dumps(cascade)
    texts = [text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)]
    assert [text for text in texts if text.startswith("fusewise.")] == []
    for stored in (fusewise.load(tmp_path / "cascade.json"), pickle.loads(pickled)):
        assert_same(stored.replay(new), cascade.replay(new))
        assert repr(stored) == repr(cascade)
        assert_array_equal(stored.fusion.predict_proba(new), fusion.predict_proba(new))
    assert not hasattr(copy.deepcopy(Cascade(fusion, cost=COST)), "order_")


@pytest.mark.parametrize(
    "damage",
    [
        lambda part: part.update(chosen=999),
        lambda part: part["stages"].update(order=[0, 0, 1]),
        lambda part: part["stages"].update(costs=[1, -1, 1]),
        lambda part: part["stages"]["stacks"].pop(),
    ],
)
def test_a_damaged_cascade_is_refused(cascade, tmp_path, damage):
    path = tmp_path / "cascade.json"
    fusewise.save(cascade, path)
    content = json.loads(path.read_text())
    del content["checksum"]
    damage(content["cascade"])
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="damaged"):
        fusewise.load(path)


def test_labels_of_some_rows_give_the_accuracy_of_those():
    scores, y = draw(1000, 1)
    cascade = Cascade(StackedFusion().fit(*draw(500)), cost=COST)
    assert cascade.fit(scores, [None] * 500 + list(y[500:])).to_dict()["accuracy"] > 0.9
