"""From prediction files to sources, classes and labels."""

from datetime import timedelta

import numpy as np
import pytest
from scipy.special import expit, softmax

from fusewise import InputError, PoolFusion, read_predictions

A = "id,target,p | x,0,0.1 | y,1,0.8 | z,1,0.6"


def positive(found):
    return found.scores[:, :, 1].T.tolist()


def test_rows_are_joined_by_id_and_classes_by_name(write):
    write("a.csv", "id,cat,dog,eel | 007,0.7,0.2,0.1 | 7,0.1,0.1,0.8")
    write("b.csv", "prob_Eel,ID,prob_Cat,prob_Dog | 0.5,7,0.3,0.2 | 0,007,0.6,0.4")
    found = read_predictions("*.csv")
    assert (found.ids.tolist(), found.classes.tolist()) == (["007", "7"], ["cat", "dog", "eel"])
    assert found.scores[:, 1].tolist() == [[0.6, 0.4, 0], [0.3, 0.2, 0.5]]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("id,p | x,.1 | y,.2 | x,.3", r'b.csv, line 4: the id "x" is duplicated \(first on line 2'),
        (
            "id,p | x,.1 | y,.2",
            r'b.csv is missing 1 of the ids in a.csv \(first: "z".*allow-absent',
        ),
        ("id,p | x,.1 | y,.2 | z,.3 | w,.3", r'a.csv is missing 1 of the ids in b.csv.*"w"'),
        ("id,p | X,.1 | y,.2 | z,.3", 'It has "X"'),
        ("id,p | x,.1 | ,.2 | z,.3", "b.csv, line 3.*the id is empty"),
        ("id,target,p | z,0,.1 | y,1,.2 | x,0,.3", 'line 2: the label of id "z" is "0", but "1"'),
        ("id,target,p | x,,.1 | y,1,.2 | z,1,.3", "line 2.*the label is empty"),
        ("id,target,p | x,0,.1 | y,.5,.2 | z,1,.3", 'line 3.*".5" is not a class'),
        ("id,p | x,.1 | y,oops | z,.3", 'b.csv, line 3, column "p": "oops" is not a number'),
        ("id,p | x,.1 | y,NA | z,.3", "b.csv, line 3.*allow-absent"),
        ("id,p | x,.1 | y,inf | z,.3", "b.csv, line 3.*not finite"),
        ("p | .1 | .2", "b.csv has no ids, and its 2 rows"),
        ("key,p | x,.1 | y,.2 | z,.3", "b.csv.*--id"),
        ("a_id,b_id,p | x,x,.1 | y,y,.2 | z,z,.3", "several columns.*--id"),
        ("id,no,yes | x,.1,.9 | y,.2,.8 | z,.3,.7", "Name one column after each class"),
    ],
)
def test_a_fault_is_named_with_its_place(write, blend, other, message):
    with pytest.raises(InputError, match=message):
        blend([write("a.csv", A), write("b.csv", other)])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id,target,p | x,1,.1 | y,1.0,.2", {}, "a.csv.*one class only"),
        ("id,y,p | x,0,.1 | y,1,.2", {}, "no labels.*--target"),
        ("id,target,p | x,ham,.1 | y,spam,.2", {}, "--positive"),
        ("id,target,p | x,a,.1 | y,b,.2 | z,c,.2", {}, "serves two classes"),
        (A + " | w,0,1.2", {"scale": "probabilities"}, r"line 5.*outside \[0, 1\].*--scale"),
        ("id,target,a,b,c | x,a,7,1,1 | y,b,1,7,1 | z,c,1,1,7", {}, r"line 2.*outside \[0, 1\]"),
        (A, {"positive": "yes"}, '--positive is "yes"'),
        (A, {"id": "key"}, 'no column "key"'),
        (A, {"group": "site"}, 'no column "site"'),
        ("id,target,t,p | x,0,01/02/2024,.1 | y,1,02/01/2024,.2", {"time": "t"}, "year first"),
        ("id,target,w,p | x,0,-1,.1 | y,1,1,.2", {"weight": "w"}, "line 2.*weight"),
    ],
)
def test_what_an_option_settles_is_not_guessed(write, blend, content, options, message):
    with pytest.raises(InputError, match=message):
        blend([write("a.csv", content)], **options)


