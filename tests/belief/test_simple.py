"""Closed forms on arrays, against the rules on general frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fusewise.belief import MassFunction, combine, combine_simple, conflict
from fusewise.belief._simple import RULES, fuse_masses
from fusewise.runtime._errors import InputError


def rich_in_zeros(random, shape):
    counts = random.integers(0, 4, shape) * random.random(shape) ** random.integers(0, 5)
    counts[..., 0] += counts.sum(axis=2) == 0
    return counts / counts.sum(axis=2, keepdims=True)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("n_sources", "n_classes"), [(1, 3), (2, 2), (2, 4), (3, 3), (4, 2), (4, 4)]
)
def test_closed_forms_agree_with_general_rules(rule, n_sources, n_classes):
    random = np.random.default_rng([n_sources, n_classes])
    classes = range(n_classes)
    for _ in range(4):
        proba = rich_in_zeros(random, (4, n_sources, n_classes))
        proba[random.random(proba.shape[:2]) < 0.2] = np.nan
        top = 1 - 1e-6 if rule in ("dempster", "cautious") else 1
        reliability = random.choice([0, top, *random.random(3)], n_sources)
        fused, found = (
            combine_simple(proba, reliability, rule),
            fuse_masses(proba, reliability, rule),
        )
        for row, scores in enumerate(proba):
            sources = [
                MassFunction(dict(enumerate(p))).discount(r)
                for p, r in zip(scores, reliability, strict=True)
                if not np.isnan(p[0])
            ] or [MassFunction({classes: 1})]
            mass = combine(sources, rule)
            several = sum(m for focal, m in mass.items() if len(focal) > 1)
            assert_allclose(fused[row], [*(mass[c] for c in classes), several], atol=1e-10)
            assert_allclose(
                found.plausibility[row], list(map(mass.plausibility, classes)), atol=1e-10
            )
            assert found.conflict[row] == pytest.approx(conflict(sources), abs=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_thousand_opposing_sources(n_classes):
    proba = np.eye(n_classes)[[0] * 500 + [1] * 501][None]
    assert_allclose(combine_simple(proba, 0.999)[0, :2], [1 / 1001, 1000 / 1001])
    assert_allclose(combine_simple(proba[:, :1000], 0.999)[0, :2], 0.5)


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule not in ("pcr5", "conjunctive")])
@pytest.mark.parametrize("shape", [(3, 6, 100), (2, 300, 2)])
def test_many_classes_or_sources_still_give_masses(rule, shape):
    fused = combine_simple(rich_in_zeros(np.random.default_rng(0), shape), 0.9, rule)
    assert fused.min() >= 0
    assert_allclose(fused.sum(axis=1), 1, atol=1e-9)


def test_reliability_by_row_and_any_layout():
    random = np.random.default_rng(0)
    proba, reliability = rich_in_zeros(random, (5000, 4, 2)), random.random((5000, 4))
    fused = combine_simple(np.asfortranarray(proba), np.asfortranarray(reliability))
    for row in (0, 4999):
        assert_allclose(fused[row], combine_simple(proba[[row]].tolist(), reliability[row])[0])
    assert combine_simple(proba[:0]).shape == (0, 3)


def test_long_input_gives_the_same_masses_on_threads(monkeypatch):
    proba = rich_in_zeros(np.random.default_rng(0), (1000, 4, 2))
    proba[[3, 900], 1] = np.nan
    whole = combine_simple(proba, 0.9)
    monkeypatch.setattr("fusewise.belief._simple._THREAD_ROWS", 64)
    monkeypatch.setattr("fusewise.runtime._threads._BRIEF_CELLS", 0)
    assert_array_equal(combine_simple(proba, 0.9), whole)
    proba[950, 2] = 0.7
    with pytest.raises(InputError, match="Source 2 in row 950"):
        combine_simple(proba, 0.9)


def test_masked_sources_are_absent():
    proba = np.ma.masked_equal([[[0.25, 0.75], [0.5, 0.5]]], 0.5)
    assert_array_equal(combine_simple(proba, 0.5), [[0.125, 0.375, 0.5]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[[0.5, 0.5]] * 2, [[1, 0], [0, 1]]],), "total conflict in row 1"),
        (([[[1, 0, 0], [0, 0.5, 0.5]]],), "total conflict"),
        (([[[1.5, -0.5]]],), "negative"),
        (([[[0.5, 0.5], [0.5, 0.4]]],), "Source 1 in row 0"),
        (([[[0.5, np.nan]]],), "every class NaN"),
        (([[[np.inf, 0]]],), "sum to 1"),
        (([[0.5, 0.5]],), "rows × sources × classes"),
        (([[["a", "b"]]],), "numbers"),
        (([[[0.5, 0.5]]], 1.1), r"\[0, 1\]"),
        (([[[0.5, 0.5]]], np.nan), r"\[0, 1\]"),
        (([[[0.5, 0.5]]], [0.5, 0.5]), "shape"),
        (([[[0.5, 0.5]]], 1, "cautious"), "below 1"),
        ((np.full((1, 30, 2), 0.5), 1, "pcr5"), "Use pcr6"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        combine_simple(*arguments)
