"""The coin-betting bound, which adapts to the spread of the losses at the price of ξ(n).

Let ψ(h, μ) be the log wealth of the best constant bet, in hindsight, against the mean μ. exp(ψ) is
convex in each loss and equals exp(n·kl) on 0-1 losses, so its mean is at most ξ(n), and with
probability 1 − δ, E_Q ψ(h, R(h)) ≤ nB for every posterior. One bet, −1/(ν − μ), shows that
ψ ≥ Σᵢ ln(ν − ℓᵢ) − n·ln(ν − μ). By Jensen, *any* numbers ν_h ≥ 1, chosen after the data, give

    R ≤ E_Q ν_h − exp(E_Q meanᵢ ln(ν_h − ℓ(h, zᵢ)) − B)

So the search for ν needs no care: only the last evaluation is rounded outward.
"""

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked, loss_table, posterior_mass, vector
from riskcert.bounds.moments import log_xi, priced_budget
from riskcert.bounds.rounding import (
    EPS,
    LIBM,
    TOTAL_ULPS,
    Array,
    Reals,
    as_upper,
    log_quotient,
    quiet,
    total,
    total_up,
    up,
)
from riskcert.errors import InputError

# The bound is at least 1 − exp(−B), which from here on rounds to 1.
_VACUOUS_BUDGET = 40
_MOST_STEPS = 60


@quiet
def coin_betting(
    *,
    losses: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    posterior: ArrayLike | None = None,
) -> Reals:
    """The coin-betting bound for examples × candidates `losses`, or for one column of them.

    The bound implies `pac_bayes_kl`, so their minimum is free.

    Args:
        losses: Examples × candidates, or one column.
        kl: KL(posterior‖prior).
        n: The number of rows of `losses`.
        delta: The chance, over the sample, that the bound fails.
        posterior: A weight for each column. Equal by default.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(coin_betting(losses=[0.2, 0.3] * 50, kl=0, n=100, delta=0.05), 3)
        0.292

    References:
        Jang, Jun, Kuzborskij and Orabona (2023), here with ξ(n) for their constant, so for one n.
    """
    table = loss_table(losses)
    kl, n, delta = checked(kl=kl, n=n, delta=delta)
    if np.any(n != len(table)):
        raise InputError(
            f"n must be the number of rows of losses, {len(table)}, "
            f"but it is {int(n[n != len(table)].flat[0])}."
        )
    by_candidate = table.reshape(len(table), -1).T
    weights = np.full(len(by_candidate), 1 / len(by_candidate))
    if posterior is not None:
        weights = vector("posterior", posterior, len(by_candidate))
    by_candidate, weights = by_candidate[weights > 0], weights[weights > 0]
    weights = weights / posterior_mass(weights)

    def bound(b: float) -> float:
        if b > _VACUOUS_BUDGET:
            return 1.0
        return _dual_value(by_candidate, weights, b, _best_nu(1 - by_candidate, weights, b))

    return as_upper(np.vectorize(bound, otypes=[float])(priced_budget(kl, n, delta, log_xi(n))))


def _dual_value(losses: Array, weights: Array, b: float, nu: Array) -> float:
    """The bound at ν, as −m·expm1(−(E ln(m/ν) + G + B)), which grows with any m ≥ E ν.

    G is the mean of ln(ν/(ν − ℓ)). In this form nothing large cancels.
    """
    weight_ulps = TOTAL_ULPS + 1
    mean_nu = total_up(weights * nu, weight_ulps + 1)
    spread = total_up(weights * log_quotient(mean_nu, nu, mean_nu - nu), weight_ulps + LIBM + 3)
    log_losses = np.array(
        [total(np.log1p(row / (v - row))) for row, v in zip(losses, nu, strict=True)]
    )
    log_loss = total_up(weights * log_losses / losses.shape[1], weight_ulps + TOTAL_ULPS + LIBM + 2)
    return float(up(-mean_nu * np.expm1(-up(spread + up(log_loss + b))), LIBM + 1))


def _best_nu(gains: Array, weights: Array, b: float) -> Array:
    """Nearly the best ν, from gains = 1 − losses.

    At the optimum the harmonic mean of ν_h − ℓ is one number η for all h (or ν_h = 1), and η equals
    the exp(…) term of the bound. Newton's method finds ln η inside a shrinking bracket.
    """
    low = float(weights @ np.log(gains + EPS).mean(axis=1)) - b
    high = -float(np.log(np.expm1(b)))
    # Exact to first order in B.
    guess = 0.5 * np.log(float(weights @ gains.var(axis=1)) / (2 * b))
    log_eta = min(max(guess, low), high)
    for _ in range(_MOST_STEPS):
        lift, growth = _lifts(gains, np.exp(log_eta))
        excess = weights @ np.log(gains + lift[:, None]).mean(axis=1) - b - log_eta
        low, high = (log_eta, high) if excess > 0 else (low, log_eta)
        step = excess / (1 - weights @ growth)
        if abs(step) < 1e-7 or high - low < 1e-7:
            break
        log_eta = log_eta + step if low < log_eta + step < high else (low + high) / 2
    return 1 + lift


def _lifts(gains: Array, eta: float) -> tuple[Array, Array]:
    """ν − 1 that gives each row the harmonic mean η, and its derivative in η."""
    # The harmonic mean is concave in ν and below the plain mean, so Newton climbs from the left.
    lift = np.maximum(eta - gains.mean(axis=1), EPS)
    for _ in range(_MOST_STEPS):
        inverses = 1 / (gains + lift[:, None])
        first = inverses.mean(axis=1)
        growth = first**2 * gains.shape[1] / np.einsum("hi,hi->h", inverses, inverses)
        previous, lift = lift, np.maximum(lift + (eta - 1 / first) * growth, EPS)
        if np.all(np.abs(lift - previous) <= 1e-9 * lift):
            break
    return lift, np.where(lift > EPS, growth, 0.0)
