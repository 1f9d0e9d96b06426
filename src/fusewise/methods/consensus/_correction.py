"""What gold labels add to the panel: a small logistic correction, held near none by its priors."""

import numpy as np
from scipy.optimize import minimize

from fusewise.data.votes._votes import Votes
from fusewise.methods.consensus._model import Correction, log_proba
from fusewise.methods.consensus._panel import ballots, has_room_for_tables
from fusewise.runtime._arrays import Floats, Ints
from fusewise.runtime._numerics import softmax

_DEVIATION = 0.7  # of the normal prior on every term


class Corrector:
    """Fits corrections of one panel's probabilities, on any of the items.

    Every term but the bias is centred over all the items. Otherwise each could stand in for the
    bias, and gold that is mostly of one class would pull all the items to it.
    """

    def __init__(self, votes: Votes, panel: Floats) -> None:
        _, n_sources, n_classes = votes.shape
        self.votes, self.panel = votes, panel
        sizes = votes.sizes[votes.item]
        self.has_votes = votes.sizes > 0
        n_items = self.has_votes.sum()
        cells = votes.source * n_classes + votes.label
        self.mean_ballot = np.bincount(cells, sizes**-0.5, n_sources * n_classes) / n_items
        self.is_unvoted = np.bincount(votes.label, minlength=n_classes) == 0
        self.prior = self.has_votes @ panel / n_items
        rows = n_classes if has_room_for_tables(votes) else 0
        self.shapes = [(), (n_classes,), (n_sources,), (n_sources * rows, n_classes)]

    def fit(self, rows: Ints, y: Ints, weight: Floats | None = None) -> Correction:
        n_classes = len(self.prior)
        voted = self.has_votes[rows]
        silent = np.bincount(y[~voted], minlength=n_classes) + n_classes * self.prior
        counts = np.bincount(y[voted], minlength=n_classes)
        unvoted = np.where(self.is_unvoted, counts / (counts.sum() + 1), 0.0)
        if np.count_nonzero(counts) > 1:
            weight = np.ones(len(rows)) if weight is None else weight
            terms = self._optimum(rows[voted], y[voted], weight[voted], unvoted)
        else:  # all that one class could teach is to favour it
            terms = [np.zeros(shape) for shape in self.shapes]
        log_sharpness, bias, trust, tables = terms
        bias = bias - self._centre(trust, tables)
        # A new source gets the average of the others' terms, which the centring has allowed for.
        usage = self.mean_ballot.reshape(-1, n_classes, 1)
        trust = np.append(trust, np.average(trust, weights=usage.sum(axis=(1, 2))))
        tables = tables.reshape(len(usage), len(tables) // len(usage), n_classes)
        usage = usage[:, : tables.shape[1]]
        average = (usage * tables).sum(axis=0) / np.maximum(usage.sum(axis=0), 1e-300)
        tables = np.concatenate([tables, average[None]])
        sharpness = float(np.exp(log_sharpness))
        kept = tables if tables.size else None
        return Correction(unvoted, sharpness, bias, trust, kept, silent / silent.sum())

    def _centre(self, trust: Floats, tables: Floats) -> Floats:
        centre = trust @ self.mean_ballot.reshape(len(trust), -1)
        return centre + self.mean_ballot @ tables if tables.size else centre

    def _terms(self, flat: Floats) -> list[Floats]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes])
        parts = zip(np.split(flat, ends[:-1]), self.shapes, strict=True)
        return [part.reshape(shape) for part, shape in parts]

    def _optimum(self, rows: Ints, y: Ints, weight: Floats, unvoted: Floats) -> list[Floats]:
        """The terms of least penalised log loss."""
        gold = self.votes.take(rows)
        n_items, n_sources, n_classes = gold.shape
        base, each = log_proba(self.panel[rows], unvoted), 1 / np.sqrt(gold.sizes[gold.item])
        cast, choice = ballots(gold, each), gold.item * n_classes + gold.label
        truth = np.arange(n_items), y

        def objective(flat: Floats) -> tuple[float, Floats]:
            log_sharpness, bias, trust, tables = self._terms(flat)
            sharpness = np.exp(np.minimum(log_sharpness, 10))
            logits = gold.counts(trust[gold.source] * each)
            logits += sharpness * base
            logits += bias - self._centre(trust, tables)
            if tables.size:
                logits += cast @ tables
            top = logits.argmax(axis=1)
            shortfall = logits[truth] - logits[truth[0], top]
            error = softmax(logits)
            loss = -weight @ (shortfall + np.log(error[truth[0], top]))
            error[truth] -= 1
            error *= weight[:, None]
            total = error.sum(axis=0)
            slopes = [
                sharpness * np.vdot(error, base),
                total,
                np.bincount(gold.source, each * error.ravel()[choice], n_sources)
                - self.mean_ballot.reshape(n_sources, -1) @ total,
            ]
            if tables.size:
                slopes.append(cast.T @ error - np.outer(self.mean_ballot, total))
            pull = flat / _DEVIATION**2
            return loss + flat @ pull / 2, np.concatenate([np.ravel(s) for s in slopes]) + pull

        start = np.zeros(sum(np.prod(shape, dtype=int) for shape in self.shapes))
        options = {"maxiter": 100, "ftol": 1e-7, "maxcor": 5}
        return self._terms(
            minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
        )
