"""General frames, against the definitions applied to Python sets."""

import math
from collections import defaultdict
from itertools import chain, combinations, product

import numpy as np
import pytest

from fusewise.belief import MassFunction, combine, conflict, conjunctive_weights, weight_of_conflict
from fusewise.belief._simple import RULES
from fusewise.runtime._errors import InputError

FRAME = frozenset("abcd")
EMPTY = frozenset()
SUBSETS = [frozenset(s) for s in chain(*(combinations("abcd", size) for size in range(5)))]


def random_masses(random):
    sets = [SUBSETS[i] for i in random.choice(range(1, 15), random.integers(1, 4), replace=False)]
    return dict(zip([*sets, FRAME], random.dirichlet(np.ones(len(sets) + 1)), strict=True))


def normalised(masses):
    total = sum(mass for classes, mass in masses.items() if classes)
    return {classes: mass / total for classes, mass in masses.items() if classes}


def enumerated(sources, rule):
    result = defaultdict(float)
    for choice in product(*(source.items() for source in sources)):
        sets, masses = zip(*choice, strict=True)
        weight, common, union = math.prod(masses), FRAME.intersection(*sets), EMPTY.union(*sets)
        if rule == "disjunctive":
            result[union] += weight
        elif common or rule in ("conjunctive", "dempster"):
            result[common] += weight
        elif rule in ("yager", "dubois-prade"):
            result[FRAME if rule == "yager" else union] += weight
        else:
            join = math.prod if rule == "pcr5" else sum
            claims = {one: join(m for other, m in choice if other == one) for one in sets}
            for one, claim in claims.items():
                result[one] += weight * claim / sum(claims.values())
    return normalised(result) if rule == "dempster" else result


def averaged(sources, rule):
    vectors = np.array([[source.get(s, 0) for s in SUBSETS[1:]] for source in sources])
    overlap = np.array([[len(a & b) / len(a | b) for a in SUBSETS[1:]] for b in SUBSETS[1:]])
    steps = vectors[:, None] - vectors
    support = (1 - np.sqrt(np.einsum("ija,ab,ijb->ij", steps, overlap, steps) / 2)).sum(axis=1) - 1
    mean = np.average(vectors, axis=0, weights=support if rule == "deng" else None)
    focal = {s: m for s, m in zip(SUBSETS[1:], mean, strict=True) if m}
    return enumerated([focal] * len(sources), "dempster")


def on_power_set(sources):
    def inverted(values):
        return {a: sum((-1) ** len(b - a) * values[b] for b in SUBSETS if b >= a) for a in SUBSETS}

    logs = [
        inverted({a: -math.log(sum(m for b, m in source.items() if b >= a)) for a in SUBSETS})
        for source in sources
    ]
    least = {a: min(log[a] for log in logs) for a in SUBSETS[:-1]}
    return inverted({b: math.exp(sum(w for a, w in least.items() if not a >= b)) for b in SUBSETS})


def assert_masses(found, expected):
    assert [found[s] for s in SUBSETS] == pytest.approx(
        [expected.get(s, 0) for s in SUBSETS], abs=1e-11
    )


@pytest.mark.parametrize("rule", RULES)
def test_rules_follow_their_definitions(rule):
    random = np.random.default_rng(0)
    for _ in range(15):
        sources = [random_masses(random) for _ in range(random.integers(2, 5))]
        masses = [MassFunction(source, random.permutation(list("abcd"))) for source in sources]
        if rule == "cautious":
            assert_masses(combine(masses, rule, normalize=False), on_power_set(sources))
            expected = normalised(on_power_set(sources))
        else:
            expected = (averaged if rule in ("murphy", "deng") else enumerated)(sources, rule)
        assert_masses(combine(masses, rule), expected)
        assert_masses(combine(masses[:1], rule), sources[0])


def test_conflict_and_its_weight():
    masses = [MassFunction({"a": 0.5, "b": 0.5}), MassFunction({"a": 0.25, "b": 0.75})]
    assert (conflict(masses), weight_of_conflict(masses)) == pytest.approx((0.5, 1))
    assert weight_of_conflict(masses[:1] * 2001) == pytest.approx(2000)
    assert weight_of_conflict([MassFunction({c: 1}, "ab") for c in "ab"]) == math.inf


def test_a_thousand_opposing_sources_cancel():
    pro, contra = (MassFunction({c: 1}, "ab").discount(0.999) for c in "ab")
    fused = combine([pro] * 500 + [contra] * 501)
    assert fused["a"] == pytest.approx(1 / 1001)


@pytest.mark.parametrize("rule", RULES)
def test_a_large_frame_costs_only_its_focal_sets(rule):
    def fused(width):
        blocks = [tuple(range(start * width, (start + 1) * width)) for start in range(3)]
        first = MassFunction({blocks[0]: 0.6, blocks[0] + blocks[1]: 0.4}, range(3 * width))
        second = MassFunction({blocks[1]: 0.3, blocks[2]: 0.7}, range(3 * width))
        return combine([first.discount(0.9), second.discount(0.8)], rule).belief(blocks[1])

    assert fused(200) == pytest.approx(fused(1))


def test_cautious_rule_ignores_a_duplicate_even_under_heavy_conflict():
    masses = [MassFunction({c: 1}, range(40)).discount(1 - 1e-12) for c in range(40)]
    assert combine(masses * 2, "cautious")[0] == pytest.approx(1 / 40)


def test_weights_rebuild_the_mass():
    mass = combine([MassFunction({s: 1}, "abc").discount(0.75) for s in [("a", "b"), ("c",)]],
                   "conjunctive")  # fmt: skip
    assert conjunctive_weights(mass) == pytest.approx({("a", "b"): 0.25, ("c",): 0.25, (): 1})


@pytest.mark.parametrize(
    ("masses", "options", "message"),
    [
        ([], {}, "one or more MassFunction"),
        ([{"a": 1}], {}, "one or more MassFunction"),
        ([MassFunction({"a": 1}), MassFunction({"b": 1})], {}, "frames differ"),
        ([MassFunction({c: 1}, "ab") for c in "ab"], {}, "total conflict"),
        ([MassFunction({"a": 1}, "ab")], {"rule": "cautious"}, "dogmatic"),
        ([MassFunction({"a": 1})], {"rule": "vote"}, "Unknown rule"),
        ([MassFunction({"a": 1})], {"normalize": False}, "conjunctive"),
        ([MassFunction({"a": 0.5, (): 0.5})], {"rule": "pcr6"}, "empty set"),
        ([MassFunction({"a": 0.5, "b": 0.5})] * 40, {"rule": "pcr5"}, "limit"),
        ([MassFunction(dict.fromkeys(range(2000), 1 / 2000))] * 2, {}, "limit"),
        (
            [
                MassFunction({frozenset(range(20)) - {c}: 1}, range(20)).discount(0.5)
                for c in range(20)
            ],
            {"rule": "cautious"},
            "limit",
        ),
    ],
)
def test_refusals(masses, options, message):
    with pytest.raises(InputError, match=message):
        combine(masses, **options)
