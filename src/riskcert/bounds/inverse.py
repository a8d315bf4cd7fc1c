"""The two inverses of the binary divergence kl(q‖p) = q ln(q/p) + (1−q) ln((1−q)/(1−p)).

Both sides are one problem. Let `ahead` be the distance from q to the end of [0, 1] that p moves
towards, `behind` the distance to the other end, gap = |p − q| and room = ahead − gap. Then

    kl(q‖p) = ahead·log1p(gap/room) − behind·log1p(gap/behind)

Why the result is safe. kl is convex in p, so its tangent at *any* p on the right side of q lies
below it, and meets the level c at or beyond the root. The iteration only proposes a p. The answer
is one tangent step from there, taken with kl rounded down and the step rounded outward. A poor
proposal can therefore only loosen the bound.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import NOT_NEGATIVE, checked
from riskcert.bounds.rounding import EPS, LIBM, Reals, as_lower, as_upper, quiet

# Dividing a probability by this cannot overflow. It also exceeds every error from underflow.
_FLOOR = 1e-307
# The temporaries of one block stay in the processor's cache.
_BLOCK = 8192
# A term of kl takes five operations and a log1p; two sums join the terms; the rest is margin.
_TERM_ERROR = (LIBM + 6) * EPS
# The six operations that make the step, and the sum that applies it, with margin.
_STEP_ERROR = 6 * EPS


def kl_inverse_upper(q: ArrayLike, c: ArrayLike) -> Reals:
    """The largest p with kl(q‖p) ≤ c, rounded up.

    Args:
        q: A mean in [0, 1].
        c: The most divergence allowed.

    Returns:
        A p from q to 1.

    Examples:
        >>> round(kl_inverse_upper(0.1, 0.01), 6)
        0.147676

    References:
        The inversion that the PAC-Bayes-kl bound needs: Langford and Seeger (2001).
    """
    return kl_upper(*checked({"c": NOT_NEGATIVE}, q=q, c=c))


def kl_inverse_lower(q: ArrayLike, c: ArrayLike) -> Reals:
    """The smallest p with kl(q‖p) ≤ c, rounded down.

    Args:
        q: A mean in [0, 1].
        c: The most divergence allowed.

    Returns:
        A p from 0 to q.

    Examples:
        >>> round(kl_inverse_lower(0.1, 0.01), 6)
        0.062911

    References:
        The inversion that the PAC-Bayes-kl bound needs: Langford and Seeger (2001).
    """
    return kl_lower(*checked({"c": NOT_NEGATIVE}, q=q, c=c))


def kl_upper(q: Reals, c: Reals) -> Reals:
    """`kl_inverse_upper` of arguments that are already checked."""
    return as_upper(_in_blocks(_upper, q, c))


def kl_lower(q: Reals, c: Reals) -> Reals:
    """`kl_inverse_lower` of arguments that are already checked."""
    return as_lower(_in_blocks(_lower, q, c))


@quiet
def _in_blocks(invert: Callable[[Reals, Reals], Reals], q: Reals, c: Reals) -> Reals:
    # Python's own floats would raise where NumPy's divide by zero.
    q, c = (np.asarray(each, dtype=np.float64)[()] for each in (q, c))
    both = np.broadcast(q, c)
    if both.size <= _BLOCK:
        return np.where(c == 0, q, invert(q, c))
    q, c = (np.broadcast_to(x, both.shape).ravel() for x in (q, c))
    roots = np.empty(both.size)
    for start in range(0, both.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        roots[block] = _in_blocks(invert, q[block], c[block])
    return roots.reshape(both.shape)


def _upper(q: Reals, c: Reals) -> Reals:
    ahead, behind = 1 - q, np.maximum(q, _FLOOR)
    p = q - ahead * np.expm1(-_propose(ahead, behind, c))
    # At p = 1 the step is NaN, which stands for 1.
    p = np.minimum(np.maximum(p, behind * (1 + EPS)), 1.0)
    room = 1 - p
    return (p + _tangent_step(ahead, behind, p - q, room, p, c)) * (1 + 4 * EPS)


def _lower(q: Reals, c: Reals) -> Reals:
    behind = np.maximum(1 - q, _FLOOR)
    p = q * np.exp(-_propose(q, behind, c))
    p = np.minimum(np.maximum(p, _FLOOR), q * (1 - EPS))
    root = (p - _tangent_step(q, behind, q - p, p, 1 - p, c)) * (1 - 4 * EPS)
    return np.where(root > _FLOOR, root, 0.0)


def _propose(ahead: Reals, behind: Reals, c: Reals) -> Reals:
    """Nearly ln(ahead/room) at the root. In this variable kl is almost a straight line."""
    # Below this range the two terms of kl cancel to noise, and above it room underflows.
    level = np.minimum(np.maximum(c / ahead, 1e-28 * behind + 1e-300), 800.0)
    # The series of the root for small c, in a rational form that stays bounded for large c.
    spread = np.sqrt(2 * level / behind)
    t = level + behind * spread / (1 + (1 + behind) * spread / 6)
    t = np.fmax(t, level)
    target = level * ahead
    for _ in range(2):  # Halley's method: each pass triples the digits.
        gap = -ahead * np.expm1(-t)
        excess = (ahead * t - behind * np.log1p(gap / behind) - target) / gap
        t = t - excess * (behind + gap) / (1 - 0.5 * excess * (behind / gap) * (ahead - gap))
    return t


def _tangent_step(
    ahead: Reals, behind: Reals, gap: Reals, room: Reals, rest: Reals, c: Reals
) -> Reals:
    """How far outward from p the tangent meets c, rounded outward. `rest` is 1 − room."""
    gain = ahead * np.log1p(gap / room)
    # This term grows with `behind`, so the floor on `behind` errs on the safe side.
    cost = behind * np.log1p(gap / behind)
    shortfall = (c + cost + _FLOOR * 1e-10) * (1 + _TERM_ERROR) - gain * (1 - _TERM_ERROR)
    step = shortfall * (room * rest / gap)
    return step + np.abs(step) * _STEP_ERROR
