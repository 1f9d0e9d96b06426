"""`MonotoneFusion`: a fusion whose result no better score can lower."""

from numbers import Real
from typing import Any, cast

from fusewise.methods._combiner import Combiner
from fusewise.methods._fusion import Fusion
from fusewise.methods._model import Takes
from fusewise.methods._sample import Sample
from fusewise.methods.monotone._fit import fit_exact, fit_isotonic
from fusewise.methods.monotone._model import Exact, Isotonic, Monotone
from fusewise.runtime._errors import InputError, check_choice

_WIDENINGS = (0.0, 0.5, 0.85)


class MonotoneFusion(Combiner):
    """Fuse scores so that no source can hurt a class by liking it more.

    Raise a source's score for a class, with no other class's score rising and the same sources
    present, and the fused probability of that class never falls, not even in its last bit.

    Parameters
    ----------
    fit_mode : {"isotonic", "exact"}, default="isotonic"
        "isotonic" calibrates each source, blends their log odds with weights that are not
        negative, and mixes in bagged isotonic regressions on all sources at once, which catch
        interactions. It takes probabilities, and sources may be absent.
        "exact" is the composition of Guz (2011). For two classes it makes provably the fewest
        training errors; more classes are fitted one against the rest. It takes scores on any
        scale, tends to overfit, and its probabilities are squashed margins, not calibrated.
    widen : "auto" or float in [0, 1], default="auto"
        How far the isotonic fits pull each source towards the blend. 0 leaves them free to fit
        any monotone function; 1 makes them a calibration of the blend. "auto" chooses out of fold.
    cv : int, splitter or list of (train, test) rows, default=2
        The folds that choose `widen_` and `isotonic_share_`. Two folds are drawn twice.
    random_state : int, default=0
        Seeds the folds and bags. "exact" uses neither this, `widen` nor `cv`.
    pos_label : label, optional
        The class that a lone column scores; by default the second.

    Attributes
    ----------
    weights_ : array of sources
        Each source's weight in the blend ("isotonic").
    widen_, isotonic_share_ : float
        The widening, and the isotonic fits' share of the result ("isotonic").
    overruled_ : array
        The training rows, counted from 0, that get another class than their label ("exact").
    n_errors_, non_monotonicity_ : int, float
        Their number, and their share of the weight of all rows ("exact").
    certificate_ : named tuple
        The proof that each cut is optimal, as for `MonotoneClassifier`, with the class's
        position as its `step` if there are more than two ("exact"; not kept in a model file).
    """

    def __init__(
        self,
        *,
        fit_mode: str = "isotonic",
        widen: str | float = "auto",
        cv: Any = 2,
        random_state: Any = 0,
        pos_label: Any = None,
    ) -> None:
        self.fit_mode = fit_mode
        self.widen = widen
        self.cv = cv
        self.random_state = random_state
        self.pos_label = pos_label

    def takes(self) -> Takes:
        check_choice("fit_mode", self.fit_mode, ("isotonic", "exact"))
        widen = self.widen
        is_share = (
            isinstance(widen, Real) and not isinstance(widen, bool) and 0 <= float(widen) <= 1
        )
        if not (is_share or (isinstance(widen, str) and widen == "auto")):
            raise InputError(f'widen is {widen!r}. Give "auto" or a number from 0 to 1.')
        is_exact = self.fit_mode == "exact"
        # Rescaling a row to sum to 1 rounds, and could turn a rise into a fall.
        return Takes(absent=not is_exact, any_scale=is_exact, rescale=False, monotone=True)

    def learn(self, sample: Sample) -> Monotone:
        if self.fit_mode == "exact":
            model, self.certificate_ = fit_exact(sample)
            return model
        widenings = _WIDENINGS if self.widen == "auto" else [float(self.widen)]
        return fit_isotonic(sample, widenings, self.cv, self.random_state)

    def _attributes(self, fusion: Fusion) -> dict[str, Any]:
        if isinstance(model := fusion.model, Exact):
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

    def _facts(self, n_rows: int) -> tuple[dict[str, Any], list[str]]:
        facts, lines = super()._facts(n_rows)
        if isinstance(model := self._fusion.model, Exact):
            facts["training_errors"] = errors = len(model.overruled)
            lines.append(f"The exact fit makes {errors:,} errors on {n_rows:,} training rows.")
        return facts, lines
