"""Whole counts of each candidate's losses at fixed knots, which add up across blocks of rows.

Each loss is rounded up to a knot. The knots are 2⁻¹⁰ apart, and closer towards 0, ½ and 1, down to
2⁻²⁰: small losses gather at 0, good scores at 1, and paired differences at ½. The exact sum of the
losses is kept, and so is the sum of the squares of what rounding added. With those two, a bound
can take nearly all of the rounding back.

Knots and sums are whole numbers of grid steps, so any order of adding gives the same histogram.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.evidence.blocks import GRID_BITS, GRID_STEPS, Integers
from riskcert.evidence.tally import Tally

Whole = NDArray[np.int64]

_FINEST_BITS = 20
_UNIT_BITS = GRID_BITS - _FINEST_BITS
_STRETCH_BITS = GRID_BITS - 14
_CELLS_PER_PASS = 2**16


def _all_knots() -> Whole:
    """From each of 0, ½ and 1 outward: 64 of the finest steps, then 32 of each doubled step."""
    steps = np.repeat(1 << np.arange(11), [64, *[32] * 9, 224])
    quarter = np.concatenate([steps, steps[::-1]])
    return np.concatenate([[0], np.cumsum(np.tile(quarter, 2))]).astype(np.int64) << _UNIT_BITS


KNOTS = _all_knots()
_ENDS = np.array([0, len(KNOTS) - 1])
# Counting visits every knot, so rows wait, at two bytes a loss, until there are this many.
_MOST_WAITING_ROWS = 2 * len(KNOTS)


@functools.cache
def _stretches() -> NDArray[np.int32]:
    """Knots are evenly spaced within each 2⁻¹⁴ of the range. For each, 32 × offset + step's bits.

    A loss there goes to the knot at the position ⌈loss/step⌉ + offset.
    """
    starts = np.arange(0, GRID_STEPS + 1, 1 << _STRETCH_BITS)
    at = np.searchsorted(KNOTS, starts, side="right") - 1
    bits = np.log2(np.diff(KNOTS, append=GRID_STEPS + 1024)[at]).astype(np.int64)
    return np.asarray(32 * (at - (starts >> bits)) + bits, dtype=np.int32)


def at_knots(losses: Integers) -> tuple[NDArray[np.uint16], Whole, Any]:
    """Each loss's place in `KNOTS`, and a histogram's `sums` and `squares`."""
    n, columns = losses.shape
    places = np.empty((n, columns), dtype=np.uint16)
    # A pass stays in the processor's cache, and its sums of squares, below 2⁵³, are exact.
    height = min(max(4, _CELLS_PER_PASS // 2 // columns), 2**12)
    squares = np.zeros((-(-n // height), columns))
    for at, start in enumerate(range(0, n, height)):
        rows = losses[start : start + height]
        stretch = _stretches().take(rows >> _STRETCH_BITS, mode="clip")  # the fastest mode
        rows, bits = rows.astype(np.int32), stretch & 31
        steps = -(-rows >> bits)
        places[start : start + height] = steps + (stretch >> 5)
        added = ((steps << bits) - rows).astype(np.float64)
        np.einsum("ih,ih->h", added, added, out=squares[at])
    sums, whole = losses.sum(axis=0, dtype=np.int64), squares.astype(np.int64)
    high, low = (half.sum(axis=0).astype(object) for half in (whole >> 32, whole % 2**32))
    return places, sums, 2**32 * high + low


class Rounded(NamedTuple):
    """One candidate's losses, each rounded up to the next of `knots`. All is in grid steps.

    `total` is the sum of the losses themselves. Take what was added to each, and one more 0:
    `scatter` is at least the root of their summed squared deviations from their mean.
    """

    knots: tuple[int, ...]
    counts: tuple[int, ...]
    total: int
    scatter: int


@dataclass(frozen=True)
class RoundedTable:
    """Several candidates' losses, each on knots of its own.

    Tables made from one another share what has been `solved`.
    """

    n: int
    columns: Sequence[Rounded]
    solved: dict[tuple[Rounded, float], Any] = field(default_factory=dict)

    def exact_mean(self, candidate: int) -> tuple[int, int]:
        """The numerator and denominator of one candidate's mean loss."""
        return self.columns[candidate].total, self.n * GRID_STEPS

    def select(self, candidates: Integers) -> "RoundedTable":
        return RoundedTable(self.n, [self.columns[at] for at in candidates.tolist()], self.solved)


