"""Out-of-bag counts for voters and for pairs of voters, kept as one bit for each row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.rounding import total_up

Bits = NDArray[np.uint64]
Counts = NDArray[np.int64]

# The rows of one block fit the processor's cache, and their counts fit 16 bits.
_BLOCK_WORDS = 1023
_BLOCK_VOTERS = 64


def packed(rows: NDArray[np.bool_]) -> Bits:
    packed_bytes = np.packbits(rows)
    return np.pad(packed_bytes, (0, -len(packed_bytes) % 8)).view(np.uint64)


class PairCounts(NamedTuple):
    """Voters × voters, over the rows that both left out. The diagonal is a voter's own."""

    rows: Counts
    both_wrong: Counts
    first_wrong: Counts

    @classmethod
    def of(cls, left_out: Bits, wrong: Bits) -> "PairCounts":
        """Each has a line of `packed` bits for each voter. `wrong` lies within `left_out`."""
        erring = np.flatnonzero(wrong.any(axis=0))
        wrong = wrong.take(erring, axis=1)
        return cls(
            _overlaps(left_out, left_out),
            _overlaps(wrong, wrong),
            _overlaps(wrong, left_out.take(erring, axis=1)),
        )

    def rates(self, unknown: Counts | int = 0) -> dict[str, tuple[int, float]]:
        """The fewest rows and the mean rate of each event, under the names that the proof uses.

        Each voter has so many `unknown` rows, which every voter was given as wrong. They count in
        every event, since all four are bounded from above.
        """
        own_rows, own_wrong = self.rows.diagonal(), self.both_wrong.diagonal()
        one_wrong = self.first_wrong + self.first_wrong.T - 2 * self.both_wrong
        return {
            "wrong": _mean_rate(own_wrong, own_rows),
            "right": _mean_rate(own_rows - own_wrong + unknown, own_rows),
            "both_wrong": _mean_rate(self.both_wrong, self.rows),
            "alike": _mean_rate(self.rows - one_wrong, self.rows),
        }


def _mean_rate(events: Counts, rows: Counts) -> tuple[int, float]:
    fewest = int(rows.min())
    if fewest == 0:
        return 0, 1.0
    return fewest, min(total_up(events / rows, 2) / rows.size, 1.0)


def _overlaps(first: Bits, second: Bits) -> Counts:
    """The number of bits that each line of `first` shares with each line of `second`."""
    voters, symmetric = len(first), first is second
    counts = np.zeros((voters, voters), dtype=np.int64)
    for start in range(0, first.shape[1], _BLOCK_WORDS):
        words = slice(start, start + _BLOCK_WORDS)
        for top in range(0, voters, _BLOCK_VOTERS):
            group = slice(top, top + _BLOCK_VOTERS)
            block = np.ascontiguousarray(second[group, words])
            for voter in range(top if symmetric else 0, voters):
                shared = np.bitwise_count(block & first[voter, words])
                counts[voter, group] += shared.sum(axis=1, dtype=np.uint16)
    return np.maximum(counts, counts.T) if symmetric else counts
