"""Exported models, run by the engines that they are written for."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fusewise
from fusewise import (
    AutoFusion,
    EvidenceFusion,
    InputError,
    MonotoneFusion,
    PoolFusion,
    Predictions,
    StackedFusion,
    to_onnx,
    to_sql,
)
from fusewise.cli._app import main
from fusewise.core._rules import make_combiner
from tests.samples import make_book, make_scores

pytestmark = pytest.mark.filterwarnings("ignore::fusewise.FusewiseWarning")

POOLS = ["mean", "greedy", "best-single", "median", "min", "max", "product"]
ANY_CLASSES = ["stacking", "recalibrated", "evidence", "auto", *POOLS]
SCALES = {"margin": "logits"}


def hard_rows(absent):
    """Every mix of usual, tied, extreme and absent points, probabilities and logits."""
    bureau = [-1.7e308, 300, 599.5, 600, 731, 5000, 1e300]
    pd = [0, 5e-324, 1e-200, 1e-9, 0.03, 0.5, 1 - 1e-12, 1]
    columns = [[*each, *[np.nan] * absent] for each in (bureau, pd, [-800, -1.3, 0, 2.1, 1e30])]
    grid = np.stack(np.meshgrid(*columns), axis=-1).reshape(-1, 3)
    return np.vstack([grid, make_book(60, seed=1)[0].drop_nans().to_numpy()])


@cache
def case(method):
    """A fit on three scales, rows to try it on, and Python's answers for them."""
    book, y = make_book(1500)
    combiner = make_combiner(method, metric="f1", increasing={"bureau": False})
    if not combiner.takes().absent:
        book = book.fill_nan(600)
    combiner.fit(Predictions(book, scale=SCALES), y)
    rows = hard_rows(combiner.takes().absent)
    if method == "min":  # against a veto it tells the least numbers from 0, which exports do not
        rows = rows[(rows[:, 1] != 5e-324) & (rows[:, 2] != -800)]
    return (
        combiner,
        rows,
        combiner.predict_proba(Predictions(rows, sources=book.columns, scale=SCALES)),
    )


def nullable(rows):
    return np.where(np.isnan(rows), None, rows).tolist()


def in_sql(database, combiner, rows, **table):
    query = to_sql(combiner, dialect=database.dialect)
    return database.run(query, combiner.sources_, rows, **table)


