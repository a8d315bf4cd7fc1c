"""KL(posterior‖prior), rounded up. Every bound grows with it."""

import math

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked, log_excess, posterior_mass, vector
from riskcert.bounds.rounding import (
    LIBM,
    TINY,
    TOTAL_ULPS,
    Array,
    down,
    log_quotient,
    quiet,
    total,
    total_up,
    up,
)


@quiet
def kl_categorical(*, posterior: ArrayLike, prior: ArrayLike) -> float:
    """Σ Q·ln(Q/P), rounded up; infinite if the posterior has mass where the prior has none.

    Q is `posterior` divided by its exact sum, which must be within 1e-9 of 1. `prior` may sum to
    less than 1; if rounding takes its sum above 1, it is divided by that sum.

    Args:
        posterior: A weight for each candidate.
        prior: A weight for each candidate.

    Returns:
        The divergence, in nats.

    Examples:
        >>> round(kl_categorical(posterior=[1, 0], prior=[0.5, 0.5]), 6)
        0.693147

    References:
        Kullback and Leibler (1951).
    """
    posterior = vector("posterior", posterior)
    prior = vector("prior", prior, posterior.size)
    mass, excess = posterior_mass(posterior), log_excess("prior", prior)
    if np.array_equal(posterior, prior) and math.fsum([*prior.tolist(), -1.0]) >= 0:
        return 0.0
    if posterior.min() == 0:
        posterior, prior = posterior[posterior > 0], prior[posterior > 0]
    # With weights w of sum s, KL = Σ w·ln(w/P)/s − ln s. Both sums below have terms of one sign,
    # but for a weight a hair above 1, whose error is far below that allowed for ln s.
    ulps = 2 * TOTAL_ULPS + LIBM + 1
    cross_entropy = up(-total(posterior * np.log(prior)) / mass, ulps)
    entropy = down(-total(posterior * np.log(posterior)) / mass, ulps)
    rescaling = up(excess + up(-math.log(down(mass, TOTAL_ULPS)), LIBM))
    return float(up(up(cross_entropy - entropy) + rescaling))


@quiet
def kl_gaussian(
    *, mean: ArrayLike, sigma: ArrayLike, prior_mean: ArrayLike, prior_sigma: ArrayLike
) -> float:
    """KL between Gaussians with independent coordinates, summed over all of them, rounded up.

    With g = σ/σ₀ − 1, a coordinate gives g + g²/2 − ln(σ/σ₀) + (μ − μ₀)²/(2σ₀²).

    Args:
        mean: The posterior's means.
        sigma: Its standard deviations.
        prior_mean: The prior's means.
        prior_sigma: Its standard deviations.

    Returns:
        The divergence, in nats.

    Examples:
        >>> round(kl_gaussian(mean=[1, 1], sigma=1, prior_mean=0, prior_sigma=1), 9)
        1.0

    References:
        Kullback and Leibler (1951).
    """
    mean, sigma, prior_mean, prior_sigma = checked(
        mean=mean, sigma=sigma, prior_mean=prior_mean, prior_sigma=prior_sigma
    )
    shift, widening = mean - prior_mean, sigma - prior_sigma
    if not (shift.any() or widening.any()):
        return 0.0
    g = widening / prior_sigma
    return sum_of_terms_up(
        g, g * g / 2, -log_quotient(sigma, prior_sigma, widening), (shift / prior_sigma) ** 2 / 2
    )


def sum_of_terms_up(*terms: Array) -> float:
    """An upper bound on the sum of the terms, broadcast together, each within `LIBM` + 2 ulps.

    The margin is a share of the terms' magnitudes, so it survives any cancellation. Overflow gives
    infinity, and each term is allowed one subnormal step for underflow.
    """
    size = np.broadcast(*terms).size
    if size == 0:
        return 0.0
    # Broadcasting repeats every entry of a term equally often.
    sums = [total_up(np.asarray(term), LIBM + 2) * (size // term.size) for term in terms]
    bound = total_up(np.array([*sums, len(terms) * size * TINY]), 1)
    return bound if math.isfinite(bound) else math.inf
