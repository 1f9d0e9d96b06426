"""`predict-oof`: from a table to the prediction files that `blend` reads."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TextIO, Unpack

import joblib
import numpy as np

from fusewise.ensemble._out_of_fold import predict_splits
from fusewise.ensemble._outputs import settled_truth
from fusewise.files._datasets import Dataset, check_ignored, read_dataset, read_features
from fusewise.files._ledger import ChosenFiles, digest
from fusewise.files._member_files import member_paths, write_members
from fusewise.files.sources._options import ReadOptions, TaskName
from fusewise.files.tables._paths import at_home, one_file
from fusewise.learners._pools import make_pool
from fusewise.runtime._errors import quoted
from fusewise.runtime._jobs import JobOptions
from fusewise.workflows._outputs import line_printer


def predict_oof(
    table: Path,
    *,
    output: Path,
    target: Sequence[str],
    task: TaskName | None,
    grades: Sequence[str],
    test: Path | None,
    pool: str,
    folds: int,
    id: str | None,
    group: str | None,
    ignore: Sequence[str],
    seed: int,
    log: TextIO | None,
    **jobs: Unpack[JobOptions],
) -> None:
    table, test, output = one_file(table), one_file(test) if test else None, at_home(output)
    options = ReadOptions(task=task or ("ordinal" if grades else None), grades=tuple(grades))
    data = read_dataset(
        table,
        target,
        task=options.kind if options.task else None,
        id_column=id,
        group=group,
        ignore=ignore,
        by_name=True,
    )
    check_ignored(ignore, [data])
    truth = settled_truth(data.task, data.y, len(data.y), options.grades or None)
    members = make_pool(pool, amounts=not len(truth.outputs.names), random_state=seed)
    names, say = [name for name, _ in members], line_printer(log)
    known_paths, new_paths = (member_paths(output, prefix, names) for prefix in ("oof", "pred"))
    features, new_ids = read_features(test, data) if test else (None, None)
    # Files of another pool can be blended with these if they are about the same rows and truth.
    origin = joblib.hash([digest(table), test and digest(test), truth.y, id, group, ignore])
    files = ChosenFiles("predict-oof", [*known_paths, *new_paths], [table, test], origin)
    say(_description(data, len(truth.outputs.names)), *data.notes)

    X = data.X if features is None else data.X.vstack(features)
    train, new = np.split(np.arange(len(X)), [len(data.y)])
    padded = truth._replace(y=truth.y[np.arange(len(X)) % len(train)])  # never read for test rows
    (found,) = predict_splits(
        members, X, padded, [(train, new)], cv=folds, groups=data.groups, random_state=seed, **jobs
    )

    leading, prefix = {"id": _ids(data.ids, len(train)), "target": data.y}, ""
    if truth.y.ndim == 2:
        leading, prefix = {"id": leading["id"]} | {f"true_{c.name}": c for c in data.y}, "prob_"
    folder = shlex.quote(str(output))
    command = f"fusewise blend --train {folder}/oof_*.csv"
    if not data.task.has_rivals:
        command += f" --task {data.task.name}"
    if options.grades:
        command += f" --grades {shlex.join(options.grades)}"
    if data.groups is not None:
        leading["group"] = data.groups
        command += " --group group"
    with files.writing():
        write_members(known_paths, found.out_of_fold, leading, prefix)
        if found.test is not None:
            write_members(new_paths, found.test, {"id": _ids(new_ids, len(new))}, prefix)
            command += f" --test {folder}/pred_*.csv -o fused.csv"
    if files.removed:
        say(f"Removed {quoted(files.removed)}, which an earlier run wrote and these do not match.")
    say(f"Wrote the predictions of {', '.join(names)} to {output}. Next:", f"  {command}")


def _ids(given: Any, n_rows: int) -> Any:
    return range(1, n_rows + 1) if given is None else given


def _description(data: Dataset, n_outputs: int) -> str:
    text = sum(not column.dtype.is_numeric() for column in data.X)
    ids = "rows numbered from 1" if data.ids is None else f'ids from "{data.ids.name}"'
    kind = data.task.title.split()[-1]
    truth = f"{n_outputs:,} {kind}" if n_outputs else kind
    return (
        f"{data.name}: {len(data.y):,} rows, {data.X.width:,} features ({text:,} of text), "
        f'{truth} in "{data.target}", {ids}'
    )
