"""Replays the bound for a Gibbs draw from Ẑ: Ẑ/(1 − uR)ⁿ ≤ 1/δ, solved for R."""

import math

from flint import arb

from riskcert.certificate.proofs.gibbs import GIBBS, GibbsProof
from riskcert.certificate.quantities import Mean
from riskcert.verifier.arithmetic import at_most_one
from riskcert.verifier.defaults import rungs
from riskcert.verifier.methods.table import require_ladder
from riskcert.verifier.replay import Proved, Replay, Shares, require


def replay_gibbs(proof: GibbsProof, shares: Shares) -> Replay:
    require(proof.n > 0 and proof.chosen < len(proof.parameters), "it has no examples or no λ")
    require(
        proof.family == GIBBS and proof.quantity == Mean("bounded", proof.quantity.mean.scale),
        "the model or the loss does not fit the bound",
    )
    deltas = [shares.stated(f"upper/{index}") for index in range(len(proof.parameters))]
    if proof.own_lambda:
        require(len(proof.parameters) == 1, "more than one λ is declared")
    else:
        require_ladder(proof.parameters, deltas, rungs(proof.n, math.fsum(deltas), 0.0, even=True))
    log_delta, bet = arb(deltas[proof.chosen]).log(), -arb(-proof.parameters[proof.chosen]).expm1()

    def upper(log_z: arb) -> arb:
        return at_most_one(-((log_z + log_delta) / proof.n).expm1() / bet)

    proved = Proved(
        empirical_risk=arb(proof.risk),
        upper=upper(arb(proof.log_z)),
        steps=lambda: [upper(-arb(proof.log_loss) * proof.n)],
    )
    return Replay(
        (proved,),
        recomputed=("the bound of the Gibbs draw, from the sampler's mean weights",),
        statistics=("n, the empirical risk and the sampler's mean weights",),
    )