def test_other_columns_follow_their_ids(write, blend):
    write("a.csv", "id,fold,p | x,1,.1 | y,2,.8")
    write("y.csv", "id,y,site,w,t | y,1,02,2,2024-03-01 10:30 | x,0,01,0.5,2024-03-01")
    options = {"target": "y", "group": "site", "fold": "fold", "weight": "w", "time": "t"}
    train, _ = blend(["a.csv"], labels="y.csv", **options)
    extras = {role: values.tolist() for role, values in train.extras.items()}
    assert np.diff(extras.pop("time")) == timedelta(hours=10.5)
    assert extras == {"group": ["01", "02"], "fold": ["1", "2"], "weight": [0.5, 2]}
    assert train.labels.tolist() == ["0", "1"]


def test_a_lone_column_scores_the_positive_class_or_the_one_it_names(write):
    write("a.csv", "id,target,p,prob_spam | x,ham,0.75,0.125 | y,spam,0.25,0.875")
    found, y = read_predictions("a.csv", positive="ham", return_labels=True)
    fused = PoolFusion().fit(found, y)
    assert fused.classes_[fused._fusion.layout.positive] == "ham"
    assert fused.predict_proba(found)[:, 0].tolist() == [0.8125, 0.1875]


def test_numbered_columns_are_classes_only_if_they_compete(write):
    classes = write("a.csv", "id,target,p_1,p_0 | x,0,.1,.9 | y,1,.8,.2 | z,1,.6,.4")
    sources = write("b.csv", "id,target,m_1,m_0 | x,0,.1,.2 | y,1,.8,.7 | z,1,.6,.9")
    assert positive(read_predictions(classes)) == [[0.1, 0.8, 0.6]]
    assert positive(read_predictions(sources)) == [[0.1, 0.8, 0.6], [0.2, 0.7, 0.9]]


def test_same_columns_that_do_not_sum_to_one_need_a_word(write):
    paths = [write(name, "id,cat,dog | x,.1,.2 | y,.9,.6") for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="--columns classes"):
        read_predictions(paths)
    assert read_predictions(paths, columns="classes").sources == ("a", "b")
    assert len(read_predictions(paths, columns="sources").sources) == 4


def test_hard_labels_and_sources_that_know_some_classes(write):
    write(
        "a.csv",
        "id,target,svm_a,svm_b,svm_c,knn_c,knn_a"
        " | x,a,.5,.3,.2,.1,.9 | y,c,0,1,0,.5,.5 | z,b,0,1,0,1,0",
    )
    write("b.csv", "id,label | x,C | y,b | z,b")
    found = read_predictions(["a.csv", "b.csv"])
    assert found.sources == ("svm", "knn", "b")
    assert found.scores[0].tolist() == [[0.5, 0.3, 0.2], [0.9, 0, 0.1], [0, 0, 1]]
    assert found.known[1].tolist() == [True, False, True]


def test_a_class_that_no_label_shows_is_kept(write):
    found = read_predictions(write("a.csv", "id,target,a,b,c | x,a,.5,.3,.2 | y,b,.1,.8,.1"))
    assert (found.shape, found.classes.tolist()) == ((2, 1, 3), ["a", "b", "c"])


def test_logits_and_ranks(write):
    logits = np.array([[2.0, -1, 0], [0, 900, -900]])
    found = read_predictions(write("a.npy", logits), scale="logits", columns="classes")
    np.testing.assert_allclose(found.scores[:, 0], softmax(logits, axis=1))
    write("b.csv", "id,a,b | x,-2.5,.1 | y,0.5,.2")
    found = read_predictions("b.csv", scale="logits")
    np.testing.assert_allclose(positive(found), [expit([-2.5, 0.5]), [0.1, 0.2]])
    ranks = write("c.csv", "id,r | x,3 | y,1 | z,2")
    assert positive(read_predictions(ranks, scale="ranks")) == [[0.75, 0.25, 0.5]]


