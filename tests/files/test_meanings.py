"""Columns that read without a fault, but mean something else than they seem to."""

import numpy as np
import pytest

from fusewise import InputError, read_predictions
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._stream import Stream

pytestmark = pytest.mark.filterwarnings("error::fusewise.FusewiseWarning")

Y = np.arange(40) % 2
P = 0.3 * Y + 0.7 * np.random.default_rng(0).random(40)
WORDS = np.array(["NEGATIVE", "POSITIVE"])
SURE = "id,label,score | 1,NEGATIVE,0.75 | 2,POSITIVE,0.875"


def positive(found):
    return found.predictions.scores[:, :, 1].T.tolist()


def test_a_confidence_is_refused_and_read_on_request(write, blend):
    oof = [write("oof_bert.csv", {"label": WORDS[Y], "score": P})]
    pred = [write("pred_bert.csv", SURE)]
    for train in (oof, []):
        with pytest.raises(InputError, match=r"predicted label.*--confidence score"):
            blend(train, pred)
        assert positive(blend(train, pred, confidence="score")[1]) == [[0.25, 0.875]]
    train, _ = blend(oof, confidence="score")
    assert (train.labels.tolist(), positive(train)) == (WORDS[Y].tolist(), [P.tolist()])
    with pytest.raises(InputError, match="--confidence score"):
        Stream(pred, train.schema, ReadOptions())
    assert positive(blend(oof, oof)[1]) == [P.tolist()]


def test_a_text_classifiers_default_names_are_class_numbers(write, blend):
    oof, pred = (
        write("oof.csv", {"label": Y, "p": P}),
        write("pred.csv", "sentiment,p | LABEL_0,.75"),
    )
    assert positive(blend([oof], [pred], confidence="p")[1]) == [[0.25]]


def test_a_confidence_in_training_is_remembered(write, blend):
    oof = [write("oof.csv", "id,target,pred,conf | 1,a,a,.5 | 2,b,c,.75 | 3,c,c,1")]
    with pytest.raises(InputError, match="--confidence"):
        blend(oof)
    train, _ = blend(oof, confidence="conf")
    assert train.predictions.scores[1, 0].tolist() == [0.125, 0.125, 0.75]
    new = write("new.csv", "id,pred,conf | 4,B,.5")
    ((_, found),) = Stream([new], train.schema, ReadOptions())
    assert found.scores[0, 0].tolist() == [0.25, 0.5, 0.25]
    with pytest.raises(InputError, match=r'line 2, column "conf".*a confidence lies in'):
        blend(oof, [write("new.csv", "id,pred,conf | 4,b,50")], confidence="conf")


@pytest.mark.parametrize(
    ("classes", "trained", "given"),
    [
        ([0, 1], "prob_1", "prob_0"),
        ([0, 1], "p1", "p0"),
        ([0, 1], "xgb_class_1", "xgb_class_0"),
        (["ham", "spam"], "prob_spam", "prob_ham"),
        (["no", "yes"], "xgb_yes", "xgb_no"),
    ],
)
def test_the_other_class_in_a_test_file_is_turned_round(write, blend, classes, trained, given):
    oof = [write("oof_a.csv", {"target": np.array(classes)[Y], trained: P})]
    train, test = blend(oof, [write("pred_a.csv", f"id,{given} | u,.25")])
    ((_, found),) = Stream(["pred_a.csv"], train.schema, ReadOptions())
    assert positive(test) == found.scores[:, :, 1].tolist() == [[0.75]]


