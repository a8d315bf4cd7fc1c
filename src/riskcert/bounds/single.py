"""Bounds for one fixed hypothesis, and by a union bound for each hypothesis of a weighted list.

They pay no ξ(n), and they cover no mixtures. Each falls as δ grows, so ln(1/δ) is rounded up. It
stays a logarithm throughout, so that δ·prior cannot underflow.
"""

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked
from riskcert.bounds.binomial import binomial_lower, binomial_upper
from riskcert.bounds.inverse import kl_upper
from riskcert.bounds.moments import LOG_TWO, priced_budget, surprise_of
from riskcert.bounds.rounding import LIBM, Interval, Reals, quiet, up
from riskcert.errors import InputError


def clopper_pearson(*, errors: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Reals:
    """The largest p with P(Binomial(n, p) ≤ errors) ≥ δ: the exact bound for a 0-1 loss.

    Args:
        errors: How many of the examples were wrong.
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(clopper_pearson(errors=5, n=100, delta=0.05), 6)
        0.102253

    References:
        Clopper and Pearson (1934).
    """
    errors, n, delta = _counts(errors=errors, n=n, delta=delta)
    return binomial_upper(errors, n, surprise_of(delta))


def clopper_pearson_lower(*, errors: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Reals:
    """The smallest p with P(Binomial(n, p) ≥ errors) ≥ δ.

    Args:
        errors: How many of the examples were wrong.
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.

    Returns:
        The lower bound on the risk.

    Examples:
        >>> round(clopper_pearson_lower(errors=5, n=100, delta=0.05), 6)
        0.019906

    References:
        Clopper and Pearson (1934).
    """
    errors, n, delta = _counts(errors=errors, n=n, delta=delta)
    return binomial_lower(errors, n, surprise_of(delta))


def clopper_pearson_two_sided(*, errors: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Interval:
    """Both exact limits, at δ/2 each.

    Args:
        errors: How many of the examples were wrong.
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.

    Returns:
        `lower` and `upper`, which hold together.

    Examples:
        >>> [round(end, 6) for end in clopper_pearson_two_sided(errors=5, n=100, delta=0.05)]
        [0.016432, 0.112835]

    References:
        Clopper and Pearson (1934).
    """
    errors, n, delta = _counts(errors=errors, n=n, delta=delta)
    surprise = surprise_of(delta, LOG_TWO)
    return Interval(binomial_lower(errors, n, surprise), binomial_upper(errors, n, surprise))


def chernoff_kl(*, risk: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Reals:
    """The largest R with kl(risk‖R) ≤ ln(1/δ)/n, for any loss in [0, 1].

    Chernoff's bound on the lower tail of a mean is exp(−n·kl), and 0-1 losses are the worst case.

    Args:
        risk: The mean loss on the sample.
        n: The number of examples.
        delta: The chance, over the sample, that the bound fails.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(chernoff_kl(risk=0.05, n=100, delta=0.05), 6)
        0.121527

    References:
        Hoeffding (1963), Theorem 1.
    """
    return occam_kl(risk=risk, n=n, delta=delta, prior=1.0)


def occam(*, errors: ArrayLike, n: ArrayLike, delta: ArrayLike, prior: ArrayLike) -> Reals:
    """`clopper_pearson` at δ·prior. It holds for all hypotheses at once.

    Args:
        errors: How many of the examples were wrong.
        n: The number of examples.
        delta: The chance, over the sample, that any hypothesis's bound fails.
        prior: This hypothesis's own weight. The weights are fixed in advance and sum to at most 1.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(occam(errors=40, n=200, delta=0.05, prior=0.01), 6)
        0.306009

    References:
        Blumer et al. (1987) and Langford (2005).
    """
    errors, n, delta, prior = _counts(errors=errors, n=n, delta=delta, prior=prior)
    return binomial_upper(errors, n, surprise_of(delta, _price(prior)))


def occam_kl(*, risk: ArrayLike, n: ArrayLike, delta: ArrayLike, prior: ArrayLike) -> Reals:
    """`chernoff_kl` at δ·prior: `occam` for any loss in [0, 1].

    Args:
        risk: The mean loss on the sample.
        n: The number of examples.
        delta: The chance, over the sample, that any hypothesis's bound fails.
        prior: This hypothesis's own weight. The weights are fixed in advance and sum to at most 1.

    Returns:
        The upper bound on the risk.

    Examples:
        >>> round(occam_kl(risk=0.2, n=200, delta=0.05, prior=0.01), 6)
        0.323566

    References:
        Blumer et al. (1987) and Langford (2005).
    """
    risk, n, delta, prior = checked(risk=risk, n=n, delta=delta, prior=prior)
    return kl_upper(risk, priced_budget(0.0, n, delta, _price(prior)))


@quiet
def _price(prior: Reals) -> Reals:
    return up(-np.log(prior), LIBM)


def _counts(**arguments: ArrayLike) -> list[Reals]:
    errors, n, *others = checked(**arguments)
    if (beyond := errors > n).any():
        count, size = (int(x[beyond][0]) for x in np.broadcast_arrays(errors, n))
        raise InputError(f"errors must be at most n, but errors is {count} where n is {size}.")
    return [errors, n, *others]
