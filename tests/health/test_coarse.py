"""Sources that score a set of classes."""

import pickle

import numpy as np
import polars as pl
import pytest

import fusewise
from fusewise import AutoFusion, EvidenceFusion, InputError, Predictions, StackedFusion
from fusewise.belief import MassFunction, combine, conflict
from tests.health.faults import split
from tests.samples import log_loss

CLASSES = ["bike", "bus", "car", "truck", "walker"]
SETS = {
    "vehicle": ["bus", "car", "truck"],
    "small": ["bike", "car", "truck"],
    "slow": ["bike", "walker"],
}
COLUMNS = {
    "radar": ["vehicle", "slow"],
    "sonar": ["bus", "small", "walker"],
    "camera": CLASSES,
}


def frames(scores):
    """Each source's scores, summed over its sets."""
    return {
        source: pl.DataFrame(
            {name: own[:, np.isin(CLASSES, SETS.get(name, [name]))].sum(axis=1) for name in names}
        )
        for (source, names), own in zip(COLUMNS.items(), scores.swapaxes(0, 1), strict=True)
    }


@pytest.fixture(scope="module")
def data():
    oof, y, test, y_test = split(3, 5)
    return Predictions(frames(oof), coarse=SETS), np.array(CLASSES)[y], test[:300], y_test[:300]


@pytest.mark.parametrize("rule", ["dempster", "conjunctive", "yager"])
def test_masses_are_those_of_the_general_theory(data, rule):
    scores, trust = data[2][:12].copy(), {"radar": 0.9, "sonar": 0.7, "camera": 0.5}
    scores[::2, 2], scores[::3, 1] = np.nan, np.nan
    given = frames(scores)
    fusion = EvidenceFusion(rule=rule, reliability=trust).fit(Predictions(given, coarse=SETS))
    masses, proba = fusion.predict_mass(given), fusion.predict_proba(given)
    for row in range(len(scores)):
        bodies = [
            MassFunction({tuple(SETS.get(k, [k])): v for k, v in own.items()}, CLASSES).discount(r)
            for source, r in trust.items()
            if not np.isnan([*(own := given[source].row(row, named=True)).values()]).any()
        ]
        fused = combine(bodies, rule=rule)
        assert masses.belief[row] == pytest.approx([fused[name] for name in CLASSES])
        assert masses.plausibility[row] == pytest.approx([fused.plausibility([c]) for c in CLASSES])
        assert masses.ignorance[row] == pytest.approx(fused[tuple(CLASSES)])
        assert masses.conflict[row] == pytest.approx(conflict(bodies))
        assert proba[row] == pytest.approx([fused.pignistic()[name] for name in CLASSES])


def test_a_radar_alone_believes_in_no_car():
    radar = {"radar": pl.DataFrame({"vehicle": [0.9], "person": [0.1]})}
    readings = Predictions(radar, coarse={"vehicle": ["car", "truck"]})
    fusion = EvidenceFusion(reliability=0.8).fit(readings)
    masses = fusion.predict_mass(readings)
    assert fusion.classes_.tolist() == ["car", "person", "truck"]
    assert masses.belief[0].tolist() == [0, pytest.approx(0.08), 0]
    assert masses.plausibility[0] == pytest.approx([0.92, 0.28, 0.92])


@pytest.mark.parametrize("method", [EvidenceFusion, AutoFusion])
def test_nor_does_it_when_learned(data, method):
    oof, y, test, _ = data
    fusion, alone = method().fit(oof, y), test.copy()
    alone[:, 1:] = np.nan
    masses = fusion.predict_mass(frames(alone))
    assert masses.belief.max() < 1e-12
    assert masses.plausibility[:, 1] == pytest.approx(masses.plausibility[:, 2])
    assert masses.plausibility[:, :2].sum(axis=1) == pytest.approx(1 + masses.ignorance)
    assert fusion.predict_mass(frames(test)).belief.max(axis=1).mean() > 0.7


@pytest.mark.parametrize(
    "fusion",
    [EvidenceFusion(), EvidenceFusion(reliability="accuracy"), StackedFusion(), AutoFusion()],
)
def test_learned_methods_gain_by_it_and_remember_it(data, fusion, tmp_path):
    oof, y, test, y_test = data
    proba = fusion.fit(oof, y).predict_proba(Predictions(frames(test), coarse=SETS))
    assert log_loss(y_test, proba) < 0.7 * log_loss(y_test, test[:, 2])
    fusewise.save(fusion, tmp_path / "model.json")
    for stored in (fusewise.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fusion))):
        assert np.array_equal(stored.predict_proba(frames(test)), proba)
    health = fusion.check(frames(test))
    assert (health.faulty, health.sources["radar"].bins[:2]) == ((), ("slow", "vehicle"))


def test_accuracy_is_that_of_the_sets(data):
    oof, y = data[:2]
    said = oof.scores[:, 0, 1:4].sum(axis=1) > 0.5
    right = said == np.isin(y, SETS["vehicle"])
    assert EvidenceFusion(reliability="accuracy").fit(oof, y).reliability_[0] == pytest.approx(
        right.mean()
    )


def test_an_array_may_hold_the_coarse_column():
    scores = [[[0, 0, 0.2, 0.8], [0.5, 0.3, 0.2, 0]]]
    found = Predictions(scores, classes=["a", "b", "c", "ab"], coarse={"ab": ["a", "b"]})
    assert found.scores.tolist() == [[[0.4, 0.4, 0.2], [0.5, 0.3, 0.2]]]
    assert pickle.loads(pickle.dumps(Predictions(scores))).shape == (1, 2, 4)


@pytest.mark.parametrize(
    ("coarse", "words"),
    [
        (["vehicle"], "Give a dict"),
        ({"vehicle": "car"}, "two or more"),
        (SETS | {"vehicle": ["car", "small"]}, "not coarse themselves"),
        (SETS | {"lorry": ["car", "truck"]}, "No source has a column"),
        (SETS | {"vehicle": ["bus", "cars"]}, '"cars", which no source scores'),
        (SETS | {"small": ["bus", "car"]}, '"bus" once more'),
    ],
)
def test_bad_sets_are_refused(data, coarse, words):
    with pytest.raises(InputError, match=words):
        Predictions(frames(data[2]), coarse=coarse)


def test_other_sets_than_in_training_and_other_rules_are_refused(data):
    oof, y, test, _ = data
    with pytest.raises(InputError, match='"radar" scores finer classes'):
        EvidenceFusion().fit(oof, y).predict_proba(test)
    with pytest.raises(InputError, match='"source 1" scores coarser classes'):
        EvidenceFusion().fit(oof.scores, y).predict_proba(oof)
    with pytest.raises(InputError, match="takes no coarse sources"):
        EvidenceFusion(rule="pcr6").fit(oof, y)
