"""The argument for a bagged vote, from its voters' and pairs' errors out of bag, a bit each."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from riskcert.bounds.rounding import share_of, total_up
from riskcert.bounds.votes import Moments, best_shift, out_of_bag_upper, vote_bounds
from riskcert.certificate.families import Family
from riskcert.certificate.proofs.votes import OutOfBagMean, OutOfBagProof
from riskcert.certificate.quantities import ERROR_RATE
from riskcert.rules.claims import Argument, Figures
from riskcert.rules.grids import out_of_bag_bets

# Percent of δ. All four bounds on the vote follow from these events, so the least of them is free.
_EVENTS = {"wrong": 40, "right": 15, "both_wrong": 30, "alike": 15}


Bits = NDArray[np.uint64]
Counts = NDArray[np.int64]

# The rows of one block fit the processor's cache, and their counts fit 16 bits.
_BLOCK_WORDS = 1023
_BLOCK_VOTERS = 64


def argue_out_of_bag(
    rates: Mapping[str, tuple[int, float]], trees: int, vote_error: float, delta: float
) -> Argument:
    """`rates` gives each event's fewest rows and its mean rate, rounded up."""
    shares = {key: share_of(delta, percent, 100) for key, percent in _EVENTS.items()}
    means, uppers = {}, {}
    for key, (n, rate) in rates.items():
        means[key] = OutOfBagMean(n, rate, out_of_bag_bets(n, shares[key]))
        uppers[key] = out_of_bag_upper(rate=rate, n=n, delta=shares[key], bets=means[key].bets)
    moments = Moments.of_uppers(**uppers)
    shift = best_shift(moments)
    certified = vote_bounds(moments, shift)
    observed = Moments.of_uppers(**{key: mean.rate for key, mean in means.items()})
    at_observed_rates = vote_bounds(observed, best_shift(observed))

    proof = OutOfBagProof(
        quantity=ERROR_RATE,
        family=Family("forest", {"trees": trees}),
        **means,
        shift=shift,
        vote_error=vote_error,
        order=tuple(sorted(certified, key=certified.__getitem__)),
    )
    steps = [(at_observed_rates[name], certified[name]) for name in proof.order]
    return Argument.of(proof, shares, (Figures(vote_error, each, 0.0) for each in steps))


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
