import copy

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from sklearn.tree import DecisionTreeClassifier

from fusewise.learners import QUESTClassifier
from fusewise.learners.trees._cart import CARTClassifier
from fusewise.learners.trees._discriminant import anova_log_p, category_scores, quadratic_cut
from fusewise.learners.trees._pruning import prune_by_cost
from fusewise.learners.trees._significance import f_log_p
from fusewise.learners.trees._tree import Encoded, Rows, compact


def cut(*classes):
    y = np.repeat(np.arange(len(classes)), [len(values) for values in classes])
    return quadratic_cut(np.concatenate(classes).astype(float), y, np.ones(len(y)))


def test_the_worked_example():
    X, y = np.array([[1.0, 2, 3, 4, 5, 4, 6, 8, 10]]).T, np.array([0] * 5 + [1] * 4)
    assert np.exp(anova_log_p(X, y, np.ones(9))) == pytest.approx([0.023640], abs=1e-6)
    assert np.exp(f_log_p(8.296296, 1.0, 7.0)) == pytest.approx(0.023640, abs=1e-6)
    tree = QUESTClassifier(prune_fraction=0).fit(X, y)
    assert tree.tree_[0].split.cuts == pytest.approx([5.190040], abs=1e-6)
    assert tree.predict_proba([[9]])[0] == pytest.approx([1 / 5, 4 / 5])


@pytest.mark.parametrize(("between", "within"), [(1.0, 7.0), (2.0, 3.0), (25.0, 40_000.0)])
def test_the_tail_of_f(between, within):
    for statistic in (1e-3, 0.7, 1.1, 4.0, 50.0):
        expected = stats.f.logsf(statistic, between, within)
        assert f_log_p(statistic, between, within) == pytest.approx(expected, rel=1e-7, abs=1e-10)


def test_the_tail_of_f_does_not_underflow():
    assert f_log_p(1e5, 2.0, 1e5) == pytest.approx(-5e4 * np.log(3))  # a closed form for 2 degrees


def test_anova_and_levene_match_scipy_on_the_known_rows():
    random = np.random.default_rng(0)
    y = random.choice([0, 1, 3], 90)
    X = 1e6 + random.normal(0.3 * y[:, None], 1 + 0.3 * y[:, None], (90, 5))
    X[random.random(X.shape) < 0.2] = np.nan
    means, spreads = (anova_log_p(X, y, np.ones(90), of_spread=each) for each in (False, True))
    for column, log_ps in zip(X.T, np.transpose([means, spreads]), strict=True):
        groups = [column[(y == code) & ~np.isnan(column)] for code in (0, 1, 3)]
        expected = stats.f_oneway(*groups).pvalue, stats.levene(*groups, center="mean").pvalue
        assert np.exp(log_ps) == pytest.approx(expected, rel=1e-6)


def test_category_scores_are_the_largest_discriminant_coordinate():
    random = np.random.default_rng(0)
    for n_classes in (2, 3, 6):
        codes, y = random.integers(5, size=200), random.integers(n_classes, size=200)
        centred = np.eye(5)[codes] - np.eye(5)[codes].mean(axis=0)
        class_means = np.array([centred[y == code].mean(axis=0) for code in range(n_classes)])[y]
        values, vectors = np.linalg.eigh(centred.T @ centred)
        whiten = vectors[:, 1:] / np.sqrt(values[1:])
        expected = (
            whiten @ np.linalg.eigh(whiten.T @ class_means.T @ class_means @ whiten)[1][:, -1]
        )
        found = category_scores(stats.contingency.crosstab(codes, y).count)
        assert abs(np.corrcoef(found, expected)[0, 1]) == pytest.approx(1)


def test_the_cut_is_where_the_weighted_densities_meet():
    random = np.random.default_rng(0)
    for spread in (0.5, 1.0, 2.0):
        a, b = random.normal(0, 1, 30), random.normal(5, spread, 70)

        def excess(x, a=a, b=b):
            first, second = (len(v) * stats.norm.pdf(x, v.mean(), v.std(ddof=1)) for v in (a, b))
            return first - second

        assert cut(a, b) == pytest.approx(brentq(excess, a.mean(), b.mean()))


def test_the_special_cuts():
    assert cut([1], [4, 5, 9]) == pytest.approx(3.5)  # one row
    assert cut([1, 1], [3, 3]) == pytest.approx(2)  # no variance
    assert 0 < cut([0, 0], [1, 5]) < 1e-6
    assert 5 - 1e-6 < cut([5, 5], [0, 4]) < 5
    assert cut([-1, 0, 1], [3, 3, 4, 5, 5]) == pytest.approx(2 + np.log(3 / 5) / 4)  # equal ones
    assert cut([1, 3], [0, 3] * 20) == pytest.approx(1.75)  # the densities never meet
    assert cut([0, 1], [1, 2], [9, 11]) == pytest.approx(cut([0, 1, 1, 2], [9, 11]))


def test_levene_finds_a_feature_that_differs_only_in_spread():
    half = np.random.default_rng(0).normal(size=(200, 3))
    half[100:, 2] *= 5
    y = np.tile(np.arange(200) >= 100, 2)
    tree = QUESTClassifier(prune_fraction=0).fit(np.vstack([half, -half]), y)
    assert tree.tree_[0].split.feature == 2


def noisy_table(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(400, 3)).astype(np.float32).astype(float)
    return X, (X[:, 0] + X[:, 1] ** 2 + random.normal(size=400) > 1).astype(int)


def test_unpruned_cart_divides_the_rows_as_scikit_learn_does():
    X, y = noisy_table(0)
    ours = CARTClassifier(max_depth=3, min_child=0.05, prune_fraction=0).fit(X, y)
    theirs = DecisionTreeClassifier(max_depth=3, min_samples_leaf=20).fit(X, y)
    assert ours.n_leaves_ == theirs.get_n_leaves()
    assert (ours.predict(X) == theirs.predict(X)).all()


def weakest_link_sequence(model):
    def leaves(index):
        children = model.tree_[index].children
        return [leaf for child in children for leaf in leaves(child)] or [model.tree_[index]]

    def cost(index):
        saved = model.tree_[index].errors - sum(leaf.errors for leaf in leaves(index))
        return saved / (len(leaves(index)) - 1)

    yield copy.deepcopy(model)
    while inner := [index for index, node in enumerate(model.tree_) if node.children]:
        model.tree_[min(inner, key=cost)].make_leaf()
        model.tree_ = compact(model.tree_)
        yield copy.deepcopy(model)


@pytest.mark.parametrize("z", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_pruning_matches_its_slow_twin(seed, z):
    X, y = noisy_table(seed)
    model = CARTClassifier(prune_fraction=0).fit(X[:250], y[:250])
    model.tree_ = compact(model.tree_)
    pruned = copy.deepcopy(model)
    held = Rows(np.arange(250, 400), np.ones(150))
    prune_by_cost(pruned.tree_, Encoded(model.features_, X, y, 2), held, z)
    sequence = list(weakest_link_sequence(model))
    rates = np.array([1 - each.score(X[250:], y[250:]) for each in sequence])
    limit = rates.min() + z * np.sqrt(rates.min() * (1 - rates.min()) / 150)
    assert pruned.export_text() == sequence[np.flatnonzero(rates <= limit)[-1]].export_text()
    assert pruned.export_text() != sequence[0].export_text()
