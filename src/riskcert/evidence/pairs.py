"""How every candidate did against every other, row by row: the summary that ranks need."""

import operator
from dataclasses import dataclass

import numpy as np

from riskcert.errors import refusal
from riskcert.evidence.blocks import GRID_BITS, GRID_STEPS, LossBlock
from riskcert.evidence.histogram import KNOTS, Histogram, Whole

_WIN_TIE_LOSS = np.searchsorted(KNOTS, [0, GRID_STEPS // 2, GRID_STEPS])
# Single floats count exactly up to 2^24, and multiply matrices fastest.
_ROWS_PER_PRODUCT = 2**24
# The summary grows with the square of the candidates: at these it takes about a gigabyte.
_MOST_CANDIDATES, _MOST_FRACTIONAL = 4000, 400


@dataclass(frozen=True)
class Pairs:
    """A candidate is always taken at its worst and its rival at its best, so a gap favours neither.

    Of the `plain` rows, which came in 0-1 blocks, i is wrong on `worst[i]`, its rival j on
    `best[j]` and both on `both[i, j]`. The other rows are in `against[j]`, as (1 + each loss − j's)
    / 2. `totals` are the sums of the losses in grid steps.
    """

    names: tuple[str, ...]
    n: int
    totals: Whole
    plain: int
    worst: Whole
    best: Whole
    both: Whole
    against: tuple[Histogram, ...] = ()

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
            against = (
                Histogram.of_rows((GRID_STEPS + 1 + upper - j[:, None]) >> 1) for j in lower.T
            )
            return cls(names, n, upper.sum(axis=0), 0, both[0], both[0], both, tuple(against))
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
            tuple(map(operator.add, self.against, other.against)) or self.against or other.against,
        )

    def signs(self) -> tuple[Whole, Whole]:
        """At [i, j], the plain rows that only i got right, and those that only j did."""
        return self.best - self.both, self.worst[:, None] - self.both

    def differences(self, rival: int) -> Histogram:
        """(1 + each candidate's loss − the rival's) / 2, over all the rows."""
        wins, losses = self.best[rival] - self.both[:, rival], self.worst - self.both[:, rival]
        counts = np.stack([wins, self.plain - wins - losses, losses], axis=1)
        plain = Histogram(self.plain, _WIN_TIE_LOSS, counts, counts @ KNOTS[_WIN_TIE_LOSS])
        return plain + self.against[rival] if self.against else plain
