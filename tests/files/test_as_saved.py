"""Files as people save them give the clean file's result, or a message with the cause."""

import uuid
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy.special import expit

import fusewise
from fusewise import InputError, read_predictions
from fusewise.data._context import learn_columns
from fusewise.files.tables import _reading
from fusewise.files.tables._reading import read_table, stream_table

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")

RNG, N = np.random.default_rng(0), 120
IDS, Y = [f"r{n}" for n in range(N)], np.arange(N) % 2
P = {name: expit(2 * Y - 1 + RNG.normal(size=N)) for name in ("xgb", "svm")}
PRICE = np.exp(RNG.normal(7, 0.8, N)).round(2)
GUESS = {name: (PRICE * np.exp(RNG.normal(0, 0.2, N))).round(2) for name in P}
DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(N)]


def mean(**options):
    return fusewise.blend(method="mean", no_verdict=True, **options)


@pytest.mark.parametrize(
    ("content", "numbers"),
    [
        ("v;w | 1.173;0,5 | 987;1", [1173, 987]),
        ("v;w | 1.173;1 | 2.500.000;1", [1173, 2_500_000]),
        ("v;w | 1.173;0.5 | 987;1", [1.173, 987]),
        ("v;w | 1,173;1 | 9,870;1", [1.173, 9.87]),
        ("v,w | 1.173,1 | 9.870,1", [1.173, 9.87]),
        ('v,w | "$1,173.16",1 | -$5.00,1 | ($7.50),1', [1173.16, -5, -7.5]),
        ('v,w | "$1,173",1 | $987,1', [1173, 987]),
        ("v;w | 1.173,16 €;1 | 987,00 €;1", [1173.16, 987]),
        ('v,w | "₹12,34,567.50",1 | "₹1,173",1', [1234567.5, 1173]),
        ("v;w | CHF 1'173.16;1 | CHF 987;1", [1173.16, 987]),
    ],
)
def test_amounts_are_read_where_the_file_shows_its_marks(write, content, numbers):
    assert (
        read_table(write("a.csv", f"id{content[1]}" + content.replace("| ", f"| r{content[1]}")))
        .numbers("v")
        .tolist()
        == numbers
    )


@pytest.mark.parametrize(
    "content", ["a;1.173 | b;987", "a;1.173 | b;2.500", "a;1,173 | b;987", "a\t1.173 | b\t987"]
)
def test_marks_that_nothing_settles_are_refused(write, content):
    path = write("a.csv", f"id{content[1]}v | {content}")
    for table in (read_table(path), next(stream_table(path, ["v"]))):
        with pytest.raises(InputError, match=r"line 2.*thousands"):
            table.numbers("v")


def test_money_serves_as_source_and_as_truth(write):
    columns = {"target": PRICE, **GUESS}
    write("a.csv", {"id": IDS} | {k: [f"${x:,.2f}" for x in v] for k, v in columns.items()})
    found, y = read_predictions("a.csv", task="regression", return_labels=True)
    assert (y == PRICE).all()
    assert (list(GUESS.values()) == found.scores[:, :, -1].T).all()


@pytest.mark.parametrize("form", ["{:.2f} kg", "kr {:.2f}", "${:.1f}k", "{:.2f} dollars"])
def test_a_source_with_another_unit_is_not_left_out_in_silence(write, form):
    rows = {"id": IDS, "target": PRICE, **GUESS, "svm": list(map(form.format, GUESS["svm"]))}
    with pytest.raises(InputError, match=r'column "svm".*is not a number'):
        read_predictions(write("a.csv", rows), task="regression")


@pytest.mark.parametrize(
    "ending", [["Total général"], ["GRAND TOTAL:"], ["Sum", "Average"], ["```"]]
)
@pytest.mark.parametrize("saver", ["write_csv", "write_excel", "write_parquet"])
def test_totals_are_left_out_and_said(write, blend, ending, saver):
    frame = pl.DataFrame({"id": IDS, "target": PRICE, **GUESS})
    totals = [frame.sum().with_columns(id=pl.lit(word)) for word in ending]
    getattr(pl.concat([frame, *totals]), saver)("a.xlsx")
    train, _ = blend(["a.xlsx"], task="regression")
    assert (train.labels == PRICE).all()
    assert "left out the totals" in "".join(train.lines)


