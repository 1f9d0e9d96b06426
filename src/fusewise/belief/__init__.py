"""Belief functions: masses on sets of classes, and the rules that combine them."""

from fusewise.belief._cautious import conjunctive_weights
from fusewise.belief._decisions import best_set, decide, undominated
from fusewise.belief._mass import MassFunction
from fusewise.belief._measures import fit_contextual_discount, jousselme_distance, uncertainty
from fusewise.belief._rules import combine, conflict, weight_of_conflict
from fusewise.belief._simple import Masses, combine_simple

__all__ = [
    "MassFunction",
    "Masses",
    "best_set",
    "combine",
    "combine_simple",
    "conflict",
    "conjunctive_weights",
    "decide",
    "fit_contextual_discount",
    "jousselme_distance",
    "uncertainty",
    "undominated",
    "weight_of_conflict",
]