def in_onnx(combiner, scores, folder):
    runtime = pytest.importorskip("onnxruntime")
    to_onnx(combiner, folder / "model.onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(folder / "model.onnx", options).run(None, {"scores": scores})


@pytest.mark.parametrize("method", ["scorecard", *ANY_CLASSES])
def test_sql_agrees_with_python(database, method):
    combiner, rows, proba = case(method)
    names, found = in_sql(database, combiner, nullable(rows))
    cut = ["decision"] * (combiner._fusion.cut.threshold is not None)
    assert names == [*combiner.sources_, *cut, "probability"]
    assert_allclose([row[-1] for row in found], proba[:, 1], rtol=0, atol=1e-9)
    if cut:
        assert_array_equal([row[-2] for row in found], combiner._fusion.decided(proba))


@pytest.mark.parametrize("method", ["scorecard", *ANY_CLASSES])
def test_onnx_agrees_with_python(method, tmp_path):
    combiner, rows, proba = case(method)
    found, *decisions = in_onnx(combiner, rows, tmp_path)
    assert_allclose(found, proba, rtol=0, atol=1e-9)
    for decided in decisions:
        assert_array_equal(decided, combiner._fusion.decided(proba))


def test_the_cases_hold_pairs_a_kernel_and_cuts():
    assert case("scorecard")[0].pairs_
    assert case("auto")[0].interaction_
    assert case("stacking")[0].threshold_


@pytest.mark.parametrize(
    "combiner",
    [
        *(make_combiner(method, metric="balanced_accuracy") for method in ANY_CLASSES),
        EvidenceFusion(delta=0.2, select_sources=True),
        PoolFusion(weights=[3, 0, 1]),
        AutoFusion(increasing=[True, False, True], trust=True),
        AutoFusion(metric="balanced_log_loss"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("scale", ["probabilities", "logits"])
def test_onnx_agrees_with_python_on_many_classes(combiner, scale, tmp_path):
    scores, y = make_scores(300, n_classes=4)
    scores[:40] = np.eye(4)[scores[:40].argmax(axis=2)]
    scores[40:60], scores[60:63, 0] = scores[40:60].round(1), 0
    known = ~np.eye(3, 4, dtype=bool) | (not combiner.takes().partial)
    scores = (np.log(scores + 1e-9) if scale == "logits" else scores) * known
    if combiner.takes().absent:
        scores[np.random.default_rng(0).random((300, 3)) < 0.25] = np.nan
    given = Predictions(scores, known=known, scale=scale)
    proba, *decisions = in_onnx(combiner.fit(given, y), scores, tmp_path)
    assert_allclose(proba, combiner.predict_proba(given), rtol=0, atol=1e-9)
    for decided in decisions:
        assert_array_equal(decided, combiner.decide(given))


@pytest.mark.parametrize("in_files", [False, True])
def test_two_columns_on_a_scale_of_their_own_come_as_their_difference(in_files, tmp_path):
    scores, y = make_scores(300, 2, 2)
    logits = np.log(scores) + np.linspace(-3, 3, 300)[:, None, None]
    if in_files:
        for name, (no, yes) in zip("ab", logits.transpose(1, 2, 0), strict=True):
            table = pl.DataFrame({"id": range(300), "logit_0": no, "logit_1": yes, "target": y})
            table.write_csv(tmp_path / f"{name}.csv")
        options = ["--method", "stacking", "--no-verdict", "--columns", "classes"]
        main(["blend", "--train", f"{tmp_path}/*.csv", "--save", f"{tmp_path}/m.json", *options])
        fitted = fusewise.load(tmp_path / "m.json")
    else:
        fitted = make_combiner("stacking").fit(logits, y)
    with pytest.warns(fusewise.FusewiseWarning, match="column less the other"):
        (found,) = in_onnx(fitted, np.diff(logits)[:, :, 0], tmp_path)
    assert_allclose(found, fitted.predict_proba(logits), atol=1e-9)


def test_onnx_names_its_sources_classes_and_nodes(tmp_path):
    onnx = pytest.importorskip("onnx")
    to_onnx(case("scorecard")[0], tmp_path / "card.onnx")
    model = onnx.load(tmp_path / "card.onnx")
    assert len({node.name for node in model.graph.node}) == len(model.graph.node)
    about = {p.key: json.loads(p.value) for p in model.metadata_props}
    assert about == {"sources": ["bureau", "pd", "margin"], "classes": [0, 1]}


def test_a_row_that_python_refuses_gets_no_answer(database, tmp_path):
    rows = np.array([[600, 7, 0], [np.inf, 0.5, 0], [600, np.nan, 0], [600, 0.5, 0]])
    found = in_sql(database, case("stacking")[0], nullable(rows))[1]
    assert [row[-2:] == (None, None) for row in found] == [True, True, True, False]
    for output in in_onnx(case("stacking")[0], rows, tmp_path):
        assert np.isnan(output.reshape(4, -1)).all(axis=1).tolist() == [True, True, True, False]


def test_nan_and_empty_text_are_absent_and_whole_numbers_are_not_rounded(database):
    card = case("scorecard")[0]
    expected = in_sql(database, card, [[None, 1.0, 2.0], [611.0, 0.0, -1.0]])[1]
    whole = in_sql(database, card, [[None, 1, 2], [611, 0, -1]], kind="INTEGER")[1]
    if database.dialect == "sqlite":
        other = in_sql(database, card, [["", "1", "2"], ["611", "0.0", "-1e0"]], kind="TEXT")[1]
    else:
        other = in_sql(database, card, [[np.nan, 1.0, 2.0], [611.0, 0.0, -1.0]])[1]
    assert [row[-1] for row in expected] == [row[-1] for row in whole] == [row[-1] for row in other]


def test_names_and_labels_stay_text(database):
    names, table = ['a"; drop table t', "b {0} \\ -- 'é'", "select"], 'rows"; drop table t'
    labels = np.array(["it's \\ {1}", "x'); drop table t; --"])
    scores, y = make_scores(200)
    given = pl.DataFrame(scores[:, :, 0], schema=names)
    fitted = StackedFusion(metric="f1", pos_label=labels[0]).fit(given, labels[y])
    query = to_sql(fitted, table=table, dialect=database.dialect)
    found = database.run(query, ["id", *names], given.with_row_index().rows(), table)[1]
    assert [row[0] for row in found] == list(range(200))
    assert [row[-2] for row in found] == fitted.decide(given).tolist()
    assert_allclose([row[-1] for row in found], fitted.predict_proba(given)[:, 0], atol=1e-9)


def test_a_source_named_as_the_result_is_refused():
    scores, y = make_scores(200)
    fitted = StackedFusion().fit(pl.DataFrame(scores[:, :2, 1], schema=["a", "Probability"]), y)
    with pytest.raises(InputError, match='adds a column "Probability"'):
        to_sql(fitted)


def test_a_missing_column_is_an_error_and_not_a_string(database):
    with pytest.raises(Exception, match="margin"):
        database.run(to_sql(case("mean")[0], dialect=database.dialect), ["bureau", "pd"], [[1, 1]])


@pytest.mark.parametrize(
    ("method", "n_sources"), [("evidence", 40), ("median", 30), ("best-single", 60), ("mean", 260)]
)
def test_many_sources_keep_the_query_within_limits(database, method, n_sources):
    scores, y = make_scores(200, n_sources)
    fitted = make_combiner(method).fit(scores[:, :, 1], y)
    rows = np.where(np.eye(5, n_sources), np.nan, scores[:5, :, 1])
    found = in_sql(database, fitted, nullable(rows))[1]
    assert_allclose([row[-1] for row in found], fitted.predict_proba(rows)[:, 1], atol=1e-9)


@pytest.mark.parametrize(
    ("dialect", "method", "n_sources", "message"),
    [
        ("postgres", "mean", 900, "columns, and postgres allows 1,664"),
        ("bigquery", "median", 100, "bytes, and bigquery allows 1,000,000"),
    ],
)
def test_a_query_beyond_the_limits_of_its_dialect_is_refused(dialect, method, n_sources, message):
    fitted = make_combiner(method).fit(make_scores(20, n_sources)[0])
    with pytest.raises(InputError, match=message):
        to_sql(fitted, dialect=dialect)


def test_a_scorecard_that_learned_nothing_gives_its_constant(database, tmp_path):
    card = MonotoneFusion(fit_mode="scorecard").fit(np.full((8, 1), 3.0), [0, 0, 0, 1] * 2)
    assert [row[-1] for row in in_sql(database, card, [[5.0], [None]])[1]] == pytest.approx(
        [0.25] * 2, abs=1e-3
    )
    assert_allclose(in_onnx(card, np.array([[5.0], [np.nan]]), tmp_path)[0][:, 1], 0.25, atol=1e-3)


@pytest.mark.parametrize("dialect", ["bigquery", "databricks", "snowflake"])
def test_the_dialects_that_are_not_run_here_parse(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    query = sqlglot.parse_one(to_sql(case("stacking")[0], table="a.b", dialect=dialect), dialect)
    assert query.named_selects[-2:] == ["decision", "probability"]
    assert ("a", "b") in {(table.db, table.name) for table in query.find_all(sqlglot.exp.Table)}


@pytest.mark.parametrize(
    "method", ["monotone", "rank", "plurality-vote", "plain-yager", lambda s: s[:, 0]]
)
def test_a_model_that_cannot_be_exported_says_which_can(method, tmp_path):
    fitted = make_combiner(method).fit(*make_scores())
    for export in (to_sql, lambda model: to_onnx(model, tmp_path / "model.onnx")):
        with pytest.raises(InputError, match=r'Export needs .* "auto", "evidence", "scorecard"'):
            export(fitted)
    assert list(tmp_path.iterdir()) == []


def test_other_requests_that_cannot_be_met_name_the_cause():
    scores, y = make_scores()
    ranks = Predictions(scores[:, :, 1].argsort(axis=0).argsort(axis=0), scale="ranks")
    fine, three = make_scores(n_classes=3)
    merged = pl.DataFrame({"low": fine[:, 0, :2].sum(axis=1), "2": fine[:, 0, 2]})
    coarse = Predictions(
        {"a": merged, "b": pl.DataFrame(fine[:, 1], schema=list("012"))}, coarse={"low": ["0", "1"]}
    )
    for fitted, options, message in [
        (EvidenceFusion().fit(coarse, three), {}, "its coarse classes"),
        (AutoFusion(monotone=True).fit(scores, y), {}, 'its part "monotone"'),
        (PoolFusion().fit(ranks, y), {}, "ranks, which depend on the other rows"),
        (PoolFusion().fit(*make_scores(n_classes=3)), {}, "one number each.* These give 3"),
        (PoolFusion().fit(Predictions(scores, sources="aAb")), {}, '"a", "A" apart'),
        (PoolFusion().fit(scores), {"dialect": "oracle"}, 'Choose one of "duckdb"'),
        (PoolFusion().fit(scores), {"table": ""}, "cannot name a table"),
    ]:
        with pytest.raises(InputError, match=message):
            to_sql(fitted, **options)


def test_the_command_writes_both_and_spares_the_model(tmp_path, monkeypatch, capsys):
    pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    fusewise.save(card := case("scorecard")[0], "card.json")
    sql = ["export", "card.json", "--to", "sql", "--dialect", "sqlite", "--table", "t"]
    assert main(sql) == 0
    query = capsys.readouterr().out
    assert main([*sql, "-o", "card.sql"]) == main(["export", "card.json", "--to", "onnx"]) == 0
    assert main([*sql, "-o", "card.json"]) == main([*sql[:3], "onnx", "-o", "card.json"]) == 2
    assert (
        (tmp_path / "card.sql").read_text()
        == query
        == to_sql(card, table="t", dialect="sqlite") + "\n"
    )
    assert (tmp_path / "card.onnx").stat().st_size < 100_000
    assert main(["export", "card.json", "--to", "onnx"]) == 0
    (tmp_path / "card.onnx").write_bytes(b"a network")
    assert main(["export", "card.json", "--to", "onnx"]) == 2
    assert (tmp_path / "card.onnx").read_bytes() == b"a network"


def test_a_new_prior_says_that_it_drops_the_aim(tmp_path, capsys):
    book, y = make_book(1500)
    fitted = StackedFusion(metric="balanced_log_loss").fit(book.fill_nan(600), y)
    fusewise.save(fitted, tmp_path / "m.json")
    main(["export", str(tmp_path / "m.json"), "--to", "sql", "--prior", "1=0.05"])
    assert "The aim at balanced_log_loss held" in capsys.readouterr().err
    with pytest.warns(fusewise.FusewiseWarning, match="The aim at balanced_log_loss held"):
        fitted.set_prior({1: 0.05})


@pytest.mark.filterwarnings("ignore:.*no probability")
def test_two_columns_on_a_scale_of_their_own_beside_a_lone_column_are_refused(tmp_path):
    scores, y = make_scores(300, 2, 2)
    logits = np.log(scores)
    mixed = make_combiner("stacking").fit({"a": logits[:, 0], "b": scores[:, 1, 1]}, y)
    fusewise.save(mixed, tmp_path / "m.json")
    with pytest.raises(fusewise.InputError, match="one column a source"):
        fusewise.to_sql(tmp_path / "m.json")
    usual = make_combiner("stacking").fit({"a": logits[:, 0, 1], "b": scores[:, 1]}, y)
    assert fusewise.to_sql(usual)
