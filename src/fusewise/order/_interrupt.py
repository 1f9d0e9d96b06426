"""Ctrl-C for compiled code, which Python cannot interrupt by itself."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

_BRIEF_CELLS = 100_000


def interruptible(cells: int, kernel: Callable[..., Result], *arguments: Any) -> Result:
    """Call `kernel(*arguments, stop)`, and set `stop[0]` if the caller is interrupted.

    A job on few `cells` of data ends soon anyway, and is spared the thread.
    """
    stop = np.zeros(1, np.int64)
    if cells < _BRIEF_CELLS:
        return kernel(*arguments, stop)
    pool = ThreadPoolExecutor(1)
    try:
        future = pool.submit(kernel, *arguments, stop)
        while not wait([future], timeout=0.1).done:  # an endless wait is deaf on Windows
            pass
        return future.result()
    finally:
        stop[0] = 1
        pool.shutdown(wait=False)
