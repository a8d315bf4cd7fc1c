"""Whether a target is certified or ruled out, and how many rows may pass before the next look."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from riskcert.api.guarantee import PredictorChoice
from riskcert.certificate.document import headline, statements
from riskcert.certificate.gate import Limit
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.records import Scale
from riskcert.monitoring.tracker import Settings, Tracker
from riskcert.rules.methods.bound import Floats

Verdict = Literal["certified", "ruled out", "undecided"]

_ALMOST_ONE = 1 - 1e-6
_SHORTEST_RUN = 4


@dataclass(frozen=True)
class Target(Limit):
    """Certified when the predictor meets it; ruled out when no candidate can.

    A mixture's risk is an average of its candidates', so ruling them all out rules it out too.
    Verdicts come from tests.verifier. The wealth below only says when one is worth issuing, so that
    a batch stops at the very row where rows taken one by one would.
    """

    predictor: PredictorChoice = "best"

    def verdict(self, tracker: Tracker) -> Verdict:
        return self.look(tracker, np.empty((0, len(tracker.settings.names))))[0]

    def look(self, tracker: Tracker, waiting: Floats) -> tuple[Verdict, int]:
        """The verdict now, and how many of the `waiting` rows to count before the next look."""
        quantity, n = tracker.quantity, tracker.summary.n
        if (ceiling := self.ceiling(quantity)) is None:
            return "undecided", len(waiting)
        # The target as a value of the variable in [0, 1], or just below it.
        span = quantity.span()
        share = (ceiling - span.least) / span.width
        limit = -1e-9 if share < 0 else float(min(share, Fraction(1)))
        ahead, lowered, scale = _variable(waiting[: n // 2 + 16], tracker.settings)
        # A dropped candidate's bounds decay, but what they once showed still holds.
        failed = {name for name, dropped in tracker.dropped.items() if dropped.floor > share}
        # Far from a verdict, the sums of whole runs of rows show that none of them can decide.
        if (run := math.isqrt(n) // 16) >= _SHORTEST_RUN and len(ahead) > run and lowered is None:
            rough = _rough_excursions(ahead, scale, limit, run)
            if not np.any(self._may_decide(tracker, limit, failed, *rough)):
                return "undecided", len(ahead)
        steps, below, above = _excursions(ahead, scale, limit)
        if lowered is not None:
            _, _, above = _excursions(lowered, scale, limit)
        may_certify, may_rule_out = self._may_decide(tracker, limit, failed, below, above)

        if may_certify[0] and self.is_met(headline(tracker.certificate(self.predictor, listed=0))):
            return "certified", 0
        if may_rule_out[0]:
            claims = statements(tracker.certificate("best", listed=len(tracker.settings.names)))
            if all(self.is_ruled_out(s) or s.claim.predictor.name in failed for s in claims):
                return "ruled out", 0
        quiet = int(steps[~(may_certify | may_rule_out)].max(initial=0))
        # The prior's whole wealth wins a little before any mixture does. Searching for the best
        # mixture at every row of that stretch would be slow.
        least = n // 256 if self.predictor == "mixture" else 0
        return "undecided", min(len(waiting), max(quiet + 1, least))

    def _may_decide(
        self, tracker: Tracker, limit: float, failed: set[str], below: Floats, above: Floats
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Whether the target may be certified, and ruled out, within each count of rows."""
        upper = _most_wealth(tracker, "upper", limit, below)
        lower = _most_wealth(tracker, "lower", 1 - limit, above)
        if failed:
            lower[:, [name in failed for name in tracker.contenders]] = np.inf
        best = upper.sum(axis=1) if self.predictor == "mixture" else upper.max(axis=1)
        may_certify = ~(best < _ALMOST_ONE) | (limit >= 1)
        may_rule_out = ~(lower.min(axis=1) < _ALMOST_ONE) | (limit < 0)
        return may_certify, may_rule_out


