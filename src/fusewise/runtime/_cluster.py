"""Tasks on a Dask cluster. Results come back to the caller, so no shared disk is needed."""

import warnings
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import CancelledError
from typing import Any

import sklearn

from fusewise.runtime._errors import InputError, say

_SECONDS_TO_CONNECT = 5
_AGAIN = "With --resume, finished work is kept for the next run."


class _Sealed:
    """Hides a value from Dask, which would look inside containers and read tuples as tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def run_on_cluster(
    function: Callable[..., Any], tasks: Mapping[int, tuple[Any, ...]], scheduler: str
) -> Generator[tuple[int, Any], None, None]:
    """Yield each task's number and result as it finishes."""
    with _connect(scheduler) as client:
        from distributed import KilledWorker, as_completed

        numbers = _submit(client, function, tasks)
        try:
            for future in as_completed(list(numbers), loop=client.loop):
                yield numbers.pop(future), future.result()
                future.release()
        except KilledWorker as error:
            raise InputError(
                f"Every worker of {scheduler} that tried one of the tasks died, most likely for "
                f"lack of memory. Give the workers more memory or fewer threads. {_AGAIN}"
            ) from error
        except CancelledError as error:
            raise InputError(
                f"The Dask scheduler at {scheduler} went away or cancelled the work. "
                f"Start it again and repeat the command. {_AGAIN}"
            ) from error


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask. Install it with: pip install "fusewise[dask]"'
        ) from error
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError as error:
        raise InputError(
            f"No Dask scheduler answered at {scheduler} within {_SECONDS_TO_CONNECT} seconds. "
            "Check the address that `dask scheduler` printed, or use --jobs to run on this machine."
        ) from error
    except ValueError as error:
        raise InputError(
            f"{scheduler!r} is not a Dask scheduler's address ({error}). "
            "Give it as tcp://HOST:PORT."
        ) from error
    if not client.nthreads():
        say(
            f"The Dask scheduler at {scheduler} has no workers, so the work waits for one. "
            f"Start one with: dask worker {scheduler}"
        )
    return client


def _submit(
    client: Any, function: Callable[..., Any], tasks: Mapping[int, tuple[Any, ...]]
) -> dict[Any, int]:
    """Submit every task, sending an argument that several of them share only once.

    Shared data travel as tasks of their own. Scattered data, which joblib's Dask backend uses,
    would die with the worker that holds them, whereas the scheduler can run a task again.
    """
    uses = Counter(id(argument) for arguments in tasks.values() for argument in arguments)
    sent: dict[int, Any] = {}

    def send(argument: Any) -> Any:
        if uses[id(argument)] == 1 or isinstance(argument, int | float | str | None):
            return _Sealed(argument)
        if id(argument) not in sent:
            sent[id(argument)] = client.submit(_hold, _Sealed(argument), pure=False)
        return sent[id(argument)]

    work = _Sealed((function, sklearn.get_config()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return {
            client.submit(_call, work, *map(send, arguments), pure=False): index
            for index, arguments in tasks.items()
        }


def _hold(sealed: _Sealed) -> _Sealed:
    return sealed


def _call(work: _Sealed, *arguments: _Sealed) -> Any:
    function, settings = work.value
    with sklearn.config_context(**settings):
        return function(*(argument.value for argument in arguments))
