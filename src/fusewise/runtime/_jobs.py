"""Independent tasks, run on this machine's cores or on a Dask cluster, and resumable."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from fusewise.runtime._cluster import run_on_cluster
from fusewise.runtime._errors import InputError
from fusewise.runtime._progress import progress
from fusewise.runtime._resume import ResumeFolder
from fusewise.runtime._threads import on_threads

Result = TypeVar("Result")


class JobOptions(TypedDict, total=False):
    """The options of `run_tasks` that callers pass along as `**jobs`."""

    n_jobs: int | None
    scheduler: str | None
    resume: str | Path | None


def run_tasks(
    function: Callable[..., Result],
    tasks: Iterable[tuple[Any, ...]],
    *,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    resume: str | Path | None = None,
    description: str = "Working",
    cells: int = 0,
) -> list[Result]:
    """Return `[function(*arguments) for arguments in tasks]`, wherever they run.

    A task must depend on its arguments alone and leave them unchanged: it may run twice, and an
    argument that is the same object in several tasks is hashed and sent to a cluster only once.
    With `resume`, each result is stored as it arrives, and stored results are not computed again.
    Tasks that are safe on threads give their size in `cells`; a single job then uses threads.
    """
    if n_jobs == 0:
        raise InputError("The number of jobs cannot be 0. Give 1 or more, or -1 for every core.")
    pending = dict(enumerate(tasks))
    total = len(pending)
    kept = None if resume is None else Path(os.path.expanduser(resume))  # noqa: PTH111
    folder = None if kept is None else ResumeFolder(kept, function, pending)
    results: dict[int, Result] = {} if folder is None else folder.load()
    pending = {index: arguments for index, arguments in pending.items() if index not in results}
    if pending:
        with progress(description, total) as advance:

            def keep(index: int, result: Result) -> None:
                if folder is not None:
                    folder.store(index, result)
                results[index] = result
                advance()

            advance(len(results))
            if cells and scheduler is None and effective_n_jobs(n_jobs) == 1:
                on_threads(cells, lambda index: keep(index, function(*pending[index])), pending)
            else:
                with closing(_finished(function, pending, n_jobs, scheduler)) as finished:
                    for each in finished:
                        keep(*each)
    return [results[index] for index in range(total)]


def _finished(
    function: Callable[..., Result],
    tasks: Mapping[int, tuple[Any, ...]],
    n_jobs: int | None,
    scheduler: str | None,
) -> Generator[tuple[int, Result], None, None]:
    if scheduler is not None:
        yield from run_on_cluster(function, tasks, scheduler)
        return
    try:
        parallel = Parallel(n_jobs=n_jobs, return_as="generator_unordered")
    except ValueError:  # the joblib backend that the caller chose cannot stream its results
        parallel = Parallel(n_jobs=n_jobs)
    yield from parallel(
        delayed(_numbered)(index, function, arguments) for index, arguments in tasks.items()
    )


def _numbered(
    index: int, function: Callable[..., Result], arguments: tuple[Any, ...]
) -> tuple[int, Result]:
    return index, function(*arguments)
