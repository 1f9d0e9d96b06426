import math
import pickle

import pytest

from fusewise import belief
from fusewise.belief import MassFunction
from fusewise.runtime._errors import InputError

MASS = MassFunction(
    {"a": 0.1, "c": 0.2, ("a", "b"): 0.3, ("c", "a"): 0.1, ("a", "b", "c"): 0.3}, "abc"
)


def test_set_functions():
    assert MASS["a", "c"] == MASS[{"c", "a"}] == pytest.approx(0.1)
    assert MASS["b"] == 0
    assert MASS.belief(["a", "c"]) == pytest.approx(0.4)
    assert MASS.plausibility("b") == pytest.approx(0.6)
    assert MASS.commonality(["a", "c"]) == pytest.approx(0.4)
    assert MASS.pignistic() == pytest.approx({"a": 0.4, "b": 0.25, "c": 0.35})
    assert list(MASS) == [("a",), ("c",), ("a", "b"), ("a", "c"), ("a", "b", "c")]
    assert pickle.loads(pickle.dumps(MASS)) == MASS != MASS.discount(0.5)


def test_the_empty_set_supports_nothing():
    mass = MassFunction({(): 0.5, "cat": 0.25, ("cat", "dog"): 0.25})
    assert mass.frame == ("cat", "dog")
    assert mass.belief(mass.frame) == mass.plausibility("cat") == 0.5
    assert mass.pignistic() == {"cat": 0.75, "dog": 0.25}
    assert mass.normalize() == MassFunction({"cat": 0.5, ("dog", "cat"): 0.5}, ["dog", "cat"])


def test_contextual_discount_scales_each_doubt():
    trust = {"a": 0.5, "b": 0.9, "c": 0.0}
    discounted = MASS.contextual_discount(trust)
    for name, kept in trust.items():
        assert discounted.plausibility(name) == pytest.approx(
            1 - kept * (1 - MASS.plausibility(name))
        )


def test_criteria_can_disagree():
    mass = MassFunction({"a": 0.3, ("b", "c"): 0.4, ("c", "d"): 0.3})
    assert [belief.decide(mass, by) for by in ("belief", "plausibility", "pignistic")] == list(
        "acc"
    )
    assert [belief.decide(mass, pessimism) for pessimism in (0.8, 0.5)] == ["a", "c"]
    assert belief.decide(MassFunction({("b", "a"): 1})) == "b"


def test_a_pessimist_rejects_sooner():
    mass = MassFunction({"safe": 0.8, ("safe", "fire"): 0.2})
    losses = {"go": {"safe": 0, "fire": 10}, "reject": {"safe": 1.5, "fire": 1.5}}
    assert belief.decide(mass, losses=losses) == "go"
    assert belief.decide(mass, "belief", losses=losses) == "reject"


def test_set_decisions():
    assert belief.undominated(MassFunction({"a": 0.5, "b": 0.3, ("a", "b", "c"): 0.2})) == (
        "a",
        "b",
    )
    assert belief.undominated(MassFunction({"a": 0.5, "b": 0.5})) == ("a", "b")
    for top, expected in [(0.64, ("a", "b")), (0.65, ("a",))]:
        mass = MassFunction({"a": top, "b": 1 - top})
        assert belief.best_set(mass) == expected
        assert belief.best_set(mass, "u80") == ("a", "b")
        assert belief.best_set(mass, "discounted") == ("a",)
    mass = MassFunction({"a": 0.3, ("b", "c"): 0.7}, "abcd")
    assert belief.best_set(mass) == ("a", "b", "c")
    assert belief.best_set(mass, "discounted", criterion="belief") == ("b", "c")
    assert belief.best_set(mass, criterion="plausibility") == ("b",)
    simple = MassFunction({0: 0.6, 1: 0.4}, range(50)).discount(0.5)
    assert belief.best_set(simple, criterion="belief") == (0, 1)


def test_ignorance_on_a_large_frame():
    vacuous = MassFunction({range(2048): 1})
    assert belief.uncertainty(vacuous) == 11
    assert belief.uncertainty(vacuous, "pignistic-entropy") == pytest.approx(11)
    assert belief.uncertainty(vacuous, "deng-entropy") == pytest.approx(2048)
    assert belief.uncertainty(vacuous, "strife") == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MassFunction({"a": 1.5, "b": -0.5}), "negative"),
        (lambda: MassFunction({"a": math.nan}), "must be a number"),
        (lambda: MassFunction({"a": 0.5, "b": 0.4}), "sum to 0.9"),
        (lambda: MassFunction({"ab": 1}, "ab"), "outside the frame"),
        (lambda: MassFunction({"a": 1}, "aa"), "each class once"),
        (lambda: MassFunction([0.5, 0.5]), "map sets"),
        (lambda: MASS.belief("z"), "outside the frame"),
        (lambda: MASS.discount(1.2), r"\[0, 1\]"),
        (lambda: MASS.discount([0.5, 0.5]), "contextual_discount"),
        (lambda: MASS.contextual_discount({"a": -1}), r"\[0, 1\]"),
        (
            lambda: MassFunction({0: 1}, range(99)).contextual_discount(
                dict.fromkeys(range(99), 0.5)
            ),
            "limit",
        ),
        (lambda: MassFunction({(): 1}, "ab").pignistic(), "total conflict"),
        (lambda: belief.decide(MASS, losses={"go": {"a": 1}}), "each of the classes"),
        (lambda: belief.decide(MASS, 2), "criterion"),
        (
            lambda: belief.best_set(MassFunction({(0, 1): 1}, range(30)), criterion="belief"),
            "limit",
        ),
        (lambda: belief.fit_contextual_discount([MASS], "ab"), "one for each"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
