"""The constants that the kl bounds pay for, and the budgets made of them. All are rounded up.

A budget is (KL + ln(1/δ) + price)/n, where the price is the logarithm of a moment or of one over a
weight. No term is negative, so the errors just add: `LIBM` ulps and three operations.
"""

import math
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked
from riskcert.bounds.rounding import LIBM, Reals, plain, quiet, up
from riskcert.errors import InputError

Moment: TypeAlias = Literal["xi", "2sqrt(n)"]

LOG_TWO = up(math.log(2), LIBM)
# Beyond this n the closed form is within a relative 1e-11 of ξ(n).
_SUMMED_UP_TO = 1024


def xi(n: ArrayLike) -> Reals:
    """ξ(n) = Σₖ C(n,k) (k/n)ᵏ (1 − k/n)ⁿ⁻ᵏ, the greatest mean of exp(n·kl), rounded up.

    Args:
        n: The number of examples.

    Returns:
        ξ(n), which lies between √n and 2√n.

    Examples:
        >>> round(xi(2), 9)
        2.5

    References:
        Maurer (2004).
    """
    (sizes,) = checked(n=n)
    if sizes.ndim == 0:
        return _xi_summed(int(sizes)) if sizes <= _SUMMED_UP_TO else plain(_xi_closed(sizes))
    values, few = _xi_closed(sizes), sizes <= _SUMMED_UP_TO
    distinct, position = np.unique(sizes[few], return_inverse=True)
    values[few] = np.array([_xi_summed(int(size)) for size in distinct])[position]
    return values


def log_xi(n: ArrayLike) -> Reals:
    """ln ξ(n), rounded up."""
    return up(np.log(xi(n)), LIBM)


def log_moment(n: Reals, moment: str) -> Reals:
    """ln ξ(n) or ln 2√n, rounded up."""
    if moment == "xi":
        return log_xi(n)
    if moment == "2sqrt(n)":
        return up(np.log(4 * n) / 2, LIBM)
    raise InputError(f"moment must be 'xi' or '2sqrt(n)', but it is {moment!r}.")


@quiet
def priced_budget(kl: Reals, n: Reals, delta: Reals, price: Reals = 0.0) -> Reals:
    """(KL + ln(1/δ) + price)/n of checked arguments, rounded up. Without a price it is A."""
    return up((kl + (price - np.log(delta))) / n, LIBM + 2)


def surprise_of(delta: Reals, price: Reals = 0.0) -> Reals:
    """ln(1/δ) + price, rounded up."""
    return priced_budget(0.0, 1.0, delta, price)


@cache
def _xi_summed(n: int) -> float:
    # ξ(n) = 1 + Σⱼ Π_{i<j} (1 − i/n). All is positive, and a term passes under 3n half-ulps.
    terms = np.cumprod(np.arange(n, 0, -1) / n)
    return float(up(1 + terms.sum(), 2 * n))


def _xi_closed(n: Reals) -> Reals:
    # ξ(n) = 1 + n!·eⁿ/(2nⁿ) − θ(n). Stirling's series cut after 1/(12n) is too high, and
    # Ramanujan's θ(n) is at least 1/3 + 4/(135(n + 8/45)), proved by Flajolet et al. in 1995.
    stirling = np.sqrt(np.pi / 2 * n) * np.exp(1 / (12 * n))
    return up(stirling + (2 / 3 - 4 / (135 * (n + 8 / 45))), LIBM + 4)
