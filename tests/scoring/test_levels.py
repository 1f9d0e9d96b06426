"""The quick count of equal weights, beside the plain one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fusewise.scoring._rows import level_weights, score_levels


@pytest.mark.parametrize("seed", range(20))
def test_equal_weights_are_counted_as_any_others(seed):
    rng = np.random.default_rng(seed)
    values = [-0.0, 0.0, 5e-324, 1.0, 1e300, *rng.random(8), *([-2.0] if seed % 2 else [])]
    score = rng.choice(values, rng.integers(1, 60))
    rows = rng.random(len(score)) < 0.4, score, np.full(len(score), 0.3)
    assert_allclose(level_weights(*rows), score_levels(*rows)[1:], atol=1e-12)
