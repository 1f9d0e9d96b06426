"""The usual names of columns by their role, in predictions, votes and gold alike."""

import re
from collections.abc import Iterable

# From the surest to the least sure. They fit a name as it is written.
ID_FORMS = (r"(?i)id", r"(?i).+[\s_.-]id", r".*[a-z](Id|ID)|(?i:id[\s_].+|ids)")
TARGET_NAMES = ("target", "label")

# These are for `named`.
ITEM_NAMES = r"id|(task|item|example|sample|question|row)_?(id)?"
SOURCE_NAMES = r"(source|worker|annotator|judge|rater|model|rule)_?(id|name)?"
VOTE_NAMES = r"label|vote|answer|verdict|rating"
GOLD_NAMES = r"(gold|true)(_?label)?|(ground_?)?truth|target|y_true|label"
SYSTEM_NAMES = r"(system|model|provider|candidate|variant|generator)_?(id|name)?|(system|model)_a"
OPPONENT_NAMES = r"opponent|(system|model)_b"
ASPECT_NAMES = r"criterion|criteria|aspect|dimension|metric|rubric"
GROUP_NAMES = r"(groups?|patient|subject|participant|user|customer)(_?id)?"
FOLD_NAMES = r"(k_?|cv_)?fold(_?id)?"
STRAY_NAMES = r"(sample_|row_)?weights?|(random_)?seed|batch|epoch"  # of no prediction or vote


def is_named(pattern: str, name: str) -> bool:
    """Whether a name fits a pattern, in any letter case and with any word separator."""
    return bool(re.fullmatch(pattern, re.sub(r"[\s._-]+", "_", name.strip().lower())))


def named(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if is_named(pattern, name)]


def id_columns(names: Iterable[str]) -> list[str]:
    """Of votes: those named as items are or, failing that, the only one such as prompt_id."""
    others = [name for name in names if not is_named(f"{SOURCE_NAMES}|{FOLD_NAMES}", name)]
    if items := named(ITEM_NAMES, others):
        return items
    for form in ID_FORMS:
        if found := [name for name in others if re.fullmatch(form, name)]:
            return found if len(found) == 1 else []
    return []
