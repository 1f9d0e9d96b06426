import numpy as np
import pytest
from scipy import stats

from fusewise import Metric
from fusewise.evaluation._intervals import Scored, paired_gain, sign_among
from fusewise.evaluation._results import Gain
from fusewise.scoring._metrics import METRICS, OF_CLASSES
from tests.evaluation.workloads import class_views


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", [name for name in OF_CLASSES if name != "mcc"])
def test_influence_is_the_slope_of_the_metric_in_a_rows_weight(name, classes):
    scores, y = class_views(40, 1, classes)
    proba, metric = scores[:, 0].round(1).clip(0.01), METRICS[name]  # with ties
    decided, positive = proba.argmax(axis=1), 0 if classes == 2 else -1
    weight, step = np.random.default_rng(0).uniform(0.5, 2, 40), 1e-6

    def score(weight):
        return metric.score(y, decided if metric.on_labels else proba, weight, positive)

    slopes = [(score(weight * (1 + step * row)) - score(weight)) / step for row in np.eye(40)]
    (rows,) = metric.influences(y, decided if metric.on_labels else proba, weight, positive, [])
    assert rows == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("name", ["log_loss", "roc_auc", "f1"])
def test_the_jackknife_finds_the_variance_that_the_closed_form_does(name):
    scores, y = class_views(3000, 1, 2)
    proba, weight, groups = scores[:, 0].repeat(2, axis=0), np.ones(6000), np.arange(3000).repeat(2)
    metric = METRICS[name]
    given = (y.repeat(2), proba.argmax(axis=1) if metric.on_labels else proba, weight, 1, [groups])
    exact, general = metric.influences(*given), Metric.influences(metric, *given)
    assert np.linalg.norm(general[1]) == pytest.approx(np.linalg.norm(exact[1]), rel=0.25)


def gain_of(differences, clusterings=(), overlap=1.0):
    count = len(differences)
    rows = (differences - differences.mean()) / count
    units = [rows, *(np.bincount(clusters, rows) for clusters in clusterings)]
    return paired_gain(
        Scored(differences.mean(), units), Scored(0.0, [0 * u for u in units]), overlap
    )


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
