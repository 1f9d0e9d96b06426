"""A saved model in the form that gives probabilities soonest."""

from typing import Any

from fusewise.combiners._tempered_scorer import TemperedScorer, is_default_evidence
from fusewise.files._model_file import fitted_parts
from fusewise.files._model_schema import ModelFile


def restore_scorer(model: ModelFile, only_probabilities: bool) -> Any:
    """The combiner, or a quicker stand-in for it if nothing else will be asked of it."""
    if only_probabilities and is_default_evidence(model.family, model.options):
        return TemperedScorer(*fitted_parts(model), model.options.get("pos_label"))
    from fusewise.files._model import restore_combiner

    return restore_combiner(model)
