"""Gaffke's test of "no better" on paired losses, from the sums of six powers of their differences.

For differences dᵢ in [−1, 1] and exponential Eᵢ, the test's p-value is the chance that
X = E₀ + Σ dᵢEᵢ is positive. Let Pₖ = Σ dᵢᵏ, take any tilt s in (0, 1), and let M = Π 1/(1 − s·dᵢ).

**The moment.** The remainder of the series of −ln(1 − x), over x⁶, grows with x. So

    ln M ≤ Σ Pₖsᵏ/k + P₆s⁷/(7(1 − s))

With Y = X − E₀, the p-value is the mean of min(1, exp Y), which is at most M.

**The density.** It is also at most M/(s(1 − s)) times the greatest density of X under the tilt,
where X is Σ bᵢEᵢ with bᵢ = dᵢ/(1 − s·dᵢ). None is larger in size than b₀ = 1/(1 − s). The logarithm
is concave, so the characteristic function is at most (1 + t²b₀²)^(−ν) in size, where
ν = Σ bᵢ²/(2b₀²). Watson's Γ(ν)/Γ(ν − ½) ≥ √(ν − ¾) bounds its integral, and the density is at most
1/√(2πW) for any positive W ≤ Σ bᵢ² − 3b₀²/2. The series of 1/(1 − x)² gives

    W = P₂ + 2sP₃ + 3s²P₄ + 4s³P₅ − 1/(2(1 − s)²)

This only bounds the same p-value from above, so it is no second event.
"""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval

from riskcert.bounds.dirichlet import last_odds
from riskcert.bounds.rounding import EPS, LIBM, Array, Reals, quiet, up

_ORDERS = np.arange(1, 7)[:, None]
# A saddle point's estimate of such a tail is rarely a tenth too high.
_ESTIMATE_ERROR = 0.25


@quiet
def log_tail_up(least: Array, most: Array) -> tuple[Array, Array]:
    """At least ln of each p-value, and the tilt that shows it. Row k − 1 brackets Pₖ."""
    s = _saddle(most, 1 + most[5])
    moment = _sum_up(np.vstack([most * s**_ORDERS / _ORDERS, most[5] * s**7 / (7 * (1 - s))]))
    spread = -_sum_up(np.vstack([-_spread_terms(least, s), 0.5 / (1 - s) ** 2]))
    factor = up(1 / (s * (1 - s) * np.sqrt(math.tau * spread)), 4)
    return up(moment + np.where(factor < 1, up(np.log(factor), LIBM), 0.0)), s


@quiet
def log_tail_floor(least: Array, most: Array) -> Reals:
    """An estimate from below, to pass over pairs that no test can settle. It proves nothing."""
    sums = np.vstack([least[:5], least[5] / 2])  # the remainder is at least x⁶/12
    s = _saddle(sums, np.ones(sums.shape[1]))
    beyond = (1 + most[5] * s**4 * (5 - 4 * s)) / (1 - s) ** 2
    spread = _spread_terms(most, s).sum(axis=0) + beyond + 1 / s**2
    moment = (sums * s**_ORDERS / _ORDERS).sum(axis=0)
    return moment - np.log(s * (1 - s) * np.sqrt(math.tau * spread)) - _ESTIMATE_ERROR


def _saddle(sums: Array, pole: Array) -> Reals:
    """Where ln(M/(s(1 − s))) is about least. `pole` − 1 weighs the powers beyond the sixth."""

    def falls(odds: Array) -> Reals:
        s = odds / (1 + odds)
        slope = polyval(s, sums, tensor=False) + (1 + (pole - 1) * (s * s * s) ** 2) * (1 + odds)
        return slope * s < 1

    odds = last_odds(falls, len(pole)).clip(max=1e12)
    return odds / (1 + odds)


def _spread_terms(sums: Array, s: Array) -> Reals:
    return sums[1:5] * _ORDERS[:4] * s ** (_ORDERS[:4] - 1)


def _sum_up(terms: Array) -> Reals:
    """Each term has one power and a few roundings."""
    return terms.sum(axis=0) + (LIBM + 16) * EPS * np.abs(terms).sum(axis=0)
