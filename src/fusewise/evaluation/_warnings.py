"""Signs that the scores or the labels are not what a fair comparison needs."""

import numpy as np

from fusewise.evaluation._study import Study
from fusewise.methods._combiner import Combiner
from fusewise.methods._sample import Sample
from fusewise.runtime._arrays import Floats
from fusewise.runtime._printable import counted, listed
from fusewise.scoring._metrics import METRICS

_FEWEST_ROWS_TO_JUDGE = 5
_SMALL_CLASS = 10
_ROWS_TO_CHECK = 20_000
_PERFECT = 0.9995
_SUSPECT, _TIMES_BETTER = 0.95, 6
_STANDARD_ERRORS = 4
_REMEDY = "Use out-of-fold scores, and check that no feature gives the label away."


def doubts(study: Study) -> list[str]:
    """The warnings about the input of a study."""
    sample, names = study.sample.thinned(_ROWS_TO_CHECK), np.array(study.layout.sources)
    area, noise = np.array([_area(sample, source) for source in range(sample.n_sources)]).T
    lines = _leaks(names, area, noise)
    if (backwards := area < 0.5 - _STANDARD_ERRORS * noise).any():
        lines.append(
            f"The scores of {listed(names[backwards].tolist())} fall where they should rise "
            f"(ROC AUC {area[backwards].max():.3f}). Check which class each column scores."
        )
    if (constant := ~_varying(study.sample)).any():
        lines.append(
            f"The scores of {listed(names[constant].tolist())} never vary, so they say nothing."
        )
    counts = np.bincount(study.sample.y, minlength=sample.n_classes)
    if (small := (counts > 0) & (counts < _SMALL_CLASS)).any():
        classes = listed(study.layout.classes[small].astype(str).tolist())
        have = "class {} has only" if small.sum() == 1 else "classes {} have at most"
        lines.append(
            f"The {have.format(classes)} {counted(counts[small].max(), 'row')}, so the figures "
            "are rough and their intervals may be too narrow."
        )
    return lines


def _varying(sample: Sample) -> np.ndarray:
    """Whether each source's scores differ between any two rows."""
    spread = np.fmax.reduce(sample.scores, axis=0) - np.fmin.reduce(sample.scores, axis=0)
    return (spread > 1e-12).any(axis=1)


def too_few_rows(study: Study) -> str | None:
    """Why no interval can be trusted, if that is so."""
    counts = np.bincount(study.y, minlength=2)
    second = np.argsort(counts, kind="stable")[-2]
    if counts[second] >= _FEWEST_ROWS_TO_JUDGE:
        return None
    label = listed([str(study.layout.classes[second])])
    return f"the class {label} has {counted(counts[second], 'tested row')}, too few to tell"


def nothing_fused(sample: Sample, combiner: Combiner) -> str | None:
    """Why no gain of this combiner on these sources could come from fusing, if that is so."""
    if combiner._uses_one_source():
        return "this method uses one source only"
    if sample.n_sources == 1:
        return "there is only one source"
    sources = np.flatnonzero(_varying(sample))
    if len(sources) < 2:
        return f"{'only one' if len(sources) else 'no'} source varies"
    first = sample.scores[:, sources[0]]
    same = (np.allclose(sample.scores[:, other], first, 0, 1e-9, True) for other in sources[1:])
    return "the sources are copies of one another" if all(same) else None


def _area(sample: Sample, source: int) -> tuple[float, float]:
    """A source's ROC AUC on its own rows and classes, and the standard error of pure chance."""
    own = ~np.isnan(sample.scores[:, source, 0]) & sample.known[source, sample.y]
    y = sample.y[own]
    counts = np.sort(np.bincount(y, minlength=2))
    if counts[-2] == 0:
        return 0.5, np.inf
    area = METRICS["roc_auc"].score(y, sample.scores[own, source], sample.weight[own])
    return area, float(np.sqrt((1 / counts[-1] + 1 / counts[-2]) / 12))


def _leaks(names: np.ndarray, area: Floats, noise: Floats) -> list[str]:
    """A source that is perfect, or far ahead of all the rest, has probably seen the labels."""
    beyond_chance = area > 0.5 + _STANDARD_ERRORS * noise
    perfect = beyond_chance & (area >= _PERFECT)
    if perfect.any():
        return [
            f"The scores of {listed(names[perfect].tolist())} separate the classes almost "
            "perfectly. Unless the task is that easy, they are in-sample or leaked, and these "
            f"figures will not hold on new rows. {_REMEDY}"
        ]
    order = np.argsort(-area, kind="stable")[: beyond_chance.sum()]
    for count in range(1, len(order) // 2 + 1):
        ahead, behind = area[order[count - 1]], area[order[count]]
        if behind < _SUSPECT < ahead and 1 - behind > _TIMES_BETTER * (1 - ahead):
            return [
                f"The scores of {listed(names[order[:count]].tolist())} are far ahead of the rest "
                f"(ROC AUC {ahead:.3f} against {behind:.3f}), as in-sample or leaked scores would "
                f"be. {_REMEDY}"
            ]
    return []
