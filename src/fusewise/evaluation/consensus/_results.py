"""`ConsensusSummary`: what is known about a consensus, as plain data."""

from dataclasses import dataclass
from typing import Literal

from fusewise.evaluation._results import Gain
from fusewise.runtime._blocks import Document
from fusewise.runtime._reported import Reported

ConsensusVerdict = Literal[
    "fusion_helps", "no_clear_gain", "single_is_better", "majority_is_better", "not_verified"
]


@dataclass(frozen=True)
class GoldScore:
    """How one way of labelling did on gold that it had not seen, and the consensus's gain on it."""

    name: str
    accuracy: float
    gain: Gain


@dataclass(frozen=True)
class ClassCount:
    """The items that got a class, and with gold the class's true share and its 95% interval."""

    name: str
    items: int
    share: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Confusion:
    """How often a source gave `vote` to items of the class `truth`."""

    truth: str
    vote: str
    count: int


@dataclass(frozen=True)
class Voter:
    """One source. Its `confusions`, commonest first, are against the gold or else the consensus."""

    name: str
    is_rule: bool
    votes: int
    coverage: float
    estimated_accuracy: float
    gold_votes: int
    gold_accuracy: float | None
    confusions_on_gold: bool
    confusions: list[Confusion]


@dataclass(frozen=True)
class NearCopy:
    """A source that gives the same vote as `original` on the share `agreement` of `items`.

    The two are not fitted as one (`counts_once`) where they may well agree by being right.
    """

    name: str
    original: str
    agreement: float
    items: int
    counts_once: bool


@dataclass(frozen=True)
class Doubt:
    """An item without gold whose label is in doubt, with its votes by class."""

    id: str
    label: str
    confidence: float
    votes: dict[str, int]


@dataclass(frozen=True, repr=False)
class ConsensusSummary(Reported):
    """The verdict on a consensus, and what the report shows.

    Attributes
    ----------
    verdict : str
        "fusion_helps" if it is clearly more accurate than both the majority vote and the best
        source, "majority_is_better" or "single_is_better" if clearly less than one of them, else
        "no_clear_gain"; and without gold, or with gold that `looks_picked`, "not_verified".
    sentence : str
        The verdict in words.
    scores : list of GoldScore
        The consensus, the majority vote and the best source, cross-validated over the gold.
    best_source : str or None
        The source that was right most often on all the gold.
    classes, sources, near_copies, label_next : list
        Sources come busiest first, and the items to label next least sure first.
    """

    verdict: ConsensusVerdict
    sentence: str
    items: int
    votes: int
    gold: int
    looks_picked: bool
    scores: list[GoldScore]
    best_source: str | None
    classes: list[ClassCount]
    sources: list[Voter]
    near_copies: list[NearCopy]
    label_next: list[Doubt]
    warnings: list[str]

    def _document(self) -> Document:
        from fusewise.report._consensus import consensus_document

        return consensus_document(self)
