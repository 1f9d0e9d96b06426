"""Write a model file of each family into models/, beside the results that it must always give.

Files of a released version are kept for good, so this leaves existing ones alone. Run it after
raising the format's version: python tests/files/write_models.py
"""

import json
from pathlib import Path

import numpy as np

import fusewise
from fusewise.files.model._schema import VERSION
from fusewise.methods._rules import make_combiner

# Method and number of classes: each family, and each kind of state within it.
CASES = [
    ("auto", 2),
    ("auto", 3),
    ("evidence", 3),
    ("plain-yager", 3),
    ("monotone", 2),
    ("monotone", 3),
    ("monotone-exact", 2),
    ("stacking", 3),
    ("greedy", 2),
    ("rank", 2),
    ("weighted-majority-vote", 3),
]


def problem(n_rows, n_classes, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % n_classes
    odds = np.exp(rng.normal(size=(n_rows, 3, n_classes)) + np.eye(n_classes)[y][:, None])
    scores = odds / odds.sum(axis=2, keepdims=True)
    classes = np.array(["ant", "bee", "cow"][:n_classes])
    return dict(zip(["forest", "knn", "svm"], scores.swapaxes(0, 1), strict=True)), classes[y]


def main():
    folder = Path(__file__).with_name("models") / f"v{VERSION}"
    for method, n_classes in CASES:
        path = folder / f"{method}-{n_classes}.json"
        if path.exists():
            continue
        combiner = make_combiner(method, metric="f1" if n_classes == 2 else "log_loss")
        combiner.fit(*problem(60, n_classes, 0)).conformalize(*problem(20, n_classes, 1))
        fusewise.save(combiner, path)
        scores, _ = problem(8, n_classes, 2)
        results = {
            "scores": {name: own.tolist() for name, own in scores.items()},
            "probabilities": combiner.predict_proba(scores).tolist(),
            "decisions": combiner.decide(scores).tolist(),
            "sets": combiner.predict_set(scores, coverage=0.8).tolist(),
        }
        path.with_suffix(".results").write_text(json.dumps(results) + "\n")
        print(path)


if __name__ == "__main__":
    main()
