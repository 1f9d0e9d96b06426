"""Causes in plain words."""

from collections.abc import Sequence

from fusewise.runtime._errors import quoted

# What follows the source's name. `check` fills in the figures.
SIGNS = {
    "absent": "is absent from {absent:.0%} of the rows, against {absent_then:.0%} in training",
    "stuck": "gives the same answer, {usual:g}, in row after row",
    "filled": "gives one answer, {usual:g}, in {share:.0%} of the rows, far more than in training",
    "hard": "gives only 0 and 1, where it gave probabilities in training",
    "shrunk": "keeps between {low:.3g} and {high:.3g}, a far narrower range than in training",
    "beyond": "runs from {low:.4g} to {high:.4g}, far outside its range in training",
    "logged": "runs from {low:.4g} to {high:.4g}, as the logarithms of its amounts in training did",
    "unlogged": "runs from {low:.4g} to {high:.4g}, and its logarithms are spread as it was",
    "units": "runs from {low:.4g} to {high:.4g}: its amounts in training, times some factor",
    "recalibrated": "keeps its rows in the same order, but has a new calibration",
    "moved": "scores far from what the other sources lead one to expect",
    "reversed": "says the opposite of the other sources",
    "mirrored": "is spread like 1 minus its scores in training, which no base rate explains",
    "swapped": "agrees with the other sources only when its classes are put in another order",
    "contrary": "runs against the labels, which it foretold in training",
    "unrelated": "no longer agrees with the other sources",
    "weaker": "agrees with the other sources much less than in training",
    "changed": "is spread differently than in training (PSI {psi:.2f})",
    "constant": "gives the same answer, {usual:g}, in every row",
    "slow": "seems to have failed, but these rows change too slowly to tell",
    "worse": "has {loss:.3g} times the {measure} that it had in training",
    "miscalibrated": "expected {expected:.1%} of the rows to be positive, and {observed:.1%} were",
}
LIKELY = {
    "absent": "Its feed may have stopped, or its ids may not match.",
    "stuck": "It may be stuck, or be a placeholder such as a sample submission.",
    "filled": "Missing scores may have been filled in with it; leave them empty instead.",
    "hard": "Hard labels may have been saved in place of probabilities.",
    "shrunk": "Its scale or calibration may have changed, or the rows been chosen by it.",
    "beyond": "Its scale may have changed, or its column be another source's.",
    "logged": "Undo the logarithm, so that it is on the scale of training.",
    "unlogged": "Take the logarithm, so that it is on the scale of training.",
    "units": "It may be in other units.",
    "recalibrated": "Its model may have been refitted with other class weights.",
    "moved": "Its scale or its model may have changed.",
    "reversed": "It may hold the other class's probability.",
    "mirrored": "It may hold the other class's probability.",
    "swapped": "Its class columns may be swapped.",
    "contrary": "Its scale may be reversed.",
    "unrelated": "Its rows may be in another order, or its scores may be noise.",
    "weaker": "Some of its rows may be wrong.",
    "changed": "It shows no fault, so the rows may have changed, or its calibration.",
    "constant": "It may be stuck.",
    "slow": "One long hard scene looks the same. Check more rows.",
    "worse": "Unless a source has failed or the labels are wrong, fit again on recent rows.",
    "miscalibrated": "Unless the labelled rows were picked, the base rate has changed: set it with "
    "--prior or set_prior.",
}
NO_SUMMARY = (
    "This model holds no summary of its training rows: it is of version 1, or was fitted on Votes "
    "or on fewer than 30 rows."
)


def cannot_tell(names: Sequence[str]) -> str:
    return (
        f"{quoted(names)} disagree with each other, so at least one has failed. Without two "
        "sources that still agree, the scores alone cannot say which."
    )


def change_message(row: int, names: Sequence[str], cause: str) -> str:
    """What a Watch says. A few rows cannot tell the kinds of disagreement apart."""
    whom = quoted(names)
    text = {
        "well": f"{whom} has recovered, and is used again.",
        "stuck": f"{whom} repeats one answer, and is left out. It may be stuck.",
        "hard": f"{whom} gives only 0 and 1, and is left out. It may be stuck, or give labels.",
        "absent": f"{whom} has stopped answering, and is left out.",
        "unrelated": f"{whom} no longer agrees with the other sources, and is left out.",
        "quarrel": f"{cannot_tell(names)} Both stay in use.",
        "frozen": f"nothing changes in {whom}. They may all be stuck, or the scene be still; they "
        "stay in use.",
        "none left": "every source has failed, so the answer is the average of training.",
    }
    return f"At row {row:,}, {text[cause]}"
