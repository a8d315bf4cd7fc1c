"""The default bets and grids again, so that a proof's cannot have been tuned on the data.

They are part of the file format: a different ladder needs a new bound. Any choice made from n and δ
alone is valid, so floats will do.
"""

import functools
import math
from itertools import pairwise

from riskcert.certificate.grids import Tier

Rungs = list[tuple[float, float]]
"""Values of Catoni's C or Hoeffding's λ, each with its part of the whole weight."""

ANYTIME_RUNGS: Rungs = [(2.0 ** (step - 11), 1 / 14) for step in range(14)]


def as_bet(c: float) -> float:
    return -math.expm1(-c)


def _climb(start: float, ratio: float, end: float) -> list[float]:
    """From `start` to the first point that reaches `end`."""
    points = [start]
    while points[-1] < end:
        points.append(ratio * points[-1])
    return points


def rungs(n: int, delta: float, kl: float, *, even: bool = False) -> Rungs:
    first = 1.25 * math.sqrt(8 * (kl - math.log(delta)) / max(n, 1))
    points = _climb(min(first, 3.5), 1.8, 3.5)
    stakes = [1 if even else 10**6 // (place + 1) ** 2 for place in range(len(points))]
    return [(point, stake / sum(stakes)) for point, stake in zip(points, stakes, strict=True)]


def tail_rungs(n: int, delta: float, variance: float, tail_scale: float) -> Rungs:
    spread = 2 * math.sqrt(variance)
    return [(c / (spread + c * tail_scale), weight) for c, weight in rungs(n, delta, 0.0)]


def bets_on_a_posterior(n: int) -> list[float]:
    """A proof does not list these, so they must round just as the issuer's do."""
    bets, size = [], 16.0
    while True:
        bets.append(size / math.sqrt(1 + size * size))
        if size * size * max(n, 1) <= 16:
            return bets
        size /= 1.1


def bets_out_of_bag(n: int, delta: float) -> list[float]:
    first = math.sqrt(-12 * math.log(delta) / max(n, 1))
    return [as_bet(min(c, 5.0)) for c in _climb(first, 2.0, 2.5)]


@functools.lru_cache(maxsize=256)
def bets_in_tiers(n: int, delta: float, kl: float) -> tuple[list[float], list[Tier]]:
    """A tier ends where Chernoff's bet, on a scale of ratio 1.35, rounds to another step."""
    budget = (kl - math.log(delta)) / max(n, 1)
    logits = [step / 50 - 32 for step in range(1900)]
    tilts = [_chernoff_tilt(_logistic(logit), budget) for logit in logits]
    sizes = [min(max(1.08 * tilt, 1e-9), 6.0) for tilt in tilts]
    least = min(sizes)
    steps = [round(math.log(size / least, 1.35)) for size in sizes]
    tiers = [
        Tier(_logistic(logits[at] + tilts[at]), step)
        for at, (step, following) in enumerate(pairwise(steps))
        if step != following
    ]
    bets = [as_bet(least * 1.35**step) for step in range(max(steps) + 1)]
    return bets, [*tiers, Tier(1.0, steps[-1])]


def _logistic(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


def _chernoff_tilt(rate: float, budget: float) -> float:
    """The rise in the rate's logit, up to 200, at which its kl is `budget`: Newton, from above."""
    tilt = min((budget - math.log(rate)) / (1 - rate), 200.0)
    for _ in range(60):
        grown = rate * math.expm1(tilt)
        slope = grown * (1 - rate) / (1 + grown)
        step = (math.log1p(grown) - rate * tilt - budget) / slope
        if step <= 1e-10 * tilt:
            break
        tilt -= step
    return tilt


def corners(rows: int, rate: float, caution: float) -> list[tuple[int, int]]:
    """The most wrong and fewest right rows with which a threshold passes, rounded as on issue."""
    found = {}
    for step in range(129):
        wrong = max(step, int(rows * rate * step * step / 128**2))
        root = math.sqrt(wrong + 1) + caution
        if (right := (1 - rate) / rate * root * root) <= rows - wrong:
            found[wrong] = math.ceil(right)
    return sorted(found.items())


def judge_weight(labels: int) -> float:
    return round(0.6 * math.sqrt(min(labels, 300) / 300), 2)


def tasks_go_apart(tasks: int, smallest: int) -> bool:
    return 0 < smallest <= 6 * tasks - 6
