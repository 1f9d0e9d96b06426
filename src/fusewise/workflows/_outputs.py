"""What every command does about its options and outputs before any work."""

from collections.abc import Callable, Iterable
from typing import TextIO

from fusewise.core._fusion import Fusion
from fusewise.runtime._errors import quoted
from fusewise.runtime._printable import printable


def beyond_range_lines(fusion: Fusion, counts: Iterable[int]) -> list[str]:
    return [
        f"{quoted([name])} lies beyond its training range in {count:,} row(s), and counts there "
        "as the nearest end of it."
        for name, count in zip(fusion.layout.sources, counts, strict=True)
        if count
    ]


def teller(log: TextIO | None) -> Callable[..., None]:
    """A function that writes its lines to `log`, if there is one."""

    def say(*lines: str) -> None:
        if log is not None and lines:
            print(*map(printable, lines), sep="\n", file=log, flush=True)

    return say
