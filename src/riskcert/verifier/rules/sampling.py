"""Replays the allowance for having sampled a posterior's empirical risk."""

from flint import arb

from riskcert.certificate.proofs.posterior import Pairing, Sampling
from riskcert.verifier import arithmetic
from riskcert.verifier.methods import gaffke
from riskcert.verifier.replay import require


def sampled_risk(estimate: float, n: int, record: Sampling | Pairing, delta: arb) -> arb:
    if isinstance(record, Sampling):
        return arithmetic.sampled_risk(arb(estimate), arb(record.passes) * n / record.block, delta)
    require(record.draws > 0, "the posterior was sampled with no draws")
    gaffke.check_counts(record.changes, record.draws, "the draws")
    require(
        abs(_risk_at(record, gaffke.mean_loss(record.changes)) - estimate) < 1e-12,
        "the estimate of the empirical risk is not that of the draws",
    )
    return _risk_at(record, gaffke.gaffke_upper(record.changes, delta))


def _risk_at(pairing: Pairing, change: arb) -> arb:
    risk = arithmetic.at_most_one(pairing.reference + 2 * change - 1)
    return risk if risk > 0 else arb(0)