def test_absent_sources(write):
    paths = [write("a.csv", "id,p | x,.1 | y,"), write("b.csv", "id,p | z,.3 | y,.2")]
    found = read_predictions(paths, allow_absent=True)
    assert found.ids.tolist() == ["x", "y", "z"]
    np.testing.assert_equal(positive(found), [[0.1, np.nan, np.nan], [np.nan, 0.2, 0.3]])


def test_position_is_used_only_without_ids_and_is_announced(write, blend):
    train, _ = blend([write("a.csv", A), write("b.npy", np.array([0.2, 0.3, 0.4]))])
    assert positive(train.predictions)[1] == [0.2, 0.3, 0.4]
    assert "  b.npy: no ids, so joined by position" in train.lines
    with pytest.raises(InputError, match="different orders"):
        blend(["a.csv", "b.npy", write("c.csv", "id,p | z,.1 | y,.2 | x,.3")])


def test_a_shuffled_pandas_index_serves_as_ids(write):
    paths = [write("a.csv", ",p | 0,.1 | 1,.2 | 2,.3"), write("b.csv", ",p | 2,.6 | 0,.4 | 1,.5")]
    assert positive(read_predictions(paths)) == [[0.1, 0.2, 0.3], [0.4, 0.5, 0.6]]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("oof_xgb:p oof_xgb2:p", "xgb_test:p pred_xgb2:p"),
        ("oof_a:xgb_prob oof_b:cat_prob", "one:xgb_prob two:cat_prob"),
        ("xgb/oof:p cat/oof:p", "xgb/test:p cat/test:p"),
        ("oof_xgb_0.912:p oof_cat_0.9:p", "sub_xgb_0.905:target sub_cat_final:target"),
    ],
)
def test_test_files_pair_by_what_their_names_share(write, blend, train, test):
    def files(names, start):
        named = [name.split(":") for name in names.split()]
        return [
            write(f"{a}.csv", f"id,{b} | x,.{start + n} | y,.9") for n, (a, b) in enumerate(named)
        ]

    labels = write("y.csv", "id,target | x,0 | y,1")
    first, second = blend(files(train, 1), files(test, 3)[::-1], labels)
    assert first.predictions.sources == second.predictions.sources
    assert second.predictions.scores[0, :, 1].tolist() == [0.3, 0.4]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("pred_xgb_1", 'No file pairs with the source "cat_1"'),
        ("pred_xgb_1 pred_svm_1", "does not clearly pair"),
        ("pred_xgb_1 pred_cat_2", "does not clearly pair"),
        ("pred_xgb_1 pred_cat_1 pred_svm", "pred_svm.csv pairs with none"),
    ],
)
def test_an_unclear_pairing_is_refused(write, blend, test, message):
    train = [write(f"oof_{name}_1.csv", A) for name in ("xgb", "cat")]
    with pytest.raises(InputError, match=message):
        blend(train, [write(f"{name}.csv", "id,p | u,.5") for name in test.split()])


def test_files_and_columns_that_contradict_each_other_are_refused(write, blend):
    train = [write(f"oof_{name}.csv", A.replace(",p", f",{name}")) for name in ("xgb", "cat")]
    test = [write("pred_xgb.csv", "id,cat | u,.5"), write("pred_cat.csv", "id,xgb | u,.5")]
    with pytest.raises(InputError, match="by the name of its file"):
        blend(train, test)


def test_like_pairs_with_a_fit_whose_classes_are_not_text(write):
    fused = PoolFusion().fit({"xgb": [0.1, 0.9], "cat": [0.2, 0.7]}, [False, True])
    found = read_predictions(write("a.csv", "id,cat_prob,other,xgb_prob | u,.25,1,.75"), like=fused)
    assert positive(found) == [[0.75], [0.25]]
    assert fused.predict_proba(found).tolist() == [[0.5, 0.5]]


