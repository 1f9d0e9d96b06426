import re

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from fusewise import FusewiseWarning, InputError
from fusewise.scoring._cutoffs import AIMS, RatedRows, Thresholds, one_aim

TARGETS = {"rate": 0.2, "recall": 0.8, "false_positive_rate": 0.1, "precision": 0.6}


def draw(rng, n_rows):
    score = expit(2 * rng.normal(size=n_rows) - 1.5)
    return RatedRows(score, rng.random(n_rows) < score, np.ones(n_rows))


def achieved(rows, threshold):
    flagged, member, weight = rows.score > threshold, rows.member, rows.weight
    return {
        "rate": weight @ flagged / weight.sum(),
        "recall": weight @ (flagged & member) / (weight @ member),
        "false_positive_rate": weight @ (flagged & ~member) / (weight @ ~member),
        "precision": weight @ (flagged & member) / (weight @ flagged),
    }


@pytest.mark.parametrize("aim", AIMS)
@pytest.mark.parametrize("seed", range(4))
def test_the_cut_is_the_best_of_all_that_meet_the_aim(aim, seed):
    rng = np.random.default_rng(seed)
    plain = draw(rng, 150)
    rows = RatedRows(plain.score.round(2) / 2 + 0.25, plain.member, rng.lognormal(size=150))
    every = [achieved(rows, below) for below in np.unique(rows.score) - 1e-9]
    sign = 1 if aim in ("recall", "precision") else -1
    met = [each for each in every if sign * each[aim] >= sign * TARGETS[aim]]
    cutoff = Thresholds(rows).meeting(aim, TARGETS[aim])
    assert achieved(rows, cutoff.threshold) == met[-1 if aim == "recall" else 0]
    for name, share in achieved(rows, cutoff.threshold).items():
        assert getattr(cutoff, name).estimate == pytest.approx(share)


@pytest.mark.parametrize("aim", AIMS)
def test_the_intervals_hold_what_new_rows_get(aim):
    rng = np.random.default_rng(0)
    population, held = draw(rng, 50_000), []
    for _ in range(150):
        cutoff = Thresholds(draw(rng, 600)).meeting(aim, TARGETS[aim])
        found = achieved(population, cutoff.threshold)
        held.append([getattr(cutoff, n).low <= found[n] <= getattr(cutoff, n).high for n in AIMS])
    assert 0.93 < np.mean(held) < 0.98
    assert np.mean(held, axis=0).min() > 0.89


def test_copies_in_a_group_add_no_confidence():
    rows = draw(np.random.default_rng(0), 200)
    once = rows.share(rows.member)
    wilson = binomtest(int(rows.member.sum()), 200).proportion_ci(method="wilson")
    assert (once.low, once.high) == pytest.approx(wilson)
    group = np.repeat(np.arange(200), 9)
    copies = RatedRows(rows.score[group], rows.member[group], rows.weight[group], [group])
    again = copies.share(copies.member)
    assert (again.low, again.high) == pytest.approx(wilson, abs=1e-3)


def test_neighbouring_floats_are_parted():
    score = np.array([0.5, np.nextafter(0.5, 1), np.nextafter(1, 0), 1.0])
    thresholds = Thresholds(RatedRows(score, None, np.ones(4))).thresholds
    assert (score > thresholds[:, None]).sum(axis=1).tolist() == [1, 2, 3, 4]


TIED = RatedRows(
    np.repeat([0.9, 0.4, 0.0], [300, 300, 400]), np.arange(1000) % 3 > 0, np.ones(1000)
)


@pytest.mark.parametrize(
    ("aim", "target", "nearest"),
    [
        ("rate", 0.1, 0.3),
        ("false_positive_rate", 0.01, 0.2995),
        ("precision", 0.9, 0.6666),
        ("recall", 1.0, 0.6006),
    ],
)
def test_an_aim_out_of_reach_names_one_within_it(aim, target, nearest):
    with pytest.raises(InputError, match=re.escape(f"ask for {aim}={nearest} ")):
        Thresholds(TIED).choose(aim, target)
    assert getattr(Thresholds(TIED).choose(aim, nearest), aim).estimate == pytest.approx(
        nearest, abs=1e-4
    )


def test_ties_that_keep_the_cut_far_from_its_aim_are_warned_of():
    with pytest.warns(FusewiseWarning, match="This one gives 0.3, and the next 0.6"):
        Thresholds(TIED).choose("rate", 0.5)


def test_aims_as_users_write_them():
    assert one_aim("false-positive-rate=5%") == ("false_positive_rate", 0.05)
    assert one_aim({"recall": 1}) == one_aim("recall = 1") == ("recall", 1.0)
    for wrong in ("0.9", "recal=0.9", "recall=0,9", {}, {"rate": 0.1, "recall": 0.9}, 0.5):
        with pytest.raises(InputError, match="exactly one of"):
            one_aim(wrong)
    for wrong in ("recall=90", "rate=nan", {"rate": True}, {"rate": "0.1"}):
        with pytest.raises(InputError, match="share from 0 to 1"):
            one_aim(wrong)
