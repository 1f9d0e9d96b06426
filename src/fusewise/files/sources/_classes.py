"""Class names in files: their spellings, and finding them in the names of columns."""

import re
from collections.abc import Iterable, Sequence

from fusewise.data._coarse import Sets
from fusewise.files.tables._cells import name_key
from fusewise.files.tables._limits import MAX_CLASSES
from fusewise.runtime._errors import InputError, quoted

_WHOLE = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0*)?(?:[eE]\+?0+)?")
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE]\+0\d")  # as numpy.savetxt writes whole numbers
_SCORE_WORDS = r"(p|prob|probs|proba|probability|pred|prediction|logit|score|oof)"
_NEGATIVE = {"0", "-1", "no", "n", "false", "f", "neg", "negative"}
_POSITIVE = {"1", "yes", "y", "true", "t", "pos", "positive"}


def class_text(label: object) -> str:
    """One spelling for 1, 1.0 and 1,0, and one for true and TRUE."""
    text = str(label)
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text.title() if text.lower() in ("true", "false") else text


def in_order(classes: Iterable[str]) -> tuple[str, ...]:
    """Sorted, by value if all are whole numbers."""
    names = sorted(classes)
    whole = all(re.fullmatch(r"-?\d{1,18}", name) for name in names)
    return tuple(sorted(names, key=int) if whole else names)


def check_class_count(place: str, count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{place} has {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that these are classes, not ids or measurements; for amounts pass --task "
            "regression."
        )


def usual_positive(classes: Sequence[str]) -> str | None:
    """The positive one of two classes like 0/1 or no/yes."""
    for negative, positive in (classes, classes[::-1]):
        if negative.lower() in _NEGATIVE and positive.lower() in _POSITIVE:
            return positive
    return None


class ClassFinder:
    """Recognises the classes in any letter case. `aliases` are further names for them.

    Sources may also score the `coarse` sets of classes; `scored` has both.
    """

    def __init__(
        self,
        classes: Sequence[str],
        aliases: dict[str, str] | None = None,
        coarse: Sets | None = None,
    ) -> None:
        self.classes, self.aliases, self.coarse = tuple(classes), aliases or {}, coarse or {}
        self.scored = (*classes, *self.coarse)
        spellings = {**self.aliases, **{name: name for name in self.scored}}
        for word, digit in (("False", "0"), ("True", "1")):
            if len(classes) == 2 and (word in classes) != (digit in classes):
                spellings[word] = spellings[digit] = word if word in classes else digit
        self._exact = spellings
        self._loose: dict[str, str | None] = {}
        for spelling, name in spellings.items():
            key = name_key(spelling)
            self._loose[key] = name if self._loose.get(key, name) == name else None

    def find(self, text: str) -> str | None:
        text = class_text(text)
        return self._exact.get(text) or self._loose.get(name_key(text))

    def require(self, text: str, subject: str) -> str:
        name = self.find(text)
        if name is None:
            raise InputError(
                f"{subject} {quoted([text])}, but the classes are {quoted(self.classes)}. "
                "Spell each class the same way everywhere."
            )
        return name

    def split(self, column: str) -> tuple[str, str] | None:
        """The rest of a name such as prob_cat, p0 or cat_prob, and the class in it."""
        if name := self.find(column):
            return "", name
        for gap in re.finditer(r"[\s_.:=/-]+(?=[(\[])", column):  # a class such as [UNK]
            if name := self.find(column[gap.end() :]):
                return column[: gap.start()], name
        bare = column.rstrip(")]")
        cuts = [cut.span() for cut in re.finditer(r"[\s_.:=/(\[-]+|(?<=[A-Za-z])(?=\d)", bare)]
        for start, end in cuts:
            signed = end - start > 1 and bare[end - 1] == "-"
            if name := self.find(bare[end - signed :]):
                return bare[:start], name
        for start, end in reversed(cuts):
            if name := self.find(bare[:start]):
                return bare[end:], name
        return None


def without_score_word(columns: Sequence[str]) -> list[str]:
    """The classes that columns such as prob_cat and prob_dog stand for."""
    for pattern in (rf"{_SCORE_WORDS}(?:[\s_.]|(?=\d))(.+)", rf"()(.+)[\s_.]{_SCORE_WORDS}"):
        matches = [re.fullmatch(pattern, column, re.IGNORECASE) for column in columns]
        names = [class_text(match[2]) for match in matches if match]
        if len(set(names)) == len(columns):
            return names
    return [class_text(column) for column in columns]


def without_shared_start(columns: Sequence[str]) -> list[str]:
    """The classes that columns such as target_cat and target_dog stand for."""
    cuts = [cut.end() for cut in re.finditer("[_=:]", columns[0])]
    shared = max((n for n in cuts if len({column[:n] for column in columns}) == 1), default=0)
    names = [class_text(column[shared:]) for column in columns]
    return names if all(names) and len(set(names)) == len(names) else list(columns)
