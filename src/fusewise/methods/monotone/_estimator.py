"""`MonotoneFusion`: a fusion whose result no better score can lower."""

from functools import cached_property
from numbers import Real
from typing import Any, cast

from sklearn.utils import check_random_state

from fusewise.core._combiner import Combiner
from fusewise.core._fusion import Fusion
from fusewise.core._model import Model, Takes
from fusewise.core._sample import Sample
from fusewise.health._trust import Trust
from fusewise.methods.monotone._fit import fit_exact, fit_isotonic, search_folds
from fusewise.methods.monotone._model import Exact, Isotonic
from fusewise.methods.monotone.scorecard._account import scorecard_blocks
from fusewise.methods.monotone.scorecard._fit import fit_scorecard
from fusewise.methods.monotone.scorecard._model import Scorecard
from fusewise.order._bound import count_defect_pairs
from fusewise.order._exact import Certificate
from fusewise.runtime._blocks import Block, Paragraph
from fusewise.runtime._errors import InputError, check_choice
from fusewise.runtime._public import public

_WIDENINGS = (0.0, 0.5, 0.85)
_ISOTONIC_FOLDS, _SCORECARD_FOLDS = 2, 4  # halves are too small to show which pairs help
_COUNTED_ROWS = 200_000


@public()
class MonotoneFusion(Combiner):
    """Fuse scores so that no source can hurt a class by liking it more.

    Raise a source's score for a class, with no other class's score rising and the same sources
    present, and the fused probability of that class never falls, not even in its last bit.

    Parameters
    ----------
    fit_mode : {"isotonic", "scorecard", "exact"}, default="isotonic"
        "scorecard" adds up points from a curve for each source and from the pairs that help. It
        takes two classes and scores on any scale, and learns what an absence says. It is small,
        keeps no training row, and exports to SQL and ONNX.
        "isotonic" calibrates each source, blends their log odds with weights that are not
        negative, and mixes in bagged isotonic regressions on all sources at once, which catch
        interactions. It takes probabilities, and sources may be absent.
        "exact" is the composition of Guz (2011). For two classes it makes provably the fewest
        training errors; more classes are fitted one against the rest. It takes scores on any
        scale, tends to overfit, and its probabilities are squashed margins, not calibrated.
    increasing : bool, list or dict, default=True
        False for a source whose higher scores lower the result: one value for all, one for each,
        or a dict by name. The guarantee then runs the other way for that source.
    widen : "auto" or float in [0, 1], default="auto"
        How far the isotonic fits pull each source towards the blend. 0 leaves them free to fit
        any monotone function; 1 makes them a calibration of the blend. "auto" chooses out of fold.
    cv : int, splitter or list of (train, test) rows, optional
        The folds that choose `widen_` and `isotonic_share_`, by default two that are drawn twice,
        or a scorecard's penalty and pairs, by default four.
    keep_rows : bool, default=False
        Keep the scores, labels and ids of some thousands of training rows, so that `explain` can
        name comparable cases. Model files and pickles then hold them. A scorecard keeps none.
    random_state : int, default=0
        Seeds the folds and bags. "exact" uses neither this, `widen` nor `cv`.
    max_sources : int, optional
        Fuse only this many, those that blend best. `sources_` names them, and no others are needed.
    pos_label, trust
        As for `Combiner`.

    Attributes
    ----------
    curves_ : dict
        For each source, its `points` at some `scores` and when `absent`, with the other sources
        average ("scorecard").
    pairs_ : list of pairs of source names
        The pairs that were kept ("scorecard").
    weights_ : array of sources
        Each source's weight in the blend ("isotonic").
    widen_, isotonic_share_ : float
        The widening, and the isotonic fits' share of the result ("isotonic").
    overruled_ : array
        The training rows, counted from 0, that get another class than their label ("exact").
    n_errors_, non_monotonicity_ : int, float
        Their number, and their share of the weight of all rows ("exact").
    n_defect_pairs_ : int
        The pairs of training rows of which any monotone rule gets one wrong. Counting them takes
        quadratic time, so it waits until they are asked for ("exact"; not kept in a model file,
        and in a pickle only once counted or with `keep_rows`).
    certificate_ : named tuple
        The proof that each cut is optimal, as for `MonotoneClassifier`, with the class's
        position as its `step` if there are more than two ("exact"; not kept in a model file).
    """

    certificate_: Certificate

    def __init__(
        self,
        *,
        fit_mode: str = "isotonic",
        increasing: Any = True,
        widen: str | float = "auto",
        cv: Any = None,
        keep_rows: bool = False,
        random_state: Any = 0,
        pos_label: Any = None,
        max_sources: int | None = None,
        trust: Trust = False,
    ) -> None:
        self.fit_mode = fit_mode
        self.increasing = increasing
        self.widen = widen
        self.cv = cv
        self.keep_rows = keep_rows
        self.random_state = random_state
        self.pos_label = pos_label
        self.max_sources = max_sources
        self.trust = trust

    def takes(self) -> Takes:
        check_choice("fit_mode", self.fit_mode, ("isotonic", "scorecard", "exact"))
        widen = self.widen
        is_share = (
            isinstance(widen, Real) and not isinstance(widen, bool) and 0 <= float(widen) <= 1
        )
        if not (is_share or (isinstance(widen, str) and widen == "auto")):
            raise InputError(f'widen is {widen!r}. Give "auto" or a number from 0 to 1.')
        is_exact, raw = self.fit_mode == "exact", self.fit_mode == "scorecard"
        # Rescaling a row to sum to 1 rounds, and could turn a rise into a fall.
        return Takes(absent=not is_exact, any_scale=is_exact, rescale=False, monotone=True, raw=raw)

    def learn(self, sample: Sample) -> Model:
        self.__dict__.pop("_ranked", None)
        if self.fit_mode == "scorecard":
            return self._scorecard(sample)
        if self.fit_mode == "exact":
            model, self.certificate_, self._ranked = fit_exact(sample, self.keep_rows)
            return model
        widenings = _WIDENINGS if self.widen == "auto" else [float(self.widen)]
        cv = _ISOTONIC_FOLDS if self.cv is None else self.cv
        return fit_isotonic(sample, widenings, cv, self.random_state, self.keep_rows)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_ranked" in state and not len(cast(Exact, self._fusion.model).cases.y):
            del state["_ranked"]  # every training row's ranks and label
        if "certificate_" in state:
            state["certificate_"] = tuple(state["certificate_"])
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "certificate_"):
            self.certificate_ = Certificate(*self.certificate_)

    @cached_property
    def n_defect_pairs_(self) -> int:
        if not hasattr(self, "_ranked"):
            raise AttributeError('n_defect_pairs_ needs the rows of a fit with fit_mode="exact".')
        return sum(count_defect_pairs(*each) for each in self._ranked)

    def _is_aimed(self) -> bool:
        return self.fit_mode != "exact"

    def _keeps_its_scale(self) -> bool:
        return self.fit_mode != "exact"

    def _scorecard(self, sample: Sample) -> Scorecard:
        if sample.n_classes != 2:
            raise InputError(
                f"A scorecard takes two classes, and the labels have {sample.n_classes}. Use the "
                'method "monotone" (fit_mode="isotonic").'
            )
        cv = _SCORECARD_FOLDS if self.cv is None else self.cv
        random = check_random_state(self.random_state)
        return fit_scorecard(
            sample, self._rises(sample.task.layout), lambda part: search_folds(part, cv, random)
        )

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        if isinstance(model := fusion.model, Scorecard):
            names = fusion.layout.sources
            return {
                "curves_": dict(zip(names, model.curves(), strict=True)),
                "pairs_": [(names[first], names[second]) for first, second in model.pairs],
            }
        if isinstance(model, Exact):
            return {
                "overruled_": model.overruled,
                "n_errors_": len(model.overruled),
                "non_monotonicity_": model.non_monotonicity,
            }
        model = cast(Isotonic, model)
        return {
            "weights_": model.blend.weights.copy(),
            "widen_": model.widen,
            "isotonic_share_": model.share,
        }

    def _account(self, n_rows: int) -> list[Block]:
        blocks, model = super()._account(n_rows), self._fusion.model
        if isinstance(model, Scorecard):
            blocks += scorecard_blocks(model, self._fusion.layout, self._fusion.new_prior)
        elif isinstance(model, Exact):
            errors = len(model.overruled)
            line = f"The exact fit makes {errors:,} errors on {n_rows:,} training rows."
            blocks.append(Paragraph(line, facts={"training_errors": errors}))
            if n_rows <= _COUNTED_ROWS and hasattr(self, "n_defect_pairs_"):
                pairs = self.n_defect_pairs_
                line = f"They hold {pairs:,} defect pairs, which no source ranks rightly."
                blocks.append(Paragraph(line, facts={"defect_pairs": pairs}))
        return blocks
