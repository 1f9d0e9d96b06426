import numpy as np
import pytest

from fusewise.order._boundary import squash
from fusewise.order._rising import rising_exp, rising_log, rising_shares


def neighbours(centres):
    """Each centre with the 50 floats on either side, in rising order."""
    return np.sort((centres.view(np.int64)[:, None] + np.arange(-50, 51)).view(float).ravel())


def test_log_is_close_and_never_falls():
    x = neighbours(np.append(2.0 ** np.arange(-20, 3), np.random.default_rng(0).random(500)))
    assert np.abs(rising_log(x) - np.log(x)).max() < 1e-9
    assert (np.diff(rising_log(x)) >= 0).all()


def test_exp_is_close_and_never_falls():
    steps = np.log(2) * np.arange(1, 40)
    x = neighbours(np.r_[steps, -steps, 1e-300, -1e-300, np.random.default_rng(0).normal(size=500)])
    assert np.abs(rising_exp(x) / np.exp(x) - 1).max() < 1e-9
    assert (np.diff(rising_exp(x)) >= 0).all()


def test_a_share_never_falls_when_its_support_rises():
    support = np.random.default_rng(0).random((5, 20_000))
    before = rising_shares(support)
    assert np.abs(before - support / support.sum(axis=0)).max() < 1e-15
    support[2] = np.nextafter(support[2], 2)
    assert (rising_shares(support)[2] >= before[2]).all()


def test_squashing_passes_a_half_where_the_margin_passes_zero():
    squashed = squash(np.array([-1e308, -1, -5e-324, 0, 5e-324, 1, 1e308]))
    assert squashed == pytest.approx([0, 0.25, 0.5, 0.5, 0.5, 0.75, 1])
    assert (squashed > 0.5).tolist() == [False] * 4 + [True] * 3
