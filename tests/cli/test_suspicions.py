import polars as pl
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from fusewise import FusionClassifier, InputError
from tests.evaluation.workloads import views


def test_frozen_members_fused_on_their_own_training_rows_are_refused(recwarn):
    X, y = make_classification(800, flip_y=0.3, random_state=0)
    models = {"forest": RandomForestClassifier(30, random_state=0), "linear": LogisticRegression()}
    members = [(name, FrozenEstimator(m.fit(X[:400], y[:400]))) for name, m in models.items()]
    FusionClassifier(members, combiner="stacking").fit(X[400:], y[400:])
    assert not recwarn
    with pytest.raises(InputError, match=r'"forest" .* in-sample'):
        FusionClassifier(members, combiner="stacking").fit(X[:400], y[:400])


@pytest.mark.parametrize("more", ["", "--no-verdict"])
def test_blend_warns_once(run, more):
    scores, y = views()
    columns = {"target": y, "a": 1 - scores[:, 0], "b": scores[:, 1], "c": 50 * scores[:, 2]}
    pl.DataFrame(columns).write_csv("oof.csv")
    done = run(f"blend --train oof.csv --method stacking --columns sources {more}")
    words = " ".join(f"{done.out} {done.err}".split())
    assert words.count("turned round") == words.count("increasing map") == 1
    assert ("warnings above" in words) == (not more)
