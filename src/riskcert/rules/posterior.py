"""The argument for one posterior over a continuous family: networks, linear models, votes."""

import math

from riskcert import bounds
from riskcert.bounds.disintegrated import single_draw_catoni, single_draw_kl
from riskcert.bounds.rounding import ratio_down, share_of, up
from riskcert.bounds.sampling import sampled_risk_upper
from riskcert.certificate.proofs.posterior import PosteriorProof, Sampling
from riskcert.certificate.records import LedgerEntry, Predictor, Scale
from riskcert.errors import InputError
from riskcert.rules.assembly import Argument
from riskcert.rules.claims import make_claim


def argue_posterior(
    *,
    risk: float,
    divergence: float,
    n: int,
    delta: float,
    predictor: Predictor,
    loss: str,
    scale: Scale,
    c: float | None = None,
    prior_weight: float = 1.0,
    sampling: Sampling | None = None,
    sampling_percent: int = 20,
) -> Argument:
    """Catoni's bound at a `c` fixed before the bound's rows were seen, or else the kl bound.

    `risk` is the mean loss rescaled to [0, 1] and rounded up. For a randomised predictor,
    `divergence` is the KL; for any other, it is the log density ratio at the one draw.
    With `sampling`, `risk` is an estimate and `sampling_percent` of δ pays for its error.
    """
    single_draw = predictor.kind != "randomised"
    if math.isnan(divergence) or divergence == -math.inf:
        raise InputError(f"The divergence is {divergence}: the weights are not finite numbers.")
    proof = PosteriorProof(
        n=int(n),
        risk=float(risk),
        divergence=float(divergence) if math.isfinite(divergence) else None,
        bound="kl" if c is None else "catoni",
        c=None if c is None else float(c),
        single_draw=single_draw,
        prior_weight=float(prior_weight),
        sampling=sampling,
    )
    theorem = share_of(delta, 100 - sampling_percent, 100) if sampling else delta
    shares = [LedgerEntry(theorem, "theorem", f"the {proof.bound} bound")]
    steps: dict[str, float] = {}
    if sampling and n:
        estimate = share_of(delta, sampling_percent, 100)
        shares.append(LedgerEntry(estimate, "sampling", "the error of sampling the posterior"))
        draws = ratio_down(sampling.passes * n, sampling.block)
        steps["sampling"] = risk = float(sampled_risk_upper(mean=risk, draws=draws, delta=estimate))

    complexity = divergence
    if prior_weight < 1:
        complexity = math.nextafter(divergence + float(up(-math.log(prior_weight), 4)), math.inf)
    upper = _bound(proof, risk, complexity, theorem)
    steps["concentration"] = _bound(proof, risk, 0.0, theorem)
    steps["complexity"] = upper

    kl_reason = None
    if single_draw:
        kl_reason = "one draw is charged its log density ratio, not the KL"
    elif proof.divergence is None:
        kl_reason = "the KL is infinite"
    claim = make_claim(
        predictor=predictor,
        loss=loss,
        scale=scale,
        bound=proof.bound,
        n=n,
        empirical_risk=proof.risk,
        upper=upper,
        steps=steps,
        kl=None if kl_reason else divergence,
        kl_reason=kl_reason,
        vacuous_reason="the posterior has mass where the prior has none"
        if proof.divergence is None
        else None,
    )
    return Argument(proof, tuple(shares), (claim,))


def _bound(proof: PosteriorProof, risk: float, complexity: float, delta: float) -> float:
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