def _variable(rows: Floats, settings: Settings) -> tuple[Floats, Floats | None, Scale]:
    """The rows of what is bounded, those for the lower bound if they differ, and their range.

    A difference is moved to [0, 1]. It may help a side though one of its two results is missing.
    """
    scale = settings.scale
    if settings.baseline is None:
        return rows, None, scale
    shares = (rows.astype(np.float64) - scale.low) / (scale.high - scale.low)
    losses, at = 1 - shares if scale.scores else shares, settings.names.index(settings.baseline)

    def paired(gap: float) -> Floats:
        others = np.nan_to_num(np.delete(losses, at, axis=1), nan=gap)
        return np.asarray((1 + others - np.nan_to_num(losses[:, at, None], nan=1 - gap)) / 2)

    return paired(1.0), paired(0.0) if np.isnan(losses).any() else None, Scale()


def _rough_excursions(rows: Floats, scale: Scale, limit: float, run: int) -> tuple[Floats, Floats]:
    """At least the excursions of all the rows together, or NaN if a result is missing.

    Within a run, a sum of loss − limit falls by at most the limit a row, and rises by 1 − limit.
    """
    runs = rows[: len(rows) // run * run].T.reshape(rows.shape[1], -1, run)
    totals = runs.sum(axis=2, dtype=np.uint32 if rows.dtype == np.uint8 else np.float64)
    shares = (totals - run * scale.low) / (scale.high - scale.low)
    sums = np.cumsum((run - shares if scale.scores else shares) - run * limit, axis=1)
    below = run * abs(limit) - sums.min(axis=1, initial=0)
    above = run * (1 - limit) + sums.max(axis=1, initial=0)
    return below[None], above[None]


def _excursions(rows: Floats, scale: Scale, limit: float) -> tuple[Floats, Floats, Floats]:
    """Counts of rows, and how far each running sum of loss − limit falls and rises within them."""
    none = np.zeros((1, rows.shape[1]))
    if not len(rows):
        return np.zeros(1), none, none
    width = scale.high - scale.low
    level = scale.high - limit * width if scale.scores else scale.low + limit * width
    sums = np.subtract(rows.T, level, order="C")
    np.cumsum(sums, axis=1, out=sums)
    if np.isnan(sums[:, -1]).any():  # a missing result helps neither side
        sums = np.nancumsum(rows.T - level, axis=1)
    steps = np.unique(len(rows) >> np.arange(len(rows).bit_length() + 1))
    falls, rises = (
        np.maximum.accumulate(np.vstack([none, extreme.reduceat(sums, steps[:-1], 1).T / unit]))
        for extreme, unit in ((np.minimum, -width), (np.maximum, width))
    )
    below, above = (rises, falls) if scale.scores else (falls, rises)
    return steps.astype(np.float64), below, above


def _most_wealth(tracker: Tracker, side: Side, mean: float, luck: Floats) -> Floats:
    """Steps × candidates: the most wealth within so many more rows, where 1 refutes `mean`.

    A row adds ln(1 − uℓ) − ln(1 − uμ) to a bet's log wealth. That is concave in ℓ, so at most its
    tangent at μ, which is u(μ − ℓ)/(1 − uμ). `luck` is the greatest sum of μ − ℓ.
    """
    method, summary = tracker.method, tracker.evidence
    bets = method.bets[:, None]
    growth = -np.log1p(-bets * mean)
    wealth = np.log(method.deltas(side) * method.weights)[:, None]
    if summary.n:
        tally = summary.tallies[0] if side == "upper" else summary.tallies[1]
        log_losses = -np.log1p(-bets * tally.knots) @ tally.masses.T / tally.column_mass
        wealth = wealth + summary.n * (growth - log_losses)
    later = wealth + bets / (1 - bets * mean) * luck[:, None]
    # The limits keep exp from overflowing, and off its slow path for subnormal results.
    return np.asarray(np.exp(np.clip(later, -100, 700)).sum(axis=1) * tracker.prior.masses)
