"""The upper quantile of a mean with random weights, from the safe side.

Take n values in [0, 1] and one more that is 1, and weigh them uniformly on the simplex. With
cⱼ = valueⱼ − u, that mean exceeds u exactly when X = Σ cⱼ·Gamma(countⱼ) is positive. X has the
moment generating function M(z) = Π (1 − z·cⱼ)^(−countⱼ). Two things bound P(X > 0) from above.

**A product.** The extra 1 contributes (1 − u)·E for an exponential E, and P(E > x) ≤ exp(−x). So
the tail is at most Π ((1 − u)/(1 − valueⱼ))^countⱼ, with equality if no value is above u.

**A trapezoid sum.** For any tilt s in (0, 1/(1 − u)) and step h, with T = 2π/h, Poisson summation
over all whole k and m gives

    (h/2π) Σₖ M(s + ikh)/(s + ikh) = Σₘ exp(smT)·P(X > mT) ≥ P(X > 0)

So a poor s or h only loosens it. With bⱼ = cⱼ/(1 − s·cⱼ), ln(1 + t²bⱼ²) is convex in ln t, so the
terms beyond t add at most |M(s + it)|/(π Σ countⱼ·t²bⱼ²/(1 + t²bⱼ²)).

The search for u, s and h needs no care. A point is accepted only when `_trapezoid_up`, which counts
every rounding error, passes it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskcert.bounds.rounding import EPS, LIBM, Array, Reals, as_upper, quiet, up

_MOST_TERMS = 2**15
_MOST_STEPS = 24
_CELLS_PER_BLOCK = 2**16
# The error allowed in a quantile, and the most that is allowed in a log tail however steep it is.
_POINT_TOLERANCE = 2e-8
_TAIL_TOLERANCE = 1e-5


class Trapezoid(NamedTuple):
    """For each row, the sum that proves the tail at `point` small. No terms means no such sum."""

    point: Array
    tilt: Array
    step: Array
    terms: Array


class _Sample(NamedTuple):
    """Rows of values and their whole counts, with the extra 1 in the last column."""

    values: Array
    counts: Array

    def rows(self, chosen: Reals) -> "_Sample":
        return _Sample(self.values[chosen], self.counts[chosen])

    def sum(self, each: Array) -> Reals:
        return np.einsum("hj,hj->h", self.counts, each)

    @property
    def n(self) -> Reals:
        return self.counts.sum(axis=1) - 1


@quiet
def quantile_up(values: Array, counts: Array, surprise: Array) -> Trapezoid:
    """For each row, a point that the mean exceeds with probability at most exp(−surprise)."""
    found = np.zeros((4, len(values)))
    found[0] = _product_quantile(values, counts, surprise)
    ones = np.ones((len(values), 1))
    sample = _Sample(np.hstack([values, ones]), np.hstack([counts, ones]))
    hard = np.flatnonzero(~_product_is_tight(values, counts, found[0]) & (surprise < np.inf))
    height = max(1, _CELLS_PER_BLOCK // (8 * values.shape[1]))
    for start in range(0, hard.size, height):
        rows = hard[start : start + height]
        found[:, rows] = _refined(sample.rows(rows), surprise[rows], found[:, rows])
    return Trapezoid(*found)


def _product_quantile(values: Array, counts: Array, surprise: Array) -> Reals:
    shortfall = -(counts * np.log1p(-np.where(counts > 0, values, 0.0))).sum(axis=1)
    ulps = LIBM + 1 + np.count_nonzero(counts, axis=1)
    # The terms of x have one sign, and 1 − exp(−x) does not magnify a relative error in x.
    return as_upper(up(-np.expm1(-(surprise + shortfall) / counts.sum(axis=1)), ulps + LIBM + 1))


def _product_is_tight(values: Array, counts: Array, point: Array) -> Reals:
    """Whether the rest of X, tilted as the product tilts it, is all but never positive."""
    b = np.where(counts > 0, (values - point[:, None]) / (1 - values), 0.0)
    mean, variance, top = (counts * b).sum(axis=1), (counts * b * b).sum(axis=1), b.max(axis=1)
    return (top <= 0) | (-mean > np.sqrt(40 * variance) + 20 * top)


def _refined(sample: _Sample, surprise: Array, best: Array) -> Array:
    """Newton's method on the log tail, which is concave. `best` holds points that already pass."""

    def too_likely(odds: Array) -> Reals:  # the estimate is poor outside the tail
        u = _point_of(sample, odds)
        return _saddle_estimate(sample, u, _tilt(odds, u))[0] > -np.maximum(surprise, 1.0)

    odds = last_odds(too_likely, len(surprise))
    u = np.clip(_point_of(sample, odds), 0.0, np.minimum(best[0], 1 - EPS / 2))
    places: Reals = np.arange(len(surprise))
    slope = sample.n * _tilt(odds, u)  # of the log tail
    for attempt in range(_MOST_STEPS):
        tilt = _tilt(odds if attempt < 3 else _odds_at(sample, u), u)
        tolerance = np.clip(_POINT_TOLERANCE * slope, 1e-11, _TAIL_TOLERANCE)
        log_tail, density, step, terms = _tail_at(sample, u, tilt, tolerance)
        slack, slope = -surprise - log_tail, sample.n * density
        better = (slack >= 0) & (u < best[0, places])
        best[:, places[better]] = np.array([u, tilt, step, terms])[:, better]
        # Late attempts aim further inside, so that one passes even where the sum is rough.
        aim = 2 * tolerance * 8.0 ** max(0, attempt - _MOST_STEPS + 8)
        moved = u - (1 - u) * np.expm1((slack - aim) / (slope * (1 - u)))
        moved = np.where(slack >= 0, np.maximum(moved, u / 2), np.fmax(moved, np.nextafter(u, 1)))
        going = np.where(slack >= 0, (slack > 2 * aim) & (moved < u), u < best[0, places])
        going &= moved < 1
        if not going.any():
            break
        sample = sample.rows(going)
        places, surprise, odds, slope, u = (
            each[going] for each in (places, surprise, odds, slope, moved)
        )
    return best


