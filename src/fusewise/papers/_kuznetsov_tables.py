"""The tables and claims of Kuznetsov 2017."""

from collections.abc import Callable, Mapping, Sequence

from fusewise.papers._findings import Claim, Figures, Results, ResultTable, cell, claims_table, lead
from fusewise.papers._kuznetsov import LEARNERS, SUBSETS, VOTES
from fusewise.papers._published import KUZNETSOV, KUZNETSOV_SETS, VOTE_SETS
from fusewise.runtime._arrays import Floats

_SEARCHED_SETS = ("pima", "blood_transfusion")


def _beats(ours: str, rivals: Sequence[str]) -> Callable[[Figures], Floats]:
    return lambda figures: lead(figures, ours, rivals)


def _gain_without_forest(figures: Figures) -> Floats:
    first, second = (figures[f"{vote} without forest"] - figures[vote] for vote in VOTES[1:])
    return (first + second) / 2


CLAIMS = [
    Claim(
        "Dempster matches or beats every learner on 6 of 10 sets",
        KUZNETSOV_SETS,
        _beats("dempster", LEARNERS),
        ties_count=True,
        exceptions=4,
    ),
    Claim("Dempster beats the votes", VOTE_SETS, _beats("dempster", VOTES)),
    Claim("Dropping the forest helps the weighted votes", VOTE_SETS, _gain_without_forest),
    Claim(
        "A subset beats all five (optimistic)",
        ["blood_transfusion"],
        _beats("best subset", ["dempster"]),
    ),
    Claim(
        "The same, chosen out of fold",
        ["blood_transfusion"],
        _beats("subset out of fold", ["dempster out of fold"]),
    ),
    Claim(
        "The delta rule raises accuracy (optimistic)",
        _SEARCHED_SETS,
        _beats("best delta", ["no delta"]),
    ),
    Claim(
        "The same, chosen out of fold",
        _SEARCHED_SETS,
        _beats("delta out of fold", ["no delta out of fold"]),
    ),
    Claim(
        "With the weight grid it matches or beats every learner on all 10",
        KUZNETSOV_SETS,
        _beats("weight grid", LEARNERS),
        ties_count=True,
    ),
    Claim(
        "The same, with weights learned out of fold",
        KUZNETSOV_SETS,
        _beats("weights out of fold", LEARNERS),
        ties_count=True,
    ),
]


def tables(results: Results) -> list[ResultTable]:
    def table(title: str, columns: Mapping[str, str], note: str = "") -> ResultTable:
        rows = [
            [name, *(cell(figures[key], KUZNETSOV.get((name, key))) for key in columns.values())]
            for name, figures in results.items()
        ]
        return ResultTable(title, ["Set", *columns], rows, note)

    def votes(suffix: str) -> dict[str, str]:
        return {vote.replace("-", " "): vote + suffix for vote in VOTES}

    rules = {"Dempster": "dempster", "Yager": "yager"}
    return [
        table("AUC of the learners", {name: name for name in LEARNERS}),
        table(
            "AUC of fusion, as published",
            {**rules, "weight grid": "weight grid", "best subset (optimistic)": "best subset"},
            "Reliabilities are training accuracies. The grid uses half of the training rows, and "
            "its learners the other half. The best subset is chosen on the test rows.",
        ),
        table(
            "AUC of fusion, out of fold",
            {name: f"{key} out of fold" for name, key in rules.items()}
            | {"learned weights": "weights out of fold", "chosen subset": "subset out of fold"},
        ),
        table(
            "AUC of our defaults and two baselines",
            {name: name for name in ("best learner", "mean", "EvidenceFusion", "AutoFusion")},
            "The best learner is chosen out of fold. The mean is that of the five probabilities.",
        ),
        table("AUC of the votes, as published", votes("")),
        table("AUC of the votes without the forest, as published", votes(" without forest")),
        table("AUC of the votes, out of fold", votes(" out of fold")),
        table(
            "AUC of the votes without the forest, out of fold", votes(" without forest out of fold")
        ),
        table(
            "Accuracy under the delta rule",
            {
                "majority class": "majority class",
                "no delta": "no delta",
                "best on test, optimistic": "best delta",
                "no delta, out of fold": "no delta out of fold",
                "tuned out of fold": "delta out of fold",
            },
            "The best delta is chosen on the test rows.",
        ),
        *_subsets(results, "blood_transfusion"),
        claims_table(CLAIMS, results),
    ]


def _subsets(results: Results, name: str) -> list[ResultTable]:
    if name not in results:
        return []
    cells = [
        f"{key.removeprefix('subset ')} {cell(results[name][key], KUZNETSOV.get((name, key)))}"
        for key in SUBSETS
        if (name, key) in KUZNETSOV
    ]
    pairs, triples, fours = cells[:10], cells[10:20], cells[20:] + [""] * 5
    return [
        ResultTable(
            f"AUC of the subsets on {name}, as published",
            ["Two learners", "Three", "Four"],
            [list(row) for row in zip(pairs, triples, fours, strict=True)],
            "Learners go by their initials: " + ", ".join(LEARNERS) + ".",
        )
    ]
