"""The sources and classes that a combiner was fitted on, and matching new scores to them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fusewise.data._coarse import Sets, all_sets, blocks_of, check_blocks
from fusewise.data._context import ContextColumn
from fusewise.data._keys import Lookup, label_key, label_texts
from fusewise.data._names import as_labels, encode_labels
from fusewise.data._predictions import Predictions
from fusewise.data._scales import SourceScale, is_within, outside
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._errors import InputError, quoted

_FEWEST_ROWS_TO_TELL, _ROWS_TO_TELL = 3, 200
_ROUNDED = 2e-3  # how far from 1 the sum of rounded probabilities may be


@dataclass(frozen=True)
class Layout:
    """`positive` is the place in `classes` of the class that a lone column scores.

    If it `insists`, lone columns score that class however their own classes are named.
    `by_number` says whether a frame's columns 0, 1, 2, … name classes, where training showed it.
    """

    sources: tuple[str, ...]
    named: bool
    classes: Labels
    known: Bools
    positive: int
    scales: tuple[SourceScale, ...]
    insists: bool
    by_number: bool | None = None
    context: tuple[ContextColumn, ...] = ()  # the columns that the model takes
    coarse: dict[str, Sets] = field(default_factory=dict)  # the sets that each source scores
    offered: tuple[str, ...] = ()  # all the sources in training, if the fit kept only some
    paired: bool | None = None  # the sources of two classes gave a column for each

    @property
    def blocks(self) -> Ints | None:
        return blocks_of(self.coarse, self.sources, self.classes)

    @property
    def kept(self) -> list[int]:
        """The places of the sources among those in training."""
        place = {name: place for place, name in enumerate(self.offered or self.sources)}
        return [place[name] for name in self.sources]

    def arrange(self, predictions: Predictions) -> Predictions:
        """The same scores with this layout's sources and classes, in its order."""
        given = self.with_sources(predictions)
        if self.coarse and given.classes is not None:
            sets, columns = all_sets(self.coarse), label_texts(given.classes)
            given = Predictions(given, coarse={key: sets[key] for key in columns if key in sets})
        if self.insists and given._lone.any():
            given = _lone_as(given, self.classes[self.positive])
        if self.by_number is False and _are_numbers(given.classes):
            given = given.take(slice(None))
            given.classes = None  # the columns that training counted, back in their order
        renumbered = _renumbered(given, self.classes)
        if renumbered is not None and self.by_number is None:
            raise InputError(
                "The frames have the columns 0, 1, 2, …, and the classes are those numbers as "
                f"text, which sorts as {quoted(self.classes, 4)}. If the columns name the classes, "
                "give frame.rename(columns=str); if they are in that order, frame.to_numpy()."
            )
        given = renumbered if renumbered is not None and self.by_number else given
        scores, known = _by_class(given, self.classes, self.positive)
        if (self.known & ~known).any():
            source, code = np.argwhere(self.known & ~known)[0]
            raise InputError(
                f'"{self.sources[source]}" has no scores for the class "{self.classes[code]}", '
                "which it had in training. Give it the same classes."
            )
        if not self.known.all() and np.nan_to_num(scores[:, ~self.known]).any():
            source = (np.nan_to_num(scores).any(axis=0) & ~self.known).any(axis=1).argmax()
            raise InputError(
                f'"{self.sources[source]}" scores a class that it did not know in training. '
                "Give it the same classes, or fit again."
            )
        now = blocks_of(given._coarse, given.sources, self.classes)
        check_blocks(scores, now, self.blocks, self.sources)
        arranged = given.take(slice(None))
        arranged._coarse = self.coarse
        arranged.scores, arranged.classes, arranged.known = scores, self.classes, self.known
        arranged.sources, arranged._named = self.sources, self.named
        arranged._positive = self.positive
        arranged._lone, arranged._numbered = np.zeros(len(self.sources), bool), None
        return arranged

    def encode(self, y: Any, n_rows: int) -> Ints:
        """Each label's place in `classes`."""
        labels, codes = encode_labels(y, n_rows)
        return _places(labels, self.classes, "The labels hold")[codes]

    def with_sources(self, given: Predictions) -> Predictions:
        """The fit's sources in its order. Those that it did not keep may be there or not."""
        if self.offered and self.named and given._named:
            unkept = set(self.offered) - set(self.sources)
            given = given.select([name for name in given.sources if name not in unkept])
        elif self.offered and len(given.sources) == len(self.offered):
            given = replace(self, sources=self.offered, offered=()).with_sources(given)
            return given.select([given.sources[place] for place in self.kept])
        if self.named and given._named and given.sources != self.sources:
            missing = [name for name in self.sources if name not in given.sources]
            extra = [name for name in given.sources if name not in self.sources]
            if missing or extra:
                fault = f"lack {quoted(missing)}" if missing else f"also hold {quoted(extra)}"
                raise InputError(
                    f"The scores {fault}. Give the sources of the fit, {quoted(self.sources)}; "
                    "a source that is absent is all NaN."
                )
            return given.select(self.sources)
        if len(given.sources) != len(self.sources):
            raise InputError(
                f"The scores have {len(given.sources)} sources, but the fit had "
                f"{len(self.sources)}: {quoted(self.sources)}. Give the same sources."
            )
        # Unnamed sources go by their number, in case the other side is a frame that shuffles it.
        numbers = label_texts(range(len(self.sources)))
        wanted = self.sources if self.named else numbers
        names = given.sources if given._named else numbers
        if (given._named or given._counted) and wanted != names and set(wanted) == set(names):
            return given.select([given.sources[names.index(name)] for name in wanted])
        return given


