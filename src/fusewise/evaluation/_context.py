"""What context gives without fusion, and where each source is best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fusewise.core._abilities import Contextual, values_in
from fusewise.core._model import Model
from fusewise.core._sample import Sample
from fusewise.data._context import ContextColumn
from fusewise.evaluation._results import Region
from fusewise.evaluation._study import Answers, Study
from fusewise.methods.auto._estimator import AutoFusion
from fusewise.runtime._arrays import Floats, Ints
from fusewise.scoring._metrics import LOG_LOSS

_RANGES, _MOST_REGIONS, _FEWEST_ROWS = 4, 12, 20
_CHOOSING_SCORES = 100_000


class SingleInContext(AutoFusion):
    """All that `auto` does with context, done with one source."""

    def _uses_one_source(self) -> bool:
        return True

    def learn(self, sample: Sample) -> Model:
        source = _best_in_context(sample.thinned(_CHOOSING_SCORES // sample.n_classes))
        return _OneSource(source, super().learn(sample.of_sources([source])))


@dataclass(frozen=True)
class _OneSource(Contextual):
    source: int
    model: Model

    def predict_in(self, scores: Floats, context: Floats) -> Floats:
        return values_in(self.model, scores[:, [self.source]], context)


def _best_in_context(sample: Sample) -> int:
    """The source that explains most of the labels, with a line of its own in each region."""
    explained = np.zeros((len(sample.context_columns), sample.n_sources))
    truth = sample.y[:, None] == sample.scored_classes
    for place, column in enumerate(sample.context_columns):
        for rows in _regions(sample.context[:, place], column):
            scores = np.where(np.isnan(sample.scores[rows]), sample.prior, sample.scores[rows])
            scores, weight = scores[:, :, sample.scored_classes], sample.weight[rows]
            scores -= np.average(scores, axis=0, weights=weight)
            spread = np.einsum("n,nkc,nkc->k", weight, scores, scores)
            shared = np.einsum("n,nkc,nc->k", weight, scores, truth[rows])
            explained[place] += shared**2 / (spread + 1e-9)
    return int(explained.max(axis=0).round(9).argmax())


def _regions(codes: Floats, column: ContextColumn) -> list[Ints]:
    """The rows of each category, or of each range of a number; those without a value come last."""
    missing = np.isnan(codes)
    if column.is_number and len(np.unique(codes[~missing])) > _MOST_REGIONS:
        edges = np.nanquantile(codes, np.arange(1, _RANGES) / _RANGES, method="lower")
        codes = np.where(missing, np.nan, np.searchsorted(edges, codes))
    region = np.unique(codes, return_inverse=True)[1]
    return np.split(np.argsort(region, kind="stable"), np.cumsum(np.bincount(region))[:-1])


def best_by_region(study: Study, fused: Answers) -> Iterator[Region]:
    """For the largest regions of each column of context."""
    if study.metric.needs != "probabilities":  # a region may have rows of one class only
        study = replace(study, metric=LOG_LOSS)
    sample, names = study.sample, study.layout.sources
    for place, column in enumerate(sample.context_columns):
        codes = sample.context[study.tested, place]
        regions = [rows for rows in _regions(codes, column) if len(rows) >= _FEWEST_ROWS]
        for number in np.sort(np.argsort([-len(rows) for rows in regions])[:_MOST_REGIONS]):
            rows = regions[number]
            part, scores = study.testing(rows), sample.scores[study.tested[rows]]
            filled = np.where(np.isnan(scores), sample.prior, scores).swapaxes(0, 1)
            scored = [part.scored(Answers.most_probable(each)) for each in filled]
            best, second = np.argsort([-each.merit for each in scored], kind="stable")[:2]
            low, high = float(codes[rows].min()), float(codes[rows].max())
            has_value = not np.isnan(low)
            yield Region(
                context=column.name,
                category=column.categories[int(low)] if has_value and column.categories else None,
                span=[low, high] if has_value and column.is_number else None,
                rows=len(rows),
                source=names[best],
                lead=part.gain(scored[best], scored[second]),
                metric=study.metric.name,
                score=part.score(Answers.most_probable(filled[best]), study.metric),
                fused=part.score(Answers.most_probable(fused.values[rows]), study.metric),
            )
