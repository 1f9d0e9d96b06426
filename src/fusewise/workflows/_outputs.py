"""What every command does about its options and outputs before any work."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TextIO

from fusewise.core._fusion import Fusion
from fusewise.files.tables._paths import PathLike
from fusewise.runtime._atomic import atomic_write, is_stream
from fusewise.runtime._errors import quoted
from fusewise.runtime._printable import printable
from fusewise.runtime._reported import Reported


def beyond_range_lines(fusion: Fusion, counts: Iterable[int]) -> list[str]:
    return [
        f"{quoted([name])} lies beyond its training range in {count:,} row(s), and counts there "
        "as the nearest end of it."
        for name, count in zip(fusion.layout.sources, counts, strict=True)
        if count
    ]


def log_beside(*outputs: Path | None, json: bool = False) -> TextIO:
    """Where a command talks: on standard error, if a result may go to standard output."""
    is_taken = json or any(path and is_stream(path) for path in outputs)
    return sys.stderr if is_taken else sys.stdout


def line_printer(log: TextIO | None) -> Callable[..., None]:
    """A function that writes its lines to `log`, if there is one."""

    def say(*lines: str) -> None:
        if log is not None and lines:
            print(*map(printable, lines), sep="\n", file=log, flush=True)

    return say


def write_report(result: Reported, path: PathLike | None, say: Callable[..., None]) -> None:
    """The result's page, if --report asks for one."""
    if path:
        page = result.to_html()
        with atomic_write(path) as file:
            file.write(page.encode())
        say(f"Wrote the report to {path}.")


def under_prior(fusion: Fusion, prior: Any, say: Callable[..., None]) -> Fusion:
    """With the base rate of --prior, if that is given."""
    if prior is None:
        return fusion
    aim, fusion = fusion.aim, fusion.with_shares(prior, "--prior")
    rates = zip(fusion.task.names, fusion.base_rate, fusion.prior, strict=True)
    moves = [f"{quoted([name])} from {old:.3g} to {new:.3g}" for name, new, old in rates]
    say(f"The base rate moves: {', '.join(moves[:6])}.")
    if fusion.new_prior and fusion.new_prior.voided:
        say(f"The {fusion.new_prior.voided} held for the old base rate only, and is not used.")
    if aim is not None:
        say(f"The aim at {aim.metric} held for the old base rate only, and is not used.")
    return fusion
