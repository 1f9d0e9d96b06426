"""From judged answers to each system's mean, the differences and the ranks."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fusewise.data.votes._votes import Votes
from fusewise.evaluation.estimate._judged import Judged
from fusewise.evaluation.estimate._results import Estimate
from fusewise.methods.consensus._panel import find_rules, fit_panel
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._errors import InputError, quoted, say
from fusewise.scoring._judges import NOT_RANDOM, Scores, is_unlike, judge_features, looks_picked
from fusewise.scoring._means import FEWEST_GOLD, Means, estimate_means, labels_to_settle

_DENSE = 0.5  # the share of cells filled, from which the judges' mean serves as their consensus


class Rows(NamedTuple):
    """What `estimate_means` takes."""

    features: Floats
    gold: Floats
    system: Ints
    item: Ints


def estimate_systems(judged: Judged, confidence: float, trust: bool) -> Estimate:
    if not trust:
        _refuse_lopsided_judges(judged)
    rows = rows_of(judged)
    has_gold, n_systems = ~np.isnan(rows.gold), len(judged.systems)
    n_rows = np.bincount(rows.system, minlength=n_systems)
    n_gold = np.bincount(rows.system[has_gold], minlength=n_systems)
    enough = n_gold >= FEWEST_GOLD
    if not enough.all():
        kept = enough[rows.system]
        system = (np.cumsum(enough) - 1)[rows.system[kept]]
        rows = Rows(rows.features[kept], rows.gold[kept], system, rows.item[kept])
    names = np.array(judged.systems)
    if enough.any():
        if not trust and looks_picked(rows.features, ~np.isnan(rows.gold), rows.system, rows.item):
            raise InputError(NOT_RANDOM)
        means, alone = estimate_means(*rows), estimate_means(rows.features[:, :0], *rows[1:])
    else:
        means = alone = Means(*np.zeros((5, 0)), *np.zeros((2, 0, 0)))
    counts = pl.DataFrame({"system": names, "items": n_rows, "gold": n_gold})
    return Estimate(
        means=_means(counts, names[enough], means, alone, judged.scale, confidence),
        differences=_differences(names[enough], means, alone, np.ptp(judged.scale), confidence),
        ranks=_ranks(names[enough], means, confidence),
        judges=_agreements(judged),
        measure=judged.measure,
        positive=judged.positive,
        scale=judged.scale,
        confidence_level=confidence,
    )


def rows_of(judged: Judged) -> Rows:
    """With the gold in [0, 1]. A battle is a row for each side, with all that is said reversed."""
    low, high = judged.scale
    gold, judges = (judged.gold - low) / (high - low), _useful_judges(judged)
    features = judge_features(judges, len(gold), _consensus(judges, len(gold)))
    if judged.opponent is None:
        return Rows(features, gold, judged.system, judged.item)
    return Rows(
        np.concatenate([features, -features]),
        np.concatenate([gold, 1 - gold]),
        np.concatenate([judged.system, judged.opponent]),
        np.tile(judged.item, 2),
    )


def _refuse_lopsided_judges(judged: Judged) -> None:
    """A column such as a batch number differs on the rows with gold, and would move the means."""
    has_gold, lopsided = ~np.isnan(judged.gold), []
    for name, (rows, values) in judged.judges.items():
        where = has_gold[rows], judged.system[rows], judged.item[rows]
        if where[0].any() and is_unlike(values, *where, len(judged.judges)):
            lopsided.append(name)
    if lopsided:
        raise InputError(
            f"The gold is no random sample, as seen by {quoted(lopsided)}. Leave out any column "
            "that is no judge by naming the judges with --judges (judges=). Otherwise label items "
            "drawn at random, or give trust=True (--trust) if they were."
        )


def _useful_judges(judged: Judged) -> list[Scores]:
    """A column that is filled mainly where the gold is would fit it, and tell nothing more."""
    has_gold, kept, beside_gold = ~np.isnan(judged.gold), [], []
    for name, judge in judged.judges.items():
        on_gold = np.count_nonzero(has_gold[judge.rows])
        elsewhere = (len(judge.rows) - on_gold) / max(int(np.count_nonzero(~has_gold)), 1)
        if not has_gold.all() and on_gold > 2 * elsewhere * np.count_nonzero(has_gold):
            is_there = np.zeros(len(has_gold))
            is_there[judge.rows] = 1
            if is_unlike(is_there, has_gold, judged.system, judged.item, len(judged.judges)):
                beside_gold.append(name)
                continue
        kept.append(judge)
    if beside_gold:
        say(
            f"{quoted(beside_gold)} judged few rows but those with gold, and is left out. If it "
            "holds people's labels, name it as gold too."
        )
    return kept


def _consensus(judges: list[Scores], n_rows: int) -> Floats | None:
    """The probability of 1, where workers or rules each vote 0 or 1 on some of the rows."""
    varying = [judge for judge in judges if np.ptp(judge.values)]
    if 2 * len(varying) > len(judges):  # a judge that never varies is a rule only among rules
        judges = varying
    sizes = [len(judge.rows) for judge in judges]
    if len(judges) < 3 or sum(sizes) >= _DENSE * n_rows * len(judges):
        return None
    labels = np.concatenate([judge.values for judge in judges])
    if not np.isin(labels, (0, 1)).all():
        return None
    item = np.concatenate([judge.rows for judge in judges])
    source = np.repeat(np.arange(len(judges)), sizes)
    order = np.argsort(item, kind="stable")
    item, source, label = (column[order].astype(np.intp) for column in (item, source, labels))
    votes = Votes._of_codes(item, source, label, (n_rows, len(judges), 2))
    return fit_panel(votes, find_rules(votes)).predict(votes)[:, 1]


def _means(
    counts: pl.DataFrame,
    names: np.ndarray,
    means: Means,
    alone: Means,
    scale: tuple[float, float],
    confidence: float,
) -> pl.DataFrame:
    figures = {}
    for prefix, each in (("", means), ("gold_", alone)):
        values = (each.estimate, *each.interval(confidence))
        for name, share in zip(("estimate", "low", "high"), values, strict=True):
            figures[prefix + name] = scale[0] + (scale[1] - scale[0]) * share
    worth = np.round(means.n_gold * (means.size / alone.size - 1)).astype(int)
    found = pl.DataFrame({"system": pl.Series(names, dtype=pl.String), **figures, "worth": worth})
    reason = pl.format(f"has {{}} gold labels, and needs {FEWEST_GOLD}", "gold")
    return (
        counts.join(found, on="system", how="left")
        .with_columns(reason=pl.when(pl.col("estimate").is_null()).then(reason))
        .select("system", *figures, "items", "gold", "worth", "reason")
        .sort(["estimate", "system"], descending=[True, False], nulls_last=True)
    )


def _differences(
    names: np.ndarray, means: Means, alone: Means, span: float, confidence: float
) -> pl.DataFrame:
    order = np.argsort(-means.estimate, kind="stable")
    higher, lower = (order[places] for places in np.triu_indices(len(order), 1))
    figures = {"estimate": span * (means.estimate[higher] - means.estimate[lower])}
    for prefix, each in (("", means), ("gold_", alone)):
        gap, reach = each.estimate[higher] - each.estimate[lower], each.lower_reach(confidence)
        figures[f"{prefix}low"] = span * (gap - reach[higher, lower])
        figures[f"{prefix}high"] = span * (gap + reach[lower, higher])
    needed = labels_to_settle(means, confidence)[higher, lower]
    return pl.DataFrame(
        {
            "system": pl.Series(names[higher], dtype=pl.String),
            "other": pl.Series(names[lower], dtype=pl.String),
            **figures,
            "clear": needed == 0,
            "more_labels": pl.Series(needed, nan_to_null=True).cast(pl.Int64),
        }
    )


def _ranks(names: np.ndarray, means: Means, confidence: float) -> pl.DataFrame:
    beats = means.beats(confidence)
    ranks = {
        "system": pl.Series(names, dtype=pl.String),
        "rank": 1 + (means.estimate[:, None] > means.estimate).sum(axis=0),
        "best": 1 + beats.sum(axis=0),
        "worst": len(names) - beats.sum(axis=1),
    }
    return pl.DataFrame(ranks).sort("rank", "system")


def _agreements(judged: Judged) -> pl.DataFrame:
    """A judge agrees where it is within an eighth of the scale: half a point, on 1 to 5."""
    (low, high), rows = judged.scale, []
    is_yes_or_no = judged.measure == "share"
    for name, judge in judged.judges.items():
        gold = judged.gold[judge.rows]
        said, gold = judge.values[~np.isnan(gold)], gold[~np.isnan(gold)]
        correlation = agreement = bias = None
        if len(gold) > 2 and np.ptp(said) and np.ptp(gold):
            correlation = float(np.corrcoef(said, gold)[0, 1])
        least, most = judge.values.min(), judge.values.max()
        if len(gold) and least >= low and (low + high) / 2 < most <= high:
            near = 0.499 if is_yes_or_no else (high - low) / 8
            agreement, bias = float(np.mean(abs(said - gold) <= near)), float(np.mean(said - gold))
        coverage = len(judge.rows) / len(judged.gold)
        rows.append((name, coverage, len(gold), correlation, agreement, bias))
    schema = {"judge": pl.String, "coverage": pl.Float64, "gold": pl.Int64}
    schema |= dict.fromkeys(("correlation", "agreement", "bias"), pl.Float64)
    return pl.DataFrame(rows, schema, orient="row").sort(
        "gold", "correlation", descending=True, nulls_last=True, maintain_order=True
    )


def draw_to_label(judged: Judged, each: int, seed: int) -> Ints:
    """Random rows without gold, `each` for a system. Systems get the same items where they can."""
    random = np.random.default_rng(seed)
    rows = np.flatnonzero(np.isnan(judged.gold))
    if judged.opponent is not None:  # a battle serves two systems
        return random.permutation(rows)[: -(-each * len(judged.systems) // 2)]
    turn = random.permutation(judged.item.max() + 1)[judged.item[rows]]
    order = np.lexsort((turn, judged.system[rows]))
    system = judged.system[rows[order]]
    chosen = order[np.arange(len(rows)) - np.searchsorted(system, system) < each]
    return rows[chosen[np.argsort(turn[chosen], kind="stable")]]
