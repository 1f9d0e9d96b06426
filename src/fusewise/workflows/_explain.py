"""What `fusewise explain` says of one row."""

from collections.abc import Iterable

from fusewise.files.model._opening import open_model
from fusewise.files.sources._matching import training_format, with_classes
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._streaming import Stream
from fusewise.files.tables._paths import PathLike
from fusewise.runtime._printable import printable


def explain_row(
    model: PathLike, files: Iterable[PathLike], row: str, options: ReadOptions
) -> list[str]:
    fusion = open_model(model)[0]
    stream = Stream(files, training_format(fusion.layout, fusion.reading), options)
    found = with_classes(stream.find(row), fusion.layout.classes)
    scores, context = fusion.scores(fusion.arranged(found)), fusion.context(found)
    lines = [*stream.lines, "", str(fusion.explanation(scores, found.ids, context))]
    proba, decided = fusion.answers(scores, context)
    if decided[0] != proba[0].argmax():
        label = fusion.layout.classes[decided[0]]
        lines += ["", printable(f'Under its tuned threshold the model decides on "{label}".')]
    return lines
