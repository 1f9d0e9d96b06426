"""Progress of long work: reported from anywhere, shown only inside `show_progress`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_SECONDS_TO_FIRST_LINE, _SECONDS_BETWEEN_LINES = 1.0, 3.0

_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of long fits on standard error while the block runs."""
    display = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    token, over = _display.set(display), threading.Event()
    if not display.console.is_interactive:
        threading.Thread(target=_write_lines, args=(display, over), daemon=True).start()
    try:
        yield
    finally:
        over.set()
        _display.reset(token)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Report one piece of work; call the yielded `advance(steps=1)` as it goes.

    Only the outermost one is shown, so a fit inside a comparison stays quiet.
    """
    display = _display.get()
    if display is None:
        yield lambda steps=1: None
        return
    token, bar = _display.set(None), display.add_task(description, total=total)
    try:
        with display if display.console.is_interactive else nullcontext():
            yield lambda steps=1: display.advance(bar, steps)
    finally:
        display.remove_task(bar)
        _display.reset(token)


def _write_lines(display: Progress, over: threading.Event) -> None:
    """A log file gets an occasional plain line in place of a bar, however long a step takes."""
    pause = _SECONDS_TO_FIRST_LINE
    while not over.wait(pause):
        pause = 0.1
        for running in display.tasks[:1]:
            done, total = f"{running.completed:,.0f}", running.total
            count = (
                f": {done} of {total:,.0f}" if total else f": {done}" if running.completed else "…"
            )
            display.console.out(running.description + count, highlight=False)
            pause = _SECONDS_BETWEEN_LINES
