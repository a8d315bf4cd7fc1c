"""Outward rounding: the one place where a computed float becomes a safe one.

Errors are counted in *ulps*, here a relative error of 2⁻⁵². One of + − × ÷ √ costs half an ulp.
A library function (log, exp, pow, arctan and kin) is allowed `LIBM` ulps; the usual ones need one.
Errors add up under products, quotients and sums of one sign. A difference can magnify them without
limit, so its operands are rounded first: `up(up(a, 3) - down(b, 5))`.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
# A Python float where every argument is a scalar, and an array of float64 otherwise.
Reals: TypeAlias = Any

EPS = 2.0**-52
TINY = 2.0**-1074
LIBM = 4
# The error of `total`, relative to the sum of the magnitudes.
TOTAL_ULPS = 32


class Interval(NamedTuple):
    """Both ends of a two-sided bound. They hold together with probability at least 1 − δ."""

    lower: Reals
    upper: Reals


def up(x: Reals, ulps: float = 1) -> Reals:
    """Raise `x` above the exact value, if it carries at most `ulps` errors of relative size 2⁻⁵².

    As many subnormal steps are added, so a subnormal result is covered too. Zero and infinity are
    taken as exact and stay as they are: where a zero can come from underflow, add `TINY` first.

    >>> up(0.1) > 0.1 > down(0.1), up(0.0)
    (True, 0.0)
    """
    return _nudged(x, ulps, 1.0)


def down(x: Reals, ulps: float = 1) -> Reals:
    """Lower `x` below the exact value. The mirror image of `up`."""
    return _nudged(x, ulps, -1.0)


def _nudged(x: Reals, ulps: float, direction: float) -> Reals:
    # Two more ulps pay for the arithmetic here; the last factor pays for errors that compound.
    steps = direction * (ulps + 2) * (1 + 2 * ulps * EPS)
    if isinstance(x, float):
        return float(x) * (1 + steps * math.copysign(EPS, x)) + steps * TINY if x else 0.0
    x = np.asarray(x, dtype=np.float64)
    sign = np.sign(x)
    return plain(x * (1 + steps * EPS * sign) + steps * TINY * np.abs(sign))


def float_up(value: Fraction) -> float:
    """The least float that is at least `value`."""
    nearest = float(value)
    return nearest if Fraction(nearest) >= value else math.nextafter(nearest, math.inf)


def float_down(value: Fraction) -> float:
    """The greatest float that is at most `value`."""
    nearest = float(value)
    return nearest if Fraction(nearest) <= value else math.nextafter(nearest, -math.inf)


def ratio_up(numerator: int, denominator: int) -> float:
    """The least float that is at least the exact ratio."""
    return float_up(_ratio(numerator, denominator))


def ratio_down(numerator: int, denominator: int) -> float:
    """The greatest float that is at most the exact ratio."""
    return float_down(_ratio(numerator, denominator))


def share_of(delta: float, numerator: int, denominator: int) -> float:
    """δ·numerator/denominator rounded down, so that shares never sum to more than δ."""
    return float_down(Fraction(float(delta)) * _ratio(numerator, denominator))


def _ratio(numerator: int, denominator: int) -> Fraction:
    # A Fraction keeps NumPy integers as they are, and their products would wrap around.
    return Fraction(numerator.__index__(), denominator.__index__())


def total(values: Array) -> float:
    """The sum of all values, within `TOTAL_ULPS` of the sum of their magnitudes at any length.

    Blocks of 64 cost 63 half-ulps in whatever order NumPy adds them; `fsum` rounds only once more.
    """
    flat = values.ravel()
    blocks = np.add.reduceat(flat, np.arange(0, flat.size, 64))
    rough = float(blocks.sum())
    return math.fsum(blocks.tolist()) if math.isfinite(rough) else rough


def total_up(values: Array, ulps: int) -> float:
    """An upper bound on the sum of values of either sign, each within `ulps` of the exact one."""
    return float(up(total(values) + (TOTAL_ULPS + ulps + 1) * EPS * total(np.abs(values))))


def log_quotient(top: Reals, bottom: Reals, difference: Reals) -> Reals:
    """ln(top/bottom), given their difference, within `LIBM` + 2 ulps even where they are close.

    The argument of log1p is never negative, and there log1p does not magnify a relative error.
    """
    return np.copysign(np.log1p(np.abs(difference) / np.minimum(top, bottom)), difference)


def plain(x: Reals) -> Reals:
    """A Python float for a scalar; an array as it is."""
    return x if isinstance(x, np.ndarray) and x.ndim else float(x)


def as_upper(x: Reals) -> Reals:
    """Clip an upper bound on a risk to [0, 1]. A numerical failure (NaN) gives the vacuous 1."""
    return plain(np.maximum(np.fmin(x, 1.0), 0.0))


def as_lower(x: Reals) -> Reals:
    """Clip a lower bound on a risk to [0, 1]. A numerical failure (NaN) gives the vacuous 0."""
    return plain(np.minimum(np.fmax(x, 0.0), 1.0))


# Infinities and NaN are expected at the edges, and `as_upper` and `as_lower` make them safe.
quiet = np.errstate(all="ignore")


def posterior_mean_up(values: Array, weights: Array) -> Array:
    """The mean over the last axis of `values`, weighted by `weights` over their exact sum.

    A sum of m non-negative products has relative error below m roundings in whatever order it is
    added, and so has the sum of the weights. The margin covers both and the division.
    """
    if len(weights) == 1:
        return values[..., 0]
    return np.asarray(up(values @ weights / weights.sum(), len(weights) + 2))


def histogram_means_up(knot_values: Array, masses: NDArray[np.int64], total: int) -> Array:
    """For each row of `masses`, which adds up to `total`, the mean of each row of `knot_values`.

    Nothing is negative, so the margin is that of `posterior_mean_up`.
    """
    means = knot_values @ masses.astype(np.float64).T / total
    return np.asarray(up(means, masses.shape[1] + 2))
