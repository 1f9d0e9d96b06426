"""AutoGluon's weighted ensemble, called as AutoGluon itself calls it."""

import numpy as np


def ensemble_selection(scores, y, rounds=25):
    """The weight of each source of `scores`, rows × sources × classes."""
    from autogluon.core.metrics import log_loss
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    is_binary = scores.shape[2] == 2
    sources = [each[:, 1] if is_binary else each for each in scores.swapaxes(0, 1)]
    selection = EnsembleSelection(rounds, "binary" if is_binary else "multiclass", log_loss)
    selection.fit([np.ascontiguousarray(each) for each in sources], y)
    return np.asarray(selection.weights_)