def test_totals_by_another_name_are_refused(write):
    rows = {"target": PRICE, **GUESS}
    write("a.csv", {"id": [*IDS, "合計"]} | {k: [*v, v.sum()] for k, v in rows.items()})
    with pytest.raises(InputError, match=r"line 122.*row of totals"):
        read_predictions("a.csv", task="regression")


def test_a_first_row_of_totals_is_no_grade(write):
    grades = np.arange(N) % 4
    write("a.csv", {"id": ["All", *IDS], "target": [grades.sum(), *grades], "p": 1.5})
    with pytest.raises(InputError, match=r"line 2.*row of totals"):
        read_predictions("a.csv", task="ordinal")


def test_apply_says_that_it_left_out_the_totals_of_a_long_file(write, monkeypatch):
    monkeypatch.setattr(_reading, "_PART_BYTES", 800)
    monkeypatch.setattr(_reading, "_SMALLEST_PART", 800)
    fusion = mean(train=write("oof.csv", {"target": Y, **P})).fusion
    frame = pl.DataFrame({"id": IDS, **P})
    pl.concat([frame, frame.sum().with_columns(id=pl.lit("Total"))]).write_parquet("a.parquet")
    with pytest.warns(fusewise.FusewiseWarning, match="left out the totals.* from row 121"):
        assert fusewise.apply(fusion, "a.parquet", output="b.csv") == N


def test_total_is_data_anywhere_but_at_the_end(write, monkeypatch):
    monkeypatch.setattr(_reading, "_PART_BYTES", 80)
    monkeypatch.setattr(_reading, "_SMALLEST_PART", 80)
    ids = [*"abcd", "total", *"efg"]
    pl.DataFrame({"id": ids, "p": 0.5}).write_parquet("a.parquet")
    assert [cell for part in stream_table("a.parquet") for cell in part.text("id")] == ids
    pl.DataFrame({"id": [*"abcde", "Total"], "p": 0.5}).write_parquet("a.parquet")
    assert sum(map(len, stream_table("a.parquet"))) == 5  # where it is a part of its own
    assert len(read_table(write("b.csv", "label,p | good,.1 | bad,.2 | good,.3 | average,.4"))) == 4


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", 30 + np.arange(N) % 50),
        ("seed", [42] * N),
        ("weight", RNG.random(N)),
        ("n", 3.5 * Y),
    ],
)
def test_a_stray_column_is_no_source(write, name, cells):
    path = write("oof.csv", {"id": IDS, "target": Y, **P, name: cells})
    with pytest.raises(InputError, match=f"--ignore {name}.*--columns sources"):
        mean(train=path)
    assert read_predictions(path, ignore=name).sources == ("xgb", "svm")
    assert read_predictions(path, columns="sources").sources == ("xgb", "svm", name)


def test_decreasing_declares_a_score(write):
    write("oof.csv", {"id": IDS, "target": Y, **P, "bureau": 850 - 500 * P["xgb"] ** 2})
    found = fusewise.blend(
        train="oof.csv", method="scorecard", decreasing="bureau", no_verdict=True
    )
    assert "bureau" in found.fusion.sources_


@pytest.mark.parametrize(
    ("label", "score", "unit"),
    [
        ("prediction_label", "prediction_score", 1),
        ("mood", "certainty", 1),
        ("label", "score", 100),
    ],
)
def test_a_confidence_is_not_taken_for_the_positive_class(write, label, score, unit):
    for name, p in P.items():
        write(f"{name}.csv", {"id": IDS, label: 1 * (p > 0.5), score: unit * np.maximum(p, 1 - p)})
    with pytest.raises(InputError, match=f"--confidence {score}"):
        mean(test="*.csv")
    if unit == 1:
        fused = mean(test="*.csv", confidence=score).table[:, -1]
        np.testing.assert_allclose(fused, (P["xgb"] + P["svm"]) / 2)


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [-1, 1]])
def test_a_sample_that_holds_labels_gets_labels(write, classes):
    files = {
        "train": write("oof.csv", {"target": np.array(classes)[Y], **P}),
        "test": write("pred.csv", "id,xgb,svm | a,.9,.9 | b,.1,.1"),
        "sample_submission": write("sample.csv", f"id,answer | b,{classes[0]} | a,{classes[0]}"),
    }
    assert mean(**files).table["answer"].to_list() == list(map(str, classes))
    assert mean(**files, write="probabilities").table["answer"].dtype == pl.Float64


