"""The argument for one posterior over a continuous family: networks, linear models, votes."""

import math
from collections.abc import Mapping

from riskcert import bounds
from riskcert.bounds.disintegrated import single_draw_catoni, single_draw_kl
from riskcert.bounds.linear_models import mean_weights_upper
from riskcert.bounds.rounding import ratio_down, share_of, up
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.posterior import PosteriorProof, Sampling
from riskcert.certificate.proofs.votes import MeanWeightsProof
from riskcert.certificate.quantities import ERROR_RATE, AnyQuantity
from riskcert.errors import InputError
from riskcert.rules.claims import Argument, Figures


def argue_posterior(
    *,
    risk: float,
    divergence: float,
    n: int,
    delta: float,
    family: Family,
    quantity: AnyQuantity = ERROR_RATE,
    single_draw: bool = False,
    c: float | None = None,
    prior_weight: float = 1.0,
    sampling: Sampling | None = None,
    sampling_percent: int = 20,
) -> Argument:
    """Catoni's bound at a `c` fixed before the bound's rows were seen, or else the kl bound.

    `risk` is the mean loss rescaled to [0, 1] and rounded up. `divergence` is the KL, or for a
    `single_draw` the log density ratio at that draw. With `sampling`, `risk` is an estimate and
    `sampling_percent` of δ pays for its error.
    """
    if math.isnan(divergence) or divergence == -math.inf:
        raise InputError(f"The divergence is {divergence}: the weights are not finite numbers.")
    proof = PosteriorProof(
        quantity=quantity,
        family=family,
        n=int(n),
        risk=float(risk),
        divergence=float(divergence) if math.isfinite(divergence) else None,
        bound="kl" if c is None else "catoni",
        c=None if c is None else float(c),
        single_draw=single_draw,
        prior_weight=float(prior_weight),
        sampling=sampling,
    )
    shares = {"theorem": share_of(delta, 100 - sampling_percent, 100) if sampling else delta}
    if sampling and n:
        shares["sampling"] = share_of(delta, sampling_percent, 100)
    risk = allowed_risk(proof, shares)
    uppers = (theorem(proof, risk, kl, shares["theorem"]) for kl in (0.0, complexity(proof)))
    steps = (*[risk] * ("sampling" in shares), *uppers)
    return Argument.of(proof, shares, [Figures(proof.risk, steps, proof.divergence)])


def argue_mean_weights(gibbs: Argument, error: float) -> Argument:
    """A linear classifier's mean weights, whose `error` on the sample only describes."""
    assert isinstance(gibbs.proof, PosteriorProof)
    (randomised,) = gibbs.figures
    mean = Figures(error, (randomised.upper, mean_weights_upper(randomised.upper)), randomised.kl)
    proof = MeanWeightsProof(gibbs=gibbs.proof, error=error)
    return Argument.of(proof, gibbs.shares, [mean, randomised])


def allowed_risk(proof: PosteriorProof, shares: Mapping[str, float]) -> float:
    """The empirical risk, with the allowance for having sampled it."""
    if not (proof.sampling and proof.n):
        return proof.risk
    draws = ratio_down(proof.sampling.passes * proof.n, proof.sampling.block)
    return float(sampled_risk_upper(mean=proof.risk, draws=draws, delta=shares["sampling"]))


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
    if proof.single_draw:
        if c is None:
            return float(single_draw_kl(risk=risk, log_ratio=complexity, n=n, delta=delta))
        return float(single_draw_catoni(risk=risk, log_ratio=complexity, n=n, delta=delta, c=c))
    if c is None:
        return float(bounds.pac_bayes_kl(risk=risk, kl=complexity, n=n, delta=delta))
    return float(bounds.catoni(risk=risk, kl=complexity, n=n, delta=delta, c=c))
