"""The default of EvidenceFusion."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from scipy.special import expit, softmax

from fusewise.belief import MassFunction, combine, conflict
from fusewise.belief._simple import RULES
from fusewise.data._predictions import Predictions
from fusewise.methods.evidence._estimator import EvidenceFusion
from fusewise.methods.evidence.tempered._fit import _model, _neutral
from fusewise.methods.evidence.tempered._objective import Objective, make_blocks
from fusewise.scoring._rows import row_log_losses


def sources(n_rows, n_sources=4, n_classes=3, shared=1.0, absent=0.0):
    """Sources with some noise in common; without any, each is calibrated and independent."""
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n_rows)
    signal = np.eye(n_classes)[y] + shared * random.normal(size=(n_rows, n_classes))
    scores = softmax(signal[:, None] + random.normal(size=(n_rows, n_sources, n_classes)), axis=2)
    scores[random.random((n_rows, n_sources)) < absent] = np.nan
    return scores, y


def loss(y, proba):
    return row_log_losses(y, proba).mean()


@pytest.mark.parametrize("absent", [0, 0.3])
@pytest.mark.parametrize("kind", ["log_loss", "jousselme"])
def test_objective_matches_the_model_and_finite_differences(kind, absent):
    scores, y = sources(30, absent=absent)
    random = np.random.default_rng(1)
    weight, usual, anchor = random.random(30), np.nanmean(scores, axis=0), _neutral(4, 3)
    at = {name: values + random.random(values.shape) for name, values in anchor.items()}
    blocks = make_blocks(scores, y, weight, usual)
    objective = Objective(blocks, usual, anchor, np.array([1, 2, 2, 1.0]), kind)
    value, gradient = objective(at)

    proba = _model(at, usual).proba(scores)
    squares = 2 * ((proba - np.eye(3)[y]) ** 2).sum(axis=1)
    losses = -np.log(proba[np.arange(30), y]) if kind == "log_loss" else squares
    assert value - objective.penalty(at)[0] == pytest.approx(weight @ losses)
    for name, values in at.items():
        numerical = approx_fprime(
            values.ravel(), lambda x, n=name: objective(at | {n: x.reshape(at[n].shape)})[0], 1e-7
        )
        assert_allclose(gradient[name].ravel(), numerical, atol=1e-4, err_msg=name)


def test_masses_are_dempsters_rule_on_the_explained_evidence():
    scores, y = sources(300, absent=0.2)
    fusion = EvidenceFusion().fit(scores, y)
    why, masses = fusion.explain(scores[:10]), fusion.predict_mass(scores[:10])
    assert_allclose(softmax(why.evidence.sum(axis=1) + why.offset, axis=1), why.probability)

    def simple(evidence):
        odds = np.append(np.expm1(evidence), 1)
        return MassFunction(dict(zip([0, 1, 2, (0, 1, 2)], odds / odds.sum(), strict=True)))

    for row in range(10):
        bodies = [simple(evidence) for evidence in why.evidence[row]]
        fused = combine([*bodies, simple(why.offset[row])])
        assert_allclose(masses.belief[row], [fused[c] for c in range(3)], atol=1e-12)
        assert masses.ignorance[row] == pytest.approx(fused[0, 1, 2])
        assert masses.conflict[row] == pytest.approx(conflict(bodies))
        assert_allclose(why.probability[row], list(fused.plausibility_transform().values()))


def test_shared_evidence_is_counted_once():
    scores, y = sources(3000, n_sources=8)
    tempered = EvidenceFusion().fit(scores[:1000], y[:1000])
    published = EvidenceFusion(reliability="accuracy").fit(scores[:1000], y[:1000])
    rivals = [published.predict_proba(scores[1000:]), *scores[1000:].swapaxes(0, 1)]
    best_rival = min(loss(y[1000:], proba) for proba in rivals)
    assert loss(y[1000:], tempered.predict_proba(scores[1000:])) < 0.9 * best_rival


@pytest.mark.parametrize("timidity", [1, 0.02])
def test_independent_sources_come_close_to_bayes_rule(timidity):
    scores, y = sources(6000, n_sources=8, n_classes=2, shared=0)
    logs = np.log(scores)
    given = softmax(logs * np.resize([1, timidity], 8)[:, None], axis=2)
    proba = EvidenceFusion().fit(given[:3000], y[:3000]).predict_proba(given[3000:])
    assert loss(y[3000:], proba) < 1.15 * loss(y[3000:], softmax(logs[3000:].sum(axis=1), axis=1))


def test_duplicates_change_almost_nothing_and_stand_in_for_each_other():
    scores, y = sources(500)
    repeated = scores[:, [0, 1, 2, 3, 0, 0]]
    expected = EvidenceFusion().fit(scores, y).predict_proba(scores)
    fusion = EvidenceFusion().fit(repeated, y)
    assert_allclose(fusion.predict_proba(repeated), expected, atol=0.005)
    repeated[:, 0] = np.nan
    assert np.abs(fusion.predict_proba(repeated) - expected).mean() < 0.02


@pytest.mark.parametrize("absent_in_training", [0, 0.4])
def test_absences_cost_little_more_than_a_fit_without_those_sources(absent_in_training):
    scores, y = sources(6000)
    train = sources(6000, absent=absent_in_training)[0][:2000]
    fusion = EvidenceFusion().fit(train, y[:2000])
    for kept in ([0], [1, 3]):
        refitted = EvidenceFusion().fit(scores[:2000, kept], y[:2000])
        reference = loss(y[2000:], refitted.predict_proba(scores[2000:, kept]))
        test = np.where(np.isin(range(4), kept)[:, None], scores[2000:], np.nan)
        assert loss(y[2000:], fusion.predict_proba(test)) < 1.02 * reference


@pytest.mark.parametrize("always", [np.nan, 1 / 3])
def test_a_source_absent_or_stuck_throughout_training_is_ignored(always):
    scores, y = sources(200)
    train = scores.copy()
    train[:, 1] = always
    expected = EvidenceFusion().fit(scores[:, [0, 2, 3]], y).predict_proba(scores[:, [0, 2, 3]])
    assert_allclose(EvidenceFusion().fit(train, y).predict_proba(scores), expected)


def test_three_sources_that_each_know_two_classes():
    random = np.random.default_rng(0)
    y = random.integers(3, size=3000)
    logits = 2 * (2 * np.eye(3)[y] + random.normal(size=(3000, 3)))
    known = ~np.eye(3, dtype=bool)
    scores = Predictions(softmax(np.where(known, logits[:, None], -np.inf), axis=2), known=known)
    ideal = softmax(logits[1000:], axis=1)
    proba = EvidenceFusion().fit(scores[:1000], y[:1000]).predict_proba(scores[1000:])
    assert loss(y[1000:], proba) < 1.06 * loss(y[1000:], ideal)
    for rule in set(RULES) - {"cautious"}:
        published = EvidenceFusion(rule=rule, reliability="accuracy").fit(scores[:1000], y[:1000])
        assert (published.predict(scores[1000:]) == ideal.argmax(axis=1)).mean() > 0.97, rule
    with pytest.raises(ValueError, match="knows only some"):
        EvidenceFusion(rule="cautious").fit(scores, y)


def test_a_higher_score_never_lowers_the_result():
    scores, y = sources(400, n_classes=2, absent=0.2)
    scores = scores[:, :, 1]
    scores[:, 0] = 1 - scores[:, 0]  # even from a source that is mostly wrong
    fusion = EvidenceFusion(trust=True).fit(scores, y)
    for source in np.eye(4):
        raised = fusion.predict_proba(scores + source * (1 - scores) / 2)
        assert (raised[:, 1] >= fusion.predict_proba(scores)[:, 1] - 1e-12).all()


def test_order_of_sources_changes_nothing_even_with_absences():
    scores, y = sources(300)
    test, order = sources(300, absent=0.3)[0], [2, 0, 3, 1]
    found = EvidenceFusion().fit(scores[:, order], y).predict_proba(test[:, order])
    assert_allclose(found, EvidenceFusion().fit(scores, y).predict_proba(test), atol=1e-12)


def test_given_reliabilities_are_kept():
    scores, y = sources(300)
    fusion = EvidenceFusion(reliability=[0.9, 0, 0.5, 0.9], temper=True).fit(scores, y)
    assert_array_equal(fusion.reliability_, [0.9, 0, 0.5, 0.9])
    assert_array_equal(fusion.exponents_ > 0, [True, False, True, True])


def test_weights_and_many_rows_reach_the_fit():
    random = np.random.default_rng(0)
    logit = random.normal(size=12_000)
    y, scores = random.random(12_000) < expit(logit), expit(logit)[:, None]
    fusion = EvidenceFusion().fit(scores, y, sample_weight=np.where(y, 3, 1))
    assert fusion.predict_proba([[0.5]])[0, 1] == pytest.approx(0.75, abs=0.02)
