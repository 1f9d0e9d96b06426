"""The forms in which users hold scores, each brought to rows × sources × classes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fusewise.data._alignment import aligned
from fusewise.data._keys import label_text, label_texts
from fusewise.data._names import as_labels, check_distinct
from fusewise.data._scales import Scale
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._errors import InputError, quoted

_FORMS = (
    "Give a dict from source name to its predict_proba output, an array of rows × sources × "
    "classes, or for two classes an array of rows × sources."
)


class Stacked(NamedTuple):
    """Scores, and whatever their form says about them. A lone score p is held as [1 - p, p]."""

    scores: Floats
    lone: Bools
    sources: list[str] | None = None
    classes: Labels | None = None
    known: Bools | None = None
    scales: tuple[Scale | None, ...] | None = None  # those that the scores were converted from
    numbered: Bools | None = None  # the sources that are frames with the columns 0, 1, 2, …
    counted: bool = False  # whether the sources are such columns of one frame


def stack(scores: Any) -> Stacked:
    if isinstance(scores, Stacked):  # from the reader, whose layout in memory is kept
        return scores
    if hasattr(scores, "toarray"):
        raise InputError(
            "The scores are sparse, so a gap could be a score of 0 or an absent source. Give a "
            "dense array, with NaN for absence; for class labels, fusewise.Votes(table)."
        )
    if isinstance(scores, Mapping):
        return _from_mapping(scores)
    if isinstance(scores, list | tuple) and any(_is_source(item) for item in scores[:1]):
        raise InputError(
            "The scores are a bare list of matrices or columns, which could be read by row or by "
            'source. Name the sources in a dict, {"forest": first, "svm": second}, or pass '
            "np.stack(the_list, axis=1)."
        )
    values = _numbers(scores, "The scores")
    if values.ndim == 3:
        return Stacked(values, np.zeros(values.shape[1], bool))
    if values.ndim != 2:
        raise InputError(f"The scores have shape {values.shape}. {_FORMS}")
    names = _column_names(scores)
    sources = None if names is None else [str(name) for name in names]
    lone, counted = np.ones(values.shape[1], bool), names is None and hasattr(scores, "columns")
    return Stacked(_both_classes(values), lone, sources, counted=counted)


def _is_source(item: Any) -> bool:
    return getattr(item, "ndim", 0) >= 2 or hasattr(item, "columns") or hasattr(item, "name")


def _from_mapping(scores: Mapping[Any, Any]) -> Stacked:
    if not scores:
        raise InputError(f"There are no sources. {_FORMS}")
    given = {str(name): _by_label(name, value) for name, value in scores.items()}
    check_distinct("source", map(str, scores))
    given = _in_one_order(given)
    blocks = {name: _numbers(value, f'The scores of "{name}"') for name, value in given.items()}
    columns = {name: _column_names(value) for name, value in given.items()}
    for name, block in blocks.items():
        if block.ndim not in (1, 2):
            raise InputError(f'The scores of "{name}" have shape {block.shape}. {_FORMS}')
    if len({len(block) for block in blocks.values()}) > 1:
        counts = ", ".join(f'"{name}" has {len(block):,}' for name, block in blocks.items())
        raise InputError(f"The sources differ in rows: {counts}. Give each the same rows.")
    lone = np.array([block.ndim == 1 or block.shape[1] == 1 for block in blocks.values()])
    for name, is_lone in zip(given, lone, strict=True):
        if is_lone:
            blocks[name], columns[name] = _both_classes(blocks[name].ravel()), None
    frames = {name: given[name] for name, is_lone in zip(given, lone, strict=True) if not is_lone}
    if _numbers_name_classes(frames, columns, blocks):
        columns |= {name: list(frames[name].columns) for name in frames if _is_frame(frames[name])}
        widest = max(blocks, key=lambda name: blocks[name].shape[1])
        columns[widest] = columns[widest] or list(range(blocks[widest].shape[1]))
    classes = _all_classes([names for names in columns.values() if names is not None])
    width = max(block.shape[1] for block in blocks.values()) if classes is None else len(classes)
    stacked = np.zeros((len(next(iter(blocks.values()))), len(blocks), width))
    known = np.zeros((len(blocks), width), bool)
    for source, (name, block) in enumerate(blocks.items()):
        places = _places(name, block.shape[1], columns[name], classes, width)
        stacked[:, source, places], known[source, places] = block, True
    numbered = [_is_frame(given[name]) and not columns[name] for name in given] & ~lone
    return Stacked(stacked, lone, list(given), classes, known, numbered=numbered)


def _by_label(name: Any, value: Any) -> Any:
    """A multilabel `predict_proba` may give a list with rows × (lacks, has) for each label."""
    if not (isinstance(value, list) and value and getattr(value[0], "ndim", 0) == 2):
        return value
    for label, proba in enumerate(value):
        if np.shape(proba) != (len(value[0]), 2):
            raise InputError(
                f'"{name}" gives the shape {np.shape(proba)} for label {label}, as a model does '
                "that saw only one value of it. Give rows × labels of each label's probability."
            )
    return np.column_stack([proba[:, 1] for proba in value])


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def _numbers_name_classes(
    sources: dict[str, Any], columns: dict[str, list[Any] | None], blocks: dict[str, Floats]
) -> bool:
    """Whether columns 0, 1, 2, … must be names, since the sources score different classes."""
    counting = [name for name, value in sources.items() if _is_frame(value) and not columns[name]]
    named = {key for names in columns.values() for key in label_texts(names or ())}
    if not counting or not all(key.isdigit() for key in named):
        return False
    widths = {block.shape[1] for block in blocks.values()}
    if len(widths) > 1 or len(named) > max(widths):
        return True
    # pandas gives unnamed columns a RangeIndex, so any other index was written out.
    are_written = all(type(sources[name].columns).__name__ != "RangeIndex" for name in counting)
    return are_written and not named <= set(label_texts(range(max(widths))))


def _places(
    source: str, count: int, names: list[Any] | None, classes: Labels | None, width: int
) -> list[int]:
    if names is not None and classes is not None:
        check_distinct(f'class of "{source}"', label_texts(names))
        keys = label_texts(classes)
        return [keys.index(key) for key in label_texts(names)]
    if count != width:
        raise InputError(
            f'"{source}" scores {count} classes where others score {width}, and does not say '
            "which. Give each source as a data frame whose columns are its class names."
        )
    return list(range(width))


def _all_classes(named: list[list[Any]]) -> Labels | None:
    by_key = {label_text(name): name for names in named for name in names}
    return np.sort(as_labels(list(by_key.values()))) if by_key else None


def _column_names(table: Any) -> list[Any] | None:
    """A frame's column names, unless they only count the columns as pandas does by default."""
    names = list(getattr(table, "columns", []))
    return None if names == list(range(len(names))) else names


