"""`fusewise watch`: a `Watch` on files, a run at a time."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fusewise.core._answer import Answer
from fusewise.core._fusion import Fusion
from fusewise.files._results import ResultFormat, result_table
from fusewise.files.model._saving import load
from fusewise.files.sources._join import places_of
from fusewise.files.sources._options import ReadOptions
from fusewise.files.sources._reading import Stream, read_labels
from fusewise.files.sources._schema import Schema
from fusewise.files.tables._paths import at_home, expand
from fusewise.files.tables._writing import check_outputs, check_table_name, write_parts, write_table
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._atomic import atomic_write
from fusewise.runtime._errors import InputError, quoted
from fusewise.runtime._printable import counted
from fusewise.runtime._progress import progress
from fusewise.serving._watch import Watch, check_can_learn

Say = Callable[..., None]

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
    fusion = estimator._as_fusion()
    if settings["learn"] and labels is None and delay is None:
        try:
            check_can_learn(estimator)
        except InputError:  # which is raised once labels are given
            say("This model cannot learn from labels, so only faults are followed.")
            settings = settings | {"learn": False}
    if settings["faults"] and settings["learn"] and not fusion.takes.absent:
        say("This method needs every source, so none will be left out if it fails.")
        settings = settings | {"faults": False}
    like = Schema.of(fusion)
    stream = Stream(paths, like, options, any_scale=settings["faults"]) if paths else None
    say(*stream.lines if stream else ())
    labels = labels or (paths[0] if delay is not None else None)
    given = None if labels is None else read_labels(labels, like, options)
    if delay is None:
        assert state
        stored = _stored(state)
        try:
            watch = Watch(estimator, state=stored, **settings)
        except InputError as error:
            Watch(estimator, **settings)  # which raises, unless the state is at fault
            raise InputError(f"{state}: {error}") from None
        seen = _run(
            watch, stream, _digest(paths), (stored or {}).get("files", []), given, output, say
        )
        with atomic_write(state) as file:  # after the output, so that a run cut short can be redone
            file.write(json.dumps(watch.state | {"files": seen}, allow_nan=False).encode())
        say(_summary(watch), f"Saved the state to {state}.")
    else:
        assert stream
        assert given
        _replay(Watch(estimator, **settings), stream, given, delay, output, say)
        if state:
            say(f"A replay starts afresh, and leaves {state} as it is.")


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


def _stored(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        stored = None
    if not isinstance(stored, dict) or not isinstance(stored.get("files", []), list):
        raise InputError(f"{path} is not the state of a watch, and is left alone. Name another.")
    return stored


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
    digest: str,
    seen: list[str],
    labels: tuple[Any, Any] | None,
    output: Path | None,
    say: Say,
) -> list[str]:
    """Labels of earlier rows, then the rows, then their labels. Gives the digests now seen."""
    ids, y = labels or (None, np.empty(0))
    y, is_earlier = np.asarray(y), np.zeros(len(y), bool)
    if ids is not None:
        assert watch._learner
        ids = np.asarray(ids)
        is_earlier = np.array([name in watch._learner.waiting.rows for name in ids.tolist()], bool)
        watch.learn(y[is_earlier], ids=ids[is_earlier])
    n_rows, first, is_new = 0, watch._n_rows, digest not in seen
    if stream is not None:
        assert output
        if not is_new:
            say("These files have been given before. They are answered, but not learned again.")
        answering = watch if is_new else copy.deepcopy(watch)
        if labels and ids is None:
            n_rows = sum(len(scores) for _, scores in stream)
            _check_one_label_a_row(stream, len(y), n_rows)
        n_rows = write_parts(_tables(answering, stream), output)
        say(f"Wrote {counted(n_rows, 'row')} to {output}.")
        seen = [*seen, digest][-_FILES_REMEMBERED:] if is_new else seen
    if ids is not None:
        watch.learn(y[~is_earlier], ids=ids[~is_earlier])
    elif labels:
        _check_one_label_a_row(stream, len(y), n_rows)
        if is_new:
            watch.learn(y, ids=range(first, first + n_rows))
    return seen


def _check_one_label_a_row(stream: Stream | None, n_labels: int, n_rows: int) -> None:
    if stream is None or stream.schema.id_name or n_labels != n_rows:
        raise InputError("These labels name no rows. Give them and the scores a column of ids.")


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
    watch: Watch, stream: Stream, labels: tuple[Any, Any], delay: int, output: Path | None, say: Say
) -> None:
    from fusewise.serving._replay import replayed  # which loads Numba

    parts = []
    with progress("Fusing rows") as advance:
        for ids, part in stream:
            parts.append((ids, *watch._frozen(watch._fusion.arranged(part))))
            advance(len(part))
    all_ids, frozen, heard, news = zip(*parts, strict=True)
    ids = None if all_ids[0] is None else pl.concat(all_ids)
    (label_ids, y), scores = labels, np.concatenate(heard)
    places: Ints
    if label_ids is None or ids is None:
        _check_one_label_a_row(stream, len(y), len(scores))
        places = np.arange(len(y))
    else:
        places = places_of(label_ids, ids)
    by_place = dict(zip(places.tolist(), np.asarray(y).tolist(), strict=True))
    by_place.pop(-1, None)  # labels of other rows
    assert watch._learner
    with progress("Replaying the labels"):
        found = replayed(watch._learner, scores, np.concatenate(frozen), by_place, delay)
    verdict = "made no clear difference"
    if found.low > 0 or found.high < 0:
        verdict = "helped" if found.low > 0 else "done harm"
    say(
        *chain(*news),
        f"With labels {counted(delay, 'row')} late, learning would have {verdict}: it saves "
        f"{found.gain:.1%} of the loss (95% interval {found.low:.1%} to {found.high:.1%}) on "
        f"{counted(len(by_place), 'labelled row')}.",
    )
    if output:
        form = ResultFormat.of(stream.schema, "probabilities")
        write_table(_table(watch._fusion, found.answers, ids, form), output)
        say(f"Wrote {counted(len(scores), 'row')} to {output}.")
