"""Every form of votes reads alike, and bad votes and gold are named."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from fusewise.data.votes._gold import match_gold
from fusewise.data.votes._votes import Votes
from fusewise.runtime._errors import FusewiseWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::fusewise.runtime._errors.FusewiseWarning")

CAST = [(7, "a", 1), (7, "b", 1), (7, "c", 0), (3, "b", 0), (3, "c", 2), (5, "a", 2)]
LONG = dict(zip(("id", "source", "label"), map(list, zip(*CAST, strict=True)), strict=True))
WIDE = {"id": [7, 3, 5], "a": [1, None, 2], "b": [1, 0, None], "c": [0, 2, None]}
MATRIX = np.array([[1, 1, 0], [-1, 0, 2], [2, -1, -1]])
NAMES = {"ids": [7, 3, 5], "sources": ["a", "b", "c"]}


def listed(votes):
    cast = zip(votes.item, votes.source, votes.label, strict=True)
    return [(votes.ids[i], votes.sources[m], votes.classes[k]) for i, m, k in cast]


def panel(n=40):
    return {name: ["yes", "no"] * (n // 2) for name in "abc"}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LONG, {}),
        (pl.DataFrame(LONG), {}),
        (pd.DataFrame(LONG).set_index("id"), {}),
        (pl.DataFrame(LONG).cast({"source": pl.Categorical}), {}),
        (pd.DataFrame(LONG).astype("category"), {}),
        (pd.DataFrame(CAST, columns=["task", "worker", "label"]).assign(seconds=1.5), {}),
        (pd.DataFrame(CAST, columns=["Item ID", "coder", "Label"]), {}),
        (pd.DataFrame(CAST, columns=["x", "y", "z"]), {"columns": ["x", "y", "z"]}),
        (pl.DataFrame(LONG).to_dicts(), {}),
        (WIDE, {}),
        (pl.DataFrame(WIDE), {}),
        (pd.DataFrame(WIDE), {}),
        (pd.DataFrame(WIDE).set_index("id").astype("Int64"), {}),
        ({"a": {7: 1, 3: None, 5: 2}, "b": {3: 0, 7: 1}, "c": pd.Series({3: 2, 7: 0})}, {}),
        (MATRIX, {"abstain": -1, **NAMES}),
        (MATRIX.tolist(), {"classes": [0, 1, 2], **NAMES}),
        (np.where(MATRIX < 0, np.nan, MATRIX), NAMES),
        (np.ma.masked_less(MATRIX, 0), NAMES),
        (Votes(LONG), {}),
    ],
)
def test_every_form_gives_the_same_votes(table, options):
    votes = Votes(table, **options)
    assert listed(votes) == CAST
    assert votes.classes.dtype.kind == "i"


def test_take_keeps_each_items_votes():
    votes = Votes(LONG)
    assert listed(votes.take([2, 0, 2])) == [CAST[5], *CAST[:3], CAST[5]]
    assert votes[1:].counts().tolist() == [[1, 0, 1], [0, 0, 1]]


def test_an_item_without_votes_is_kept():
    votes = Votes({"a": ["x", "NA", "y"], "b": ["y", "", "skip"]}, abstain="Skip")
    assert votes.sizes.tolist() == [2, 0, 1]
    assert votes.classes.tolist() == ["x", "y"]


def test_none_is_a_class_among_words_and_a_gap_among_numbers():
    assert Votes({"a": ["None", "mild"]}).classes.tolist() == ["None", "mild"]
    assert Votes({"a": ["None", "1", "2"]}).classes.tolist() == ["1", "2"]


def test_minus_one_is_never_guessed_in_silence():
    with pytest.warns(FusewiseWarning, match="read as no vote"):
        assert listed(Votes(MATRIX, **NAMES)) == CAST
    for either in (LONG | {"label": [1, 0, -1, 1, -1, 0]}, np.array([[1, 0], [0, 1], [-1, 1]])):
        with pytest.raises(InputError, match=r"abstain=-1.*classes="):
            Votes(either)
    with pytest.warns(FusewiseWarning, match="read as no vote"):  # each rule names one class
        assert Votes(np.array([[1, -1], [-1, 0], [1, 0]])).sizes.tolist() == [1, 1, 2]
    assert Votes(MATRIX, classes=[-1, 0, 1, 2]).sizes.tolist() == [3, 3, 3]
    assert Votes(np.array([[1, -1], [-1, -1]])).classes.tolist() == [-1, 1]


def test_labels_that_differ_in_case_or_spaces_are_one_class():
    table = {"a": ["Not ok", "OK"], "b": ["not  OK ", "OK"], "c": ["Not ok.", "**ok**"]}
    with pytest.warns(FusewiseWarning, match="one class"):
        assert Votes(table).counts().tolist() == [[3, 0], [0, 3]]
    assert Votes({"a": ["a", "A"]}, classes=["a", "A"]).label.tolist() == [1, 0]


def test_repeated_runs_count_as_the_commonest_vote():
    again = [CAST[0], (3, "b", 1), (3, "b", 1), (5, "a", 0)]
    with pytest.warns(FusewiseWarning, match='"a" votes more than once on id "7"'):
        votes = Votes(pd.DataFrame(CAST + again, columns=list(LONG)))
    assert listed(votes) == [*CAST[:3], (3, "b", 1), CAST[4]]


def test_votes_on_several_systems_are_not_taken_for_repeats():
    table = pd.concat(pd.DataFrame(LONG).assign(system=name) for name in "xy")
    with pytest.raises(InputError, match=r'each "system".*fusewise estimate'):
        Votes(table)


def test_sources_that_are_spelt_alike_are_one_unless_they_share_an_item():
    with pytest.warns(FusewiseWarning, match='"a", "A" are read as one'):
        assert listed(Votes(LONG | {"source": list("abcbcA")})) == CAST
    assert Votes(LONG | {"source": list("aAcAca")}).sources == ("a", "A", "c")


def test_a_sparse_matrix_holds_the_votes_that_it_stores():
    shifted = [(item, source, label + 1) for item, source, label in CAST]
    assert listed(Votes(sparse.csr_matrix(MATRIX + 1), **NAMES)) == shifted
    assert listed(Votes(sparse.csc_array(MATRIX + 1), abstain=0, **NAMES)) == shifted
    assert listed(Votes(sparse.csr_array(MATRIX), abstain=-1, **NAMES)) == CAST
    rows, columns = np.nonzero(MATRIX >= 0)
    assert (
        listed(Votes(sparse.coo_array((MATRIX[rows, columns], (rows, columns))), **NAMES)) == CAST
    )


def test_a_mistyped_abstention_is_refused():
    with pytest.raises(InputError, match='No vote is "unsrue"'):
        Votes({"a": ["yes", "no", "unsure"]}, abstain="unsrue")


def test_not_this_class_is_refused_and_a_scale_around_zero_is_not():
    denials = np.array([[1, 0, -1, 0], [0, 2, 0, -2], [1, 0, 0, -2]])
    for options in ({"abstain": 0}, {}):
        with pytest.raises(InputError, match="not class 2"):
            Votes(denials, **options)
    scale = np.tile(np.arange(-2, 3), (3, 1)).T
    assert Votes(scale).classes.tolist() == [-2, -1, 0, 1, 2]


def test_too_many_items_and_classes_are_refused_before_memory_is_spent():
    items = np.arange(20_000).repeat(2)
    votes = Votes({"id": items, "source": np.arange(40_000) % 2, "label": items % 4000})
    with pytest.raises(InputError, match="limit of 50,000,000"):
        votes.counts()


def test_a_stray_label_is_pointed_out():
    table = panel(100)
    table["b"][4] = "Yes!"
    with pytest.warns(FusewiseWarning, match='"Yes!" got hardly any votes'):
        Votes(table)
    with pytest.raises(InputError, match=r'hold "Yes!".*abstain='):
        Votes(table, classes=["yes", "no"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({name: [f"{name} thinks {n}" for n in range(20)] for name in "abc"}, "free text"),
        (panel() | {"d": [f"Yes, for reason {n}" for n in range(40)]}, '"d" mostly gives labels'),
        (panel() | {"d": [1, 0] * 20}, '"d" mostly gives labels'),
        (panel() | {"remarks": ["checked"] * 40}, '"remarks" mostly gives labels'),
        (panel() | {"gold": ["yes"] * 40}, "give it as gold"),
        (np.linspace(0, 1, 60).reshape(20, 3), "median"),
        (np.zeros((4, 3, 2)), "shape"),
        ({"a": [1, 0], "b": [1]}, "differ in rows"),
        ({"a": np.eye(2)}, "several values a cell"),
        (pd.DataFrame({"a": [["x", "y"], ["x"]]}), "several values a cell"),
        (pl.DataFrame({"a": [["x", "y"], ["x"]]}), "several values a cell"),
        ({"a": [("x", "y"), ("x",)]}, "several values a cell"),
        ({"a": [np.array([1, 2]), np.array([1])]}, "several values a cell"),
        (LONG | {"id": [7, 7, None, 3, 3, 5]}, "empty in row 3"),
        (LONG | {"task": LONG["id"]}, "could be the id"),
        ({"id": [1, 1], "who": ["a", "b"], "said": [0, 1]}, "several rows.*columns="),
    ],
)
def test_what_is_not_votes_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        Votes(table)


@pytest.mark.parametrize(
    "gold",
    [
        {5: 2, 7: 0},
        {"5": "2", "7": 0.0, "3": None},
        pd.Series({5: 2, 7: 0}),
        pd.DataFrame({"task": [5, 7, 7], "true_label": [2, 0, 0]}),
        pl.DataFrame({"id": [5, 7], "label": [2, 0]}),
        [0, None, 2],
        np.array([0, -1, 2]),
    ],
)
def test_every_form_gives_the_same_gold(gold):
    rows, y, classes = match_gold(Votes(LONG), gold)
    assert (rows.tolist(), y.tolist(), classes.tolist()) == ([0, 2], [0, 2], [0, 1, 2])


def test_gold_may_hold_a_few_strangers():
    with pytest.warns(FusewiseWarning, match='left out \\("99"\\)'):
        assert match_gold(Votes(LONG), {99: 1, 3: 1}).rows.tolist() == [1]
    gold = match_gold(Votes(panel()), {0: " YES", 1: "maybe"})
    assert gold.classes[gold.y].tolist() == ["yes", "maybe"]


def test_several_people_give_an_item_their_commonest_label():
    with pytest.warns(FusewiseWarning, match="1 with a tie"):
        gold = match_gold(Votes(LONG), pd.Series([1, 0, 1, 0, 2, 2], [7, 7, 7, 3, 3, 5]))
    assert (gold.rows.tolist(), gold.y.tolist()) == ([0, 2], [1, 2])


def test_gold_that_is_misspelt_or_counts_from_one_is_refused():
    with pytest.raises(InputError, match="Spell each class"):
        match_gold(Votes(panel()), {0: "yes", 1: "no", 2: "yess"})
    with pytest.raises(InputError, match="count from 0 to 39"):
        match_gold(Votes(panel()), {1: "yes", 40: "no"})


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ({"a": 1, "b": 0}, "swapped"),
        ({7: "yes", 3: "no"}, "Spell each class"),
        ([1, 0], "2 gold labels for 3 items"),
    ],
)
def test_gold_that_cannot_be_matched_is_refused(gold, message):
    with pytest.raises(InputError, match=message):
        match_gold(Votes(LONG), gold)
