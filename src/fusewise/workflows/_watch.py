"""`fusewise watch`: a `Watch` on files, a run at a time."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.core._answer import Answer
from fusewise.core._fusion import Fusion, fusion_of
from fusewise.files._results import ResultFormat, result_table
from fusewise.files.model._saving import load
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import read_labels
from fusewise.files.sources._schema import Schema
from fusewise.files.sources._stream import Stream
from fusewise.files.tables._ids import places_of, spelled_as
from fusewise.files.tables._paths import at_home, expand
from fusewise.files.tables._writing import check_outputs, check_table_name, write_parts, write_table
from fusewise.runtime._arrays import Floats, Labels
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import counted
from fusewise.runtime._progress import progress
from fusewise.serving._watch import Watch, check_can_learn

Say = Callable[..., None]
LabelFile = tuple[pl.Series | None, Labels]  # its ids, if it has any, and its labels

_FILES_REMEMBERED = 10_000


def watch_files(
    model: Path,
    files: Sequence[Path],
    state: Path | None,
    labels: Path | None,
    delay: int | None,
    output: Path | None,
    settings: dict[str, Any],
    options: ReadOptions,
    say: Say,
) -> None:
    """`settings` are those of `Watch`. With a `delay` it replays, and leaves any state alone."""
    _check_options(files, state, labels, delay, output, settings["learn"])
    paths, state = expand(files) if files else [], state and at_home(state)
    check_table_name(output)
    check_outputs([output, state], [model, *paths, labels])
    estimator = load(model)
    fusion = fusion_of(estimator, "watch")
    if settings["learn"] and labels is None and delay is None:
        try:
            check_can_learn(estimator)
        except InputError:  # which is raised once labels are given
            say("This model cannot learn from labels, so only faults are followed.")
            settings = settings | {"learn": False}
    if settings["faults"] and settings["learn"] and not fusion.takes.absent:
        say("This method needs every source, so none will be left out if it fails.")
        settings = settings | {"faults": False}
    watch = Watch(estimator, **settings)
    like = Schema.of(fusion)
    stream = Stream(paths, like, options, any_scale=settings["faults"]) if paths else None
    if stream is not None:
        say(*stream.lines)
        holders = [file for file in stream.schema.files if file.labels]
        if labels is None and delay is not None:
            labels = paths[holders[0].number if holders else 0]
        elif labels is None and holders and settings["learn"]:
            say(f"To learn from the labels in {holders[0].name}, give it as --labels too.")
    given = None if labels is None else read_labels(labels, like, options)
    if delay is not None:
        assert stream
        assert given
        _replay(watch, stream, given, delay, output, say)
        if state:
            say(f"A replay starts afresh, and leaves {state} as it is.")
        return
    assert state
    if not paths and not state.exists():
        raise InputError(f"There is no {state}, so no row waits for these labels. Check its name.")
    seen, digest = _resume(watch, state), _digest(paths)
    is_new = bool(paths) and digest not in seen
    _run(watch, stream, is_new, given, output, say)
    if is_new:
        seen = [*seen, digest][-_FILES_REMEMBERED:]
    with atomic_write(state) as file:  # after the output, so that a run cut short can be redone
        file.write(json.dumps(watch.state | {"files": seen}, allow_nan=False).encode())
    say(_summary(watch), f"Saved the state to {state}.")


def _check_options(
    files: Sequence[Path],
    state: Path | None,
    labels: Path | None,
    delay: int | None,
    output: Path | None,
    learns: bool,
) -> None:
    if not learns and (labels or delay is not None):
        raise InputError("--labels and --delay are for learning. Leave out --no-learn.")
    if not files and (output or delay is not None or not labels):
        raise InputError("There are no rows. Give their files, or just --labels for earlier ones.")
    if delay is not None:
        if delay < 1:
            raise InputError(f"--delay is {delay}. Give the rows until a label comes, 1 or more.")
    elif state is None:
        raise InputError("Name the file that links one run to the next: --state state.json.")
    elif files and output is None:
        raise InputError("Name the file for the fused rows with -o.")


def _resume(watch: Watch, path: Path) -> list[str]:
    """Go on from a state file, if there is one. Gives the digests of the files that it has seen."""
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or not isinstance(stored.get("files", []), list):
        raise InputError(f"{path} is not the state of a watch, and is left alone. Name another.")
    try:
        watch._resume(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return stored.get("files", [])


def _digest(paths: Sequence[Path]) -> str:
    """Of the files' contents, whatever their names and order."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:24]


