"""The argument for one posterior over a continuous family: networks, linear models, or any."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

import msgspec
import numpy as np

from riskcert import bounds
from riskcert.bounds.bets import log_loss_up
from riskcert.bounds.disintegrated import single_draw_catoni, single_draw_kl
from riskcert.bounds.linear_models import mean_weights_upper
from riskcert.bounds.rounding import TINY, Array, ratio_down, share_of, up
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.methods import Side
from riskcert.certificate.proofs.posterior import DrawnProof, PosteriorProof, Sampling, Statistic
from riskcert.certificate.proofs.votes import MeanWeightsProof
from riskcert.certificate.quantities import ERROR_RATE, AnyQuantity
from riskcert.errors import InputError
from riskcert.evidence.differences import PairedLosses
from riskcert.rules.claims import Argument, Figures, mirrored
from riskcert.rules.grids import posterior_bets
from riskcert.rules.methods.bound import Bound, Method, Setting, Statistics
from riskcert.rules.methods.table import BOUNDS
from riskcert.rules.sampling import (
    Drawing,
    estimate_of,
    estimate_upper,
    estimated_risk,
    pairings,
    risk_upper,
)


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


def argue_drawn(
    means: Mapping[Statistic, Array],
    drawing: Drawing,
    bound: Bound,
    setting: Setting,
    *,
    divergence: float,
    prior_weight: float,
    family: Family,
    quantity: AnyQuantity,
) -> Argument:
    """Any bound for posteriors, from each statistic's mean on each pass over the sample.

    Each is a statement about the prior's mean of some wealth, so it holds for one draw too, with
    the log density ratio for the KL.
    """
    each, sampling = share_of(setting.delta, 1, 10 * len(means)), {}
    if drawing != "once":
        sampling = {f"sampling {name}": each for name in means}
        setting = replace(setting, delta=share_of(setting.delta, 9, 10))
    method = bound.plan(setting)
    if bound.name == "betting":
        method = replace(method, parameters=())
    proof = DrawnProof(
        quantity=quantity,
        family=family,
        **method.record(setting),
        estimates={name: estimate_of(values, drawing, each) for name, values in means.items()},
        divergence=divergence if math.isfinite(divergence) else None,
        single_draw=drawing == "once",
        prior_weight=prior_weight,
    )
    shares = {**method.shares, **sampling}
    method, kl = drawn_method(proof, shares), max(complexity(proof), 0.0)
    found = {side: drawn_statistics(proof, shares, method, side, kl) for side in setting.sides}
    uppers = {side: method.uppers(side, of).item() for side, of in found.items()}
    hints = (bound.witnesses(method, side, of) for side, of in found.items())
    witnesses = tuple(hint.item() for hint in hints if hint is not None)
    steps = (
        *[found["upper"].risk.item()] * bool(sampling),
        method.uppers("upper", found["upper"].without_kl()).item(),
        uppers["upper"],
    )
    lower = mirrored(uppers["lower"]) if setting.two_sided else None
    figures = Figures(proof.estimates["upper"].mean, steps, proof.divergence, lower)
    return Argument.of(msgspec.structs.replace(proof, witnesses=witnesses), shares, [figures])


def drawn_method(proof: DrawnProof, shares: Mapping[str, float]) -> Method:
    """The KL has seen the data, so the bets cannot be planned for it: they cover every KL."""
    if proof.bound != "betting":
        return Method(BOUNDS[proof.bound], shares, proof.parameters)
    bets = posterior_bets(proof.n)
    return Method(BOUNDS["betting"], shares, bets, (ratio_down(1, len(bets)),) * len(bets))


def drawn_statistics(
    proof: DrawnProof, shares: Mapping[str, float], method: Method, side: Side, kl: float
) -> Statistics:
    """For a loss in [0, 1], −ln(1 − bet × loss) is at most bet × loss + excess × loss²."""
    risk, *squares = (
        estimate_upper(estimate, proof.n, shares.get(f"sampling {name}", 0))
        for name, estimate in sorted(proof.estimates.items())
        if name.startswith(side)
    )
    bets = method.bets[:, None]
    excess = up(log_loss_up(1.0, bets) - bets)
    log_losses = up(bets * risk + excess * min([risk, *squares]) + 2 * TINY, 2)
    return Statistics(proof.n, np.array([risk]), log_losses, np.array([kl]))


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


def complexity(proof: PosteriorProof | DrawnProof) -> float:
    return math.inf if proof.divergence is None else priced(proof.divergence, proof.prior_weight)


def priced(divergence: float, prior_weight: float) -> float:
    """With the price of having picked its prior from a grid."""
    if prior_weight == 1:
        return divergence
    return math.nextafter(divergence + float(up(-math.log(prior_weight), 4)), math.inf)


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