def test_files_from_real_competitions(shared, blend):
    wild = shared / "data" / "wild"
    train, test = blend([wild / "mallorn/oof_*"], [wild / "mallorn/pred_*"])
    assert (train.predictions.shape, test.predictions.shape) == ((3043, 3, 2), (7135, 3, 2))
    awkward = wild / "plant_shangguan"
    paths = [wild / "plant_kligvasser/*", awkward / "resnet34.csv", awkward / "submission*"]
    assert read_predictions(paths).shape == (1821, 6, 4)
    labels = awkward / "val_fold_0_seed_960630.csv"
    found, y = read_predictions(
        awkward / "oof_*", labels=labels, scale="logits", return_labels=True
    )
    assert PoolFusion().fit(found).score(found, y) == pytest.approx(0.934, abs=5e-4)
    for fold, cause in ((0, "is a printed array"), (2, "the numbers are lost")):
        with pytest.raises(InputError, match=cause):
            read_predictions(awkward / f"resnet34_fold_{fold}_*")


def test_a_label_that_no_source_scores_is_refused(write, blend):
    with pytest.raises(InputError, match='line 4: the label is "cta"'):
        blend([write("a.csv", "target,cat,dog | cat,.7,.3 | dog,0,1 | cta,1,0")])


def test_a_label_in_another_spelling_is_the_same_class(write, blend):
    train, _ = blend([write("a.csv", "target,cat,dog | cat,1,0 | dog,0,1 | Cat,1,0 | cat,.7,.3")])
    assert train.labels.tolist() == ["cat", "dog", "cat", "cat"]
    assert '  among the labels, "Cat" is read as "cat"' in train.lines


def test_accents_join_however_they_are_composed(write):
    paths = [write("a.csv", "id,p | \u00e9,.1 | x,.2"), write("b.csv", "id,p | x,.3 | e\u0301,.4")]
    assert positive(read_predictions(paths)) == [[0.1, 0.2], [0.4, 0.3]]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("id,p | 007,.1 | 100,.2", "id,p | 7,.1 | 100,.2", "spell them alike"),
        ("id,p | a,.1", "id,p | b,.1", "shares no id"),
        ("p | .1 |  | .3 | .4", "p | .1 | .2 |  | .4", "empty rows differ"),
    ],
)
def test_allowing_absent_sources_hides_no_mismatch(write, first, second, message):
    with pytest.raises(InputError, match=message):
        read_predictions([write("a.csv", first), write("b.csv", second)], allow_absent=True)


def test_ids_may_also_be_the_times(write, blend):
    content = "id,target,p | 1,0,.1 | 2,1,.8"
    train, test = blend([write("oof_a.csv", content)], [write("pred_a.csv", content)], time="id")
    assert (train.extras["time"].tolist(), test.predictions.ids.tolist()) == ([1, 2], ["1", "2"])


def test_a_few_test_rows_keep_the_scale_of_training(write, blend):
    train = write("oof.csv", "id,target,a,b | x,0,-2,.1 | y,1,3,.8")
    _, test = blend([train], [write("pred.csv", "id,a,b | u,0.5,.25")], scale="logits")
    np.testing.assert_allclose(positive(test.predictions), [[expit(0.5)], [0.25]])


def test_class_numbers_from_one_are_a_header(write):
    found = read_predictions(write("a.csv", "1,2,3 | .1,.2,.7 | .5,.3,.2"))
    assert (len(found), found.classes.tolist()) == (2, ["1", "2", "3"])


def test_a_column_named_0_does_not_score_false(write, blend):
    train, _ = blend([write("a.csv", "id,target,0 | x,False,.25 | y,True,.75")])
    assert (train.schema.positive, positive(train.predictions)) == ("True", [[0.25, 0.75]])
