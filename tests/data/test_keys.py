"""One key for labels and categories, and one parser of times."""

import numpy as np
import pytest

from fusewise import PoolFusion, Predictions, Votes
from fusewise.data._keys import Lookup, label_key, usual_spellings
from fusewise.data._times import parse_times


@pytest.mark.parametrize(
    "spellings",
    [
        [1, 1.0, True, np.True_, "1,0", "+1", "TRUE", "1.000000000000000000e+00"],
        ["Caf\u00e9", "cafe\u0301", " CAFÉ. ", "**café**"],
        ["not spam", "Not_Spam", "not\xa0 spam"],
        ["0.5", "0,5"],
    ],
)
def test_spellings_share_a_key(spellings):
    assert len(set(map(label_key, spellings))) == 1


def test_different_labels_do_not():
    labels = ["007", "7", "A+", "A-", "A", "1.1", "1.10", "-1", "1", "", "_", "."]
    assert len(set(map(label_key, labels))) == len(labels)


def test_a_lookup_prefers_the_exact_spelling_and_never_guesses():
    lookup = Lookup(["ab", "AB", "North", 1])
    assert [lookup.place(x) for x in ("AB", "Ab", "NORTH", True, "south")] == [1, -1, 2, 3, -1]


def test_the_commonest_spelling_names_a_class():
    assert set(usual_spellings({"yes": 9, "Yes": 1, "NO": 2, "no": 1}).values()) == {"yes", "NO"}
    for labels in (["a", "A", "b", "c"], ["AA", "Aa", "aa"]):
        assert sorted(usual_spellings(dict.fromkeys(labels, 5)).values()) == sorted(labels)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024/1/2", "2024-01-02"),
        ("2024.01.02", "2024-01-02"),
        ("2024-03", "2024-03-01"),
        ("2024-01-02 9:05", "2024-01-02T09:05"),
        ("2024/1/2 12:05:07.5 am", "2024-01-02T00:05:07.5"),
        ("2024-01-02 09:05:00 UTC", "2024-01-02T09:05"),
        ("2024-01-02 9:05 +0530", "2024-01-02T03:35"),
        ("2024-01-02T09:05:00.123456789Z", "2024-01-02T09:05:00.123456"),
        ("01/02/2024", "NaT"),
        ("2024-13-01", "NaT"),
        ("2024.5", "NaT"),
    ],
)
def test_times(text, moment):
    assert str(parse_times([text])[0]) == str(np.datetime64(moment, "us"))


@pytest.mark.parametrize(
    ("classes", "y"), [(["cat", "dog"], ["Cat", "Dog"]), ([0, 1], [False, True])]
)
def test_labels_find_their_classes_in_python_as_in_files(classes, y):
    proba = np.array([[0.75, 0.25], [0.125, 0.875]] * 5)
    scores = Predictions({"a": proba[:, ::-1]}, classes=classes[::-1])
    assert PoolFusion(rule="mean").fit(scores, y * 5).predict(scores).tolist() == y * 5


def test_votes_in_python_keep_their_spelling():
    votes = Votes({"id": ["1", "1,000"], "a": ["true", "false"]})
    assert (votes.classes.tolist(), len(votes)) == (["false", "true"], 2)
