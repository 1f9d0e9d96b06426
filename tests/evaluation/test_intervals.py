import numpy as np
import pytest
from scipy import stats

from fusewise.evaluation._influence import influence
from fusewise.evaluation._intervals import Scored, paired_gain, sign_among
from fusewise.evaluation._results import Gain
from fusewise.scoring._metrics import METRICS
from tests.evaluation.workloads import class_views


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", METRICS)
def test_influence_is_the_slope_of_the_metric_in_a_rows_weight(name, classes):
    scores, y = class_views(40, 1, classes)
    proba, metric = scores[:, 0].round(1).clip(0.01), METRICS[name]  # with ties
    decided, positive = proba.argmax(axis=1), 0 if classes == 2 else -1
    weight, step = np.random.default_rng(0).uniform(0.5, 2, 40), 1e-6

    def score(weight):
        return metric.score(y, decided if metric.on_labels else proba, weight, positive)

    slopes = [(score(weight * (1 + step * row)) - score(weight)) / step for row in np.eye(40)]
    assert influence(name, y, proba, decided, weight, positive) == pytest.approx(slopes, abs=1e-6)


def gain_of(differences, clusterings=(), overlap=1.0):
    count = len(differences)
    ours = Scored(differences.mean(), (differences - differences.mean()) / count)
    return paired_gain(ours, Scored(0.0, np.zeros(count)), list(clusterings), overlap)


def test_independent_rows_get_the_paired_t_interval_and_overlap_widens_it():
    differences = np.random.default_rng(0).normal(0.1, 1, 500)
    gain, expected = gain_of(differences), stats.ttest_1samp(differences, 0).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(expected, abs=2e-4)
    wider = gain_of(differences, overlap=2.25)
    assert wider.high - wider.low == pytest.approx(1.5 * (gain.high - gain.low))


def test_copies_of_a_row_in_one_group_count_once():
    differences = np.random.default_rng(0).normal(0.1, 1, 60)
    once = gain_of(differences)
    copied = gain_of(differences.repeat(10), [np.arange(60).repeat(10)])
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_one_of_many_gains_must_be_larger_to_be_clear():
    assert [sign_among(Gain(1.2, 0.2, 2.2), count) for count in (1, 2, 20)] == [1, 1, 0]
