"""`fusewise predict-oof`: from a table to the prediction files that `blend` reads."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fusewise.cli._options import Pool, Running, Seed
from fusewise.runtime._printable import printable


def predict_oof(
    table: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    target: str | None = None,
    test: Path | None = None,
    pool: Pool = "fast",
    folds: int = 5,
    id: str | None = None,
    group: str | None = None,
    ignore: tuple[str, ...] = (),
    seed: Seed = 0,
    running: Running | None = None,
) -> None:
    """Train a pool of models on a table, and write their predictions for `blend`.

    Parameters
    ----------
    table
        Features and labels. Text columns and empty cells are fine.
    output
        The folder for oof_MODEL.csv and pred_MODEL.csv.
    target
        The column of labels, unless it is named `target` or `label`.
    test
        A table with the same features, for the rows to predict.
    folds
        The number of folds.
    id
        The column of ids, unless it is named `id` or `*_id`.
    group
        A column whose groups of rows, such as one patient's, stay in one fold.
    ignore
        Columns that are no features; repeat the option for each.
    """
    from fusewise.ensemble._tables import predict_table
    from fusewise.files._datasets import read_dataset, read_features
    from fusewise.files._member_files import member_paths, write_members
    from fusewise.learners._pools import make_pool
    from fusewise.workflows._outputs import prepare_outputs

    members = make_pool(pool, random_state=seed)
    names = [name for name, _ in members]
    known_paths, new_paths = (member_paths(output, prefix, names) for prefix in ("oof", "pred"))
    prepare_outputs([*known_paths, *(new_paths if test else [])], [table, test])
    data = read_dataset(table, target, id_column=id, group=group, ignore=ignore, by_name=True)
    features, new_ids = read_features(test, data) if test else (None, None)
    print(printable(_description(data)), flush=True)
    jobs = (running or Running()).options()
    known, new = predict_table(members, data.X, data.y, features, folds, data.groups, seed, **jobs)

    leading = {"id": _ids(data.ids, len(known)), "target": data.y}
    write_members(known_paths, known, leading | ({"group": data.groups} if group else {}))
    folder = shlex.quote(str(output))
    command = f"fusewise blend --train {folder}/oof_*.csv" + " --group group" * bool(group)
    if new is not None:
        write_members(new_paths, new, {"id": _ids(new_ids, len(new))})
        command += f" --test {folder}/pred_*.csv -o fused.csv"
    print(printable(f"Wrote the predictions of {', '.join(names)} to {output}. Next:"))
    print(printable(f"  {command}"))


def _ids(given: Any, n_rows: int) -> Any:
    return range(1, n_rows + 1) if given is None else given


def _description(data: Any) -> str:
    text = sum(not column.dtype.is_numeric() for column in data.X)
    ids = "rows numbered from 1" if data.ids is None else f'ids from "{data.ids.name}"'
    return (
        f"{data.name}: {len(data.y):,} rows, {data.X.width:,} features ({text:,} of text), "
        f'{len(set(data.y)):,} classes in "{data.target}", {ids}'
    )
