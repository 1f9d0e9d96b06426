"""From models to `Predictions`. Each split × member × fold is one task."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy.special import softmax

from fusewise.data._predictions import Predictions
from fusewise.ensemble._members import (
    FittedMember,
    Member,
    Training,
    blame,
    fit_member,
    is_frozen,
    margin_scale,
)
from fusewise.runtime._arrays import Bools, Floats, Ints, Labels
from fusewise.runtime._jobs import JobOptions, run_tasks
from fusewise.scoring._folds import Fold, stratified_folds

NO_ROWS: Ints = np.empty(0, dtype=np.intp)


class OuterSplit(NamedTuple):
    """Training rows, test rows, and folds of the training rows, all numbered as in the data."""

    train: Ints
    test: Ints
    folds: Sequence[Fold]

    @property
    def held_out(self) -> Ints:
        """The training rows that some fold holds out, in the order of `train`."""
        held = np.concatenate([NO_ROWS, *(rows for _, rows in self.folds)])
        return self.train[np.isin(self.train, held)]


class MemberPredictions(NamedTuple):
    """What the members of one split predict. A part that was not asked for is None."""

    out_of_fold: Any  # Predictions for the split's held-out rows
    in_sample: Any  # Predictions for its training rows, by members that saw them
    test: Any  # Predictions for its test rows
    fitted: list[FittedMember]


class _Outcome(NamedTuple):
    responses: list[Floats]  # one for each set of rows that was to be scored
    are_margins: bool
    columns: Ints
    fitted: FittedMember | None


def predict_splits(
    members: Sequence[Member],
    X: Any,
    y: Labels,
    splits: Sequence[Fold],
    *,
    cv: int | None = 5,
    in_sample: bool = False,
    groups: Labels | None = None,
    random_state: int | None = 0,
    description: str = "Fitting members",
    **jobs: Unpack[JobOptions],
) -> list[MemberPredictions]:
    """Predictions for each (training rows, test rows) pair, with rows in the order given.

    `cv=None` skips the out-of-fold predictions. Classes follow `np.unique(y)`, and the labels of
    test rows are not otherwise read.
    """
    y = np.asarray(y)
    planned = [
        OuterSplit(
            train, test, [] if cv is None else make_folds(y, train, cv, groups, random_state)
        )
        for train, test in splits
    ]
    data = Training(X, y, np.unique(y), groups=groups)
    return run_splits(members, data, planned, in_sample=in_sample, description=description, **jobs)


def make_folds(
    y: Labels, rows: Ints, cv: int, groups: Labels | None, random_state: Any
) -> list[Fold]:
    """Stratified folds of some rows, which keep each group together."""
    codes = np.unique(y[rows], return_inverse=True)[1]
    folds = stratified_folds(
        codes, cv, groups=None if groups is None else groups[rows], random_state=random_state
    )
    return [(rows[train], rows[held]) for train, held in folds]


def run_splits(
    members: Sequence[Member],
    data: Training,
    splits: Sequence[OuterSplit],
    *,
    in_sample: bool = False,
    keep_fitted: bool = False,
    description: str = "Fitting members",
    **jobs: Unpack[JobOptions],
) -> list[MemberPredictions]:
    """Fit every member on every fold, and on all training rows where that is of use."""
    plans = [
        [_plan(member, data, split, number, in_sample, keep_fitted) for member in members]
        for number, split in enumerate(splits, start=1)
    ]
    tasks = [task for plan in plans for member_tasks in plan for task in member_tasks]
    outcomes = iter(run_tasks(_fit_and_score, tasks, description=description, **jobs))
    names = [name for name, _ in members]
    return [
        _gather(names, data, split, [list(islice(outcomes, len(each))) for each in plan])
        for split, plan in zip(splits, plans, strict=True)
    ]


def as_predictions(
    fitted: Sequence[FittedMember], X: Any, classes: Labels, context: Any
) -> Predictions:
    """The fitted members' probabilities for new rows."""
    scores = []
    for member in fitted:
        with blame(member.name, "while predicting"):
            scores.append(member.predict_proba(X))
    return Predictions(
        np.stack(scores, axis=1),
        sources=[member.name for member in fitted],
        classes=classes,
        known=_known([member.columns for member in fitted], classes),
        context=context,
    )


