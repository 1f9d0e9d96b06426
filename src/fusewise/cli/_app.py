"""The `fusewise` command: its subcommands, and errors turned into messages and exit codes."""

import atexit
import gc
import io
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from threading import current_thread, main_thread
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from fusewise import __version__
from fusewise.runtime._errors import InputError
from fusewise.runtime._invocation import invoked_with
from fusewise.runtime._printable import printable
from fusewise.runtime._progress import show_progress

COMMANDS = (
    "demo",
    "blend",
    "apply",
    "check",
    "watch",
    "cascade",
    "explain",
    "export",
    "estimate",
    "consensus",
    "predict-oof",
    "benchmark",
    "reproduce",
    "methods",
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit code: 1 for a faulty source, 2 for bad input."""
    if arguments is None:  # the process is ours
        # Collecting among the libraries' many lasting objects is a third of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a code page may lack users' letters
    try:
        given = [*map(_at_home, sys.argv[1:] if arguments is None else arguments)]
        with _plain_warnings(), _stopping_cleanly(), show_progress(), invoked_with(given):
            return _app()(given) or 0
    except (InputError, CycloptsError) as error:
        _say("Error", error)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        return 141
    except OSError as error:
        _say("Error", f"{error.filename}: {error.strerror}." if error.filename else error)
        return 2
    except MemoryError:
        _say("Error", "Out of memory. Use fewer rows or sources, or a larger machine.")
        return 2
    except KeyboardInterrupt:
        _say("Interrupted", "no file was left half written.")
        if arguments is None:  # Python would wait for threads whose results nobody wants
            for worker in multiprocessing.active_children():
                worker.terminate()
            sys.stdout.flush()
            os._exit(130)
        return 130


def _app() -> App:
    app = App(
        name="fusewise",
        help="Fuse several classifiers' predictions, and learn whether that helped.",
        version=__version__,
        default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
        help_format="markdown",
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for place, name in enumerate(COMMANDS):
        function = name.replace("-", "_")
        command = getattr(import_module(f"fusewise.cli._{function}"), function)
        app.command(command, name=name, sort_key=place)
    return app


def _at_home(argument: str) -> str:
    """Expand ~ as a shell does; those of Windows do not, and none does after --output=."""
    start = argument.find("=") + 1 if argument.startswith("--") else 0
    return argument[:start] + os.path.expanduser(argument[start:])  # noqa: PTH111


def _say(kind: str, message: object) -> None:
    print(f"{kind}:", "\n".join(map(printable, str(message).split("\n"))), file=sys.stderr)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each warning once, without the place in the code that it came from."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            _say("Warning", message)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Treat a polite kill as Ctrl-C, so that temporary files are removed."""
    if current_thread() is not main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
