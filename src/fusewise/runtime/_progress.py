"""Progress of long work: reported from anywhere, shown only inside `show_progress`."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_SECONDS_BETWEEN_LINES = 3.0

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
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Report one piece of work; call the yielded `advance(steps=1)` as it goes.

    Only the outermost task is shown, so a fit inside a comparison stays quiet.
    """
    display = _display.get()
    if display is None:
        yield lambda steps=1: None
        return
    token = _display.set(None)
    try:
        shown = _bar if display.console.is_interactive else _lines
        with shown(display, description, total) as advance:
            yield advance
    finally:
        _display.reset(token)


@contextmanager
def _bar(display: Progress, description: str, total: int | None) -> Iterator[Callable[..., None]]:
    bar = display.add_task(description, total=total)
    try:
        with display:
            yield lambda steps=1: display.advance(bar, steps)
    finally:
        display.remove_task(bar)


@contextmanager
def _lines(display: Progress, description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """A log file gets an occasional plain line in place of a bar."""
    done, last_line, lock = 0, time.monotonic(), threading.Lock()

    def advance(steps: int = 1) -> None:
        nonlocal done, last_line
        with lock:
            done += steps
            if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                count = f"{done:,} of {total:,}" if total else f"{done:,}"
                display.console.out(f"{description}: {count}", highlight=False)

    yield advance
