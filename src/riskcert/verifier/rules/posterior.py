"""Replays the bound for one posterior, or for one draw from it."""

from flint import arb

from riskcert.certificate.proofs.posterior import PosteriorProof
from riskcert.verifier import arithmetic
from riskcert.verifier.replay import Replay, Rule, Shares, Statement, require


def replay_posterior(proof: PosteriorProof, shares: Shares) -> Replay:
    require((proof.bound == "catoni") == (proof.c is not None), "C does not fit the bound")
    require(
        proof.single_draw or proof.divergence is None or proof.divergence >= 0,
        "the KL is negative",
    )
    uses_kl = proof.divergence is not None and not proof.single_draw
    statement = Statement(
        bound=proof.bound,
        n=proof.n,
        empirical_risk=arb(proof.risk),
        upper=_upper(proof, shares),
        randomised=not proof.single_draw,
        kl=arb(proof.divergence or 0) if uses_kl else None,
    )
    sampled = ("the allowance for sampling error",) if proof.sampling else ()
    divergence = "the log density ratio of the draw" if proof.single_draw else "the KL"
    return Replay(
        (statement,),
        recomputed=(f"the {proof.bound} bound", *sampled),
        statistics=("n and the empirical risk", f"{divergence} and the weight of its prior"),
    )


def _upper(proof: PosteriorProof, shares: Shares) -> arb:
    if proof.divergence is None or proof.n == 0:
        return arb(1)
    risk = arb(proof.risk)
    if proof.sampling:
        draws = arb(proof.sampling.passes) * proof.n / proof.sampling.block
        risk = arithmetic.sampled_risk(risk, draws, shares["sampling"])
    complexity = proof.divergence - arb(proof.prior_weight).log()
    if proof.c is None:
        return arithmetic.kl_upper(
            risk, arithmetic.kl_budget(complexity, proof.n, shares["theorem"])
        )
    return arithmetic.catoni(risk, complexity, proof.n, shares["theorem"], arb(proof.c))


RULES = (Rule(PosteriorProof, replay_posterior),)
