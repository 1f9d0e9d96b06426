"""Finding classes in cells and in the names of columns."""

import re
from collections.abc import Iterable, Sequence

from fusewise.data._coarse import Sets
from fusewise.data._keys import Lookup, label_text
from fusewise.runtime._errors import InputError, quoted

_SCORE_WORDS = r"(p|prob|probs|proba|probability|pred|prediction|logit|score|oof)"
_OF_CLASS = re.compile(r"(.*[\W_])?(p|proba?s?|probability|class)", re.IGNORECASE)
_NEGATIVE = {"0", "-1", "no", "n", "false", "f", "neg", "negative"}
_POSITIVE = {"1", "yes", "y", "true", "t", "pos", "positive"}


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """Sorted, by value if all are whole numbers."""
    names = sorted(classes)
    whole = all(re.fullmatch(r"-?\d{1,18}", name) for name in names)
    return tuple(sorted(names, key=int) if whole else names)


def usual_positive(classes: Sequence[str]) -> str | None:
    """The positive one of two classes like 0/1 or no/yes."""
    for negative, positive in (classes, classes[::-1]):
        if negative.lower() in _NEGATIVE and positive.lower() in _POSITIVE:
            return positive
    return None


class ClassFinder:
    """Recognises the classes in any spelling. `aliases` are further names for them.

    Sources may also score the `coarse` sets of classes.
    """

    def __init__(
        self,
        classes: Sequence[str],
        aliases: dict[str, str] | None = None,
        coarse: Sets | None = None,
    ) -> None:
        self.classes, self.aliases, self.coarse = tuple(classes), aliases or {}, coarse or {}
        self._names = (*classes, *self.coarse, *self.aliases.values())
        self._lookup = Lookup((*classes, *self.coarse, *self.aliases))

    def with_synonyms(self) -> "ClassFinder":
        """Of two classes. It also knows them as 0 and 1, or as words such as neg and pos."""
        positive = usual_positive(self.classes)
        sides = sorted(self.classes, key=lambda name: name == positive)
        words = (_NEGATIVE, _POSITIVE) if positive else ({"0"}, {"1"})
        synonyms = {w: side for side, alike in zip(sides, words, strict=True) for w in alike}
        synonyms = {w: side for w, side in synonyms.items() if len(w) > 1 or w.isdigit()}
        unknown = {word: side for word, side in synonyms.items() if not self.find(word)}
        return ClassFinder(self.classes, self.aliases | unknown)

    def find(self, text: str) -> str | None:
        place = self._lookup.place(text)
        return self._names[place] if place >= 0 else None

    def require(self, text: str, subject: str) -> str:
        name = self.find(text)
        if name is None:
            raise InputError(
                f"{subject} {quoted([text])}, but the classes are {quoted(self.classes)}. "
                "Spell each class the same way everywhere."
            )
        return name

    def split(self, column: str) -> tuple[str, str]:
        """The rest of a name such as prob_cat, p0 or cat_prob, and the class in it, if any."""
        if name := self.find(column):
            return "", name
        for gap in re.finditer(r"[\s_.:=/-]+(?=[(\[])", column):  # a class such as [UNK]
            if name := self.find(column[gap.end() :]):
                return column[: gap.start()], name
        bare = column.rstrip(")]")
        cuts = [cut.span() for cut in re.finditer(r"[\s_.:=/(\[-]+|(?<=[A-Za-z])(?=\d)", bare)]
        for start, end in cuts:
            has_minus = end - start > 1 and bare[end - 1] == "-"  # as in prob_-1
            if name := self.find(bare[end - 1 :] if has_minus else bare[end:]):
                return bare[:start], name
        for start, end in reversed(cuts):
            if name := self.find(bare[:start]):
                return bare[end:], name
        return "", ""

    def named_in(self, column: str) -> tuple[str, ...]:
        """The class that a lone column's name shows it to score, if any."""
        stem, name = self.split(column)
        # A number in a name, as in model_0, need not be a class; nor need a letter, as in model_a.
        is_plain = not stem or re.fullmatch(_SCORE_WORDS, stem, re.IGNORECASE)
        return (name,) if name in self.classes and is_plain and not by_number(column, name) else ()

    def numbered_in(self, column: str) -> tuple[str, ...]:
        """The class in a name such as prob_0 or class_0, where a model is unlikely to be meant."""
        stem, name = self.split(column)
        return (name,) if _OF_CLASS.fullmatch(stem) else ()


def by_number(column: str, name: str) -> bool:
    """Whether the column gives the class as a number, as 0 may stand for False."""
    return name.lstrip("-").isdigit() or (column[-1].isdigit() and not name[-1].isdigit())


def without_score_word(columns: Sequence[str]) -> list[str]:
    """The classes that columns such as prob_cat and prob_dog stand for."""
    for pattern in (rf"{_SCORE_WORDS}(?:[\s_.]|(?=\d))(.+)", rf"()(.+)[\s_.]{_SCORE_WORDS}"):
        matches = [re.fullmatch(pattern, column, re.IGNORECASE) for column in columns]
        names = [label_text(match[2]) for match in matches if match]
        if len(set(names)) == len(columns):
            return names
    return [label_text(column) for column in columns]


def without_shared_start(columns: Sequence[str]) -> list[str]:
    """The classes that columns such as target_cat and target_dog stand for."""
    cuts = [cut.end() for cut in re.finditer("[_=:]", columns[0])]
    shared = max((n for n in cuts if len({column[:n] for column in columns}) == 1), default=0)
    names = [label_text(column[shared:]) for column in columns]
    return names if all(names) and len(set(names)) == len(names) else list(columns)
