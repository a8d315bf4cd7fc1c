"""The Hoeffding-λ bound, which is linear in the empirical risk r and in KL.

For λ fixed before the data, Hoeffding's lemma gives E exp(λn(R(h) − r(h)) − nλ²/8) ≤ 1 for each h.
Tonelli carries that to the prior's average, Markov gives one event of probability 1 − δ, and on it
the change of measure gives, for every posterior at once,

    R ≤ r + A/λ + λ/8,        A = (KL + ln(1/δ))/n

Rounding: the gap A/λ + λ/8 is a sum of positive terms, rounded up before it meets r.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked, grid_prices, log_excess, vector
from riskcert.bounds.moments import LOG_TWO, priced_budget
from riskcert.bounds.rounding import (
    LIBM,
    TINY,
    Array,
    Interval,
    Reals,
    as_lower,
    as_upper,
    down,
    float_up,
    quiet,
    up,
)
from riskcert.errors import InputError

_GRID_RATIO = 1.5


def hoeffding(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike
) -> Reals:
    """R ≤ risk + (kl + ln(1/δ))/(λn) + λ/8, for a λ fixed before the data.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        lam: λ, fixed before the data.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(hoeffding(risk=0.1, kl=5, n=1000, delta=0.05, lam=0.25), 6)
        0.163233

    References:
        Catoni (2003), in the form of Alquier (2024), whose λ is n times this one.
    """
    return _sides(risk, kl, n, delta, lam, price=0.0).upper


def hoeffding_lower(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike
) -> Reals:
    """R ≥ risk − (kl + ln(1/δ))/(λn) − λ/8. This is another event than that of `hoeffding`.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        lam: λ, fixed before the data.

    Returns:
        The lower bound on the risk.

    Examples:
        >>> round(hoeffding_lower(risk=0.1, kl=5, n=1000, delta=0.05, lam=0.25), 6)
        0.036767

    References:
        Catoni (2003), in the form of Alquier (2024), whose λ is n times this one.
    """
    return _sides(risk, kl, n, delta, lam, price=0.0).lower


def hoeffding_two_sided(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike
) -> Interval:
    """|R − risk| ≤ (kl + ln(2/δ))/(λn) + λ/8: the two events, at δ/2 each.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        lam: λ, fixed before the data.

    Returns:
        `lower` and `upper`, which hold together.

    Examples:
        >>> lower, upper = hoeffding_two_sided(risk=0.1, kl=5, n=1000, delta=0.05, lam=0.25)
        >>> round(lower, 6), round(upper, 6)
        (0.033994, 0.166006)

    References:
        Catoni (2003), in the form of Alquier (2024), whose λ is n times this one.
    """
    return _sides(risk, kl, n, delta, lam, price=LOG_TWO)


@quiet
def hoeffding_in_expectation(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, lam: ArrayLike | None = None
) -> Reals:
    """E R ≤ E risk + E kl/(λn) + λ/8, with means over samples. It certifies no sample in hand.

    Those means are not random, so λ may be optimised: without `lam` the gap is √(kl/(2n)).

    Args:
        risk: The mean, over samples, of the posterior's mean loss.
        kl: The mean, over samples, of KL(posterior‖prior).
        n: The number of examples.
        lam: λ. The best one by default.

    Returns:
        The upper bound on the mean of the risk over samples.

    Examples:
        >>> round(hoeffding_in_expectation(risk=0.1, kl=5, n=1000), 6)
        0.15

    References:
        The argument of `hoeffding` (Catoni 2003; Alquier 2024), with Jensen in place of Markov.
    """
    if lam is None:
        risk, kl, n = checked(risk=risk, kl=kl, n=n)
        return as_upper(up(risk + np.sqrt(kl) / np.sqrt(2 * n), 2))
    risk, kl, n, lam = checked(risk=risk, kl=kl, n=n, lam=lam)
    return as_upper(up(risk + _gap(up(kl / n + TINY), lam)))


@quiet
def hoeffding_grid(
    *,
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    lams: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Reals:
    """The best Hoeffding-λ bound on a grid fixed before the data; point j runs at δ·weights[j].

    The default grid depends on n and δ alone:
    λⱼ = √(8 ln(1/δ)/n)·1.5ʲ with weight 1/((j+1)(j+2)), for j = 0, 1, …

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        lams: The grid of λ, fixed before the data.
        weights: Each point's share of δ. Equal by default.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(hoeffding_grid(risk=0.1, kl=5, n=1000, delta=0.05, lams=[0.25, 0.5]), 6)
        0.166006

    References:
        A union bound over `hoeffding`: Catoni (2003) and Alquier (2024).
    """
    risk, kl, n, delta = checked(risk=risk, kl=kl, n=n, delta=delta)
    if lams is not None:
        lams = vector("lams", lams)
        grid = list(zip(lams, grid_prices(weights, lams.size), strict=True))
    elif weights is None:
        grid = _default_grid(n, delta)
    else:
        raise InputError("weights were given without lams. Give the grid that they belong to.")
    gap: Reals = np.inf
    for lam, price in grid:
        gap = np.minimum(gap, _gap(priced_budget(kl, n, delta, price), lam))
    return as_upper(up(risk + gap))


@quiet
def gibbs_posterior(
    *, risks: ArrayLike, n: int, lam: float, prior: ArrayLike | None = None
) -> Array:
    """The posterior ∝ prior·exp(−λn·risks), which minimises `hoeffding`, and `catoni` at c = λ.

    Every posterior is valid, so nothing is rounded outward.

    Args:
        risks: Each candidate's mean loss on the sample.
        n: The number of examples.
        lam: The λ of the bound.
        prior: A weight for each candidate. Equal by default.

    Returns:
        A weight for each candidate. They sum to 1.

    Examples:
        >>> gibbs_posterior(risks=[0.1, 0.2], n=100, lam=0.1).round(3)
        array([0.731, 0.269])

    References:
        It attains the change of measure of Donsker and Varadhan (1975).
    """
    risks = vector("risks", risks)
    size, rate = checked(n=n, lam=lam)
    if size.ndim or rate.ndim:
        raise InputError("n and lam must be single numbers. Ask for one posterior at a time.")
    # The cap keeps 0·inf out of the exponents.
    scale = min(size * rate, 1e300)
    if prior is None:
        exponents = (risks.min() - risks) * scale
    else:
        prior = vector("prior", prior, risks.size)
        log_excess("prior", prior)
        exponents = (risks.min(where=prior > 0, initial=1) - risks) * scale + np.log(prior)
        exponents -= exponents.max()
    weights: Array = np.exp(exponents, out=exponents)
    weights /= weights.sum()
    return weights


@quiet
def _sides(
    risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, lam: ArrayLike, price: float
) -> Interval:
    risk, kl, n, delta, lam = checked(risk=risk, kl=kl, n=n, delta=delta, lam=lam)
    gap = _gap(priced_budget(kl, n, delta, price), lam)
    return Interval(as_lower(down(risk - gap)), as_upper(up(risk + gap)))


def _gap(budget: Reals, lam: Reals) -> Reals:
    return up(budget / lam + lam / 8)


def _default_grid(n: Reals, delta: Reals) -> list[tuple[Reals, Reals]]:
    """Pairs of λ and ln(1/weight). From λ = 8 on the bound is vacuous, so the list can end."""
    grid: list[tuple[Reals, Reals]] = []
    lam = np.sqrt(-8 * np.log(delta) / n)
    while not grid or np.any(lam < 8):
        j = len(grid)
        grid.append((lam, up(np.log((j + 1) * (j + 2)), LIBM)))
        lam = lam * _GRID_RATIO
    return grid


def declared_tail(
    *, risk: float, kl: float, n: int, delta: float, lam: float, variance: float, tail_scale: float
) -> float:
    """The same bound for unbounded losses whose lower tail is declared.

    If ln E exp(λ (R(h) − loss)) ≤ φ(λ) for every model h that the prior supports, then
    R ≤ r + (KL + ln(1/δ))/(λn) + φ(λ)/λ at any λ fixed in advance. Here φ(λ) = λ²v / (2(1 − cλ)):
    sub-gamma tails, and at c = 0 sub-Gaussian ones with variance proxy v or a non-negative loss
    with second moment v. Such parameters cannot be estimated from the sample.

    Only the logarithm is rounded, upward; the rest is exact rational arithmetic.
    """
    room = 1 - Fraction(tail_scale) * Fraction(lam)
    if room <= 0:
        raise InputError(f"λ is {lam:g}, but it must be below 1/scale = {1 / tail_scale:g}.")
    price = (Fraction(kl) + Fraction(float(up(-math.log(delta), 4)))) / (Fraction(lam) * n)
    total = Fraction(risk) + price + Fraction(lam) * Fraction(variance) / (2 * room)
    if abs(total) > 10**300:
        raise InputError("The bound is too large to write down. Check λ and the tail's parameters.")
    return math.nextafter(float_up(total), math.inf)
