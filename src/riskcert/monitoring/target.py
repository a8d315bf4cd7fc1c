"""Whether a target is certified or ruled out, and how many rows may pass before the next look."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from riskcert.certificate.records import Claim, Scale
from riskcert.monitoring.tracker import Tracker
from riskcert.report.gate import Gate
from riskcert.selection.guarantee import PredictorChoice
from riskcert.selection.methods import Side
from riskcert.selection.statistics import Floats, Statistics

Verdict = Literal["certified", "ruled out", "undecided"]

_ALMOST_ONE = 1 - 1e-6


@dataclass(frozen=True)
class Target:
    """Certified when the predictor passes the gate; ruled out when no candidate can.

    A mixture's risk is an average of its candidates', so ruling them all out rules it out too.
    Verdicts come from certificates. The wealth below only says when one is worth issuing, so that
    a batch stops at the very row where rows taken one by one would.
    """

    gate: Gate
    predictor: PredictorChoice

    @property
    def is_set(self) -> bool:
        return self.gate != Gate()

    def verdict(self, tracker: Tracker) -> Verdict:
        return self.look(tracker, np.empty((0, len(tracker.settings.names))))[0]

    def look(self, tracker: Tracker, waiting: Floats) -> tuple[Verdict, int]:
        """The verdict now, and how many of the `waiting` rows to count before the next look."""
        if not self.is_set:
            return "undecided", len(waiting)
        scale, n = tracker.settings.scale, tracker.summary.n
        limit = self._limit(scale)
        steps, below, above = _excursions(waiting[: n // 8 + 16], scale, limit)
        upper = _most_wealth(tracker, "upper", limit, steps, below)
        lower = _most_wealth(tracker, "lower", 1 - limit, steps, above)
        best = upper.sum(axis=1) if self.predictor == "mixture" else upper.max(axis=1)
        may_certify = (best >= _ALMOST_ONE) | (limit >= 1)
        may_rule_out = (lower.min(axis=1) >= _ALMOST_ONE) | (limit < 0)

        if may_certify[0] and self._passes(tracker.certificate(self.predictor, listed=0).claims[0]):
            return "certified", 0
        if may_rule_out[0]:
            claims = tracker.certificate("best", listed=len(tracker.settings.names)).claims
            if not any(self._passes(replace(claim, upper=claim.lower)) for claim in claims):
                return "ruled out", 0
        quiet = int(steps[~(may_certify | may_rule_out)].max(initial=0))
        # The prior's whole wealth wins a little before any mixture does. Searching for the best
        # mixture at every row of that stretch would be slow.
        least = n // 256 if self.predictor == "mixture" else 0
        return "undecided", min(len(waiting), max(quiet + 1, least))

    def _passes(self, claim: Claim) -> bool:
        judged = self.gate.judge(claim)
        return judged is not None and judged[0]

    def _limit(self, scale: Scale) -> float:
        """The target as a loss in [0, 1], or just beyond it."""
        if self.gate.max_risk is not None:
            loss = self.gate.max_risk - (0 if scale.scores else scale.low)
        elif self.gate.min_score is not None and scale.scores:
            loss = scale.high - self.gate.min_score
        else:
            return 1.0  # The gate is then asked at once, and refuses a score for losses.
        return min(max(loss / (scale.high - scale.low), -1e-9), 1.0)


def _excursions(rows: Floats, scale: Scale, limit: float) -> tuple[Floats, Floats, Floats]:
    """Counts of rows, and how far each running sum of loss − limit falls and rises within them."""
    none = np.zeros((1, rows.shape[1]))
    if not len(rows):
        return np.zeros(1), none, none
    width = scale.high - scale.low
    level = scale.high - limit * width if scale.scores else scale.low + limit * width
    sums = np.cumsum(np.subtract(rows.T, level, order="C"), axis=1)
    if np.isnan(sums[:, -1]).any():  # a missing result helps neither side
        sums = np.nancumsum(rows.T - level, axis=1)
    steps = np.unique(len(rows) >> np.arange(len(rows).bit_length() + 1))
    falls, rises = (
        np.maximum.accumulate(np.vstack([none, extreme.reduceat(sums, steps[:-1], 1).T / unit]))
        for extreme, unit in ((np.minimum, -width), (np.maximum, width))
    )
    below, above = (rises, falls) if scale.scores else (falls, rises)
    return steps.astype(np.float64), below, above


def _most_wealth(tracker: Tracker, side: Side, mean: float, steps: Floats, luck: Floats) -> Floats:
    """Steps × candidates: the most wealth within so many more rows, where 1 refutes `mean`.

    A row adds ln(1 − uℓ) − ln(1 − uμ) to a bet's log wealth, and ln(1 − uℓ) is at most −uℓ.
    """
    method, summary = tracker.method, tracker.summary
    bets = method.bets[:, None]
    growth = -np.log1p(-bets * mean)
    wealth = np.log(method.deltas(side) * method.weights)[:, None]
    if summary.n:
        tally = summary.losses if side == "upper" else summary.gains
        each = Statistics.of_candidates(tally, tracker.prior.masses, method.bets)
        wealth = wealth + summary.n * (growth - each.log_losses)
    later = wealth + bets * luck[:, None] + steps[:, None, None] * (growth - bets * mean)
    # The limits keep exp from overflowing, and off its slow path for subnormal results.
    return np.asarray(np.exp(np.clip(later, -100, 700)).sum(axis=1) * tracker.prior.masses)
