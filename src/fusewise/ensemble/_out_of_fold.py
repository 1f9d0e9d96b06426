"""From models to `Predictions`. Each split × member × fold is one task."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np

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
from fusewise.ensemble._outputs import Outputs, Truth
from fusewise.runtime._arrays import Floats, Ints, Labels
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
    member: FittedMember  # without its estimator, unless that was to be kept


def predict_splits(
    members: Sequence[Member],
    X: Any,
    y: Labels | Truth,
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

    `cv=None` skips the out-of-fold predictions. Plain classes follow `np.unique(y)`, and the labels
    of test rows are not otherwise read.
    """
    truth = y if isinstance(y, Truth) else Truth.of_classes(np.asarray(y))
    planned = []
    for train, test in splits:
        folds = [] if cv is None else make_folds(truth.strata, train, cv, groups, random_state)
        planned.append(OuterSplit(train, test, folds))
    data = Training(X, truth.y, truth.outputs, groups=groups)
    return run_splits(members, data, planned, in_sample=in_sample, description=description, **jobs)


def make_folds(
    strata: Labels, rows: Ints, cv: int, groups: Labels | None, random_state: Any
) -> list[Fold]:
    """Stratified folds of some rows, which keep each group together."""
    codes = np.unique(strata[rows], return_inverse=True)[1]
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
    fitted: Sequence[FittedMember], X: Any, outputs: Outputs, context: Any
) -> Predictions:
    """The fitted members' scores for new rows."""
    scores = []
    for member in fitted:
        with blame(member.name, "while predicting"):
            scores.append(member.scores(member.respond(X)))
    names, columns = zip(*((member.name, member.columns) for member in fitted), strict=True)
    return outputs.predictions(scores, names, columns, context=context)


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
    if not keep and (foregone := _foregone(member, data, train, scored)) is not None:
        return foregone
    with blame(name, place):
        fitted = fit_member(member, data, train)
        responses = [
            fitted.respond(data.features(estimator, rows, train))
            if len(rows)
            else np.empty((0, fitted.n_classes))
            for rows in scored
        ]
    return _Outcome(responses, fitted if keep else fitted._replace(estimator=None))


def _foregone(
    member: Member, data: Training, train: Ints, scored: Sequence[Ints]
) -> _Outcome | None:
    """The outcome, if it takes no fit: there is nothing to score, or only one class to learn."""
    name, estimator = member
    seen = np.arange(len(data.classes))
    if data.form_of(estimator) == "classes":
        seen = np.flatnonzero(np.isin(data.classes, np.unique(data.y[train])))
    if any(map(len, scored)) and (len(seen) != 1 or is_frozen(estimator)):
        return None
    certain = 1.0 * np.isin(np.arange(len(data.classes)), seen)
    unfitted = FittedMember(name, None, "predict", data.classes[seen], seen, len(certain))
    return _Outcome([np.tile(certain, (len(rows), 1)) for rows in scored], unfitted)


def _gather(
    names: list[str], data: Training, split: OuterSplit, outcomes: list[list[_Outcome]]
) -> MemberPredictions:
    out_of_fold, in_sample, test, fitted = [], [], [], []
    for *by_fold, whole in outcomes:
        scale = _margin_scale(data, split, by_fold, whole)
        out_of_fold.append(_mean_by_row(data, split, [_scores(o, scale)[0] for o in by_fold]))
        seen, unseen = _scores(whole, scale)
        in_sample.append(seen)
        test.append(unseen)
        fitted.append(whole.member._replace(margin_scale=scale))

    def stack(scores: list[Floats]) -> Predictions | None:
        columns = [member.columns for member in fitted]
        return data.outputs.predictions(scores, names, columns) if len(scores[0]) else None

    return MemberPredictions(stack(out_of_fold), stack(in_sample), stack(test), fitted)


def _margin_scale(
    data: Training, split: OuterSplit, by_fold: list[_Outcome], whole: _Outcome
) -> float:
    """Scale a member's margins on the rows it did not see, or failing those on the rest."""
    scored = [(held, outcome) for (_, held), outcome in zip(split.folds, by_fold, strict=True)]
    margins = [
        (rows, outcome.responses[0])
        for rows, outcome in scored or [(split.train, whole)]
        if outcome.member.method == "decision_function" and len(outcome.responses[0])
    ]
    if not margins:
        return 1.0
    rows, values = (np.concatenate(part) for part in zip(*margins, strict=True))
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    if data.y.ndim == 2:  # each label of each row is one case of two classes
        pairs, weight = values.reshape(-1, 1) * [-0.5, 0.5], weight.repeat(values.shape[1])
        return margin_scale(pairs, data.y[rows].ravel(), weight)
    return margin_scale(values, np.searchsorted(data.classes, data.y[rows]), weight)


def _scores(outcome: _Outcome, scale: float) -> list[Floats]:
    return list(map(outcome.member._replace(margin_scale=scale).scores, outcome.responses))


def _mean_by_row(data: Training, split: OuterSplit, by_fold: list[Floats]) -> Floats:
    """Repeated and shuffled splits hold a row out more than once; its predictions are averaged."""
    width = by_fold[0].shape[1] if by_fold else 0
    total, count = np.zeros((len(data.y), width)), np.zeros((len(data.y), 1))
    for (_, held), scores in zip(split.folds, by_fold, strict=True):
        np.add.at(total, held, scores)
        np.add.at(count, held, 1)
    rows = split.held_out
    return total[rows] / count[rows]