def _run(
    watch: Watch,
    stream: Stream | None,
    is_new: bool,
    labels: LabelFile | None,
    output: Path | None,
    say: Say,
) -> None:
    """Labels of earlier rows, then the rows, then their labels."""
    if labels is not None:
        assert watch._learner
        ids, y = _named(labels, watch, stream)
        ids = _as_waiting(ids, watch)
        is_earlier = np.array([name in watch._learner.waiting.rows for name in ids.tolist()], bool)
        watch.learn(y[is_earlier], ids=ids[is_earlier])
    if stream is not None:
        assert output
        if not is_new:
            say("These files have been given before. They are answered, but not learned again.")
        n_rows = write_parts(_tables(watch if is_new else copy.deepcopy(watch), stream), output)
        say(f"Wrote {counted(n_rows, 'row')} to {output}.")
        if not is_new and not stream.schema.id_name:  # their labels have no rows to go to
            return
    if labels is not None:
        watch.learn(y[~is_earlier], ids=_as_waiting(ids[~is_earlier], watch))


def _as_waiting(ids: Labels, watch: Watch) -> Labels:
    """With accents and dates written as those of the rows that wait."""
    assert watch._learner
    waiting = pl.Series(list(watch._learner.waiting.rows), dtype=pl.String)
    return spelled_as(pl.Series(ids, dtype=pl.String), waiting).to_numpy()


def _named(labels: LabelFile, watch: Watch, stream: Stream | None) -> tuple[Labels, Labels]:
    """The labels with the names of their rows, which are numbers where the scores have no ids."""
    ids, y = labels
    rows_have_ids = watch._names.has_ids if stream is None else bool(stream.schema.id_name)
    if ids is not None and rows_have_ids:
        return np.asarray(ids), np.asarray(y)
    if stream is None or rows_have_ids or len(y) != sum(len(scores) for _, scores in stream):
        raise InputError("These labels name no rows. Give them and the scores a column of ids.")
    return np.arange(watch._n_rows, watch._n_rows + len(y)).astype(str), np.asarray(y)


def _tables(watch: Watch, stream: Stream) -> Iterator[pl.DataFrame]:
    form = ResultFormat.of(stream.schema, "probabilities")
    with progress("Fusing rows") as advance:
        for ids, scores in stream:
            yield _table(watch._fusion, watch.update(scores, ids=ids), ids, form)
            advance(len(scores))


def _table(
    fusion: Fusion, values: Floats, ids: pl.Series | None, form: ResultFormat
) -> pl.DataFrame:
    answer, values = Answer(fusion, None), values.reshape(len(values), -1)
    vars(answer).update(values=values, proba=values)  # which it would otherwise work out
    return result_table(answer, ids, form)


def _summary(watch: Watch) -> str:
    text = f"{counted(watch._n_rows, 'row')} so far."
    if watch.faulty:
        text += f" Left out now: {quoted(watch.faulty)}."
    if watch._learner:
        n_learned, n_held, gain = watch._learner.progress()
        text += f" Learned from {counted(n_learned, 'label')}"
        if round(gain, 3):
            side = "lower" if gain >= 0 else "higher"
            text += f", whose loss was {abs(gain):.1%} {side} than without learning"
        text += f". {n_held:,} more wait for those of earlier rows." if n_held else "."
    return text


def _replay(
    watch: Watch, stream: Stream, labels: LabelFile, delay: int, output: Path | None, say: Say
) -> None:
    from fusewise.serving._replay import replayed  # which loads Numba

    names, y = _named(labels, watch, stream)
    all_ids, parts = zip(*stream, strict=True)
    ids = None if all_ids[0] is None else pl.concat(all_ids)
    places = np.arange(len(y)) if ids is None else places_of(pl.Series(names, dtype=pl.String), ids)
    by_place = dict(zip(places.tolist(), y.tolist(), strict=True))
    by_place.pop(-1, None)  # labels of other rows
    with progress("Replaying the labels"):
        found = replayed(watch, parts, by_place, delay)
    verdict = "made no clear difference"
    if round(found.low, 3) > 0:
        verdict = "helped"
    elif round(found.high, 3) < 0:
        verdict = "done harm"
    say(
        f"With labels {counted(delay, 'row')} late, learning would have {verdict}: it saves "
        f"{found.gain:z.1%} of the loss (95% interval {found.low:z.1%} to {found.high:z.1%}) on "
        f"{counted(len(by_place), 'labelled row')}.",
    )
    if output:
        form = ResultFormat.of(stream.schema, "probabilities")
        write_table(_table(watch._fusion, found.answers, ids, form), output)
        say(f"Wrote {counted(len(found.answers), 'row')} to {output}.")
