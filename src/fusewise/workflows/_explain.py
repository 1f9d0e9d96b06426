"""What `fusewise explain` says of one row."""

from collections.abc import Iterable

from fusewise.files.model._opening import open_model
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._stream import Stream
from fusewise.files.tables._paths import PathLike, expand
from fusewise.files.votes._votes import read_new_votes, reads_votes
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import printable


def explain_row(
    model: PathLike, files: Iterable[PathLike], row: str, options: ReadOptions
) -> list[str]:
    fusion = open_model(model)[0]
    if reads_votes(fusion):
        votes, _, _, account = read_new_votes(fusion, expand(files))
        if row not in votes.ids:
            raise InputError(f"No item has the id {quoted([row])}. Ids are {quoted(votes.ids, 3)}.")
        answer = fusion.answer(votes.take(votes.ids == row))
        return [printable(account), "", str(answer.explanation())]
    stream = Stream(files, Schema.of(fusion), options)
    found = stream.find(row)
    return [*stream.lines, "", str(fusion.answer(found).explanation())]
