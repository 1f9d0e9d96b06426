"""`Masses`: belief and plausibility by row, apart from the compiled rules that give them."""

from typing import NamedTuple

from fusewise.runtime._arrays import Floats


class Masses(NamedTuple):
    """What the combined evidence says about each row.

    Attributes
    ----------
    belief : ndarray of shape (n_rows, n_classes)
        The mass committed to exactly that class.
    plausibility : ndarray of shape (n_rows, n_classes)
        The mass that does not rule the class out.
    ignorance : ndarray of shape (n_rows,)
        The mass left on sets of several classes.
    conflict : ndarray of shape (n_rows,)
        The mass on which the sources contradict each other, before the rule deals with it.
    """

    belief: Floats
    plausibility: Floats
    ignorance: Floats
    conflict: Floats
