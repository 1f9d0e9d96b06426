"""Example predictions, made from a data set that scikit-learn ships."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fusewise.data._predictions import Predictions
from fusewise.ensemble._out_of_fold import predict_splits
from fusewise.runtime._arrays import Labels

STORY = "Four models, each seeing one half of a handwritten digit, say whether it is odd."
_PIXELS = np.arange(64).reshape(8, 8)
MODELS = {
    "forest": (_PIXELS[:4], RandomForestClassifier(60, random_state=0)),
    "knn": (_PIXELS[:, :4], KNeighborsClassifier(15)),
    "logistic": (_PIXELS[4:], LogisticRegression()),
    "bayes": (_PIXELS[:, 4:], GaussianNB(var_smoothing=0.1)),
}


def example_predictions() -> tuple[Predictions, Labels, Predictions]:
    """Out-of-fold predictions, their labels, and test predictions."""
    digits = load_digits()
    X, y = digits.data / 16, digits.target % 2
    members = [
        (
            name,
            make_pipeline(
                FunctionTransformer(np.take, kw_args={"indices": half.ravel(), "axis": 1}), model
            ),
        )
        for name, (half, model) in MODELS.items()
    ]
    train, test = map(
        np.sort, train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=0)
    )
    (found,) = predict_splits(members, X, y, [(train, test)], description="Training four models")
    return (
        Predictions(found.out_of_fold, ids=[f"digit_{row:04}" for row in train]),
        y[train],
        Predictions(found.test, ids=[f"digit_{row:04}" for row in test]),
    )
