"""The bounds' formulas again, in Arb balls that enclose the exact value.

An inverse returns an exact point that is proved to lie on the safe side of the true root, and so
close to it that a float bound rounded outward is never refused.
"""

import functools
from collections.abc import Callable
from fractions import Fraction

from flint import arb, ctx, fmpz

PRECISION_BITS = 320

_BISECTIONS = 96
_LARGEST_SUMMED_XI = 10**8


def exact_top(ball: arb) -> Fraction:
    """The upper end of a finite ball, as a rational."""
    mantissa, exponent = (int(part) for part in ball.upper().man_exp())
    if abs(exponent) > 5000:  # far outside the floats, and too long to write out: round it up
        huge, tiny = Fraction(2**5000), Fraction(1, 2**4000)
        return (huge if mantissa > 0 else -huge) if exponent > 0 else tiny * (mantissa > 0)
    return mantissa * Fraction(2) ** exponent


def at_most_one(value: arb) -> arb:
    """The top of the ball, capped at 1. A failed computation gives the vacuous bound."""
    return value.upper() if value < 1 else arb(1)


def least_refuted(refuted: Callable[[arb], bool], low: arb) -> arb:
    """A point in (low, 1] that is proved too high for the risk, or 1, found by bisection."""
    high = arb(1)
    # Find the scale first, so that a tiny root keeps its relative precision.
    for shift in (512, 256, 128, 64, 32, 16, 8, 4, 2, 1):
        trial = (high / 2**shift).mid()
        if trial > low and refuted(trial):
            high = trial
    for _ in range(_BISECTIONS):
        middle = ((low + high) / 2).mid()
        if refuted(middle):
            high = middle
        else:
            low = middle
    return high


def binary_kl(q: arb, p: arb) -> arb:
    """kl(q‖p) for an exact q in [0, 1] and p in (0, 1)."""
    wrong = arb(0) if q == 0 else q * (q / p).log()
    right = arb(0) if q == 1 else (1 - q) * ((-q).log1p() - (-p).log1p())
    return wrong + right


def kl_upper(q: arb, c: arb) -> arb:
    """The largest p with kl(q‖p) ≤ c. It grows with both, so their tops are used."""
    if not (q < 1 and c.is_finite()):
        return arb(1)
    rate = q.upper() if q.upper() > 0 else arb(0)
    if c <= 0:
        return rate
    return least_refuted(lambda p: bool(binary_kl(rate, p) > c), rate)


def kl_lower(q: arb, c: arb) -> arb:
    """The least p with kl(q‖p) ≤ c, to an absolute 2^-96."""
    return (1 - kl_upper(1 - q, c)).lower()


@functools.lru_cache(maxsize=64)
def log_xi(n: int) -> arb:
    """ln ξ(n), or an upper bound within 10^-20 of it."""
    with ctx.workprec(PRECISION_BITS):
        if n > _LARGEST_SUMMED_XI:
            # ξ(n) = 1 + n! e^n / (2 n^n) − θ(n), and Ramanujan's θ(n) ≥ 1/3 + 4/(135 (n + 8/45)).
            size = arb(n)
            half_sum = ((size + 1).lgamma() + size - size * size.log()).exp() / 2
            return (half_sum + arb(2) / 3 - 4 / (135 * (size + arb(8) / 45))).log()
        total, term, negligible = arb(1), arb(1), arb(2) ** -110
        for j in range(n):
            term = term * (n - j) / n
            total += term
            if term < negligible:
                return (total + n * term).log()  # fewer than n terms remain, all smaller
        return total.log()


def kl_budget(kl: arb, n: int, delta: arb) -> arb:
    """(KL + ln(ξ(n)/δ)) / n."""
    return (kl + log_xi(n) - delta.log()) / n


def catoni(risk: arb, kl: arb, n: int, delta: arb, c: arb) -> arb:
    return at_most_one((-c * risk - (kl - delta.log()) / n).expm1() / (-c).expm1())


def hoeffding(risk: arb, kl: arb, n: int, delta: arb, lam: arb) -> arb:
    return at_most_one(risk + (kl - delta.log()) / (lam * n) + lam / 8)


def sampled_risk(mean: arb, draws: arb, delta: arb) -> arb:
    return kl_upper(mean, -delta.log() / draws)


def binomial_upper(errors: int, n: int, delta: arb) -> arb:
    """The Clopper-Pearson limit: the p at which P(Binomial(n, p) ≤ errors) falls to δ.

    The log of that tail is concave and falls with y = −ln(1 − p), so from its first step on,
    Newton's method approaches the root from above. Only points proved to be above it are kept.
    """
    if errors >= n or not delta > 0:
        return arb(1)
    return _binomial_upper(errors, n, delta.lower().man_exp())


@functools.lru_cache(maxsize=4096)  # slices and their candidates often share a count
def _binomial_upper(errors: int, n: int, delta: tuple[fmpz, fmpz]) -> arb:
    with ctx.workprec(PRECISION_BITS):
        proved, target, rate = arb(1), arb(delta).log(), arb(errors) / n
        spread = (2 * rate * (1 - rate) * abs(target) / n).sqrt()
        y = (spread - target / n) / (1 - rate) - (-rate).log1p()
        for _ in range(200):
            if not 0 < (point := (-(-y - y / 2**90).expm1()).mid()) < 1:
                break
            log_tail, slope = log_binomial_tail(errors, n, point)
            step = ((log_tail - target) / (slope * (1 - point))).mid()
            if log_tail <= target:
                proved = point
                if step < y / 2**80:
                    break
            y = (-(-point).log1p() - step).mid()
        return proved


def log_binomial_tail(errors: int, n: int, p: arb) -> tuple[arb, arb]:
    """ln P(Binomial(n, p) ≤ errors), and its derivative in p."""
    odds, negligible = (1 - p) / p, arb(2) ** -110
    total = term = arb(1)
    for k in range(errors, 0, -1):
        ratio = odds * k / (n - k + 1)
        term *= ratio
        total += term
        if term < negligible and ratio < 1:
            total += term * ratio / (1 - ratio)  # later ratios are smaller: a geometric cover
            break
    log_choose = arb(n + 1).lgamma() - arb(errors + 1).lgamma() - arb(n - errors + 1).lgamma()
    log_top_term = log_choose + errors * p.log() + (n - errors) * (-p).log1p()
    return log_top_term + total.log(), (errors - n) / ((1 - p) * total)
