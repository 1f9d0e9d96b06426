"""The arithmetic behind a check, each part against a slow twin."""

from itertools import product

import numpy as np
import pytest

from fusewise.health._draw import Draw
from fusewise.health._kinds import agreement
from fusewise.health._shift import stability
from fusewise.serving._guard import hedged


def test_agreement_is_the_log_chance_less_that_of_every_other_pairing():
    random = np.random.default_rng(0)
    foretold = random.dirichlet(np.ones(4), 30).T
    cell = random.integers(4, size=30)
    own = np.mean([np.log(foretold[cell[row], row]) for row in range(30)])
    shuffled = np.mean([np.log(foretold[c, row]) for c, row in product(cell, range(30))])
    assert agreement(foretold, cell).found == pytest.approx(own - shuffled)


def test_a_well_source_agrees_as_expected_within_the_stated_error():
    random = np.random.default_rng(0)
    foretold = random.dirichlet(np.ones(4), 200).T
    draws = (random.random((500, 1, 200)) > foretold.cumsum(axis=0)[:-1]).sum(axis=1)
    found = [agreement(foretold, cell) for cell in draws]
    values = np.array([each.found for each in found])
    assert values.mean() == pytest.approx(found[0].expected, abs=0.01)
    assert values.std() == pytest.approx(found[0].error, rel=0.1)


def test_stability_index_follows_its_formula_and_is_judged_by_size():
    psi, shifted = stability(np.array([5e5, 5e5, 0]), np.array([2.5e5, 7.5e5, 0]))
    assert (psi, shifted) == (pytest.approx(0.25 * np.log(3), rel=1e-4), True)
    assert not stability(np.array([5e5, 5e5]), np.array([4.8e5, 5.2e5]))[1]
    assert not stability(np.array([10.0, 10.0]), np.array([5.0, 15.0]))[1]


@pytest.mark.parametrize("size", [999, 30_000, 100_000])
def test_a_draw_is_even_and_the_same_in_parts_of_any_size(size):
    scores = np.arange(100_000.0)[:, None, None] * np.ones((2, 2))
    whole, parts = Draw(), Draw()
    whole.add(scores, scores[:, 0])
    for start in range(0, len(scores), size):
        parts.add(scores[start : start + size], scores[start : start + size, 0])
    places, drawn, context = parts.drawn()
    assert np.array_equal(places, whole.drawn()[0])
    assert np.array_equal(drawn[:, 0, 0], places)
    assert np.array_equal(context[:, 0], places)
    assert 3000 < len(places) < 4150
    for groups in (places // 25_000, places % 4):
        assert np.bincount(groups) == pytest.approx(len(places) / 4, rel=0.02)


def test_a_short_file_is_drawn_whole():
    draw = Draw()
    draw.add(np.zeros((4096, 3, 2)), np.zeros((4096, 0)))
    assert len(draw.drawn()[0]) == 4096


def test_hedging_averages_over_who_is_left_out():
    scores = np.random.default_rng(0).random((3, 4, 2))
    chances = np.array([[0, 0, 0, 1e-3], [1, 0.3, 0, 0], [0.5, 0, 0.25, 1]])

    def fuse(rows, left_out):
        return scores[rows][:, ~left_out].prod(axis=1)

    expected = np.zeros((3, 2))
    for row, out in product(range(3), map(np.array, product([False, True], repeat=4))):
        own = chances[row].round(2)
        expected[row] += np.where(out, own, 1 - own).prod() * fuse([row], out)[0]
    assert hedged(fuse, chances, 2) == pytest.approx(expected)
