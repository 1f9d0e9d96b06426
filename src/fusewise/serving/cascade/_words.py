"""A cascade's promise in words, and what its rows were too few to promise."""

from fusewise.runtime._arrays import Labels
from fusewise.runtime._printable import listed
from fusewise.serving.cascade._plan import Plan
from fusewise.serving.cascade._promise import RISK, rows_needed


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def promise(plan: Plan, classes: Labels) -> str:
    if plan.chosen == 0:
        return "Its decisions are the fusion's own."
    words = f"at most {percent(plan.tolerance)} of its decisions differ from the fusion's"
    if plan.class_tolerance is not None:
        rare = plan.curve.is_rare(plan.class_tolerance)
        but = f" but {_named(classes[rare])}" if rare.any() else ""
        if not rare.all():
            share = percent(plan.class_tolerance)
            words += f", and at most {share} within each of the fusion's classes{but}"
    return f"With {percent(1 - RISK)} confidence, on new rows like these, {words}."


def shortfall(plan: Plan, classes: Labels) -> str | None:
    """What the rows were too few to certify, and how many it takes."""
    curve, needed = plan.curve, rows_needed(plan.tolerance)
    counting = "Copies count once, and so do groups."
    if curve.size < needed:
        return (
            f"Too few rows to certify a tolerance of {percent(plan.tolerance)}, so every source is "
            f"asked. It takes {needed:,} rows to test on and as many to learn from, {2 * needed:,} "
            f"in all; these give {int(curve.size):,} to test on. {counting}"
        )
    if plan.class_tolerance is None or not (rare := curve.is_rare(plan.class_tolerance)).any():
        return None
    needed, outcome = rows_needed(plan.class_tolerance), "nothing is promised of it"
    if curve.is_lopsided(plan.class_tolerance):
        outcome = "every source is asked"
    most = "at most " if rare.sum() > 1 else ""
    return (
        f"Too few rows to certify the class {_named(classes[rare])}, so {outcome}. It takes "
        f"{needed:,} rows that the fusion gives the class to test on and as many to learn from, "
        f"{2 * needed:,} in all; these give {most}{int(curve.sizes[rare].max()):,} to test on. "
        f"{counting}"
    )


def _named(classes: Labels) -> str:
    return listed([str(name) for name in classes.tolist()])
