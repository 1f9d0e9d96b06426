"""Log loss of evidence fusion on the prediction banks, with all sources and with some absent.

    python benchmarks/evidence_quality.py BANKS

Needs the `bench` extra, for AutoGluon.
"""

from functools import partial

import _banks
import numpy as np
from autogluon.core.metrics import log_loss
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

from fusewise import EvidenceFusion

DRAWS = 10
VARIANTS = {
    "EvidenceFusion()": {},
    'loss="jousselme"': {"loss": "jousselme"},
    "temper=False": {"temper": False},
    'reliability="liu"': {"reliability": "liu"},
    'reliability="liu", loss="log_loss"': {"reliability": "liu", "loss": "log_loss"},
    'reliability="accuracy"': {"reliability": "accuracy"},
}


def evidence(bank, **options):
    return EvidenceFusion(**options).fit(bank["oof"], bank["y_oof"]).predict_proba(bank["test"])


def autogluon_weights(bank):
    sources = (bank["oof"] / bank["oof"].sum(axis=2, keepdims=True)).swapaxes(0, 1)
    binary = sources.shape[2] == 2
    selection = EnsembleSelection(25, "binary" if binary else "multiclass", log_loss)
    return selection.fit(list(sources[:, :, 1] if binary else sources), bank["y_oof"]).weights_


def autogluon(bank):
    """The weights rescaled over the sources present, or their mean if none has any weight."""
    present = ~np.isnan(bank["test"][:, :, 0])
    weights = bank["weights"] * present
    weights = np.where(weights.any(axis=1, keepdims=True), weights, present)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("nk,nkc->nc", weights, np.nan_to_num(bank["test"]))


def with_absences(bank, share, random):
    """Remove test cells at random; every row keeps a source."""
    draws = random.random(bank["test"].shape[:2])
    absent = (draws < share) & (draws < draws.max(axis=1, keepdims=True))
    return bank | {"test": np.where(absent[:, :, None], np.nan, bank["test"])}


def show(title, banks, baseline, methods):
    print(title)
    reference = _banks.evaluate(banks, baseline)
    for name, method in methods.items():
        print(f"  {name:<36}{_banks.summary(_banks.evaluate(banks, method), reference)}")


def main():
    banks = _banks.load(_banks.parser(__doc__).parse_args().banks)
    for splits in banks.values():
        for bank in splits:
            bank["weights"] = autogluon_weights(bank)
            bank["fusion"] = EvidenceFusion().fit(bank["oof"], bank["y_oof"])
    methods = {name: partial(evidence, **options) for name, options in VARIANTS.items()}
    title = "Every source present, against the best single source"
    show(title, banks, _banks.best_single, methods | {"AutoGluon's weights": autogluon})

    random = np.random.default_rng(0)
    for share in (0.1, 0.3, 0.6):
        # One draw of the absences moves the figure by about 0.01, so several are averaged.
        thinned = {
            name: [with_absences(bank, share, random) for bank in splits for _ in range(DRAWS)]
            for name, splits in banks.items()
        }
        title = f"{share:.0%} of the test cells absent, against AutoGluon's rescaled weights"
        fused = {"EvidenceFusion()": lambda bank: bank["fusion"].predict_proba(bank["test"])}
        show(title, thinned, autogluon, fused)
        if share == 0.3:
            first = {name: draws[:DRAWS] for name, draws in thinned.items()}
            show("The same on each set's first split", first, autogluon, fused)


if __name__ == "__main__":
    main()