@dataclass(frozen=True)
class Histogram:
    """`counts[h, j]` of candidate h's losses lie at `KNOTS[used[j]]`.

    `waiting` holds rows that are not counted yet, as positions in `KNOTS`. `squares` holds Python
    integers, which cannot overflow, or is just 0 if nothing was rounded.
    """

    n: int
    used: NDArray[np.intp]
    counts: Integers
    sums: Whole
    squares: Any = 0
    waiting: tuple[NDArray[np.uint16], ...] = ()

    is_zero_one = False  # such losses are kept in a tally, which is faster

    @classmethod
    def of(cls, losses: "Tally | Histogram") -> "Histogram":
        """A tally of 0-1 losses has whole counts too."""
        if isinstance(losses, Histogram):
            return losses
        assert losses.is_zero_one, "these losses were summarised without whole counts"
        return cls(losses.n, _ENDS, losses.masses, losses.masses[:, 1] << GRID_BITS)

    @classmethod
    def of_counts(cls, losses: Integers, counts: Whole, n: int) -> "Histogram":
        """From how often each candidate has each of a few ascending losses, no two at one knot."""
        used = np.searchsorted(KNOTS, losses)
        squares = counts.astype(object) @ ((KNOTS[used] - losses) ** 2).astype(object)
        return cls(n, used, counts, counts @ losses, squares)

    @classmethod
    def of_rows(cls, losses: Integers) -> "Histogram":
        """From units × candidates in 0..GRID_STEPS."""
        places, sums, squares = at_knots(losses)
        nothing = np.zeros((losses.shape[1], 0), np.uint32)
        return cls(len(losses), _ENDS[:0], nothing, sums, squares, (places,))

    def __add__(self, other: "Histogram") -> "Histogram":
        n = self.n + other.n
        used, counts = (self.used, self.counts) if self.used.size else (other.used, other.counts)
        if self.used.size and other.used.size:
            used = np.union1d(self.used, other.used)
            counts = self._counts_at(used, n)
            counts += other._counts_at(used, n)
        waiting = self.waiting + other.waiting
        total = Histogram(
            n, used, counts, self.sums + other.sums, self.squares + other.squares, waiting
        )
        return total._counted() if sum(map(len, waiting)) >= _MOST_WAITING_ROWS else total

    def totals(self) -> NDArray[np.float64]:
        """Each candidate's sum of losses, to float precision: for ranking, not for bounds."""
        return self.sums / GRID_STEPS

    def rounded(self, candidates: Integers, most_knots: int) -> list[Rounded]:
        """These candidates' losses, each on at most `most_knots` knots chosen to suit it."""
        return [
            column
            for some, knots, counts in self._passes(candidates)
            for column in self._gathered(some, knots, counts, _kept(knots, counts, most_knots))
        ]

    def rounded_to(self, candidate: int, knots: Sequence[int]) -> Rounded:
        """One candidate's losses on those of `knots` that hold any, and on its highest knot."""
        ((some, own, counts),) = self._passes(np.array([candidate]))
        return self._gathered(some, own, counts, _among(own, counts, knots))[0]

    def _counts_at(self, used: NDArray[np.intp], n: int) -> Integers:
        """A copy of the counts on more knots, in a type that can count to n."""
        kind = np.min_scalar_type(n)
        if len(used) == len(self.used):
            return self.counts.astype(kind)
        counts = np.zeros((len(self.counts), len(used)), kind)
        counts[:, np.searchsorted(used, self.used)] = self.counts
        return counts

    def _knots_in_use(self, candidates: Integers | slice) -> NDArray[np.intp]:
        """Or all of them, where so many are in use that looking for more is not worth the time."""
        seen = np.zeros(len(KNOTS), dtype=bool)
        seen[self.used] = True
        for rows in self.waiting:
            if 2 * np.count_nonzero(seen) > len(KNOTS):
                return np.arange(len(KNOTS))
            seen[rows[:, candidates]] = True
        return np.flatnonzero(seen)

    def _counted(self) -> "Histogram":
        used = self._knots_in_use(slice(None))
        counts = self._counts_at(used, self.n)
        width = 64
        for start in range(0, len(counts), width):
            some = slice(start, start + width)
            np.add(counts[some], self._waiting_counts(some, used), counts[some], casting="unsafe")
        return Histogram(self.n, used, counts, self.sums, self.squares)

    def _waiting_counts(self, candidates: Integers | slice, used: NDArray[np.intp]) -> Whole:
        parts = [rows[:, candidates].T for rows in self.waiting]
        places = np.empty((len(parts[0]), sum(map(len, self.waiting))), np.uint16)
        np.concatenate(parts, axis=1, out=places)  # each candidate's losses side by side
        counts = np.array([np.bincount(own, minlength=len(KNOTS)) for own in places])
        return counts if len(used) == len(KNOTS) else counts[:, used]

    def _passes(self, candidates: Integers) -> Iterator[tuple[Integers, Whole, Whole]]:
        """A few candidates at a time, with their knots and all their counts."""
        height = _CELLS_PER_PASS // (len(KNOTS) if self.waiting else len(self.used))
        for start in range(0, len(candidates), height):
            some = candidates[start : start + height]
            used = self._knots_in_use(some)
            counts = np.zeros((len(some), len(used)), np.int64)
            counts[:, np.searchsorted(used, self.used)] = self.counts[some]
            if self.waiting:
                counts += self._waiting_counts(some, used)
            yield some, KNOTS[used], counts

    def _gathered(
        self, candidates: Integers, knots: Whole, counts: Whole, kept: NDArray[np.bool_]
    ) -> list[Rounded]:
        totals = self.sums[candidates].tolist()
        squares = np.broadcast_to(self.squares, self.sums.shape)[candidates].tolist()
        scatters = [
            scatter_of(rounded - total, square, self.n)
            for rounded, total, square in zip(
                (counts @ knots).tolist(), totals, squares, strict=True
            )
        ]
        return _moved(knots, counts, kept, totals, scatters)


