"""How every candidate did against every other, row by row: the summary that ranks need."""

import math
from dataclasses import dataclass

import numpy as np

from riskcert.errors import refusal
from riskcert.evidence.blocks import GRID_BITS, GRID_STEPS, LossBlock
from riskcert.evidence.histogram import Histogram, Rounded, Whole

POWER_BITS = 20
_ORDERS = np.arange(1, 7)[:, None, None]
# Single floats count exactly up to 2^24, and multiply matrices fastest.
_ROWS_PER_PRODUCT = 2**24
# So many products of two powers add up exactly in a double.
_ROWS_PER_POWER = 2**12
_CONTESTS_PER_HISTOGRAM = 256
# The summary grows with the square of the candidates: at these it takes about a gigabyte.
_MOST_CANDIDATES, _MOST_FRACTIONAL = 4000, 400


@dataclass(frozen=True)
class Pairs:
    """A candidate is always taken at its worst and its rival at its best, so a gap favours neither.

    Of the `plain` rows, which came in 0-1 blocks, i is wrong on `worst[i]`, its rival j on
    `best[j]` and both on `both[i, j]`. The other rows are in `powers`, as the whole steps and the
    remainders of `power_sums`. `totals` are the sums of the losses in grid steps.
    """

    names: tuple[str, ...]
    n: int
    totals: Whole
    plain: int
    worst: Whole
    best: Whole
    both: Whole
    powers: Whole | int = 0

    @classmethod
    def of_block(cls, names: tuple[str, ...], block: LossBlock) -> "Pairs":
        n, count = block.upper.shape
        most, kind = (
            (_MOST_CANDIDATES, "") if block.steps == 1 else (_MOST_FRACTIONAL, " fractional")
        )
        if count > most:
            raise refusal(
                "There are {count:,} candidates, and ranks of{kind} results go up to {most:,}. "
                "Shortlist them with {only=}, and pay for the rest with {tried=count}.",
                count=count,
                kind=kind,
                most=most,
            )
        both = np.zeros((count, count), np.int64)
        if block.steps > 1:
            upper, lower = block.on_grid()
            powers = sum(
                _powers(upper[at : at + _ROWS_PER_POWER], lower[at : at + _ROWS_PER_POWER])
                for at in range(0, n, _ROWS_PER_POWER)
            )
            return cls(names, n, upper.sum(axis=0), 0, both[0], both[0], both, powers)
        complete = block.lower is block.upper
        for start in range(0, n, _ROWS_PER_PRODUCT):
            rows = slice(start, start + _ROWS_PER_PRODUCT)
            above = block.upper[rows].astype(np.float32)
            below = above if complete else block.lower[rows].astype(np.float32)
            both += (above.T @ below).astype(np.int64)
        best = both.diagonal()
        worst = best if complete else block.upper.sum(axis=0, dtype=np.int64)
        return cls(names, n, worst << GRID_BITS, n, worst, best, both)

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(
            self.names,
            self.n + other.n,
            self.totals + other.totals,
            self.plain + other.plain,
            self.worst + other.worst,
            self.best + other.best,
            self.both + other.both,
            self.powers + other.powers,
        )

    @property
    def is_plain(self) -> bool:
        return self.plain == self.n

    def signs(self) -> tuple[Whole, Whole]:
        """At [i, j], the plain rows that only i got right, and those that only j did."""
        return self.best - self.both, self.worst[:, None] - self.both

    def power_sums(self) -> Whole:
        """At [k − 1, i, j], Σ (i's loss − j's)ᵏ in steps of 2⁻²⁰, to within n·2ᵏ⁺¹ of them."""
        wins, losses = self.signs()
        whole, rest = self.powers if isinstance(self.powers, np.ndarray) else (0, 0)
        plain = (losses + (-1) ** _ORDERS * wins) << POWER_BITS
        return np.asarray(plain + whole + (rest >> POWER_BITS))


def _powers(upper: Whole, lower: Whole) -> Whole:
    """By the binomial theorem, in whole numbers, so that no order of the rows changes them.

    A power is rounded down by less than 1.01 steps, and the coefficients of each sign add up to
    2ᵏ⁻¹. So a row is off by less than 1.01·2ᵏ steps.
    """

    def raised(losses: Whole) -> list[np.ndarray]:
        each = [np.full((len(losses), 1), GRID_STEPS)]
        for _ in _ORDERS:
            each.append(each[-1] * losses >> GRID_BITS)
        return [(power >> GRID_BITS - POWER_BITS).astype(np.float64) for power in each]

    own, rival = raised(upper), raised(lower)
    sums = [
        sum(
            (-1) ** m * math.comb(k, m) * (own[k - m].T @ rival[m]).astype(np.int64)
            for m in range(k + 1)
        )
        for k in _ORDERS.ravel().tolist()
    ]
    return np.stack(np.divmod(sums, 1 << POWER_BITS))


@dataclass(frozen=True)
class Differences:
    """For some contests of two candidates, (1 + the first's loss − the second's) / 2.

    They are kept a few to a histogram, so that no block of rows is held for all of them at once.
    """

    histograms: tuple[Histogram, ...]

    def __add__(self, other: "Differences") -> "Differences":
        both = zip(self.histograms, other.histograms, strict=True)
        return Differences(tuple(mine + theirs for mine, theirs in both))

    def of(self, contest: int) -> tuple[Histogram, int]:
        at, column = divmod(contest, _CONTESTS_PER_HISTOGRAM)
        return self.histograms[at], column

    def rounded(self, contests: Whole, most_knots: int) -> list[Rounded]:
        """`contests` must ascend."""
        places, columns = np.divmod(contests, _CONTESTS_PER_HISTOGRAM)
        return [
            column
            for at, histogram in enumerate(self.histograms)
            for column in histogram.rounded(columns[places == at], most_knots)
        ]


@dataclass(frozen=True)
class ContestQuery:
    """The `Differences` of these pairs of names."""

    contests: tuple[tuple[str, str], ...]

    def __call__(self, names: tuple[str, ...], block: LossBlock) -> Differences:
        places = {name: at for at, name in enumerate(names)}
        columns = np.array([[places[name] for name in pair] for pair in self.contests])
        upper, lower = block.on_grid()
        starts = range(0, len(columns), _CONTESTS_PER_HISTOGRAM)
        some = (columns[start : start + _CONTESTS_PER_HISTOGRAM].T for start in starts)
        halves = ((GRID_STEPS + 1 + upper[:, i] - lower[:, j]) >> 1 for i, j in some)
        return Differences(tuple(map(Histogram.of_rows, halves)))