def test_opposed_models_are_not_taken_for_classes(write):
    u, v = RNG.normal(size=(2, N))
    write("a.csv", dict(zip("abcd", expit([u, -u, v, -v]), strict=True)))
    with pytest.raises(InputError, match="--columns classes or --columns sources"):
        mean(test="a.csv")


def test_an_excel_number_stored_as_text_rounds_nothing(write):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["id", "007", 8, "x"])
        sheet.write_column("B1", ["p", 1.2345678912e-10, "0.25", 0.123456789012345])
    found = read_predictions("a.xlsx")
    assert found.ids.tolist() == ["007", "8", "x"]
    assert found.scores[:, 0, 1].tolist() == [1.2345678912e-10, 0.25, 0.123456789012345]


@pytest.mark.parametrize(
    "rounded",
    [np.expm1(np.log1p(PRICE)), np.expm1(np.log1p(PRICE.astype("float32"))), PRICE.round()],
)
def test_true_amounts_may_differ_by_rounding_and_no_more(write, rounded):
    write("a.csv", {"id": IDS, "target": PRICE, "p": GUESS["xgb"]})
    write("b.csv", {"id": IDS, "target": rounded, "p": GUESS["svm"]})
    assert (read_predictions("*.csv", task="regression", return_labels=True)[1] == PRICE).all()
    write("b.csv", {"id": IDS, "target": rounded + 2 * (np.arange(N) == 7), "p": GUESS["svm"]})
    with pytest.raises(InputError, match=r'id "r7".* in 1 row'):
        read_predictions("*.csv", task="regression")


def test_late_amounts_may_differ_by_rounding_too(write, blend):
    write("a.csv", {"id": IDS, "target": PRICE, "p": GUESS["xgb"]})
    write("b.csv", {"id": IDS, "target": PRICE.round(), "p": GUESS["svm"]})
    assert (blend(["*.csv"], ["*.csv"], task="regression")[1].late.labels == PRICE).all()


def test_labels_that_can_only_be_amounts_settle_the_task(write, blend):
    write("oof.csv", {"id": IDS, "price": PRICE, **GUESS})
    assert blend(["oof.csv"], target="price")[0].schema.options.task == "regression"
    assert type(mean(train="oof.csv", target="price").fusion).__name__ == "RegressionFusion"
    train, _ = blend([write("oof.csv", {"id": IDS, "target": PRICE, **GUESS})])
    assert (train.schema.options.task, train.labels.tolist()) == ("regression", PRICE.tolist())
    with pytest.raises(InputError, match="no labels"):
        blend([write("oof.csv", {"id": IDS, "target": P["xgb"], "svm": P["svm"]})])


def test_amounts_are_averaged_without_training_files(write):
    found = mean(test=write("pred.csv", GUESS), task="regression")
    np.testing.assert_allclose(found.table[:, -1], (GUESS["xgb"] + GUESS["svm"]) / 2)


@pytest.mark.parametrize("form", ["{0.year}/{0.month}/{0.day}", "{:%Y.%m.%d}", "{} 0:00 UTC"])
def test_dates_serve_as_times_and_as_ids_in_any_format(write, blend, form):
    pl.DataFrame({"id": DAYS, "target": Y, "p": P["xgb"]}).write_excel("a.xlsx")
    stamps = pl.Series(DAYS).cast(pl.Datetime("ns"))
    pl.DataFrame({"id": stamps, "p": P["xgb"]}).reverse().write_parquet("b.parquet")
    days = list(map(form.format, DAYS))
    write("c.csv", {"id": days, "day": days, "p": P["xgb"]})
    train, _ = blend(["a.xlsx", "b.parquet", "c.csv"], time="day")
    assert train.predictions.ids.tolist() == list(map(str, DAYS))
    np.testing.assert_allclose(train.predictions.scores[:, :, 1].T, [P["xgb"]] * 3)
    assert (train.extras["time"] == np.array(DAYS, "datetime64[us]")).all()


