"""The allowance for having sampled a posterior's empirical risk, which the verifier replays."""

from fractions import Fraction

import numpy as np

from riskcert.bounds.rounding import float_up, ratio_down, ratio_up
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.proofs.posterior import Pairing, Sampling
from riskcert.certificate.proofs.selection import Counted, Hint
from riskcert.evidence.blocks import GRID_STEPS
from riskcert.evidence.differences import PairedLosses
from riskcert.evidence.histogram import Rounded
from riskcert.rules.methods.gaffke import solve_each

_KNOTS = 128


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
