"""EvidenceFusion: the published forms, the searches, and what holds under every option."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

from fusewise.belief import MassFunction, combine
from fusewise.belief._simple import RULES
from fusewise.data._predictions import Predictions
from fusewise.methods.evidence import _reliability as weights
from fusewise.methods.evidence._estimator import EvidenceFusion
from fusewise.runtime._errors import InputError
from fusewise.scoring._rows import row_log_losses
from tests.samples import sample_of, saved_and_loaded

OPTIONS = [
    {},
    {"loss": "jousselme"},
    {"reliability": "accuracy", "temper": True},
    {"reliability": "liu"},
    {"reliability": "liu", "loss": "log_loss"},
    {"reliability": 1.0},
    {"delta": 0.2},
    {"delta": "tune", "select_sources": True, "cv": 2},
    {"delta": "tune", "select_sources": True, "reliability": "accuracy"},
    *({"rule": rule, "reliability": "accuracy"} for rule in RULES),
    *({"rule": rule, "temper": False} for rule in RULES),
]


def sources(n_rows, strengths=(2, 1, 0), n_classes=3):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    signal = np.eye(n_classes)[y][:, None] * np.array(strengths)[:, None]
    return softmax(signal + random.normal(size=signal.shape), axis=2), y


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_sound_on_contradictions_and_absences(options):
    scores, y = sources(60)
    scores[:30] = np.eye(3)[scores[:30].argmax(axis=2)]
    scores[0], scores[1], scores[::4, 0] = np.eye(3)[::-1], np.nan, np.nan
    fusion = EvidenceFusion(**options).fit(scores, y)
    proba, masses = fusion.predict_proba(scores), fusion.predict_mass(scores)
    assert_allclose(proba.sum(axis=1), 1)
    assert all(((values >= 0) & (values <= 1)).all() for values in (proba, *masses))
    assert (masses.belief <= masses.plausibility).all()
    unassigned = masses.conflict if fusion.rule == "conjunctive" else 0
    assert_allclose(masses.belief.sum(axis=1) + masses.ignorance + unassigned, 1)
    favourite = masses.plausibility[np.arange(60), proba.argmax(axis=1)]
    assert_allclose(favourite, masses.plausibility.max(axis=1))

    assert_allclose(proba[1], np.bincount(y) / 60)
    assert (masses.ignorance[1], masses.conflict[1]) == (1, 0)
    assert all(
        np.isfinite(v).all() for name, v in fusion.explain(scores).items() if name != "score"
    )
    assert fusion.predict_mass(scores[:0]).belief.shape == (0, 3)

    restored = saved_and_loaded(fusion)
    assert_array_equal(restored.predict_proba(scores), proba)


@pytest.mark.parametrize(
    "options", [{}, {"reliability": "accuracy"}, {"reliability": "liu"}], ids=str
)
@pytest.mark.parametrize("n_classes", [2, 12])
def test_a_row_does_not_depend_on_its_neighbours(options, n_classes):
    scores, y = sources(900, [1] * 10, n_classes)
    fusion = EvidenceFusion(**options).fit(scores[:100], y[:100])
    scores[::7, :3] = np.nan
    proba, masses = fusion.predict_proba(scores), fusion.predict_mass(scores)
    for row in [*range(8), 899]:
        assert_array_equal(fusion.predict_proba(scores[[row]])[0], proba[row])
        for alone, together in zip(fusion.predict_mass(scores[[row]]), masses, strict=True):
            assert_array_equal(alone[0], together[row])


@pytest.mark.parametrize("rule", RULES)
def test_published_form_discounts_by_accuracy(rule):
    scores, y = sources(50)
    accuracy = (scores.argmax(axis=2) == y[:, None]).mean(axis=0)
    proba = EvidenceFusion(rule=rule, reliability="accuracy").fit(scores, y).predict_proba(scores)
    bodies = zip(scores[0], accuracy, strict=True)
    fused = combine([MassFunction(dict(enumerate(p))).discount(r) for p, r in bodies], rule)
    uniting = rule in ("disjunctive", "dubois-prade")
    expected = fused.plausibility_transform() if uniting else fused.pignistic()
    assert_allclose(proba[0], list(expected.values()))


def test_accuracy_counts_only_rows_that_a_source_could_get_right():
    sure, silent = np.eye(3), [np.nan] * 3
    scores = [[sure[0], sure[0]], [sure[0], silent], [sure[0], sure[2]], [sure[1], sure[0]]]
    given = Predictions(np.array(scores), known=np.array([[True, True, False], [True] * 3]))
    fusion = EvidenceFusion(reliability="accuracy").fit(given, [0, 1, 2, 1], [1, 2, 1, 1])
    assert_allclose(fusion.reliability_, [2 / 4, 2 / 3])


def test_an_unknown_class_is_not_vetoed():
    scores = Predictions(
        np.array([[[1, 0, 0], [0.3, 0.1, 0.6]]]), known=np.array([[True, True, False], [True] * 3])
    )
    proba = EvidenceFusion(reliability=1).fit(scores).predict_proba(scores)
    assert_allclose(proba, [[1 / 3, 0, 2 / 3]], atol=1e-5)


def test_reliabilities_by_name():
    scores = {"radar": [0.9], "camera": [0.2]}
    fusion = EvidenceFusion(reliability={"camera": 0.5, "radar": 0}).fit(scores)
    assert_allclose(fusion.predict_proba(scores), [[0.65, 0.35]])


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "yager"])
def test_a_narrow_majority_of_a_thousand_sources_wins(rule):
    scores = np.array([[0.0] * 500 + [1.0] * 501])
    assert EvidenceFusion(rule=rule, reliability=0.99).fit(scores).predict(scores) == [1]


def test_each_source_is_gated_by_its_own_gap():
    scores = np.array([[[0.45, 0.4, 0.15], [0.1, 0.2, 0.7]]])
    fusion = EvidenceFusion(reliability=0.5, delta=0.1).fit(scores)
    assert_allclose(fusion.predict_mass(scores).belief, [[0.05, 0.1, 0.35]])
    assert_array_equal(fusion.explain(scores).used, [[False, True]])


def test_tuned_delta_is_the_smallest_that_silences_misleading_hesitation():
    y = np.arange(200) % 4 > 0
    scores = np.where(y, np.where(np.arange(200) % 3, 0.9, 0.45), 0.2)[:, None]
    fusion = EvidenceFusion(reliability="accuracy", delta="tune", trust=True).fit(scores, y)
    assert 0.1 - 1e-9 < fusion.delta_ < 0.104
    assert fusion.score(scores, y) == 1


@pytest.mark.parametrize("n_useless", [2, 12], ids=["exhaustive", "greedy"])
def test_subset_search_keeps_the_useful_sources(n_useless):
    random = np.random.default_rng(0)
    halves = random.normal(size=(300, 2))
    y = halves.sum(axis=1) > 0
    scores = np.column_stack([random.random((300, n_useless)), expit(halves)])
    fusion = EvidenceFusion(reliability=0.9, select_sources=True).fit(scores, y)
    assert_array_equal(np.flatnonzero(fusion.selected_), [n_useless, n_useless + 1])
    assert not fusion.explain(scores).contribution[:, :n_useless].any()


@pytest.mark.parametrize("loss", ["log_loss", "jousselme"])
def test_gradients_match_finite_differences(loss):
    scores, y = sources(40)
    scores[::3, 1] = np.nan
    random = np.random.default_rng(0)
    sample = sample_of(scores, y, random.random(40), None)
    point = np.append(np.log([0.2, 0.5, 0.9]), random.uniform(0.2, 1, 9))
    for function, at in [
        (lambda x: weights.loss_with_gradient(x, sample, "dempster", loss), point[:3]),
        (lambda x: weights.loss_with_gradient(x, sample, "yager", loss), point[:3]),
        (lambda x: weights.liu_loss(x, sample, sample.weight / 40, loss), point),
    ]:
        assert_allclose(
            function(at)[1], approx_fprime(at, lambda x, f=function: f(x)[0]), atol=1e-6
        )


@pytest.mark.parametrize("rule", RULES)
def test_learned_reliabilities_beat_accuracies(rule):
    scores, y = sources(200)
    learned, published = (
        EvidenceFusion(rule=rule, reliability=method, temper=False, trust=True).fit(scores, y)
        for method in ("learn", "accuracy")
    )
    losses = [
        row_log_losses(y, fusion.predict_proba(scores)).mean() for fusion in (learned, published)
    ]
    assert losses[0] < losses[1] - 0.005


def test_confusion_matrix_undoes_swapped_classes():
    scores, y = sources(400, (4, 3))
    scores = scores[:, :, [0, 2, 1]]
    fusion = EvidenceFusion(reliability="liu", trust=True).fit(scores[:200], y[:200])
    assert_array_equal(fusion.confusion_.argmax(axis=1), [0, 2, 1])
    assert fusion.score(scores[200:], y[200:]) > 0.95


def test_learning_for_pcr5_is_refused_past_its_limit():
    with pytest.raises(InputError, match="limit is 20,000"):
        EvidenceFusion(rule="pcr5").fit(*sources(20, [1] * 8))


def test_explanation_names_the_dissenter():
    scores = np.array([[0.9, 0.8, 0.1, np.nan]])
    why = EvidenceFusion(reliability=0.9).fit(scores).explain(scores)
    assert why.dissent.argmax() == 2
    assert_array_equal(np.sign(why.contribution), [[1, 1, -1, 0]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "vote"}, "Unknown rule"),
        ({"reliability": "best"}, "Unknown reliability"),
        ({"reliability": [0.5, 1.5, 0.5]}, r"\[0, 1\]"),
        ({"reliability": [0.5, 0.5]}, "3 sources"),
        ({"reliability": {"radar": 0.5}}, "the sources are"),
        ({"rule": "yager", "temper": True}, "dempster"),
        ({"rule": "yager", "reliability": "liu"}, "dempster"),
        ({"reliability": "liu", "temper": True}, "cannot be tempered"),
        ({"temper": "no"}, "True or False"),
        ({"delta": -0.1}, "delta"),
        ({"delta": "auto"}, "tune"),
        ({"loss": "hinge"}, "Unknown loss"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        EvidenceFusion(**options).fit(*sources(20))
