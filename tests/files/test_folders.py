"""A competitor's folder goes in as it is."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import fusewise
from fusewise import InputError, read_predictions
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._stream import Stream
from fusewise.files.sources._submission import Submission
from fusewise.files.tables import _reading
from fusewise.files.tables._reading import read_table, stream_table
from fusewise.files.tables._writing import check_outputs, write_table

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")

RNG = np.random.default_rng(0)
IDS = np.array([f"r{n}" for n in range(12)])
Y, FOLD = np.arange(12) % 2, np.arange(12) % 3
OOF = {model: 0.3 * Y + 0.7 * RNG.random(12) for model in ("lgb", "xgb")}
NEW = {model: RNG.random((3, 4)) for model in OOF}
CUBE = RNG.dirichlet(np.ones(3), (12, 2))
PETS = np.array(["cat", "dog", "eel"])[FOLD]


def write_folds(write, train, test=None, change=lambda scores: scores, column="p"):
    for model in OOF:
        for fold in range(3):
            words = {"model": model, "fold": fold, "score": 0.9 + fold / 100}
            rows = {"id": IDS, "target": Y, column.format(**words): change(OOF[model])}
            write(train.format(**words), {name: own[fold == FOLD] for name, own in rows.items()})
            if test:
                rows = {"id": list("abcd"), column.format(**words): change(NEW[model][fold])}
                write(test.format(**words), rows)


def streamed(paths, training, **options):
    batches = list(Stream(paths, training, ReadOptions.of("apply", options)))
    return pl.concat(ids for ids, _ in batches), np.concatenate([s.scores for _, s in batches])


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("STAGE_{model}_fold{fold}.csv", "p"),
        ("STAGE_{model}_fold_{fold}_seed_42.csv", "pred_{fold}"),
        ("{model}_f{fold}_{score:.2f}_STAGE.csv", "{model}_fold{fold}"),
        ("STAGE_{model}_{fold}.csv", "p"),
        ("STAGE_{model}_fold{fold}of3_2024-03-1{fold}_18-30.csv", "p"),
        ("{model}/fold{fold}/STAGE.csv", "p"),
    ],
)
def test_files_of_folds_are_one_source(write, blend, name, column):
    names = [name.replace("STAGE", stage) for stage in ("oof", "test")]
    write_folds(write, *names, column=column)
    oof, pred = ([own.replace("{score:.2f}", "*").format(model="*", fold="*")] for own in names)
    train, test = blend(oof, pred)
    order = np.argsort(FOLD, kind="stable")
    assert [name.removesuffix("_seed_42") for name in train.predictions.sources] == ["lgb", "xgb"]
    assert train.predictions.ids.tolist() == IDS[order].tolist()
    assert train.extras["fold"].astype(int).tolist() == FOLD[order].tolist()
    assert train.labels.astype(int).tolist() == Y[order].tolist()
    assert train.predictions.scores[:, :, 1].T.tolist() == [OOF[m][order].tolist() for m in OOF]
    means = [NEW[model].mean(axis=0) for model in NEW]
    np.testing.assert_allclose(test.predictions.scores[:, :, 1].T, means)
    assert "and 2 more, averaged" in test.lines[1]
    assert (streamed(pred, train.schema)[1] == test.predictions.scores).all()
    assert (streamed(oof, train.schema)[1] == train.predictions.scores).all()


def test_folds_mix_with_whole_files_and_are_averaged_as_probabilities(write, blend):
    write_folds(write, "oof_{model}_fold{fold}.csv", "pred_{model}_fold{fold}.csv", logit)
    write("whole_lgb.csv", {"id": IDS, "p": logit(OOF["lgb"])})
    train, test = blend(["whole_lgb.csv", "oof_xgb*"], ["pred_*"], scale="logits")
    assert train.extras["fold"].astype(int).tolist() == FOLD.tolist()
    np.testing.assert_allclose(train.predictions.scores[:, 1, 1], OOF["xgb"])
    np.testing.assert_allclose(test.predictions.scores[:, 0, 1], expit(logit(NEW["lgb"])).mean(0))


def test_sources_with_different_folds_give_none(write, blend):
    write_folds(write, "oof_{model}_fold{fold}.csv")
    for fold in (0, 1):
        write(f"oof_net_fold{fold}.csv", {"id": IDS[fold::2], "p": OOF["xgb"][fold::2]})
    train, _ = blend(["oof_*"])
    assert (train.predictions.shape, train.extras) == ((12, 3, 2), {})


def test_numbered_files_of_the_same_rows_stay_apart(write, blend):
    for n in range(3):
        write(f"oof_net_fold{n}.csv", {"id": IDS, "target": Y, "p": OOF["xgb"]})
        write(f"pred_net_fold{n}.csv", {"id": list("abcd"), "p": NEW["xgb"][n]})
    assert (NEW["xgb"] == blend(["oof_*"], ["pred_*"])[1].predictions.scores[:, :, 1].T).all()


def test_ids_that_are_only_spelled_differently_make_no_folds(write, blend):
    write("oof_1.csv", "id,target,p | 007,0,.1 | 008,1,.8")
    write("oof_2.csv", "id,target,p | 7,0,.2 | 8,1,.7")
    with pytest.raises(InputError, match="spell them alike"):
        blend(["oof_*"])


def test_a_lost_or_overlapping_fold_is_named(write, blend):
    write_folds(write, "oof_{model}_fold{fold}.csv", "pred_{model}_fold{fold}.csv")
    _, test = blend(["oof_xgb*"], ["pred_xgb_fold[01].csv"])
    assert "3 training files but 2 here" in test.lines[-1]
    with pytest.raises(InputError, match=r"oof_xgb_fold0.csv with its 1 other.* missing 4 of"):
        blend(["oof_lgb*", "oof_xgb_fold[01].csv"])
    with pytest.raises(InputError, match=r"a.npy has no ids"):
        blend(["oof_*", write("a.npy", OOF["xgb"])])
    write("oof_xgb_fold3.csv", "id,target,p | r1,1,.5 | s,0,.1 | t,0,.2")
    with pytest.raises(InputError, match=r'fold1.csv and oof_xgb_fold3.csv .* the id "r1"'):
        blend(["oof_xgb*"])


@pytest.mark.parametrize(
    "pair",
    [
        ["lgb=two", "xgb=one"],
        ["oof_lgb.csv=sub/two.csv", "oof_xgb=one.csv"],
        {"lgb": "t*", "xgb": "first"},
    ],
)
def test_pair_settles_names_that_do_not_match(write, blend, pair):
    oof = [write(f"oof_{m}.csv", {"id": IDS, "target": Y, "p": OOF[m]}) for m in OOF]
    pred = [write("sub/one.csv", "id,first | a,.25"), write("sub/two.csv", "id,second | a,.5")]
    with pytest.raises(InputError, match="--pair lgb=one"):
        blend(oof, pred)
    assert blend(oof, pred, pair=pair)[1].predictions.scores[0, :, 1].tolist() == [0.5, 0.25]
    found = read_predictions(pred, like=read_predictions(oof), pair=pair)
    assert found.scores[0, :, 1].tolist() == [0.5, 0.25]


def test_pair_averages_several_and_refuses_what_is_not_there(write, blend):
    oof = [write("oof.csv", {"id": IDS, "target": Y, **OOF})]
    pred = [write("pred.csv", "id,seed_a,seed_b,xgb | a,.25,.75,.1")]
    assert blend(oof, pred, pair="lgb=seed_*")[1].predictions.scores[0, 0, 1] == 0.5
    for pair, message in [
        ("cat=xgb", 'TRAIN is one of "lgb", "xgb"'),
        ("lgb=seed_c", "names none of the sources"),
        ("lgb=pred.csv", "names 3 of the sources"),
        (["lgb=xgb", "xgb=xgb"], "twice"),
    ]:
        with pytest.raises(InputError, match=message):
            blend(oof, pred, pair=pair)


def test_a_sample_submission_gives_the_ids_and_their_order(write, blend):
    sample = write("pred_sample.csv", "key,Risk | c,0 | a,0 | b,0")
    oof = [write("oof_xgb.csv", {"target": Y, "p": OOF["xgb"]})]
    write("pred_xgb.csv", "key,p | a,.1 | b,.2 | c,.3")
    for pred in (["pred_*.csv"], [write("xgb.npy", np.array([0.3, 0.1, 0.2]))]):
        train, test = blend(oof, pred, sample_submission=sample)
        assert (test.schema.id_name, test.predictions.ids.tolist()) == ("key", ["c", "a", "b"])
        assert test.predictions.scores[:, 0, 1].tolist() == [0.3, 0.1, 0.2]
        assert Submission.of(test.schema).results(("0", "1"), "1", "probabilities") == {"Risk": "1"}
        ids, scores = streamed(pred, train.schema, sample_submission=sample)
        assert (ids.to_list(), scores[:, 0, 1].tolist()) == (["c", "a", "b"], [0.3, 0.1, 0.2])
    write("pred_xgb.csv", "key,p | a,.1 | b,.2 | c,.3 | d,.4")
    with pytest.raises(InputError, match=r'missing 1 of the ids.*"d".*and no others'):
        blend(oof, ["pred_xgb.csv"], sample_submission=sample, allow_absent=True)


def test_a_source_may_serve_as_the_sample(write, blend):
    paths = [write("a.csv", "id,p | x,.1 | y,.2"), write("b.csv", "id,p | y,.3 | x,.4")]
    _, test = blend([], paths, sample_submission="b.csv")
    assert test.predictions.scores[:, :, 1].tolist() == [[0.2, 0.3], [0.1, 0.4]]


def test_streamed_folds_may_list_their_rows_in_any_order(write, blend, monkeypatch):
    monkeypatch.setattr(_reading, "_PART_BYTES", 160)
    monkeypatch.setattr(_reading, "_SMALLEST_PART", 160)
    train, _ = blend([write("oof_xgb.csv", {"target": Y, "p": OOF["xgb"]})])
    frame = pl.DataFrame({"id": range(60), "p": np.arange(60) / 64})
    frame.write_parquet("xgb_fold0.parquet")
    pl.concat([frame[9:], frame[:9]]).write_parquet("xgb_fold1.parquet")
    assert (streamed(["xgb_fold*"], train.schema)[1][:, 0, 1] == np.arange(60) / 64).all()


def test_a_sample_submission_names_the_classes_columns(write, blend):
    def results(header, classes, write_as="probabilities"):
        sample = write("sample.csv", f"id,{header} | a" + ",0" * len(header.split(",")))
        _, test = blend([], [write("a.npy", CUBE[:1, 0])], sample_submission=sample)
        return Submission.of(test.schema).results(classes, None, write_as)

    assert results("p_b,p_c,p_a", "abc") == {"p_b": "b", "p_c": "c", "p_a": "a"}
    assert results("c_1,c_2,c_3", "012") == {"c_1": "0", "c_2": "1", "c_3": "2"}
    assert list(results("pet", "abc", "labels")) == ["pet"]
    with pytest.raises(InputError, match="in that order or in sorted order"):
        results("low,mid,high", "012")
    with pytest.raises(InputError, match="--write labels"):
        results("pet", "abc")
    with pytest.raises(InputError, match="Spell each class"):
        results("a,b,x", "abc")


def records(value):
    return [
        {"id": n, "svm": value(svm), "knn": value(knn)}
        for n, (svm, knn) in enumerate(CUBE.tolist())
    ]


def savez(name, **arrays):
    np.savez_compressed(name, **arrays)
    return name


@pytest.mark.parametrize(
    "save",
    [
        lambda write: write("a.npy", CUBE),
        lambda write: savez("a.npz", arr_0=CUBE),
        lambda write: savez("a.npz", svm=CUBE[:, 0], knn=CUBE[:, 1]),
        lambda write: savez("a.npz", p=CUBE[..., ::-1], classes=PETS[2::-1], sources=["s", "k"]),
        lambda write: write("a.jsonl", records(list)),
        lambda write: write("a.jsonl", records(lambda p: {"eel": p[2], "cat": p[0], "dog": p[1]})),
    ],
)
def test_arrays_hold_several_sources_with_a_column_for_each_class(write, blend, save):
    path = save(write)
    train, test = blend([path], [path], write("y.npy", PETS))
    ((_, batch),) = Stream([path], train.schema, ReadOptions())
    for found in (train.predictions, test.predictions, batch, read_predictions(path)):
        assert (found.scores == CUBE).all()


def test_two_classes_in_an_array_follow_the_sorted_labels(write, blend):
    cube = np.stack([np.column_stack([1 - own, own]) for own in OOF.values()], axis=1)
    train, test = blend([write("a.npy", cube)], ["a.npy"], write("y.npy", Y), positive="0")
    assert (train.predictions.scores[..., ::-1] == cube).all()
    assert (test.predictions.scores == train.predictions.scores).all()
    wide = savez("b.npz", oof=cube[:, :, 1], target=Y, id=IDS)
    assert (blend([wide])[0].predictions.scores[:, :, 1] == cube[:, :, 1]).all()


def test_json_lines_may_lack_a_key_but_not_bring_one_late_in_a_stream(write, monkeypatch):
    monkeypatch.setattr(_reading, "_PART_BYTES", 2**20)
    rows = [{"id": f"{n:0200}", "a": 0.5} for n in range(11_000)]
    path = write("a.jsonl", [*rows, {"id": 7, "a": float("nan"), "b": 0.25}])
    found = read_predictions(path, allow_absent=True)
    np.testing.assert_equal(found.scores[-2:, :, 1], [[0.5, np.nan], [np.nan, 0.25]])
    with pytest.raises(InputError, match='the key "b" only after line'):
        list(stream_table(path))


def test_row_names_from_r_serve_as_ids(write):
    write("a.txt", '"x" | "u v" 0.1 | "w,x" 0.2')
    write("b.txt", "x | y 0.5 | z NA")
    assert read_predictions("a.txt").ids.tolist() == ["u v", "w,x"]
    assert read_predictions("b.txt", allow_absent=True).ids.tolist() == ["y", "z"]


@pytest.mark.parametrize("name", ["[UNK]", "[18-25]", "[0, 10)"])
def test_a_class_in_brackets_is_no_printed_array(write, name):
    labels = [name, "b", "b"]
    write("a.csv", {"target": labels, f"p_{name}": [0.9, 0.2, 0.3], "p_b": [0.1, 0.8, 0.7]})
    write("b.csv", {"vote": [name, name, "b"]})
    found, y = read_predictions("*.csv", return_labels=True)
    assert (y.tolist(), found.classes.tolist()) == (labels, [name, "b"])
    assert found.scores[:, :, 0].tolist() == [[0.9, 1], [0.2, 1], [0.3, 0]]


def test_paths_that_no_shell_expanded(write, blend, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(Path("home [1]").resolve()))
    write("home [1]/oof_a.csv", {"p": OOF["xgb"]})
    write("home [1]/y.csv", {"target": Y})
    assert len(blend(["~/oof_*.csv"], labels="~/y*.csv")[0].labels) == 12
    write_table(pl.DataFrame({"p": [0.5]}), "~/f.csv")
    assert (len(read_table("home [1]/f.csv")), Path("~").exists()) == (1, False)
    with pytest.raises(InputError, match="is also an input"):
        check_outputs(["~/y.csv"], ["~/y*.csv"])
    with pytest.raises(InputError, match="Name one file"):
        read_table("~/*.csv")


def test_context_follows_its_rows_and_keeps_its_types(write, blend):
    write("oof.csv", "id,p,size | x,.1,3 | y,.8,NA | z,,1")
    write("y.csv", "id,target,site,sex | z,0,a,f | y,1,7,m | x,0,,f")
    options = {"context": ("size", "site"), "by": "sex", "allow_absent": True}
    pred = [write("pred.csv", "id,p,sex | u,.5,f | v,.6,m")]
    pred.append(write("more.csv", "id,site,size,note | v,7,,a | u,8,2.5,b"))
    train, test = blend(["oof.csv"], pred, "y.csv", **options)
    assert train.predictions.shape == test.predictions.shape == (2, 1, 2)
    np.testing.assert_equal(train.predictions.context, {"size": [3, np.nan], "site": ["", "7"]})
    assert train.by.rows() == [("f",), ("m",)]
    ((_, batch),) = Stream(pred, train.schema, ReadOptions())
    alike = read_predictions(pred, like=train.predictions, ignore="sex")
    for found in (test.predictions, batch, alike):
        np.testing.assert_equal(found.context, {"size": [2.5, np.nan], "site": ["8", "7"]})
    with pytest.raises(InputError, match='No file has the column "size"'):
        blend(["oof.csv"], pred[:1], "y.csv", **options)


@pytest.mark.parametrize(("column", "value"), [("prob_0", 0.25), ("class_0", 0.25), ("0", 0.75)])
def test_a_sample_that_asks_for_class_0_gets_it(column, value, tmp_path):
    (tmp_path / "pred.csv").write_text("id,a,b\n1,0.7,0.8\n2,0.1,0.2\n")
    (tmp_path / "sample.csv").write_text(f"id,{column}\n1,0\n2,0\n")
    found = fusewise.blend(test=tmp_path / "pred.csv", sample_submission=tmp_path / "sample.csv")
    assert found.table[column][0] == pytest.approx(value)
