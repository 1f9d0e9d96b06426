"""Users' own rules and metrics, wherever a method or a metric is taken."""

import json
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import fusewise
from fusewise import Combiner, FusionClassifier, InputError, Metric, Model, PoolFusion, compare
from fusewise.cli._app import main
from fusewise.scoring._metrics import get_metric
from tests.samples import make_scores, saved_and_loaded

SCORES, Y = make_scores(150)
PLUGIN = """
from dataclasses import dataclass
import numpy as np
import fusewise

@fusewise.register("first.arrays")
@dataclass(frozen=True)
class Weighted(fusewise.Model):
    weights: np.ndarray
    def predict(self, scores):
        return (scores * self.weights[:, None]).sum(axis=1)

class First(fusewise.Combiner):
    "Only the first source."
    def learn(self, sample):
        return Weighted(np.eye(sample.scores.shape[1])[0])

def mean(scores):
    return scores.mean(axis=1)
"""


def mean(scores):
    return scores.mean(axis=1)


class Half(PoolFusion):
    def predict_proba(self, scores):
        return np.full((len(scores), 2), 0.5)


class Learns(Combiner):
    def learn(self, sample):
        return mean


def quick(scores=SCORES, y=Y, **options):
    return compare(scores, y, details=False, **options)


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    columns = dict(zip("abc", SCORES[:, :, 1].T, strict=True))
    pl.DataFrame({"id": range(150), "target": Y, **columns}).write_csv("train.csv")
    pl.DataFrame({"id": range(150), **columns}).write_csv("test.csv")
    return "train.csv"


def test_every_form_of_a_rule_is_judged_by_its_own_answers():
    rules = {"mean": "mean", "learns": Learns}
    found = quick(methods=rules | {"plain": mean, "svm": LinearSVC()})
    scores = {each.name: each.score for each in found.methods}
    assert [scores[name] for name in ("learns", "plain")] == pytest.approx([scores["mean"]] * 2)
    assert scores["svm"] < np.log(2)


def test_a_subclass_with_answers_of_its_own_is_never_taken_for_its_parent(train):
    class Never(PoolFusion):
        def decide(self, scores):
            return np.zeros(len(scores), int)

    for refused in (
        lambda: Half().fit(SCORES).explain(SCORES),
        lambda: Half().fit(SCORES).predict(SCORES),
        lambda: quick(methods=[Never()], metric="accuracy"),
        lambda: fusewise.blend(train=train, test="test.csv", method=Half()),
        lambda: fusewise.save(Half().fit(SCORES), "m.json"),
    ):
        with pytest.raises(InputError, match="Move the rule into learn"):
            refused()


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (lambda scores: 1 / 0, "ZeroDivisionError"),
        (lambda scores: scores[:, 0, 1], r"shape (30,)"),
        (lambda scores: scores[:, 0] * np.nan, "[nan nan]"),
        (lambda scores: np.log(scores[:, 0]), "none negative"),
        (Combiner(), "has no rule"),
        (LogisticRegression(C=-1), "'C'"),
        (3, "Unknown method"),
    ],
)
def test_a_faulty_rule_is_listed_and_the_rest_go_on(rule, reason):
    found = quick(methods={"bad": rule, "mean": "mean"})
    assert (found.method, found.skipped[0].name) == ("mean", "bad")
    assert reason in found.skipped[0].reason


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_gets_flat_columns(n_classes):
    X, y = make_scores(90, 4, n_classes)[0][:, :, 0], make_scores(90, 4, n_classes)[1]
    members = [("bayes", GaussianNB()), ("logistic", LogisticRegression())]
    model = FusionClassifier(members, combiner=LogisticRegression()).set_params(combiner__C=5)
    known = model.fit(X, y).oof_predictions_.scores
    top = LogisticRegression(C=5).fit(
        known[:, :, 1] if n_classes == 2 else known.reshape(90, -1), y
    )
    assert_allclose(model.predict_proba(X), top.predict_proba(model.transform(X)))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("rule", [mean, Learns(), LogisticRegression()])
def test_a_rule_that_cannot_be_saved_says_so_before_any_file_is_read(train, rule):
    Path("empty.csv").touch()
    with pytest.raises(InputError, match="cannot be saved"):
        fusewise.blend(train="empty.csv", method=rule, save="m.json")


def test_a_registered_model_keeps_every_kind_of_field(registry):
    @dataclass(frozen=True)
    class Inner:
        names: tuple[str, ...]
        by_name: dict[str, float]

    @fusewise.register("kept")
    @dataclass(frozen=True)
    class Kept(Model):
        limits: np.ndarray
        order: np.ndarray
        inner: Inner
        share: float | None = None

        def predict(self, scores):
            return scores[:, self.order[0]]

    class Keeps(Combiner):
        def learn(self, sample):
            return Kept(np.array([0.5, np.inf]), np.array([2, 0]), Inner(("inf",), {"a": 1.5}))

    fusion = Keeps().fit(SCORES, Y)
    loaded = saved_and_loaded(fusion)
    assert repr(loaded._fusion.model) == repr(fusion._fusion.model)
    assert_array_equal(loaded.predict_proba(SCORES), SCORES[:, 2])


