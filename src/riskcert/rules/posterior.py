"""The argument for one posterior over a continuous family: networks, linear models, votes."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from riskcert import bounds
from riskcert.bounds.bets import log_loss_up
from riskcert.bounds.disintegrated import single_draw_catoni, single_draw_kl
from riskcert.bounds.linear_models import mean_weights_upper
from riskcert.bounds.rounding import TINY, share_of, up
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.posterior import PosteriorProof, Sampling
from riskcert.certificate.proofs.votes import MeanWeightsProof
from riskcert.certificate.quantities import ERROR_RATE, AnyQuantity
from riskcert.errors import InputError
from riskcert.evidence.differences import PairedLosses
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.grids import posterior_bets
from riskcert.rules.sampling import estimated_risk, pairings, risk_upper


def argue_posterior(
    *,
    risk: float | PairedLosses,
    divergence: float,
    n: int,
    delta: float,
    family: Family,
    quantity: AnyQuantity = ERROR_RATE,
    single_draw: bool = False,
    c: float | None = None,
    without_c: Literal["kl", "betting"] = "kl",
    prior_weight: float = 1.0,
    sampling: Sampling | None = None,
) -> Argument:
    """Catoni's bound at a `c` fixed before the bound's rows were seen, or else `without_c`.

    `risk` is the mean loss rescaled to [0, 1] and rounded up, or the draws that estimate it. It is
    also an estimate with `sampling`. `divergence` is the KL, or for a `single_draw` the log density
    ratio at that draw.
    """
    if math.isnan(divergence) or divergence == -math.inf:
        raise InputError(f"The divergence is {divergence}: the weights are not finite numbers.")
    pairing = None
    if isinstance(risk, PairedLosses):
        (pairing,) = pairings(risk, sampling_share(delta))
        risk = estimated_risk(pairing)
    proof = PosteriorProof(
        quantity=quantity,
        family=family,
        n=int(n),
        risk=float(risk),
        divergence=float(divergence) if math.isfinite(divergence) else None,
        bound=without_c if c is None else "catoni",
        c=None if c is None else float(c),
        single_draw=single_draw,
        prior_weight=float(prior_weight),
        sampling=sampling,
        pairing=pairing,
    )
    shares = {"theorem": share_of(delta, 9, 10) if proof.sampled else delta}
    if proof.sampled and n:
        shares["sampling"] = sampling_share(delta)
    risk = allowed_risk(proof, shares)
    uppers = (theorem(proof, risk, kl, shares["theorem"]) for kl in (0.0, complexity(proof)))
    steps = (*[risk] * ("sampling" in shares), *uppers)
    return Argument.of(proof, shares, [Figures(proof.risk, steps, proof.divergence)])


def sampling_share(delta: float) -> float:
    return share_of(delta, 1, 10)


def argue_mean_weights(gibbs: Argument, error: float) -> Argument:
    """A linear classifier's mean weights, whose `error` on the sample only describes."""
    assert isinstance(gibbs.proof, PosteriorProof)
    (randomised,) = gibbs.figures
    mean = Figures(error, (randomised.upper, mean_weights_upper(randomised.upper)), randomised.kl)
    proof = MeanWeightsProof(gibbs=gibbs.proof, error=error)
    return Argument.of(proof, gibbs.shares, [mean, randomised])


def allowed_risk(proof: PosteriorProof, shares: Mapping[str, float]) -> float:
    """The empirical risk, with the allowance for having sampled it."""
    record = proof.pairing or proof.sampling
    if not (record and proof.n):
        return proof.risk
    return risk_upper(proof.risk, proof.n, record, shares["sampling"])


def complexity(proof: PosteriorProof) -> float:
    """The divergence, with the price of having picked its prior from a grid."""
    if proof.divergence is None:
        return math.inf
    if proof.prior_weight == 1:
        return proof.divergence
    return math.nextafter(proof.divergence + float(up(-math.log(proof.prior_weight), 4)), math.inf)


def theorem(proof: PosteriorProof, risk: float, complexity: float, delta: float) -> float:
    n, c = proof.n, proof.c
    if n == 0 or complexity == math.inf:
        return 1.0
    if proof.bound == "betting":
        # By convexity, a bet's log loss is at most the risk times its log loss on a whole error.
        bets = np.array(posterior_bets(n))
        log_losses, kl = up(risk * log_loss_up(1.0, bets) + TINY), max(complexity, 0.0)
        return float(bounds.betting(log_losses=log_losses, kl=kl, n=n, delta=delta, bets=bets))
    if proof.single_draw:
        if c is None:
            return float(single_draw_kl(risk=risk, log_ratio=complexity, n=n, delta=delta))
        return float(single_draw_catoni(risk=risk, log_ratio=complexity, n=n, delta=delta, c=c))
    if c is None:
        return float(bounds.pac_bayes_kl(risk=risk, kl=complexity, n=n, delta=delta))
    return float(bounds.catoni(risk=risk, kl=complexity, n=n, delta=delta, c=c))
