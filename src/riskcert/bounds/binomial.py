"""Inverts the binomial tail with a proof: the Clopper-Pearson limits.

SciPy only proposes a limit. A limit is accepted when an upper bound on its tail, computed here with
every rounding error counted, is at most δ. Newton's method corrects a proposal that fails or is
loose, and the Chernoff bound stands until one passes.

The unknown is the expected count x = n·p, held as an exact float, so p is rounded once, at the end.
The lower limit is the upper limit of the other outcome, but it is solved in its own x, so that a
tiny limit keeps its digits.
"""

import math

import numpy as np

from riskcert.bounds.inverse import kl_lower, kl_upper
from riskcert.bounds.rounding import (
    EPS,
    LIBM,
    Array,
    Reals,
    as_lower,
    as_upper,
    down,
    log_quotient,
    quiet,
    up,
)

_MOST_STEPS = 40
# Each proposal is moved outward by this share, so that it usually passes at once.
_NUDGE = 1e-12
# A tail with more terms is bounded in strides, which costs about 1e-9 of the limit at worst.
_MOST_TERMS = 2**18
_CELLS_PER_BLOCK = 2**15
# ln(j!) − ln(√(2πj)·(j/e)ʲ) for the j where Stirling's series is too coarse.
_STIRLING_ERRORS = np.array(
    [math.nan]
    + [math.log(math.factorial(j) / j**j / math.sqrt(math.tau * j)) + j for j in range(1, 16)]
)


@quiet
def binomial_upper(errors: Reals, n: Reals, surprise: Reals) -> Reals:
    """The largest p with P(Bin(n, p) ≤ errors) ≥ exp(−surprise), rounded up."""
    chernoff = kl_upper(np.minimum(up(errors / n), 1.0), up(surprise / n))
    return as_upper(_limits(errors, n, surprise, chernoff, outward=1))


@quiet
def binomial_lower(errors: Reals, n: Reals, surprise: Reals) -> Reals:
    """The smallest p with P(Bin(n, p) ≥ errors) ≥ exp(−surprise), rounded down."""
    chernoff = kl_lower(down(errors / n), up(surprise / n))
    return as_lower(_limits(errors, n, surprise, chernoff, outward=-1))


def _limits(errors: Reals, n: Reals, surprise: Reals, chernoff: Reals, outward: int) -> Array:
    limits = np.array(chernoff)
    # With no errors, or nothing but errors, the Chernoff bound is exact.
    inner = np.broadcast_to((errors > 0) & (errors < n) & (surprise < np.inf), limits.shape)
    problems = np.array(
        [np.broadcast_to(x, limits.shape)[inner] for x in (errors, n, surprise, limits)]
    )
    # Candidates often share a count, so each distinct problem is solved once.
    problems = problems[:, order := np.lexsort(problems[:3])]
    fresh = np.ones(order.size, dtype=bool)
    fresh[1:] = (problems[:, 1:] != problems[:, :-1]).any(axis=0)
    solved = np.empty(order.size)
    if order.size:
        k, size, level, start = problems[:, fresh]
        solved[order] = _refined(k, size, level, start, outward)[np.cumsum(fresh) - 1]
    limits[inner] = solved
    return limits


def _refined(errors: Array, n: Array, surprise: Array, chernoff: Array, outward: int) -> Array:
    """The tightest limits that pass, starting from the valid ones in `chernoff`."""
    best = chernoff.copy()
    rounded, tighter = (up, np.minimum) if outward > 0 else (down, np.maximum)
    proposal = _proposal(errors, n, np.exp(-surprise), outward)
    usable = (outward * (chernoff - proposal) > 0) & (proposal > 0) & (proposal < 1)
    x = n * np.where(usable, proposal, chernoff)
    places: Reals = np.arange(best.size)
    for _ in range(_MOST_STEPS):
        nudge = _NUDGE * np.minimum(x, n - x) + 2 * EPS * x
        x = np.minimum(x + outward * nudge, n * (1 - EPS))
        k, mean, room = (errors, x, n - x) if outward > 0 else (n - errors, n - x, x)
        log_tail, series = log_binomial_tail_up(k, n, mean, room, outward * (x - errors))
        passed = log_tail <= -surprise
        best[places[passed]] = tighter(best[places], rounded(x / n))[passed]
        # The log tail is concave in ln(room), with slope (n − k)/series.
        shrink = (log_tail + surprise + 1e-14) * series / (n - k)
        moved = x - room * np.expm1(-shrink) if outward > 0 else x * np.exp(-shrink)
        moved = tighter(moved, n * chernoff)
        going = np.where(passed, outward * (x - moved) > 10 * nudge, outward * (moved - x) >= 0)
        going &= passed | (x < n * (1 - EPS)) | (outward < 0)
        if not going.any():
            break
        places, errors, n, surprise, chernoff, x = (
            values[going] for values in (places, errors, n, surprise, chernoff, moved)
        )
    return best


