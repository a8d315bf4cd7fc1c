"""Summaries of rows that have weights. Each turns into plain losses that Gaffke's bound takes.

**Weights with a limit.** Let x in [0, 1] be a row's weight over the declared greatest. Give the
rest of the row a loss f, the *fill*: x·ℓ + (1 − x)·f. At the true weighted mean f = R these losses
have the mean R, and they grow with f. So if their bound is at most f, it bounds R. They are
(1 − f) times those at a fill of 0 plus f times those at 1, so counts of such pairs, rounded up,
serve every fill.

**Importance ratios.** The target's mean gain is that of ratio × (1 − ℓ), which is never negative.
Gaffke's lower bound on it does not change with its scale, so the ratios need no limit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.certificate.proofs.selection import Weighed
from riskcert.evidence.blocks import GRID_BITS, GRID_STEPS, Integers, Weights
from riskcert.evidence.histogram import (
    KNOTS,
    Rounded,
    Whole,
    at_knots,
    merged,
    regrouped,
    run_starts,
    scatter_of,
)

_MOST_WAITING = 2**24
# A float without its last 40 bits is at most 2⁻¹² of itself too low, whatever its size.
_DROPPED_BITS = 40
# True ratios pass n times this in one sample of so many at most, and lowering one is safe.
_WIDEST_RATIO = 64


@dataclass(frozen=True)
class Codes:
    """How often each column has each code of 23 bits.

    `waiting` holds columns × units that are not counted yet. Each of `counted` has every column's
    distinct codes and their counts.
    """

    waiting: tuple[NDArray[np.uint32], ...]
    counted: tuple[list[tuple[Whole, Whole]], ...] = ()
    _columns: dict[int, tuple[Whole, Whole]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, codes: Integers) -> "Codes":
        """From units × columns."""
        return cls((np.array(codes.T, dtype=np.uint32, order="C"),))

    @classmethod
    def of_floats(cls, values: NDArray[np.float64]) -> "Codes":
        """Each is rounded down."""
        return cls.of((values + 0.0).view(np.int64) >> _DROPPED_BITS)

    def __add__(self, other: "Codes") -> "Codes":
        both = Codes(self.waiting + other.waiting, self.counted + other.counted)
        if sum(each.size for each in both.waiting) < _MOST_WAITING and len(both.counted) < 2:
            return both
        width = len((both.waiting or both.counted)[0])
        return Codes((), ([*map(both.column, range(width))],))

    def column(self, at: int) -> tuple[Whole, Whole]:
        if at not in self._columns:
            parts = [each[at] for each in self.counted]
            if self.waiting:
                codes = np.sort(np.concatenate([each[at] for each in self.waiting]))
                starts = run_starts(codes)
                parts.append((codes[starts].astype(np.int64), np.diff(starts, append=len(codes))))
            joined = zip(*parts, strict=True)
            self._columns[at] = merged(*map(np.concatenate, joined)) if parts[1:] else parts[0]
        return self._columns[at]

    def floats(self, at: int) -> tuple[NDArray[np.float64], Whole]:
        codes, counts = self.column(at)
        return (codes << _DROPPED_BITS).view(np.float64), counts


@dataclass(frozen=True)
class _WithWeights:
    """`weights` has a column for each of the `width` candidates, or one that is `shared`."""

    n: int
    width: int
    codes: Codes
    weights: Codes
    shared: bool

    is_zero_one = False

    def weights_of(self, candidate: int) -> tuple[NDArray[np.float64], Whole]:
        return self.weights.floats(0 if self.shared else candidate)

    def effective(self, candidate: int) -> int:
        """So many rows of equal weight would give a mean with the same variance (Kish)."""
        values, counts = self.weights_of(candidate)
        shares = values / (values[-1] or 1)
        return round(float(counts @ shares) ** 2 / (float(counts @ shares**2) or 1))

    def exact_mean(self, candidate: int) -> tuple[int, int]:
        raise NotImplementedError

    def totals(self) -> NDArray[np.float64]:
        """n times each candidate's figure: for ranking, not for bounds."""
        means = map(self.exact_mean, range(self.width))
        return np.array([self.n * loss / weight for loss, weight in means])


