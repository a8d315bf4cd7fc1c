"""Gaffke's bound: the exact bound on the mean of any loss in [0, 1].

Add a loss of 1 to the n losses, and give all n + 1 random weights, uniform on the simplex. The
bound is the point that their weighted mean exceeds with probability δ. It needs independent losses
of one mean, and holds for one hypothesis and one n. `dirichlet` finds that point.

**Taking back the rounding.** Losses that were each rounded up by rᵢ ≥ 0 give a valid bound, but one
that is too high by about the mean of r, however large n is. The weighted mean of the true losses is
that of the rounded ones minus that of r. So if the latter is below ρ with probability at most ε,
the true bound at δ is at most the rounded one at δ − ε, minus ρ. This only computes the same bound
more closely: it is no second event.

Let N = n + 1, let r̄ be the mean of r over all N losses, and S² = Σ (rᵢ − r̄)². For exponential Eᵢ,
Σ (ρ − rᵢ)·Eᵢ is sub-gamma with variance S² + N(r̄ − ρ)² and scale ρ ≤ r̄. With L = ln(1/ε),
Bernstein's inequality shows that it is positive with probability at most ε if

    ρ = r̄ − (S·√(2L) + r̄L)/(N − √(2LN))
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from riskcert.bounds.arguments import checked, loss_table, require_broadcast
from riskcert.bounds.binomial import binomial_upper
from riskcert.bounds.dirichlet import Trapezoid, quantile_up
from riskcert.bounds.moments import surprise_of
from riskcert.bounds.rounding import LIBM, Array, Reals, as_upper, down, plain, quiet, up

# ε/δ. The verifier uses the same share.
_ROUNDING_SHARE = 2.0**-9


class Solution(NamedTuple):
    """For each row: the bound, the sum that proves it, and whether rounding was taken back."""

    upper: Array
    sums: Trapezoid
    taken_back: Reals


def gaffke(*, losses: ArrayLike, delta: ArrayLike) -> Reals:
    """The exact upper bound on the risk of a fixed hypothesis, for any loss in [0, 1].

    On 0-1 losses it is `clopper_pearson`. On others its margin tends to that of a t interval. The
    order of the losses does not matter. For a lower bound, take one minus the bound on 1 − losses.

    Args:
        losses: One loss for each example, or examples × candidates.
        delta: The chance that a candidate's bound fails. To pick among candidates afterwards,
            divide it by their number. An array broadcasts with the candidates.

    Returns:
        A float for one column of losses, or else a bound for each candidate.

    Examples:
        >>> round(gaffke(losses=[0.1, 0.3, 0.2, 0.0] * 25, delta=0.05), 4)
        0.1821

    References:
        Gaffke (2005) and Learned-Miller and Thomas (2019) proposed it. Vlassis and Thomas (2026,
        arXiv 2607.08415, a preprint) proved it.
    """
    table, (delta,) = loss_table(losses), checked(delta=delta)
    require_broadcast({"losses[0]": table.shape[1:], "delta": delta.shape})
    values, counts = _distinct(table.reshape(len(table), -1).T)
    column, delta = np.broadcast_arrays(np.arange(len(values)).reshape(table.shape[1:]), delta)
    surprise = surprise_of(delta.ravel())
    upper = gaffke_upper(values[column.ravel()], counts[column.ravel()], surprise).upper
    return plain(upper.reshape(column.shape))


@quiet
def gaffke_upper(
    values: Array, counts: Array, surprise: Array, excess: Reals = 0.0, scatter: Reals = 0.0
) -> Solution:
    """The bound for each row of values and whole counts.

    `surprise` is ln(1/level), rounded up. If the values are losses rounded up, `excess` may be at
    most the sum of what was added, and `scatter` at least S.
    """
    n = counts.sum(axis=1)
    credit = _credit(n + 1, up(surprise - math.log(_ROUNDING_SHARE), LIBM), excess, scatter)
    # Roughly how far the bound moves for each unit of surprise.
    mean = (counts * values).sum(axis=1, keepdims=True) / n[:, None]
    deviation = np.sqrt((counts * (values - mean) ** 2).sum(axis=1)) / n
    worthwhile = credit > _ROUNDING_SHARE * (deviation / np.sqrt(2 * surprise) + 1 / n)
    surprise = np.where(worthwhile, up(surprise - math.log1p(-_ROUNDING_SHARE), LIBM), surprise)

    found = np.zeros((4, len(values)))
    zero_one = ~((counts > 0) & (values > 0) & (values < 1)).any(axis=1)
    if zero_one.any():
        errors = (counts * values).sum(axis=1)
        found[0, zero_one] = binomial_upper(errors[zero_one], n[zero_one], surprise[zero_one])
    found[:, ~zero_one] = quantile_up(values[~zero_one], counts[~zero_one], surprise[~zero_one])
    upper = as_upper(np.where(worthwhile, up(found[0] - credit), found[0]))
    return Solution(upper, Trapezoid(*found), worthwhile)


def _credit(size: Array, depth: Array, excess: Reals, scatter: Reals) -> Reals:
    """ρ rounded down, or 0, where `size` is N and `depth` is L."""
    room = down(size - up(np.sqrt(2 * depth * size)))
    mean = down(excess / size)
    doubt = up((scatter * np.sqrt(2 * depth) + up(excess / size) * depth) / room, 3)
    return np.where((room > 0) & (mean > doubt), down(mean - doubt), 0.0)


def _distinct(rows: Array) -> tuple[Array, Array]:
    """Each row's distinct values and their counts, padded with counts of 0."""
    ordered = np.sort(rows, axis=1)
    places = np.zeros(rows.shape, dtype=np.intp)
    np.cumsum(ordered[:, 1:] != ordered[:, :-1], axis=1, out=places[:, 1:])
    width = int(places[:, -1].max()) + 1
    places += width * np.arange(len(rows))[:, None]
    values = np.zeros(len(rows) * width)
    values[places] = ordered
    counts = np.bincount(places.ravel(), minlength=values.size).astype(np.float64)
    return values.reshape(-1, width), counts.reshape(-1, width)
