"""Replays the bound for one posterior, or for one draw from it."""

from flint import arb

from riskcert.certificate.proofs.posterior import Pairing, PosteriorProof, Sampling
from riskcert.verifier import arithmetic, defaults
from riskcert.verifier.methods import bets, gaffke
from riskcert.verifier.replay import Proved, Replay, Shares, require


def replay_posterior(proof: PosteriorProof, shares: Shares) -> Replay:
    require((proof.bound == "catoni") == (proof.c is not None), "C does not fit the bound")
    require(
        proof.single_draw or proof.divergence is None or proof.divergence >= 0,
        "the KL is negative",
    )
    risk, allowed = arb(proof.risk), []
    require(not (proof.sampling and proof.pairing), "the risk was sampled in two ways")
    require(not (proof.single_draw and proof.sampled), "one draw's risk is counted, not sampled")
    require(
        proof.single_draw or proof.sampled or proof.family.code not in ("random-network", "own"),
        "the risk of such a posterior can only be sampled, and no sampling error is paid for",
    )
    if proof.sampled:
        restart = {"restart": 10} if proof.family.code == "random-network" else {}
        shares.require_split({"theorem": 81, "sampling": 9} | restart)
    if (record := proof.pairing or proof.sampling) and proof.n:
        risk = sampled_risk(proof.risk, proof.n, record, shares["sampling"])
        allowed.append(risk)
    kl = None if proof.divergence is None else arb(proof.divergence)
    complexity = None if kl is None else kl - arb(proof.prior_weight).log()
    proved = Proved(
        empirical_risk=arb(proof.risk),
        upper=_upper(proof, risk, complexity, shares),
        steps=lambda: [*allowed, _upper(proof, risk, arb(0), shares)],
        kl=kl,
    )
    sampled = ("the allowance for sampling error",) if proof.sampled else ()
    divergence = "the log density ratio of the draw" if proof.single_draw else "the KL"
    return Replay(
        (proved,),
        recomputed=(f"the {proof.bound} bound", *sampled),
        statistics=("n and the empirical risk", f"{divergence} and the weight of its prior"),
    )


def _upper(proof: PosteriorProof, risk: arb, complexity: arb | None, shares: Shares) -> arb:
    if complexity is None or proof.n == 0:
        return arb(1)
    if proof.bound == "betting":
        limit = (complexity.upper() if complexity.upper() > 0 else 0) - shares["theorem"].log()
        return bets.on_mean_loss(risk, proof.n, defaults.bets_on_a_posterior(proof.n), limit)
    if proof.c is None:
        return arithmetic.kl_upper(
            risk, arithmetic.kl_budget(complexity, proof.n, shares["theorem"])
        )
    return arithmetic.catoni(risk, complexity, proof.n, shares["theorem"], arb(proof.c))


def sampled_risk(estimate: float, n: int, record: Sampling | Pairing, delta: arb) -> arb:
    """The empirical risk, with the allowance for having sampled it."""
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
