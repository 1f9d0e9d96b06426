"""Features that were each right alone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.naive_bayes import GaussianNB

import fusewise
from fusewise import InputError
from tests.samples import make_scores


def test_context_is_judged_beside_a_coarse_source():
    scores, y = make_scores(150, 2, 3)
    classes = ["car", "person", "truck"]
    radar = {"vehicle": scores[:, 1, 0] + scores[:, 1, 2], "person": scores[:, 1, 1]}
    given = fusewise.Predictions(
        {"camera": pd.DataFrame(scores[:, 0], columns=classes), "radar": pd.DataFrame(radar)},
        coarse={"vehicle": ["car", "truck"]},
        context={"site": np.arange(150) % 2},
    )
    found = fusewise.compare(given, np.array(classes)[y], methods=["auto"], details=False)
    assert "best source with context" in str(found)


def test_a_source_that_is_left_out_is_no_reason():
    scores, y = make_scores(400)
    fusion = fusewise.EvidenceFusion().fit(scores, y)._fusion.without(np.arange(3) == 0)
    answer = fusion.answer(scores)
    proba, (points, base) = answer.values, answer.points()
    assert not points[:, 0].any()
    assert_allclose(points.sum(axis=1) + base, logit(proba[:, 1]), atol=1e-8)


def test_auto_says_only_what_is_true_of_directions():
    scores, y = make_scores(600)
    frame = pd.DataFrame({"a": scores[:, 0, 1], "bureau": 850 - 550 * scores[:, 1, 1]})
    with pytest.raises(InputError, match='"a" are taken') as caught:
        fusewise.AutoFusion(increasing={"a": False}).fit(frame, y)
    assert "flattens" not in str(caught.value)


def test_apply_names_the_combiner_of_a_classifier(tmp_path):
    model = fusewise.FusionClassifier([("bayes", GaussianNB())])
    with pytest.raises(InputError, match="its combiner_"):
        fusewise.apply(model, __file__, output=tmp_path / "out.csv")