def test_built_in_names_cannot_be_taken(registry):
    @dataclass(frozen=True)
    class Other(Model):
        pass

    for name, thing in (
        ("mean", mean),
        ("stacking", Other),
        ("f1", get_metric(metrics.f1_score, 2)),
    ):
        with pytest.raises(InputError, match="taken"):
            fusewise.register(name, thing)


@pytest.mark.parametrize("name", ["planted", "planted:Thing", "planted.Thing"])
@pytest.mark.parametrize("field", ['"kind":"pools.mean"', '"method": "mean"'])
def test_a_file_that_names_something_unknown_imports_nothing(train, name, field):
    Path("planted.py").write_text("Thing = None")
    sys.path.append(str(Path.cwd()))
    fusewise.save(PoolFusion().fit(SCORES), "m.json")
    content = json.loads(
        Path("m.json").read_text().replace(field, f'{field.split(":")[0]}:"{name}"')
    )
    Path("m.json").write_text(json.dumps(content | {"checksum": None}))
    with pytest.raises(InputError, match=f'"{name}", which is unknown'):
        fusewise.load("m.json")
    assert "planted" not in sys.modules


def test_the_commands_find_an_installed_method(train):
    Path("site/mine-1.0.dist-info").mkdir(parents=True)
    Path("site/mine.py").write_text(PLUGIN)
    Path("site/mine-1.0.dist-info/METADATA").write_text("Name: mine\nVersion: 1.0\n")
    entries = "[fusewise.methods]\nfirst = mine:First\nbroken = mine:Gone\n"
    Path("site/mine-1.0.dist-info/entry_points.txt").write_text(entries)

    def run(*lines):
        program = (
            f"from fusewise.cli._app import main\nfor x in {lines}: assert not main(x.split())"
        )
        paths = os.pathsep.join(["site", *sys.path])
        done = subprocess.run(
            [sys.executable, "-c", program],
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONPATH": paths},
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    told = run(
        "blend --train train.csv --method first --compare mine:mean --save m.json", "methods"
    )
    told = " ".join(told.split())
    assert all(words in told for words in ("Only the first source", "mine:mean", "failed to load"))
    run("apply m.json test.csv -o out.csv")
    assert_allclose(pl.read_csv("out.csv")["target"], SCORES[:, 0, 1])


def test_benchmark_takes_a_rule_and_a_metric_from_the_current_folder(train):
    Path("local_rules.py").write_text("def mean(scores):\n    return scores.mean(axis=1)\n")
    line = "benchmark train.csv --splits 1 --folds 2 --methods mean local_rules:mean"
    assert main([*line.split(), "--metric", "sklearn.metrics:brier_score_loss"]) == 0
    ours, theirs = pl.read_csv("benchmark/scores.csv")["brier_score_loss"]
    assert theirs == pytest.approx(ours)


def test_results_of_a_rule_that_may_have_changed_are_not_resumed(tmp_path):
    def score(source):
        return quick(methods={"it": lambda scores: scores[:, source]}, resume=tmp_path).score

    assert score(0) < score(2)


@pytest.mark.parametrize(
    ("function", "name", "n_classes"),
    [
        (metrics.log_loss, "log_loss", 3),
        (metrics.roc_auc_score, "roc_auc", 2),
        (metrics.matthews_corrcoef, "mcc", 3),
        (lambda y, decided: np.mean(y == decided), "accuracy", 2),
        (lambda y, proba: -np.log(proba[np.arange(len(y)), y]).mean(), "log_loss", 2),
    ],
)
def test_a_plain_function_judges_as_the_built_in_metric_does(function, name, n_classes):
    scores, y = make_scores(300, 2, n_classes)
    ours, theirs = (quick(scores, y, methods=["mean"], metric=m, cv=2) for m in (name, function))
    assert (theirs.greater_is_better, theirs.verdict) == (ours.greater_is_better, ours.verdict)
    assert theirs.score == pytest.approx(ours.score, abs=0.02)
    width = ours.gain.high - ours.gain.low
    assert theirs.gain.high - theirs.gain.low == pytest.approx(width, rel=0.35)
    assert json.loads(theirs.to_json())["metric"] == function.__name__.replace("<lambda>", "metric")


def test_a_metric_on_labels_moves_the_threshold_to_its_costs():
    def cost(y, decided):
        return np.mean(9 * (y > decided) + (y < decided))

    metric = Metric(cost, greater_is_better=False, needs="labels")
    scores, y = make_scores(2000)
    assert fusewise.StackedFusion(metric=metric).fit(scores, y).threshold_ == pytest.approx(
        0.1, abs=0.05
    )
    with pytest.raises(InputError, match="takes no sample_weight"):
        quick(methods=["mean"], metric=metric, sample_weight=1 + Y)
    with pytest.raises(InputError, match="same score"):
        quick(methods=["mean"], metric=lambda y, answer: 1.0)


def test_rank_tests_take_any_table():
    table = {"set": list("abcdefg"), "low": np.arange(7.0), "high": np.arange(7.0) * 2 + 1}
    for given in (table, pl.DataFrame(table), pd.DataFrame(table).set_index("set")):
        ranking = fusewise.rank_tests(given, greater_is_better=True)
        assert (ranking.methods, ranking.pairwise_p[0, 1]) == (("high", "low"), 2 / 2**7)
    with pytest.raises(InputError, match='"method 2" has no finite score in row 1'):
        fusewise.rank_tests([[1, np.nan], [1, 2]])