def test_parquet_with_an_offset_and_uuids(write, blend):
    pytest.importorskip("pyarrow")
    ids, at = (
        [uuid.UUID(int=n << 70) for n in range(N)],
        pd.date_range("2024", periods=N, tz="+05:30"),
    )
    pd.DataFrame({"id": [u.bytes for u in ids], "at": at, "target": Y, **P}).to_parquet("a.parquet")
    train, _ = blend(["a.parquet"], time="at")
    assert train.predictions.ids.tolist() == list(map(str, ids))
    assert train.extras["time"][0] == np.datetime64("2023-12-31T18:30")


@pytest.mark.parametrize("name", ["€ band", "“a”", "^a.*$", "*"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_any_name_serves_for_a_column(write, name, encoding):
    write("a.csv", f"{name},id,b\n 0.25,x,0.5\n,,\n0.75,y,0.5\n".encode(encoding))
    assert read_predictions("a.csv").sources == (name, "b")
    fusewise.apply(mean(test="a.csv").fusion, "a.csv", output="b.csv")
    assert Path("b.csv").read_text() == "id,prob_1\nx,0.375\ny,0.625\n"


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_serve_in_place_of_files(write, library):
    known, new = {"id": IDS, "target": Y, **P}, {"id": IDS[:9], **{k: p[:9] for k, p in P.items()}}
    expected = fusewise.blend(
        train=write("oof.csv", known), test=write("pred.csv", new), no_verdict=True
    )

    def apart(columns, *names):
        return {k: library.DataFrame({n: columns[n] for n in (*names, k)}) for k in P}

    for given in (
        {"train": library.DataFrame(known), "test": library.DataFrame(new)},
        {"train": apart(known, "id", "target"), "test": list(apart(new, "id").values())[::-1]},
        {"train": library.DataFrame(P), "labels": library.Series(Y), "test": "pred.csv"},
    ):
        found = fusewise.blend(**given, no_verdict=True)
        np.testing.assert_allclose(found.table[:, -1], expected.table[:, -1], rtol=0.05)
        assert list(found.fusion.sources_) == ["xgb", "svm"]
    fusewise.apply(expected.fusion, library.DataFrame(new), output="a.csv")
    assert pl.read_csv("a.csv").equals(expected.table)


def test_a_pandas_index_serves_as_the_ids():
    frame = pd.DataFrame(P, index=IDS)
    found, y = read_predictions(frame, labels=pd.Series(Y, IDS)[::-1], return_labels=True)
    assert (found.ids.tolist(), y.astype(int).tolist()) == (IDS, Y.tolist())
    with pytest.raises(InputError, match='column "svm": each cell holds a List'):
        read_predictions(frame.assign(svm=[[0.5, 0.5]] * N))
    with pytest.raises(InputError, match="Got a float in place of a file"):
        read_predictions(0.5)


def test_an_option_must_name_a_column_of_some_file(write, blend):
    oof, pred = [write("oof.csv", {"target": Y, **P})], [write("pred.csv", P | {"note": Y})]
    assert blend(oof, pred, ignore="note")[1].predictions.sources == ("xgb", "svm")
    for option in ("ignore", "confidence"):
        with pytest.raises(InputError, match=f'no column "nite". Give --{option}'):
            blend(oof, pred, **{option: "nite"})


@pytest.mark.parametrize(
    "name", ["{}/out_of_folds/oof.csv", "out_of_folds_{}.csv", "{}_out-of-fold/predictions.csv"]
)
def test_names_of_sources_lose_the_words_of_their_stage(write, name):
    paths = [write(name.format(k), {"id": IDS, "p": p}) for k, p in P.items()]
    assert read_predictions(paths).sources == ("xgb", "svm")


@pytest.mark.parametrize(
    ("task", "columns", "names"),
    [
        (None, {"target": Y, **P}, ["prediction", "prob_0", "prob_1"]),
        ("regression", {"target": PRICE, **GUESS}, ["prediction"]),
    ],
)
def test_labels_and_probabilities_are_written_together(write, task, columns, names):
    path = write("oof.csv", {"id": IDS, **columns})
    plain = mean(train=path, test=path, task=task, save="m.json").table
    fusewise.apply("m.json", path, output="a.csv", write="both")
    both = pl.read_csv("a.csv")
    assert (plain.columns, both.columns) == (["id", "target"], ["id", *names])
    assert (both[:, -1] == plain["target"]).all()


@pytest.mark.parametrize(("count", "cause"), [(8_000, "limit is 5,000"), (4_000, "the labels are")])
def test_a_flood_of_tags_is_refused_at_once(write, count, cause):
    write("a.csv", {"target": [f"t{n} u" for n in range(count)], "cat": 0.5, "dog": 0.5})
    with pytest.raises(InputError, match=cause):
        read_predictions("a.csv", task="multilabel")


def test_the_top_label_follows_the_threshold(write):
    path = write("oof.csv", {"target": Y, **P})
    options = {"train": path, "test": path, "cutoff": "recall=0.97"}
    top, labels = mean(**options, top=1).table, mean(**options, write="labels").table
    assert top.equals(labels)
    assert (top["target"] == "1").sum() > (P["xgb"] + P["svm"] > 1).sum()


def test_context_is_one_category_in_any_spelling(write):
    spellings = np.array(["Zürich", "ZÜRICH", "Zu\u0308rich", "Bern", "bern"])
    sites = spellings[np.arange(N) % 5]
    plain = np.where(np.arange(N) % 5 < 3, "Zürich", "Bern")
    found = [
        fusewise.blend(train=path, test=path, context="site", no_verdict=True)
        for path in (
            write(f"{n}/oof.csv", {"target": Y, **P, "site": s})
            for n, s in enumerate([sites, plain])
        )
    ]
    column = learn_columns({"site": sites.astype(object)})[0][0]
    assert column.coded(sites.astype(object)).tolist() == (plain == "Zürich").tolist()
    assert found[0].table.equals(found[1].table)


def test_lists_of_labels_pass_over_a_column_of_remarks(write):
    lists = np.array(["xgb", "svm", "XGB svm"])[np.arange(N) % 3]
    write("a.csv", {"id": IDS, "target": lists, **P, "remarks": "checked"})
    found, y = read_predictions("a.csv", task="multilabel", return_labels=True)
    assert (found.classes.tolist(), y[:3].tolist()) == (["xgb", "svm"], [[1, 0], [0, 1], [1, 1]])


@pytest.mark.parametrize(("no", "yes"), [("no", "yes"), ("0", "1")])
def test_class_columns_stay_one_source_where_others_have_one_of_them(write, tmp_path, no, yes):
    a, b, c = 2 * Y - 1 + np.random.default_rng(1).normal(size=(3, N))
    columns = {
        "a": {f"logit_{no}": -a, f"logit_{yes}": a},
        "b": {f"logit_{yes}": b},
        "c": {f"logit_{no}": -c},
    }
    truth, model = {"target": np.where(Y, yes, no)}, tmp_path / "model.json"
    train = [write(f"oof_{k}.csv", {"id": IDS, **truth, **v}) for k, v in columns.items()]
    test = [write(f"pred_{k}.csv", {"id": IDS, **v}) for k, v in columns.items()]
    with pytest.warns(fusewise.FusewiseWarning, match="no probability"):
        fusewise.blend(train=train, method="stacking", no_verdict=True, save=model)
    fusewise.apply(model, test, output=tmp_path / "fused.csv")
    assert np.mean((pl.read_csv(tmp_path / "fused.csv")[:, -1].to_numpy() > 0.5) == Y) > 0.85
