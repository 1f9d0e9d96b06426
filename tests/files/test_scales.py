"""The scale that each source is read on, in training and afterwards."""

import numpy as np
import pytest

from fusewise import InputError
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._stream import Stream

BOOK = "id,target,bureau,pd | a,0,850,.1 | b,1,638,.6 | c,0,793,.2 | d,0,711,.3 | e,1,310,.9"


@pytest.mark.parametrize("new", [[720, 305], [0, 1], [0.25, 1 + 1e-9], [1, 2, 3, 4, 5, 6]])
def test_a_source_on_its_own_scale_passes_unchanged(write, blend, new):
    rows = {"id": range(len(new)), "bureau": [float(x) for x in new], "pd": [0.5] * len(new)}
    train, test = blend([write("oof.csv", BOOK)], [write("pred.csv", rows)], columns="sources")
    assert [source.scale for source in train.schema.sources] == ["own", "probabilities"]
    assert train.predictions.scores[:, 0, 1].tolist() == [850, 638, 793, 711, 310]
    ((_, streamed),) = Stream(["pred.csv"], train.schema, ReadOptions())
    for found in (test.predictions, streamed):
        assert (found.scores[:, 0, 1].tolist(), found.scale) == (new, {})


@pytest.mark.parametrize(
    ("row", "message"),
    [("u,700,7", r'pred.csv, line 2, column "pd".*outside \[0, 1\]'), ("u,inf,.5", "not finite")],
)
def test_probabilities_stay_probabilities_and_all_scores_finite(write, blend, row, message):
    with pytest.raises(InputError, match=message):
        blend(
            [write("oof.csv", BOOK)],
            [write("pred.csv", f"id,bureau,pd | {row}")],
            columns="sources",
        )


@pytest.mark.parametrize(
    "numbers", [[3, 1, 2, 6, 5, 4], [10, 40, 45, 70, 88, 300], (np.arange(200) * 7919) % 10007]
)
@pytest.mark.parametrize("others", [0, 1])
def test_a_counter_is_no_score(write, blend, numbers, others):
    y = np.arange(len(numbers)) % 2
    write("a.csv", {"target": y, "number": numbers} | ({"p": 0.2 + y / 2} if others else {}))
    with pytest.raises(InputError, match='"number", holds a different whole number'):
        blend(["a.csv"])
    assert blend(["a.csv"], columns="sources")[0].schema.sources[0].scale == "own"


def test_predictions_know_what_they_were_converted_from(write, blend):
    oof = [write("oof.csv", "id,target,a,b | x,0,-2,.1 | y,1,3,.8")]
    pred = [write("pred.csv", {"id": range(100), "a": [0.5] * 100, "b": [0.25] * 100})]
    train, test = blend(oof, pred, scale="logits")
    assert train.predictions.scale == {"a": "logits"}
    assert test.predictions.scale == {"a": "probabilities"}
    _, alone = blend([], pred, scale="probabilities", columns="sources")
    assert alone.predictions.scale == {"a": "probabilities", "b": "probabilities"}
