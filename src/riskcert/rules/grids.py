"""The default bets and grids, as functions of n, δ and the KL that the prior makes typical.

Any choice made from those alone is valid, so nothing here needs safe rounding. The verifier makes
them again to see that a certificate's bets were not tuned on its data. So they are part of the
file format, and a different ladder needs a new bound.
"""

import functools
import math

from riskcert.certificate.grids import Tier

Ladder = tuple[list[float], list[int]]
"""Values of Catoni's C or Hoeffding's λ, and a whole-number weight for each."""

# The first C suits a variance near 1/4, the most common and most costly case, and gets most of
# the weight. Each later one suits a variance about a third of the one before.
_FIRST_C = 1.25
_C_RATIO = 1.8
_LARGEST_C = 3.5
_ABOVE_CHERNOFF = 1.08
_TIER_RATIO = 1.35
_ALL_IN_C = 6.0
_LARGEST_SIZE = 16.0
_SIZE_RATIO = 1.1
_OUT_OF_BAG_RATIO = 2.0
_OUT_OF_BAG_LARGEST = 2.5
_MOST_CORNERS = 128

ANYTIME: Ladder = ([2.0**power for power in range(-11, 3)], [1] * 14)
"""Bets for every n up to about 10^8. A saved monitor resumes on these."""


def falling_weights(count: int) -> list[int]:
    return [10**6 // rung**2 for rung in range(1, count + 1)]


def bet_of(c: float) -> float:
    """The bet that equals Catoni's bound at `c` on a 0-1 loss."""
    return -math.expm1(-c)


def variance_ladder(n: int, delta: float, kl: float, *, paired: bool = False) -> Ladder:
    """Points that cover every variance. Two models may disagree on any share of the rows, so for
    `paired` differences no variance is favoured."""
    points = [min(_FIRST_C * math.sqrt(8 * (kl - math.log(delta)) / max(n, 1)), _LARGEST_C)]
    while points[-1] < _LARGEST_C:
        points.append(points[-1] * _C_RATIO)
    return points, [1] * len(points) if paired else falling_weights(len(points))


def tail_ladder(n: int, delta: float, variance: float, tail_scale: float) -> Ladder:
    """The usual ladder suits a standard deviation of 1/2. The best λ shrinks with the scale."""
    rungs, weights = variance_ladder(n, delta, 0.0)
    return [1 / (2 * math.sqrt(variance) / c + tail_scale * (1 + 1e-9)) for c in rungs], weights


def posterior_bets(n: int) -> tuple[float, ...]:
    """Bets of equal weight for every risk and KL, so close together that none is missed by much.

    They use only operations that every platform rounds alike, since a proof does not list them.
    """
    sizes = [_LARGEST_SIZE]
    while sizes[-1] * sizes[-1] * max(n, 1) > 16:
        sizes.append(sizes[-1] / _SIZE_RATIO)
    return tuple(size / math.sqrt(1 + size * size) for size in sizes)


def out_of_bag_bets(n: int, delta: float) -> tuple[float, ...]:
    """Bets for every variance: the first suits a rate of ½, and the last a rate of 0."""
    ladder = [math.sqrt(-12 * math.log(delta) / max(n, 1))]
    while ladder[-1] < _OUT_OF_BAG_LARGEST:
        ladder.append(ladder[-1] * _OUT_OF_BAG_RATIO)
    return tuple(bet_of(min(c, _OUT_OF_BAG_RATIO * _OUT_OF_BAG_LARGEST)) for c in ladder)


@functools.lru_cache(maxsize=256)
def tiered_bets(n: int, delta: float, kl: float) -> tuple[tuple[float, ...], tuple[Tier, ...]]:
    """Each tier starts at about the bet with which Chernoff's bound would refute its risks.

    That keeps the bound close to Chernoff's on the worst losses; its larger bets gain on others.
    """
    import numpy as np

    logits = np.arange(-32, 6, 0.02)
    rates, budget = 1 / (1 + np.exp(-logits)), (kl - math.log(delta)) / max(n, 1)
    # Chernoff's C raises a rate's logit until its kl from the rate reaches the budget. That kl is
    # convex in C, so Newton's method falls to it from any start above.
    chernoff = np.minimum((budget - np.log(rates)) / (1 - rates), 200.0)
    for _ in range(60):
        grown = np.expm1(chernoff) * rates
        excess = np.log1p(grown) - rates * chernoff - budget
        step = np.maximum(excess, 0) * (1 + grown) / (grown * (1 - rates))
        chernoff -= step
        if (step <= 1e-10 * chernoff).all():
            break
    risks = 1 / (1 + np.exp(-logits - chernoff))
    chernoff = np.clip(_ABOVE_CHERNOFF * chernoff, 1e-9, _ALL_IN_C)
    rungs = np.rint(np.log(chernoff / chernoff.min()) / math.log(_TIER_RATIO)).astype(int)
    bets = -np.expm1(-chernoff.min() * _TIER_RATIO ** np.arange(rungs.max() + 1))
    ends = np.flatnonzero(np.diff(rungs))
    tiers = [Tier(float(f"{risks[end]:.4g}"), int(rungs[end])) for end in ends]
    return tuple(bets.tolist()), (*tiers, Tier(1.0, int(rungs[-1])))


def scan_corners(rows: int, rate: float, caution: float) -> list[tuple[int, int]]:
    """Pairs of the most wrong rows and the fewest right ones with which a threshold passes.

    The root of the right rows that come before the (k + 1)th wrong one has nearly the same spread
    for every k, so each corner is about as hard to pass by luck. More `caution` passes fewer
    thresholds and never another, so every value that δ allows is part of one event. Only +, ×, ÷
    and √ are used, which round alike on every machine.
    """
    steps = range(_MOST_CORNERS + 1)
    counts = sorted({max(j, int(rows * rate * j * j / _MOST_CORNERS**2)) for j in steps})
    roots = ((wrong, math.sqrt(wrong + 1) + caution) for wrong in counts)
    needs = ((wrong, (1 - rate) / rate * root * root) for wrong, root in roots)
    return [(wrong, math.ceil(right)) for wrong, right in needs if right <= rows - wrong]
