"""`Predictions`: several sources' scores for the same rows, with their names."""

import copy
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from fusewise.data._alignment import aligned, row_index
from fusewise.data._coarse import Sets, all_sets, checked_sets, spread_sets
from fusewise.data._context import Context, as_context
from fusewise.data._forms import Stacked, stack
from fusewise.data._keys import Lookup, label_texts
from fusewise.data._names import as_labels, check_distinct
from fusewise.data._scales import SCALES, Scale, SourceScale, from_logits, from_ranks, is_within
from fusewise.data.votes._votes import Votes
from fusewise.runtime._arrays import Bools, Floats, Labels
from fusewise.runtime._errors import InputError, check_choice, quoted
from fusewise.runtime._public import public


@public()
class Predictions:
    """Several sources' scores for the same rows.

    Parameters
    ----------
    scores : dict, array or data frame
        A dict from source name to its `predict_proba` output (a data frame's columns name its
        classes), an array of rows × sources × classes, or for two classes rows × sources of the
        positive class's score. NaN marks a source that is absent from a row.
    ids : sequence, optional
        A distinct id for each row.
    sources, classes : sequence, optional
        Names, where `scores` has none. A lone column scores the second of two `classes`.
    known : dict or boolean array of sources × classes, optional
        The classes that each source knows. By default it knows all that it has a column for.
    scale : {"probabilities", "logits", "ranks"} or dict, optional
        What the scores are: of all sources, or by source name. Logits, and ranks among these rows,
        are turned into probabilities. Other scales of two classes are learned in `fit`.
    context : data frame, dict of columns or array, optional
        Numbers or categories for each row, such as a site, that say where each source is good.
    coarse : dict, optional
        Sets of classes by name, as {"vehicle": ["car", "truck"]}. A source may have a column of
        that name in place of theirs; `scores` holds its value spread evenly over them.

    Attributes
    ----------
    scores : float array of rows × sources × classes
    ids, classes : array or None
    sources : tuple of str
    known : boolean array of sources × classes
    scale : dict
        The declared scales, by source.
    context : dict of arrays or None
    """

    sources: tuple[str, ...]
    context: Context | None = None
    _coarse: Mapping[str, Sets] = MappingProxyType({})  # the sets that each source scores
    _named: bool  # whether the user named the sources
    _counted: bool = False  # whether the sources are a frame's columns 0, 1, 2, …
    _lone: Bools  # the sources that were given as one column
    _scales: tuple[Scale | None, ...] = ()  # as declared; empty if none was
    _numbered: Bools | None = None  # the frames whose columns are 0, 1, 2, …
    _positive: int = 1  # of two classes, the one that a lone column scored
    _index: Labels | None = None  # that the scores came with
    _repairs: object = None  # those that were made to these scores, and are not to be made twice

    def __init__(
        self,
        scores: Any,
        *,
        ids: Any = None,
        sources: Sequence[str] | None = None,
        classes: Any = None,
        known: Any = None,
        scale: Scale | Mapping[str, Scale] | None = None,
        context: Any = None,
        coarse: Mapping[Any, Sequence[Any]] | None = None,
    ) -> None:
        (ids,) = aligned(scores=scores, ids=ids)
        named_by = ids if row_index(scores) is None else scores
        if isinstance(scores, Predictions):
            context = scores.context if context is None else context
            ids = scores.ids if ids is None else ids
            names = list(scores.sources) if scores._named else None
            form = Stacked(
                scores.scores,
                scores._lone,
                names,
                scores.classes,
                scores.known,
                scores._scales,
                scores._numbered,
                scores._counted,
            )
        elif isinstance(scores, Votes):
            ids, lone = scores.ids if ids is None else ids, np.zeros(len(scores.sources), bool)
            form = Stacked(scores._one_hot(), lone, list(scores.sources), scores.classes)
        else:
            form = stack(scores)
        n_rows, n_sources, n_classes = form.scores.shape
        if n_sources == 0 or n_classes < 2:
            raise InputError(
                f"The scores have {n_sources} sources and {n_classes} classes. Give at least one "
                "source and two classes; lone scores of the positive class go in rows × sources."
            )
        self.scores: Floats = form.scores
        self._lone, self._numbered = form.lone, form.numbered if classes is None else None
        self.ids: Labels | None = None if ids is None else _checked_ids(ids, n_rows)
        self._index = row_index(named_by)
        self._counted = form.counted and sources is None
        (context,) = aligned(scores=self, context=context)
        self.context = as_context(context, n_rows)
        names = _names("source", sources, form.sources, n_sources)
        self._named = names is not None
        self.sources = tuple(map(str, names or (f"source {k + 1}" for k in range(n_sources))))
        names = _names("class", classes, form.classes, n_classes)
        self.classes: Labels | None = None if names is None else as_labels(names)
        self.known: Bools = self._knowledge(known)
        if form.known is not None:
            self.known = self.known & form.known
        self._scales = form.scales or ()
        if scale is not None:
            self._convert(scale)
        self._settle_gaps()
        if isinstance(scores, Predictions) and scores._coarse:
            sets = [scores._coarse.get(name, {}) for name in scores.sources]
            self._coarse = dict(zip(self.sources, sets, strict=True))
        if coarse is not None:
            self._spread(checked_sets(coarse))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.scores, dtype, copy=copy)

    @property
    def scale(self) -> dict[str, Scale]:
        """The scale that each source was declared on."""
        return {
            name: scale for name, scale in zip(self.sources, self._scales, strict=False) if scale
        }

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def shape(self) -> tuple[int, ...]:
        """Rows, sources and classes."""
        return self.scores.shape

    def __getitem__(self, rows: Any) -> Self:
        # scikit-learn's splitters index rows as X[rows, ...].
        return self.take(rows[0] if isinstance(rows, tuple) and rows[1:] == (...,) else rows)

    def take(self, rows: Any) -> Self:
        """The same sources on some rows, given as positions, a slice or a mask."""
        rows = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        part = copy.copy(self)
        part.scores = self.scores[rows]
        part.ids = None if self.ids is None else self.ids[rows]
        if self.context:
            part.context = {name: column[rows] for name, column in self.context.items()}
        part._index = None if self._index is None else self._index[rows]
        return part

    def select(self, sources: Sequence[str]) -> Self:
        """The named sources on every row."""
        missing = [name for name in sources if name not in self.sources]
        if missing:
            raise InputError(f"No source is named {quoted(missing)}. Use {quoted(self.sources)}.")
        check_distinct("source", sources)
        places = [self.sources.index(name) for name in sources]
        part = copy.copy(self)
        part.scores, part.sources = self.scores.take(places, axis=1), tuple(sources)
        part.known, part._lone = self.known[places], self._lone[places]
        part._numbered = None if self._numbered is None else self._numbered[places]
        part._scales, part._counted = tuple(map(self.scale.get, sources)), False
        return part

    def __repr__(self) -> str:
        classes = self.shape[2] if self.classes is None else quoted(self.classes)
        return f"Predictions({len(self):,} rows; sources {quoted(self.sources)}; classes {classes})"

    def _place(self, row: int, source: int) -> str:
        """A cell's place, in words for a message."""
        where = f"row {row + 1:,}" if self.ids is None else f"id {quoted([self.ids[row]])}"
        return f"{quoted([self.sources[source]])} at {where}"

    def _knowledge(self, known: Any) -> Bools:
        table = np.ones(self.shape[1:], bool)
        if isinstance(known, Mapping):
            names = range(self.shape[2]) if self.classes is None else self.classes
            lookup = Lookup(names)
            for source, classes in known.items():
                places = [lookup.place(name) for name in classes]
                if str(source) not in self.sources or -1 in places:
                    raise InputError(
                        f'known gives "{source}" the classes {quoted(classes)}. Use the sources '
                        f"{quoted(self.sources)} and the classes {quoted(names)}."
                    )
                table[self.sources.index(str(source))] = np.isin(range(len(names)), places)
        elif known is not None:
            if not _is_mask(known, table.shape):
                raise InputError(
                    f"known must be booleans of shape {table.shape}, sources × classes, or a dict "
                    "from source name to the classes that it knows."
                )
            table = np.array(known, dtype=bool)
        if not table.any(axis=1).all():
            name = self.sources[int(table.any(axis=1).argmin())]
            raise InputError(f'"{name}" knows no class. Leave it out, or correct known.')
        return table

    def _convert(self, scale: Any) -> None:
        """Turn the declared scales into probabilities."""
        by_name = scale if isinstance(scale, Mapping) else dict.fromkeys(self.sources, scale)
        declared, self.scores = self.scale, self.scores.copy()
        for name, said in by_name.items():
            check_choice("scale", said, SCALES)
            check_choice("source in scale,", str(name), self.sources)
            source = self.sources.index(str(name))
            if str(name) in declared and said not in ("probabilities", declared[str(name)]):
                raise InputError(
                    f'"{name}" was given as {declared[str(name)]}, not {said}. Leave scale out.'
                )
            if str(name) not in declared:
                self._convert_source(source, said)
                declared[str(name)] = said
        self._scales = tuple(map(declared.get, self.sources))

    def _as_trained(self, scales: Sequence[SourceScale], are_rivals: bool) -> Self:
        """With the sources that declare no scale converted from their `scales` in training."""
        converted, declared = copy.copy(self), self.scale
        for source, (name, trained) in enumerate(zip(self.sources, scales, strict=True)):
            if trained == "own" and name in declared:
                raise InputError(
                    f'"{name}" is given as {declared[name]}, but the fit took it on a scale of its '
                    "own. Give it as in training, without a scale."
                )
            if name in declared or trained not in ("logits", "ranks"):
                continue
            self._check_bare(source, trained)
            if converted.scores is self.scores:
                converted.scores = self.scores.copy()
            if are_rivals:
                converted._convert_source(source, trained)
            else:
                each = from_logits(self.scores[:, source].reshape(-1, 1))
                converted.scores[:, source] = each.reshape(len(self), self.shape[2])
            declared[name] = "probabilities"  # which they now are
        converted._scales = tuple(map(declared.get, self.sources))
        return converted

    def _check_bare(self, source: int, trained: Scale) -> None:
        """Refuse scores that name no scale, and are plainly not on that of training."""
        values = self.scores[:, source, [1] if self._lone[source] else self.known[source]]
        if trained == "ranks":
            is_wrong = from_ranks(values) is None
        else:
            sums_to_one = np.abs(values.sum(axis=1) - 1) < 1e-4
            is_wrong = bool(values.shape[1] > 1 and sums_to_one.any() and is_within(values))
        if is_wrong:
            raise InputError(
                f'"{self.sources[source]}" gave {trained} in training, but these scores are none. '
                f'Give {trained}, or say Predictions(scores, scale="probabilities").'
            )

    def _convert_source(self, source: int, scale: Scale) -> None:
        scores, is_lone = self.scores[:, source], self._lone[source]
        columns = [1] if is_lone else self.known[source]
        values: Any = scores[:, columns]
        if scale != "probabilities":
            values = from_logits(values) if scale == "logits" else from_ranks(values)
        if values is None or not is_within(values):
            what = "ranks among these rows" if values is None else "probabilities, within [0, 1]"
            raise InputError(
                f'The scores of "{self.sources[source]}" are not {what}. Leave its scale out: '
                "with labels of two classes, fit learns any scale."
            )
        scores[:, columns] = values
        if is_lone:
            scores[:, 0] = 1 - scores[:, 1]

    def _spread(self, sets: Sets) -> None:
        """Share each coarse column among its classes."""
        if new := {k: v for k, v in sets.items() if all_sets(self._coarse).get(k) != v}:
            found = spread_sets(self.scores, self.known, self.classes, self.sources, new)
            self.scores, self.known, self.classes = found[0], found[1], as_labels(found[2])
            self._coarse = {
                k: {**self._coarse.get(k, {}), **found[3].get(k, {})} for k in self.sources
            }
            self._lone, self._numbered = np.zeros(len(self.sources), bool), None

    def _settle_gaps(self) -> None:
        """Leave each source either wholly NaN in a row, or 0 at the classes it does not know."""
        finite = np.isfinite(self.scores)
        if finite.all() and self.known.all():
            return
        if np.isinf(self.scores).any():
            row, source, _ = np.argwhere(np.isinf(self.scores))[0]
            raise InputError(
                f"The score of {self._place(row, source)} is infinite. Clip it, or use NaN for an "
                "absent source."
            )
        if self.known.all() and all(
            np.array_equal(finite[:, :, 0], finite[:, :, code]) for code in range(1, self.shape[2])
        ):
            return  # the usual case, and far quicker to see than the rest
        present = np.asarray((finite & self.known).any(axis=2))
        # A class that a source leaves NaN in every row is one that it does not know.
        self.known = self.known & (finite.any(axis=0) | ~present.any(axis=0, keepdims=True).T)
        gaps = present[:, :, None] & self.known & ~finite
        if gaps.any():
            row, source, _ = np.argwhere(gaps)[0]
            raise InputError(
                f"{self._place(row, source)} scores some of its classes and leaves others empty. "
                "Fill them in, or leave all of them empty if the source is absent there."
            )
        stray = ~self.known & finite & (self.scores != 0)
        if stray.any():
            row, source, _ = np.argwhere(stray)[0]
            raise InputError(
                f"{self._place(row, source)} scores a class that it is said not to know. "
                "Set that score to 0, or correct known."
            )
        self.scores = np.where(present[:, :, None], np.where(finite, self.scores, 0.0), np.nan)


