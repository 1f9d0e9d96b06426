"""`read_predictions`: the reader, for Python."""

from collections.abc import Mapping, Sequence
from typing import Any

from fusewise.data._predictions import Predictions
from fusewise.data._scales import Scale
from fusewise.files.sources._inference import Truth
from fusewise.files.sources._options import Columns, ReadOptions, TaskName
from fusewise.files.sources._reading import FileSet, read_files
from fusewise.files.sources._schema import Schema
from fusewise.runtime._errors import InputError


def read_predictions(
    paths: Any,
    *,
    like: Any = None,
    labels: Any = None,
    return_labels: bool = False,
    id: str | None = None,
    target: str | None = None,
    positive: Any = None,
    scale: Scale | None = None,
    columns: Columns | None = None,
    ignore: Sequence[str] = (),
    allow_absent: bool = False,
    confidence: Sequence[str] = (),
    pair: Mapping[str, str] | Sequence[str] = (),
    sample_submission: Any = None,
    context: Sequence[str] = (),
    coarse: Mapping[str, Sequence[Any]] | None = None,
    task: TaskName | None = None,
    grades: Sequence[Any] = (),
) -> Any:
    """Read prediction files as the command does, joined by id, with ids and classes as text.

    Parameters
    ----------
    paths : path, pattern, data frame or several of them
        CSV, TSV, JSON Lines, Parquet, Excel, .npy or .npz. A source is a file or a column.
    like : Predictions or fitted combiner, optional
        Pair the files with these sources, as `--test` pairs with `--train`.
    labels : path or data frame, optional
        A file of true labels, if the prediction files have none.
    return_labels : bool, default=False
        Also return the true labels.
    id, target : str, optional
        The columns of ids and labels, unless named `id` or `*_id`, and `target` or `label`.
    positive : label, optional
        The class that a lone column scores.
    scale : {"logits", "ranks"}, optional
        Turn such scores into probabilities. Otherwise scores outside [0, 1] are kept, and refused
        by the combiners that need probabilities.
    columns : {"classes", "sources"}, optional
        What several columns of scores are, where their names and values leave that open.
        "sources" also admits scores on a scale of their own beside probabilities.
    ignore : sequence of str
        Columns to leave out.
    allow_absent : bool, default=False
        Read an empty cell, or an id missing from one file, as an absent source.
    confidence : sequence of str
        Columns that hold the confidence in the predicted label beside them.
    pair : dict, optional
        With `like`, the file, column or source here that goes with a source there.
    sample_submission : path, optional
        A file that gives the ids and the order of the rows.
    context : sequence of str
        Columns that say where each source is good. With `like`, its own are read.
    coarse : dict, optional
        Sets of classes by name, which a source may score in their place. Likewise.
    task, grades : optional
        As for `compare`, with files that have labels.

    Returns
    -------
    predictions : Predictions
    y : array
        Only with `return_labels`: text, amounts, or rows × labels of 0 and 1.
    """
    said = {name: value for name, value in locals().items() if name in vars(ReadOptions())}
    options = ReadOptions.of("read_predictions", said)
    is_labelled = return_labels or labels is not None
    if like is None and pair:
        raise InputError("pair= pairs the files with the sources of like=. Give that too.")
    if sample_submission is not None and is_labelled:
        raise InputError("sample_submission= is for files without labels. Leave it out.")
    if like is None:
        truth: Truth = "needed" if return_labels or not options.kind.has_rivals else "if given"
        found = read_files(paths, options, labels=labels, truth=truth, any_scale=True)
        if positive is None and not return_labels and _names_no_class(found):
            found.predictions.classes = None  # the labels given to fit will name them
        return (found.predictions, found.labels) if return_labels else found.predictions
    if is_labelled or positive is not None:
        raise InputError("like= is for files without labels. Leave out the label options.")
    trained = like if isinstance(like, Predictions) else getattr(like, "_fusion", None)
    if trained is None:
        raise InputError("like must be a Predictions or a fitted combiner.")
    predictions = read_files(paths, options, Schema.of(trained), any_scale=True).predictions
    if isinstance(like, Predictions) and like.classes is None:
        predictions.classes = None
    return predictions


def _names_no_class(found: FileSet) -> bool:
    finder, sources = found.schema.finder, found.schema.sources
    if not found.schema.options.kind.has_rivals or any(s.kind != "lone" for s in sources):
        return False
    if found.labels is None:
        return found.schema.scored == ("0", "1")
    return not any(finder.split(source.column or "")[1] for source in sources)
