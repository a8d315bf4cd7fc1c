"""Split-kl (Wu and Seldin 2022) and recursive PAC-Bayes (Wu et al. 2024).

A loss with knots b₀ < … < b_J is b₀ + Σ (b_j − b_{j−1}) f_j, where f_j in [0, 1] is the share of
the j-th interval that it covers. The kl bound is applied to each f_j at its own share of δ.

The recursion writes R(Q) = [R(Q) − γ R(P)] + γ R(P), where P is the stage before and Q's prior.
For 0-1 losses ℓ and ℓ′ of draws from Q and P, the excess ℓ − γℓ′ has the knots −γ, 0, 1 − γ, 1, and
its f_j are 1[ℓ ≥ ℓ′], 1[ℓ = 1] and 1[ℓ > ℓ′]. The pair of draws has the posterior Q × P and the
prior P × P, so its KL is KL(Q‖P). No f_j involves γ, which may therefore be chosen afterwards.

The sums are done in exact rationals and rounded once.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from riskcert.bounds.rounding import float_up


def split_kl(knots: Sequence[Fraction], uppers: Sequence[float]) -> Fraction:
    """The bound on the loss, from a bound on the mean of each f_j."""
    widths = (high - low for low, high in pairwise(knots))
    return knots[0] + sum(w * Fraction(upper) for w, upper in zip(widths, uppers, strict=True))


def next_stage(previous: float, uppers: Sequence[float], gamma: float) -> float:
    """The bound on Q, from the bound on P and those on the three f_j of the excess loss.

    >>> next_stage(0.25, [0.875, 0.125, 0.0625], 0.5)
    0.15625
    """
    g = Fraction(gamma)
    excess = split_kl([-g, Fraction(0), 1 - g, Fraction(1)], uppers)
    return min(1.0, max(0.0, float_up(excess + g * Fraction(previous))))


def best_gamma(previous: float, uppers: Sequence[float]) -> float:
    """The bound is linear in γ, so one end of [0, 1] is best."""
    return min((0.0, 1.0), key=lambda gamma: next_stage(previous, uppers, gamma))
