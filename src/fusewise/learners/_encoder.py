"""A table as scaled numbers, for learners that take neither text nor empty cells."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from fusewise.learners._base import TableLearner
from fusewise.learners._features import Feature, Nominal, encode_features, learn_features
from fusewise.runtime._arrays import Floats
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._public import public

_MAX_ONE_HOT = 64


@public("fusewise.learners")
class TableEncoder(TransformerMixin, TableLearner):
    """Scale numbers, fill their gaps with the median, and one-hot encode categories.

    `scale` is "range" for [0, 1], or "standard" for mean 0 and variance 1. A column with gaps in
    training gets one more column that marks them. A new category is all zeros.
    """

    def __init__(self, *, scale: str = "range", nominal: Nominal = None) -> None:
        self.scale = scale
        self.nominal = nominal

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        check_choice("scale", self.scale, ("range", "standard"))
        self.features_, values = learn_features(self, X, self.nominal, _MAX_ONE_HOT)
        gaps = np.isnan(values)
        if gaps.all():
            raise InputError("Every cell of the table is empty. Give features to learn from.")
        self.has_gaps_ = gaps.any(axis=0) & ~gaps.all(axis=0)
        self.fill_ = np.nanmedian(np.where(gaps.all(axis=0), 0.0, values), axis=0)
        filled = np.where(gaps, self.fill_, values)
        extent = np.ptp(filled, axis=0)
        by_range = self.scale == "range"
        self.origin_ = filled.min(axis=0) if by_range else filled.mean(axis=0)
        self.unit_ = np.where(extent > 0, extent if by_range else filled.std(axis=0), 1.0)
        return self._expand(values)

    def transform(self, X: Any) -> Floats:
        return self._expand(encode_features(self, X))

    def _expand(self, values: Floats) -> Floats:
        gaps = np.isnan(values)
        scaled = (np.where(gaps, self.fill_, values) - self.origin_) / self.unit_
        numeric = [feature.categories is None for feature in self.features_]
        one_hot = map(_one_hot, self.features_, values.T)
        return np.ascontiguousarray(
            np.hstack([scaled[:, numeric], *one_hot, gaps[:, self.has_gaps_]])
        )


def _one_hot(feature: Feature, codes: Floats) -> Floats:
    return (codes[:, None] == np.arange(len(feature.categories or ()))).astype(np.float64)
