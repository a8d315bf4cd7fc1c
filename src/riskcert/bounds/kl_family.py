"""The PAC-Bayes-kl bound and its relaxations. All lie on one event, so their minimum is free.

exp(n·kl(r(h)‖R(h))) is convex in each loss, so its mean is greatest for 0-1 losses, where it is
ξ(n). Markov, the change of measure and the joint convexity of kl give, for every posterior at once,

    kl(r‖R) ≤ B,        B = (KL + ln(ξ(n)/δ))/n

`moment="2sqrt(n)"` pays 2√n ≥ ξ(n) instead, and then the bounds hold for all n at once.

Rounding: B is rounded up and every bound widens with B. The relaxations are sums, products and
roots of positive numbers, so each is rounded up by its count of operations.
"""

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import Domain, checked
from riskcert.bounds.inverse import kl_lower, kl_upper
from riskcert.bounds.moments import Moment, log_moment, priced_budget
from riskcert.bounds.rounding import EPS, TINY, Interval, Reals, as_upper, quiet, up

_BELOW_TWO = Domain(TINY, 2 - EPS, "above 0 and below 2")


def pac_bayes_kl(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, moment: Moment = "xi"
) -> Reals:
    """The largest R with kl(risk‖R) ≤ B.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        moment: "xi" for one n fixed in advance, or "2sqrt(n)" for all n at once.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(pac_bayes_kl(risk=0.1, kl=5, n=1000, delta=0.05), 6)
        0.152001

    References:
        Langford and Seeger (2001), Seeger (2002) and Maurer (2004).
    """
    return kl_upper(*_risk_and_budget(moment, risk=risk, kl=kl, n=n, delta=delta))


def pac_bayes_kl_two_sided(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, moment: Moment = "xi"
) -> Interval:
    """Every R with kl(risk‖R) ≤ B. The lower end is free: the upper one equals `pac_bayes_kl`.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        moment: "xi" for one n fixed in advance, or "2sqrt(n)" for all n at once.

    Returns:
        `lower` and `upper`, which hold together.

    Examples:
        >>> [round(end, 6) for end in pac_bayes_kl_two_sided(risk=0.1, kl=5, n=1000, delta=0.05)]
        [0.06036, 0.152001]

    References:
        Langford and Seeger (2001), Seeger (2002) and Maurer (2004).
    """
    r, b = _risk_and_budget(moment, risk=risk, kl=kl, n=n, delta=delta)
    return Interval(kl_lower(r, b), kl_upper(r, b))


def mcallester(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, moment: Moment = "xi"
) -> Reals:
    """R ≤ risk + √(B/2), from Pinsker's kl(q‖p) ≥ 2(p − q)².

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        moment: "xi" for one n fixed in advance, or "2sqrt(n)" for all n at once.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(mcallester(risk=0.1, kl=5, n=1000, delta=0.05), 6)
        0.17646

    References:
        McAllester (2003), with the constant of Maurer (2004).
    """
    r, b = _risk_and_budget(moment, risk=risk, kl=kl, n=n, delta=delta)
    return as_upper(up(r + np.sqrt(b / 2)))


@quiet
def quadratic(
    *, risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike, moment: Moment = "xi"
) -> Reals:
    """R ≤ (√(risk + B/2) + √(B/2))², from kl(q‖p) ≥ (p − q)²/(2p) for p ≥ q.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        moment: "xi" for one n fixed in advance, or "2sqrt(n)" for all n at once.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(quadratic(risk=0.1, kl=5, n=1000, delta=0.05), 6)
        0.161443

    References:
        Rivasplata et al. (2019).
    """
    r, b = _risk_and_budget(moment, risk=risk, kl=kl, n=n, delta=delta)
    return as_upper(up(r + b + np.sqrt(b * (b + 2 * r)), 2))


@quiet
def thiemann(
    *,
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike,
    lam: ArrayLike,
    moment: Moment = "xi",
) -> Reals:
    """R ≤ (risk + B/λ)/(1 − λ/2). This λ may depend on the data; the best one gives `quadratic`.

    Args:
        risk: The mean loss on the sample, averaged over the posterior.
        kl: KL(posterior‖prior).
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.
        lam: λ, in (0, 2).
        moment: "xi" for one n fixed in advance, or "2sqrt(n)" for all n at once.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(thiemann(risk=0.1, kl=5, n=1000, delta=0.05, lam=0.5), 6)
        0.164512

    References:
        Thiemann et al. (2017).
    """
    r, b, lam = _risk_and_budget(moment, risk=risk, kl=kl, n=n, delta=delta, lam=lam)
    return as_upper(up((r + b / lam) / (1 - lam / 2), 2))


def _risk_and_budget(moment: Moment, **arguments: ArrayLike) -> list[Reals]:
    risk, kl, n, delta, *others = checked({"lam": _BELOW_TWO}, **arguments)
    return [risk, priced_budget(kl, n, delta, log_moment(n, moment)), *others]
