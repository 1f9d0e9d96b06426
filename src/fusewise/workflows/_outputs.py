"""What every command does about its options and outputs before any work."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TextIO

from fusewise.core._abilities import Ranged
from fusewise.core._fusion import Fusion
from fusewise.files.sources._options import ReadOptions
from fusewise.files.tables._paths import PathLike
from fusewise.files.tables._writing import check_outputs
from fusewise.runtime._errors import quoted
from fusewise.runtime._printable import printable


def prepare_outputs(outputs: Sequence[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    check_outputs(outputs, inputs)


def read_options(function: str, given: Mapping[str, Any], known: Collection[str]) -> ReadOptions:
    """From the further keywords of a workflow."""
    if unknown := [name for name in given if name not in known]:
        raise TypeError(
            f"{function}() has no option {quoted(unknown)}. Those for reading files are "
            f"{quoted(known, 30)}."
        )
    positive = {} if given.get("positive") is None else {"positive": str(given["positive"])}
    return ReadOptions(**{**given, **positive})


def beyond_range_lines(fusion: Fusion, counts: Iterable[int]) -> list[str]:
    far, outcome = "", "counts there as the nearest end of it"
    if fusion.able(Ranged) is None:
        far, outcome = "far ", "takes the result with it. Check those rows"
    return [
        f"{quoted([name])} lies {far}beyond its training range in {count:,} row(s), and {outcome}."
        for name, count in zip(fusion.layout.sources, counts, strict=True)
        if count
    ]


def teller(log: TextIO | None) -> Callable[..., None]:
    """A function that writes its lines to `log`, if there is one."""

    def say(*lines: str) -> None:
        if log is not None and lines:
            print(*map(printable, lines), sep="\n", file=log, flush=True)

    return say
