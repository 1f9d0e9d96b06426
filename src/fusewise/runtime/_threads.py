"""Threads for code that frees the GIL, and Ctrl-C for kernels, which Python cannot interrupt."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import numpy as np

from fusewise.runtime._arrays import Ints

Item = TypeVar("Item")
Result = TypeVar("Result")

N_THREADS = min(os.cpu_count() or 1, 4)
_BRIEF_CELLS = 100_000

_stop: ContextVar[Ints | None] = ContextVar("stop", default=None)  # set on our own threads
_limited: ContextVar[bool] = ContextVar("limited", default=False)


def on_threads(
    cells: int, function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """`function` of each item. Work on few `cells`, or within other such work, stays put."""
    if cells < _BRIEF_CELLS or _stop.get() is not None:
        return [function(item) for item in items]
    stop = np.zeros(1, np.int64)

    def work(item: Item) -> Result:
        _stop.set(stop)
        return function(item)

    pool = ThreadPoolExecutor(N_THREADS)
    try:
        futures = [pool.submit(copy_context().run, work, item) for item in items]
        while wait(futures, timeout=0.1).not_done:  # an endless wait is deaf on Windows
            pass
        return [future.result() for future in futures]
    finally:
        stop[0] = 1
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are too narrow to gain from BLAS's threads, which wait for a busy core."""
    from threadpoolctl import threadpool_limits

    # Only the outermost call sets the limit: it is slow, and unsafe beside another thread.
    with nullcontext() if _limited.get() else threadpool_limits(1, "blas"):
        token = _limited.set(True)
        try:
            yield
        finally:
            _limited.reset(token)


def interruptible(cells: int, kernel: Callable[..., Result], *arguments: Any) -> Result:
    """Call `kernel(*arguments, stop)`, and set `stop[0]` if the caller is interrupted."""

    def call(_: None) -> Result:
        stop = _stop.get()
        stop = np.zeros(1, np.int64) if stop is None else stop
        result = kernel(*arguments, stop)
        if stop[0]:
            raise CancelledError  # nobody waits for the result, and it may be half made
        return result

    return on_threads(cells, call, [None])[0]


def row_runs(n_rows: int, most: int) -> list[slice]:
    return [slice(start, start + most) for start in range(0, n_rows, most)]


def runs_in_cache(n_rows: int, cells_a_row: int, fewest: int = 64) -> list[slice]:
    """Runs of rows so short that what is made of them stays in the cache."""
    return row_runs(n_rows, max(_BRIEF_CELLS // max(cells_a_row, 1), fewest))


def cached_runs(rows: np.ndarray) -> list[slice]:
    """The same for work that makes about as many cells as `rows` holds."""
    return runs_in_cache(len(rows), rows[:1].size, fewest=256)
