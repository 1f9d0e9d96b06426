"""One row, without its axis."""

import numpy as np
import pytest

import fusewise
from fusewise import EvidenceFusion, RegressionFusion, Watch
from tests.samples import make_scores


def named(scores):
    return dict(zip("abc", scores, strict=True))


@pytest.mark.parametrize("n_classes", [2, 3, 4])
def test_a_vector_for_each_source_is_one_row(n_classes, tmp_path):
    scores, y = make_scores(300, 3, n_classes)
    fusewise.save(EvidenceFusion().fit(named(scores.swapaxes(0, 1)), y), tmp_path / "m.json")
    fusion, row = fusewise.load(tmp_path / "m.json"), scores[0]
    for given in (named(row), named(row.tolist()), row, row.tolist()):
        assert np.array_equal(fusion.predict_proba(given), fusion.predict_proba(scores[:1]))
    assert np.array_equal(Watch(fusion).update(named(row)), Watch(fusion).update(scores[:1]))
    scores[0, 1] = np.nan
    absent = fusion.predict_proba(named(row) | {"b": None})
    assert np.array_equal(absent, fusion.predict_proba(scores[:1]))


def test_two_numbers_are_two_rows_if_training_had_one_a_row_or_they_do_not_sum_to_one():
    scores, y = make_scores(300, 3, 2)
    lone, paired = EvidenceFusion().fit(scores[:, :, 1], y), EvidenceFusion().fit(scores, y)
    assert len(lone.predict_proba(named(scores[0]))) == 2
    assert len(paired.predict_proba(named(scores[:2, :, 1].T))) == 2
    assert len(paired.predict_proba(scores[:1, :, 1])) == 1


def test_a_number_for_each_source_is_one_row():
    random = np.random.default_rng(0)
    y = random.normal(size=300)
    scores = y[:, None] + random.normal(size=(300, 3))
    fusion = RegressionFusion().fit(named(scores.T), y)
    assert fusion.predict(named(scores[0])) == fusion.predict(scores[:1])
    assert Watch(fusion).update(named(scores[0])) == Watch(fusion).update(scores[:1])
