"""Matching new `Votes` to the sources and classes of a fit."""

import copy

from fusewise.data._keys import label_key
from fusewise.data._layout import Layout
from fusewise.data.votes._forms import numbered
from fusewise.data.votes._votes import Votes
from fusewise.runtime._errors import InputError, quoted, say


def arranged_votes(layout: Layout, votes: Votes) -> Votes:
    """In the order of the fit's classes and sources, with new sources last."""
    sources = layout.sources
    votes._check_size()
    fitted = {label_key(name): name for name in set(sources) - set(votes.sources)}
    renamed = {
        name: fitted.pop(label_key(name))
        for name in votes.sources
        if name not in sources and label_key(name) in fitted
    }
    if renamed:
        say(f"{quoted(renamed, 3)} is read as the source {quoted(renamed.values(), 3)}.")
        votes = copy.copy(votes)
        votes.sources = tuple(renamed.get(name, name) for name in votes.sources)
    if len(votes.item) and set(sources).isdisjoint(votes.sources):
        strangers = f"None of the sources {quoted(votes.sources, 3)} was in the fit"
        is_unnamed = [*votes.sources] == numbered(len(votes.sources))
        if is_unnamed or len(votes.sources) == len(sources):
            raise InputError(
                f"{strangers}, which had {quoted(sources, 3)}. If they are the same, name them "
                "alike, as with Votes(table, sources=...). If they are others, fit again."
            )
        say(f"{strangers}, so each counts as an average one.")
    return votes._arranged(sources, layout.classes)