def _point_of(sample: _Sample, odds: Array) -> Reals:
    """The u at which M(s)/s has its saddle at s/(1 − s(1 − u)) = `odds`. It grows with them."""
    reach = odds[:, None] * (1 - sample.values)
    shrunk = 1 / (1 + reach)
    return 1 - (1 + sample.sum(reach * shrunk)) / (odds * sample.sum(shrunk))


def _odds_at(sample: _Sample, u: Array) -> Reals:
    return last_odds(lambda odds: _point_of(sample, odds) < u, len(u))


def _tilt(odds: Array, u: Array) -> Reals:
    return odds / (1 + odds * (1 - u))


def last_odds(holds: Callable[[Array], Reals], size: int) -> Reals:
    """Roughly where `holds` turns false, by bisection of the logarithm."""
    logs = np.full(size, 4.0)
    for power in range(20):
        logs += np.where(holds(np.exp(logs)), 24.0, -24.0) / 2**power
    return np.exp(logs)


def _saddle_estimate(sample: _Sample, u: Array, tilt: Array) -> tuple[Reals, Reals]:
    """Nearly the log tail, and the deviation of X under the tilt."""
    scaled = tilt[:, None] * (sample.values - u[:, None])
    spread = sample.sum((scaled / (1 - scaled)) ** 2)
    log_tail = -sample.sum(np.log1p(-scaled)) - np.log(math.tau * (1 + spread)) / 2
    return log_tail, np.sqrt(spread) / tilt


def _tail_at(sample: _Sample, u: Array, tilt: Array, tolerance: Array) -> tuple[Array, ...]:
    """The trapezoid bound, with a step at which the terms m ≠ 0 stay within `tolerance`."""
    estimate, deviation = _saddle_estimate(sample, u, tilt)
    depth = -np.log(tolerance)
    further = np.minimum(np.sqrt(2 * depth) / deviation, 0.85 * (1 / (1 - u) - tilt))
    log_moment = -sample.sum(np.log1p(-(tilt + further)[:, None] * (sample.values - u[:, None])))
    period = np.maximum((depth - estimate) / tilt, (log_moment + depth - estimate) / further)
    step = math.tau / period
    log_tail, density, terms = _trapezoid_up(sample, u, tilt, step, tolerance)
    return log_tail, density, step, terms


def _trapezoid_up(
    sample: _Sample, u: Array, tilt: Array, step: Array, tolerance: Array
) -> tuple[Array, Array, Array]:
    """At least ln of the sum and its remainder; nearly X's density at 0 over that; the terms used.

    1 − s·c magnifies the error of s·c by |s·b|. After that nothing cancels but the sums over
    values, whose errors are shares of the sums of their magnitudes, as is that of the sum over k.
    """
    c = sample.values - u[:, None]
    scaled = tilt[:, None] * c
    b, logs = c / (1 - scaled), np.log1p(-scaled)
    width = np.count_nonzero(sample.counts, axis=1)
    relative = EPS * (4 * tilt * np.abs(b).max(axis=1) + width + 2 * LIBM + 12)
    turn = sample.sum(np.abs(b))
    log_moment = -sample.sum(logs) + relative * (sample.sum(np.abs(logs)) + tilt * turn)

    # All four are in units of M(s)·h/π.
    total, density = 0.5 / tilt, np.full(len(u), 0.5)
    error, remainder = total * EPS * (_MOST_TERMS + 16), np.zeros(len(u))
    terms, done = np.zeros(len(u)), 0
    rows: Reals = np.arange(len(u))
    while rows.size and done < _MOST_TERMS:
        more = max(4, min(done // 2, _CELLS_PER_BLOCK // b[0].size, _MOST_TERMS - done))
        t, s = step[rows, None] * np.arange(done + 1, done + more + 1), tilt[rows, None]
        counts, x = sample.counts[rows], t[:, :, None] * b[rows, None, :]
        decay = np.einsum("hkj,hj->hk", np.log1p(x * x), counts) / 2
        phase = np.einsum("hkj,hj->hk", np.arctan(x), counts)
        size, cosine, square = np.exp(-decay), np.cos(phase), s * s + t * t
        drift = relative[rows, None] * (decay + t * turn[rows, None])
        # exp(−decay)·expm1(drift) is at most drift·exp(drift − decay), which cannot overflow.
        most = np.exp(drift - decay)
        doubt = most * (drift + EPS * (_MOST_TERMS + 4 * LIBM + 16))
        total[rows] += (size * (s * cosine + t * np.sin(phase)) / square).sum(axis=1)
        error[rows] += (doubt / np.sqrt(square)).sum(axis=1)
        density[rows] += (size * cosine).sum(axis=1)
        last = x[:, -1] ** 2
        power = np.einsum("hj,hj->h", last / (1 + last), counts)
        remainder[rows] = most[:, -1] / (power * step[rows])
        terms[rows] = done = done + more
        rows = rows[remainder[rows] > tolerance[rows] * np.abs(total[rows])]

    # With `relative` this small, doubling the error and 1% of the remainder cover their own errors.
    whole = up(total + 2 * error + 1.01 * remainder, 2)
    log_tail = up(up(log_moment) + up(np.log(up(whole * step / math.pi, 2)), LIBM))
    sound = (relative < 1e-3) & (scaled[:, -1] < 1) & (tilt > 0) & (step > 0) & (whole > 0)
    return np.where(sound, log_tail, np.inf), density / whole, terms
