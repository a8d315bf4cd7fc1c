"""Bounds for one hypothesis h drawn from the posterior, in place of the posterior's average.

If M(h) has mean at most m over samples, then M(h)·(dP/dQ)(h) has mean at most m over the sample and
the draw together. Markov gives ln M(h) ≤ ln(dQ/dP)(h) + ln(m/δ) with probability 1 − δ. So the log
density ratio at h takes the place of KL. The event covers one posterior and one draw: the best of
k draws needs δ/k.
"""

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked
from riskcert.bounds.bets import catoni_at
from riskcert.bounds.divergences import sum_of_terms_up
from riskcert.bounds.inverse import kl_upper
from riskcert.bounds.moments import log_xi, surprise_of
from riskcert.bounds.rounding import Reals, log_quotient, quiet, up


def single_draw_kl(risk: ArrayLike, log_ratio: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Reals:
    """The largest R with kl(risk‖R) ≤ max(0, log_ratio + ln(ξ(n)/δ))/n."""
    risk, log_ratio, n, delta = checked(risk=risk, log_ratio=log_ratio, n=n, delta=delta)
    return kl_upper(risk, _budget(log_ratio, n, delta, log_xi(n)))


def single_draw_catoni(
    risk: ArrayLike, log_ratio: ArrayLike, n: ArrayLike, delta: ArrayLike, c: ArrayLike
) -> Reals:
    """Catoni's bound with A = max(0, log_ratio + ln(1/δ))/n, for c fixed before the data."""
    risk, log_ratio, n, delta, c = checked(risk=risk, log_ratio=log_ratio, n=n, delta=delta, c=c)
    return catoni_at(risk, _budget(log_ratio, n, delta, 0.0), c)


@quiet
def gaussian_log_ratio(
    drawn: ArrayLike,
    mean: ArrayLike,
    sigma: ArrayLike,
    prior_mean: ArrayLike,
    prior_sigma: ArrayLike,
) -> float:
    """ln(dQ/dP) at `drawn` for Gaussians with independent coordinates, summed, rounded up."""
    drawn, mean, sigma, prior_mean, prior_sigma = checked(
        drawn=drawn, mean=mean, sigma=sigma, prior_mean=prior_mean, prior_sigma=prior_sigma
    )
    return sum_of_terms_up(
        log_quotient(prior_sigma, sigma, prior_sigma - sigma),
        ((drawn - prior_mean) / prior_sigma) ** 2 / 2,
        -(((drawn - mean) / sigma) ** 2) / 2,
    )


@quiet
def _budget(log_ratio: Reals, n: Reals, delta: Reals, price: Reals) -> Reals:
    # A negative log ratio can cancel the rest, so the rest is rounded up first.
    return up(np.maximum(log_ratio + surprise_of(delta, price), 0.0) / n)
