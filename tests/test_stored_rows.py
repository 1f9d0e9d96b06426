"""What is stored holds no id, and no training row that prediction does not need."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata

import fusewise
from fusewise import AutoFusion, MonotoneFusion, PoolFusion, Predictions
from fusewise.core._rules import make_combiner
from tests.samples import make_scores

SCORES, Y = make_scores(600)
IDS = [f"patient-{row}" for row in range(600)]


def stored(estimator, folder):
    fusewise.save(estimator, folder / "model.json")
    return (folder / "model.json").read_bytes(), pickle.dumps(estimator)


def holds_ids(content):
    return any("patient-".encode(code) in content for code in ("utf-8", "utf-32-le"))


def share_held(values, content):
    return np.mean([repr(x).encode() in content or x.tobytes() in content for x in values])


@pytest.fixture(autouse=True)
def plain_numbers():
    with np.printoptions(legacy="1.25"):
        yield


@pytest.mark.parametrize(
    "method",
    ["auto", AutoFusion(monotone=True), "monotone", "monotone-exact", "scorecard", "rank",
     "evidence", "consensus"],
    ids=str,
)  # fmt: skip
def test_a_stored_combiner_holds_no_id_and_few_scores(method, tmp_path):
    fitted = make_combiner(method).fit(Predictions(SCORES, ids=IDS), Y)
    for content in stored(fitted, tmp_path):
        assert not holds_ids(content)
        # Some quantiles, and the exact fit's boundary.
        assert share_held(SCORES[:, 0, 1], content) < 0.15


@pytest.mark.parametrize("fit_mode", ["isotonic", "exact"])
def test_rows_are_stored_when_asked_for(fit_mode, tmp_path):
    fitted = MonotoneFusion(fit_mode=fit_mode, keep_rows=True).fit(Predictions(SCORES, ids=IDS), Y)
    for content in stored(fitted, tmp_path):
        assert holds_ids(content)
        assert share_held(SCORES[:, 0, 1], content) > 0.9


def test_the_exact_fits_pickle_keeps_its_proof_but_not_the_ranks_of_its_rows():
    fitted = MonotoneFusion(fit_mode="exact").fit(SCORES, Y)
    content = pickle.dumps(fitted)
    assert b"fusewise." not in content
    assert pickle.loads(content).certificate_.flow.sum() == fitted.n_errors_
    assert not hasattr(pickle.loads(content), "n_defect_pairs_")
    assert fitted.n_defect_pairs_ == pickle.loads(pickle.dumps(fitted)).n_defect_pairs_ > 0


def test_ranks_are_exact_although_no_score_is_stored():
    usual = np.maximum(np.random.default_rng(0).normal(size=1000), -0.5)
    scores = np.append(usual, [0, 1e-300, 1, np.nextafter(1, 2), 1e300])[:, None]
    ranks = PoolFusion(rule="rank").fit(scores).predict_proba(scores)[:, 1]
    assert_allclose(ranks, (rankdata(scores) - 0.5) / len(scores), atol=1e-3)
    assert_allclose(ranks[:1000], (rankdata(scores)[:1000] - 0.5) / len(scores))


@pytest.mark.filterwarnings("error")
def test_context_that_is_of_no_use_is_not_stored(tmp_path):
    context = {"who": np.array(IDS)[np.arange(600) // 10], "number": 7654000 + np.arange(600) % 60}
    given = Predictions(SCORES, context=context)
    fitted = AutoFusion().fit(given, Y)
    assert fitted.context_ == ()
    for content in stored(fitted, tmp_path):
        assert not holds_ids(content)
        assert b"7654001" not in content
    assert fitted.score(given, Y) > 0.8
