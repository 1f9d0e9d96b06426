"""Votes and gold labels from files, and the table of a consensus's results."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from fusewise.core._fusion import Fusion
from fusewise.data._keys import label_text
from fusewise.data._roles import FOLD_NAMES, GOLD_NAMES, id_columns, named
from fusewise.data.votes._forms import check_one_question, long_columns
from fusewise.data.votes._gold import Gold
from fusewise.data.votes._matching import arranged_votes
from fusewise.data.votes._votes import Votes
from fusewise.files.tables._cells import INDEX, Table
from fusewise.files.tables._ids import ids_in, spelled_as
from fusewise.files.tables._limits import check_class_count
from fusewise.files.votes._export import Export
from fusewise.files.votes._roles import gold_columns
from fusewise.files.votes._tools import read_any
from fusewise.methods.consensus._model import ConsensusModel
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted


class VoteFile(NamedTuple):
    """`gold` is there if the file has a column of true labels; `account` says how it was read."""

    votes: Votes
    gold: pl.DataFrame | None
    id_name: str
    account: str


def read_votes(
    given: Any,
    *,
    abstain: Any = None,
    classes: Sequence[Any] | None = None,
    columns: Sequence[str] | None = None,
    question: str | None = None,
) -> VoteFile:
    """A tool's export, a long table, or a wide one, whose rows count from 1 if they have no ids."""
    found = read_any(given, "votes", question, as_is=columns is not None)
    if isinstance(found, Export):
        return _votes_in(found.as_votes(), abstain, classes, None)
    return _votes_in(found, abstain, classes, columns)


def reads_votes(fusion: Fusion) -> bool:
    """Whether new files for this model hold votes, not scores."""
    return isinstance(fusion.model, ConsensusModel) and fusion.model.reading is not None


def read_new_votes(fusion: Fusion, paths: Sequence[Any], gold: Any = None) -> VoteFile:
    """For a model that `reads_votes`: read as in training, and arranged; with any `gold` file."""
    if len(paths) > 1:
        raise InputError("This model fuses votes. Give them all in one file, as in training.")
    reading = cast(Any, fusion.model).reading
    table = read_any(paths[0], "votes", reading.question, as_is=bool(reading.columns))
    table = table.as_votes() if isinstance(table, Export) else table
    classes, columns = fusion.layout.classes.tolist(), reading.columns_in(table.columns)
    found = _votes_in(table, reading.abstain or None, classes, columns)
    if gold is not None:
        found = found._replace(gold=read_gold(gold, found.votes, found.id_name, reading.question))
    return found._replace(votes=arranged_votes(fusion.layout, found.votes))


def _votes_in(table: Table, abstain: Any, classes: Any, columns: Sequence[str] | None) -> VoteFile:
    cells = {column: table.text(column) for column in table.columns}
    if columns is not None:
        columns = [table.require(name, "--columns") for name in columns]
    with _naming(table):
        roles = long_columns(cells, columns)
    gold_names = named(GOLD_NAMES, [name for name in cells if name not in roles])[:1]
    if roles:
        id_name, ids = roles[0], ids_in(table, roles[0])
        ids = spelled_as(ids, ids)
        given = {
            roles[0]: ids,
            roles[1]: table.filled(roles[1], "name"),
            roles[2]: _labels(cells[roles[2]]),
        }
        with _naming(table):
            check_one_question(cells, roles)
        form = f"one vote a row in {quoted(roles)}"
    else:
        id_name, ids = _wide_ids(table)
        folds = named(FOLD_NAMES, cells)
        sources = [name for name in cells if name not in (id_name, *gold_names, *folds)]
        given = {"id": ids, **{name: _labels(cells[name]) for name in sources}}
        form = "a column for each source" + (f"; left out {quoted(folds)}" if folds else "")
    with _naming(table):
        classes = None if classes is None else [label_text(name) for name in classes]
        votes = Votes(given, abstain=abstain, classes=classes, columns=roles or None)
        votes._check_size()
    check_class_count(table.name, len(votes.classes))
    gold = None
    if gold_names:
        gold = pl.DataFrame({"id": ids, "label": _labels(cells[gold_names[0]])})
        form += f"; true labels in {quoted(gold_names)}"
    account = (
        f"{table.name}: {len(votes.item):,} votes on {len(votes):,} items from "
        f"{len(votes.sources):,} sources ({'; '.join([form, *table.notes])}). "
        f"Classes: {quoted(votes.classes)}."
    )
    return VoteFile(votes, gold, id_name, account)