def regrouped(
    losses: Whole, counts: Whole, total: int, scatter: int, knots: int | Sequence[int]
) -> Rounded:
    """Any rounded losses, on at most so many `knots` or on those of these that hold any."""
    units = -(-losses >> _UNIT_BITS)
    # Numbers within a range deviate from their mean by at most half of it.
    widest = int(((units << _UNIT_BITS) - losses).max())
    scatter += -(-widest * (math.isqrt(int(counts.sum())) + 1) // 2)
    units, counts = merged(units, counts)
    own, held = units << _UNIT_BITS, counts[None]
    kept = _kept(own, held, knots) if isinstance(knots, int) else _among(own, held, knots)
    return _moved(own, held, kept, [total], [scatter])[0]


def merged(codes: Whole, counts: Whole) -> tuple[Whole, Whole]:
    """Distinct codes of up to 23 bits, in order, with their counts added up."""
    packed = np.sort(codes << 40 | counts)  # several times quicker than sorting by the codes
    starts = run_starts(codes := packed >> 40)
    return codes[starts], np.add.reduceat(packed & (2**40 - 1), starts)


def run_starts(ordered: Integers) -> NDArray[np.intp]:
    is_first = np.ones(len(ordered), dtype=bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return np.flatnonzero(is_first)


def _among(own: Whole, counts: Whole, knots: Sequence[int]) -> NDArray[np.bool_]:
    """Those of `knots` that hold any loss, and the highest that does."""
    kept: NDArray[np.bool_] = (counts > 0) & (
        np.isin(own, knots) | (counts.cumsum(axis=1) == counts.sum())
    )
    return kept


def _moved(
    knots: Whole, counts: Whole, kept: NDArray[np.bool_], totals: list[int], scatters: list[int]
) -> list[Rounded]:
    """Move each count up to the next kept knot. The highest occupied knot must be kept."""
    moves = (_next_knots(knots, kept) - knots) >> _UNIT_BITS
    moved = counts * moves
    # In two halves, so that neither overflows.
    high, low = ((moved * half).sum(axis=1).tolist() for half in (moves >> 10, moves & 1023))
    shifts, below, columns = moved.sum(axis=1).tolist(), counts.cumsum(axis=1), []
    for h, total in enumerate(totals):
        ends = below[h, kept[h]].tolist()
        # Deviations add at most as vectors do.
        scatter = scatters[h] + scatter_of(
            shifts[h] << _UNIT_BITS, (1024 * high[h] + low[h]) << 2 * _UNIT_BITS, sum(ends[-1:])
        )
        own = tuple(end - start for start, end in zip([0, *ends], ends, strict=False))
        columns.append(Rounded(tuple(knots[kept[h]].tolist()), own, total, scatter))
    return columns


def _next_knots(knots: Whole, kept: NDArray[np.bool_]) -> Whole:
    """For each knot, the first kept one from there on, or else the top of the range."""
    return np.minimum.accumulate(np.where(kept, knots, GRID_STEPS)[:, ::-1], axis=1)[:, ::-1]


def _kept(knots: Whole, counts: Whole, most: int) -> NDArray[np.bool_]:
    """Which knots to keep. Rounding scatters least where their density is ∛(the losses')."""
    occupied = counts > 0
    few = occupied.sum(axis=1, keepdims=True) <= most
    if few.all():
        return occupied
    highest = occupied & (counts.cumsum(axis=1) == counts.sum(axis=1, keepdims=True))
    gaps = np.zeros(counts.shape)
    gaps[:, :-1] = _next_knots(knots, occupied)[:, 1:] - knots[:-1]
    need = np.cbrt(np.where(highest, 0, counts) * gaps**2).cumsum(axis=1)
    parts = np.floor(need * ((most - 0.5) / np.maximum(need[:, -1:], 1)))
    return np.where(few, occupied, highest | (np.diff(parts, axis=1, prepend=0) > 0))


def scatter_of(total: int, squares: int, n: int) -> int:
    """√(Σ (x − mean)²), rounded up, for n numbers with these sums and one more that is 0."""
    deviations = squares - total * total // (n + 1)
    return math.isqrt(deviations - 1) + 1 if deviations > 0 else 0