def _is_mask(known: Any, shape: tuple[int, ...]) -> bool:
    values = np.array(known, dtype=object)
    return values.shape == shape and all(value in (0, 1) for value in values.ravel())


def _names(what: str, given: Any, present: Any, count: int) -> list[Any] | None:
    if given is None:
        return None if present is None else list(present)
    names = list(given)
    if len(names) != count:
        raise InputError(
            f"{len(names)} {what} names were given, but the scores have {count}. Name each once."
        )
    keys = label_texts if what == "class" else lambda values: list(map(str, values))
    check_distinct(what, keys(names))
    if present is not None and keys(present) != keys(names):
        raise InputError(
            f"The scores already have the {what} names {quoted(present)}, not {quoted(names)}. "
            "Leave the argument out, or rename them in the scores."
        )
    return names


def _checked_ids(ids: Any, n_rows: int) -> Labels:
    values = np.asarray(ids)
    if values.shape != (n_rows,):
        raise InputError(
            f"ids has shape {values.shape}, but the scores have {n_rows:,} rows. Give one a row."
        )
    listed = values.tolist()
    if len(set(listed)) < n_rows:
        seen: set[Any] = set()
        for value in listed:
            if value in seen:
                raise InputError(f"The id {quoted([value])} is duplicated. Keep one row an id.")
            seen.add(value)
    return values