def _plan(
    member: Member,
    data: Training,
    split: OuterSplit,
    number: int,
    in_sample: bool,
    keep_fitted: bool,
) -> list[tuple[Any, ...]]:
    """One member's tasks: one for each fold, then one on all the training rows."""
    where = "" if number == 1 else f" in split {number}"
    tasks = [
        (member, data, train, (held,), f"on fold {fold} of {len(split.folds)}{where}", False)
        for fold, (train, held) in enumerate(split.folds, start=1)
    ]
    scored = (split.train if in_sample else NO_ROWS, split.test)
    return [
        *tasks,
        (member, data, split.train, scored, f"on all training rows{where}", keep_fitted),
    ]


def _fit_and_score(
    member: Member, data: Training, train: Ints, scored: Sequence[Ints], place: str, keep: bool
) -> _Outcome:
    name, estimator = member
    n_classes = len(data.classes)
    seen = np.flatnonzero(np.isin(data.classes, np.unique(data.y[train])))
    is_needless = not keep and not any(len(rows) for rows in scored)
    # Most classifiers refuse to learn from one class; the others can only answer with it.
    is_foregone = not keep and len(seen) == 1 and not is_frozen(estimator)
    if is_needless or is_foregone:
        certain = np.eye(n_classes)[seen[0]]
        return _Outcome([np.tile(certain, (len(rows), 1)) for rows in scored], False, seen, None)
    with blame(name, place):
        fitted = fit_member(member, data, train)
        responses = [
            fitted.respond(data.features(estimator, rows, train))
            if len(rows)
            else np.empty((0, n_classes))
            for rows in scored
        ]
    are_margins = fitted.method == "decision_function"
    return _Outcome(responses, are_margins, fitted.columns, fitted if keep else None)


def _gather(
    names: list[str], data: Training, split: OuterSplit, outcomes: list[list[_Outcome]]
) -> MemberPredictions:
    out_of_fold, in_sample, test, fitted = [], [], [], []
    for *by_fold, whole in outcomes:
        scale = _margin_scale(data, split, by_fold, whole)
        out_of_fold.append(_mean_by_row(data, split, [_proba(o, scale)[0] for o in by_fold]))
        seen, unseen = _proba(whole, scale)
        in_sample.append(seen)
        test.append(unseen)
        if whole.fitted is not None:
            fitted.append(whole.fitted._replace(margin_scale=scale))
    known = _known([each[-1].columns for each in outcomes], data.classes)

    def stack(scores: list[Floats]) -> Predictions | None:
        if len(scores[0]) == 0:
            return None
        return Predictions(
            np.stack(scores, axis=1), sources=names, classes=data.classes, known=known
        )

    return MemberPredictions(stack(out_of_fold), stack(in_sample), stack(test), fitted)


def _margin_scale(
    data: Training, split: OuterSplit, by_fold: list[_Outcome], whole: _Outcome
) -> float:
    """Scale a member's margins on the rows it did not see, or failing those on the rest."""
    scored = [(held, outcome) for (_, held), outcome in zip(split.folds, by_fold, strict=True)]
    margins = [
        (rows, outcome.responses[0])
        for rows, outcome in scored or [(split.train, whole)]
        if outcome.are_margins and len(outcome.responses[0])
    ]
    if not margins:
        return 1.0
    rows, values = (np.concatenate(part) for part in zip(*margins, strict=True))
    codes = np.searchsorted(data.classes, data.y[rows])
    return margin_scale(values, codes, None if data.weight is None else data.weight[rows])


def _proba(outcome: _Outcome, scale: float) -> list[Floats]:
    if outcome.are_margins:
        return [softmax(scale * margins, axis=1) for margins in outcome.responses]
    return outcome.responses


def _mean_by_row(data: Training, split: OuterSplit, by_fold: list[Floats]) -> Floats:
    """Repeated and shuffled splits hold a row out more than once; its predictions are averaged."""
    total, count = np.zeros((len(data.y), len(data.classes))), np.zeros((len(data.y), 1))
    for (_, held), scores in zip(split.folds, by_fold, strict=True):
        np.add.at(total, held, scores)
        np.add.at(count, held, 1)
    rows = split.held_out
    return total[rows] / count[rows]


def _known(columns: Sequence[Ints], classes: Labels) -> Bools:
    return np.array([np.isin(np.arange(len(classes)), each) for each in columns])
