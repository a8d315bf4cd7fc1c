"""Whether a target is certified or ruled out, and how many rows must pass before it can be."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from riskcert.certificate.records import Claim
from riskcert.monitoring.tracker import Tracker
from riskcert.report.gate import Gate
from riskcert.selection.guarantee import PredictorChoice
from riskcert.selection.methods import Side
from riskcert.selection.statistics import Floats, Statistics

Verdict = Literal["certified", "ruled out", "undecided"]

_ROUNDING_MARGIN = 1e-6


@dataclass(frozen=True)
class Target:
    """Certified when the predictor passes the gate; ruled out when no candidate can.

    A mixture's risk is an average of its candidates', so ruling them all out rules it out too.
    Verdicts come from certificates. The wealth below only says when one is worth issuing.
    """

    gate: Gate
    predictor: PredictorChoice

    @property
    def is_set(self) -> bool:
        return self.gate != Gate()

    def look(self, tracker: Tracker) -> tuple[Verdict, float]:
        """The verdict now, and a number of further rows before which it cannot change."""
        if not self.is_set:
            return "undecided", math.inf
        limit = self._limit(tracker)
        to_certify = to_rule_out = 0.0
        if limit < 1:
            wealth = _log_wealth(tracker, "upper", limit)
            if self.predictor == "mixture":
                wealth = np.logaddexp.reduce(wealth, axis=1, keepdims=True)
            to_certify = _rows_to_win(tracker, wealth, limit).min()
        if limit >= 0:
            wealth = _log_wealth(tracker, "lower", 1 - limit)
            to_rule_out = _rows_to_win(tracker, wealth, 1 - limit).max()

        if not to_certify and self.passes(tracker.certificate(self.predictor, listed=0).claims[0]):
            return "certified", 0
        if not to_rule_out:
            claims = tracker.certificate("best", listed=len(tracker.settings.names)).claims
            if not any(self.passes(replace(claim, upper=claim.lower)) for claim in claims):
                return "ruled out", 0
        # The prior's whole wealth wins a little before any mixture does. Searching for the best
        # mixture at every row of that stretch would be slow.
        least = tracker.summary.n // 256 if self.predictor == "mixture" else 0
        return "undecided", max(1, least, min(to_certify, to_rule_out))

    def passes(self, claim: Claim) -> bool:
        verdict = self.gate.judge(claim)
        return verdict is not None and verdict[0]

    def _limit(self, tracker: Tracker) -> float:
        """The target as a loss in [0, 1], or beyond it."""
        scale = tracker.settings.scale
        if self.gate.max_risk is not None:
            loss = self.gate.max_risk - (0 if scale.scores else scale.low)
        elif self.gate.min_score is not None and scale.scores:
            loss = scale.high - self.gate.min_score
        else:
            return 1.0  # The gate is then asked at once, and refuses a score for losses.
        return loss / (scale.high - scale.low)


def _growth(tracker: Tracker, mean: float) -> Floats:
    """What each bet against `mean` adds to its log wealth on a row with no loss: its most."""
    return -np.log1p(-tracker.method.bets[:, None] * max(mean, 0.0))


def _log_wealth(tracker: Tracker, side: Side, mean: float) -> Floats:
    """Bets × candidates, scaled so that `mean` is refuted once a column's wealth adds up to 1."""
    method, summary = tracker.method, tracker.summary
    with np.errstate(divide="ignore"):
        stakes = np.log(method.weights)[:, None] + np.log(tracker.prior.masses)
    wealth: Floats = stakes + np.log(method.deltas(side))
    if summary.n:
        tally = summary.losses if side == "upper" else summary.gains
        each = Statistics.of_candidates(tally, tracker.prior.masses, method.bets)
        wealth += summary.n * (_growth(tracker, mean) - each.log_losses)
    return wealth


def _rows_to_win(tracker: Tracker, wealth: Floats, mean: float) -> Floats:
    """For each column, a number of rows that even perfect results would need; 0 if it has won.

    Log wealth is convex in the number of perfect rows, so its chord reaches 0 first.
    """
    growth = _growth(tracker, mean)
    with np.errstate(all="ignore"):
        now = np.logaddexp.reduce(wealth) + _ROUNDING_MARGIN
        enough = (-wealth / growth).min(axis=0)
        then = np.logaddexp.reduce(wealth + enough * growth) + _ROUNDING_MARGIN
        rows = np.ceil(enough * now / (now - then))
    # A candidate with no prior mass never wins, and nor does a bet against a mean of 0.
    return np.where(now >= 0, 0.0, np.where(np.isfinite(rows), rows, math.inf))