def as_predictions(scores: Any) -> Predictions:
    return scores if isinstance(scores, Predictions) else Predictions(scores)


def resolve(scores: Any, y: Any, pos_label: Any = None) -> tuple[Predictions, Ints | None, Layout]:
    """Check training input: the scores with their classes named and sorted, and y as codes."""
    given = as_predictions(scores)
    if len(given) == 0:
        raise InputError("The scores have no rows. Give at least one.")
    _check_lone_columns(given)
    labels, codes = (None, None) if y is None else encode_labels(y, len(given))
    classes = _classes(given, labels)
    positive = _positive(given, classes, pos_label)
    known = _by_class(given.take(slice(0)), classes, positive)[1]
    layout = Layout(
        given.sources, given._named, classes, known, positive, _scales(given), pos_label is not None
    )
    coarse = {name: sets for name in given.sources if (sets := given._coarse.get(name))}
    layout = replace(layout, coarse=coarse, paired=_paired(given, layout))
    if labels is not None:
        codes = _places(labels, classes, "The labels hold")[codes]
        if (renumbered := _renumbered(given, classes)) is not None:
            # pandas numbers unnamed columns too, so only the labels can tell which is meant.
            named, placed = (_by_class(each, classes, positive)[0] for each in (renumbered, given))
            lead = np.nansum((named - placed)[np.arange(len(given)), :, codes])
            layout = replace(layout, by_number=bool(lead >= 0))
        elif _only_counted(given, classes):
            layout = replace(layout, by_number=False)
    return layout.arrange(given), codes, layout


def _paired(given: Predictions, layout: Layout) -> bool | None:
    """None if only some sources have two columns, and one column could not stand for those."""
    if len(layout.classes) != 2 or not given._lone.any():
        return len(layout.classes) == 2
    return None if (~given._lone & (np.array(layout.scales) == "own")).any() else False


def _only_counted(given: Predictions, classes: Labels) -> bool:
    """Whether frames have the columns 0, 1, 2, …, although the classes have other names."""
    are_numbered = given.classes is None and given._numbered is not None and given._numbered.any()
    return bool(are_numbered) and list(map(label_key, classes)) != label_texts(range(len(classes)))


def _are_numbers(classes: Labels | None) -> bool:
    """Whether these are the integers 0, 1, 2, …, as pandas numbers columns."""
    if classes is None or classes.dtype.kind != "i":
        return False
    return np.array_equal(classes, np.arange(len(classes)))


def _renumbered(given: Predictions, classes: Labels) -> Predictions | None:
    """With column i of numbered frames as the class "i", if that is not where it stands."""
    if given._numbered is None or not given._numbered.any():
        return None
    keys = label_texts(classes if given.classes is None else given.classes)
    numbers = label_texts(range(given.shape[2]))
    if keys == numbers or sorted(keys) != sorted(numbers):
        return None
    moved, places = given.take(slice(None)), list(map(int, keys))
    moved.scores = np.where(given._numbered[:, None], given.scores[:, :, places], given.scores)
    moved.known = np.where(given._numbered[:, None], given.known[:, places], given.known)
    return moved


def _scales(given: Predictions) -> tuple[SourceScale, ...]:
    is_beyond = np.zeros(len(given.sources), bool)
    if not is_within(given.scores):
        is_beyond[:] = outside(given.scores).any(axis=(0, 2))
    return tuple(
        "own" if is_beyond[place] else given.scale.get(name, "probabilities")
        for place, name in enumerate(given.sources)
    )


