"""Bounds from bets fixed before the data. They hold for all n at once.

Whoever stakes a share u of their wealth against each loss holds, at fair odds,

    W(h) = Πᵢ (1 − u·ℓ(h, zᵢ))/(1 − u·R(h)),

a martingale of mean 1. By Ville's inequality its average under the prior stays below 1/δ for ever,
with probability 1 − δ. Then E_Q ln W ≤ KL + ln(1/δ) for every posterior Q. With the log loss
G = E_Q meanᵢ −ln(1 − uℓᵢ), and by Jensen, E_Q ln W ≥ −nG − n·ln(1 − uR).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked, grid_prices, require_broadcast, vector
from riskcert.bounds.moments import priced_budget
from riskcert.bounds.rounding import LIBM, TINY, Array, Reals, as_upper, down, quiet, ratio_down, up
from riskcert.errors import InputError

_MOST_STEPS = 50


def log_loss_up(losses: ArrayLike, u: ArrayLike) -> Reals:
    """−ln(1 − u·loss) rounded up. A loss of 0 gives exactly 0."""
    losses, u = checked(losses=losses, u=u)
    return up(-np.log1p(-_product_up(u, losses)), LIBM)


@quiet
def fixed_bet(
    *, log_loss: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, u: ArrayLike
) -> Reals:
    """R ≤ (1 − exp(−G − A))/u with A = (kl + ln(1/δ))/n, for a bet u fixed before the data.

    Args:
        log_loss: G, the mean of −ln(1 − u·loss) over examples and posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        u: The bet, in (0, 1).

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(fixed_bet(log_loss=0.06, kl=5, n=1000, delta=0.05, u=0.4), 6)
        0.164339

    References:
        Derived above, by the recipe of Chugg, Wang and Ramdas (2023). On 0-1 losses it is the bound
        of Catoni (2007).
    """
    log_loss, kl, n, delta, u = checked(log_loss=log_loss, kl=kl, n=n, delta=delta, u=u)
    return as_upper(_solved(log_loss, priced_budget(kl, n, delta), u))


def catoni(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, c: ArrayLike
) -> Reals:
    """R ≤ (1 − exp(−c·risk − A))/(1 − exp(−c)) with A = (kl + ln(1/δ))/n, for c fixed in advance.

    It is the fixed bet u = 1 − exp(−c), whose log loss is at most c·risk by convexity.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        c: c, fixed before the data.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(catoni(risk=0.1, kl=5, n=1000, delta=0.05, c=0.5), 6)
        0.143203

    References:
        Catoni (2007).
    """
    risk, kl, n, delta, c = checked(risk=risk, kl=kl, n=n, delta=delta, c=c)
    return catoni_at(risk, priced_budget(kl, n, delta), c)


@quiet
def catoni_at(risk: Reals, budget: Reals, c: Reals) -> Reals:
    """Catoni's bound for checked arguments and a budget A that is already rounded up."""
    return as_upper(up(_solved(up(c * risk + TINY), budget, -np.expm1(-c)), LIBM))


@quiet
def betting(
    *,
    log_losses: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    bets: ArrayLike,
    weights: ArrayLike | None = None,
) -> Reals:
    """The largest μ with Σⱼ wⱼ·exp(−nGⱼ − n·ln(1 − uⱼμ)) ≤ exp(kl)/δ: many bets on one event.

    Wealth split over the bets is still a martingale. Log-sum-exp is convex and increasing, so the
    posterior's mean moves inside it. The result is never above the best `fixed_bet` at δ·wⱼ.

    Args:
        log_losses: Gⱼ, the mean of −ln(1 − uⱼ·loss), for each bet on the last axis. The other axes
            broadcast with `kl`, `n` and `delta`.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        bets: The bets uⱼ, each in (0, 1), fixed before the data.
        weights: The share of wealth on each bet, fixed before the data. Equal by default.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(betting(log_losses=[0.02, 0.07], bets=[0.2, 0.5], kl=5, n=1000, delta=0.05), 6)
        0.141384

    References:
        Betting on a mean: Waudby-Smith and Ramdas (2024). Martingales in PAC-Bayes: Chugg, Wang and
        Ramdas (2023). This mixture of bets is derived above.
    """
    bets = vector("bets", bets)
    prices = grid_prices(weights, bets.size)
    (log_losses,) = checked(log_losses=log_losses)
    if log_losses.shape[-1:] != bets.shape:
        raise InputError(
            f"The last axis of log_losses must have one entry for each of the {bets.size} bets, "
            f"but its shape is {log_losses.shape}."
        )
    kl, n, delta = checked(kl=kl, n=n, delta=delta)
    require_broadcast(
        {"log_losses[..., 0]": log_losses.shape[:-1], "kl": kl.shape}
        | {"n": n.shape, "delta": delta.shape}
    )
    kl, n, delta = (np.asarray(x)[..., None] for x in (kl, n, delta))
    alone = _solved(log_losses, priced_budget(kl, n, delta, prices), bets)
    mean = np.minimum(alone.min(axis=-1, keepdims=True), 1.0)
    debts = up(prices + n * log_losses)
    limit = priced_budget(kl, 1.0, delta)
    for _ in range(_MOST_STEPS):
        step = _safe_descent(mean, debts, limit, n, bets)
        moving = step > 1e-14 * mean
        if not moving.any():
            break
        mean = np.where(moving, up(mean - step), mean)
    return as_upper(mean[..., 0])