def _in_one_order(given: dict[str, Any]) -> dict[str, Any]:
    """With the rows of each pandas source in the order of the first."""
    indexed = [name for name, value in given.items() if hasattr(value, "iloc")]
    if len(indexed) < 2:
        return given
    moved = aligned(**{f"scores[{name!r}]": given[name] for name in indexed})
    given = given | dict(zip(indexed[1:], moved, strict=True))
    first = given[indexed[0]].index
    for name in indexed[1:]:
        index = given[name].index
        if len(index) == len(first) and not index.equals(first):
            raise InputError(
                f"{quoted([indexed[0], name])} have different row indexes. Align them first, "
                "for example with .loc[first.index]."
            )
    return given


def _numbers(values: Any, subject: str) -> Floats:
    if hasattr(values, "iloc"):  # pandas' own missing value is no float
        values = values.to_numpy(na_value=np.nan) if values.isna().any(axis=None) else values
    if getattr(getattr(values, "dtype", None), "kind", "") == "c":
        raise InputError(f"Complex data not supported. {subject} must be real numbers.")
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        return np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{subject} hold a value that is not a number, or rows of unequal length ({error}). "
            "Leave out ids and labels, and use NaN for an absent source. If the sources give class "
            "labels, pass fusewise.Votes(table)."
        ) from None


def _both_classes(positive: Floats) -> Floats:
    both = np.empty((*positive.shape, 2))
    np.subtract(1.0, positive, out=both[..., 0])
    both[..., 1] = positive
    return both
