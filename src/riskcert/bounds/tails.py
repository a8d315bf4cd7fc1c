"""Unbounded losses whose lower tail is declared.

If ln E exp(λ (R(h) − loss)) ≤ φ(λ) for every model h that the prior supports, Markov and the change
of measure give R ≤ r + (KL + ln(1/δ))/(λn) + φ(λ)/λ at any λ fixed in advance. Here
φ(λ) = λ²v / (2(1 − cλ)): sub-gamma tails, and at c = 0 sub-Gaussian ones with variance proxy v or
a non-negative loss with second moment v. Such parameters cannot be estimated from the sample.
"""

import math
from fractions import Fraction

from riskcert.bounds.rounding import float_up, up
from riskcert.errors import InputError


def declared_tail(
    *, risk: float, kl: float, n: int, delta: float, lam: float, variance: float, tail_scale: float
) -> float:
    """Only the logarithm is rounded, upward; the rest is exact rational arithmetic."""
    room = 1 - Fraction(tail_scale) * Fraction(lam)
    if room <= 0:
        raise InputError(f"λ is {lam:g}, but it must be below 1/scale = {1 / tail_scale:g}.")
    price = (Fraction(kl) + Fraction(float(up(-math.log(delta), 4)))) / (Fraction(lam) * n)
    total = Fraction(risk) + price + Fraction(lam) * Fraction(variance) / (2 * room)
    if abs(total) > 10**300:
        raise InputError("The bound is too large to write down. Check λ and the tail's parameters.")
    return math.nextafter(float_up(total), math.inf)