@dataclass(frozen=True)
class WeightedLosses(_WithWeights):
    """A code is a row's knots at the fills 0 and 1. `sums` and `squares` are as in a histogram."""

    sums: Whole
    squares: Any

    @classmethod
    def of_rows(cls, losses: Integers, weights: Weights) -> "WeightedLosses":
        """From units × candidates in 0..GRID_STEPS."""
        most = np.ceil(weights.upper * GRID_STEPS).astype(np.int64)
        least = (weights.lower * GRID_STEPS).astype(np.int64)
        empty = -(-most * losses >> GRID_BITS)
        full = GRID_STEPS - (least * (GRID_STEPS - losses) >> GRID_BITS)
        low, high = at_knots(empty), at_knots(full)
        codes = Codes.of(low[0].astype(np.uint32) * len(KNOTS) + high[0])
        sums, squares = np.array([low[1], high[1]]), np.array([low[2], high[2]])
        own = Codes.of_floats(weights.upper), most.shape[1] == 1
        return cls(len(losses), losses.shape[1], codes, *own, sums, squares)

    def __add__(self, other: "WeightedLosses") -> "WeightedLosses":
        added = ("n", "codes", "weights", "sums", "squares")
        return replace(self, **{each: getattr(self, each) + getattr(other, each) for each in added})

    def exact_mean(self, candidate: int) -> tuple[int, int]:
        """With no weight at all, the loss is the worst."""
        loss, weight = self._sums(candidate)
        return (loss, weight) if weight else (1, 1)

    def _sums(self, candidate: int) -> tuple[int, int]:
        empty, full = self.sums[:, candidate].tolist()
        return empty, empty + self.n * GRID_STEPS - full

    def mean_weight(self, candidate: int) -> float:
        return self._sums(candidate)[1] / (self.n * GRID_STEPS)

    def plain(
        self, candidate: int, knots: int | Sequence[int], fill: int
    ) -> tuple[Rounded, Weighed]:
        """The losses at a `fill` in grid steps, on at most so many `knots` or on these."""
        codes, counts = self.codes.column(candidate)
        low = codes // len(KNOTS)
        ends = KNOTS[low], KNOTS[codes - low * len(KNOTS)]
        sums, squares = self.sums[:, candidate].tolist(), self.squares[:, candidate].tolist()
        scatters = [
            scatter_of(int(counts @ end) - total, square, self.n)
            for end, total, square in zip(ends, sums, squares, strict=True)
        ]

        def filled(empty: Any, full: Any) -> Any:
            return -(-((GRID_STEPS - fill) * empty + fill * full) >> GRID_BITS)

        # Where weights are unequal, `filled` itself adds less than a step to each loss.
        scatter = filled(*scatters) + (math.isqrt(self.n) + 1) * bool((ends[0] != ends[1]).any())
        column = regrouped(filled(*ends), counts, filled(*sums), scatter, knots)
        return column, Weighed(*self._sums(candidate), self.effective(candidate), fill=fill)


@dataclass(frozen=True)
class LoggedLosses(_WithWeights):
    """A code is a row's ratio times its gain, rounded down."""

    @classmethod
    def of_rows(cls, losses: Integers, weights: Weights) -> "LoggedLosses":
        """From units × candidates in 0..GRID_STEPS."""
        ratios = (weights.lower.view(np.int64) >> 31 << 31).view(
            np.float64
        )  # so products are exact
        gains = Codes.of_floats(ratios * ((GRID_STEPS - losses) / GRID_STEPS))
        own = Codes.of_floats(weights.lower), ratios.shape[1] == 1
        return cls(len(losses), losses.shape[1], gains, *own)

    def __add__(self, other: "LoggedLosses") -> "LoggedLosses":
        added = ("n", "codes", "weights")
        return replace(self, **{each: getattr(self, each) + getattr(other, each) for each in added})

    def _scaled(self, candidate: int) -> tuple[Whole, Whole, float]:
        """One minus each gain over a scale, in grid steps; their counts; and that scale."""
        gains, counts = self.codes.floats(candidate)
        fraction, power = math.frexp(min(max(gains[-1], 2.0**-20), _WIDEST_RATIO * self.n))
        scale = 2.0 ** (power - (fraction == 0.5))
        steps = (np.minimum(gains, scale) / scale * GRID_STEPS).astype(np.int64)
        return GRID_STEPS - steps, counts, scale

    def exact_mean(self, candidate: int) -> tuple[int, int]:
        losses, counts, scale = self._scaled(candidate)
        whole = self.n * GRID_STEPS
        return max(whole - math.floor(Fraction(scale) * (whole - int(counts @ losses))), 0), whole

    def plain(
        self, candidate: int, knots: int | Sequence[int], fill: int = 0
    ) -> tuple[Rounded, Weighed]:
        """The scaled losses, on at most so many `knots` or on these. They need no `fill`."""
        losses, counts, scale = self._scaled(candidate)
        weighed = Weighed(*self.exact_mean(candidate), self.effective(candidate), scale=scale)
        return regrouped(losses, counts, int(counts @ losses), 0, knots), weighed


WithWeights = WeightedLosses | LoggedLosses


def with_weights(losses: Integers, weights: Weights) -> WithWeights:
    return (LoggedLosses if weights.are_ratios else WeightedLosses).of_rows(losses, weights)


class WeightedColumn(NamedTuple):
    """A candidate, and the most knots that its losses may get."""

    candidate: int
    knots: int


@dataclass(frozen=True)
class WeightedTable:
    """Some candidates of `losses`. Tables made from one another share what has been `solved`."""

    losses: WithWeights
    columns: Sequence[WeightedColumn]
    solved: dict[tuple[WeightedColumn, float], Any] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return self.losses.n

    def exact_mean(self, at: int) -> tuple[int, int]:
        return self.losses.exact_mean(self.columns[at].candidate)

    def select(self, candidates: Integers) -> "WeightedTable":
        return replace(self, columns=[self.columns[at] for at in candidates.tolist()])
