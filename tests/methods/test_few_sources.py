"""How much each source counts, and fusing only the few that count most."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

import fusewise
from fusewise import AutoFusion, InputError, MonotoneFusion, RegressionFusion
from tests.samples import saved_and_loaded

pytestmark = pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")


def parts(n_rows, seed=0):
    """The truth is left + right. "whole" is best alone, but needless beside those two."""
    rng = np.random.default_rng(seed)
    left, right, noise, blur, luck = rng.normal(size=(5, n_rows))
    said = {"noise": noise, "left": left, "whole": (left + right) / 2 + 0.5 * blur, "right": right}
    return pd.DataFrame(said), left + right + 0.5 * luck


def problem(family, n_rows=1500, seed=0):
    scores, y = parts(n_rows, seed)
    if family is RegressionFusion:
        return scores, y
    if family is fusewise.OrdinalFusion:
        return scores, np.digitize(y, [-1, 1])
    if family is fusewise.MultiLabelFusion:
        both = {name: expit(np.c_[column, -column]) for name, column in scores.items()}
        return both, np.c_[y > 0.5, y < -0.5]
    return expit(scores), 1 * (y > 0)


FAMILIES = [
    AutoFusion,
    fusewise.StackedFusion,
    MonotoneFusion,
    RegressionFusion,
    fusewise.OrdinalFusion,
    fusewise.MultiLabelFusion,
]


@pytest.mark.parametrize("family", [*FAMILIES, fusewise.EvidenceFusion])
def test_importance_finds_the_sources_that_the_result_rests_on(family):
    fusion = family().fit(*problem(family))
    noise, left, whole, right = fusion.importance_
    assert noise + left + whole + right == pytest.approx(1)
    assert noise < 0.06
    assert min(left, right) > 0.25
    assert_array_equal(saved_and_loaded(fusion).importance_, fusion.importance_)


def test_importance_of_votes_follows_their_weight():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    said = {f"j{k}": y ^ (rng.random(600) < wrong) for k, wrong in enumerate([0.05, 0.2, 0.2, 0.5])}
    shares = fusewise.ConsensusFusion().fit(fusewise.Votes(said)).importance_
    assert (shares.argmax(), shares.argmin()) == (0, 3)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_best_two_are_kept_and_no_others_are_needed(family):
    (scores, y), new = problem(family), problem(family, 50, seed=1)[0]
    fusion = family(max_sources=2).fit(scores, y)
    assert fusion.sources_ == ("left", "right")
    right = fusion.predict(new)
    for copy in (fusion, saved_and_loaded(fusion), pickle.loads(pickle.dumps(fusion))):
        assert_array_equal(copy.predict({name: new[name] for name in ("right", "left")}), right)
    assert len(fusion.importance_) == 2
    assert list(fusion.check(problem(family, 300, seed=2)[0]).sources) == ["left", "right"]


def test_sources_without_names_are_kept_by_their_places():
    scores, y = problem(RegressionFusion)
    fusion, table = RegressionFusion(max_sources=2).fit(scores.to_numpy(), y), scores.to_numpy()
    assert_array_equal(fusion.predict(table), fusion.predict(table[:, [1, 3]]))


def test_directions_and_repairs_stay_with_their_sources():
    scores, y = problem(AutoFusion)
    right = MonotoneFusion(fit_mode="scorecard", max_sources=2).fit(scores, y).predict(scores)
    turned = scores.assign(right=1 - scores["right"])
    falling = {"right": False, "noise": False}
    card = MonotoneFusion(fit_mode="scorecard", increasing=falling, max_sources=2).fit(turned, y)
    assert np.mean(card.predict(turned) == right) > 0.98
    assert np.mean(AutoFusion(max_sources=2).fit(turned, y).predict(turned) == right) > 0.95


def test_the_sources_are_chosen_inside_the_folds():
    """Chosen on all rows, the best three of 150 sources of noise would seem to help."""
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=(120, 150)), rng.normal(size=120)
    found = fusewise.compare(scores, y, methods=[RegressionFusion(max_sources=3)], details=False)
    assert found.score > y.std()
    assert found.verdict != "fusion_helps"


@pytest.mark.parametrize("most", [0, 1.5, "two"])
def test_a_limit_must_be_a_count(most):
    with pytest.raises(InputError, match="whole number from 1"):
        AutoFusion(max_sources=most).fit(*problem(AutoFusion, 50))
