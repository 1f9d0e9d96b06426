"""Belief functions: masses on sets of classes, and the rules that combine them."""

from typing import TYPE_CHECKING

from fusewise.runtime._lazy import loader

if TYPE_CHECKING:
    from fusewise.belief._cautious import conjunctive_weights as conjunctive_weights
    from fusewise.belief._decisions import best_set as best_set
    from fusewise.belief._decisions import decide as decide
    from fusewise.belief._decisions import undominated as undominated
    from fusewise.belief._intervals import Masses as Masses
    from fusewise.belief._mass import MassFunction as MassFunction
    from fusewise.belief._measures import fit_contextual_discount as fit_contextual_discount
    from fusewise.belief._measures import jousselme_distance as jousselme_distance
    from fusewise.belief._measures import uncertainty as uncertainty
    from fusewise.belief._rules import combine as combine
    from fusewise.belief._rules import conflict as conflict
    from fusewise.belief._rules import weight_of_conflict as weight_of_conflict
    from fusewise.belief._simple import combine_simple as combine_simple

_HOMES = {
    "MassFunction": "_mass",
    "Masses": "_intervals",
    "best_set": "_decisions",
    "combine": "_rules",
    "combine_simple": "_simple",
    "conflict": "_rules",
    "conjunctive_weights": "_cautious",
    "decide": "_decisions",
    "fit_contextual_discount": "_measures",
    "jousselme_distance": "_measures",
    "uncertainty": "_measures",
    "undominated": "_decisions",
    "weight_of_conflict": "_rules",
}

__all__ = list(_HOMES)
__getattr__ = loader(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
