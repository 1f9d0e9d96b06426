"""Labels and categories: their spelling for output, and the key by which spellings match."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

_WHOLE = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0*)?(?:[eE]\+?0+)?")
_SCIENTIFIC = re.compile(r"-?\d\.\d+[eE]\+0\d")  # as numpy.savetxt writes whole numbers
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_DRESSED = re.compile(r"(\*\*|)(.+?)\.?\1\.?")


def label_text(label: object) -> str:
    """The spelling for output: one for 1, 1.0 and 1,0, and one for true and TRUE."""
    text = str(label)
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if _SCIENTIFIC.fullmatch(text) and float(text).is_integer():
        return str(int(float(text)))
    return text.title() if text.lower() in ("true", "false") else text


def label_texts(labels: Iterable[object]) -> list[str]:
    return [label_text(label) for label in labels]


def id_texts(ids: Iterable[object]) -> list[str]:
    """Ids match as text: 7 is also 7.0 and "7", but not "007"."""
    return [str(name).removesuffix(".0") for name in ids]


def label_key(label: object) -> str:
    """What all spellings of a label share.

    Letter case, spaces and underscores, the way that accents are stored, a full stop, bold type
    and the form of a number do not count, and True is 1.
    """
    text = unicodedata.normalize("NFKC", str(label)).replace("−", "-")
    text = " ".join(text.casefold().replace("_", " ").split()) or text.strip()
    if text.endswith((".", "*")) and (dressed := _DRESSED.fullmatch(text)):
        text = dressed[2]
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    return {"true": "1", "false": "0"}.get(text) or label_text(text)


class Lookup:
    """Finds a label among `names`: as it is spelled, or else by a key that one name alone has."""

    def __init__(self, names: Iterable[object]) -> None:
        self._names = list(names)
        backwards = list(enumerate(self._names))[::-1]  # so that the first of equal names wins
        self._exact = {label_text(name): place for place, name in backwards}
        self._exact |= {str(name): place for place, name in backwards}

    @cached_property
    def _keyed(self) -> dict[str, int]:
        places: dict[str, int] = {}
        for place, key in enumerate(map(label_key, self._names)):
            places[key] = -1 if key in places else place
        return places

    def place(self, label: object) -> int:
        """Its place among the names, or -1."""
        exact = self._exact.get(str(label), self._exact.get(label_text(label)))
        return self._keyed.get(label_key(label), -1) if exact is None else exact


def spellings_by_key(counts: Mapping[str, int]) -> dict[str, list[str]]:
    """The labels that occur so often, by their key and with the commonest first."""
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        alike[label_key(label)].append(label)
    return alike


def usual_spellings(counts: Mapping[str, int], apart: Collection[str] = ()) -> dict[str, str]:
    """For each label that occurs so often, the commonest spelling with its key.

    Letter case does tell classes apart in an alphabet, where nothing else does (AA, Aa, aa), and
    for spellings that are all known to be `apart`.
    """
    alike = spellings_by_key(counts)
    usual: dict[str, str] = {}
    for key, labels in alike.items():
        is_letter = len(key) == 1 and key.isalpha() and len(alike) > 2
        differ = is_letter or len(alike) == 1 or all(label in apart for label in labels)
        usual |= {label: label_text(label if differ else labels[0]) for label in labels}
    return usual