def _solved(log_loss: Reals, budget: Reals, u: Reals) -> Reals:
    # 1 − exp(−x) does not magnify a relative error in x, and x is a sum of positive terms.
    return up(-np.expm1(-(log_loss + budget)) / u, LIBM + 1)


def _product_up(u: Reals, share: Reals) -> Reals:
    """u·share for a share in [0, 1], rounded up but never beyond u, so that it stays below 1."""
    return np.minimum(up(u * share + TINY * (share > 0)), u)


def _safe_descent(mean: Array, debts: Array, limit: Array, n: Array, bets: Array) -> Reals:
    """A Newton step down from a valid bound that cannot pass the root.

    Log wealth is convex in μ, so it lies above its tangent. Each bet's log wealth is rounded down
    and its slope up, which to the left of μ lowers the tangent further.
    """
    exponents = down(down(-n * np.log1p(-down(bets * mean)), LIBM + 1) - debts)
    top = exponents.max(axis=-1, keepdims=True)
    shares = np.exp(exponents - top)
    # The largest share is 1, and x·exp(−x) < 1 bounds what each rounded exponent can do.
    wealth = down(shares.sum(axis=-1, keepdims=True), LIBM + 2 * bets.size)
    excess = down(down(top + down(np.log(wealth), LIBM)) - limit)
    rates = shares * n * bets / (1 - _product_up(bets, mean))
    # A share that has not underflowed has an exponent above −746, so is within 746 half-ulps.
    slope = up(rates.sum(axis=-1, keepdims=True) / wealth, 400 + bets.size) + 1e-280
    return down(excess / slope)


def tiered_betting(
    *,
    log_losses: Array,
    kl: Array,
    n: int,
    delta: float,
    bets: Array,
    tiers: Sequence[tuple[float, Sequence[int], Sequence[int]]],
) -> Array:
    """Betting on one hypothesis, with bets that suit the risk being tested.

    A risk μ allows a variance of at most μ(1 − μ), so small bets are wasted on testing a small μ.
    Here [0, 1] is cut into tiers before the data, each with its own bets. The true risk is no
    random thing and lies in just one tier, so only that tier's bets can fail and no union bound is
    paid. The bound is the largest μ that its own tier's bets do not refute. It covers no mixtures:
    their members' risks may lie in different tiers.

    `log_losses` has a last axis over `bets`, and `kl` is ln(1/prior mass) rounded up.
    Each tier is the highest risk in it, the positions of its bets, and whole-number stakes on
    them. Tiers ascend and the last ends at 1. Taking maxima and minima adds no rounding.
    """
    upper, floor = np.zeros(np.broadcast_shapes(log_losses.shape[:-1], kl.shape)), 0.0
    for ceiling, positions, stakes in tiers:
        unrefuted = betting(
            log_losses=log_losses[..., positions],
            kl=kl,
            n=n,
            delta=delta,
            bets=bets[list(positions)],
            weights=[ratio_down(stake, sum(stakes)) for stake in stakes],
        )
        upper = np.where(unrefuted >= floor, np.minimum(unrefuted, ceiling), upper)
        floor = ceiling
    return upper