def _classes(given: Predictions, labels: Labels | None) -> Labels:
    if labels is None:
        return np.arange(given.shape[2]) if given.classes is None else np.sort(given.classes)
    if len(labels) < 2:
        raise InputError(
            f"The labels have one class only, {quoted(labels)}. Give rows of at least two classes."
        )
    if given.classes is None:
        if len(labels) == given.shape[2]:
            return labels
        if given._lone.all():
            raise InputError(
                f"The labels have {len(labels)} classes, but each source has one column, which "
                "serves two. Give a dict from source name to its predict_proba output, or "
                "np.stack(outputs, axis=1) in place of np.hstack."
            )
        raise InputError(
            f"The scores have {given.shape[2]} classes, but the labels have {len(labels)}: "
            f"{quoted(labels)}. Name the columns with Predictions(scores, classes=...)."
        )
    unseen = np.delete(given.classes, _places(labels, given.classes, "The labels hold")).tolist()
    if not unseen:
        return labels
    try:
        kind = str if labels.dtype.kind in "US" else labels.dtype
        extra = np.array(label_texts(unseen)).astype(kind)
    except ValueError:
        raise InputError(
            f"The scores have the class {quoted(unseen)}, which is unlike the labels "
            f"{quoted(labels)}. Leave out columns that are not classes."
        ) from None
    return np.sort(as_labels(np.concatenate([labels, extra])))


def _positive(given: Predictions, classes: Labels, pos_label: Any) -> int:
    if pos_label is not None:
        return int(_places([pos_label], classes, "pos_label is")[0])
    if given.classes is not None and given._lone.any():
        return int(_places(given.classes, classes, "The scores hold")[1])
    return 1


def _lone_as(given: Predictions, label: Any) -> Predictions:
    """Let the lone columns score `label`, even where the named classes put it first."""
    if given.classes is None or Lookup(given.classes).place(label) == 1:
        return given
    turned = given.take(slice(None))
    turned.scores = np.where(given._lone[:, None], given.scores[:, :, ::-1], given.scores)
    turned._lone = np.zeros_like(given._lone)
    return turned


def _by_class(given: Predictions, classes: Labels, positive: int) -> tuple[Floats, Bools]:
    if given.classes is None:
        if given.shape[2] != len(classes):
            raise InputError(
                f"The scores have {given.shape[2]} classes, but the fit had {len(classes)}: "
                f"{quoted(classes)}. Give each source a column for each."
            )
        if positive == 0 and given._lone.any():
            turned = np.where(given._lone[:, None], given.scores[:, :, ::-1], given.scores)
            return turned, given.known
        return given.scores, given.known
    places = _places(given.classes, classes, "The scores hold")
    if np.array_equal(places, np.arange(len(classes))):
        return given.scores, given.known
    scores = np.zeros((*given.shape[:2], len(classes)))
    known = np.zeros(scores.shape[1:], bool)
    scores[:, :, places], known[:, places] = given.scores, given.known
    scores[np.isnan(given.scores[:, :, 0])] = np.nan
    return scores, known


def _places(labels: Any, classes: Labels, subject: str) -> Ints:
    lookup = Lookup(classes)
    places = [lookup.place(label) for label in labels]
    strangers = [label for label, place in zip(labels, places, strict=True) if place < 0]
    if strangers:
        raise InputError(
            f"{subject} {quoted(strangers)}, but the classes are {quoted(classes)}. "
            "Spell each class the same way everywhere."
        )
    if len(set(places)) < len(places):
        raise InputError(f"{subject} one class in two spellings: {quoted(labels)}. Use one.")
    return np.array(places, dtype=np.intp)


def _check_lone_columns(given: Predictions) -> None:
    """Neighbouring columns that always sum to 1 are one model's classes, and not its sources."""
    if not given._lone.all():
        return
    values = given.scores[:: -(-len(given) // _ROWS_TO_TELL), :, 1]
    is_pair = given.shape[1] == 2
    if not (is_pair or (values % 1 > 0).any()):  # hard votes often sum to 1 by chance
        return
    sums = np.cumsum(np.pad(np.nan_to_num(values).clip(-1, 2), [(0, 0), (1, 0)]), axis=1)
    for start in range(given.shape[1] - 1):
        rows = np.flatnonzero(~np.isnan(values[:, start]))
        if len(rows) < _FEWEST_ROWS_TO_TELL or np.ptp(values[rows, start]) <= _ROUNDED:
            continue
        totals = sums[rows[0], start + 2 :] - sums[rows[0], start]
        stop = start + 2 + int(np.abs(totals - 1).argmin())
        if (np.abs(sums[rows, stop] - sums[rows, start] - 1) <= _ROUNDED).all():
            raise InputError(
                f"The columns {quoted(given.sources[start:stop])} always sum to 1, so they are one "
                "model's predict_proba output, and not several sources. Give a dict such as "
                '{"forest": proba}, np.stack(outputs, axis=1) for np.hstack, or one column a model.'
            )