def test_a_numbered_column_that_training_does_not_settle(write, blend):
    def after(columns, given):
        oof = [write("oof_a.csv", {"target": Y, **columns})]
        return positive(blend(oof, [write("pred_a.csv", f"id,{given} | u,.25")])[1])

    assert after({"prob_0": 1 - P, "prob_1": P}, "prob_0") == [[0.75]]
    assert after({"prob_0": P}, "prob_0") == after({"oof": P}, "pred_0") == [[0.25]]
    assert after({"prob_1": P}, "p0") == after({"p1": P}, "class_0") == [[0.75]]
    assert after({"prob_pos": P}, "prob_neg") == [[0.75]]
    for trained, given in [("oof", "prob_0"), ("prob_1", "pred_0"), ("p1", "prob_negative")]:
        with pytest.raises(InputError, match="may score different classes"):
            after({trained: P}, given)
    with pytest.raises(InputError, match='where training had "prob_0"'):
        after({"prob_0": P}, "prob_1")


@pytest.mark.parametrize("rows", [1, 4, 40])
def test_opposite_classes_without_training(write, blend, rows):
    def files(first, second, other=1 - P):
        return [write("a.csv", {first: P[:rows]}), write("b.csv", {second: other[:rows]})]

    with pytest.raises(InputError, match=r"different classes.*--positive"):
        blend([], files("prob_spam", "prob_ham"))
    for names, options in [("prob_spam prob_ham", {"positive": "spam"}), ("prob_1 prob_0", {})]:
        _, test = blend([], files(*names.split()), **options)
        np.testing.assert_allclose(positive(test), [P[:rows]] * 2)
    assert positive(blend([], files("prob_xgb", "prob_svm", P))[1]) == [P[:rows].tolist()] * 2


def test_a_lone_column_is_named_by_the_other_files_classes(write, blend):
    paths = [write("a.csv", {"ham": 1 - P, "spam": P}), write("b.csv", {"prob_ham": 1 - P})]
    np.testing.assert_allclose(positive(blend([], paths, positive="spam")[1]), [P, P])


def test_without_labels_class_0_needs_a_word(write, blend):
    paths = [write(name, {"prob_0": 1 - P}) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="--positive"):
        blend([], paths)
    np.testing.assert_allclose(positive(blend([], paths, positive="1")[1]), [P, P])
    with pytest.raises(InputError, match="different classes"):
        read_predictions([write("a.csv", {"p_ham": P}), write("b.csv", {"p_spam": 1 - P})])


@pytest.mark.parametrize("column", ["patient_id", "PatientID", "subject", "device_id"])
@pytest.mark.parametrize("apart", [False, True])
def test_an_id_that_repeats_is_the_groups(write, blend, column, apart):
    known = {"id": range(40), "target": Y, column: np.arange(40) // 5 + 10}
    oof = [write("oof.csv", {"id": range(40), "p": P} | ({} if apart else known))]
    labels = write("y.csv", known) if apart else None
    train, _ = blend(oof, labels=labels)
    assert train.predictions.sources == ("oof",)
    assert train.extras["group"].astype(int).tolist() == known[column].tolist()
    assert any(f'grouped by "{column}"' in line for line in train.lines)
    assert blend(oof, labels=labels, ignore=column)[0].extras == {}


def test_of_several_ids_that_repeat_the_widest_is_the_groups(write, blend):
    rows = {"target": Y, "p": P, "visit_id": np.arange(40) // 2, "farm_id": np.arange(40) // 8}
    assert len(set(blend([write("oof.csv", rows)])[0].extras["group"])) == 5
    with pytest.raises(InputError, match=r"all repeat.*--group"):
        blend([write("oof.csv", rows | {"visit_id": np.arange(40) % 7})])


def test_ids_that_tie_no_rows_are_no_groups(write, blend):
    rows = {"id": range(40), "image_id": range(40), "run_id": [7] * 40, "fold_id": Y.cumsum() % 5}
    train, _ = blend([write("oof.csv", {**rows, "target": Y, "p": P})])
    assert (train.predictions.shape[1], train.extras) == (1, {})
    with pytest.raises(InputError, match=r"duplicated.*--group"):
        blend([write("oof.csv", {"image_id": [0, *range(39)], "target": Y, "p": P})])