def read_gold(given: Any, votes: Votes, id_name: str, question: str | None = None) -> pl.DataFrame:
    """The columns id and label. A row with an empty label is an item not yet labelled."""
    table = read_any(given, "gold", question)
    if isinstance(table, Export):
        table = table.as_judged()
        table = table.select([table.find(id_name) or "id", "gold"])
    ids = [table.find(id_name) or next(iter(id_columns(table.columns)), INDEX)]
    rest = [column for column in table.columns if column not in ids]
    labels = rest if len(rest) == 1 else named(GOLD_NAMES, rest)
    # In a table of results that someone has filled in, "label" is the consensus.
    labels = [name for name in labels if name not in named("label", labels)] or labels
    people = gold_columns(table, rest) if not labels else []
    if labels == ["label"] and {"confidence", "votes"} <= set(rest):
        raise InputError(
            f"{table.name} holds a consensus's own labels, which cannot check it. Put the true "
            'labels in a column "gold".'
        )
    if ids[0] not in table.frame.columns or (len(labels) != 1 and not people):
        raise InputError(
            f"{table.name} has the columns {quoted(table.columns, 12)}. Give the gold a header, "
            f'with the ids under "{id_name}" and the true labels under "label".'
        )
    labels = labels or people
    voted = pl.Series(list(map(str, votes.ids.tolist())))
    items = spelled_as(ids_in(table, ids[0]), voted)
    gold = pl.concat(
        pl.DataFrame({"id": items, "label": _labels(table.text(name))}) for name in labels
    )
    if gold["label"].is_null().all():
        raise InputError(f"{table.name} has no label under {quoted(labels)}. Fill some in.")
    return gold


def consensus_table(
    votes: Votes,
    proba: Floats,
    id_name: str,
    by_class: bool,
    gold: Gold | None = None,
    decided: Ints | None = None,
) -> pl.DataFrame:
    """Each item's label, confidence, number of votes and gold; `by_class` adds probabilities.

    An item with gold has that as its label, for certain.
    """
    classes = [label_text(name) for name in votes.classes]
    codes = proba.argmax(axis=1) if decided is None else decided
    if gold is not None and len(gold.rows):
        proba, codes = proba.copy(), codes.copy()
        proba[gold.rows], codes[gold.rows] = 0, gold.y
        proba[gold.rows, gold.y] = 1
    columns = {
        "label": pl.Series(classes).gather(codes),
        "confidence": proba[np.arange(len(proba)), codes],
        "votes": votes.sizes,
    }
    if gold is not None and len(gold.rows):
        known = pl.Series(classes).gather(gold.y)
        columns["gold"] = known.clear(len(votes)).scatter(gold.rows, known)
    if by_class:
        columns |= {f"prob_{name}": proba[:, code] for code, name in enumerate(classes)}
    ids = pl.Series([str(name) for name in votes.ids.tolist()])
    return pl.DataFrame({"id" if id_name in columns else id_name: ids, **columns})


def _wide_ids(table: Table) -> tuple[str, pl.Series]:
    found = id_columns(table.columns)
    if found or INDEX in table.frame.columns:
        return (found or ["id"])[0], ids_in(table, (found or [INDEX])[0])
    return "id", pl.Series(np.arange(1, len(table) + 1)).cast(pl.String)


def _labels(cells: pl.Series) -> pl.Series:
    spellings = cells.drop_nulls().unique()
    return cells.replace(
        spellings, pl.Series([label_text(text) for text in spellings], dtype=pl.String)
    )


@contextmanager
def _naming(table: Table) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
