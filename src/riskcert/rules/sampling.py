"""The allowance for having sampled a posterior's empirical risk, which the verifier replays."""

from fractions import Fraction
from typing import Literal

import numpy as np

from riskcert.bounds.rounding import Array, float_up, ratio_down, ratio_up
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.proofs.posterior import Estimate, Pairing, Sampling
from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.differences import PairedLosses
from riskcert.evidence.histogram import Rounded
from riskcert.rules.methods.gaffke import solve_each

_KNOTS = 128

Drawing = Literal["each pass", "each example", "once"]
"""How often a hypothesis was drawn, in passes over the whole sample."""


def estimate_of(means: Array, drawing: Drawing, delta: float) -> Estimate:
    """From a statistic's mean on each pass, rounded up. `delta` pays for having sampled it."""
    if drawing == "once":
        return Estimate(means.item())
    steps = np.ceil(means * GRID_STEPS).astype(np.int64)
    if drawing == "each example":
        mean = ratio_up(int(steps.sum()), GRID_STEPS * len(steps))
        return Estimate(mean, sampling=Sampling(passes=len(steps), block=1))
    # With a reference of zero, a difference is the loss itself.
    (pairing,) = pairings(PairedLosses.of(np.zeros((1, 1), np.int64), [steps[:, None]], 1), delta)
    return Estimate(estimated_risk(pairing), pairing=pairing)


def estimate_upper(estimate: Estimate, n: int, delta: float) -> float:
    record = estimate.record
    return risk_upper(estimate.mean, n, record, delta) if record else estimate.mean


def pairings(losses: PairedLosses, delta: float) -> tuple[Pairing, ...]:
    """The record of each statistic, each of which will have `delta` for its sampling error."""
    columns = losses.changes.rounded(np.arange(len(losses.reference)), _KNOTS)
    return tuple(
        Pairing(
            ratio_up(total, GRID_STEPS * losses.rows),
            Counted(*column, _solved(column, delta)[1]),
            losses.block,
        )
        for total, column in zip(losses.reference, columns, strict=True)
    )


def estimated_risk(pairing: Pairing) -> float:
    return _risk_at(pairing, Fraction(pairing.changes.total, GRID_STEPS * pairing.draws))


def risk_upper(estimate: float, n: int, record: Sampling | Pairing, delta: float) -> float:
    """An upper bound on the posterior's mean loss on the n rows. It fails on `delta` of draws."""
    if isinstance(record, Sampling):
        draws = ratio_down(record.passes * n, record.block)
        return float(sampled_risk_upper(mean=estimate, draws=draws, delta=delta))
    changes = record.changes
    column = Rounded(changes.knots, changes.counts, changes.total, changes.scatter)
    return _risk_at(record, Fraction(_solved(column, delta)[0]))


def _solved(column: Rounded, delta: float) -> tuple[float, Hint]:
    return solve_each([column], np.zeros(1), delta)[0]


def _risk_at(pairing: Pairing, change: Fraction) -> float:
    return min(max(float_up(Fraction(pairing.reference) + 2 * change - 1), 0.0), 1.0)
