"""Reading prediction files whole: `read_predictions`, and all the input of a blend."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusewise.data._coarse import all_sets
from fusewise.data._predictions import Predictions
from fusewise.files.sources._classes import ClassFinder
from fusewise.files.sources._filesets import FileSet, read_alone, read_following
from fusewise.files.sources._matching import bare_format, training_format, with_classes
from fusewise.files.sources._options import EXTRAS, Columns, ReadOptions, Scale, Task
from fusewise.files.tables._paths import PathLike, expand
from fusewise.runtime._errors import FusewiseWarning, InputError, quoted


def read_blend_input(
    train: Sequence[PathLike],
    labels: PathLike | None,
    test: Sequence[PathLike],
    options: ReadOptions,
) -> tuple[FileSet | None, FileSet | None]:
    """The training rows with their labels, and the test rows with their sources paired."""
    if not test and (options.pair or options.sample_submission):
        option = "--pair" if options.pair else "--sample-submission"
        raise InputError(f"{option} goes with test files: --test pred_*.csv.")
    if not train:
        needless = [f"--{role}" for role in (*EXTRAS, "pair", "by") if getattr(options, role)]
        needless += [f"The task {options.task}"] * options.has_target
        if labels is not None or needless or not test:
            need = f"{[*needless, '--labels'][0]} goes with" if test else "There is no input. Give"
            raise InputError(f"{need} training files: --train oof_*.csv.")
        return None, read_alone("Test files", expand(test), None, options, labelled=False)
    training = replace(options, sample_submission=None)
    first = read_alone("Training files", expand(train), labels, training, labelled=True)
    if not test:
        return first, None
    second = read_following(expand(test), first.format, options)
    for name, was, now in zip(
        first.predictions.sources, first.n_files, second.n_files, strict=True
    ):
        if was > now > 1:
            warnings.warn(
                f"The source {quoted([name])} has {was} training files but {now} test files. "
                "Check that no fold is missing.",
                FusewiseWarning,
                stacklevel=2,
            )
    return first, second


def read_predictions(
    paths: PathLike | Iterable[PathLike],
    *,
    like: Any = None,
    labels: PathLike | None = None,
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
    sample_submission: PathLike | None = None,
    context: Sequence[str] = (),
    coarse: Mapping[str, Sequence[Any]] | None = None,
    task: Task | None = None,
    grades: Sequence[Any] = (),
) -> Any:
    """Read prediction files as the command does, joined by id, with ids and classes as text.

    Parameters
    ----------
    paths : path, pattern or several of them
        CSV, TSV, JSON Lines, Parquet, Excel, .npy or .npz. A source is a file or a column.
    like : Predictions or fitted combiner, optional
        Pair the files with these sources, as `--test` pairs with `--train`.
    labels : path, optional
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
    lists: dict[str, Any] = {"ignore": ignore, "confidence": confidence, "pair": pair}
    lists |= {"context": context, "coarse": coarse, "task": task, "grades": list(map(str, grades))}
    options = ReadOptions(
        id=id,
        target=target,
        positive=None if positive is None else str(positive),
        scale=scale,
        columns=columns,
        allow_absent=allow_absent,
        any_scale=True,
        sample_submission=sample_submission,
        **lists,
    )
    if like is None and pair:
        raise InputError("pair= pairs the files with the sources of like=. Give that too.")
    if sample_submission is not None and (return_labels or labels is not None):
        raise InputError("sample_submission= is for files without labels. Leave it out.")
    if like is not None:
        if return_labels or labels is not None or positive is not None:
            raise InputError("like= is for files without labels. Leave out the label options.")
        return _read_like(paths, like, options)
    labelled = return_labels or options.has_target
    found = read_alone("", expand(paths), labels, options, True if labelled else None)
    only_lone = not options.has_target and all(s.kind == "lone" for s in found.format.sources)
    if only_lone and positive is None and not return_labels and not _names_a_class(found):
        found.predictions.classes = None  # the labels given to fit will name them
    return (found.predictions, found.labels) if return_labels else found.predictions


def _names_a_class(found: FileSet) -> bool:
    finder = ClassFinder(found.format.classes)
    columns = [source.column or "" for source in found.format.sources]
    if found.labels is None:
        return found.format.classes != ("0", "1")
    return any(finder.split(column) for column in columns)


def _read_like(
    paths: PathLike | Iterable[PathLike], like: Any, options: ReadOptions
) -> Predictions:
    if isinstance(like, Predictions):
        classes = np.arange(like.shape[2]) if like.classes is None else like.classes
        training, own = bare_format(like.sources, classes, 1, like._named), like.classes
        context = {name: cells.dtype.kind == "f" for name, cells in (like.context or {}).items()}
        training = replace(training, context=context, coarse=all_sets(like._coarse))
    elif fusion := getattr(like, "_fusion", None):
        training, own = training_format(fusion.task, fusion.reading), fusion.layout.classes
    else:
        raise InputError("like must be a Predictions or a fitted combiner.")
    return with_classes(read_following(expand(paths), training, options).predictions, own)
