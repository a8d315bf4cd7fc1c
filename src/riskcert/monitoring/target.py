"""Whether a target is certified or ruled out, and how many rows may pass before the next look."""

import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Literal

import numpy as np

from riskcert.certificate.records import Scale
from riskcert.errors import InputError
from riskcert.monitoring.tracker import Tracker
from riskcert.selection.guarantee import PredictorChoice
from riskcert.selection.methods import Side
from riskcert.selection.statistics import Floats

Verdict = Literal["certified", "ruled out", "undecided"]

_ALMOST_ONE = 1 - 1e-6


@dataclass(frozen=True)
class Target:
    """Certified when the predictor meets it; ruled out when no candidate can.

    A mixture's risk is an average of its candidates', so ruling them all out rules it out too.
    Verdicts come from certificates. The wealth below only says when one is worth issuing, so that
    a batch stops at the very row where rows taken one by one would.
    """

    max_risk: float | None = None
    min_score: float | None = None
    predictor: PredictorChoice = "best"

    def __post_init__(self) -> None:
        given = [limit for limit in (self.max_risk, self.min_score) if limit is not None]
        if len(given) > 1 or not all(isinstance(x, Real) and math.isfinite(x) for x in given):
            raise InputError(
                f"The target is {' and '.join(map(repr, given))}. "
                "Give one finite number, as --max-risk or as --min-score."
            )

    @property
    def is_set(self) -> bool:
        return self.max_risk is not None or self.min_score is not None

    def verdict(self, tracker: Tracker) -> Verdict:
        return self.look(tracker, np.empty((0, len(tracker.settings.names))))[0]

    def look(self, tracker: Tracker, waiting: Floats) -> tuple[Verdict, int]:
        """The verdict now, and how many of the `waiting` rows to count before the next look."""
        scale, n = tracker.settings.scale, tracker.summary.n
        if (ceiling := self._ceiling(scale)) is None:
            return "undecided", len(waiting)
        # The target as a loss in [0, 1], or just below it.
        least_loss = Fraction(0 if scale.scores else scale.low)
        share = (ceiling - least_loss) / Fraction(scale.high - scale.low)
        limit = -1e-9 if share < 0 else float(min(share, Fraction(1)))
        steps, below, above = _excursions(waiting[: n // 8 + 16], scale, limit)
        upper = _most_wealth(tracker, "upper", limit, steps, below)
        lower = _most_wealth(tracker, "lower", 1 - limit, steps, above)
        best = upper.sum(axis=1) if self.predictor == "mixture" else upper.max(axis=1)
        may_certify = (best >= _ALMOST_ONE) | (limit >= 1)
        may_rule_out = (lower.min(axis=1) >= _ALMOST_ONE) | (limit < 0)

        if may_certify[0] and tracker.certificate(self.predictor, listed=0).upper <= ceiling:
            return "certified", 0
        if may_rule_out[0]:
            claims = tracker.certificate("best", listed=len(tracker.settings.names)).claims
            if all(claim.lower is not None and claim.lower > ceiling for claim in claims):
                return "ruled out", 0
        quiet = int(steps[~(may_certify | may_rule_out)].max(initial=0))
        # The prior's whole wealth wins a little before any mixture does. Searching for the best
        # mixture at every row of that stretch would be slow.
        least = n // 256 if self.predictor == "mixture" else 0
        return "undecided", min(len(waiting), max(quiet + 1, least))

    def _ceiling(self, scale: Scale) -> Fraction | None:
        """The greatest loss that meets the target, in a claim's units."""
        if self.min_score is None:
            return None if self.max_risk is None else Fraction(float(self.max_risk))
        if not scale.scores:
            raise InputError("A least score needs scores, and these are losses. Use --max-risk.")
        return Fraction(scale.high) - Fraction(repr(float(self.min_score)))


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
        log_losses = -np.log1p(-bets * tally.knots) @ tally.masses.T / tally.column_mass
        wealth = wealth + summary.n * (growth - log_losses)
    later = wealth + bets * luck[:, None] + steps[:, None, None] * (growth - bets * mean)
    # The limits keep exp from overflowing, and off its slow path for subnormal results.
    return np.asarray(np.exp(np.clip(later, -100, 700)).sum(axis=1) * tracker.prior.masses)