def _proposal(errors: Array, n: Array, delta: Array, outward: int) -> Reals:
    from scipy.special import betainccinv, betaincinv

    if outward > 0:
        return betainccinv(errors + 1, n - errors, delta)
    return betaincinv(errors, n - errors + 1, delta)


def log_binomial_tail_up(
    k: Array, n: Array, mean: Array, room: Array, gap: Array
) -> tuple[Array, Array]:
    """An upper bound on ln P(X ≤ k), and on P(X ≤ k)/P(X = k), for 0 < k < n and a binomial X.

    `mean` is E X, `room` is n − mean and `gap` is mean − k, each within half an ulp. With m = n − k
    and s the error of Stirling's formula, nothing of size n·ln n is left to cancel in

        ln P(X = k) = k·ln(mean/k) − m·ln(m/room) + ½ ln(n/(2πkm)) + s(n) − s(k) − s(m)
    """
    m = n - k
    gain, cost = k * log_quotient(mean, k, gap), m * log_quotient(m, room, gap)
    errors = _stirling_error(np.array([n, k, m]))
    scale = 0.5 * np.log(n / (math.tau * k * m)) + (errors[0] - errors[1] - errors[2])
    series = _series_up(k, m, up(room / mean, 4), gap)
    log_series = np.log(series)
    # `scale` is made of numbers below 20, so its error is under 400 ulps of 1.
    slack = EPS * ((LIBM + 6) * (np.abs(gain) + np.abs(cost) + log_series) + 512)
    return gain - cost + scale + log_series + slack, series


def _stirling_error(j: Array) -> Reals:
    w = 1 / (j * j)
    # The series alternates, and from j = 16 the first term left out is below one ulp of 1.
    series = (1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / j
    return np.where(j < 16, _STIRLING_ERRORS[np.minimum(j, 15).astype(np.intp)], series)


def _series_up(k: Array, m: Array, odds: Array, gap: Array) -> Array:
    """An upper bound on Σⱼ P(X = k − j)/P(X = k)."""
    # Terms beyond eight standard deviations from the peak hardly count.
    wanted = np.minimum(k + 1, 8 * np.sqrt(k * m / (k + m)) + 30 + 2 * np.fmax(-gap, 0))
    # A problem's width depends on that problem alone, so its answer is the same in any batch.
    widths = np.minimum(2 ** np.ceil(np.log2(wanted)), _MOST_TERMS)
    strides = np.ceil(wanted / widths)
    sums = np.empty(k.size)
    for width in set(widths.astype(int).tolist()):
        rows = np.flatnonzero(widths == width)
        height = max(1, _CELLS_PER_BLOCK // width)
        for start in range(0, rows.size, height):
            block = rows[start : start + height, None]
            sums[block[:, 0]] = _block_up(k[block], m[block], odds[block], strides[block], width)
    return sums


def _block_up(k: Array, m: Array, odds: Array, stride: Array, width: int) -> Reals:
    """Sums `width` strides of terms for each row, and bounds the rest by a geometric series.

    Term j + 1 is term j times odds·(k − j)/(m + 1 + j). That ratio falls with j, so an earlier one
    may stand in for a later one. `odds` is high enough to make each computed ratio an upper bound.
    """
    j = np.arange(width + 1.0) * stride
    ratios = np.maximum(k - j, 0) / (m + 1 + j) * odds
    leaps, skipped = ratios[:, :-1], 0.0
    if strided := stride.max() > 1:
        leaps = np.where(stride > 1, leaps**stride, leaps)
    terms = np.cumprod(leaps, axis=1)
    if strided:
        # The terms inside a stride are at most the larger of the bounds at its two ends.
        starts = np.concatenate([np.ones_like(k), terms[:, :-1]], axis=1)
        skipped = (stride[:, 0] - 1) * np.maximum(starts, terms).sum(axis=1)
    last = ratios[:, -1]
    rest = np.where(last < 1, terms[:, -1] * last / (1 - last), np.inf)
    # A term passes at most `width` powers, products and sums, all of positive numbers.
    return up(1 + terms.sum(axis=1) + skipped + rest, (LIBM + 1) * width + 4)
