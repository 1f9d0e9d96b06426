"""`Comparison`: what `compare` found, as plain data."""

from dataclasses import dataclass, field

from fusewise.evaluation._results import (
    Diagnostics,
    Gain,
    Region,
    Result,
    Skipped,
    SourceAnalysis,
    Verdict,
)
from fusewise.evaluation._validation import Validation
from fusewise.runtime._blocks import Document
from fusewise.runtime._reported import Reported
from fusewise.scoring._cutoffs import Cutoff


@dataclass(frozen=True, repr=False)
class Comparison(Reported):
    """The outcome of `compare`. It prints as text and displays as the report in a notebook.

    Attributes
    ----------
    verdict : {"fusion_helps", "no_clear_gain", "single_is_better"}
        Whether `method` beats `baseline` by more than chance would explain.
    sentence : str
        The verdict in words.
    method, metric : str
        What was judged, and by what.
    greater_is_better : bool
        The direction of `metric`. Every gain is positive for the better, whichever it is.
    score : float
        The metric of `method` over all tested rows.
    gain : Gain
        `estimate`, `low` and `high`: the gain of `method` over `baseline`, and its 95% interval.
    baseline : {"recalibrated", "in-context", "prior"}
        The best of the recalibrated best source, one source with the context, and the class prior.
    recalibration_gain : Gain
        What recalibration alone adds to the best source.
    methods, baselines, sources : list of Result
        `name`, `score`, `gain` over `baseline`, and all `metrics`. The methods and the sources
        come best first; the baselines are "best-single", "recalibrated", with context
        "in-context", and "prior".
    skipped : list of Skipped
        `name` and `reason` of each method that failed or does not apply.
    rows, tested_rows : int
        Folds in time order never test the earliest rows.
    classes : list of str
    folds : str
        How the rows were split.
    warnings : list of str
        Reasons to distrust the figures, such as scores that look in-sample.
    notes : list of str
        How some figures were made, such as from a sample of the rows.
    source_analysis : SourceAnalysis or None
        Which sources matter; None without `details` or with one source.
    diagnostics : Diagnostics or None
        The points of the report's plots; None without `details`.
    stand_ins : bool
        Some source is absent at times, and in "best-single" the next best stands in for it.
    context_gain : Gain or None
        What the context adds to a single source, beyond recalibration.
    regions : list of Region, or None
        With context, the best source in each category or range of each column.
    cutoff : Cutoff or None
        The threshold of `method` that meets the aim, and the rates to expect, from the tested rows.
    validation : Validation or None
        Calibration and errors by decile and subgroup; of two classes also Gini and KS,
        other cut-offs, and each source's curve. None without `details`, unless
        there are subgroups: `by`, `times` or absent sources.
    gains_over_saved : dict
        For each saved model among the methods, the paired gain of `method` over its refit.
    task : {"classes", "multilabel", "ordinal", "regression"}
        Beyond classes, the baseline "prior" is named "constant".
    seed : int
    """

    verdict: Verdict
    sentence: str
    method: str
    metric: str
    greater_is_better: bool
    score: float
    gain: Gain
    baseline: str
    recalibration_gain: Gain
    methods: list[Result]
    baselines: list[Result]
    sources: list[Result]
    skipped: list[Skipped]
    rows: int
    tested_rows: int
    classes: list[str]
    folds: str
    warnings: list[str]
    notes: list[str]
    source_analysis: SourceAnalysis | None
    diagnostics: Diagnostics | None
    stand_ins: bool = False
    context_gain: Gain | None = None
    regions: list[Region] | None = None
    cutoff: Cutoff | None = None
    validation: Validation | None = None
    task: str = "classes"
    seed: int = 0
    gains_over_saved: dict[str, Gain] = field(default_factory=dict)

    def _document(self) -> Document:
        from fusewise.report._comparison import comparison_document

        return comparison_document(self)
