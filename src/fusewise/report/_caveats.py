"""The words of a comparison about its own input: its folds, its warnings and its notes."""

import numpy as np

from fusewise.evaluation._study import Study
from fusewise.report._words import STAND_INS
from fusewise.runtime._printable import counted, listed

_SMALL_CLASS = 10
_FOLDS = {
    "classes": "stratified by class",
    "groups": "that keep groups whole",
    "times": "in time order",
    "given": "as given",
}


def fold_words(study: Study) -> str:
    copies = "" if study.sample.copies is None else ", with copies of a row kept together"
    how = _FOLDS[study.splits.kind].replace("class", study.task.noun)
    return f"{counted(len(study.splits.folds), 'fold')} {how}{copies}"


def doubts(study: Study) -> list[str]:
    sample, splits, names, lines = study.sample, study.splits, np.array(study.layout.sources), []
    if not study.varying.all():
        constant = listed(names[~study.varying].tolist())
        lines.append(f"The scores of {constant} never vary, so they say nothing.")
    counts = np.bincount(sample.without_copies().strata, minlength=sample.n_classes)
    if (small := (counts > 0) & (counts < _SMALL_CLASS)).any() and study.task.has_rivals:
        classes = listed(study.layout.classes[small].astype(str).tolist())
        have = "class {} has only" if small.sum() == 1 else "classes {} have at most"
        lines.append(
            f"The {have.format(classes)} {counted(counts[small].max(), _row(study))}, so the "
            "figures are rough and their intervals may be too narrow."
        )
    if splits.untested:
        lines.append(
            f"{splits.untested} of {splits.untested + len(splits.folds)} folds had one class only "
            "to train on, and went untested."
        )
    if splits.parts_groups:
        lines.append("The given folds part some groups, so each group was moved into one fold.")
    if study.standardised.any():
        lines.append(
            f"The scores of {listed(names[study.standardised].tolist())} are not probabilities. "
            "As sources and baselines they were standardised and read as logits."
        )
    return lines


def notes(study: Study, analysed: Study) -> list[str]:
    """`analysed` holds the rows on which the sources were weighed."""
    sample, lines = study.sample, []
    if sample.copies is not None:
        how = "Copies stay in one fold and count once in the intervals."
        if study.splits.kind in ("given", "times"):
            how += " Those that the folds would part were moved, or else not tested."
        lines.append(
            f"{len(sample) - len(np.unique(sample.copies)):,} of the {len(sample):,} rows repeat "
            f"another row's label, and its scores or nearly so. {how}"
        )
    if len(study.tested) < len(sample):
        lines.append(f"The folds test {len(study.tested):,} of the {len(sample):,} rows.")
    if study.has_gaps:
        usual = "the class prior" if study.task.has_rivals else "what is usual"
        lines.append(
            f"A source on its own, recalibrated or not, answers with {usual} where it is "
            f'absent. In "{STAND_INS}" the next best stands in.'
        )
    if study.metric.on_labels:
        cut = "threshold" if study.task.has_chances else "cut points"
        lines.append(f"Every method, source and baseline has its {cut} tuned inside the folds.")
    if analysed is not study:
        lines.append(f"The sources were weighed on a sample of {len(analysed.sample):,} rows.")
    return lines


def too_few(study: Study) -> str:
    code, count = study.second_class
    if not study.task.has_rivals:
        return f"only {counted(count, 'tested row')} differ from the rest, too few to tell"
    label = listed([str(study.layout.classes[code])])
    return f"the class {label} has {counted(count, f'tested {_row(study)}')}, too few to tell"


def _row(study: Study) -> str:
    return "row" if study.sample.copies is None else "distinct row"
