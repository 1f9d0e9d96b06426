"""`fusewise explain`: why a saved model answers as it does for one row."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fusewise.cli._reading import Reading
from fusewise.runtime._printable import printable


def explain(
    model: Path,
    files: list[Path],
    /,
    *,
    row: Annotated[str, Parameter(allow_leading_hyphen=True)],
    reading: Reading | None = None,
) -> None:
    """Give the reasons for one row's result.

    Parameters
    ----------
    model
        A model file from `blend --save`.
    files
        The model's sources: a file for each, or one wide file.
    row
        The row's id or, in files without ids, its number from 1.
    """
    from fusewise.files._model import restore_combiner
    from fusewise.files._model_file import open_model
    from fusewise.files.sources._matching import with_classes
    from fusewise.files.sources._streaming import Stream

    combiner, training = open_model(model, restore_combiner)
    stream = Stream(files, training, (reading or Reading()).options())
    scores = with_classes(stream.find(row), combiner.classes_)
    print(*stream.lines, "", combiner.explain(scores), sep="\n")
    decided = combiner.decide(scores)[0]
    if decided != combiner.predict(scores)[0]:
        print(printable(f'\nUnder its tuned threshold the model decides on "{decided}".'))
