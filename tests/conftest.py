import os
from pathlib import Path

import pytest
from hypothesis import settings

# Tests run side by side, and small problems only lose by more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout, which is not distributed."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real data sets beside the checkout")
    return SHARED


@pytest.fixture
def registry():
    """Forget, after a test, the rules and metrics that it registered."""
    from fusewise.core._table import KINDS, METHODS
    from fusewise.scoring._metrics import METRICS

    methods, metrics = set(METHODS), set(METRICS)
    yield
    kinds = {name for name, kind in KINDS.items() if kind.__module__.startswith("fusewise.")}
    for table, kept in ((METHODS, methods), (METRICS, metrics), (KINDS, kinds)):
        for name in table.keys() - kept:
            del table[name]
